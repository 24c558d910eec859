"""A planned query as a Dask data frame."""

from __future__ import annotations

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
    frame: dask.dataframe.DataFrame
    # Dask would make text of every column of objects, dates and lists among them.
    with dask.config.set({"dataframe.convert-string": False}):
        if plan.merge.is_concatenation:
            frame = dask.dataframe.from_map(_partition, plan.units, args=[meta], meta=meta, label=label)
        else:
            tables = [dask.delayed(run, name=label, pure=True)(unit) for unit in plan.units]
            frame = dask.dataframe.from_delayed([dask.delayed(_merged)(plan.merge, meta, *tables)], meta=meta)
    return frame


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


def _merged(merge: Merge, meta: pandas.DataFrame, *tables: Table) -> Any:
    return _conformed(merge(tables), meta)
