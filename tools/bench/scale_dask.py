"""Times one and two Dask workers of one thread each, and works out what 10^11 steps would need."""

from __future__ import annotations

import argparse
import contextlib
import logging
import math
import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import distributed
import numpy as np
import polars
from harness import print_table

import markhive
import markhive.dask

sys.path.append(str(Path(__file__).parents[1] / "python/tests"))
import s3

HOST = "127.0.0.1"
STATES = ["wake", "n1", "n2", "n3", "rem"]
ENTITY_STEPS = 50_000
ENTITIES = 640
BUCKET_ENTITIES = 160
PARTITIONS = 8
PATTERN = "[wake n1] rem"
INFER_RUNS, SCAN_RUNS = 2, 7
NEEDED_SPEED_UP = 1.6
GOAL_STEPS = 1e11
MACHINE_CORES, MACHINES = 32, 10


def make_archive(place: Path | str, entities: int, seed: int) -> Any:
    """Sleepers whose stages last about 20 steps, with one noisy reading a step. Gives a model of them."""
    random, steps = np.random.default_rng(seed), entities * ENTITY_STEPS
    stages = random.integers(len(STATES), size=steps)[np.cumsum(random.random(steps) < 0.05) % steps]
    readings = polars.DataFrame(
        {
            "entity": np.repeat(np.arange(10_000, 10_000 + entities), ENTITY_STEPS),
            "time": np.tile(np.arange(ENTITY_STEPS), entities),
            "signal": (stages + random.normal(0, 1, steps)).round(2),
        }
    )
    archive = markhive.open(place)
    archive.ingest("readings", readings, replace=True)
    labelled = readings.head(ENTITY_STEPS).with_columns(stage=np.array(STATES)[stages[:ENTITY_STEPS]])
    return archive.fit(labelled, observe="signal", label="stage")


