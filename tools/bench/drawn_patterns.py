"""The peers of markov.py on drawn patterns, at several thresholds: what `compare.py --drawn` prints."""

from __future__ import annotations

import random
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb
import markov
import numpy as np
from automaton import compile_dfa
from harness import Markhive, print_table
from queries import Drawer, imported
from workloads import WORKLOADS

THRESHOLDS = (0, 0.01, 0.1, 0.5, 0.9)
ACCURACY = 1e-5


@dataclass
class Pattern:
    workload: str
    text: str
    ratios: list[float]
    cells: list[str]
    faults: list[str]


def agrees(own: markov.Result, p: np.ndarray, min_p: float) -> bool:
    """Whether markhive's digest lies between those of a peer's values, taken as each 1e-5 less and 1e-5 more."""
    sure, possible = p[p >= min_p + ACCURACY], p[(p > 0) & (p >= min_p - ACCURACY)]
    least, most = sure.sum(dtype=np.float64), possible.sum(dtype=np.float64)
    slack = ACCURACY * len(possible)
    return bool(len(sure) <= own["rows"] <= len(possible) and least - slack <= own["total"] <= most + slack)


def time_workload(markhive: Markhive, folder: Path, rng: random.Random) -> Iterator[Pattern]:
    archive, drawer = imported(markhive, folder), Drawer(folder, rng)
    arrays = markov.load_arrays(folder, drawer.states)
    db = duckdb.connect(folder / "peer.duckdb", read_only=True)
    for draw in drawer.kinds.values():
        pattern = Pattern(folder.name, draw(), [], [], [])
        loop_seconds, p = markov.timed(partial(markov.forward, *arrays, *compile_dfa(pattern.text, drawer.states)))
        for min_p in THRESHOLDS:
            query = ("match", archive, "s", pattern.text, "--min-p", str(min_p), "--plan", "auto")
            [own] = markhive.lines("bench", *query, "--seconds", "0.1")
            seconds = {"loop": loop_seconds}
            if set(pattern.text.split()) <= set(drawer.states):
                join = markov.join_query(pattern.text.split(), min_p)
                seconds["duckdb"], _ = markov.timed(lambda join=join: db.sql(join).fetchnumpy())  # type: ignore[misc]
            if not agrees(own, p, min_p):
                pattern.faults.append(f"{folder.name}, `{pattern.text}` at {min_p}: {own} differs from the loop")
            peer = min(seconds, key=seconds.__getitem__)
            pattern.ratios.append(seconds[peer] / own["seconds"])
            pattern.cells.append(f"{own['seconds'] * 1e3:.3f} ms, {pattern.ratios[-1]:.1f}x {peer}")
        yield pattern


def compare_drawn(markhive: Markhive, root: Path, seed: int) -> list[str]:
    """Prints the ratios, and gives the faults."""
    rng = random.Random(seed)
    patterns = [pattern for name in WORKLOADS for pattern in time_workload(markhive, root / name, rng)]
    rows = [[pattern.workload, "`" + pattern.text.replace("|", "\\|") + "`", *pattern.cells] for pattern in patterns]
    by_threshold = list(zip(*(pattern.ratios for pattern in patterns)))
    rows.append(["**Geometric mean**", "", *(f"**{statistics.geometric_mean(each):.1f}x**" for each in by_threshold)])
    rows.append(["**Least**", "", *(f"**{min(each):.1f}x**" for each in by_threshold)])
    header = ["Workload", "Pattern", *(f"--min-p {min_p}" for min_p in THRESHOLDS)]
    print_table("match, on drawn patterns, over the fastest peer", header, rows)
    return [fault for pattern in patterns for fault in pattern.faults]
