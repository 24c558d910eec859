#!/usr/bin/env python3
"""Checks markhive's MATCH_RECOGNIZE against Trino's, on seeded random queries.

    micromamba create -y -p TRINO -c conda-forge trino-server=434
    pip install trino
    trino_check.py TRINO MARKHIVE [--seed N] [--queries N] [--write tests/row_patterns]

It starts Trino on 127.0.0.1 and stops it again, unless every answer is in the cache. markhive runs each query over
inline VALUES, a CSV file, and a stream that was ingested in parts, with indexes on and off. The two must give the same
columns and the same rows in any order, or both refuse. Trino lacks WITHIN, DISTINCT in this clause and a stable sort,
so it gets those in other words. The shortest queries that differ are shown, and it then exits with 1.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import random_row_patterns
import row_pattern_tables
import trino_server
from harness import Markhive, print_table
from random_row_patterns import Case
from row_pattern_tables import TYPES, Table, inline
from trino_server import Answer

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "markhive/trino-answers.jsonl"
# It follows each query, so that one process can answer many and their results can be told apart.
MARKER = "SELECT 1 AS end_of_result"
BATCH, SHOWN, SAVED, SAVED_ROWS, SAVED_PER_FILE = 32, 5, 300, 12, 50
Pair = tuple[Case, Answer]


def store(markhive: Markhive, folder: Path, table: Table) -> None:
    """Writes the table as a file, and as a stream whose appends overlap in time."""

    def write(name: str, rows: Sequence[Sequence[Any]]) -> Path:
        with (folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([list(TYPES), *rows])
        return folder / name

    write(f"{table.name}.csv", table.rows)
    step = max(len(table.rows) * 2 // 5, 8)
    for at in range(0, len(table.rows), step):
        part = write(f"{table.name}-{at}.csv", table.rows[at : at + step])
        markhive("ingest", folder / "hive", table.name, part, "--entity-column", "p", "--append")


def run(command: Sequence[str | Path], queries: Sequence[str]) -> list[Answer]:
    script = "".join(f"{query};\n{MARKER};\n" for query in queries)
    try:
        done = subprocess.run(command, input=script, capture_output=True, text=True, timeout=60, check=False)
    except subprocess.TimeoutExpired:
        done = subprocess.CompletedProcess(command, -1, "", "no answer in a minute")
    if done.returncode == 0:
        results = done.stdout.split('{"end_of_result":1}\n')[:-1]
        parsed = ([json.loads(line) for line in result.splitlines()] for result in results)
        return [{"columns": list(rows[0]) if rows else None, "rows": [[*r.values()] for r in rows]} for rows in parsed]
    if len(queries) > 1:
        return [answer for query in queries for answer in run(command, [query])]
    is_refusal = done.returncode == 1 and not any(word in done.stderr.lower() for word in ("internal", "panic"))
    return [{"error" if is_refusal else "failure": done.stderr.strip()}]


def plain(cell: Any) -> Any:
    """Times are in UTC or in no zone, and the engines may differ in a number's type and the last digits of a mean."""
    if isinstance(cell, str):
        return cell.removesuffix("Z")
    if isinstance(cell, list):
        return [plain(item) for item in cell]
    return round(float(cell), 9) + 0.0 if type(cell) in (int, float) else cell


def difference(own: Answer, peer: Answer) -> str | None:
    if "error" in own and "error" in peer and ("SKIP failed" not in peer["error"] or "SKIP TO" in own["error"]):
        return None
    if "rows" not in own or "rows" not in peer:
        return f"markhive: {own!s:.600}\nTrino: {peer!s:.600}"
    if own["columns"] not in (None, peer["columns"]):
        return f"markhive's columns: {own['columns']}\nTrino's: {peer['columns']}"
    ours, theirs = (Counter(json.dumps(plain(row)) for row in answer["rows"]) for answer in (own, peer))
    sides = {"markhive": ours - theirs, "Trino": theirs - ours}
    return "\n".join(f"only {name}: {row}" for name, rows in sides.items() for row in sorted(rows)[:SHOWN]) or None


