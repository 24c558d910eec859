"""Seeded event streams, the SQL that defines each job over them, and the digest of a result.

Streams are written in arrival order (by time, keys interleaved). Times are whole seconds
without a zone, and strictly increase within a key, so every job has one right answer.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
from polars import col

ROWS = 5_000_000
HOUR, DAY, US = 3_600, 86_400, 1_000_000
EPOCH = 1_262_304_000  # 2010-01-01 00:00:00, where every stream begins
KEYS = {"home": "house", "quotes": "symbol", "sensors": "sensor"}
ROOMS = ["Bathroom", "Kitchen", "Laundry", "Garden"]
FIXTURES = {  # name: (room, share of that room's rows, typical litres)
    "Basin": (0, 0.50, 1.5),
    "Toilet": (0, 0.38, 6.0),
    "Shower": (0, 0.10, 55.0),
    "Bath": (0, 0.02, 110.0),
    "Sink": (1, 0.85, 3.0),
    "Dishwasher": (1, 0.15, 12.0),
    "Washer": (2, 0.70, 45.0),
    "Tub": (2, 0.30, 8.0),
    "Hose": (3, 0.80, 40.0),
    "Sprinkler": (3, 0.20, 300.0),
}
SYMBOLS = [f"S{number:03}" for number in range(500)]
ENUMS = {"room": ROOMS, "fixture": list(FIXTURES), "symbol": SYMBOLS}
SPIKE = 100_000  # about one quote in 10,000 has this volume or more
CLOCK = col("house").cast(pl.Int64) * 10**16 + col("time").cast(pl.Int64)  # (house, time) as one sort key
Peers = dict[str, Callable[[], Any]]
Result = dict[str, Any]

SQL = {
    "ingest": "CREATE TABLE home AS SELECT * FROM 'home.csv' ORDER BY house, time",
    "lookup": """SELECT time, litres FROM home WHERE house = 124 AND fixture = 'Hose'
        AND time >= TIMESTAMP '2010-01-11 00:00:00' AND time < TIMESTAMP '2010-01-18 00:00:00'""",
    "tumbling": """SELECT EXTRACT(HOUR FROM start_time) AS hour_of_day, AVG(litres) AS litres
        FROM (SELECT house, DATE_TRUNC('hour', time) AS start_time, SUM(litres) AS litres
              FROM home GROUP BY house, DATE_TRUNC('hour', time)) AS hourly
        GROUP BY EXTRACT(HOUR FROM start_time)""",
    "cube": """SELECT house, night, room, fixture, past // 3 AS third, past, SUM(litres) AS litres
        FROM (SELECT *, DATE_TRUNC('day', time + INTERVAL '2' HOUR) - INTERVAL '2' HOUR AS night,
                     (EXTRACT(HOUR FROM time) + 2) % 24 AS past FROM home) AS timed
        WHERE past < 9 GROUP BY house, night, ROLLUP (room, fixture), ROLLUP (third, past)""",
    "tuple-window": """SELECT * FROM home MATCH_RECOGNIZE (PARTITION BY house ORDER BY time
        MEASURES B.time AS start_time, K.time AS end_time, COUNT(*) AS events, SUM(litres) AS total
        ONE ROW PER MATCH AFTER MATCH SKIP PAST LAST ROW PATTERN (B X* K)
        DEFINE B AS room = 'Bathroom', X AS time < B.time + INTERVAL '4' HOUR,
               K AS room = 'Kitchen' AND time < B.time + INTERVAL '4' HOUR)""",
    "v-shape": """SELECT * FROM quotes MATCH_RECOGNIZE (PARTITION BY symbol ORDER BY time
        MEASURES A.time AS start_time, LAST(UP.time) AS end_time, LAST(DOWN.price) AS bottom
        ONE ROW PER MATCH AFTER MATCH SKIP PAST LAST ROW PATTERN (A DOWN+ UP+)
        DEFINE DOWN AS price < PREV(price), UP AS price > PREV(price))""",
    "rare-sequence": f"""SELECT * FROM quotes MATCH_RECOGNIZE (PARTITION BY symbol ORDER BY time
        MEASURES A.time AS start_time, D.time AS end_time, C.price AS bottom
        ONE ROW PER MATCH AFTER MATCH SKIP PAST LAST ROW PATTERN (A B C D)
        DEFINE A AS volume >= {SPIKE}, B AS price < PREV(price), C AS price < PREV(price),
               D AS price > PREV(price) AND volume < {SPIKE})""",
}


def stamps(seconds: np.ndarray) -> np.ndarray:
    return ((seconds.astype(np.int64) + EPOCH) * US).view("datetime64[us]")


def home(rng: np.random.Generator, scale: float) -> pl.DataFrame:
    """200 houses, about 50 rows a day each: bursts in one room, around each house's own morning and evening."""
    houses, days = 200, max(round(500 * scale), 20)
    bursts = int(ROWS * scale / 3)
    activity = rng.gamma(8, size=houses)
    house = rng.choice(houses, bursts, p=activity / activity.sum())
    habit = rng.choice(5, bursts, p=[0.30, 0.15, 0.30, 0.15, 0.10])
    hour = rng.normal(np.array([7, 12.5, 18.5, 22.5, 13])[habit], np.array([0.8, 1.5, 1.3, 0.8, 7])[habit])
    begin = rng.integers(days, size=bursts) * DAY + (hour + rng.normal(0, 0.7, houses)[house]) % 24 * HOUR
    odds = np.array([[70, 28, 1, 1], [38, 52, 7, 3], [33, 60, 5, 2], [85, 15, 0, 0], [75, 20, 4, 1]])
    room = (rng.integers(100, size=bursts)[:, None] >= odds.cumsum(axis=1)[habit]).sum(axis=1)
    burst = np.repeat(np.arange(bursts), rng.geometric(1 / 3, bursts))
    room_of, share, litres = (np.array(column) for column in zip(*FIXTURES.values(), strict=True))
    fixture = np.searchsorted(share.cumsum(), room[burst] + rng.uniform(1e-9, 1 - 1e-9, len(burst)))
    columns = {
        "house": house[burst].astype(np.int32),
        "time": stamps(begin[burst] + rng.exponential(300, len(burst))),
        "room": pl.Series(ROOMS).gather(room_of[fixture]),
        "fixture": pl.Series(list(FIXTURES)).gather(fixture),
        "litres": (litres[fixture] * rng.lognormal(0, 0.4, len(burst))).round(2),
    }
    return pl.DataFrame(columns).unique(["house", "time"], keep="first", maintain_order=True)


