"""An archive's jobs as units of work that can be pickled, for any scheduler to run. `markhive.dask` is built on this.

>>> jobs = markhive.partition.Jobs("lab.hive", lambda units: pool.map(Unit.run, units), workers=8)
>>> jobs.infer("sleep", "readings", "model.json")
>>> jobs.match("sleep", "wake rem", top=10).collect()
"""

from __future__ import annotations

import hashlib
import inspect
import weakref
from typing import TYPE_CHECKING, Any

from . import _markhive
from ._archive import Archive
from ._clusters import explore_inputs
from ._inputs import Inputs
from ._loading import expanded
from ._model import Model
from ._steps import reading_inputs
from ._stream import EventStream, Stream
from ._table import Table
from ._zones import refuse_bare_times

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from ._types import Path

__all__ = ["Jobs", "Merge", "Plan", "Unit", "limit_threads"]


def limit_threads(threads: int) -> None:
    """Keeps this process's jobs to so many threads, for good. It must come before the first of them."""
    _markhive.limit_threads(threads)


class _Hold:
    """A snapshot is pinned while the process that planned the query refers to this."""


class Unit:
    """One job's work on one partition of one snapshot. It can be pickled, and holds no credentials.

    Running it publishes nothing, so a scheduler may run it any number of times.
    """

    job: str
    """The name of its job."""
    entities: tuple[str | int | None, str | int | None]
    """Where its partition begins, and where the next does. None is no bound. A unit of `ingest` has files instead."""

    def __init__(self, packed: _markhive._Packed, hold: _Hold | None = None) -> None:
        """Only `Jobs` makes units."""
        self._work, self.job, start, end = packed
        self.entities, self._hold = (start, end), hold

    def run(self) -> Any:
        """Does the work in this process. A `Plan`'s unit gives a `Table`, and any other gives bytes to hand back."""
        result = _markhive.run_unit(self._work)
        return result if isinstance(result, bytes) else Table(result)

    def __reduce__(self) -> tuple[Any, ...]:
        return Unit, ((self._work, self.job, *self.entities),)

    def __dask_tokenize__(self) -> str:
        return hashlib.sha256(self._work).hexdigest()

    def __repr__(self) -> str:
        start, end = self.entities
        bounds = [f"{word} {entity!r}" for word, entity in (("from", start), ("before", end)) if entity is not None]
        return f"<Unit of {' '.join([self.job, *bounds])}>"


class Merge:
    """Makes a query's result of its units' tables. It can be pickled."""

    def __init__(self, merge: bytes | None) -> None:
        """Only `Jobs` makes one."""
        self._merge = merge

    @property
    def is_concatenation(self) -> bool:
        """Whether the tables are already the result's parts, so that they need never meet."""
        return self._merge is None

    def __call__(self, tables: Iterable[Table]) -> Table:
        """The result, from every unit's table in the units' order."""
        return Table(_markhive.merge_tables(self._merge, [table._table for table in tables]))


class Plan:
    """A query whose units have yet to run. Its snapshot is kept while this process has the plan or one of its units."""

    empty: Table
    """The result's columns, with no rows."""
    units: list[Unit]
    """At least one, in order of entity."""
    merge: Merge
    """What to do with their tables."""

    def __init__(self, planned: _markhive._Planned, jobs: Jobs) -> None:
        """Only `Jobs` makes plans."""
        (empty, units, merge, pin), hold = planned, _Hold()
        weakref.finalize(hold, type(jobs)._release, pin)
        self.empty, self.units, self.merge = Table(empty), [Unit(unit, hold) for unit in units], Merge(merge)
        self._run = jobs._run

    def collect(self) -> Table:
        """Has the scheduler run the units, and merges their tables here."""
        return self.merge(self._run(self.units))


def _run_here(units: list[Unit]) -> list[Any]:
    return [unit.run() for unit in units]


def _arguments(method: Callable[..., Any], *given: Any, **options: Any) -> dict[str, Any]:
    """What `locals()` would be in the one-process method."""
    bound = inspect.signature(method).bind(None, *given, **options)
    bound.apply_defaults()
    return bound.arguments


