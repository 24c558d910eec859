"""The jobs of an archive that read files or data frames."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from . import _markhive
from ._errors import NotFoundError
from ._stream import EventStream, Stream

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from ._model import Model
    from ._types import Duration, Entities, Groups, Names, Path, Time, Zone


class Loading:
    """A part of `Archive`."""

    _archive: _markhive.Archive

    def __iter__(self) -> Iterator[str]:
        try:
            return iter(self._archive.names())
        except NotFoundError:
            return iter(())

    def __contains__(self, name: object) -> bool:
        return name in list(self)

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
        options = expanded(locals(), "rejects")
        from ._inputs import Inputs

        inputs = Inputs()
        options["files"] = inputs.add(files, "data")
        self._archive.ingest(stream, options, inputs.files)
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
        from ._steps import posterior_inputs

        # An append keeps the stored stream's zone.
        inputs = posterior_inputs(options, has_zone=append and stream in self)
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
        options = expanded(locals(), "out")
        from ._model import Model
        from ._steps import reading_inputs

        inputs = reading_inputs(options, "start", "start_time", has_zone=False)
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
        from ._steps import reading_inputs

        inputs = reading_inputs(options, "model", "start", has_zone=append and stream in self)
        self._archive.infer(stream, options, inputs.files)
        return Stream(self._archive.stream(stream))


def expanded(options: Mapping[str, Any], *paths: str) -> dict[str, Any]:
    """The options, with the home directory for a `~` in these."""
    given = (name for name in paths if isinstance(options[name], str | os.PathLike))
    return {**options, **{name: os.path.expanduser(options[name]) for name in given}}
