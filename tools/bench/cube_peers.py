"""The `cube` job: litres in each house's nights, from 22:00 to 07:00, by place and by time.

There is a row for each night that has any use. Its matrix has a column for each of 15 places (10 fixtures, 4 rooms and
the whole house) with each of 13 times (9 hours, 3 thirds and the whole night). A peer only finds each row's night and
leaf. NumPy sums the 90 leaves and rolls them up in one product, which is far quicker than SQL's ROLLUP.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from event_data import DAY, FIXTURES, HOUR, ROOMS, US, Peers, Stream
from polars import col

DUSK, HOURS = 22, 9
LEAVES = len(FIXTURES) * HOURS
# Each node's name in markhive, and the leaves that it holds.
PLACES = [
    *((f"fixture={ROOMS[room]}/{name}", [leaf]) for leaf, (name, (room, _, _)) in enumerate(FIXTURES.items())),
    *(
        (f"room={name}", [leaf for leaf, (own, _, _) in enumerate(FIXTURES.values()) if own == room])
        for room, name in enumerate(ROOMS)
    ),
    ("", list(range(len(FIXTURES)))),
]
TIMES = [
    *(
        (f"hour={(DUSK + first) % 24}:{(DUSK + first + width - 1) % 24 + 1}", list(range(first, first + width)))
        for width in (1, 3)
        for first in range(0, HOURS, width)
    ),
    ("", list(range(HOURS))),
]
FEATURES = [" & ".join(filter(None, (place, time))) or "all" for place, _ in PLACES for time, _ in TIMES]


def membership(nodes: list[tuple[str, list[int]]]) -> np.ndarray:
    """A row for each leaf, with a 1 for each node that holds it."""
    return np.array([[leaf in leaves for _, leaves in nodes] for leaf in nodes[-1][1]], dtype=float)


ROLL_UP = np.kron(membership(PLACES), membership(TIMES))


def rolled_up(find_leaves: Callable[[], Any]) -> tuple[np.ndarray, ...]:
    """Houses, the starts of their nights, and the matrix."""
    houses, nights, leaves, litres = (column.to_numpy() for column in pl.DataFrame(find_leaves()))
    earliest = nights.min()
    calendar = nights.max() + 1 - earliest
    keys = houses * calendar + (nights - earliest)
    is_used = np.bincount(keys) > 0
    used = np.flatnonzero(is_used)
    cells = (np.cumsum(is_used) - 1)[keys] * LEAVES + leaves
    sums = np.bincount(cells, weights=litres, minlength=len(used) * LEAVES).reshape(len(used), LEAVES)
    starts = (used % calendar + earliest - 1) * DAY + DUSK * HOUR
    return used // calendar, starts * US, sums @ ROLL_UP


def cube(home: Stream) -> Peers:
    # On this clock, a night is the first hours of a day.
    in_sql = home.duckdb(f"""select house, clock // 24, enum_code(fixture) * {HOURS} + clock % 24, litres
        from (select *, epoch_us(time) // {HOUR * US} + {24 - DUSK} as clock from home) where clock % 24 < {HOURS}""")
    clock = col("clock")
    at_night = home.lazy.with_columns(clock=col("time").cast(pl.Int64) // (HOUR * US) + (24 - DUSK))
    at_night = at_night.filter(clock % 24 < HOURS)
    leaves = at_night.select("house", clock // 24, col("fixture").to_physical() * HOURS + clock % 24, "litres")
    return {"duckdb": lambda: rolled_up(in_sql), "polars": lambda: rolled_up(leaves.collect)}
