"""Pictures of what `explore` and `cluster` give."""

from __future__ import annotations

import datetime
import zoneinfo
from typing import TYPE_CHECKING

import numpy as np

from . import _axes

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

    from ._plot_table import Rows

MOST_NAMED_CLUSTERS = 10
MOST_FEATURES = 30
MOST_TICKS = 8
SCORES = ["purity", "f2", "rand_index", "nmi"]


def plot_clusters(rows: Rows, ax: Axes | None) -> Axes | None:
    """None if the rows are of some other job."""
    if rows.has("threshold", "rows", "above_share"):
        return _thresholds(rows, ax)
    if rows.has("cluster", "outlier") and (rows.has("start", "total") or rows.has("row")):
        return _outliers(rows, ax)
    if rows.has("cluster", "size", "features"):
        names = [f"{cluster}: {features}" for cluster, features in zip(rows["cluster"], rows["features"], strict=True)]
        return _bars([name.replace("; ", "\n") for name in names], rows["size"], "rows in the cluster", ax)
    if rows.has(*SCORES):
        return _bars(SCORES, [rows[score][0] for score in SCORES], "score", ax)
    if rows.has("distance") and (rows.has("start", "total") or rows.has("row")):
        return _bars(_names(rows), rows["distance"], "distance", ax)
    if rows.has("start", "end", "rows", "total"):
        return _features(rows, ax)
    return None


def _names(rows: Rows) -> list[str]:
    if not rows.has("start", "total"):
        return [f"row {row}" for row in rows["row"]]
    starts, entities = rows["start"], rows["entity"]
    if starts.dtype.kind == "M":
        zone = zoneinfo.ZoneInfo(_axes.zone(rows.table, "start") or "UTC")
        seconds = starts.astype("datetime64[s]").astype(np.int64).tolist()
        starts = np.array([f"{datetime.datetime.fromtimestamp(second, zone):%Y-%m-%d %H:%M}" for second in seconds])
    if len(set(entities)) == 1:
        return [str(start) for start in starts]
    return [f"{entity}, {start}" for entity, start in zip(entities, starts, strict=True)]


def _bars(names: Sequence[str], lengths: ArrayLike, label: str, ax: Axes | None) -> Axes:
    lines = sum(name.count("\n") + 1.5 for name in names)
    ax = _axes.axes(ax, min(20.0, max(3.0, 1 + 0.18 * lines)))
    ax.barh(range(len(names)), lengths)
    ax.set_yticks(range(len(names)), [_axes.literal(name) for name in names])
    ax.set(ylim=(max(len(names), 1) - 0.5, -0.5), xlabel=label)
    return ax


def _thresholds(rows: Rows, ax: Axes | None) -> Axes:
    """The thresholds are evenly spaced, since those in the tails may be far apart."""
    ax, places = _axes.axes(ax), np.arange(len(rows["threshold"]))
    bars = ax.bar(places, rows["rows"], color="0.75")
    (line,) = ax.plot(places, rows["above"], "o-", color="C3", markersize=4)
    ax.set_xticks(places, [f"{threshold:.12g}" for threshold in rows["threshold"]], rotation=90 * (len(places) > 12))
    _axes.legend(ax, [bars, line], ["since the one before", "above it"])
    ax.set(xlabel="threshold", ylabel="rows")
    return ax


def _outliers(rows: Rows, ax: Axes | None) -> Axes:
    ax, order = _axes.axes(ax), "start" if rows.has("start", "total") else "row"
    x, y, clusters = _axes.positions(rows[order]), rows["outlier"], rows["cluster"]
    found, sizes = np.unique(clusters, return_counts=True)
    dots = [ax.plot(x[clusters == one], y[clusters == one], "o", color=f"C{one}", markersize=4)[0] for one in found]
    if 0 < len(found) <= MOST_NAMED_CLUSTERS:
        _axes.legend(ax, dots, [f"cluster {one} ({size:,})" for one, size in zip(found, sizes, strict=True)])
    _axes.time_axis(ax, rows.table, order)
    ax.set(ylabel="outlier score", ylim=(0, None), **({"xlabel": "row"} if order == "row" else {}))
    return ax


def _features(rows: Rows, ax: Axes | None) -> Axes:
    """A line for each of the features that vary most, and a column for each event."""
    columns = rows.table.columns
    features = {name: rows[name] for name in columns[columns.index("total") + 1 :] or ["total"]}
    numbers = {name: values.astype(np.float64) for name, values in features.items() if values.dtype.kind in "biuf"}
    names = _names(rows)
    if not names or not numbers:
        return _bars([], [], "no numbers", ax)
    spreads = {name: np.nan_to_num(values).std() for name, values in numbers.items()}
    kept = set(sorted(spreads, key=lambda name: -spreads[name])[:MOST_FEATURES])
    shown = [name for name in numbers if name in kept]
    ax = _axes.axes(ax, max(3.0, 2 + 0.2 * len(shown)))
    image = ax.imshow(np.array([numbers[name] for name in shown]), aspect="auto", cmap="Blues")
    ax.figure.colorbar(image, ax=ax)
    ticks = range(0, len(names), -(-len(names) // MOST_TICKS))
    ax.set_xticks(ticks, [_axes.literal(names[tick]) for tick in ticks], rotation=30, ha="right")
    ax.set_yticks(range(len(shown)), [_axes.literal(name) for name in shown])
    if len(shown) < len(numbers):
        ax.set_title(f"the {len(shown)} of {len(numbers):,} features that vary most")
    return ax