def quotes(rng: np.random.Generator, scale: float) -> pl.DataFrame:
    """500 random walks in whole cents. About one step in eight leaves the price unchanged."""
    shape = len(SYMBOLS), int(ROWS * scale / len(SYMBOLS))
    cents = rng.integers(3_000, 30_000, (shape[0], 1)) + rng.normal(0, 3, shape).round().cumsum(axis=1)
    volume = np.minimum(rng.lognormal(5.5, 1, shape) + 1, SPIKE - 1) + SPIKE * (rng.random(shape) < 1e-4)
    columns = {
        "symbol": pl.Series(SYMBOLS).gather(np.repeat(np.arange(shape[0]), shape[1])),
        "time": stamps(rng.geometric(1 / 60, shape).cumsum(axis=1).ravel()),
        "price": np.abs(cents).ravel() / 100,
        "volume": volume.ravel().astype(np.int32),
    }
    return pl.DataFrame(columns)


def make(root: Path, scale: float, seed: int) -> None:
    root.mkdir(parents=True, exist_ok=True)
    for name, build in {"home": home, "quotes": quotes}.items():
        stream = build(np.random.default_rng(seed), scale).sort("time", KEYS[name])
        stream.write_parquet(root / f"{name}.parquet")
        if name == "home":
            stream.write_csv(root / "home.csv", datetime_format="%Y-%m-%d %H:%M:%S")


class Stream:
    """One input, sorted and encoded for each peer. `bounds` holds the first row of each key, then the row count."""

    def __init__(self, root: Path, name: str, scratch: Path) -> None:
        frame, key = pl.read_parquet(root / f"{name}.parquet"), KEYS[name]
        enums = {column: pl.Enum(values) for column, values in ENUMS.items() if column in frame.columns}
        self.frame = frame.with_columns(col(c).cast(t) for c, t in enums.items()).sort(key, "time").rechunk()
        self.lazy = self.frame.lazy()
        self.arrays = {column.name: column.to_physical().to_numpy() for column in self.frame}
        self.bounds = np.searchsorted(self.arrays[key], np.arange(int(self.arrays[key][-1]) + 2))
        self.parquet = scratch / f"{name}.parquet"
        frame.sort(key, "time").write_parquet(self.parquet, row_group_size=20_000)
        self.db = duckdb.connect(scratch / f"{name}.duckdb", config={"threads": 2})
        columns = ", ".join(f"{c}::enum{tuple(ENUMS[c])} as {c}" if c in enums else c for c in frame.columns)
        self.db.execute(f"create table {name} as select {columns} from '{self.parquet}'; checkpoint")

    def duckdb(self, query: str) -> Callable[[], Any]:
        return lambda: self.db.sql(query).to_arrow_table()

    def loop(self, kernel: Callable[..., Any], columns: str) -> Callable[[], Any]:
        return partial(kernel, self.bounds, *(self.arrays[column] for column in columns.split()))


def digest(result: Any) -> Result:
    """Sorts by the first two columns, weighs row i by 1 + i % 7, and sums each column.

    Times count as seconds since 2010, symbols by their number, and a matrix as the sum of its columns, of which
    column j is weighed by j + 1.
    """
    if isinstance(result, tuple):
        result = [part if len(part.shape) == 1 else part @ (1 + np.arange(part.shape[1])) for part in result]
    frame = pl.DataFrame(result).with_columns(col(pl.Categorical, pl.Enum).cast(pl.String))
    frame = frame.with_columns(col(pl.String).str.slice(1).cast(pl.Int64), col(pl.Datetime).cast(pl.Int64))
    times = (col(c.name) // US - EPOCH for c in frame if c.dtype == pl.Int64 and (c >= EPOCH * US).any())
    frame, weights = frame.with_columns(times).sort(frame.columns[:2]), 1 + np.arange(len(frame)) % 7
    return {"rows": len(frame), "sums": [round((column.to_numpy() @ weights).item(), 4) for column in frame]}


def agree(a: Result, b: Result) -> bool:
    pairs = zip(a["sums"], b["sums"], strict=True)
    same = (np.isclose(x, y, rtol=1e-9, atol=2e-4) if isinstance(x, float) else x == y for x, y in pairs)
    return a["rows"] == b["rows"] and all(same)
