"""What a model's methods take as `X`: arrays or frames, as named columns that are cut into sequences."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _series
from ._errors import InvalidError
from ._sequences import checked_lengths

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from . import _markhive

    Array = NDArray[Any]

TIME_NAMES = ("time", "timestamp", "t", "epoch", "step", "date", "datetime")
NUMERIC_KINDS = "biuf"


@dataclass
class Readings:
    """Rows in the order given, each a step."""

    columns: dict[str, Array]
    lengths: Array
    rows: Array | None = None
    """The columns side by side, if they came so."""
    nesting: type | None = None
    """What held the sequences, if they came apart."""
    times: Array | None = None
    """A frame's own."""

    @property
    def steps(self) -> int:
        return int(self.lengths.sum())

    def table(self) -> dict[str, Array]:
        """The columns, with an entity for each sequence."""
        for name in self.columns:
            if name.lower() in ("entity", "time"):
                raise InvalidError(f"`{name}` cannot hold readings, since it places the rows; rename it")
        starts = np.repeat(np.cumsum(self.lengths) - self.lengths, self.lengths)
        entities = np.repeat(np.arange(len(self.lengths)), self.lengths)
        return {"entity": entities, "time": np.arange(self.steps) - starts, **self.columns}

    def coded(self, model: _markhive.Model) -> Array:
        """A row for each step, with each symbol's position in its place."""
        columns = model.columns()
        is_ready = [symbols is None or symbols == list(map(str, range(len(symbols)))) for _, symbols in columns]
        if self.rows is not None and self.rows.dtype.kind in NUMERIC_KINDS and all(is_ready):
            return np.require(self.rows, np.float64, ["C_CONTIGUOUS", "ALIGNED"])
        rows = np.empty((self.steps, len(columns)))
        for position, (name, symbols) in enumerate(columns):
            values = self.columns[name]
            if values.dtype.kind in NUMERIC_KINDS and is_ready[position]:
                rows[:, position] = values
            elif symbols is None:
                rows[:, position] = _numbers(values, name)
            else:
                distinct, firsts, places = np.unique(values, return_index=True, return_inverse=True)
                codes = model.codes(position, list(zip(map(text_of, distinct), firsts.tolist(), strict=True)))
                rows[:, position] = np.array(codes)[places]
        return rows

    def as_given(self, result: Array) -> Any:
        """A result for each step, held as the sequences were."""
        if self.nesting is list:
            return np.split(result, np.cumsum(self.lengths)[:-1])
        return result if self.nesting is None else result.reshape(len(self.lengths), -1, *result.shape[1:])


def read(X: Any, lengths: Any, names: Sequence[str] | None, keys: Mapping[str, str]) -> Readings:
    """Takes the columns `names`, or else all that can hold readings. `keys` may rename a frame's entity and time."""
    if _is_list_of_sequences(X):
        _refuse_lengths(lengths, "a list of sequences")
        first = read(X[0], None, names, keys)
        parts = [first, *(read(part, None, list(first.columns), keys) for part in X[1:])]
        if any(len(part.lengths) != 1 for part in parts):
            raise InvalidError("an item of X holds several sequences; give one in each")
        columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in first.columns}
        times = [part.times for part in parts if part.times is not None]
        all_times = np.concatenate(times) if len(times) == len(parts) else None
        return Readings(columns, np.concatenate([part.lengths for part in parts]), nesting=list, times=all_times)
    return _read_frame(X, lengths, names, keys) if is_frame(X) else _read_array(X, lengths, names)


def is_frame(X: Any) -> bool:
    # A series is one column with no name to find it by.
    is_series = hasattr(X, "__array__") and not hasattr(X, "columns") and not isinstance(X, np.ndarray)
    is_only_numbered = type(getattr(X, "columns", None)).__name__ == "RangeIndex"
    return _series.is_frame(X) and not is_series and not is_only_numbered


def _is_list_of_sequences(X: Any) -> bool:
    """Lists of lists are rows, as they are to scikit-learn, unless their lengths differ."""
    if not isinstance(X, list | tuple) or not X:
        return False
    if isinstance(X[0], list | tuple):
        return any(hasattr(item, "__len__") and len(item) != len(X[0]) for item in X)
    return is_frame(X[0]) or np.ndim(X[0]) > 0


def _read_array(X: Any, lengths: Any, names: Sequence[str] | None) -> Readings:
    rows, nesting = _array(X), None
    if rows.ndim == 3:
        _refuse_lengths(lengths, "an array of three dimensions")
        lengths, nesting = np.full(len(rows), rows.shape[1]), np.ndarray
        rows = rows.reshape(math.prod(rows.shape[:2]), rows.shape[2])
    elif rows.ndim == 1:
        rows = rows[:, None]
    elif rows.ndim != 2:
        raise InvalidError(f"X has {rows.ndim} dimensions; give a row for each step, or a list of sequences")
    names = [f"x{position}" for position in range(rows.shape[1])] if names is None else names
    if len(names) != rows.shape[1]:
        raise InvalidError(
            f"X has {rows.shape[1]} columns, but the model has {len(names)}; "
            "give a row for each step, and several sequences as a list of arrays or with lengths"
        )
    columns = {name: plain(rows[:, position]) for position, name in enumerate(names)}
    return Readings(columns, _lengths(lengths, len(rows)), rows, nesting)


