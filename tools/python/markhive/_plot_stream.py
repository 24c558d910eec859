"""A stream's probabilities over time, stacked."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _axes
from ._errors import InvalidError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from ._stream import Stream
    from ._types import Entities, Time

# As many as matplotlib has colours. Rarer states share a grey band.
MOST_STATES = 10
# More steps than a screen has pixels are averaged.
MOST_COLUMNS = 2000


def plot_stream(
    stream: Stream, entity: Entities | None, since: Time | None, until: Time | None, ax: Axes | None
) -> Axes:
    if entity is not None and not isinstance(entity, str | int | np.integer):
        raise InvalidError("a stream's plot shows one entity; give each its own `ax`")
    entities = stream.entities
    table = stream.marginals(entity=entities[0] if entity is None else entity, since=since, until=until)
    if len(table) == 0:
        raise InvalidError("there are no steps to draw; widen `since` and `until`")
    times, step = np.unique(table["time"], return_inverse=True)
    names, band = _bands(stream.states, table["state"], table["p"])
    p = np.bincount(band * len(times) + step, table["p"], len(names) * len(times)).reshape(len(names), -1)
    run = np.zeros(len(times))
    run[step] = table["run"] if "run" in table.columns else 0

    ax, x = _axes.axes(ax), _axes.positions(times)
    usual_gap = float(np.median(np.diff(x))) if len(x) > 1 else 1.0
    colours = [f"C{number}" for number in range(MOST_STATES)] + ["0.8"]
    for steps in np.split(np.arange(len(times)), np.flatnonzero(np.diff(run)) + 1):
        firsts = np.arange(0, len(steps), -(-len(times) // MOST_COLUMNS))
        means = np.add.reduceat(p[:, steps], firsts, axis=1) / np.diff(firsts, append=len(steps))
        edges, heights = np.append(x[steps[firsts]], x[steps[-1]] + usual_gap), np.c_[means, means[:, -1]]
        bands = ax.stackplot(edges, heights, colors=colours, step="post", linewidth=0)
    _axes.legend(ax, bands[::-1], names[::-1])
    _axes.time_axis(ax, table, "time")
    others = f" (the first of {len(entities):,} entities)" if entity is None and len(entities) > 1 else ""
    ax.set(
        xlim=(x[0], x[-1] + usual_gap),
        ylim=(0, 1),
        ylabel="p",
        title=_axes.literal(table.head(1)["entity"][0]) + others,
    )
    return ax


def _bands(states: list[str], column: NDArray[Any], p: NDArray[Any]) -> tuple[list[str], NDArray[np.intp]]:
    """The bands' names, and each row's band."""
    numbers = {name: number for number, name in enumerate(states)}
    state = np.fromiter(map(numbers.__getitem__, column), np.intp, len(column))
    if len(states) <= MOST_STATES:
        return states, state
    shown = np.sort(np.argsort(-np.bincount(state, p, len(states)), kind="stable")[:MOST_STATES])
    band = np.full(len(states), MOST_STATES)
    band[shown] = np.arange(MOST_STATES)
    return [states[number] for number in shown] + ["(others)"], band[state]
