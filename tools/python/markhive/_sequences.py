"""Sequences in arrays: joining them into rows, and saying whose each row is, and when."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidError
from ._frames import Frame, is_frame
from ._markhive import Series
from ._series import Columns, array_of, concatenated, is_pandas, series_of

Floats: TypeAlias = NDArray[np.float64]
Counts: TypeAlias = NDArray[np.int64]


def floats(values: Any, name: str) -> Floats:
    """The values as one block of float64, row after row. Masked ones become NaN."""
    try:
        array = np.asanyarray(values)
        if array.dtype.kind in "cMm":
            raise TypeError(f"its type is {array.dtype}")
        if type(array) is not np.ndarray:
            array = np.ma.filled(array.astype(np.float64), np.nan)
        return np.require(array, np.float64, ["C", "A", "E"])
    except (TypeError, ValueError) as error:
        raise InvalidError(f"{name} is not an array of numbers: {error}", name) from None


def stacked(frame: Frame, labels: Sequence[str]) -> Floats:
    """These columns side by side, with NaN for whatever is missing."""
    rows = np.empty((len(frame), len(labels)))
    for position, (label, column) in enumerate(frame.series(labels)):
        rows[:, position] = floats(array_of(column), f"column `{label}` of {frame.name}")
    return rows


def joined(values: Any, name: str, axes: int, lengths: Any) -> tuple[Floats, Counts | None]:
    """The rows of all the sequences, each of which has so many `axes`, and their lengths if they are given apart."""
    is_list = isinstance(values, list | tuple) and len(values) > 0
    if is_list and is_frame(values[0]) and not is_pandas(values[0], "Series"):
        raise InvalidError(f"{name} is a list of data frames; join them into one, and give lengths", name)
    if is_list and np.ndim(values[0]) == axes:
        parts = [floats(part, name) for part in values]
        for number, part in enumerate(parts):
            if part.ndim != axes or part.shape[1:] != parts[0].shape[1:]:
                shapes = f"sequence 0 has the shape {parts[0].shape}, and sequence {number} has {part.shape}"
                raise InvalidError(f"{name}: {shapes}; give each the same states", name)
        rows, own = np.concatenate(parts), [len(part) for part in parts]
    else:
        rows = floats(values, name)
        if rows.ndim == axes:
            return rows, checked_lengths(lengths, len(rows), name)
        if rows.ndim != axes + 1:
            shape = ", ".join(["steps", *["states"] * (axes - 1)])
            raise InvalidError(f"{name} has the shape {rows.shape}; give ({shape}), or several of those", name)
        own = [rows.shape[1]] * len(rows)
        rows = rows.reshape(sum(own), *rows.shape[2:])
    if lengths is not None:
        raise InvalidError(f"{name} holds its sequences apart, so lengths does not apply; give a list, unpadded", name)
    return rows, checked_lengths(own, len(rows), name)


def checked_lengths(lengths: Any, rows: int, name: str) -> Counts | None:
    """The lengths of the sequences that make up so many rows."""
    if lengths is None:
        return None
    counts = np.asarray(lengths)
    if counts.size == 0:
        raise InvalidError(f"{name} has no sequences", name)
    if counts.ndim != 1 or counts.dtype.kind not in "iu":
        raise InvalidError("lengths must be a list of whole numbers, one for each sequence", "lengths")
    if counts.min() < 1:
        raise InvalidError(f"sequence {counts.argmin()} of {name} has length {counts.min()}; leave it out", name)
    if (total := sum(counts.tolist())) != rows:
        raise InvalidError(f"lengths sum to {total}, but {name} has {rows} rows", "lengths")
    return counts.astype(np.int64)


def key_columns(rows: int, lengths: Counts | None, entities: Any, times: Any, max_gap: object) -> Columns:
    """The column `entity`, and `time` and `run` where they are needed."""
    count = 1 if lengths is None else len(lengths)
    sequences = np.zeros(rows, np.int64) if lengths is None else np.repeat(np.arange(count, dtype=np.int64), lengths)
    if entities is None:
        columns = [("entity", Series.of_values(sequences, None, None))]
    else:
        entities = [entities] * count if np.ndim(entities) == 0 else entities
        names = series_of(entities, "entities")
        if len(names) not in (count, rows):
            wanted = f"one for each of the {count} sequences, or for each of the {rows} rows"
            raise InvalidError(f"entities has {len(names)} names; give {wanted}", "entities")
        columns = [("entity", names if len(names) == rows else names.take(sequences))]
        if lengths is not None and _shares_entity(np.asarray(entities), lengths):
            if max_gap is not None:
                raise InvalidError("max_gap does not apply where an entity has several sequences, as each is one run")
            columns.append(("run", Series.of_values(sequences, None, None)))
    if times is not None:
        columns.append(("time", _times(times, rows, lengths)))
    return columns


def frame_keys(frame: Frame, values: Sequence[str], options: dict[str, Any]) -> tuple[Columns, list[str]]:
    """The columns that place a frame's rows, and the labels of the rest. `options` is told what the former are called.

    They are the frame's own, none of which is among `values`, unless `entities`, `times` or `lengths` gives others.
    """
    entities, times, lengths = options["entities"], options["times"], options["lengths"]
    named_entity = frame.find(entities) if isinstance(entities, str) else None
    named_time = frame.require(times) if isinstance(times, str) else None
    entities, times = None if named_entity else entities, None if named_time else times
    entity, time, run = frame.keys(
        values, named_entity, named_time, is_divided=entities is not None or lengths is not None
    )
    if entity is not None and entities is None and lengths is not None:
        cause = f"{frame.name} has a column of entities, so lengths does not apply"
        raise InvalidError(f"{cause}; state the runs in a `run` column")
    given = checked_lengths(lengths, len(frame), frame.name)
    added = dict(key_columns(len(frame), given, entities, times, options["max_gap"]))
    if "run" in added and frame.find("run") is not None:
        cause = f"{frame.name} has a column `run`, so an entity cannot have several sequences"
        raise InvalidError(f"{cause}; give {frame.name} as an array")
    overruled = {frame.time_index, entity or frame.find("entity")}
    if times is not None:
        time, overruled = None, {*overruled, frame.find("time")}
    if entities is not None:
        entity = None
    elif entity is not None:
        del added["entity"]
    options["entity_column"], options["time_column"] = entity, time
    own = [label for label in (entity, time, run) if label is not None]
    rest = [label for label in frame.columns if label not in {*own, *overruled}]
    return [*added.items(), *frame.series(own)], rest


def _shares_entity(names: NDArray[Any], lengths: Counts) -> bool:
    """Whether some entity is in two sequences. `names` has one for each sequence, or for each row."""
    parts = np.split(names, len(names) if len(names) == len(lengths) else np.cumsum(lengths)[:-1])
    each = [name for part in parts for name in {str(name).strip() for name in set(part.tolist())}]
    return len(set(each)) < len(each)


def _times(times: Any, rows: int, lengths: Counts | None) -> Series:
    is_nested = isinstance(times, list | tuple) and times and np.ndim(times[0]) == 1
    if lengths is not None and (is_nested or isinstance(times, np.ndarray) and times.ndim == 2):
        if [len(part) for part in times] != lengths.tolist():
            raise InvalidError("times does not have the lengths of the sequences; give a time for each step", "times")
        times = concatenated(times, "times")
    column = series_of(times, "times")
    if len(column) == rows:
        return column
    if lengths is not None and (lengths == len(column)).all():
        return column.take(np.tile(np.arange(len(column), dtype=np.int64), len(lengths)))
    raise InvalidError(f"times has {len(column)} values, but there are {rows} steps", "times")