def differences(program: Path, folder: Path, pairs: Sequence[Pair]) -> Iterator[tuple[Case, str, str]]:
    """Each case that differs, the way in which it was run, and how."""
    ways: dict[str, tuple[list[str | Path], Callable[[Table], str]]] = {
        "stream": ([folder / "hive"], lambda _: ""),
        "stream, no indexes": ([folder / "hive", "--no-indexes"], lambda _: ""),
        "file": ([], lambda table: f"WITH {table.name} AS (SELECT * FROM '{folder / table.name}.csv') "),
        "VALUES": ([], lambda table: f"WITH {table.name} AS ({inline(table)}) "),
    }
    for way, (arguments, prefix) in ways.items():
        chosen = [pair for pair in pairs if way != "VALUES" or not pair[0].table.is_long]
        # An error ends its process.
        batches = [[pair] for pair in chosen if "error" in pair[1]]
        sound = [pair for pair in chosen if "rows" in pair[1]]
        for batch in batches + [sound[at : at + BATCH] for at in range(0, len(sound), BATCH)]:
            queries = [prefix(case.table) + case.own for case, _ in batch]
            found = run([program, "sql", *arguments, "--format", "jsonl"], queries)
            for (case, peer), own in zip(batch, found, strict=True):
                if fault := difference(own, peer):
                    yield case, way, fault


def save(folder: Path, pairs: Sequence[Pair]) -> None:
    """Writes small cases as tests/e2e/row_patterns.rs reads them: some of every feature, and few with no rows."""
    small = [(c, a) for c, a in pairs if max(len(c.table.rows), len(a.get("rows", []))) <= SAVED_ROWS]
    small = [pair for number, pair in enumerate(small) if pair[1].get("rows") != [] or number % 8 == 0]
    chosen, seen = list[Pair](), Counter[str]()
    while small and len(chosen) < SAVED:
        best = max(small, key=lambda pair: max((1 / (1 + seen[name]) for name in pair[0].features), default=0))
        small.remove(best)
        chosen.append(best)
        seen.update(best[0].features)
    folder.mkdir(exist_ok=True)
    note = "# Written by tools/bench/trino_check.py --write, with the answers of Trino 434.\n"
    tables = {case.table.name: case.table for case, _ in chosen}
    (folder / "tables.txt").write_text(note + "".join(f"\n{name}\n{inline(tables[name])}\n" for name in sorted(tables)))
    for at in range(0, len(chosen), SAVED_PER_FILE):
        blocks = [note]
        for case, answer in chosen[at : at + SAVED_PER_FILE]:
            if "error" in answer:
                lines = [f"error: {answer['error'].splitlines()[0]:.110}"]
            else:
                lines = [" ".join(answer["columns"]), *sorted(map(json.dumps, answer["rows"]))]
            query = "\n".join(line.rstrip() for line in case.own.splitlines())
            blocks.append("\n".join([query, "----", *lines, ""]))
        (folder / f"cases-{at // SAVED_PER_FILE + 1}.txt").write_text("\n".join(blocks))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trino", type=Path, help="the folder that Trino was installed in")
    parser.add_argument("markhive", type=Path, help="the program")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--queries", type=int, default=2400)
    parser.add_argument("--cache", type=Path, default=CACHE, help="where Trino's answers are kept")
    parser.add_argument("--write", type=Path, metavar="DIR", help=f"save {SAVED} small cases there, and check nothing")
    args = parser.parse_args()
    tables = row_pattern_tables.tables(args.seed)
    cases = random_row_patterns.cases(args.seed, args.queries, tables)
    answers = trino_server.answers(args.trino, args.cache, cases)
    pairs = [(case, answer) for case, answer in zip(cases, answers, strict=True) if "failure" not in answer]
    if args.write:
        save(args.write, pairs)
        return 0
    used = Counter(name for case, _ in pairs for name in case.features)
    with_rows = Counter(name for case, answer in pairs if answer.get("rows") for name in case.features)
    counts = [[name, str(used[name]), str(with_rows[name])] for name in sorted(used, key=str.lower)]
    print_table("Features", ["Feature", "Queries", "With rows"], counts)
    with tempfile.TemporaryDirectory() as folder:
        for table in tables:
            store(Markhive(args.markhive), Path(folder), table)
        faults = {case.own: (case, way, fault) for case, way, fault in differences(args.markhive, Path(folder), pairs)}
    for case, way, fault in sorted(faults.values(), key=lambda found: len(found[0].own))[:SHOWN]:
        rows = "" if case.table.is_long else f"WITH {case.table.name} AS ({inline(case.table)})\n"
        print(f"\n-- over {way}\n{rows}{case.own}\n{fault}")
    for failure, count in Counter(answer["failure"] for answer in answers if "failure" in answer).items():
        print(f"\nleft out {count} on which Trino failed: {failure}")
    found, refused = (sum(bool(answer.get(key)) for _, answer in pairs) for key in ("rows", "error"))
    print(f"\nseed {args.seed}: {len(pairs)} queries, {found} with rows and {refused} refused; {len(faults)} differ")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