def _read_frame(X: Any, lengths: Any, names: Sequence[str] | None, keys: Mapping[str, str]) -> Readings:
    entities, times = [keys.get("entity_column", "entity"), "entity"], [keys.get("time_column", "time"), *TIME_NAMES]
    frame = _columns_of(X, [*entities, *times, "run"])

    def find(candidates: Iterable[str], taken: Sequence[str] = ()) -> str | None:
        found = (name for wanted in candidates for name in (wanted, *frame) if name.lower() == wanted.lower())
        return next((name for name in found if name in frame and name not in taken), None)

    entity, time, run = (find(candidates, names or ()) for candidates in (entities, times, ["run"]))
    columns = {}
    for name in [name for name in frame if name not in (entity, time, run)] if names is None else names:
        if (found := find([name])) is None:
            raise InvalidError(f"X has no column `{name}`; its columns are {', '.join(frame)}")
        columns[name] = plain(frame[found])
    keyed = [np.shape(frame[key]) for key in (entity, time, run) if key is not None]
    shapes = {*keyed, *(column.shape for column in columns.values())}
    if not columns or len(shapes) != 1 or len(shape := shapes.pop()) != 1:
        raise InvalidError("X must have some columns of readings, each with one value for each step")

    starts = [_starts(frame[key]) for key in (entity, run) if key is not None]
    if starts:
        _refuse_lengths(lengths, f"the column `{entity or run}`")
        lengths = np.diff(np.unique(np.concatenate(starts)), append=shape[0])
    if entity is not None and len(set(np.asarray(frame[entity])[starts[0]].tolist())) < len(starts[0]):
        raise InvalidError(f"the rows of one `{entity}` are not together; sort X by entity and time")
    lengths = _lengths(lengths, shape[0])
    if time is None:
        return Readings(columns, lengths)
    return Readings(columns, lengths, times=_in_order(np.asarray(frame[time]), lengths, time))


def _columns_of(X: Any, keys: Sequence[str]) -> dict[str, Any]:
    """A pandas index counts only where it has the name of a key, or holds times."""
    if isinstance(X, np.ndarray):
        return {name: X[name] for name in X.dtype.names or ()}
    if not isinstance(X, Mapping) and not hasattr(X, "__array__"):
        from ._archive import sql

        X = sql("SELECT * FROM data", data=X)
    names = X if isinstance(X, Mapping) else getattr(X, "column_names", X.columns)
    columns = {str(name): X[name] for name in names}
    if _series.is_pandas(X, "DataFrame"):
        levels = (name for name in X.index.names if str(name).lower() in map(str.lower, keys))
        columns = {str(name): X.index.get_level_values(name) for name in levels} | columns
        if X.index.name is None and X.index.dtype.kind == "M":
            columns.setdefault("time", X.index)
    return columns


def _starts(column: Any) -> Array:
    values = plain(column)
    return np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))


def _in_order(times: Array, lengths: Array, name: str) -> Array:
    # Text may be in any format, so its order says nothing.
    if not isinstance(times[0], str):
        faults = np.setdiff1d(np.flatnonzero(times[1:] <= times[:-1]) + 1, np.cumsum(lengths))
        if len(faults):
            raise InvalidError(f"`{name}` does not increase at row {faults[0] + 1}; sort X, or give lengths")
    return times


def _refuse_lengths(lengths: Any, holder: str) -> None:
    if lengths is not None:
        raise InvalidError(f"lengths cannot go with {holder}, which already gives the sequences; leave it out")


def _lengths(lengths: Any, steps: int) -> Array:
    if steps == 0:
        raise InvalidError("X has no steps; give at least one")
    checked = checked_lengths(lengths, steps, "X")
    return np.array([steps]) if checked is None else checked


def flattened(y: Any) -> Array:
    """Labels for one sequence or for several, as one column."""
    return np.concatenate([_array(part) for part in y]) if _is_list_of_sequences(y) else _array(y).ravel()


def _array(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    return np.asarray(values)


def plain(column: Any) -> Array:
    """Numbers, booleans or text, with NaN or the empty text for whatever is missing."""
    values = _array(column)
    if values.dtype.kind in NUMERIC_KINDS + "U":
        return values
    if values.dtype.kind not in "OST":
        raise InvalidError(f"readings cannot be of type {values.dtype}; give numbers or text, or name the columns")
    cells = values.tolist()
    if any(isinstance(cell, str | bytes | bool) for cell in cells):
        return np.array([text_of(cell) for cell in cells])
    return _numbers(np.array([text_of(cell) for cell in cells]), "X")


def _numbers(texts: Array, name: str) -> Array:
    try:
        return np.where(np.isin(texts, ["", "NA"]), "nan", texts).astype(np.float64)
    except ValueError as error:
        raise InvalidError(f"`{name}` must hold numbers: {error}") from None


def text_of(cell: Any) -> str:
    """A cell as a file would spell it."""
    if isinstance(cell, str | bytes):
        return (cell if isinstance(cell, str) else cell.decode()).strip()
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    return "" if cell is None or type(cell).__name__ == "NAType" else str(cell)
