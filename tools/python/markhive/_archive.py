"""Archives, and the jobs that change them."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any

from . import _markhive
from ._errors import InvalidError
from ._loading import Loading, expanded
from ._stream import EventStream, Stream
from ._table import Table
from ._view import ModelView

if TYPE_CHECKING:
    import pathlib

    from ._types import Path


def open(path: Path | None = None, *, memory: str | int | None = None) -> Archive:
    """The archive in a directory, which the first write creates. With no path, a new one in memory.

    Args:
        memory: The budget of each job and of its result, in bytes or as `"512MiB"`. By default 2 GiB.
    """
    return Archive(path, memory=memory)


def sql(query: str, /, **tables: Any) -> Table:
    """Queries files, and the data frames and Markov streams that the keywords name."""
    archive = Archive()
    for name in [name for name, table in tables.items() if isinstance(table, Stream)]:
        tables.pop(name)._stream.save(archive._archive, name, {})
    return archive.sql(query, **tables)


class Archive(Loading):
    """Named streams, which `archive[name]` opens. Any number of threads and processes may use it at once.

    The methods are the commands of the same names, and their keywords are the commands' options. Where a command reads
    files, a method also takes a data frame, a dictionary of columns or a NumPy array.
    """

    def __init__(self, path: Path | None = None, *, memory: str | int | None = None) -> None:
        """The same as `markhive.open`."""
        # It must stay the same archive if the working directory changes.
        directory = None if path is None else os.path.abspath(os.path.expanduser(path))
        self._archive = _markhive.Archive(directory, {"memory": memory})

    @classmethod
    def _over(cls, native: _markhive.Archive) -> Archive:
        archive = cls.__new__(cls)
        archive._archive = native
        return archive

    @property
    def path(self) -> pathlib.Path | None:
        """Its directory, or None if it is in memory."""
        return self._archive.path

    def __getitem__(self, name: str) -> Any:
        """Opens a `Stream` or an `EventStream` as it is now. Later writes do not change what that answers."""
        stream = self._archive.stream(name)
        return Stream(stream) if stream.is_markov else EventStream(stream)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def sql(self, query: str, /, *, no_indexes: bool = False, **tables: Any) -> Table:
        """Runs SQL statements, and gives the last one's rows.

        Args:
            no_indexes: Read everything, and skip nothing by an index. The answers are the same.
            tables: Data frames or results, which the query names as it does streams.
        """
        if not tables:
            return Table(self._archive.sql(query, no_indexes, {}))
        from ._inputs import Inputs

        inputs = Inputs()
        for name, table in tables.items():
            if isinstance(table, Stream | EventStream):
                raise TypeError(f"`{name}` is a stream; use its own sql(), or give a table of its rows")
            if inputs.add(table, name) != [name]:
                raise TypeError(f"`{name}` must be one data frame; a query names a file in single quotes")
        # A name matches in any letter case, but one that is spelled exactly comes first.
        for name in tables:
            for spelling in set(re.findall(rf"(?<!\w){re.escape(name)}(?!\w)", query, re.IGNORECASE)) - tables.keys():
                if spelling not in self:
                    inputs.files.setdefault(spelling, inputs.files[name])
        return Table(self._archive.sql(query, no_indexes, inputs.files))

    def view(self, name: str) -> ModelView:
        """Opens a model view, to describe or plot it. `sql` makes and queries views."""
        return ModelView(self, name)

    def info(self, stream: str | None = None, *, files: bool = False) -> Any:
        """A `Table` that describes one stream, or all. A stream's own `info` says more.

        Args:
            files: Give a list of the paths of an event stream's Parquet files instead, for other programs to read.
        """
        if not files:
            return Table(self._archive.info(stream)[0])
        if stream is None:
            raise InvalidError("files applies to one stream; name it")
        return self._archive.segment_files(stream)

    def export(
        self,
        stream: str,
        output: Path | None = None,
        *,
        marginals: Path | None = None,
        transitions: Path | None = None,
        best_path: Path | None = None,
        format: str | None = None,
    ) -> None:
        """Writes a stream to files that `import_` or `ingest` reads back. The rows need not fit in memory.

        Args:
            output: For a Markov stream's marginals, or an event stream's rows.
            marginals: For `entity,time,state,p`.
            transitions: For `entity,time,from,to,p`.
            best_path: For the likeliest path, as `entity,time,state`.
            format: `table`, `csv`, `jsonl` or `parquet`. By default each file's extension decides.
        """
        if output is None and marginals is None and transitions is None and best_path is None:
            raise InvalidError("there is no file to write; name one, or use the stream's marginals() or rows()")
        self._archive.export(stream, expanded(locals(), "output", "marginals", "transitions", "best_path"))

    def verify(self, stream: str | None = None) -> None:
        """Checks every stored byte of one stream, or of all. It raises `DamagedError` at the first damage."""
        self._archive.verify(stream)

    def compact(
        self,
        stream: str | None = None,
        *,
        layout: str | None = None,
        compress: bool = False,
        decompress: bool = False,
        epsilon: float | None = None,
        into: str | None = None,
        replace: bool = False,
    ) -> None:
        """Merges the segments that appends leave, in one stream or in all, and can store it in another form.

        Args:
            layout: Convert to `separated` or `interleaved`.
            compress: Compress without loss, with zstd. Appends keep the setting.
            decompress: Undo `compress`.
            epsilon: Prune and quantise into a new stream, on which `match` also gives `lower` and `upper`. Try 0.001.
            into: The new stream's name: by default the original's, with `_lossy` added.
            replace: Let the new stream replace one of its name.
        """
        self._archive.compact(stream, locals())

    def drop(self, stream: str) -> None:
        """Deletes a stream."""
        self._archive.drop_stream(stream)

    def __repr__(self) -> str:
        place = "in memory" if self.path is None else repr(self.path.name)
        return f"<Archive {place}: {', '.join(self) or 'no streams'}>"

    def _repr_html_(self) -> str | None:
        return Table(self._archive.info(None)[0])._repr_html_() if list(self) else None

    def __reduce__(self) -> tuple[Any, ...]:
        if self.path is None:
            raise TypeError("an archive in memory cannot be pickled; save its streams to a directory")
        return _reopen, (self.path, self._archive.memory)


def _reopen(path: Path, memory: int) -> Archive:
    return Archive(path, memory=memory)