@contextlib.contextmanager
def workers(count: int) -> Iterator[None]:
    options = {"host": HOST, "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": f"{HOST}:0"}}
    with (
        distributed.LocalCluster(n_workers=count, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        # Otherwise the first job would be timed with the workers' imports.
        client.run(lambda: markhive.dask.__name__)
        yield


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def scan(place: Path | str) -> Any:
    return markhive.dask.match(place, "sleep", PATTERN, per="all", plan="scan", partitions=PARTITIONS)


@dataclass
class Timing:
    infer: float
    scan: float
    expected: float


def time_workers(count: int, place: Path, model: Any) -> Timing:
    def infer() -> float:
        if "sleep" in markhive.open(place):
            markhive.open(place).drop("sleep")
        return seconds(lambda: markhive.dask.infer(place, "sleep", "readings", model, partitions=PARTITIONS))

    with workers(count):
        inferring = min(infer() for _ in range(INFER_RUNS))
        expected = float(scan(place).compute()["expected"].sum())
        scanning = statistics.median(seconds(lambda: scan(place).compute()) for _ in range(SCAN_RUNS))
    return Timing(inferring, scanning, expected)


@dataclass
class Traffic:
    """For each step."""

    reads: float
    writes: float
    fetched: float


def count_requests(weed: str, entities: int, seed: int) -> dict[str, Traffic]:
    """With no cache, so that nothing that one worker wrote or fetched spares a request."""
    counted, steps = {}, entities * ENTITY_STEPS
    with s3.Server(weed) as server, s3.Proxy(server) as proxy:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(server.environment, AWS_ENDPOINT_URL=proxy.endpoint, NO_PROXY=HOST)
        place = f"s3://{s3.BUCKET}/cohort.hive"
        model = make_archive(place, entities, seed)
        jobs: dict[str, Callable[[], object]] = {
            "infer": lambda: markhive.dask.infer(place, "sleep", "readings", model, partitions=2),
            "scan": lambda: markhive.dask.match(place, "sleep", PATTERN, per="all", plan="scan").compute(),
        }
        for name, job in jobs.items():
            os.environ["MARKHIVE_CACHE_DIR"] = str(server.directory / f"cold-{name}")
            with workers(2):
                proxy.log.clear()
                job()
            reads = [size for method, _, size in proxy.log if method in ("GET", "HEAD")]
            counted[name] = Traffic(len(reads) / steps, (len(proxy.log) - len(reads)) / steps, sum(reads) / steps)
    return counted


def duration(total: float) -> str:
    unit, size = ("h", 3600) if total >= 5400 else ("min", 60) if total >= 90 else ("s", 1)
    return f"{total / size:.2g} {unit}" if total < 10 * size else f"{total / size:.0f} {unit}"


def print_costs(two: Timing, steps: int, stored: float, traffic: dict[str, Traffic]) -> None:
    # Two workers' time, so that the cost has in it what they lose by sharing a machine.
    cost = {"infer": 2 * two.infer / steps, "scan": 2 * two.scan / steps}
    moved = {job: own.fetched + (stored if job == "infer" else 0) for job, own in traffic.items()}
    cores = MACHINES * MACHINE_CORES

    def row(name: str, cell: Callable[[str], str]) -> list[str]:
        return [name, *map(cell, cost)]

    costs = [row("nanoseconds of one worker for a step", lambda job: f"{cost[job] * 1e9:.0f}")]
    costs += [["bytes stored for a step", f"{stored:.1f}", ""]]
    needs = [row("worker time", lambda job: duration(GOAL_STEPS * cost[job]))]
    needs += [row("workers to finish in an hour", lambda job: f"{math.ceil(GOAL_STEPS * cost[job] / 3600)}")]
    needs += [
        row(
            f"time on {MACHINES} machines of {MACHINE_CORES} cores",
            lambda job: duration(GOAL_STEPS * cost[job] / cores),
        )
    ]
    needs += [["stored", f"{GOAL_STEPS * stored / 1e12:.1f} TB", ""]]
    if traffic:
        costs += [row("bytes fetched for a step", lambda job: f"{traffic[job].fetched:.1f}")]
        costs += [row("GET and HEAD requests for a million steps", lambda job: f"{traffic[job].reads * 1e6:.1f}")]
        costs += [row("other requests for a million steps", lambda job: f"{traffic[job].writes * 1e6:.1f}")]
        needs += [row("GET and HEAD requests", lambda job: f"{GOAL_STEPS * traffic[job].reads / 1e6:.2f} million")]
        needs += [row("other requests", lambda job: f"{GOAL_STEPS * traffic[job].writes / 1e6:.2f} million")]
        needs += [row("bytes to and from the bucket", lambda job: f"{GOAL_STEPS * moved[job] / 1e12:.1f} TB")]
        needs += [
            row(
                f"time for those at {MACHINES} x 10 Gbit/s",
                lambda job: duration(GOAL_STEPS * moved[job] / 1.25e9 / MACHINES),
            )
        ]
    print_table("Measured costs", ["", "`infer`", "full scan"], costs)
    print_table("10^11 steps", ["", "`infer`", "full scan"], needs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markhive", type=Path, help="unused, since this times the Python package")
    parser.add_argument("--dir", type=Path, required=True, help="where the archive is made, and then removed")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    logging.getLogger("markhive").setLevel(logging.WARNING)
    entities, place = max(PARTITIONS, round(ENTITIES * args.scale)), args.dir / f"dask-{os.getpid()}.hive"
    steps = entities * ENTITY_STEPS
    print(f"{steps:,} steps of {len(STATES)} states, seed {args.seed}, {os.cpu_count()} cores.")
    try:
        model = make_archive(place, entities, args.seed)
        one, two = (time_workers(count, place, model) for count in (1, 2))
        stored = markhive.open(place)["sleep"].info()["bytes"] / steps
    finally:
        shutil.rmtree(place, ignore_errors=True)
    times = {"`infer`": (one.infer, two.infer), "full scan": (one.scan, two.scan)}
    rows = [[job, f"{alone:.2f} s", f"{both:.2f} s", f"{alone / both:.2f}"] for job, (alone, both) in times.items()]
    print_table("Dask workers of one thread", ["Job", "One", "Two", "Speed-up"], rows)

    weed = s3.find_weed()
    traffic = count_requests(weed, min(entities, BUCKET_ENTITIES), args.seed) if weed else {}
    print_costs(two, steps, stored, traffic)
    faults = [f"{job} gains less than {NEEDED_SPEED_UP}x." for job, (a, b) in times.items() if a < NEEDED_SPEED_UP * b]
    faults += ["The two clusters' answers differ."] * (one.expected != two.expected)
    faults += ["No requests were counted, since `weed` is not installed."] * (weed is None)
    print("", *faults or ["The answers agree."], sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
