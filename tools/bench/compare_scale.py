#!/usr/bin/env python3
"""Makes 100M steps of the ring building at scale 1, and measures rare patterns and memory. It needs 50 GB of disk."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import markov
import pyarrow.compute as pc
import pyarrow.parquet as pq
from automaton import compile_dfa
from harness import Markhive, prepare, print_table, resident_bytes, ring, verdict

BATCHES, SECONDS = 10, 100_000
MEMORY_MIB = 1024
PATTERNS = [
    "h19 r19",
    "h19 r19{30}",
    "r19 h19 h20 h21",
    "h19 r19+ h19",
    "r19 h19+ h20",
    "r19 [^r35]* h27 r27",
    "r19 .* h27 r27",
]


def make(root: Path, scale: float, seed: int) -> None:
    """The loop's part, as for compare.py. Its pruned steps take the loop less time than those of `infer` would."""
    markov.make(root, 1, seed, ["building"])
    (root / "settings.json").write_text(json.dumps({"seed": seed, "badges": max(1, round(100 * scale))}))


def measured(markhive: Markhive, what: str, steps: int, *arguments: str | Path) -> list[str]:
    """Runs a command, and gives a row of its time and its greatest memory."""
    command = [markhive.program, *arguments, "--memory", f"{MEMORY_MIB}MiB"]
    start, most = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            most = max(most, resident_bytes(process.pid))
            time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{what} failed")
    return [what, f"{steps / 1e6:.0f}M", f"{time.perf_counter() - start:.1f}", str(most >> 20)]


def imported(markhive: Markhive, root: Path, steps: int) -> list[list[str]]:
    """Copies of the loop's part under other names, in batches, since one import's sort of them all would fill the disk."""
    copies, archive = root / "copies", root / "copies/archive"
    copies.mkdir(exist_ok=True)
    tables = {name: pq.read_table(root / "building" / f"{name}.parquet") for name in ("marginals", "transitions")}
    each, rows = pq.read_metadata(root / "building/readings.parquet").num_rows, []
    count = max(1, steps // each // BATCHES)
    for batch in range(BATCHES):
        arguments: list[str | Path] = []
        for name, table in tables.items():
            paths = [copies / f"{name}-{copy}.parquet" for copy in range(count)]
            arguments += [f"--{name}", *paths]
            for copy, path in enumerate(paths, batch * count):
                pq.write_table(table.set_column(0, "entity", pc.add(table["entity"], 100 * copy)), path)
        rows.append(measured(markhive, "import", count * each, "import", archive, "s", "--append", *arguments))
    total = BATCHES * count * each
    seconds, most = sum(float(row[2]) for row in rows), max(int(row[3]) for row in rows)
    rows = [[f"import, in {BATCHES} appends", f"{total / 1e6:.0f}M", f"{seconds:.1f}", str(most)]]
    rows.append(measured(markhive, "compact --compress", total, "compact", archive, "s", "--compress"))
    shutil.rmtree(copies)
    return rows


def rare_patterns(markhive: Markhive, root: Path, archive: Path, steps: int) -> list[str]:
    states = json.loads((root / "building/model.json").read_text())["states"]
    arrays, table, faults = markov.load_arrays(root / "building", states), [], []
    for pattern in PATTERNS:
        seconds, p = markov.timed(partial(markov.forward, *arrays, *compile_dfa(pattern, states)))
        loop, query = seconds * steps / p.size, ["match", str(archive), "s", pattern, "--min-p", "0.1"]
        [timed] = markhive.lines("bench", *query, "--plan", "auto")
        whole = markhive.seconds(*query)
        explained = subprocess.run([markhive.program, *query, "--explain"], capture_output=True, text=True, check=True)
        [counts] = re.findall(r"(\d+) of (\d+) bytes, and (\d+) bytes of index", explained.stderr)
        data, stored, index = map(int, counts)
        times = [
            f"{loop:.1f}",
            f"{1000 * timed['seconds']:.2f}",
            f"{loop / timed['seconds']:,.0f}x",
            f"{1000 * whole:.0f}",
        ]
        table.append([f"`{pattern}`", str(timed["rows"]), *times, f"{(data + index) / stored:.4%}"])
        one = [*query, "--entity", "b000000", "--entity", "b000001", "--format", "jsonl"]
        if len(markhive.lines(*one)) != len(markhive.lines(*one, "--plan", "scan")):
            faults.append(f"{pattern}: auto and scan differ")
    header = ["Pattern", "Rows", "The loop, s", "match, ms", "Ratio", "A whole process, ms", "Bytes read"]
    print_table(f"Rare patterns in {steps:,} steps", header, table)
    return faults


def main() -> int:
    markhive, root = prepare(__doc__, "scale", make)
    seed, badges = json.loads((root / "settings.json").read_text()).values()
    archive, model, steps = root / "archive", root / "ring.json", BATCHES * badges * SECONDS
    shutil.rmtree(archive, ignore_errors=True)
    rows = imported(markhive, root, steps)
    ring(markhive, model, seed)
    for batch in range(BATCHES):
        ring(markhive, root / "batch.csv", seed, batch * badges, badges, SECONDS)
        markhive("ingest", archive, "readings", root / "batch.csv", "--append")
    rows.append(measured(markhive, "infer", steps, "infer", archive, "s", "--from", "readings", "--model", model))
    faults = rare_patterns(markhive, root, archive, steps)
    # This takes every state's column, and gives few rows.
    scan = ["r19 | [^h0] [^h0] $", "--min-p", "0.9", "--plan", "scan"]
    rows.append(measured(markhive, "match --plan scan", steps, "match", archive, "s", *scan))
    rows.append(measured(markhive, "compact --epsilon", steps, "compact", archive, "s", "--epsilon", "0.001"))
    print_table(f"With --memory {MEMORY_MIB}MiB", ["Command", "Steps", "Seconds", "Most memory, MiB"], rows)
    shutil.rmtree(archive)
    return verdict(faults + [f"{row[0]} took too much memory" for row in rows if int(row[3]) > MEMORY_MIB])


if __name__ == "__main__":
    sys.exit(main())
