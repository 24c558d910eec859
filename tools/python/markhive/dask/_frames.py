"""A planned query as a Dask data frame."""

from __future__ import annotations

import copy
import functools
import pickle
import threading
from typing import TYPE_CHECKING, Any

import dask
import dask.dataframe
import pandas
import pyarrow

from .._errors import InvalidError
from ._cluster import run

if TYPE_CHECKING:
    from .._table import Table
    from ..partition import Merge, Plan, Unit


def frame_of(plan: Plan) -> dask.dataframe.DataFrame:
    """It has a partition for each unit, or just one if their rows must be merged."""
    if len(set(plan.empty.columns)) < len(plan.empty.columns):
        raise InvalidError("two columns have the same name; rename one with AS")
    meta, label = _meta(plan.empty), f"markhive-{plan.units[0].job}"
    # Dask would make text of every column of objects, dates and lists among them.
    with dask.config.set({"dataframe.convert-string": False}):
        if plan.merge.is_concatenation:
            return dask.dataframe.from_map(_partition, _Units(plan.units), args=[meta], meta=meta, label=label)
        parts = dask.dataframe.from_map(_parcel, _Units(plan.units), meta=pandas.Series(dtype=object), label=label)
        return parts.repartition(npartitions=1).map_partitions(functools.partial(_merged, plan.merge, meta), meta=meta)


class _Units(list["Unit"]):
    """A plan's units. Each keeps the snapshot, unless a scheduler in this process is making a task of it.

    Such a scheduler sees the frame itself and not a copy, and remembers its tasks long after they have run.
    """

    def __getitem__(self, index: Any) -> Any:
        unit = super().__getitem__(index)
        return copy.copy(unit) if threading.current_thread().name.startswith("Dask-Offload") else unit


def _meta(empty: Table) -> pandas.DataFrame:
    """Types that suit every partition: names are text, not categories, and a column that may have nulls can hold them."""
    meta = empty.to_pandas()
    for field in pyarrow.table(empty).schema:
        kind = field.type.value_type if pyarrow.types.is_dictionary(field.type) else field.type
        if kind in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view()):
            meta[field.name] = meta[field.name].astype("string")
        elif field.nullable and meta[field.name].dtype.kind in "iub":
            meta[field.name] = pandas.array(meta[field.name].to_numpy())
    return meta


def _conformed(table: Table, meta: pandas.DataFrame) -> Any:
    return table.to_pandas().astype(meta.dtypes.to_dict())


def _partition(unit: Unit, meta: pandas.DataFrame) -> Any:
    return _conformed(run(unit), meta)


def _parcel(unit: Unit) -> Any:
    """A unit's table in one cell, since a merge needs Arrow's own types."""
    return pandas.Series([pickle.dumps(run(unit))], dtype=object)


def _merged(merge: Merge, meta: pandas.DataFrame, parcels: Any) -> Any:
    return _conformed(merge(map(pickle.loads, parcels)), meta)
