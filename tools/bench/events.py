#!/usr/bin/env python3
"""What a user would write or pick today for ordinary event streams, timed on seeded inputs.

    events.py make DIR [--scale S] [--seed N]     write the inputs
    events.py time DIR [--job NAME]               one JSON line per job and peer

Peers run warm, in process, on two threads, over data already sorted by (key, time): `duckdb`
from its own file, and `polars` and the compiled `loop` from memory. `sql` defines the job.
Exits 1 if digests disagree.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

os.environ.update(dict.fromkeys(["POLARS_MAX_THREADS", "NUMBA_NUM_THREADS"], "2"))

import duckdb
import polars as pl
from cube_peers import cube
from event_data import CLOCK, HOUR, SQL, US, Peers, Result, Stream, agree, digest, make
from polars import col
from row_pattern_peers import rare_sequence, tuple_window, v_shape


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    result, seconds = job(), list[float]()
    while len(seconds) < 3 or sum(seconds) < 0.5:
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return round(statistics.median(seconds), 6), result


def ingest(root: Path, scratch: Path) -> Iterator[Result]:
    source, table, parquet = root / "home.csv", scratch / "ingest.duckdb", scratch / "ingest.parquet"

    def with_duckdb() -> None:
        table.unlink(missing_ok=True)
        with duckdb.connect(table, config={"threads": 2}) as db:
            rows = "read_csv(?, types = {house: 'int', time: 'timestamp', litres: 'double'})"
            db.execute(f"create table home as from {rows} order by house, time", [str(source)]).execute("checkpoint")

    def with_polars() -> None:
        rows = pl.scan_csv(source, schema_overrides=[pl.Int32, pl.String, pl.Categorical, pl.Categorical, pl.Float64])
        rows = rows.with_columns(col("time").str.to_datetime("%Y-%m-%d %H:%M:%S", cache=False))  # 3x the reader's speed
        rows.sort(CLOCK).sink_parquet(parquet, compression="zstd", sync_on_close="all")

    for peer, job, path in (("duckdb", with_duckdb, table), ("polars", with_polars, parquet)):
        seconds, _ = timed(job)
        stored = digest(duckdb.connect().execute(f"select house, time, litres from '{path}'").fetchnumpy())
        yield {"job": "ingest", "peer": peer, "seconds": seconds, "bytes": path.stat().st_size, **stored}


def lookup(home: Stream) -> Peers:
    week = col("time").is_between(datetime(2010, 1, 11), datetime(2010, 1, 18), closed="left")
    wanted = (col("house") == 124) & week & (col("fixture") == "Hose")

    def in_memory() -> pl.DataFrame:
        begin, end = home.frame["house"].search_sorted(pl.Series([124, 125], dtype=pl.Int32))
        return home.frame[begin:end].filter(wanted).select("time", "litres")

    on_disk = pl.scan_parquet(home.parquet).filter(wanted).select("time", "litres")
    return {"duckdb": home.duckdb(SQL["lookup"]), "polars": in_memory, "polars-parquet": on_disk.collect}


def tumbling(home: Stream) -> Peers:
    key = col("house").cast(pl.Int64) * 24_000_000 + col("time").cast(pl.Int64) // (HOUR * US)
    hourly = home.lazy.group_by(key=key.set_sorted()).agg(col("litres").sum())
    means = hourly.group_by(col("key") % 24).agg(col("litres").mean())
    return {"duckdb": home.duckdb(SQL["tumbling"]), "polars": means.collect}


QUERIES: dict[str, tuple[str, Callable[[Stream], Peers]]] = {
    "lookup": ("home", lookup),
    "tumbling": ("home", tumbling),
    "tuple-window": ("home", tuple_window),
    "v-shape": ("quotes", v_shape),
    "rare-sequence": ("quotes", rare_sequence),
}
# These are jobs for `explore` alone, and run only when they are named.
SERIES: dict[str, tuple[str, Callable[[Stream], Peers]]] = {"cube": ("home", cube)}


def run(root: Path, scratch: Path, only: str | None) -> Iterator[Result]:
    if only in (None, "ingest"):
        yield from ingest(root, scratch)
    load = lru_cache(1)(lambda name: Stream(root, name, scratch))
    for job, (name, peers) in (QUERIES | SERIES).items():
        if only == job or (only is None and job in QUERIES):
            for peer, query in peers(load(name)).items():
                seconds, result = timed(query)
                yield {"job": job, "peer": peer, "seconds": seconds, **digest(result)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["make", "time"])
    parser.add_argument("dir", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--job", choices=sorted(SQL))
    args = parser.parse_args()
    if args.action == "make":
        make(args.dir, args.scale, args.seed)
        return
    first, agreed = dict[str, Result](), True
    with tempfile.TemporaryDirectory(dir=args.dir) as scratch:
        for result in run(args.dir, Path(scratch), args.job):
            agrees = agree(first.setdefault(result["job"], result), result)
            sql = " ".join(SQL[result["job"]].split())
            print(json.dumps({**result, "agrees": agrees, "sql": sql}), flush=True)
            agreed &= agrees
    raise SystemExit(not agreed)


if __name__ == "__main__":
    main()
