"""Open streams, and the jobs that read them."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from . import _markhive
from ._clusters import Exploring
from ._table import Table, counted
from ._zones import refuse_bare_times

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from matplotlib.axes import Axes

    from ._archive import Archive
    from ._types import Duration, Entities, Groups, Names, Path, Time

SHOWN_NAMES = 8


def _listed(names: list[str]) -> str:
    return ", ".join(names[:SHOWN_NAMES]) + (", ..." if len(names) > SHOWN_NAMES else "")


class _AnyStream(Exploring):
    """What both kinds of stream can do."""

    def __init__(self, stream: _markhive.Stream) -> None:
        self._stream = stream

    @property
    def name(self) -> str:
        """Its name in its archive, and in `sql`."""
        return self._stream.name

    def match(
        self,
        pattern: str,
        *,
        state: str | None = None,
        entity: Entities | None = None,
        since: Time | None = None,
        until: Time | None = None,
        min_p: float | None = None,
        top: int | None = None,
        per: Duration | None = None,
        origin: Time | None = None,
        group: Groups | None = None,
        plan: str | None = None,
        episodes: bool = False,
        counts: bool = False,
        first: bool = False,
        across: bool = False,
        pairs: bool = False,
        join: Mapping[str, str] | Entities | None = None,
        samples: int | None = None,
        seed: int | None = None,
        explain: bool = False,
    ) -> Table:
        """Finds where a pattern's matches end, and how probably, as `entity,time,p`.

        Args:
            pattern: A regular expression over states, such as `[wake n1] rem`.
            state: In an event stream, the column that holds each row's state.
            entity: Only this entity, or these.
            since: Report steps at this time or later. A match may begin earlier.
            until: Report steps before this time.
            min_p: The least `p`, or `p_any`, to report. By default 0.01, or 0 with `per`, `top` or a distribution.
            top: Only so many rows, the likeliest first.
            per: Report `entity,start,end,p_any,expected` for buckets this long, or for `"all"`.
            origin: Where buckets start: a time of day, or a time.
            group: Names for some states, as in `{"asleep": ["n1", "n2"]}`, for use as `@asleep`.
            plan: `auto`, `scan`, `btree` or `bitmap`. All give the same answers.
            episodes: Join each stretch of steps with `p` of at least `min_p` into one row.
            counts: Report the distribution of the number of steps at which a match ends.
            first: Report when each run's first match ends. A row with no time is for never.
            across: Report the distribution of the number of entities that have a match.
            pairs: Try each other entity as the pattern's `other`.
            join: Other entities or streams that the pattern tests, or a dictionary that names them.
            samples: Estimate from so many drawn paths, and add a confidence interval.
            seed: Seeds those draws. By default 0.
            explain: Also log the plan, its estimate, and the blocks and bytes read.
        """
        table, explanation = self._matches(pattern, locals())
        if explanation is not None:
            from ._progress import notice

            notice(explanation)
        return Table(table)

    def match_batches(self, pattern: str, **options: Any) -> Iterator[Table]:
        """Gives the rows of `match` with these options as they are found, a table at a time and in bounded memory."""
        import inspect

        inspect.signature(self.match).bind(pattern, **options)
        if options.get("explain"):
            raise TypeError("match_batches() takes no `explain`: call explain() with the same options")
        refuse_bare_times(options, self._stream)
        return map(Table, iter(self._stream.match_batches(pattern, options).next, None))

    def explain(self, pattern: str, **options: Any) -> str:
        """Runs `match` with these options, and gives its plan, its estimate, and the blocks and bytes read."""
        import inspect

        inspect.signature(self.match).bind(pattern, **options)
        return str(self._matches(pattern, options | {"explain": True})[1])

    def sql(self, query: str, /, **tables: Any) -> Table:
        """Runs `Archive.sql` in its archive, as that is now. The stream is the table called by its `name`."""
        return self._archive().sql(query, **tables)

    def info(self) -> dict[str, Any]:
        """Everything that its archive now says of the stream of this name."""
        import json

        described: list[dict[str, Any]] = json.loads(self._stream.archive.info(self.name)[1])
        return described[0]

    def _matches(self, pattern: str, options: dict[str, Any]) -> tuple[_markhive.Table, str | None]:
        refuse_bare_times(options, self._stream)
        return self._stream.matches(pattern, options)

    def _archive(self) -> Archive:
        from ._archive import Archive

        return Archive._over(self._stream.archive)

    def _facts(self) -> dict[str, str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        facts = "; ".join(f"{count} ({names})" if names else count for count, names in self._facts().items())
        return f"<{type(self).__name__} {self.name!r}: {facts}>"

    def _repr_html_(self) -> str:
        from . import _html

        return _html.table([self.name, ""], self._facts().items(), type(self).__name__)


class EventStream(_AnyStream):
    """Rows of ordinary columns, as they were when the stream was opened."""

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return self._stream.names()

    def rows(self) -> Table:
        """Every row, by entity and time."""
        return Table(self._stream.rows())

    def _facts(self) -> dict[str, str]:
        columns = counted(len(self.columns), "column", "columns")
        return {counted(self._stream.size(), "row", "rows"): "", columns: _listed(self.columns)}


class Stream(_AnyStream):
    """Distributions over states with their correlations, as they were when the stream was opened.

    The options `entity`, `since`, `until`, `per`, `origin` and `group` mean everywhere what they do in `match`.
    """

    @property
    def states(self) -> list[str]:
        """The states' names."""
        return self._stream.names()

    @property
    def entities(self) -> list[str]:
        """The entities' names, in order."""
        return self._stream.entities()

    def summary(
        self,
        *,
        entity: Entities | None = None,
        since: Time | None = None,
        until: Time | None = None,
        per: Duration | None = None,
        origin: Time | None = None,
        group: Groups | None = None,
        states: Names | None = None,
        after: str | None = None,
        unit: Duration | None = None,
    ) -> Table:
        """Each state's time, bouts, mean bout and first arrival, with 90% intervals.

        Args:
            states: The states or `@groups` to report. By default, all.
            after: Start the clock at this pattern's first match.
            unit: The unit of durations, or `"step"`. By default seconds, or the unit of integer times.
        """
        return self._ask("summary", locals())

    def timeline(
        self,
        *,
        entity: str | int | None = None,
        since: Time | None = None,
        until: Time | None = None,
        points: int | None = None,
        top: int | None = None,
        pattern: str | None = None,
        min_p: float | None = None,
        group: Groups | None = None,
        best_path: bool = False,
    ) -> Table:
        """One entity's mean probabilities, at no more `points` than a plot has room for. By default, 1,000.

        Args:
            top: Name only so many states, the likeliest, and sum the others.
            pattern: In place of the states, give its largest `p` at each point.
            best_path: In place of the probabilities, give the best path's commonest state at each point.
        """
        options = locals()
        refuse_bare_times(options, self._stream)
        return Table(self._stream.timeline(options))

    def bouts(
        self,
        *,
        entity: Entities | None = None,
        since: Time | None = None,
        until: Time | None = None,
        per: Duration | None = None,
        origin: Time | None = None,
        group: Groups | None = None,
        states: Names | None = None,
    ) -> Table:
        """The expected number of bouts of each length in steps, as `entity,start,end,state,length,expected`."""
        return self._ask("bouts", locals())

    def longest_bout(
        self,
        *,
        entity: Entities | None = None,
        since: Time | None = None,
        until: Time | None = None,
        per: Duration | None = None,
        origin: Time | None = None,
        group: Groups | None = None,
        states: Names | None = None,
    ) -> Table:
        """The distribution of the longest bout in steps, as `entity,start,end,state,length,p`."""
        return self._ask("longest_bout", locals())

    def moves(
        self,
        *,
        entity: Entities | None = None,
        since: Time | None = None,
        until: Time | None = None,
        per: Duration | None = None,
        origin: Time | None = None,
        group: Groups | None = None,
        states: Names | None = None,
    ) -> Table:
        """The expected number of each move, stays included, as `entity,start,end,from,to,expected`."""
        return self._ask("moves", locals())

    def entropy(
        self,
        *,
        entity: Entities | None = None,
        since: Time | None = None,
        until: Time | None = None,
    ) -> Table:
        """Each step's entropy in bits, and that given the step before, as `entity,time,entropy,conditional_entropy`."""
        return self._ask("entropy", locals())

    def best_path(
        self,
        *,
        entity: Entities | None = None,
        since: Time | None = None,
        until: Time | None = None,
    ) -> Table:
        """The likeliest path through each run, as `entity,time,state`."""
        return self._ask("best_path", locals())

    def sample_paths(
        self,
        n: int = 1,
        seed: int = 0,
        *,
        entity: Entities | None = None,
        since: Time | None = None,
        until: Time | None = None,
    ) -> Table:
        """Draws `n` paths through each run, as `entity,sample,time,state`. The same seed gives the same paths."""
        return self._ask("sample_paths", locals())

    def marginals(
        self,
        *,
        entity: Entities | None = None,
        since: Time | None = None,
        until: Time | None = None,
    ) -> Table:
        """Each step's distribution, as `entity,time,state,p`."""
        return self._ask("marginals", locals())

    def transitions(self) -> Table:
        """Every step's correlations with the one before, as `entity,time,from,to,p`."""
        return self._ask("transitions", {})

    def save(
        self,
        archive: Archive | Path,
        name: str,
        *,
        append: bool = False,
        replace: bool = False,
        layout: str | None = None,
        group: Groups | None = None,
    ) -> Stream:
        """Copies it into an archive, and returns the stored stream. The options are those of `Archive.import_`."""
        options = dict(locals())
        from ._archive import Archive
        from ._progress import notice

        target = archive if isinstance(archive, Archive) else Archive(os.fspath(archive))
        notice(self._stream.save(target._archive, name, options))
        return Stream(target._archive.stream(name))

    def plot(
        self,
        entity: Entities | None = None,
        since: Time | None = None,
        until: Time | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draws one entity's probabilities over time, stacked. It needs matplotlib."""
        from ._plot_stream import plot_stream

        return plot_stream(self, entity, since, until, ax)

    def _ask(self, question: str, options: dict[str, Any]) -> Table:
        refuse_bare_times(options, self._stream)
        return Table(self._stream.ask(question, options))

    def _facts(self) -> dict[str, str]:
        states, entities = self.states, self.entities
        return {
            counted(self._stream.size(), "step", "steps"): "",
            counted(len(states), "state", "states"): _listed(states),
            counted(len(entities), "entity", "entities"): _listed(entities),
        }
