"""Standing queries."""

from __future__ import annotations

import json
import os
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from . import _markhive
from ._archive import Archive
from ._errors import InvalidError

if TYPE_CHECKING:
    from ._types import Duration, Names, Path, Zone


class Watch:
    """An iterator of results, each a dictionary of what `markhive watch` prints. The rules wait while it is not read."""

    def __init__(self, native: _markhive.Watch) -> None:
        self._watch = native
        self._lines: deque[bytes] = deque()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Any]:
        while not self._lines:
            lines = self._watch.next_lines()
            if lines is None:
                raise StopIteration
            self._lines.extend(lines.splitlines())
        result: dict[str, Any] = json.loads(self._lines.popleft())
        if not self._lines:
            self._watch.go_on()
        return result

    def close(self) -> None:
        """Stops, as Ctrl-C stops the command: windows stay open, and a later watch of the archive goes on."""
        self._lines.clear()
        self._watch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def counts(self) -> dict[str, int] | None:
        """How many `rows`, `results`, `late` and `bad` rows and `failed` actions there were. None until the end."""
        counts = self._watch.counts()
        return None if counts is None else dict(zip(["rows", "results", "late", "bad", "failed"], counts, strict=True))


def watch(
    rules: str | Path | None = None,
    source: Mapping[str, Any] | None = None,
    *,
    archive: Archive | Path | None = None,
    follow: bool = False,
    print: Names | None = None,
    lateness: Duration | None = None,
    late: Path | None = None,
    clock: str = "auto",
    idle: Duration | None = None,
    keep_open: bool = False,
    retain: str | int | None = None,
    replay: bool = False,
    actions: bool = False,
    text: Names | None = None,
    entity_column: Names | None = None,
    time_column: Names | None = None,
    entity_from: Names | None = None,
    time_format: Names | None = None,
    tz: Zone | None = None,
    type: Mapping[str, str] | Names | None = None,
    columns: Names | Mapping[str, Names] | None = None,
    records: Names | None = None,
    filename: Names | None = None,
    rejects: Path | None = None,
    memory: str | int | None = None,
) -> Watch:
    """Runs standing queries over files, pipes or data frames, and gives their results as they come.

    The keywords from `text` to `rejects` are those of `Archive.ingest`. A value that begins with `SOURCE:` is for that
    source alone, and a list gives several such values.

    Args:
        rules: The statements, or the path of a file of them. With `archive` there may be none: the sources are then
            stored, and on a node the portal's queries run.
        source: For each stream that the rules read, a path, `-` for standard input, or a data frame.
        archive: Store the input and the state here, and resume from them.
        follow: Wait at the end of each file for more rows.
        print: Give the results of these named statements too.
        lateness: Wait for rows that are up to this far behind their source's newest.
        late: Keep later rows in this file, as JSON Lines.
        clock: What moves time on while a source is quiet: `wall`, `rows`, or `auto`, which is the wall clock if the
            rows are of the present.
        idle: How long a quiet source holds up the others, where the wall clock is no guide. By default 5 seconds.
        keep_open: Close no window at the end of the input, so that a later watch can go on.
        retain: Drop a source's oldest stored rows when they take more than this. By default all are kept.
        replay: Run the rules over the archive's streams, and change nothing.
        actions: In a replay, carry out POST, RUN and APPEND too.
        columns: Names for the columns of files that have no header, or a dictionary of them by source.
        memory: The budget, unless `archive` is an open one, which has its own.
    """
    options = dict(locals())
    if rules is None and (archive is None or replay):
        raise InvalidError("there are no rules; give statements, or an archive to store the sources in")
    from ._inputs import Inputs

    inputs = Inputs()
    sources = []
    for name, value in (source or {}).items():
        paths = inputs.add(value, name)
        if len(paths) != 1:
            raise TypeError(f"source `{name}` must be one path, glob or data frame")
        sources.append((name, paths[0]))
    if isinstance(columns, Mapping):
        options["columns"] = [f"{name}:{_joined(names)}" for name, names in columns.items()]
    elif columns is not None:
        options["columns"] = _joined(columns)
    opened = archive if isinstance(archive, Archive) else Archive(archive, memory=memory)
    # Every statement has a space in it.
    is_text = isinstance(rules, str) and len(rules.split()) > 1 and not os.path.exists(rules)
    statements, path = (str(rules), None) if is_text else (None, None if rules is None else os.path.expanduser(rules))
    stores = archive is not None
    return Watch(_markhive.Watch(opened._archive, stores, statements, path, sources, options, inputs.files))


def _joined(names: Names) -> str:
    return names if isinstance(names, str) else ",".join(names)
