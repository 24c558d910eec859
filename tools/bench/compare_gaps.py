#!/usr/bin/env python3
"""Times a pattern with a loop on inferred streams that differ only in the length of one gap, with jumps and without.

It exits with 1 if the two give different digests.
"""

from __future__ import annotations

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import markov
import numpy as np
from harness import Markhive, prepare, print_table, verdict
from workloads import Workload, building, simulate

GAPS = (10_000, 100_000, 1_000_000)
ENDS = 3000  # steps on each side of the gap
SILENCE = np.zeros(400, np.int32)  # long enough to walk from one wing to the other

# The moves among the four states that are possible in the gap.
BACKGROUNDS = {
    "forgetful": 0.9 * np.eye(4) + 0.025,
    "block-diagonal": np.kron(np.eye(2), [[0.9, 0.1], [0.2, 0.8]]),
    "left-to-right": np.eye(4) + 1e-6 * np.eye(4, k=1),
}

Case = tuple[Workload, np.ndarray, np.ndarray, np.ndarray]


def small(background: np.ndarray, rng: np.random.Generator, gap: int) -> Case:
    """Only symbol 2 allows `a`, `b` or `c`, and the other two say next to nothing."""
    transition = np.block([[np.full((3, 3), 0.1), np.eye(3, 4)], [np.full((4, 3), 0.01), background]])
    emission = np.array([[0, 0, 1]] * 3 + [[0.49, 0.49, 0.02], [0.4901, 0.4899, 0.02]] * 2)
    states, rows = ["a", "b", "c", "w", "x", "y", "z"], transition / transition.sum(axis=1, keepdims=True)
    ends = rng.integers(2, size=ENDS)
    ends[1500:1503] = 2
    return Workload(states, rows, emission, 1, 0, {"loop": "a [^b]* c"}), ends, rng.integers(2, size=gap), ends


def wings(rng: np.random.Generator, gap: int) -> Case:
    """The building of markov.py, with a badge that spends the gap in another wing."""
    work = replace(building(rng, 1), patterns={"loop": "r8 [^r24]* h16 r16"})

    def among(cells: range, steps: int) -> np.ndarray:
        inside = np.isin(np.arange(len(work.states)) % (len(work.states) // 2), cells)
        moves = np.where(inside[:, None], work.transition * inside, inside)
        return simulate(replace(work, transition=moves, entities=1, steps=steps + 1), rng)[0, 1:]

    before, after = among(range(5, 12), ENDS), among(range(13, 20), ENDS)
    return work, np.append(before, SILENCE), among(range(60, 120), gap), np.append(SILENCE, after)


def make(root: Path, scale: float, seed: int) -> None:
    for name in (*BACKGROUNDS, "building"):
        rng, longest = np.random.default_rng(seed), round(scale * GAPS[-1])
        work, before, middle, after = (
            small(BACKGROUNDS[name], rng, longest) if name in BACKGROUNDS else wings(rng, longest)
        )
        for gap in GAPS:
            symbols, folder = np.concatenate([before, middle[: round(scale * gap)], after]), root / name / str(gap)
            markov.write_symbols(folder, replace(work, entities=1, steps=len(symbols)), symbols[None])
            (folder / "patterns.json").write_text(json.dumps(work.patterns))


def time_gap(markhive: Markhive, folder: Path, faults: list[str]) -> str:
    archive, pattern = folder / "markhive", json.loads((folder / "patterns.json").read_text())["loop"]
    readings = ("--from", folder / "readings.parquet", "--model", folder / "model.json")
    markhive("infer", archive, "s", *readings, "--replace")
    auto, scan = (
        markhive.lines("bench", "match", archive, "s", pattern, "--plan", plan)[0] for plan in ("auto", "scan")
    )
    shutil.rmtree(archive)
    if auto["rows"] == 0 or auto["rows"] != scan["rows"] or abs(auto["total"] - scan["total"]) > 0.011:
        faults.append(f"{folder}: {auto} against {scan}")
    return f"{auto['seconds'] * 1e3:.3f} ({scan['seconds'] * 1e3:.2f})"


def main() -> int:
    markhive, root = prepare(__doc__, "gaps", make)
    faults: list[str] = []
    rows = [
        [name, *(time_gap(markhive, root / name / str(gap), faults) for gap in GAPS)]
        for name in (*BACKGROUNDS, "building")
    ]
    print_table("A gap of so many steps at scale 1: auto (and scan), in ms", ["Chain", *map("{:,}".format, GAPS)], rows)
    return verdict(faults)


if __name__ == "__main__":
    sys.exit(main())
