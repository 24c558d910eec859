#!/usr/bin/env python3
"""Times markhive beside its peers on the workloads of markov.py, checks the digests, and prints the ratios.

Every ratio is the fastest peer's time over markhive's, from this one run. It exits with 1 if a digest differs.
"""

from __future__ import annotations

import argparse
import shutil
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb
import markov
import pyarrow.parquet as pq
from drawn_patterns import compare_drawn
from harness import Markhive, prepare, print_table, verdict
from workloads import WORKLOADS

LAYOUTS = ("separated", "interleaved")
PLANS = ("auto", "scan", "btree", "bitmap")
PROCESS_RUNS = 15


def duckdb_load_seconds(folder: Path) -> float:
    """What markov.py does to store the transitions for DuckDB."""
    path = folder / "load.duckdb"
    path.unlink(missing_ok=True)
    start = time.perf_counter()
    with duckdb.connect(path) as db:
        query = 'create table transitions as from read_parquet(?) order by "from", "to", entity, time'
        db.execute(query, [str(folder / "transitions.parquet")])
    seconds = time.perf_counter() - start
    path.unlink()
    return seconds


def load(markhive: Markhive, folder: Path) -> list[str]:
    """Makes a stream in each layout, and an inferred one."""
    archive = folder / "markhive"
    shutil.rmtree(archive, ignore_errors=True)
    peer = duckdb_load_seconds(folder)
    files = ("--marginals", folder / "marginals.parquet", "--transitions", folder / "transitions.parquet")
    imports = [markhive.seconds("import", archive, layout, *files, "--layout", layout) for layout in LAYOUTS]
    readings = ("--from", folder / "readings.parquet", "--model", folder / "model.json")
    markhive("infer", archive, "inferred", *readings)
    sizes = {
        info["name"]: info["bytes"] / info["steps"] for info in markhive.lines("info", archive, "--format", "jsonl")
    }
    return [
        folder.name,
        f"{pq.read_metadata(folder / 'transitions.parquet').num_rows / 1e6:.1f}M",
        f"{peer:.2f} s",
        *(f"{seconds:.2f} s ({peer / seconds:.1f}x)" for seconds in imports),
        f"{sizes['separated']:.1f}",
        f"{sizes['inferred']:.1f}",
    ]


def agrees(own: markov.Result, peer: markov.Result, near_threshold: int) -> bool:
    """A step whose p is within the promised 1e-5 of the threshold may fall on either side of it."""
    extra_rows = abs(own["rows"] - peer["rows"])
    allowed = 0.01 + markov.MIN_P * near_threshold + 1e-6 * peer["rows"]
    return bool(extra_rows <= near_threshold and abs(own["total"] - peer["total"]) <= allowed)


@dataclass
class Job:
    name: str
    peer: markov.Result
    seconds: dict[tuple[str, str], float]
    process_seconds: dict[str, float]
    faults: list[str]


def time_job(markhive: Markhive, folder: Path, peers: list[markov.Result]) -> Job:
    job = Job(peers[0]["job"].removeprefix("match/"), min(peers, key=lambda peer: peer["seconds"]), {}, {}, [])
    for layout in LAYOUTS:
        query = ("match", folder / "markhive", layout, peers[0]["pattern"], "--min-p")
        wider = markhive.lines(*query, str(markov.MIN_P - 1e-5), "--format", "jsonl")
        near_threshold = sum(row["p"] <= markov.MIN_P + 1e-5 for row in wider)
        for own in markhive.lines("bench", *query, str(markov.MIN_P)):
            job.seconds[layout, own["plan"]] = own["seconds"]
            differing = (peer for peer in peers if not agrees(own, peer, near_threshold))
            job.faults += [f"{job.name}, {layout}: {own} differs from {peer}" for peer in differing]
        whole = (*query, str(markov.MIN_P), "--format", "csv")
        job.process_seconds[layout] = statistics.median(markhive.seconds(*whole) for _ in range(PROCESS_RUNS))
    return job


def print_matches(jobs: list[Job], layout: str) -> None:
    def ratio(job: Job, plan: str) -> float:
        return float(job.peer["seconds"] / job.seconds[layout, plan])

    rows = [
        [
            job.name,
            str(job.peer["rows"]),
            f"{job.peer['peer']} {job.peer['seconds'] * 1e3:.1f}",
            f"{job.seconds[layout, 'auto'] * 1e3:.3f}",
            *(f"{ratio(job, plan):.1f}x" for plan in PLANS),
            f"{(job.process_seconds[layout] - job.seconds[layout, 'auto']) * 1e3:.1f}",
        ]
        for job in jobs
    ]
    means = (f"**{statistics.geometric_mean(ratio(job, plan) for job in jobs):.1f}x**" for plan in PLANS)
    header = ["Job", "Rows", "Fastest peer, ms", "auto, ms", *PLANS, "A whole process adds, ms"]
    print_table(f"match, {layout}", header, [*rows, ["**Geometric mean**", "", "", "", *means, ""]])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drawn", action="store_true", help="time random patterns, at thresholds from 0 to 0.9")
    markhive, root = prepare(__doc__, "markov", markov.make, parser)
    if (args := parser.parse_args()).drawn:
        return verdict(compare_drawn(markhive, root, args.seed))
    header = ["Workload", "Transitions", "DuckDB", *LAYOUTS, "Bytes a step", "Bytes a step, inferred"]
    print_table("import", header, [load(markhive, root / name) for name in WORKLOADS])
    jobs = []
    for name in WORKLOADS:
        results = list(markov.time_match(root / name))
        for job in dict.fromkeys(result["job"] for result in results):
            jobs.append(time_job(markhive, root / name, [result for result in results if result["job"] == job]))
    for layout in LAYOUTS:
        print_matches(jobs, layout)
    return verdict([fault for job in jobs for fault in job.faults])


if __name__ == "__main__":
    sys.exit(main())
