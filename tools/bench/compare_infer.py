#!/usr/bin/env python3
"""Times smoothing and Baum-Welch beside hmmlearn and dynamax, checks the digests, and prints the ratios.

Every ratio is the peer's time over markhive's, from this one run. It exits with 1 if a digest differs.
"""

from __future__ import annotations

import json
import math
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import markov
import numpy as np
import pyarrow.parquet as pq
from harness import Markhive, prepare, print_table, verdict
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from workloads import WORKLOADS, simulate

FITTED = ("sleep", "activity", "gaussian")
MEASURES = ["x", "y", "z"]
# Syncing a file here costs nothing.
MEMORY_DISK = Path("/dev/shm")
PROCESS_RUNS = 3


def make_gaussian(folder: Path, rng: np.random.Generator, scale: float) -> None:
    """The sleep workload's chain, seen through three correlated measurements."""
    work = WORKLOADS["sleep"](rng, scale / 2)
    count, width = len(work.states), len(MEASURES)
    states = simulate(replace(work, emission=np.eye(count)), rng)
    mean, shape = rng.normal(size=(count, width)), np.eye(width) + 0.3 * rng.normal(size=(count, width, width))
    values = mean[states] + np.einsum("etij,etj->eti", shape[states], rng.normal(size=(*states.shape, width)))
    covariance = shape @ shape.transpose(0, 2, 1)
    emission = {"type": "gaussian", "columns": MEASURES, "mean": mean.tolist(), "covariance": covariance.tolist()}
    markov.write_readings(folder, work, dict(zip(MEASURES, values.transpose(2, 0, 1), strict=True)), emission)


def make(root: Path, scale: float, seed: int) -> None:
    for name, build in WORKLOADS.items():
        rng = np.random.default_rng(seed)
        work = build(rng, scale)
        markov.write_symbols(root / name, work, simulate(work, rng))
    make_gaussian(root / "gaussian", np.random.default_rng(seed), scale)


def inputs(folder: Path) -> tuple[str | Path, ...]:
    return "--from", folder / "readings.parquet", "--model", folder / "model.json"


def process_seconds(markhive: Markhive, folder: Path, place: Path) -> float:
    """A whole `infer`, into a new archive under `place`."""
    with tempfile.TemporaryDirectory(dir=place) as scratch:
        archives = (Path(scratch, str(run)) for run in range(PROCESS_RUNS))
        return statistics.median(markhive.seconds("infer", archive, "s", *inputs(folder)) for archive in archives)


def agrees(own: markov.Result, peer: markov.Result) -> bool:
    """dynamax computes in 32 bits, so a few marginals fall on the other side of the threshold."""
    tolerance = 1e-3 if peer["peer"] == "dynamax" else 1e-5
    return all(math.isclose(own[key], peer[key], rel_tol=tolerance, abs_tol=0.01) for key in ("rows", "total"))


def time_smoothing(markhive: Markhive, folder: Path, faults: list[str]) -> tuple[list[str], list[str]]:
    """A row for smoothing alone, and one for the whole command."""
    peers = {result["peer"]: result for result in markov.time_smooth(folder)}
    [own] = markhive.lines("bench", "infer", folder / "unused", "s", *inputs(folder))
    complete = (peer for peer in peers.values() if peer["steps"] == own["steps"])
    faults += [f"{folder.name}: {own} differs from {peer}" for peer in complete if not agrees(own, peer)]
    rates = [result["steps_per_s"] for result in (peers["hmmlearn"], peers["dynamax"], own)]
    alone = [f"{own['steps']:,}", *(f"{rate / 1e6:.3g}" for rate in rates), f"{rates[2] / max(rates[:2]):.1f}x"]

    peer_seconds = own["steps"] / rates[0]
    whole = [f"{peer_seconds:.2f} s"]
    for place in (folder, MEMORY_DISK):
        seconds = process_seconds(markhive, folder, place) if place.is_dir() else math.nan
        whole.append(f"{seconds:.2f} s ({peer_seconds / seconds:.2f}x)")
    return [folder.name, *alone], [folder.name, *whole]


def hmmlearn_fit(folder: Path) -> Callable[[int], object]:
    model, readings = json.loads((folder / "model.json").read_text()), pq.read_table(folder / "readings.parquet")
    [emission] = model["emissions"]
    values = np.column_stack([readings[name].to_numpy() for name in readings.column_names[2:]])
    lengths = np.bincount(readings["entity"].to_numpy())

    def fit(rounds: int) -> Any:
        options = {"n_iter": rounds, "tol": -math.inf, "init_params": "", "implementation": "scaling"}
        if emission["type"] == "gaussian":
            hmm = GaussianHMM(len(model["states"]), "full", **options)
            hmm.means_, hmm.covars_ = np.array(emission["mean"]), np.array(emission["covariance"])
        else:
            hmm = CategoricalHMM(len(model["states"]), **options)
            hmm.emissionprob_ = np.array(emission["p"])
        hmm.startprob_, hmm.transmat_ = np.array(model["initial"]), np.array(model["transition"])
        return hmm.fit(values, lengths)

    return fit


def round_seconds(fit: Callable[[int], object], rounds: int) -> float:
    """What one more round costs, so that reading and checking the input count for neither side."""

    def seconds(count: int) -> float:
        start = time.perf_counter()
        fit(count)
        return time.perf_counter() - start

    few, many = (min(seconds(count) for _ in range(2)) for count in (1, 1 + rounds))
    return (many - few) / rounds


def time_fitting(markhive: Markhive, folder: Path) -> list[str]:
    archive, fitted = folder / "markhive", folder / "fitted.json"
    shutil.rmtree(archive, ignore_errors=True)
    markhive("ingest", archive, "readings", folder / "readings.parquet")
    command = ("fit", archive, "readings", "--start", folder / "model.json", "--out", fitted, "--tolerance", "0")
    own = round_seconds(lambda rounds: markhive(*command, "--iterations", str(rounds)), rounds=10)
    peer = round_seconds(hmmlearn_fit(folder), rounds=2)
    return [folder.name, f"{peer * 1e3:.0f}", f"{own * 1e3:.1f}", f"{peer / own:.1f}x"]


def main() -> int:
    markhive, root = prepare(__doc__, "infer", make)
    faults: list[str] = []
    alone, whole = zip(*(time_smoothing(markhive, root / name, faults) for name in WORKLOADS), strict=True)
    header = ["Workload", "Steps", "hmmlearn", "dynamax", "bench infer", "Over the faster"]
    print_table("smoothing, in millions of steps a second", header, alone)
    print_table("a whole infer", ["Workload", "hmmlearn, in memory", "infer", "infer, with no sync"], whole)
    rounds = [time_fitting(markhive, root / name) for name in FITTED]
    print_table("a round of Baum-Welch", ["Workload", "hmmlearn, ms", "fit, ms", "Ratio"], rounds)
    return verdict(faults)


if __name__ == "__main__":
    sys.exit(main())
