"""A query's result."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from . import _markhive
from ._errors import InvalidError, NotFoundError

if TYPE_CHECKING:
    import pandas as _pandas
    import polars
    import pyarrow as _pyarrow
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from ._types import Entities, Path

SHOWN_ROWS = 20


def counted(count: int, one: str, many: str) -> str:
    """`3 rows`, or `1 row`."""
    return f"{count:,} {one if count == 1 else many}"


class Table:
    """Rows in Arrow's form, computed whole. Polars, DuckDB and pyarrow read it directly, with no copy."""

    __slots__ = ("_table",)

    def __init__(self, table: _markhive.Table) -> None:
        self._table = table

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return self._table.names()

    def __len__(self) -> int:
        return self._table.rows()

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A copy of one column. A null is NaN, NaT or None, and zoned times are in UTC."""
        from ._columns import to_numpy

        if not isinstance(name, str):
            raise TypeError("a table is indexed by a column's name; for its rows, use head() or to_pandas()")
        if name not in (columns := self.columns):
            raise NotFoundError(f"there is no column `{name}`; the table has {', '.join(columns)}")
        return to_numpy(self._table.column(columns.index(name)))

    def head(self, n: int = 5) -> Table:
        """The first `n` rows."""
        if n < 0:
            raise InvalidError(f"n is {n}; it cannot be negative")
        return Table(self._table.head(n))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The Arrow PyCapsule interface. It may be read any number of times."""
        return self._table.stream()

    def to_numpy(self) -> NDArray[Any]:
        """A structured array, with a field for each column."""
        import numpy as np

        if len(set(self.columns)) < len(self.columns):
            raise InvalidError("two columns have the same name; rename one with AS")
        columns = {name: self[name] for name in self.columns}
        rows = np.empty(len(self), [(name, column.dtype) for name, column in columns.items()])
        for name, column in columns.items():
            rows[name] = column
        return rows

    def to_pandas(self) -> _pandas.DataFrame:
        """A pandas frame, whose times keep their zone. It does not need pyarrow."""
        import pandas

        from ._columns import to_pandas

        columns = {position: to_pandas(self._table.column(position)) for position in range(len(self.columns))}
        frame = pandas.DataFrame(columns, copy=False)
        frame.columns = pandas.Index(self.columns)
        return frame

    def to_polars(self) -> polars.DataFrame:
        """A Polars frame."""
        import polars

        return polars.DataFrame(self)

    def to_arrow(self) -> _pyarrow.Table:
        """A pyarrow table over the same memory."""
        import pyarrow

        return pyarrow.table(self)

    def write(self, path: Path, format: str | None = None) -> None:
        """Writes a file, whole or not at all.

        Args:
            path: Add `.gz` or `.zst` to compress it.
            format: `table`, `csv`, `jsonl` or `parquet`. By default the extension decides.
        """
        self._table.write(os.path.expanduser(path), {"format": format})

    def plot(self, entity: Entities | None = None, ax: Axes | None = None) -> Axes:
        """Draws matches over time, a distribution, events or clusters. It needs matplotlib."""
        from ._plot_table import plot_table

        return plot_table(self, entity, ax)

    def __repr__(self) -> str:
        if not self.columns:
            return "(no columns)"
        text, rest = self._table.head(SHOWN_ROWS).text(), len(self) - SHOWN_ROWS
        return f"{text}\n... and {counted(rest, 'more row', 'more rows')}" if rest > 0 else text

    def _repr_html_(self) -> str:
        from . import _html

        rows = counted(len(self), "row", "rows")
        caption = f"the first {SHOWN_ROWS} of {rows}" if len(self) > SHOWN_ROWS else rows
        return _html.table(self.columns, zip(*self._table.head(SHOWN_ROWS).cells(), strict=True), caption)

    def __getstate__(self) -> tuple[bytes, bool]:
        return self._table.state()

    def __setstate__(self, state: tuple[bytes, bool]) -> None:
        self._table = _markhive.Table(*state)
