"""A result's picture, chosen by its columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _axes
from ._errors import InvalidError
from ._plot_clusters import plot_clusters

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from ._table import Table
    from ._types import Entities

MOST_LANES = 30
MOST_CURVES = 10
# The part of its lane that a probability of 1 fills.
LANE = 0.85


class Rows:
    """A table's rows, or those of some entities."""

    def __init__(self, table: Table, entity: Entities | None) -> None:
        self.table = table
        self.kept: slice | NDArray[np.bool_] = slice(None)
        if entity is not None:
            names = [entity] if isinstance(entity, str | int | np.integer) else entity
            self.kept = np.isin(table["entity"].astype(str), [str(name) for name in names])

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.table[column][self.kept]

    def has(self, *columns: str) -> bool:
        return all(column in self.table for column in columns)

    def groups(self, keys: list[str], most: int) -> tuple[dict[str, list[int]], str]:
        """The rows of the first groups under their labels, and a title that says if there are more."""
        columns = [self[key] for key in keys if key in self.table]
        varied = [column for column in columns if (column != column[:1]).any()] or columns[:1]
        texts = [column.astype("datetime64[s]") if column.dtype.kind == "M" else column for column in varied]
        groups: dict[str, list[int]] = {}
        for row in range(len(self[self.table.columns[0]])):
            groups.setdefault(", ".join(str(column[row]) for column in texts), []).append(row)
        return dict(list(groups.items())[:most]), f"the first {most} of {len(groups):,}" if len(groups) > most else ""


def plot_table(table: Table, entity: Entities | None, ax: Axes | None) -> Axes:
    rows = Rows(table, entity)
    if rows.has("state", "time_low", "time_high"):
        return _summary(rows, ax)
    for value, height in [("count", "p"), ("length", "p"), ("length", "expected"), ("value", "p")]:
        if rows.has(value, height):
            return _distributions(rows, value, height, ax)
    if rows.has("start", "end", "p_any"):
        return _matches(rows, "start", "p_any", ax)
    if rows.has("time", "p") and not rows.has("state") and not rows.has("from"):
        return _matches(rows, "time", "p", ax)
    if (drawn := plot_clusters(rows, ax)) is not None:
        return drawn
    raise InvalidError(
        "plot() draws matches, distributions, summaries, events and clusters; for these columns, use to_pandas().plot()"
    )


def _matches(rows: Rows, time: str, p: str, ax: Axes | None) -> Axes:
    """A lane for each entity, with a stem for each step or a bar for each stretch."""
    lanes, title = rows.groups(["entity", "other"], MOST_LANES)
    ax = _axes.axes(ax, max(3.0, 1 + 0.3 * len(lanes)))
    x, heights = _axes.positions(rows[time]), rows[p]
    widths = _axes.positions(rows["end"]) - x if time == "start" else None
    scale = 1.0 if len(lanes) == 1 else LANE
    for number, own in enumerate(lanes.values()):
        floor = len(lanes) - 1 - number
        ax.axhline(floor, color="0.8", linewidth=0.6, zorder=0)
        if widths is None:
            ax.vlines(x[own], floor, floor + scale * heights[own], color="C0", linewidth=1.5)
        else:
            # The edge keeps a short stretch visible on a long axis.
            ax.bar(x[own], scale * heights[own], widths[own], floor, align="edge", color=("C0", 0.6), edgecolor="C0")
        if (never := heights[own][np.isnan(x[own])]).size == 1:
            ax.text(1, floor, f" never: {never[0]:.2g}", transform=ax.get_yaxis_transform(), va="bottom")
    if len(lanes) > 1:
        ax.set_yticks(np.arange(len(lanes))[::-1] + LANE / 2, [_axes.literal(label) for label in lanes])
        ax.tick_params(axis="y", length=0)
        ax.set(ylim=(0, len(lanes)), ylabel=f"{p}, from 0 to 1 in each row", title=title)
    else:
        ax.set(ylim=(0, 1), ylabel=p, title=_axes.literal(next(iter(lanes), "no rows")))
    _axes.time_axis(ax, rows.table, time)
    return ax


def _distributions(rows: Rows, value: str, height: str, ax: Axes | None) -> Axes:
    curves, title = rows.groups(["entity", "state", "start"] if rows.has("start") else [], MOST_CURVES)
    ax, x, y = _axes.axes(ax), rows[value].astype(np.float64), rows[height]
    # Tails that cannot be seen would only squeeze the rest.
    seen = (y >= 1e-3 * y.max(initial=0)) & ~np.isnan(x)
    gaps = np.diff(np.unique(x[seen]))
    width, opacity = 0.9 * (gaps.min() if gaps.size else 1), 1 if len(curves) == 1 else 0.55
    bars = []
    for number, own in enumerate(curves.values()):
        shown = [row for row in own if seen[row]]
        bars.append(ax.bar(x[shown], y[shown], width, color=f"C{number}", alpha=opacity))
    if len(curves) > 1:
        _axes.legend(ax, bars, list(curves))
    elif rows.has("entity"):
        title = _axes.literal(next(iter(curves), "no rows"))
    if np.all(x[seen] % 1 == 0):
        _axes.whole_numbers(ax)
    ax.set(xlabel=value, ylabel=height, title=title)
    return ax


def _summary(rows: Rows, ax: Axes | None) -> Axes:
    """Each state's time, with its interval."""
    series, title = rows.groups(["entity", "start"], MOST_CURVES)
    states = {name: number for number, name in enumerate(dict.fromkeys(rows["state"]))}
    ax = _axes.axes(ax, max(3.0, 1 + len(states) * max(0.3, 0.08 * len(series))))
    place = np.array([states[name] for name in rows["state"]], np.float64)
    time, low, high = rows["time"], rows["time_low"], rows["time_high"]
    dots = []
    for number, own in enumerate(series.values()):
        y = place[own] + 0.7 * ((number + 0.5) / len(series) - 0.5)
        ax.hlines(y, low[own], high[own], color=f"C{number}")
        dots += ax.plot(time[own], y, "o", color=f"C{number}", markersize=4)
    if len(series) > 1:
        _axes.legend(ax, dots, list(series))
    else:
        title = _axes.literal(next(iter(series), "no rows"))
    ax.set_yticks(range(len(states)), [_axes.literal(name) for name in states])
    ax.set(ylim=(max(len(states), 1) - 0.5, -0.5), xlabel="time in state, with its 90% interval", title=title)
    return ax
