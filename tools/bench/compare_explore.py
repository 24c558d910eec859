#!/usr/bin/env python3
"""Times `markhive explore` beside DuckDB and Polars on the `cube` and `tuple-window` jobs of events.py.

Every ratio is a peer's time over markhive's, from this one run. With --large, it instead runs whole commands on 1, 3 and
9 copies of the stream, which at scale 1 is up to 45M rows, and reports their time and memory. It exits with 1 if an
answer differs, or if a command holds more than its --memory.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import events  # before Polars, whose threads it sets

# isort: split
import event_data
import numpy as np
import polars as pl
from cube_peers import FEATURES
from event_data import Result, agree, digest
from harness import Markhive, prepare, print_table, verdict
from polars import col

SUM = ["--measure", "sum(litres)"]
JOBS = {
    "cube": [
        "SIZE 9h SLIDE 24h STREAM START '2009-12-31 22:00'",
        *["--by", "room/fixture", "--by", "hour=22:7/3/1", "--hybrid", *SUM],
    ],
    "tuple-window": ["W-START room = 'Bathroom' W-END room = 'Kitchen' LAST WITHIN 4h", *SUM],
}
COPIES = (1, 3, 9)
MEMORY_MIB = 256


def make(root: Path, scale: float, seed: int) -> None:
    root.mkdir(parents=True, exist_ok=True)
    event_data.home(np.random.default_rng(seed), scale).sort("time", "house").write_parquet(root / "home.parquet")


def answer(job: str, path: Path) -> Result:
    """The digest of markhive's events, in the peers' form. They leave out the nights that have no rows."""
    rows = pl.read_parquet(path).with_columns(col(pl.Datetime).dt.replace_time_zone(None).dt.cast_time_unit("us"))
    if job != "cube":
        return digest(rows)
    rows = rows.filter(col("rows") > 0)
    return digest((rows["entity"].to_numpy(), rows["start"].to_numpy(), rows.select(FEATURES).to_numpy()))


def beside_peers(markhive: Markhive, root: Path, scratch: Path, faults: list[str]) -> Iterator[list[str]]:
    archive, output = scratch / "home.hive", scratch / "events.parquet"
    markhive("ingest", archive, "home", root / "home.parquet", "--entity-column", "house")
    for job, arguments in JOBS.items():
        (timing,) = markhive.lines("bench", "explore", archive, "home", *arguments)
        markhive("explore", archive, "home", *arguments, "--output", output)
        own, cells = answer(job, output), dict[str, list[str]]()
        for peer in events.run(root, Path(tempfile.mkdtemp(dir=scratch)), job):
            cells[peer["peer"]] = [f"{peer['seconds'] * 1e3:.1f}", f"{peer['seconds'] / timing['seconds']:.2f}x"]
            if not agree(own, peer):
                faults.append(f"{own} differs from {peer}")
        peers = (cell for name in ("duckdb", "polars", "loop") for cell in cells.get(name, ["", ""]))
        yield [job, str(timing["rows"]), f"{timing['seconds'] * 1e3:.1f}", *peers]


def measured(markhive: Markhive, *arguments: str | Path) -> tuple[float, int]:
    """A whole command's seconds, and the most bytes that it was seen to hold, mapped files aside. Linux only."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([markhive.program, *arguments]) as process:
        while process.poll() is None:
            held = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(held[1]) << 10 if held else 0)
            time.sleep(0.005)
    if process.returncode != 0:
        sys.exit("markhive explore failed")
    return time.perf_counter() - start, peak


def at_large(markhive: Markhive, root: Path, scratch: Path, faults: list[str]) -> Iterator[list[str]]:
    """Each copy begins some days after the last has ended, so that it adds the same rows to the events."""
    home, output = pl.read_parquet(root / "home.parquet"), scratch / "events.parquet"
    days = home.select((col("time").max() - col("time").min()).dt.total_days()).item() + 3
    files = [scratch / f"home-{copy}.parquet" for copy in range(max(COPIES))]
    for copy, path in enumerate(files):
        home.with_columns(col("time") + pl.duration(days=copy * days)).write_parquet(path)
    of_one = dict[str, np.ndarray]()
    for copies in COPIES:
        archive = scratch / f"{copies}.hive"
        markhive("ingest", archive, "home", *files[:copies], "--entity-column", "house")
        for job, arguments in JOBS.items():
            limits = ["--memory", f"{MEMORY_MIB}MiB", "--output", str(output)]
            seconds, peak = measured(markhive, "explore", archive, "home", *arguments, *limits)
            found = pl.read_parquet(output, columns=["rows", "total"])
            sums = found.sum().to_numpy()[0] / copies
            if not np.allclose(of_one.setdefault(job, sums), sums, rtol=1e-9, atol=0):
                faults.append(f"{job} on {copies} copies has {sums} for each, and on one {of_one[job]}")
            if peak > MEMORY_MIB << 20:
                faults.append(f"{job} on {copies} copies held {peak >> 20} MiB")
            rows = len(home) * copies
            yield [job, str(rows), str(len(found)), f"{seconds:.2f}", f"{seconds / rows * 1e9:.0f}", str(peak >> 20)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="check growth and memory, and time no peer")
    markhive, root = prepare(__doc__, "explore", make, parser)
    faults = list[str]()
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        if parser.parse_args().large:
            title = f"Whole commands that write Parquet, with --memory {MEMORY_MIB}MiB"
            header = ["Job", "Rows", "Events", "Seconds", "ns a row", "Peak, MiB"]
            print_table(title, header, at_large(markhive, root, Path(scratch), faults))
        else:
            header = [
                "Job",
                "Events",
                "markhive, ms",
                "DuckDB, ms",
                "Ratio",
                "Polars, ms",
                "Ratio",
                "Loop, ms",
                "Ratio",
            ]
            print_table("Event series", header, beside_peers(markhive, root, Path(scratch), faults))
    return verdict(faults)


if __name__ == "__main__":
    sys.exit(main())
