"""An archive's jobs on Dask. Install it with `pip install 'markhive[dask]'`.

>>> import markhive.dask
>>> markhive.dask.match("s3://lab/cohort.hive", "sleep", "[wake n1] rem", per="all").compute()

Each function takes an archive, then the arguments and options of the one-process method, and two more keywords:

    partitions: The most to make. By default enough for the cluster's threads, and more as the input grows.
    memory: Each task's budget, as for `markhive.open`.

The work goes to the current `distributed.Client`, or else to Dask's own threads.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

try:
    import dask.dataframe
    import distributed as _distributed  # noqa: F401
except ImportError as _missing:
    raise ImportError(f"markhive.dask needs Dask ({_missing}); pip install 'markhive[dask]'") from None

from ._cluster import DaskJobs
from ._frames import frame_of

if TYPE_CHECKING:
    from .._archive import Archive
    from .._model import Model
    from .._stream import EventStream, Stream
    from .._types import Path

__all__ = ["explore", "fit", "infer", "ingest", "match", "sql", "summary"]


def _jobs(archive: Archive | Path, options: dict[str, Any]) -> DaskJobs:
    return DaskJobs(archive, options.pop("partitions", None), options.pop("memory", None))


def ingest(archive: Archive | Path, stream: str, files: Any, **options: Any) -> EventStream:
    """As `Archive.ingest`. It divides the files among the workers, and returns once one commit has stored them all."""
    return _jobs(archive, options).ingest(stream, files, **options)


def infer(archive: Archive | Path, stream: str, from_: Any, model: Model | Path, **options: Any) -> Stream:
    """As `Archive.infer`, from an event stream. It returns once one commit has published the workers' segments."""
    return _jobs(archive, options).infer(stream, from_, model, **options)


def fit(archive: Archive | Path, from_: Any, **options: Any) -> Model:
    """As `Archive.fit`, from an event stream. The workers gather each round's statistics."""
    return _jobs(archive, options).fit(from_, **options)


def match(archive: Archive | Path, stream: str, pattern: str, **options: Any) -> dask.dataframe.DataFrame:
    """As `Stream.match`, on the stream as it is now, whenever the frame is computed."""
    return frame_of(_jobs(archive, options).match(stream, pattern, **options))


def summary(archive: Archive | Path, stream: str, **options: Any) -> dask.dataframe.DataFrame:
    """As `Stream.summary`."""
    return frame_of(_jobs(archive, options).summary(stream, **options))


def explore(archive: Archive | Path, stream: str, series: str, **options: Any) -> dask.dataframe.DataFrame:
    """As `Stream.explore`. If a column's values name the features, the workers find those before this returns."""
    return frame_of(_jobs(archive, options).explore(stream, series, **options))


def sql(archive: Archive | Path, query: str, /, **options: Any) -> dask.dataframe.DataFrame:
    """As `Archive.sql`, for one `SELECT`. It is refused unless each of its rows rests on one entity."""
    return frame_of(_jobs(archive, options).sql(query, **options))
