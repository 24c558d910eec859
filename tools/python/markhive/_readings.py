"""What a model's methods take as `X`: arrays or frames, as named columns that are cut into sequences."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidError
from ._frames import Frame, Keys, framed, is_frame
from ._sequences import checked_lengths, key_columns
from ._series import array_of, concatenated

if TYPE_CHECKING:
    from . import _markhive

Array = NDArray[Any]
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
    frames: list[tuple[Frame, Keys]] = field(default_factory=list)
    """The frames that they came in, if any."""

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

    def placed(self, max_gap: object) -> dict[str, Any]:
        """As `table`, but with the frames' own entities and times."""
        entities, times = self._key("entity"), self._key("time")
        if entities is not None:
            entities = array_of(entities)[np.cumsum(self.lengths) - self.lengths]
        table = self.table()
        del table["time"]
        return table | dict(key_columns(self.steps, self.lengths, entities, times, max_gap))

    def _key(self, key: str) -> _markhive.Series | None:
        parts = [frame.columns[label] for frame, keys in self.frames if (label := getattr(keys, key)) is not None]
        if parts and sum(map(len, parts)) < self.steps:
            raise InvalidError(f"only some items of X have a column for the {key}; give one in each, or in none")
        return concatenated(parts, f"the {key} of X") if parts else None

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
    if _is_list_of_sequences(X) and not _is_list_of_rows(X, lengths, names):
        _refuse_lengths(lengths, "a list of sequences")
        first = read(X[0], None, names, keys)
        parts = [first, *(read(part, None, list(first.columns), keys) for part in X[1:])]
        if any(len(part.lengths) != 1 for part in parts):
            raise InvalidError("an item of X holds several sequences; give one in each")
        columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in first.columns}
        frames = [frame for part in parts for frame in part.frames]
        return Readings(columns, np.concatenate([part.lengths for part in parts]), nesting=list, frames=frames)
    X = framed(X, "X")
    return _read_frame(X, lengths, names, keys) if isinstance(X, Frame) else _read_array(X, lengths, names)


def has_one_for_each_row(X: Any, y: Any) -> bool:
    """Whether `y` could be labels. `X` has been `framed`."""
    return isinstance(y, Sized) and isinstance(X, Sized) and len(y) == len(X)


def _is_list_of_rows(X: Sequence[Any], lengths: Any, names: Sequence[str] | None) -> bool:
    """Flat arrays of one length may be rows, as `list(array)` gives, or else sequences of a single column."""
    if not all(isinstance(item, np.ndarray) and item.shape == (len(X[0]),) and not is_frame(item) for item in X):
        return False
    width = len(X[0])
    if names is not None:
        return width == len(names)
    if lengths is not None or width == 1:
        return True
    if len(X) > 1:
        raise InvalidError(
            f"X may be {len(X)} rows of {width} columns, or {len(X)} sequences of {width} steps; "
            "give np.array(X) for rows, or np.array(X)[..., None] for sequences"
        )
    return False


def _is_list_of_sequences(X: Any) -> bool:
    """Lists of lists are rows, as they are to scikit-learn, unless their lengths differ."""
    if not isinstance(X, list | tuple) or not X:
        return False
    if isinstance(X[0], list | tuple):
        return any(hasattr(item, "__len__") and len(item) != len(X[0]) for item in X)
    return is_frame(X[0]) or np.ndim(X[0]) > 0


def _read_array(X: Any, lengths: Any, names: Sequence[str] | None) -> Readings:
    rows, nesting = array_of(X), None
    if rows.ndim == 3:
        _refuse_lengths(lengths, "an array of three dimensions")
        lengths, nesting = np.full(len(rows), rows.shape[1]), np.ndarray
        rows = rows.reshape(math.prod(rows.shape[:2]), rows.shape[2])
    elif rows.ndim == 1:
        rows = rows[:, None]
    elif rows.ndim != 2:
        raise InvalidError(f"X has {rows.ndim} dimensions; give a row for each step, or a list of sequences")
    names = _names(names, rows.shape[1])
    columns = {name: plain(rows[:, position]) for position, name in enumerate(names)}
    return Readings(columns, _lengths(lengths, len(rows)), rows, nesting)


def _names(names: Sequence[str] | None, count: int) -> Sequence[str]:
    """What so many columns with no names of their own are called."""
    if names is not None and len(names) != count:
        raise InvalidError(
            f"X has {count} columns, but the model has {len(names)}; "
            "give a row for each step, and several sequences as a list of arrays or with lengths"
        )
    return [f"x{position}" for position in range(count)] if names is None else names


def _read_frame(frame: Frame, lengths: Any, names: Sequence[str] | None, called: Mapping[str, str]) -> Readings:
    if frame.is_numbered:
        frame.name_columns(names := _names(names, len(frame.own)))
    wanted = called.get("entity_column"), called.get("time_column")
    entity, time, run = keys = frame.keys(names or (), *wanted, is_divided=lengths is not None)
    names = [label for label in frame.own if label not in keys] if names is None else names
    columns = {name: plain(frame.columns[frame.require(name)]) for name in names}
    if not columns or any(column.ndim != 1 for column in columns.values()):
        raise InvalidError("X must have some columns of readings, each with one value for each step")

    starts = [_starts(frame.columns[key]) for key in (entity, run) if key is not None]
    if starts:
        _refuse_lengths(lengths, f"the column `{entity or run}`")
        lengths = np.diff(np.unique(np.concatenate(starts)), append=len(frame))
    if entity is not None and len(set(array_of(frame.columns[entity])[starts[0]].tolist())) < len(starts[0]):
        raise InvalidError(f"the rows of one `{entity}` are not together; sort X by entity and time")
    lengths = _lengths(lengths, len(frame))
    if time is not None:
        _check_order(array_of(frame.columns[time]), lengths, time)
    return Readings(columns, lengths, frames=[(frame, keys)])


def _starts(column: Any) -> Array:
    values = plain(column)
    return np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))


def _check_order(times: Array, lengths: Array, name: str) -> None:
    # Text may be in any format, so its order says nothing.
    if not isinstance(times[0], str):
        faults = np.setdiff1d(np.flatnonzero(times[1:] <= times[:-1]) + 1, np.cumsum(lengths))
        if len(faults):
            raise InvalidError(f"`{name}` does not increase at row {faults[0] + 1}; sort X, or give lengths")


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
    return np.concatenate([array_of(part) for part in y]) if _is_list_of_sequences(y) else array_of(y).ravel()


def plain(column: Any) -> Array:
    """Numbers, booleans or text, with NaN or the empty text for whatever is missing."""
    values = array_of(column)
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
