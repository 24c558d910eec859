#!/usr/bin/env python3
"""Counts what queries fetch from an S3 server on loopback: 10M steps of the ring building at scale 1, in 3.4 GB.

Each query is a whole process. It runs with a cold cache, again with that cache, and cold behind a delay like Amazon's.
"""

from __future__ import annotations

import importlib
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from compare_scale import PATTERNS
from harness import Markhive, prepare, print_table, ring, verdict

SECONDS = 50_000
DELAY = 0.03
RARE = PATTERNS[:3]
QUERIES = {
    **{f"`{pattern}`": ("s", ["match", "s", pattern, "--min-p", "0.1"]) for pattern in PATTERNS},
    "`h19 r19`, `--plan scan`": ("s", ["match", "s", "h19 r19", "--min-p", "0.1", "--plan", "scan"]),
    "`summary` of one badge": ("s", ["summary", "s", "--entity", "b000001"]),
    "`info`": ("s", ["info", "s"]),
    "a minute of one badge's readings": (
        "readings",
        ["sql", "-c", "SELECT * FROM readings WHERE entity = 'b000001' AND time BETWEEN 600 AND 659"],
    ),
}


def make(root: Path, scale: float, seed: int) -> None:
    root.mkdir(parents=True, exist_ok=True)
    (root / "settings").write_text(f"{seed} {max(2, round(200 * scale))}")


def main() -> int:
    markhive, root = prepare(__doc__, "buckets", make)
    sys.path.append(str(Path(__file__).parents[1] / "python/tests"))
    s3 = importlib.import_module("s3")
    weed = s3.find_weed() or sys.exit("this needs `weed`, from conda-forge's seaweedfs")
    seed, badges = (root / "settings").read_text().split()
    local, remote = root / "archive", f"s3://{s3.BUCKET}/ring.hive"
    if not local.exists():
        ring(markhive, root / "model.json", seed)
        ring(markhive, root / "readings.csv", seed, 0, badges, SECONDS)
        markhive("ingest", local, "readings", root / "readings.csv")
        markhive("infer", local, "s", "--from", "readings", "--model", root / "model.json")
    stored = {info["name"]: info["bytes"] for info in markhive.lines("info", local, "--format", "jsonl")}
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    with s3.Server(weed) as server, s3.Proxy(server) as proxy:
        os.environ.update(server.environment, NO_PROXY=s3.HOST, MARKHIVE_CACHE_SIZE="16GiB")
        seconds = markhive.seconds("copy", local, remote)
        print(f"Copied {sum(stored.values()) / 1e6:,.0f} MB to the bucket in {seconds:.1f} s.")
        table, faults = [], []
        for title, (stream, words) in QUERIES.items():
            row, share, agrees = measured(markhive, proxy, words, local, remote, stored[stream])
            table.append([title, *row])
            faults += [f"{title}: the answers differ"] * (not agrees)
            faults += [f"{title} fetched over 1%"] * (title.strip("`") in RARE and share >= 0.01)
    header = ["Query", "Requests", "Bytes", "Of the stream", "Directory, ms", "Cold, ms", "Warm, ms", "Delayed, ms"]
    print_table(f"{int(badges) * SECONDS:,} steps in a bucket, and {1000 * DELAY:.0f} ms away", header, table)
    return verdict(faults)


def measured(
    markhive: Markhive, proxy: Any, words: list[str], local: Path, remote: str, stored: int
) -> tuple[list[str], float, bool]:
    """A row of the table, the share of the stream that was fetched, and whether the answers agree."""
    answers, times = set(), []

    def run(archive: str | Path, is_cold: bool) -> None:
        if is_cold:
            shutil.rmtree(os.environ["MARKHIVE_CACHE_DIR"], ignore_errors=True)
        start = time.perf_counter()
        answers.add(markhive(words[0], archive, *words[1:]))
        times.append(f"{1000 * (time.perf_counter() - start):,.0f}")

    def delay(exchange: Any) -> None:
        time.sleep(DELAY)
        exchange.forward()

    run(local, False)
    run(remote, True)
    run(remote, False)
    direct, os.environ["AWS_ENDPOINT_URL"] = os.environ["AWS_ENDPOINT_URL"], proxy.endpoint
    proxy.handle_exchange, proxy.log = delay, []
    run(remote, True)
    os.environ["AWS_ENDPOINT_URL"] = direct
    fetched = sum(size for *_, size in proxy.log)
    row = [f"{len(proxy.log):,}", f"{fetched:,}", f"{fetched / stored:.3%}", *times]
    return row, fetched / stored, len(answers) == 1


if __name__ == "__main__":
    sys.exit(main())
