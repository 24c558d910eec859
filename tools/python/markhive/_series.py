"""The columns of NumPy, pandas, Polars and Arrow, in the one form that the extension takes."""

import datetime
import decimal
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._columns import to_numpy
from ._errors import InvalidError
from ._markhive import Series, Table, arrow_file
from ._zones import zone_name

Columns = list[tuple[str, Series]]

_ARROW_UNITS = ("s", "ms", "us", "ns")
_DECIMAL_DIGITS = 38


def is_pandas(value: object, *kinds: str) -> bool:
    """Whether the value is of one of these classes of pandas, which this does not import."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, kind) for kind in kinds))


def array_of(values: Any) -> NDArray[Any]:
    """Any library's column in NumPy. Whatever is masked is None, and zoned times are in UTC."""
    if isinstance(values, Series):
        return _unpacked(values)[0]
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    if is_pandas(values, "Series", "Index") and getattr(values.dtype, "tz", None):
        return np.asarray(values.array.tz_convert(None))
    return np.asarray(values)


def _unpacked(series: Series) -> tuple[NDArray[Any], str | None]:
    """Its values, and its zone."""
    column = Table(arrow_file([("", series)]), True).column(0)
    return to_numpy(column), column["zone"]


def concatenated(parts: Sequence[Any], name: str) -> Series:
    """Columns end to end. Zoned times take the first one's zone."""
    unpacked = [(part, None) if type(part) is np.ndarray else _unpacked(series_of(part, name)) for part in parts]
    arrays, zones = zip(*unpacked, strict=True)
    zone = _shared(zones, name)
    if len({array.dtype.kind in "Mm" and array.dtype.kind for array in arrays}) > 1:
        raise InvalidError(f"{name} holds timestamps for only some sequences; give all of them the same type")
    whole = np.concatenate(arrays)
    return series_of(whole, name) if zone is None else _of_times(whole, zone)


def _shared(zones: Sequence[str | None], name: str) -> str | None:
    if any(zones) and not all(zones):
        raise InvalidError(f"{name} has times with a zone and times without; give each a zone, or none")
    return zones[0]


def series_of(values: Any, name: str) -> Series:
    """One column. Messages call it `name`."""
    if isinstance(values, Series):
        return values
    if is_pandas(values, "Series", "Index"):
        return _of_pandas(values, name)
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        return Series.of_arrow(values)
    array = np.asanyarray(values)
    if array.ndim != 1:
        raise InvalidError(f"{name} has the shape {array.shape}; give one value for each row")
    if isinstance(array, np.ma.MaskedArray):
        valid = ~np.ma.getmaskarray(array)
        return series_of(array.data[valid], name).take(np.where(valid, np.cumsum(valid, dtype=np.int64) - 1, -1))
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


def _of_times(array: NDArray[Any], zone: str | None) -> Series:
    """With a zone, the times are in UTC."""
    unit, count = np.datetime_data(array.dtype)
    if array.dtype.kind == "M" and unit in ("Y", "M", "W", "D"):
        unit, kind = "D", "Date32"
    else:
        unit = unit if unit in _ARROW_UNITS and count == 1 else "us"
        zoned = "" if zone is None else f', "{zone}"'
        kind = f"Timestamp({unit}{zoned})" if array.dtype.kind == "M" else f"Duration({unit})"
    counts = array.astype(f"{array.dtype.kind}8[{unit}]").astype(np.int64)
    return Series.of_values(counts, ~np.isnat(array), kind)


def _of_objects(items: list[Any], name: str) -> Series:
    """Values of which none is missing. Those of mixed types become text."""
    if items and all(isinstance(item, int | float | np.number | np.bool_) for item in items):
        numbers = np.array(items)
        if numbers.dtype.kind != "O":
            return _of_numbers(numbers, None, name)
    if decimal.Decimal in (kinds := set(map(type, items))) and kinds <= {decimal.Decimal, int, float}:
        return _of_decimals([decimal.Decimal(str(item)) for item in items], name)
    if items and all(isinstance(item, datetime.date) for item in items):
        zone = _shared([_column_zone(getattr(item, "tzinfo", None)) for item in items], name)
        if zone is not None:
            items = [item.astimezone(datetime.UTC).replace(tzinfo=None) for item in items]
        return _of_times(np.array(items, "datetime64"), zone)
    return Series.of_texts([item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items])


def _column_zone(zone: datetime.tzinfo | None) -> str | None:
    return None if zone is None else zone_name(zone) or "UTC"


def _of_decimals(items: list[decimal.Decimal], name: str) -> Series:
    """They are floats only if Arrow's decimals cannot hold them."""
    if all(item.is_finite() for item in items):
        scale = max(0, *(-int(item.as_tuple().exponent) for item in items))
        digits = scale + max(1, *(item.adjusted() + 1 for item in items))
        if digits <= _DECIMAL_DIGITS:
            return Series.of_texts([f"{item:f}" for item in items]).converted(f"Decimal128({digits}, {scale})")
    return _of_numbers(np.array(items, np.float64), None, name)


def _of_pandas(column: Any, name: str) -> Series:
    dtype = column.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return Series.of_arrow(column.array.__arrow_array__())
    if dtype.kind in "Mm":
        return _of_times(array_of(column), _column_zone(getattr(dtype, "tz", None)))
    if dtype.kind in "biufc":
        # To pandas, NaN is a missing value.
        numbers = column.to_numpy(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)), na_value=0)
        return _of_numbers(numbers, ~np.asarray(column.isna()), name)
    try:
        positions, distinct = column.factorize()
    except TypeError:
        raise InvalidError(f"{name} holds lists or other containers; give numbers, text or times") from None
    return _of_objects(list(distinct), name).take(positions.astype(np.int64))
