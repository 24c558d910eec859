"""Seeded events, and queries over them that mean the same to markhive and to DuckDB.

Floats are multiples of a quarter, so that sums do not depend on their order, and `id` breaks every tie.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

MEASURES = {"id": "bigint", "kind": "varchar", "n": "bigint", "x": "double", "ok": "boolean", "note": "varchar"}
LATE = {"late": "bigint"}  # The first appends lack this column.
COLUMNS = {
    "meters": {"entity": "bigint", "time": "timestamp", **MEASURES, **LATE},
    "tags": {"entity": "varchar", "time": "bigint", **MEASURES, **LATE},
    "visits": {"entity": "bigint", "time": "timestamp", "stop": "timestamp", "id": "bigint", "kind": "varchar"},
}
APPENDS = {"meters": [90_000, 40_000, 3_000, 7, 1], "tags": [30_000, 20_000, 50, 2_000], "visits": [200, 100]}
METERS = range(-3, 21)
TAGS = ["007", "07", "7", "Ada", "ada", "bob", "é", "寝室"]
KINDS = {"tap": 60, "shower": 30, "Bath": 9, "hose": 1, "leak": 0.02}
WORDS = ["red", "green", "blue", "grey", "réd"]
# The events cross 1970, where a division that rounds toward zero goes wrong.
FIRST, MINUTES = datetime(1969, 12, 22, tzinfo=UTC), 20 * 1440


def stamp(minute: int) -> str:
    return f"{FIRST + timedelta(minutes=minute):%Y-%m-%d %H:%M:%S}"


def event(rng: random.Random, stream: str, number: int) -> dict[str, Any]:
    def sometimes(value: Any) -> Any:
        return None if rng.random() < 0.05 else value

    minute = rng.randrange(MINUTES)
    kind = sometimes(rng.choices(list(KINDS), list(KINDS.values()))[0])
    if stream == "visits":
        stop = sometimes(stamp(minute + rng.choice([-200, 0, 5, 30, 90, 600])))
        return {"entity": rng.choice(METERS), "time": stamp(minute), "stop": stop, "id": number, "kind": kind}
    # `n` and `x` drift with time, so that minimum and maximum can rule pages out.
    x = rng.choices([minute // 2000 + rng.randrange(-8, 8) / 4, 7.0, -0.0, math.nan], [90, 5, 4.9, 0.1])[0]
    return {
        "entity": rng.choice(METERS) if stream == "meters" else rng.choice(TAGS),
        "time": stamp(minute) if stream == "meters" else minute - MINUTES // 2,
        "id": number,
        "kind": kind,
        "n": sometimes(minute // 30 + rng.randrange(20)),
        "x": sometimes("NaN" if math.isnan(x) else x),
        "ok": sometimes(rng.choice(["true", "false"])),
        "note": sometimes(f"{rng.choice(WORDS)} {rng.randrange(3000)}"),
    }


def appends(rng: random.Random, stream: str) -> Iterator[list[dict[str, Any]]]:
    first = 0
    for number, count in enumerate(APPENDS[stream]):
        rows = [event(rng, stream, first + row) for row in range(count)]
        first += count
        yield [{**row, "late": rng.randrange(5)} for row in rows] if number > 1 else rows


class Queries:
    """Random queries over one stream, which they call `s`."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.stream = rng.choice(["meters", "meters", "tags"])
        self.has_timestamps = self.stream == "meters"

    def any(self) -> str:
        shapes = [self.rows, self.totals, self.totals, self.groups, self.buckets, self.windows, self.top, self.join]
        return self.rng.choice([*shapes, self.interval_join])()

    def literal(self, column: str) -> str:
        rng, minute = self.rng, self.rng.randrange(-100, MINUTES + 100)
        choices: dict[str, list[Any]] = {
            "entity": [*METERS, 99] if self.has_timestamps else [f"'{tag}'" for tag in [*TAGS, "b", ""]],
            "time": [f"TIMESTAMP '{stamp(minute)}'" if self.has_timestamps else minute - MINUTES // 2],
            "id": [rng.randrange(140_000)],
            "kind": [f"'{kind}'" for kind in [*KINDS, "bath"]],
            "n": [minute // 30, minute // 30 + 0.5],
            "x": [7, 0, "-0.0", "'NaN'::double", rng.randrange(-12, 70) / 4],
            "ok": ["true", "false"],
            "note": [f"'{rng.choice(WORDS)} {rng.randrange(3000)}'"],
            "late": [*range(-1, 6)],
        }
        return str(rng.choice(choices[column]))

    def test(self) -> str:
        rng = self.rng
        column = rng.choice([*COLUMNS[self.stream], "entity", "time", "kind", "x"])
        negated, operator = rng.choice(["", "", "NOT "]), rng.choice(["=", "=", "<>", "<", "<=", ">", ">="])
        a, b, c = (self.literal(column) for _ in range(3))
        tests = [
            f"s.{column} {operator} {a}",
            f"s.{column} {operator} {a}",
            f"{a} {operator} s.{column}",
            f"s.{column} {negated}IN ({a}, {b}, {rng.choice([c, c, c, 'NULL'])})",
            f"s.{column} {negated}BETWEEN {a} AND {b}",
            f"s.{column} IS {negated}NULL",
            f"(s.{column} IS {negated}DISTINCT FROM {a})",
            f"s.{rng.choice(['kind', 'note'])} {negated}LIKE '{rng.choice(['gre%', 'r_d 1%', '%e%', 'tap', 'B%'])}'",
        ]
        return rng.choice(tests)

    def condition(self, depth: int = 2) -> str:
        form = self.rng.choice(["{}", "({} AND {})", "({} AND {})", "({} OR {})", "NOT ({})"]) if depth else "{}"
        return self.test() if form == "{}" else form.format(self.condition(depth - 1), self.condition(depth - 1))

    def source(self) -> str:
        return f"FROM {self.stream} s WHERE {self.condition()}"

    def narrow_source(self) -> str:
        """Few enough rows to print."""
        if self.has_timestamps and self.rng.random() < 0.5:
            return f"{self.source()} AND s.entity = {self.literal('entity')} AND s.time < {self.literal('time')}"
        first = self.rng.randrange(MINUTES // 30)
        return f"{self.source()} AND s.n BETWEEN {first} AND {first + 8}"

    def aggregates(self) -> str:
        every = ["count(s.x)", "sum(s.n)", "sum(s.x)", "avg(s.n)", "min(s.time)", "max(s.time)", "max(s.note)"]
        every += ["min(s.n)", "sum(s.late)", "count(DISTINCT s.kind)", "count(CASE WHEN s.ok THEN 1 END)"]
        chosen = ["count(*)", *self.rng.sample(every, self.rng.randrange(4))]
        return ", ".join(f"{aggregate} AS a{number}" for number, aggregate in enumerate(chosen))

    def rows(self) -> str:
        columns = self.rng.sample(list(COLUMNS[self.stream]), self.rng.randint(1, 5))
        return f"SELECT {', '.join(columns)} {self.narrow_source()}"

    def totals(self) -> str:
        return f"SELECT {self.aggregates()} {self.source()}"

    def groups(self) -> str:
        keys = ", ".join(self.rng.sample(["entity", "kind", "ok", "late", "x"], self.rng.randint(1, 2)))
        having = self.rng.choice(["", " HAVING count(*) > 20"])
        return f"SELECT {keys}, {self.aggregates()} {self.source()} GROUP BY {keys}{having}"

    def buckets(self) -> str:
        units = [f"date_trunc('{unit}', time)" for unit in ("hour", "day", "week", "month")]
        choices = [*units, "extract(hour FROM time)"] if self.has_timestamps else ["floor(time / 500.0)", "time % 7"]
        keys = self.rng.choice(["", "entity, "]) + self.rng.choice(choices)
        return f"SELECT {keys} AS bucket, {self.aggregates()} {self.source()} GROUP BY {keys}"

    def windows(self) -> str:
        order = self.rng.choice(["time, id", "time DESC, id"])
        calls = [f"{call} OVER (PARTITION BY entity ORDER BY {order})" for call in ("row_number()", "lag(x)", "sum(n)")]
        calls += [
            f"max(n) OVER (PARTITION BY kind ORDER BY {order} ROWS BETWEEN 3 PRECEDING AND 1 FOLLOWING)",
            "rank() OVER (PARTITION BY entity ORDER BY time)",
            "count(*) OVER (PARTITION BY entity ORDER BY time)",
        ]
        return f"SELECT id, {self.rng.choice(calls)} AS w {self.narrow_source()}"

    def top(self) -> str:
        key = self.rng.choice(["entity, time", "time", "time DESC", "n DESC NULLS LAST", "note NULLS FIRST", "kind"])
        limit = f"LIMIT {self.rng.choice([1, 10, 300])} OFFSET {self.rng.choice([0, 0, 25])}"
        return f"SELECT id, entity, time, x {self.source()} ORDER BY {key}, id {limit}"

    def joined(self, on: str, kinds: list[str]) -> str:
        key = self.rng.choice(["v.id", "v.kind", "s.entity"])
        tables = f"{self.stream} s {self.rng.choice(kinds)} visits v ON {on}"
        where = self.rng.choice(["", f" WHERE {self.condition(1)}"])
        return f"SELECT {key}, count(v.id) AS visits, {self.aggregates()} FROM {tables}{where} GROUP BY {key}"

    def join(self) -> str:
        keys = ["s.n = v.id", "s.id = v.id AND s.kind = v.kind"]
        keys += ["s.entity = v.entity AND s.time = v.time"] if self.has_timestamps else []
        return self.joined(self.rng.choice(keys), ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])

    def interval_join(self) -> str:
        ranges = ["s.time BETWEEN v.id * 20 - 3000 AND v.id * 21 - 3000", "s.n > v.id AND s.n < v.id + v.entity"]
        if self.has_timestamps:
            ranges = [
                "s.time BETWEEN v.time - INTERVAL '2' HOUR AND v.stop",
                "s.time >= v.time AND s.time < v.stop",
                "v.stop > s.time AND v.time < s.time AND s.entity = v.entity",
                "s.time BETWEEN v.time AND v.time + INTERVAL '10' MINUTE AND s.kind <> v.kind",
            ]
        return self.joined(self.rng.choice(ranges), ["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN"])
