"""What a job reads: paths, and Python's own tables as files in memory."""

import io
import os
from typing import Any

import numpy as np

from ._frames import Frame, framed, is_frame
from ._markhive import arrow_file


class Inputs:
    """Gathers the inputs of one job."""

    files: dict[str, bytes]
    """The files in memory, by name, to hand to the job."""

    def __init__(self) -> None:
        self.files = {}

    def add(self, value: Any, name: str) -> list[str]:
        """The names under which the job finds `value`. Messages call it `name`, unless it is a path.

        It may be a path, a file's contents as bytes, an array, a dict of columns, a data frame, anything with
        `__arrow_c_stream__`, a list of any of those, or None for nothing.
        """
        if value is None:
            return []
        if isinstance(value, str | os.PathLike):
            return [os.path.expanduser(value)]
        if isinstance(value, list | tuple) and all(map(_is_whole, value)):
            # With no entity column, a file is an entity named after it: here 0, 1 and so on.
            return [path for number, item in enumerate(value) for path in self.add(item, f"{name}/{number}")]
        self.files[name] = value if isinstance(value, bytes) else _contents(value, name)
        return [name]


def framed_each(value: Any, name: str) -> tuple[Any, list[Frame]]:
    """The input with a `Frame` for each table, and those frames."""
    if isinstance(value, list | tuple) and all(map(_is_whole, value)):
        items = [framed(item, f"{name}/{number}") for number, item in enumerate(value)]
        return items, [item for item in items if isinstance(item, Frame)]
    value = framed(value, name)
    return value, [value] if isinstance(value, Frame) else []


def _is_whole(item: Any) -> bool:
    """Whether a list's item is an input by itself, and not a row or a cell."""
    if isinstance(item, str | bytes | os.PathLike):
        return True
    return is_frame(item) or getattr(item, "ndim", 0) > 1


def _contents(value: Any, name: str) -> bytes:
    if is_frame(value):
        return arrow_file(framed(value, name).series())
    if not isinstance(value, list | tuple) and not hasattr(value, "__array__"):
        raise TypeError(f"{name} cannot be of type {type(value).__name__}; give a path, an array or a data frame")
    array = np.asanyarray(value)
    if array.dtype.kind not in "biuf":
        return _contents({name: value}, name)
    file = io.BytesIO()
    np.save(file, np.ma.filled(array.astype(float), np.nan) if np.ma.isMaskedArray(array) else array)
    return file.getvalue()
