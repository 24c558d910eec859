"""A model view over its readings."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _axes
from ._errors import InvalidError, NotFoundError
from ._plot_table import MOST_CURVES, Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from ._table import Table
    from ._view import ModelView

LINE_POINTS = 2000
MAP_SIDE = 160
MOST_READINGS = 50_000


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Picture:
    """The chosen groups of a view, and their readings. In its queries, the keys are k0.. and the variables v0.."""

    def __init__(self, view: ModelView, where: str | None, value: str) -> None:
        self.view, self.value, self.sql = view, value, view._archive.sql
        self.is_given = "function" in view._definition["model"]
        self.axes = [f"v{axis}" for axis in range(len(view.variables))]
        self.keys = [f"k{place}" for place in range(len(view.keys))]
        columns = zip([*view.keys, *view.variables], [*self.keys, *self.axes], strict=True)
        names = [f"{quoted(name)} AS {alias}" for name, alias in columns]
        names += [] if self.is_given else [f"CAST({quoted(value)} AS DOUBLE) AS reading"]
        usable = [f"{name} IS NOT NULL" for name in self.axes + ([] if self.is_given else ["reading"])]
        chosen = f"SELECT {', '.join(names)} FROM ({self._source()}) WHERE ({where or 'true'})"
        self.rows = f"(SELECT * FROM ({chosen}) WHERE {' AND '.join(usable)})"
        keys = ", ".join(self.keys)
        order = f"GROUP BY {keys} ORDER BY {keys}" if keys else ""
        ranges = [f"min({axis}) AS low_{axis}, max({axis}) AS high_{axis}" for axis in self.axes]
        listed = [
            *self.keys,
            *ranges,
            "count(*) AS readings",
            f"row_number() OVER ({keys and 'ORDER BY ' + keys}) AS n",
        ]
        self.groups = self.sql(f"SELECT {', '.join(listed)} FROM {self.rows} {order}")
        if self.groups["readings"].sum() == 0:
            raise InvalidError(f"`{view.name}` has no readings to draw" + (f" where {where}" if where else ""))

    def _source(self) -> str:
        """The source's rows under the view's names. A given function has a row for each end of each piece."""
        definition = self.view._definition
        source = f"FROM {quoted(definition['source'])} WHERE {definition['filter'] or 'true'}"
        terms = definition["keys"] + ([] if self.is_given else definition["variables"] + definition["values"])
        columns = [f"{term['sql']} AS {quoted(term['name'])}" for term in terms]
        if not self.is_given:
            return f"SELECT {', '.join(columns)} {source}"
        ranges = list(zip(definition["model"]["function"]["between"], self.view.variables, strict=True))
        ends = ([f"{pair[end]} AS {quoted(name)}" for pair, name in ranges] for end in (0, 1))
        return " UNION ALL ".join(f"SELECT {', '.join(columns + end)} {source}" for end in ends)

    def range(self, axis: str, group: int) -> NDArray[Any]:
        ends = np.array([self.groups[f"{end}_{axis}"][group] for end in ("low", "high")])
        return ends.astype("datetime64[ns]" if ends.dtype.kind == "M" else np.float64)

    def ticks(self, axis: str, group: int, count: int) -> NDArray[Any]:
        low, high = self.range(axis, group)
        ticks = low + (high - low) * np.linspace(0, 1, count)
        return np.append(ticks[:-1], high)

    def readings(self, groups: int) -> Table:
        """Those of the first groups, or a sample of them."""
        share = MOST_READINGS / self.groups["readings"][:groups].sum()
        same = " AND ".join(f"(r.{key} IS NOT DISTINCT FROM g.{key})" for key in self.keys) or "true"
        query = f"SELECT g.n, r.* FROM {self.rows} r JOIN _groups g ON {same} WHERE random() < {share:.12f}"
        return self.sql(query, _groups=self.groups.head(groups))

    def model(self, group: int, points: list[NDArray[Any]]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The values and their standard errors, which are NaN where there are none."""
        keys = zip(self.view.keys, self.keys, strict=True)
        same = [f"(m.{quoted(name)} IS NOT DISTINCT FROM p.{key})" for name, key in keys]
        columns, places = ["g.*", "q.place"], {"place": np.arange(len(points[0]))}
        for name, axis, own in zip(self.view.variables, self.axes, points, strict=True):
            same.append(f"m.{quoted(name)} = p.{axis}")
            # As a distance from the first reading, a time keeps its zone.
            is_time = own.dtype.kind == "M"
            places[axis] = (own - self.range(axis, group)[0]).astype(np.int64) if is_time else own
            step = f"CAST(g.low_{axis} AS TIMESTAMP) + arrow_cast(q.{axis}, 'Duration(Nanosecond)')"
            columns.append(f"{step if is_time else 'q.' + axis} AS {axis}")
        error = "std_error" if len(self.view.values) == 1 else f"{self.value}_std_error"
        error = f"m.{quoted(error)}" if "fit" in self.view._definition["model"] else "CAST(NULL AS DOUBLE)"
        found = self.sql(
            f"""SELECT p.place, m.{quoted(self.value)} AS value, {error} AS error
            FROM (SELECT {", ".join(columns)} FROM _places q, _groups g WHERE g.n = {group + 1}) p
            JOIN {quoted(self.view.name)} m ON {" AND ".join(same)}""",
            _places=places,
            _groups=self.groups.head(group + 1),
        )
        values, errors = np.full((2, len(points[0])), np.nan)
        values[found["place"]], errors[found["place"]] = found["value"], found["error"]
        return values, errors

    def labels(self, count: int) -> tuple[list[str], str]:
        groups, title = Rows(self.groups, None).groups(self.keys, count)
        return list(groups), title

    def label_axis(self, ax: Axes, axis: str) -> None:
        if self.range(axis, 0).dtype.kind == "M":
            _axes.time_axis(ax, self.groups, f"low_{axis}")
        else:
            ax.set_xlabel(self.name(axis))

    def name(self, axis: str) -> str:
        return _axes.literal(self.view.variables[self.axes.index(axis)])


