"""Event series, and clusters of any table."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from . import _markhive
from ._table import Table

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from ._inputs import Inputs
    from ._types import Groups, Names


def cluster(
    data: Any,
    k: int | str | None = None,
    *,
    features: Names | None = None,
    ignore: Names | None = None,
    missing: str | None = None,
    tf_idf: bool = False,
    scale: bool = False,
    distance: str | float | None = None,
    medoids: bool = False,
    init: str | None = None,
    restarts: int | None = None,
    seed: int | None = None,
    iterations: int | None = None,
    labels: Any = None,
    describe: bool = False,
    scores: bool = False,
    like: int | str | Mapping[str, Any] | None = None,
    top: int | None = None,
    thresholds: str | None = None,
    at: float | Iterable[float] | None = None,
    columns: Names | None = None,
    type: Mapping[str, str] | Names | None = None,
    records: str | None = None,
    time_format: str | None = None,
    memory: str | int | None = None,
) -> Table:
    """Clusters the rows of a file, a data frame or an array, whose columns of numbers are the features.

    It gives `row`, the other columns, `cluster`, `distance` and `outlier`, in the order of the rows.

    Args:
        k: The number of clusters, or `"auto"`.
        features: Only these columns are features. `*` stands for any text.
        ignore: These columns are not features.
        missing: What a null or a NaN counts as: `"zero"` or `"mean"`. By default it is refused.
        tf_idf: Weigh each feature by how seldom it is other than 0.
        scale: Give each feature a mean of 0 and a standard deviation of 1.
        distance: `"euclidean"`, `"manhattan"`, `"chebyshev"`, or the p of an Lp distance. All but the first give
            k-medoids.
        medoids: Find k-medoids even for the Euclidean distance.
        init: `"k-means++"`, or `"first"` for one run from the first `k` rows.
        restarts: The number of starts, of which the best is kept. By default 10.
        seed: Chooses the starts. By default 0.
        iterations: The most rounds from each start. By default 100.
        labels: The true classes: a column's name, a file, a data frame, or one value for each row.
        describe: Give each cluster's size, its most typical row, and the features that set it apart.
        scores: Give the clusters' cost and, with `labels`, their purity, F2, Rand index and NMI.
        like: Give the rows most like this one: its `row`, which counts from 1, or its values, as in `{"day": 3}`.
        top: How many rows `like` gives, or features `describe` names. By default 10 and 3.
        thresholds: Give this column's distribution, and how often each threshold would have fired.
        at: The thresholds to try.
        columns: Names for the columns of an array, or of files that have no header.
        type: Columns' types, as in `{"house": "text"}`.
        records: Where the rows are in nested JSON, as in `data.items`.
        time_format: As in `%d/%m/%Y %H:%M`.
        memory: The job's budget, as for `markhive.open`.
    """
    options, inputs = _prepared(locals())
    options["files"] = inputs.add(data, "data")
    return Table(_markhive.cluster(_markhive.Archive(None, {"memory": memory}), options, inputs.files))


class Exploring:
    """A part of both kinds of stream."""

    _stream: _markhive.Stream

    def explore(
        self,
        series: str,
        *,
        by: Any = None,
        measure: str | None = None,
        hybrid: bool = False,
        roll_up: Names | None = None,
        drill_down: Names | None = None,
        slice: Names | None = None,
        dice: Names | None = None,
        group: Groups | None = None,
        pattern: Mapping[str, str] | Names | None = None,
        cluster: int | str | None = None,
        features: Names | None = None,
        ignore: Names | None = None,
        missing: str | None = None,
        tf_idf: bool = False,
        scale: bool = False,
        distance: str | float | None = None,
        medoids: bool = False,
        init: str | None = None,
        restarts: int | None = None,
        seed: int | None = None,
        iterations: int | None = None,
        labels: Any = None,
        describe: bool = False,
        scores: bool = False,
        like: int | str | Mapping[str, Any] | None = None,
        top: int | None = None,
        thresholds: str | None = None,
        at: float | Iterable[float] | None = None,
    ) -> Table:
        """Cuts the stream, as it now is in its archive, into events: `entity,start,end,rows,total` and features.

        The keywords after `cluster` are those of `markhive.cluster`.

        Args:
            series: How to cut it, as in `"SIZE 9h SLIDE 24h STREAM START '2010-02-01 22:00'"`.
            by: A hierarchy or several, such as `"room/fixture"` or `"hour=0:24{0:12,12:24}"`. A file or a data frame
                has a column for each level.
            measure: An SQL aggregate, by default `count(*)`. On a Markov stream, the unit of the expected times.
            hybrid: Add the features that take a leaf of one hierarchy and an inner node of another.
            roll_up: Nodes that become leaves, or levels to take off.
            drill_down: Nodes or levels to bring back, or ranges to split.
            slice: Nodes to drop, along with their rows.
            dice: The only nodes of their hierarchies to keep.
            group: On a Markov stream, names for some states, as in `{"asleep": ["n1", "n2"]}`.
            pattern: On a Markov stream, patterns whose expected counts are features, or a dictionary that names them.
            cluster: The number of clusters, or `"auto"`. It adds `cluster`, `distance` and `outlier`.
        """
        options, inputs = explore_inputs(locals())
        return Table(_markhive.explore(self._stream.archive, self._stream.name, series, options, inputs.files))


def explore_inputs(arguments: dict[str, Any]) -> tuple[dict[str, Any], Inputs]:
    """The options of `explore` as the extension takes them, and the files that they name."""
    options, inputs = _prepared(arguments)
    if options["by"] is not None:
        options["by"] = _hierarchies(options["by"], inputs)
    return options, inputs


def _hierarchies(by: Any, inputs: Inputs) -> list[str]:
    """Each hierarchy as text, which for a data frame is the name of a file in memory."""
    from ._frames import is_frame

    is_one = isinstance(by, str | os.PathLike) or (is_frame(by) and len(getattr(by, "shape", "")) != 1)
    return [
        item if isinstance(item, str) else inputs.add(item, f"hierarchy {number}")[0]
        for number, item in enumerate([by] if is_one else by, 1)
    ]


def _prepared(arguments: dict[str, Any]) -> tuple[dict[str, Any], Inputs]:
    """The options as the extension takes them, and the labels as a file if they came as values."""
    options = dict(arguments)
    import numpy as np

    from ._frames import is_frame
    from ._inputs import Inputs

    inputs, labels = Inputs(), options["labels"]
    if labels is not None:
        is_whole = isinstance(labels, str | os.PathLike) or (
            is_frame(labels) and len(getattr(labels, "shape", "")) != 1
        )
        (options["labels"],) = inputs.add(labels if is_whole else {"label": labels}, "the labels")
    if (at := options["at"]) is not None:
        options["at"] = [at] if np.isscalar(at) else list(at)
    return options, inputs
