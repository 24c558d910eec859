"""What every plot needs of matplotlib."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

try:
    import matplotlib.dates
    import matplotlib.pyplot as plt
    from matplotlib.ticker import MaxNLocator
except ModuleNotFoundError as _error:
    raise ModuleNotFoundError("plot() needs matplotlib; install it, or markhive[plot]", name=_error.name) from _error

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from ._table import Table


def axes(ax: Axes | None, height: float = 3.0) -> Axes:
    if ax is None:
        ax = plt.figure(figsize=(9, height), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object) -> str:
    """matplotlib reads whatever lies between two dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[object]) -> None:
    box = ax.legend(handles, ["?"] * len(labels), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    # Set afterwards, since a legend leaves out any label that starts with an underscore.
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(literal(label))


def positions(times: NDArray[Any]) -> NDArray[np.float64]:
    """Where times lie on an axis. A missing one is NaN."""
    return np.asarray(matplotlib.dates.date2num(times) if times.dtype.kind == "M" else times, np.float64)


def whole_numbers(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def zone(table: Table, column: str) -> str | None:
    return table.head(0)._table.column(table.columns.index(column))["zone"]


def time_axis(ax: Axes, table: Table, column: str) -> None:
    """Labels the x axis with times like those of this column, in its zone."""
    tz = zone(table, column)
    if table.head(0)[column].dtype.kind == "M":
        locator = matplotlib.dates.AutoDateLocator(tz=tz)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator, tz=tz))
    else:
        whole_numbers(ax)
    ax.set_xlabel(f"time ({tz})" if tz else "time")
