"""The columns of NumPy, pandas, Polars and Arrow, in the one form that the extension takes."""

import datetime
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidError
from ._markhive import Series, read_columns

Columns = list[tuple[str, Series]]

_ARROW_UNITS = ("s", "ms", "us", "ns")


def is_pandas(value: object, *kinds: str) -> bool:
    """Whether the value is of one of these classes of pandas, which this does not import."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, kind) for kind in kinds))


def is_frame(value: object) -> bool:
    """Whether the value is a table with named columns."""
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None
    return isinstance(value, Mapping) or hasattr(value, "__arrow_c_stream__") or is_pandas(value, "DataFrame", "Series")


def columns_of(frame: Any, name: str) -> Columns:
    """The columns of anything that `is_frame`. Messages call it `name`."""
    if is_pandas(frame, "Series"):
        frame = frame.to_frame(name if frame.name is None else frame.name)
    if is_pandas(frame, "DataFrame"):
        named = [*_index_columns(frame), *frame.items()]
    elif isinstance(frame, np.ndarray):
        named = [(field, frame[field]) for field in frame.dtype.names or ()]
    elif isinstance(frame, Mapping):
        named = list(frame.items())
    else:
        return read_columns(frame)
    columns = [(str(label), series_of(values, f"column `{label}` of {name}")) for label, values in named]
    if not columns:
        raise InvalidError(f"{name} has no columns", name)
    for label, column in columns:
        if len(column) != len(columns[0][1]):
            lengths = f"`{columns[0][0]}` has {len(columns[0][1])} rows and `{label}` has {len(column)}"
            raise InvalidError(f"{name}: {lengths}; give columns of one length", name)
    return columns


def _index_columns(frame: Any) -> list[tuple[object, Any]]:
    """The levels of a pandas index that say more than where a row is."""
    columns: list[tuple[object, Any]] = []
    for number, label in enumerate(frame.index.names):
        level = frame.index.get_level_values(number)
        if label is None and level.dtype.kind == "M":
            label = "index" if "time" in frame.columns else "time"
        elif label is None and len(level) == len(frame.columns) and level.dtype.kind == "O":
            # A matrix, whose rows are named as its columns are.
            label = "" if set(level) == set(frame.columns) else None
        if label is not None and label not in frame.columns:
            columns.append((label, level))
    return columns


def series_of(values: Any, name: str) -> Series:
    """One column. Messages call it `name`."""
    if is_pandas(values, "Series", "Index"):
        return _of_pandas(values, name)
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        return Series.of_arrow(values)
    array = np.asanyarray(values)
    if array.ndim != 1:
        raise InvalidError(f"{name} has the shape {array.shape}; give one value for each row")
    if np.ma.is_masked(array) and array.dtype.kind in "biuf":
        return _of_numbers(np.ma.getdata(array), ~np.ma.getmaskarray(array), name)
    if array.dtype.kind in "Mm":
        return _of_times(array, None)
    if array.dtype.kind not in "OUST":
        return _of_numbers(array, None, name)
    # NumPy would spell a list's NaN as text.
    items = values if isinstance(values, list) else array.tolist()
    found: dict[object, int] = {}
    positions = [-1 if _is_missing(item) else found.setdefault(item, len(found)) for item in items]
    return _of_objects(list(found), name).take(np.array(positions, np.int64))


def _is_missing(item: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA will not say.
    return item is None or type(item).__name__ == "NAType" or bool(item != item)  # noqa: PLR0124


def _of_numbers(array: NDArray[Any], valid: NDArray[np.bool_] | None, name: str) -> Series:
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind not in "biuf":
        raise InvalidError(f"{name} is of type {array.dtype}; give real numbers, text or times")
    wide = {"b": "?", "i": "i8", "u": "u8" if size == 8 else "i8", "f": "f4" if size == 4 else "f8"}[kind]
    return Series.of_values(np.require(array, wide, ["C", "A", "E"]), valid, None)


def _of_times(array: NDArray[Any], zone: datetime.tzinfo | None) -> Series:
    """With a zone, the times are in UTC."""
    unit, count = np.datetime_data(array.dtype)
    if array.dtype.kind == "M" and unit in ("Y", "M", "W", "D"):
        unit, kind = "D", "Date32"
    else:
        unit = unit if unit in _ARROW_UNITS and count == 1 else "us"
        # A zone that is only an offset has no name.
        zone_name = getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"
        zoned = "" if zone is None else f', "{zone_name}"'
        kind = f"Timestamp({unit}{zoned})" if array.dtype.kind == "M" else f"Duration({unit})"
    counts = array.astype(f"{array.dtype.kind}8[{unit}]").astype(np.int64)
    return Series.of_values(counts, ~np.isnat(array), kind)


def _of_objects(items: list[Any], name: str) -> Series:
    """Values of which none is missing. Those of mixed types become text."""
    if items and all(isinstance(item, int | float | np.number | np.bool_) for item in items):
        numbers = np.array(items)
        if numbers.dtype.kind != "O":
            return _of_numbers(numbers, None, name)
    if items and all(isinstance(item, datetime.date) for item in items):
        zones = [getattr(item, "tzinfo", None) for item in items]
        if all(zones):
            items = [item.astimezone(datetime.UTC).replace(tzinfo=None) for item in items]
        elif any(zones):
            raise InvalidError(f"{name} has times with a zone and times without; give each a zone, or none")
        return _of_times(np.array(items, "datetime64"), zones[0])
    return Series.of_texts([item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items])


def _of_pandas(column: Any, name: str) -> Series:
    dtype = column.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return Series.of_arrow(column.array.__arrow_array__())
    if dtype.kind in "Mm":
        zone = getattr(dtype, "tz", None)
        return _of_times(np.asarray(column.array.tz_convert(None) if zone else column), zone)
    if dtype.kind in "biufc":
        # To pandas, NaN is a missing value.
        numbers = column.to_numpy(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)), na_value=0)
        return _of_numbers(numbers, ~np.asarray(column.isna()), name)
    try:
        positions, distinct = column.factorize()
    except TypeError:
        raise InvalidError(f"{name} holds lists or other containers; give numbers, text or times") from None
    return _of_objects(list(distinct), name).take(positions.astype(np.int64))
