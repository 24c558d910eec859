"""The seeded tables that random row patterns run on."""

from __future__ import annotations

import random
from dataclasses import dataclass
from datetime import datetime, timedelta

# `id` counts the rows as they are loaded, and `p` is the entity. Floats are halves, so their sums are exact.
TYPES = {
    "id": "BIGINT",
    "p": "VARCHAR",
    "g": "BIGINT",
    "time": "TIMESTAMP",
    "v": "BIGINT",
    "x": "DOUBLE",
    "s": "VARCHAR",
}
RARE = 9  # a value of `v` that only long tables have, for the indexes to find
Cell = int | float | str | datetime | None


@dataclass(frozen=True)
class Table:
    name: str
    rows: list[tuple[Cell, ...]]
    has_ties: bool

    @property
    def is_long(self) -> bool:
        return len(self.rows) > 1000


def literal(cell: Cell) -> str:
    if isinstance(cell, datetime):
        return f"TIMESTAMP '{cell}'"
    return "NULL" if cell is None else f"{cell}e0" if isinstance(cell, float) else repr(cell)


def inline(table: Table) -> str:
    """A query that gives the table's rows."""
    rows = ",\n".join(f"  ({', '.join(map(literal, row))})" for row in table.rows)
    return f"SELECT * FROM (VALUES\n{rows}\n) AS listed ({', '.join(TYPES)})"


def table(rng: random.Random, name: str, length: int) -> Table:
    has_ties, entities, nulls = rng.random() < 0.4, "jkl"[: rng.choice([1, 2, 2, 3])], rng.choice([0, 0.1, 0.25])
    minutes = rng.choices(range(length), k=length) if has_ties else rng.sample(range(length * 3 // 2), length)
    rows = list[tuple[Cell, ...]]()
    for number, minute in enumerate(minutes):
        v = RARE if length > 1000 and rng.random() < 0.001 else rng.randint(0, 4)
        drawn: list[Cell] = [rng.randint(1, 2), v, rng.randint(0, 8) / 2 if number else 1.5, rng.choice("abc")]
        # The first row is whole, so that it settles the types.
        g, *rest = (None if number and rng.random() < nulls else cell for cell in drawn)
        rows.append((number + 1, rng.choice(entities), g, datetime(2025, 3, 1) + timedelta(minutes=minute), *rest))
    return Table(name, rows, has_ties)


def tables(seed: int) -> list[Table]:
    rng = random.Random(seed)
    lengths = [1, 3, *(rng.randint(6, 12) for _ in range(16)), *(rng.randint(13, 30) for _ in range(10)), 90, 20_000]
    return [table(rng, f"t{number}", length) for number, length in enumerate(lengths)]
