"""Archives, and the jobs that change them."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from . import _markhive
from ._errors import InvalidError, NotFoundError
from ._stream import EventStream, Stream
from ._table import Table

if TYPE_CHECKING:
    import pathlib
    from collections.abc import Iterator, Mapping

    from ._inputs import Inputs
    from ._model import Model
    from ._types import Duration, Entities, Groups, Names, Path, Time, Zone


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


class Archive:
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

    def __iter__(self) -> Iterator[str]:
        try:
            return iter(self._archive.names())
        except NotFoundError:
            return iter(())

    def __contains__(self, name: object) -> bool:
        return name in list(self)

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
        return Table(self._archive.sql(query, no_indexes, inputs.files))

    def ingest(
        self,
        stream: str,
        files: Any,
        *,
        entity_column: str | None = None,
        time_column: str | None = None,
        entity_from: str | None = None,
        time_format: str | None = None,
        tz: Zone | None = None,
        type: Mapping[str, str] | Names | None = None,
        columns: Names | None = None,
        records: str | None = None,
        filename: str | None = None,
        rejects: Path | None = None,
        table: bool = False,
        text: Names | None = None,
        append: bool = False,
        replace: bool = False,
        again: bool = False,
    ) -> EventStream:
        """Stores the rows of files, or of a data frame, as an event stream, and returns it.

        Args:
            entity_column: The column that names each row's entity. By default `entity`, or else all rows are one.
            time_column: By default it is found by its name and values.
            entity_from: A regular expression that takes the entity from each file's path.
            time_format: As in `%d/%m/%Y %H:%M`; or `unix`, `unix_ms`, `unix_us`, `unix_ns` or `integer`.
            tz: The stream's time zone, and that of times without an offset. By default UTC.
            type: Columns' types, as in `{"price": "float"}`.
            columns: Names for the columns of files that have no header.
            records: Where the rows are in nested JSON, as in `data.items`.
            filename: Add a column of this name, with the name of each row's file.
            rejects: Write bad rows here and go on, where the first would stop the load.
            table: The rows have no time.
            text: Index these columns' words for `text_match`.
            append: Add to the stream, if it exists.
            replace: Replace the stream, if it exists.
            again: Append files even if the stream has already taken them in.
        """
        options = dict(locals())
        self._archive.ingest(stream, options, _named(options, "files").files)
        return EventStream(self._archive.stream(stream))

    def import_(
        self,
        stream: str,
        marginals: Any,
        *,
        transitions: Any = None,
        matrix: Any = None,
        independent: bool = False,
        states: Names | None = None,
        normalize: bool = False,
        logits: bool = False,
        entity_column: str | None = None,
        time_column: str | None = None,
        entity_from: str | None = None,
        time_format: str | None = None,
        tz: Zone | None = None,
        step: Duration | None = None,
        start: Time | None = None,
        max_gap: Duration | None = None,
        append: bool = False,
        replace: bool = False,
        layout: str | None = None,
        group: Groups | None = None,
    ) -> Stream:
        """Stores another tool's posteriors as a Markov stream, and returns it.

        Give one of `transitions`, `matrix` and `independent`. The options that `ingest` has too mean the same.

        Args:
            marginals: `entity,time,state,p`, or `entity,time` and a column for each state.
            transitions: The correlations, as `entity,time,from,to,p`.
            matrix: Recover them from the model's transition matrix, or `"estimate"` one from the marginals.
            independent: Take the steps to be independent.
            states: Pick the state columns, or name those of an array or of a file without a header.
            normalize: Take any weights that are not negative, and rescale them.
            logits: Take log scores.
            step: Turn step numbers into times this far apart.
            start: The time of step 0. By default 1970-01-01.
            max_gap: Start a new run after each longer gap, or `"none"`. By default a very long gap is refused.
            layout: `separated`, the default, or `interleaved`.
            group: Store names for some states, for use as `@name` in patterns.
        """
        options = dict(locals())
        inputs = _named(options, "marginals", "transitions")
        if matrix is not None:
            options["matrix"] = _only(inputs.add(matrix, "matrix"), "matrix")
        self._archive.import_(stream, options, inputs.files)
        return Stream(self._archive.stream(stream))

    def fit(
        self,
        from_: Any,
        *,
        observe: Mapping[str, str | None] | Names | None = None,
        out: Path | None = None,
        label: str | None = None,
        labels: str | None = None,
        unlabelled: str | None = None,
        states: int | None = None,
        start: Model | Path | None = None,
        iterations: int | None = None,
        tolerance: float | None = None,
        restarts: int | None = None,
        seed: int = 0,
        pseudo_count: float | None = None,
        covariance: str | None = None,
        variance_floor: float | None = None,
        gather: Mapping[str, str] | Names | None = None,
        pivot: str | None = None,
        pivot_as: str | None = None,
        end_column: str | None = None,
        entity_column: str | None = None,
        time_column: str | None = None,
        entity_from: str | None = None,
        time_format: str | None = None,
        tz: Zone | None = None,
        step: Duration | None = None,
        start_time: Time | None = None,
        max_gap: Duration | None = None,
        entity: Entities | None = None,
        since: Time | None = None,
        until: Time | None = None,
    ) -> Model:
        """Fits a hidden Markov model to readings. Give one of `label`, `states` and `start`.

        The options that `import_` or `Stream.match` has too mean the same.

        Args:
            from_: The name of an event stream, or files, or a data frame.
            observe: The columns of readings, with their types if need be, as in `{"length": "gamma"}`.
            out: Also write the model here, as JSON.
            label: The column that holds each step's true state.
            labels: Take the labels from this event stream.
            unlabelled: What a step with no label is: a state of this name, or `hidden` among the others.
            states: Find this many states, by Baum-Welch.
            start: Improve this model. Its zeros stay zero.
            iterations: The most rounds from each start. By default 200.
            tolerance: Stop when a round changes the log-likelihood by less than this, per step. By default 1e-6.
            restarts: With `states`, keep the best of this many starts. By default 5.
            seed: Chooses those starts.
            pseudo_count: Added to the count of each start, move and symbol. By default 1 with labels, or else 0.
            covariance: `full` or `diagonal`. By default full for up to 10 Gaussian columns.
            variance_floor: The least variance of a state, as a share of its column's. By default 1e-6.
            gather: What a step makes of each column's cells: `last`, `mean` or `count`.
            pivot: Observe the sensors that this column names.
            pivot_as: `on`, the default, `changed`, `last-fired` or `sighted`.
            end_column: Rows are intervals, which end at this column's time.
            step: Put the rows on a grid of steps this long, or turn step numbers into such times.
            start_time: An edge of that grid, or the time of step 0.
        """
        options = dict(locals())
        from ._model import Model

        inputs = _named(options, "from_")
        options["start"] = None if start is None else _model_file(start, inputs)
        return Model._from_json(self._archive.fit(options, inputs.files))

    def infer(
        self,
        stream: str,
        from_: Any,
        model: Model | Path,
        *,
        lag: int | None = None,
        refit_every: Duration | None = None,
        particles: int | None = None,
        seed: int | None = None,
        entity_column: str | None = None,
        time_column: str | None = None,
        entity_from: str | None = None,
        time_format: str | None = None,
        tz: Zone | None = None,
        step: Duration | None = None,
        start: Time | None = None,
        max_gap: Duration | None = None,
        entity: Entities | None = None,
        since: Time | None = None,
        until: Time | None = None,
        append: bool = False,
        replace: bool = False,
        layout: str | None = None,
        group: Groups | None = None,
    ) -> Stream:
        """Smooths or filters readings with a model, stores the result as a Markov stream, and returns it.

        The options that `import_` or `fit` has too mean the same.

        Args:
            from_: The name of an event stream, or files, or a data frame.
            lag: Let each step see only so many later readings; 0 filters. By default whole runs are smoothed.
            refit_every: With `lag`, walk forward: fit the model again this often, on earlier steps only.
            particles: Approximate smoothing with so many particles.
            seed: Seeds the particles. By default 0.
        """
        options = dict(locals())
        inputs = _named(options, "from_")
        options["model"] = _model_file(model, inputs)
        self._archive.infer(stream, options, inputs.files)
        return Stream(self._archive.stream(stream))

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
        self._archive.export(stream, locals())

    def verify(self, stream: str | None = None) -> None:
        """Checks every stored byte of one stream, or of all. It raises `DamagedError` at the first damage."""
        self._archive.verify(stream)

    def compact(self, stream: str | None = None) -> None:
        """Merges the segments that appends leave, in one stream or in all."""
        self._archive.compact(stream)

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


def _named(options: dict[str, Any], *names: str) -> Inputs:
    """Turns each of these options into a list of files' names. A data frame becomes a file in memory."""
    from ._inputs import Inputs

    inputs = Inputs()
    for name in names:
        if options[name] is not None:
            options[name] = inputs.add(options[name], "data" if name in ("files", "from_") else name)
    return inputs


def _only(names: list[str], option: str) -> str:
    if len(names) != 1:
        raise InvalidError(f"{option} must be one table, not {len(names)}")
    return names[0]


def _model_file(model: Model | Path, inputs: Inputs) -> Path:
    from ._model import Model

    if isinstance(model, Model):
        return inputs.add(model.to_json().encode(), "model")[0]
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"the model must be a markhive.Model or a path, not {type(model).__name__}")
    return model
