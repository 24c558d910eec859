"""A result's columns as NumPy and pandas hold them."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._markhive import _Column as Column


def _nulls(column: Column) -> NDArray[np.bool_] | None:
    return None if column["nulls"] is None else np.frombuffer(column["nulls"], np.bool_)


def _objects(items: Any, count: int) -> NDArray[Any]:
    # `np.array` would make one more dimension of equally long lists.
    return np.fromiter(items, object, count)


def _values(column: Column) -> NDArray[Any]:
    """What stands in a null's place is arbitrary."""
    values = column["values"]
    return _objects(values, len(values)) if isinstance(values, list) else np.frombuffer(values, column["dtype"])


def _codes(column: Column) -> NDArray[np.intp]:
    """Positions in the labels, and -1 for a null."""
    codes, nulls = _values(column).astype(np.intp), _nulls(column)
    if nulls is not None:
        codes[nulls] = -1
    return codes


def to_numpy(column: Column) -> NDArray[Any]:
    """A null is NaN, NaT or None. Zoned times are in UTC."""
    if (labels := column["labels"]) is not None:
        return _objects([*labels, None], len(labels) + 1)[_codes(column)]
    values, nulls = _values(column), _nulls(column)
    if column["items"] is not None:
        items = to_numpy(column["items"])
        values = _objects((items[start:end] for start, end in itertools.pairwise(values)), len(values) - 1)
    if nulls is not None:
        wider = {"i": np.float64, "u": np.float64, "b": object}.get(values.dtype.kind, values.dtype)
        values = values.astype(wider, copy=False)
        values[nulls] = {"f": np.nan, "M": "NaT", "m": "NaT"}.get(values.dtype.kind)
    return values


def to_pandas(column: Column) -> Any:
    """Names are categorical, times keep their zone, and integers stay integers beside a null."""
    import pandas as pd

    nulls, kind = _nulls(column), np.dtype(column["dtype"]).kind
    if (labels := column["labels"]) is not None:
        # A dictionary may repeat a label, and categories may not.
        places, categories = pd.factorize(_objects(labels, len(labels)))
        return pd.Categorical.from_codes(np.append(places, -1)[_codes(column)], pd.Index(categories))
    if nulls is not None and column["items"] is None and kind in "iub":
        masked = pd.arrays.BooleanArray if kind == "b" else pd.arrays.IntegerArray
        return masked(_values(column), nulls)
    if column["zone"] is not None:
        return pd.DatetimeIndex(to_numpy(column)).tz_localize("UTC").tz_convert(column["zone"]).array
    return to_numpy(column)