def plot_view(view: ModelView, where: str | None, value: str | None, ax: Axes | None) -> Axes:
    if value is not None and value not in view.values:
        raise NotFoundError(f"`{view.name}` has no value `{value}`; it has {', '.join(view.values)}")
    picture = Picture(view, where, value or view.values[0])
    free = [axis for axis in picture.axes if np.ptp(picture.range(axis, 0)).astype(np.float64) > 0]
    if len(free) > 2:
        raise InvalidError(
            f"a plot has room for two variables; fix one, as with where={view.variables[-1] + ' = ...'!r}"
        )
    return _map(picture, free, ax) if len(free) == 2 else _lines(picture, (free or picture.axes)[0], ax)


def _lines(picture: Picture, along: str, ax: Axes | None) -> Axes:
    count = min(len(picture.groups), MOST_CURVES) if len(picture.axes) == 1 else 1
    ax, readings, lines = _axes.axes(ax), picture.readings(count), []
    for group in range(count):
        own, colour = readings["n"] == group + 1, f"C{group}"
        ticks = picture.ticks(along, group, LINE_POINTS)
        # With the readings' own positions, the line has its corners in the right places.
        ticks = np.union1d(ticks, readings[along][own].astype(ticks.dtype))
        points = [
            ticks if axis == along else picture.range(axis, group)[:1].repeat(len(ticks)) for axis in picture.axes
        ]
        (values, errors), x = picture.model(group, points), _axes.positions(ticks)
        if not picture.is_given:
            dots = _axes.positions(readings[along][own]), readings["reading"][own]
            ax.scatter(*dots, s=6, color="0.6" if count == 1 else (colour, 0.3), linewidths=0, rasterized=True)
        lines += ax.plot(x, values, color=colour, linewidth=1.2)
        if count == 1 and not np.isnan(errors).all():
            ax.fill_between(x, values - 2 * errors, values + 2 * errors, color=(colour, 0.25), linewidth=0)
    labels, title = picture.labels(count)
    if count > 1:
        _axes.legend(ax, lines, labels)
    ax.set(ylabel=_axes.literal(picture.value), title=title if count > 1 else _title(labels, title))
    picture.label_axis(ax, along)
    return ax


def _map(picture: Picture, free: list[str], ax: Axes | None) -> Axes:
    # Only the horizontal axis is labelled with times.
    across, up = sorted(free, key=lambda axis: picture.range(axis, 0).dtype.kind != "M")
    x, y = picture.ticks(across, 0, MAP_SIDE), picture.ticks(up, 0, MAP_SIDE)
    grid = {across: np.tile(x, MAP_SIDE), up: y.repeat(MAP_SIDE)}
    values, _ = picture.model(
        0, [grid.get(axis, picture.range(axis, 0)[:1].repeat(MAP_SIDE**2)) for axis in picture.axes]
    )
    ax, readings = _axes.axes(ax, 6.0), picture.readings(1)
    heat = np.ma.masked_invalid(values.reshape(MAP_SIDE, MAP_SIDE))
    mesh = ax.pcolormesh(_axes.positions(x), _axes.positions(y), heat, shading="nearest", rasterized=True)
    if not picture.is_given:
        # Readings at one place are drawn once, as their mean.
        places = np.column_stack([_axes.positions(readings[axis]) for axis in (across, up)])
        places, which = np.unique(places, axis=0, return_inverse=True)
        means = np.bincount(which.ravel(), readings["reading"]) / np.bincount(which.ravel())
        size = float(np.clip(4000 / len(means), 2, 40))
        dots = ax.scatter(places[:, 0], places[:, 1], size, means, edgecolors="white", linewidths=size / 50)
        dots.set(clim=mesh.get_clim(), clip_on=False)
    ax.figure.colorbar(mesh, ax=ax, label=_axes.literal(picture.value))
    ax.set(ylabel=picture.name(up), title=_title(*picture.labels(1)))
    picture.label_axis(ax, across)
    return ax


def _title(labels: list[str], more: str) -> str:
    return _axes.literal(labels[0]) + (f" ({more.replace('first 1', 'first')})" if more else "")
