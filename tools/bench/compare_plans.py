#!/usr/bin/env python3
"""Times `--plan auto` beside each forced plan, on random queries over the workloads of markov.py.

Auto is near the best if it is within 1.3 times the quickest forced plan, or within 0.1 ms of it.
It exits with 1 if two plans' digests differ.
"""

from __future__ import annotations

import argparse
import math
import random
import statistics
import sys
from dataclasses import dataclass

import markov
from harness import prepare, print_table, verdict
from queries import Drawer, Query, imported
from workloads import WORKLOADS

FORCED = ("scan", "btree", "bitmap")
NEAR_RATIO, NEAR_SECONDS = 1.3, 1e-4
WORST_SHOWN = 10
REPEATS = ("--runs", "7", "--seconds", "0.03")


@dataclass
class Timing:
    workload: str
    query: Query
    seconds: dict[str, float]

    @property
    def best(self) -> float:
        return min(self.seconds[plan] for plan in FORCED)

    def is_near(self, plan: str) -> bool:
        return self.seconds[plan] <= max(NEAR_RATIO * self.best, self.best + NEAR_SECONDS)

    @property
    def excess(self) -> float:
        """Auto's time, as a share of the most that counts as near."""
        return self.seconds["auto"] / max(NEAR_RATIO * self.best, self.best + NEAR_SECONDS)


def digests_agree(own: markov.Result, other: markov.Result) -> bool:
    """Plans round differently, so a row in ten thousand may fall on the other side of the threshold."""
    extra_rows = abs(own["rows"] - other["rows"])
    same_total = math.isclose(own["total"], other["total"], rel_tol=1e-5, abs_tol=1e-5 + extra_rows)
    return bool(extra_rows <= own["rows"] / 10_000 and same_total)


def summary(name: str, timings: list[Timing]) -> list[str]:
    near = (sum(timing.is_near(plan) for timing in timings) / len(timings) for plan in ("auto", *FORCED))
    ratio = statistics.geometric_mean(timing.seconds["auto"] / timing.best for timing in timings)
    return [name, str(len(timings)), *(f"{share:.1%}" for share in near), f"{ratio:.2f}"]


def report(timings: list[Timing]) -> None:
    groups: dict[str, list[Timing]] = {"**All**": timings}
    for timing in sorted(timings, key=lambda timing: timing.workload):
        groups.setdefault(timing.workload, []).append(timing)
    for timing in sorted(timings, key=lambda timing: timing.query.kind):
        groups.setdefault(timing.query.kind, []).append(timing)
    for flag in ("--top", "--since"):
        groups[f"with `{flag}`"] = [timing for timing in timings if flag in timing.query.options]
    header = ["Queries", "Count", "auto", *FORCED, "auto over the best, geometric mean"]
    rows = (summary(name, group) for name, group in groups.items() if group)
    print_table("The share of queries on which each plan is near the best forced one", header, rows)

    def worst(timing: Timing) -> list[str]:
        text = f"'{timing.query.pattern}' {' '.join(timing.query.options)}".replace("|", "\\|")
        times = (f"{timing.seconds[plan] * 1e3:.3f}" for plan in ("auto", *FORCED))
        return [timing.workload, f"`{text}`", *times, "yes" if timing.is_near("auto") else "no"]

    ranked = sorted(timings, key=lambda timing: -timing.excess)[:WORST_SHOWN]
    print_table("Auto's worst cases, in ms", ["Workload", "Query", "auto", *FORCED, "Near"], map(worst, ranked))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=200)
    markhive, root = prepare(__doc__, "markov", markov.make, parser)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    timings, faults = [], []
    for number, workload in enumerate(WORKLOADS):
        archive, drawer = imported(markhive, root / workload), Drawer(root / workload, rng)
        for _ in range(number, args.queries, len(WORKLOADS)):
            query = drawer.query()
            lines = markhive.lines("bench", "match", archive, "s", query.pattern, *query.options, *REPEATS)
            timings.append(Timing(workload, query, {line["plan"]: line["seconds"] for line in lines}))
            if not all(digests_agree(lines[0], line) for line in lines):
                faults.append(f"{workload}, {query}: the plans differ: {lines}")
    report(timings)
    return verdict(faults)


if __name__ == "__main__":
    sys.exit(main())
