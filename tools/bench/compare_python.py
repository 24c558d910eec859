#!/usr/bin/env python3
"""Times the Python package beside hmmlearn, dynamax, NumPy and the command line, and checks the digests.

It exits with 1 if a digest differs.
"""

from __future__ import annotations

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import markov
import numpy as np
from automaton import compile_dfa
from compare_infer import agrees
from harness import Markhive, prepare, print_table, verdict
from workloads import WORKLOADS

import markhive as mh

LEAST_RUNS, LEAST_SECONDS = 5, 0.3
SMALL_STEPS, SMALL_PATTERN = 100, "[wake n1] rem"
# How far a scaled table's margins may be off, for answers within 1e-5.
SCALING_ERROR = 1e-6
IMPORT_RUNS = 15
IMPORTS = """
import time
began = time.perf_counter()
import numpy
between = time.perf_counter()
import markhive
print(between - began, time.perf_counter() - between)
"""


def median_seconds(job: Callable[[], Any]) -> tuple[float, Any]:
    """Repeats as `markhive bench` does."""
    result, seconds, began = job(), list[float](), time.perf_counter()
    while len(seconds) < LEAST_RUNS or time.perf_counter() - began < LEAST_SECONDS:
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def time_predict_proba(folder: Path, faults: list[str]) -> list[str]:
    model = mh.Model.load(folder / "model.json")
    symbols = markov.smoothed_symbols(folder, len(model.states_))
    seconds, p = median_seconds(lambda: model.predict_proba(symbols.reshape(-1, 1), [symbols.shape[1]] * len(symbols)))
    own, peers = markov.digest(p), list(markov.time_smooth(folder))
    faults += [f"{folder.name}: {own} differs from {peer}" for peer in peers if not agrees(own, peer)]
    times = [peer["seconds"] for peer in peers]
    return [
        folder.name,
        f"{symbols.size:,}",
        *(f"{s * 1e3:.1f}" for s in (*times, seconds)),
        f"{min(times) / seconds:.1f}x",
    ]


def time_matches(markhive: Markhive, folder: Path, faults: list[str]) -> list[list[str]]:
    archive, rows = folder / "python", []
    shutil.rmtree(archive, ignore_errors=True)
    files = ("--marginals", folder / "marginals.parquet", "--transitions", folder / "transitions.parquet")
    markhive("import", archive, "s", *files)
    stream = mh.open(archive)["s"]
    for name, pattern in json.loads((folder / "patterns.json").read_text()).items():
        job = f"{folder.name}/{name}"
        [peer] = markhive.lines("bench", "match", archive, "s", pattern, "--min-p", str(markov.MIN_P), "--plan", "auto")
        seconds, table = median_seconds(partial(stream.match, pattern, min_p=markov.MIN_P))
        if len(table) != peer["rows"] or not np.isclose(table["p"].sum(), peer["total"]):
            faults.append(f"{job}: {len(table)} rows with a total of {table['p'].sum()} differ from {peer}")
        allowed = 1.2 * peer["seconds"] + 2e-4
        rows.append([job, *(f"{s * 1e3:.3f}" for s in (peer["seconds"], seconds, allowed)), f"{seconds / allowed:.2f}"])
    return rows


def scaled_moves(matrix: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The moves that join two marginals, or two stacks of them, by Sinkhorn's scaling."""
    columns = np.ones_like(after)
    while True:
        sums = columns @ matrix.T
        arriving = (before / sums) @ matrix
        if np.abs(arriving * columns - after).max() < SCALING_ERROR:
            return matrix * columns[..., None, :] / sums[..., None]
        columns = after / arriving


def numpy_match(p: np.ndarray, matrix: np.ndarray, states: list[str], all_at_once: bool) -> np.ndarray:
    following, accepting = compile_dfa(SMALL_PATTERN, states)
    scale = partial(scaled_moves, matrix)
    moves = iter(scale(p[:-1], p[1:])) if all_at_once else map(scale, p[:-1], p[1:])
    # One for each automaton state, the next one, and the stream state that leads there.
    routes = (following[:, None] == np.arange(len(accepting))[:, None]).astype(float)
    mass, matched = routes[0] * p[0], np.empty(len(p))
    for step in range(len(p)):
        if step:
            mass = np.einsum("qs,qrs->rs", mass @ next(moves), routes)
        matched[step] = mass[accepting].sum()
    return matched


def time_small(folder: Path, faults: list[str]) -> list[list[str]]:
    model = mh.Model.load(folder / "model.json")
    states, matrix = model.states_, model.transmat_
    p = model.predict_proba(markov.smoothed_symbols(folder, len(states))[0, :SMALL_STEPS])
    own, table = median_seconds(lambda: mh.from_posteriors(p, matrix, states=states).match(SMALL_PATTERN, min_p=0))
    matched, rows = np.zeros(SMALL_STEPS), []
    matched[table["time"]] = table["p"]
    for name, all_at_once in (("a loop over the steps", False), ("the same, scaling all steps at once", True)):
        seconds, expected = median_seconds(partial(numpy_match, p, matrix, states, all_at_once))
        if (error := np.abs(matched - expected).max()) > 1e-5:
            faults.append(f"{SMALL_STEPS} steps: p differs by {error} from {name}")
        rows.append([name, f"{seconds * 1e3:.2f}", f"{own * 1e3:.3f}", f"{seconds / own:.1f}x"])
    return rows


def time_import() -> list[str]:
    runs = [subprocess.check_output([sys.executable, "-c", IMPORTS]).split() for _ in range(IMPORT_RUNS)]
    theirs, own = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    return [f"{theirs * 1e3:.1f}", f"{own * 1e3:.1f}", f"{own / theirs:.2f}"]


def main() -> int:
    markhive, root = prepare(__doc__, "markov", markov.make)
    faults: list[str] = []
    print_table("importing, in ms", ["NumPy", "markhive, after it", "Share"], [time_import()])
    matches = [row for name in WORKLOADS for row in time_matches(markhive, root / name, faults)]
    print_table("match, in ms", ["Job", "bench match", "Python", "1.2x + 0.2 ms", "Share of that"], matches)
    title = f"from_posteriors and match on {SMALL_STEPS} steps, in ms"
    print_table(title, ["NumPy's way", "NumPy", "markhive", "Ratio"], time_small(root / "sleep", faults))
    header = ["Workload", "Steps", "hmmlearn", "dynamax", "markhive", "Over the faster"]
    print_table("predict_proba, in ms", header, [time_predict_proba(root / name, faults) for name in WORKLOADS])
    return verdict(faults)


if __name__ == "__main__":
    sys.exit(main())
