#!/usr/bin/env python3
"""Times `markhive watch` beside Flink, and measures its alerts, its latency, its memory and many rules at once."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from harness import Markhive, prepare, print_table, resident_bytes, ring, verdict
from pyarrow import csv

KEYS = 10_000
HEADER = b"time,k,kind,v\n"
COUNT = "SELECT RSTREAM(k, count(*) AS n) FROM s [RANGE 60000 SLIDE 60000] GROUP BY k;"
SEQUENCE = """SELECT k, last_v FROM s MATCH_RECOGNIZE (PARTITION BY k ORDER BY time MEASURES c.v AS last_v
    PATTERN (a b c) WITHIN 59999 DEFINE a AS kind = 'a', b AS kind = 'b', c AS kind = 'c');"""
COMPOSITE = """CREATE RULE seen ON SEQ(s AS a WHERE a.kind = 'a', s AS b WHERE b.kind = 'b', s AS c WHERE c.kind = 'c')
    PER k WITHIN 20000 POLICY chronicle DO PRINT;"""
ALERT = "CREATE ALERT entered AS MATCH 'h8 r8' ON s USING MODEL 'ring.json' WITHIN 10 THRESHOLD 0.3;"
BADGES, SECONDS = 100_000, 100


def events(rng: np.random.Generator, first: int, count: int) -> bytes:
    """CSV without a header: one row a millisecond, each of a random key and kind."""
    keys, kinds = pa.array([f"k{key}" for key in range(KEYS)]), pa.array(list("abcdefgh"))
    columns = {
        "time": np.arange(first, first + count),
        "k": keys.take(rng.integers(KEYS, size=count)),
        "kind": kinds.take(rng.integers(len(kinds), size=count)),
        "v": rng.integers(1000, size=count),
    }
    text = pa.BufferOutputStream()
    csv.write_csv(pa.table(columns), text, csv.WriteOptions(include_header=False, quoting_style="none"))
    return bytes(text.getvalue())


def make(root: Path, scale: float, seed: int) -> None:
    root.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    for name, count in (("tiny", 10), ("warm", 1_000_000), ("whole", round(5_000_000 * scale))):
        (root / f"{name}.csv").write_bytes(events(rng, 0, count))
    (root / "events.csv").write_bytes(HEADER + (root / "whole.csv").read_bytes())
    (root / "seed").write_text(str(seed))


def command(markhive: Markhive, root: Path, rules: str, source: str | Path) -> list[str | Path]:
    (root / "rules.sql").write_text(rules)
    return [markhive.program, "watch", root / "rules.sql", "--source", f"s={source}"]


def watch(markhive: Markhive, root: Path, rules: str, source: str, repeats: int = 3) -> tuple[float, int]:
    """The median seconds of a whole process, and its number of results."""
    seconds, results = [], root / "results.jsonl"
    for _ in range(repeats):
        with results.open("wb") as out:
            start = time.perf_counter()
            subprocess.run(
                command(markhive, root, rules, root / source), stdout=out, stderr=subprocess.PIPE, check=True
            )
            seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), results.read_bytes().count(b"\n")


def beside_flink(markhive: Markhive, root: Path, rows: int) -> list[str]:
    python = os.environ.get("FLINK_PYTHON", root.parent.parent / "flink-venv/bin/python")
    files = [root.resolve() / f"{name}.csv" for name in ("tiny", "warm", "whole")]
    printed = subprocess.check_output([python, Path(__file__).with_name("flink_jobs.py"), *files], text=True)
    runs = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    table, faults = [], []
    for job, rules in (("count", COUNT), ("sequence", SEQUENCE)):
        seconds, results = watch(markhive, root, rules, "events.csv")
        flink = min((run for run in runs if run["job"] == job), key=lambda run: run["seconds"])
        faults += [f"{job}: {results} results, but Flink has {flink['rows']}"] * (results != flink["rows"])
        speeds = [f"{rows / each / 1e6:.2f}" for each in (flink["seconds"], seconds)]
        table.append([job, f"{results:,}", *speeds, f"{flink['seconds'] / seconds:.1f}x"])
    seconds, results = watch(markhive, root, COMPOSITE, "events.csv")
    table.append(["sequence as `SEQ`", f"{results:,}", "", f"{rows / seconds / 1e6:.2f}", ""])
    print_table("Millions of rows a second", ["Job", "Results", "Flink", "watch", "Ratio"], table)
    return faults


def alerts(markhive: Markhive, root: Path) -> str:
    seed = (root / "seed").read_text()
    ring(markhive, root / "ring.json", seed)
    ring(markhive, root / "badges.csv", seed, 0, BADGES, SECONDS)
    seconds, results = watch(markhive, root, ALERT, "badges.csv", repeats=1)
    return f"{BADGES * SECONDS / seconds:,.0f} readings a second, with {results:,} alerts"


def latency(markhive: Markhive, root: Path) -> str:
    arguments = command(markhive, root, "SELECT * FROM s WHERE v > 3;", "-")
    waits = []
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        assert process.stdin and process.stdout
        for number in range(200):
            time.sleep(0.02 if number else 0.5)
            start = time.perf_counter()
            process.stdin.write(b'{"time": %d, "v": 5}\n' % number)
            process.stdout.readline()
            waits.append(1000 * (time.perf_counter() - start))
    return f"median {statistics.median(waits):.2f} ms, the first {waits[0]:.2f} ms, the longest {max(waits):.2f} ms"


def memory(markhive: Markhive, root: Path) -> str:
    arguments = command(markhive, root, COUNT + SEQUENCE + COMPOSITE, "-")
    rng, sizes = np.random.default_rng(0), []
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        assert process.stdin
        process.stdin.write(HEADER)
        for million in range(100):
            process.stdin.write(events(rng, million * 1_000_000, 1_000_000))
            sizes.append(resident_bytes(process.pid) >> 20)
    return f"at most {max(sizes[:10])} MiB in the first 10M, and {max(sizes[-10:])} MiB in the last"


def many_rules(markhive: Markhive, root: Path) -> str:
    def seconds(count: int) -> float:
        rules = (f"CREATE RULE r{key} ON s IF k = 'k{key}' AND v > 997 DO PRINT;\n" for key in range(count))
        return watch(markhive, root, "".join(rules), "events.csv", repeats=5)[0]

    return ", ".join(f"{seconds(count):.3f} s" for count in (1, 10, 1000))


def main() -> int:
    markhive, root = prepare(__doc__, "watch", make)
    faults = beside_flink(markhive, root, (root / "whole.csv").read_bytes().count(b"\n"))
    measures = {
        f"An alert on {BADGES:,} badges": alerts,
        "From a row on an idle pipe to its result": latency,
        "Memory of all three jobs over 100M rows": memory,
        "1, 10 and 1,000 rules, each on its own key": many_rules,
    }
    print_table("With no peer", ["What", "Measured"], ([what, how(markhive, root)] for what, how in measures.items()))
    return verdict(faults)


if __name__ == "__main__":
    sys.exit(main())
