#!/usr/bin/env python3
"""Times markhive beside DuckDB on event streams, checks the digests, and prints the ratios.

The jobs are those of events.py and text_data.py. Every ratio is a peer's time over markhive's, from this one run.
It exits with 1 if a digest differs.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import events  # before Polars, whose threads it sets

# isort: split
import duckdb
import event_data
import polars as pl
import text_data
from event_data import Result, agree, digest
from harness import Markhive, prepare, print_table, verdict


def make(root: Path, scale: float, seed: int) -> None:
    event_data.make(root, scale, seed)
    text_data.make(root, scale, seed)


def answer(markhive: Markhive, archive: Path, query: str) -> Result:
    """The digest of markhive's rows, with times as the peers have them."""
    path = archive.with_name("answer.parquet")
    markhive("sql", archive, "-c", query, "--output", path)
    return digest(
        pl.read_parquet(path).with_columns(pl.col(pl.Datetime).dt.replace_time_zone(None).dt.cast_time_unit("us"))
    )


def time_query(markhive: Markhive, archive: Path, job: str, query: str) -> Result:
    (timing,) = markhive.lines("bench", "sql", archive, "-c", query)
    return {"job": job, "peer": "markhive", "seconds": timing["seconds"], **answer(markhive, archive, query)}


def stream_jobs(markhive: Markhive, root: Path, scratch: Path) -> Iterator[Result]:
    archive = scratch / "home.hive"

    def ingest() -> None:
        shutil.rmtree(archive, ignore_errors=True)
        markhive("ingest", archive, "home", root / "home.csv", "--entity-column", "house")

    yield from events.run(root, scratch, None)
    seconds, _ = events.timed(ingest)
    size = sum(path.stat().st_size for path in archive.iterdir())
    stored = answer(markhive, archive, "SELECT house, time, litres FROM home")
    yield {"job": "ingest", "peer": "markhive", "seconds": seconds, "bytes": size, **stored}
    markhive("ingest", archive, "quotes", root / "quotes.parquet", "--entity-column", "symbol")
    for job in events.QUERIES:
        yield time_query(markhive, archive, job, event_data.SQL[job])


def text_jobs(markhive: Markhive, root: Path, scratch: Path) -> Iterator[Result]:
    archive = scratch / "texts.hive"
    markhive("ingest", archive, "texts", root / "texts.parquet", "--text", "text")
    markhive("ingest", archive, "events", root / "events.parquet", "--time-column", "start")
    with duckdb.connect(scratch / "texts.duckdb", config={"threads": 2}) as db:
        for name in ("texts", "events"):
            db.execute(f"create table {name} as from read_parquet(?)", [str(root / f"{name}.parquet")])
        db.execute("checkpoint")

        def with_duckdb(query: str) -> Any:
            return db.sql(query).to_arrow_table()

        for job, query in text_data.SQL.items():
            seconds, rows = events.timed(partial(with_duckdb, query.format(found=text_data.LIKE)))
            # DuckDB sums integers into 128 bits, which come as decimals.
            rows = pl.DataFrame(rows).with_columns(pl.col(pl.Decimal).cast(pl.Int64))
            yield {"job": job, "peer": "duckdb", "seconds": seconds, **digest(rows)}
            yield time_query(markhive, archive, job, query.format(found=text_data.TEXT_MATCH))


def no_match_timings(markhive: Markhive, root: Path, scratch: Path) -> Iterator[list[str]]:
    """Patterns that make a backtracking search take quadratic or exponential time, in one partition of two lengths."""
    archive, most = scratch / "flat.hive", pl.scan_parquet(root / "quotes.parquet").select(pl.len()).collect().item()
    lengths = {"short": most // 10, "long": most}
    for name, length in lengths.items():
        # The last row is a B that follows no A, so that no index can rule the partition out.
        time = pl.int_range(length)
        rows = pl.select(time=time, v=pl.when(time < length - 2).then(0).otherwise((time - length) * 2 + 3))
        rows.write_parquet(scratch / "flat.parquet")
        markhive("ingest", archive, name, scratch / "flat.parquet")
    for pattern in ("A+ B+", "(A+)+ B"):
        clause = f"ORDER BY time MEASURES count(*) AS n PATTERN ({pattern}) DEFINE A AS v = 0, B AS v > 0"
        queries = (f"SELECT * FROM {name} MATCH_RECOGNIZE ({clause})" for name in lengths)
        short, long = (markhive.lines("bench", "sql", archive, "-c", query)[0] for query in queries)
        if short["rows"] or long["rows"]:
            sys.exit(f"`{pattern}` should match nothing")
        sizes = [f"{timing['seconds'] * 1e3:.2f}" for timing in (short, long)]
        yield [f"`{pattern}`", str(most), *sizes, f"{long['seconds'] / short['seconds']:.1f}x"]


def timings(job: str, results: dict[str, Result]) -> list[str]:
    own = results["markhive"]

    def beside(peer: str) -> list[str]:
        if peer not in results:
            return ["", ""]
        return [f"{results[peer]['seconds'] * 1e3:.2f}", f"{results[peer]['seconds'] / own['seconds']:.2f}x"]

    return [job, str(own["rows"]), f"{own['seconds'] * 1e3:.2f}", *beside("duckdb"), *beside("polars"), *beside("loop")]


def main() -> int:
    markhive, root = prepare(__doc__, "streams", make)
    jobs: dict[str, dict[str, Result]] = {}
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        for run in (stream_jobs, text_jobs):
            for result in run(markhive, root, Path(scratch)):
                jobs.setdefault(result["job"], {})[result["peer"]] = result
        no_match = list(no_match_timings(markhive, root, Path(scratch)))
    header = ["Job", "Rows", "markhive, ms", "DuckDB, ms", "Ratio", "Polars, ms", "Ratio", "Loop, ms", "Ratio"]
    print_table("Events", header, [timings(job, results) for job, results in jobs.items()])
    print_table("No match", ["Pattern", "Rows", "A tenth of them, ms", "All, ms", "Growth"], no_match)
    sizes = {peer: result["bytes"] for peer, result in jobs["ingest"].items()}
    rows = [[peer, f"{size / 1e6:.1f}", f"{size / sizes['duckdb']:.2f}"] for peer, size in sizes.items()]
    print_table("Stored by ingest, indexes included", ["Engine", "MB", "Over DuckDB's"], rows)
    pairs = [(results["markhive"], peer) for results in jobs.values() for peer in results.values()]
    return verdict([f"{own} differs from {peer}" for own, peer in pairs if not agree(own, peer)])


if __name__ == "__main__":
    sys.exit(main())
