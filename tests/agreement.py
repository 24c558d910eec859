#!/usr/bin/env python3
"""Checks markhive's SQL against DuckDB's, on seeded random queries.

It ingests generated events in several appends, checks that DuckDB finds the same rows in the archive's Parquet
segments, and then puts each query to DuckDB and to markhive, with indexes on and off.

    agreement.py MARKHIVE [--seed N] [--queries N]
"""

from __future__ import annotations

import argparse
import csv
import json
import math
import random
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
from random_sql import COLUMNS, Queries, appends

Row = tuple[Any, ...]
# It follows each query, so that one process can answer many and their results can be told apart.
MARKER = "SELECT 1 AS end_of_result"


def run(program: Path, *arguments: str | Path, script: str = "") -> str:
    done = subprocess.run([program, *arguments], input=script, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return done.stdout


def load(program: Path, archive: Path, rng: random.Random) -> Any:
    """Ingests each stream, and gives a DuckDB that holds what it read from the segments."""
    # With no time-zone extension, DuckDB casts instants to UTC wherever this runs.
    db = duckdb.connect(config={"autoload_known_extensions": False, "autoinstall_known_extensions": False})
    for stream, types in COLUMNS.items():
        written = []
        for number, rows in enumerate(appends(rng, stream)):
            path = archive.with_name(f"{stream}-{number}.csv")
            with path.open("w", newline="") as file:
                writer = csv.DictWriter(file, list(rows[0]))
                writer.writeheader()
                writer.writerows(rows)
            run(program, "ingest", archive, stream, path, "--append")
            written.append(str(path))
        segments = run(program, "info", archive, stream, "--files").splitlines()
        typed = ", ".join(f"{column}::{kind} AS {column}" for column, kind in types.items())
        # A table and not a view: DuckDB prunes Parquet by minimum and maximum, which leave out NaN.
        db.execute(f"CREATE TABLE {stream} AS SELECT {typed} FROM read_parquet(?, union_by_name = true)", [segments])
        source = f"SELECT {typed} FROM read_csv($1, union_by_name = true, all_varchar = true)"
        difference = f"({source} EXCEPT ALL FROM {stream}) UNION ALL (FROM {stream} EXCEPT ALL {source}) LIMIT 5"
        if differing := db.execute(difference, [written]).fetchall():
            raise RuntimeError(f"the segments of `{stream}` and its files differ in {differing}")
    # Its filters on stored tables skip rows in the same way.
    db.execute("SET disabled_optimizers = 'statistics_propagation'")
    return db


def answers(program: Path, archive: Path, queries: Sequence[str], *flags: str) -> list[list[Row] | str]:
    """The rows of each query, or its error."""
    try:
        script = "".join(f"{query};\n{MARKER};\n" for query in queries)
        printed = run(program, "sql", archive, "--format", "jsonl", *flags, script=script)
    except RuntimeError as error:
        if len(queries) == 1:
            return [str(error)]
        halves = queries[: len(queries) // 2], queries[len(queries) // 2 :]
        return [answer for half in halves for answer in answers(program, archive, half, *flags)]
    results = printed.split('{"end_of_result":1}\n')[:-1]
    return [[tuple(json.loads(line).values()) for line in result.splitlines()] for result in results]


def plain(value: Any) -> tuple[float, str]:
    """A cell of either engine as a number and a text, so that all cells can be sorted and compared."""
    if isinstance(value, str) and value[:4].isdigit() and value[10:11] == "T":
        value = datetime.fromisoformat(value)
    if isinstance(value, datetime):
        return 0, value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC).isoformat()
    if isinstance(value, int | float | Decimal):
        return (0, "NaN") if math.isnan(value) else (float(value), "a number")
    return 0, "no value" if value is None else str(value)


def difference(own: list[Row] | str, peer: list[Row], is_ordered: bool) -> str | None:
    if isinstance(own, str):
        return own
    if len(own) != len(peer):
        return f"{len(own)} rows, and DuckDB has {len(peer)}"
    ours, theirs = ([[plain(cell) for cell in row] for row in rows] for rows in (own, peer))
    for mine, other in zip(*((ours, theirs) if is_ordered else (sorted(ours), sorted(theirs))), strict=True):
        cells = zip(mine, other, strict=True)
        if not all(a[1] == b[1] and math.isclose(a[0], b[0], rel_tol=1e-12, abs_tol=1e-12) for a, b in cells):
            return f"{mine}, and DuckDB has {other}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("markhive", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--queries", type=int, default=400)
    args = parser.parse_args()
    rng, faults = random.Random(args.seed), 0
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder) / "hive"
        db = load(args.markhive, archive, rng)
        queries = [Queries(rng).any() for _ in range(args.queries)]
        expected = [db.execute(query).fetchall() for query in queries]
        for flags in ([], ["--no-indexes"]):
            found = answers(args.markhive, archive, queries, *flags)
            for query, own, peer in zip(queries, found, expected, strict=True):
                if fault := difference(own, peer, is_ordered=" LIMIT " in query):
                    print(f"{query} {' '.join(flags)}\n  {fault}")
                    faults += 1
    with_rows = sum(bool(rows) for rows in expected)
    print(f"seed {args.seed}: {len(queries)} queries, {with_rows} of them with rows; {faults} disagreements")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
