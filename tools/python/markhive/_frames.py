"""The one reader of data frames, whoever made them: their columns, and which of those place a row."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._errors import InvalidError
from ._markhive import read_columns
from ._series import Columns, is_pandas, series_of

# As in a file.
TIME_NAMES = ("time", "timestamp", "t", "epoch", "step", "date", "datetime")


def is_frame(value: object) -> bool:
    """Whether the value is a table. A pandas series is one, for its index."""
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None
    if isinstance(value, Frame | Mapping) or is_pandas(value, "DataFrame", "Series") or _is_lazy(value):
        return True
    is_one_column = hasattr(value, "__array__") and not hasattr(value, "columns")
    return hasattr(value, "__arrow_c_stream__") and not is_one_column


def _is_lazy(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("polars"), "LazyFrame", ()))


def framed(value: Any, name: str) -> Any:
    """A `Frame` for a table, and anything else as it is. A query is then run only once."""
    return Frame(value, name) if is_frame(value) and not isinstance(value, Frame) else value


class Keys(NamedTuple):
    """The labels of the columns that place a row."""

    entity: str | None
    time: str | None
    run: str | None


class Frame:
    """A table's columns by label, each as its library holds it, so that no zone is lost."""

    columns: dict[str, Any]
    """A pandas index comes first, where it has a name or holds times."""
    own: list[str]
    """The labels that are not the index's."""
    index: Any = None
    """pandas' labels for the rows."""
    time_index: str | None = None
    """The level of the index that holds times."""
    is_numbered = False
    """Its columns have no names to be found by, like an array's."""

    def __init__(self, table: Any, name: str) -> None:
        """Takes anything that `is_frame`. Messages call it `name`."""
        self.name, self.columns = name, {}
        if is_pandas(table, "Series"):
            table, self.is_numbered = table.to_frame(name if table.name is None else table.name), True
        items: list[tuple[Any, Any]]
        if is_pandas(table, "DataFrame") or isinstance(table, Mapping):
            items = list(table.items())
        elif isinstance(table, np.ndarray):
            items = [(field, table[field]) for field in table.dtype.names or ()]
        else:
            items = read_columns(table.collect() if _is_lazy(table) else table)
        self.own = [str(label) for label, _ in items]
        if is_pandas(table, "DataFrame"):
            self.is_numbered |= list(table.columns) == list(range(len(items)))
            self._take_index(table.index)
        for label, (_, column) in zip(self.own, items, strict=True):
            if label in self.columns:
                raise InvalidError(f"{name} has two columns called `{label}`; rename one", name)
            self.columns[label] = column
        self._check_lengths()

    def _take_index(self, index: Any) -> None:
        self.index = index
        for number, given in enumerate(index.names):
            level, label = index.get_level_values(number), None if given is None else str(given)
            holds_times = level.dtype.kind == "M" or level.inferred_type in ("date", "datetime")
            if label is None and holds_times:
                label = "time" if self.find("time", among=self.own) is None else "index"
            if label is not None and label not in self.own:
                self.columns[label] = level
                self.time_index = label if holds_times else self.time_index

    def _check_lengths(self) -> None:
        if not self.columns:
            raise InvalidError(f"{self.name} has no columns", self.name)
        first = next(iter(self.columns))
        for label, column in self.columns.items():
            if isinstance(column, str | bytes | Mapping) or not hasattr(column, "__len__"):
                cause = f"column `{label}` of {self.name} is of type {type(column).__name__}"
                raise InvalidError(f"{cause}; give one value for each row", self.name)
            if len(column) != len(self):
                lengths = f"`{first}` has {len(self)} rows and `{label}` has {len(column)}"
                raise InvalidError(f"{self.name}: {lengths}; give columns of one length", self.name)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def find(self, *names: str, among: Iterable[str] | None = None) -> str | None:
        """The label of the first of these that it has, in any letter case."""
        labels = list(self.columns if among is None else among)
        found = (label for name in names for label in (name, *labels) if label.lower() == name.lower())
        return next((label for label in found if label in labels), None)

    def require(self, name: str) -> str:
        """As `find`, but it must be there."""
        if (label := self.find(name)) is None:
            columns = ", ".join(self.columns)
            raise InvalidError(f"{self.name} has no column `{name}`; its columns are {columns}", self.name)
        return label

    def rename(self, labels: Mapping[str, str]) -> None:
        """Gives some columns other labels."""
        columns = {labels.get(label, label): column for label, column in self.columns.items()}
        if len(columns) < len(self.columns):
            raise InvalidError(f"two columns of {self.name} would have the same name; rename one", self.name)
        self.columns, self.own = columns, [labels.get(label, label) for label in self.own]
        self.time_index = self.time_index and labels.get(self.time_index, self.time_index)

    def name_columns(self, names: Sequence[str]) -> None:
        """Gives numbered columns these names in order, unless the names are their numbers."""
        if not self.is_numbered or set(names) == set(self.own):
            return
        if len(names) != len(self.own):
            raise InvalidError(f"{self.name} has {len(self.own)} columns, but there are {len(names)} names for them")
        self.rename(dict(zip(self.own, names, strict=True)))

    def keys(
        self, values: Iterable[str], entity: str | None = None, time: str | None = None, *, is_divided: bool = False
    ) -> Keys:
        """Looks among the columns other than `values`, first for `entity` and `time` and then for the usual names.

        `is_divided` says that something else tells the sequences apart.
        """
        taken = {self.find(value) for value in values}
        free = [label for label in self.columns if label not in taken]
        times = filter(None, (time, "time", self.time_index, *TIME_NAMES))
        keys = Keys(*(self.find(*names, among=free) for names in ([entity or "entity", "entity"], times, ["run"])))
        if keys.entity is None and not is_divided and self.index is not None and self.index.nlevels > 1:
            outer = self.index.get_level_values(0)
            if str(outer.name) not in (*keys, "state") and outer.dtype.kind != "M" and outer.nunique() > 1:
                raise InvalidError(
                    f"the first level of the index of {self.name} groups its rows, but is not known to be their entity; "
                    "call it `entity`, or drop it if the rows are one sequence",
                    self.name,
                )
        return keys

    def series(self, labels: Iterable[str] | None = None) -> Columns:
        """These columns, or all, as the extension takes them."""
        labels = self.columns if labels is None else labels
        return [(label, series_of(self.columns[label], f"column `{label}` of {self.name}")) for label in labels]