class Jobs:
    """An archive's jobs, divided by entity. Each takes the options of the one-process method, and gives its result."""

    def __init__(
        self,
        archive: Archive | Path,
        run: Callable[[list[Unit]], Iterable[Any]] = _run_here,
        *,
        workers: int = 1,
        partitions: int | None = None,
        memory: str | int | None = None,
    ) -> None:
        """
        Args:
            archive: In a bucket, or at the same path on every machine.
            run: Has each unit's `run` called somewhere, and gives the results in order. By default, here.
            workers: How many units can run at once.
            partitions: The most to make. By default enough for the workers, and more as the input grows.
            memory: Each unit's budget, as for `markhive.open`.
        """
        if isinstance(archive, Archive) and memory is not None:
            raise TypeError("an open archive has its own memory budget; give memory to markhive.open")
        self._archive = archive if isinstance(archive, Archive) else Archive(archive, memory=memory)
        self._run = run
        self._jobs = _markhive.Partitioned(
            self._archive._archive,
            lambda units: list(run([Unit(unit) for unit in units])),
            {"partitions": partitions, "workers": workers},
        )

    @staticmethod
    def _release(pin: _markhive.Pin) -> None:
        pin.release()

    def ingest(self, stream: str, files: Any, **options: Any) -> EventStream:
        """As `Archive.ingest`. It divides the files, which every worker must find where this process does."""
        options, inputs = expanded(_arguments(Archive.ingest, stream, files, **options), "rejects"), Inputs()
        options["files"] = inputs.add(files, "data")
        self._jobs.ingest(stream, options, inputs.files)
        return EventStream(self._archive._archive.stream(stream))

    def infer(self, stream: str, from_: Any, model: Model | Path, **options: Any) -> Stream:
        """As `Archive.infer`. The workers write segments, and one commit publishes them."""
        options = _arguments(Archive.infer, stream, from_, model, **options)
        inputs = reading_inputs(options, "model", "start", has_zone=options["append"] and stream in self._archive)
        self._jobs.infer(stream, options, inputs.files)
        return Stream(self._archive._archive.stream(stream))

    def fit(self, from_: Any, **options: Any) -> Model:
        """As `Archive.fit`. Each pass over the readings is a round of units."""
        options = expanded(_arguments(Archive.fit, from_, **options), "out")
        inputs = reading_inputs(options, "start", "start_time", has_zone=False)
        return Model._from_json(self._jobs.fit(options, inputs.files))

    def match(self, stream: str, pattern: str, **options: Any) -> Plan:
        """As `Stream.match`, on a stream of either kind."""
        options = self._checked(stream, _arguments(Stream.match, pattern, **options))
        return Plan(self._jobs.matches(stream, pattern, options), self)

    def summary(self, stream: str, **options: Any) -> Plan:
        """As `Stream.summary`."""
        return Plan(self._jobs.summary(stream, self._checked(stream, _arguments(Stream.summary, **options))), self)

    def explore(self, stream: str, series: str, **options: Any) -> Plan:
        """As `Stream.explore`. Every unit's table has the features of the whole stream."""
        options, inputs = explore_inputs(_arguments(Stream.explore, series, **options))
        return Plan(self._jobs.explore(stream, series, options, inputs.files), self)

    def sql(self, query: str, /, *, no_indexes: bool = False, **tables: Any) -> Plan:
        """As `Archive.sql`, for one `SELECT`. It is refused unless each of its rows rests on one entity."""
        return Plan(self._jobs.sql(query, no_indexes, self._archive._held_tables(query, tables)), self)

    def _checked(self, stream: str, options: dict[str, Any]) -> dict[str, Any]:
        # Opening a large stream is not free, and only NumPy's times need its zone.
        if any(type(value).__name__ == "datetime64" for value in options.values()):
            refuse_bare_times(options, self._archive._archive.stream(stream))
        return options
