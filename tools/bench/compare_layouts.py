#!/usr/bin/env python3
"""Times each layout and each plan, warm and cold, and prints the tables of docs/performance.md.

Warm is `markhive bench match`, with the stream open. Cold is a whole process, after the archive's files have been
dropped from the page cache. It exits with 1 if two runs of one query give different numbers of rows.
"""

from __future__ import annotations

import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import markov
from harness import Markhive, prepare, print_table, verdict
from queries import import_stream

# What `compact` is given to make each from the first.
FORMS = {"separated": (), "interleaved": ("--layout", "interleaved"), "compressed": ("--compress",)}
PLANS = ("scan", "btree", "bitmap")
COLD_RUNS = 3


@dataclass(frozen=True)
class Query:
    workload: str
    pattern: str
    options: tuple[str, ...]

    def command(self, archive: Path, plan: str) -> tuple[str | Path, ...]:
        return ("match", archive, "s", self.pattern, *self.options, "--plan", plan)

    def cells(self) -> list[str]:
        return [self.workload, f"`'{self.pattern}' {' '.join(self.options)}`"]


def queries(root: Path) -> list[Query]:
    building = json.loads((root / "building" / "patterns.json").read_text())
    hall = building["walk"].split()[0]
    return [
        Query("building", f"{hall} r{hall[1:]}", ("--min-p", "0.1")),
        Query("building", building["enter"], ("--min-p", "0.1")),
        Query("building", building["walk"], ("--min-p", "0.001")),
        Query("building", building["errand"], ("--min-p", "0.1")),
        Query("sleep", "wake rem", ("--min-p", "0.1", "--entity", "1")),
        Query("sleep", "n3 wake", ("--min-p", "0.5")),
        Query("sleep", "wake rem", ("--min-p", "0.1")),
        Query("sleep", "n1", ("--min-p", "0.9")),
        Query("sleep", "n1 n2 n3 rem", ("--min-p", "0.001")),
    ]


def store(markhive: Markhive, folder: Path) -> dict[str, Path]:
    archives = {form: folder / f"{form}.hive" for form in FORMS}
    for form, archive in archives.items():
        shutil.rmtree(archive, ignore_errors=True)
        if FORMS[form]:
            # Segments never change, so the copy can share them until it is rewritten.
            shutil.copytree(archives["separated"], archive, copy_function=os.link)
            markhive("compact", archive, "s", *FORMS[form])
        else:
            import_stream(markhive, folder, archive)
    return archives


def evict(archive: Path) -> None:
    for path in archive.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def fetched_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock * 512


def cold(markhive: Markhive, query: Query, archive: Path, plan: str) -> str:
    """The median milliseconds, and the megabytes that came from the disk."""
    before, seconds = fetched_bytes(), []
    for _ in range(COLD_RUNS):
        evict(archive)
        seconds.append(markhive.seconds(*query.command(archive, plan), "--format", "csv"))
    return f"{statistics.median(seconds) * 1e3:.0f} ({(fetched_bytes() - before) / COLD_RUNS / 1e6:.1f})"


def share_left(markhive: Markhive, query: Query, archive: Path) -> str:
    """The share of the steps that the bitmaps leave, as --explain gives it."""
    command = [markhive.program, *query.command(archive, "bitmap"), "--explain"]
    explained = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    [(left, steps)] = re.findall(r"can end at (\d+) of (\d+) steps", explained)
    return f"{100 * int(left) / int(steps):.3g}%"


def main() -> int:
    markhive, root = prepare(__doc__, "markov", markov.make)
    asked = queries(root)
    archives = {workload: store(markhive, root / workload) for workload in dict.fromkeys(q.workload for q in asked)}

    def bytes_a_step(archive: Path) -> str:
        [info] = markhive.lines("info", archive, "--format", "jsonl")
        return f"{info['bytes'] / info['steps']:.1f}"

    sizes = ([workload, *map(bytes_a_step, forms.values())] for workload, forms in archives.items())
    print_table("Bytes a step, with the indexes", ["Workload", *FORMS], sizes)

    by_layout = [(form, "auto") for form in FORMS]
    by_plan = [("separated", plan) for plan in PLANS]
    scans = [(form, "scan") for form in FORMS]
    scanned = [asked[1], asked[-2], asked[-1]]
    cases = [(query, *way) for query in asked for way in by_layout + by_plan]
    cases += [(query, *way) for query in scanned for way in scans if way not in by_plan]

    # All the warm runs come first, while the files are cached as they were written.
    shares = {query: share_left(markhive, query, archives[query.workload]["separated"]) for query in asked}
    warm = {}
    for query, form, plan in cases:
        command = query.command(archives[query.workload][form], plan)
        [warm[query, form, plan]] = markhive.lines("bench", *command, "--seconds", "0.1")
    colds = {
        (query, form, plan): cold(markhive, query, archives[query.workload][form], plan) for query, form, plan in cases
    }

    def table(title: str, shown: list[Query], ways: list[tuple[str, str]], names: list[str]) -> None:
        header = [
            "Workload",
            "Query",
            "Steps left",
            *(f"{name}, {heat}" for heat in ("warm", "cold") for name in names),
        ]
        rows = (
            [
                *query.cells(),
                shares[query],
                *(f"{warm[query, form, plan]['seconds'] * 1e3:.3f}" for form, plan in ways),
                *(colds[query, form, plan] for form, plan in ways),
            ]
            for query in shown
        )
        print_table(f"{title}, in ms (and MB fetched)", header, rows)

    table("Plans, on the separated layout", asked, by_plan, list(PLANS))
    table("Layouts, with --plan auto", asked, by_layout, list(FORMS))
    table("Layouts, with --plan scan", scanned, scans, list(FORMS))
    for forms in archives.values():
        for archive in forms.values():
            shutil.rmtree(archive)
    rows = {query: {line["rows"] for case, line in warm.items() if case[0] == query} for query in asked}
    return verdict([f"{query} gave {counts} rows" for query, counts in rows.items() if len(counts) > 1])


if __name__ == "__main__":
    sys.exit(main())
