"""Archives, and the jobs that change them."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any

from . import _markhive
from ._errors import InvalidError
from ._loading import Loading, expanded
from ._portal import Portal
from ._server import Server
from ._stream import EventStream, Stream
from ._table import Table
from ._view import ModelView

if TYPE_CHECKING:
    import pathlib

    from ._types import Duration, Names, Path


def open(path: Path | None = None, *, memory: str | int | None = None) -> Archive:
    """The archive in a directory, which the first write creates, or at `s3://BUCKET/PATH`. Or a new one in memory.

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
        location = None if path is None else os.fspath(path)
        if location is not None and not re.match(r"s3:/|\w\w+://", location):
            # It must stay the same archive if the working directory changes.
            location = os.path.abspath(os.path.expanduser(location))
        self._archive = _markhive.Archive(location, {"memory": memory})

    @classmethod
    def _over(cls, native: _markhive.Archive) -> Archive:
        archive = cls.__new__(cls)
        archive._archive = native
        return archive

    @property
    def path(self) -> pathlib.Path | None:
        """Its directory, or None if it is in memory or in a bucket."""
        return self._archive.path

    @property
    def location(self) -> str | None:
        """What `open` takes to open it again: its directory or its address. None if it is in memory."""
        return self._archive.address if self.path is None else str(self.path)

    @property
    def traffic(self) -> dict[str, int] | None:
        """In a bucket, the `requests` that this process has made of it, and the bytes `fetched` and `sent`."""
        counts = self._archive.traffic()
        return None if counts is None else dict(zip(["requests", "fetched", "sent"], counts, strict=True))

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
        return Table(self._archive.sql(query, no_indexes, self._held_tables(query, tables)))

    def _held_tables(self, query: str, tables: dict[str, Any]) -> dict[str, bytes]:
        """Each table as a file in memory, under every spelling that the query has for it."""
        if not tables:
            return {}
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
        return inputs.files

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

    @property
    def portal(self) -> Portal:
        """The queries that nodes run for this archive, and their tokens."""
        return Portal(self._archive)

    def serve(
        self,
        *,
        port: int | None = None,
        host: str | None = None,
        name: Names | None = None,
        allow_http: bool = False,
        time_limit: Duration | None = None,
        receive: bool = False,
        cert: Path | None = None,
        key: Path | None = None,
    ) -> Server:
        """Starts the web page, and returns at once. Open its `url`.

        Args:
            port: By default, a free one.
            host: The address to listen on. By default, loopback.
            name: Further host names to answer to.
            allow_http: Serve beyond this machine although nothing is encrypted.
            time_limit: Stop a query after this long. By default, a minute.
            receive: Be a portal: store the rows of nodes that have a token from `portal.add_node`.
            cert: Serve HTTPS, with the certificate and its chain in this PEM file.
            key: The certificate's private key, in PEM.
        """
        options = expanded(locals(), "cert", "key")
        return Server(_markhive.Server(self._archive, self.location or "ARCHIVE", options))

    def ship(
        self,
        url: str,
        *,
        token: str | None = None,
        token_file: Path | None = None,
        follow: bool = False,
        buffer_size: str | int | None = None,
        ca: Path | None = None,
        allow_http: bool = False,
    ) -> int:
        """Runs a portal's queries on these streams, and sends it their rows, the most valuable first. Gives how many.

        After any failure, call it again: no row is lost or stored twice.

        Args:
            token: This node's token. By default it is in `token_file`, or else in the variable `MARKHIVE_TOKEN`.
            follow: Go on until interrupted, and try again whenever the link fails.
            buffer_size: The most that the buffers may take in all. The archive remembers it. At first it is 64 MiB.
            ca: A PEM file of the certificates to trust, in the place of the public authorities.
            allow_http: Allow plain HTTP to another machine.
        """
        options = expanded(locals(), "token_file", "ca")
        return _markhive.ship(self._archive, url, options)

    def buffers(self) -> Table:
        """A node's buffers, each with its backlog and its losses, as `markhive ship --status` shows them."""
        return Table(_markhive.buffers(self._archive))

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

    def copy(self, to: Path | Archive, *, replace: bool = False) -> None:
        """Makes another archive what this one is now, sending only the files that it lacks.

        Args:
            replace: Overwrite data that no earlier copy put there, and send every file again, which mends damaged ones.
        """
        self._archive.copy((to if isinstance(to, Archive) else Archive(to))._archive, replace)

    def drop(self, stream: str) -> None:
        """Deletes a stream."""
        self._archive.drop_stream(stream)

    def __repr__(self) -> str:
        place = "in memory" if self.location is None else repr(self.path.name if self.path else self.location)
        return f"<Archive {place}: {', '.join(self) or 'no streams'}>"

    def _repr_html_(self) -> str | None:
        return Table(self._archive.info(None)[0])._repr_html_() if list(self) else None

    def __reduce__(self) -> tuple[Any, ...]:
        if self.location is None:
            raise TypeError("an archive in memory cannot be pickled; save its streams to a directory")
        return _reopen, (self.location, self._archive.memory)


def _reopen(path: Path, memory: int) -> Archive:
    return Archive(path, memory=memory)
