"""An archive and query engine for what an HMM or a classifier believes at each step.

>>> import markhive as mh
>>> sleep = mh.from_posteriors(hmm.predict_proba(X), transition=hmm.transmat_, states=["wake", "nrem", "rem"])
>>> sleep.match("wake rem", min_p=0.1).to_pandas()
>>> mh.open("lab.hive").sql("SELECT * FROM matches('sleep', 'wake rem')").to_polars()
"""

from typing import TYPE_CHECKING

from ._archive import Archive, open, sql
from ._clusters import cluster
from ._errors import (
    ConflictError,
    DamagedError,
    FileError,
    InvalidError,
    LimitError,
    MarkhiveError,
    MissingFileError,
    NotFittedError,
    NotFoundError,
)
from ._markhive import __version__ as __version__
from ._portal import Portal
from ._server import Server
from ._stream import EventStream, Stream
from ._table import Table
from ._view import ModelView
from ._watch import Watch, watch

__all__ = [
    "Archive",
    "ConflictError",
    "DamagedError",
    "EventStream",
    "FileError",
    "InvalidError",
    "LimitError",
    "MarkhiveError",
    "MissingFileError",
    "Model",
    "ModelView",
    "NotFittedError",
    "NotFoundError",
    "Portal",
    "Server",
    "Stream",
    "Table",
    "Watch",
    "cluster",
    "demo",
    "from_hmmlearn",
    "from_likelihoods",
    "from_pairwise",
    "from_posteriors",
    "open",
    "sql",
    "watch",
]

# These wait for their first use, so that the `markhive` command starts without NumPy.
_LATE = {
    "Model": "_model",
    "demo": "_command",
    "from_hmmlearn": "_arrays",
    "from_likelihoods": "_arrays",
    "from_pairwise": "_arrays",
    "from_posteriors": "_arrays",
}

if TYPE_CHECKING:
    from ._arrays import from_hmmlearn, from_likelihoods, from_pairwise, from_posteriors
    from ._command import demo
    from ._model import Model
else:

    def __getattr__(name):
        if name not in _LATE:
            raise AttributeError(f"module 'markhive' has no attribute {name!r}")
        import importlib

        value = globals()[name] = getattr(importlib.import_module(f"markhive.{_LATE[name]}"), name)
        return value

    def __dir__():
        return [*__all__, "__version__"]
