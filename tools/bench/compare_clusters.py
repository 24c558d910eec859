#!/usr/bin/env python3
"""Times markhive's k-means beside scikit-learn's and faiss's, checks the inertias, and prints the ratios.

Each starts from the first k rows, on two threads, with the table in memory, and runs until no row moves or for 100
rounds. faiss cannot stop early, so it is told how many rounds scikit-learn took. Every ratio is a peer's time over
markhive's, from this one run. It exits with 1 if an inertia differs.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from events import timed  # before the peers, whose threads it sets

# isort: split
import faiss
import numpy as np
import polars as pl
from harness import Markhive, prepare, print_table, verdict
from sklearn.cluster import KMeans

ROWS = {"small": 10_000, "large": 80_000}
WIDTH, FAMILIES, ROUTINES = 300, 6, 8
ROUNDS = 100
# The peers add in single precision, so a few rows that nearly tie may go the other way.
TOLERANCE = 1e-3


def make(root: Path, scale: float, seed: int) -> None:
    """Events as noisy copies, at varying strength, of routines that come in overlapping families."""
    rng, count = np.random.default_rng(seed), int(ROWS["large"] * scale)
    families = rng.gamma(1, size=(FAMILIES, 1, WIDTH))
    routines = (families * rng.gamma(6, 1 / 6, (FAMILIES, ROUTINES, WIDTH))).reshape(-1, WIDTH)
    chosen, strengths = rng.integers(len(routines), size=count), rng.gamma(12, 1 / 12, (count, 1))
    cells = rng.gamma(4, routines[chosen] * strengths / 4).astype(np.float32)
    table = pl.from_numpy(cells, [f"f{column:03}" for column in range(WIDTH)], orient="row")
    root.mkdir(parents=True, exist_ok=True)
    for size, rows in ROWS.items():
        table.head(int(rows * scale)).write_parquet(root / f"{size}.parquet")


def inertia(cells: np.ndarray, labels: Any) -> float:
    """About each cluster's own mean, in double precision."""
    parts = (cells[labels == label].astype(np.float64) for label in np.unique(labels))
    return sum(float(np.square(part - part.mean(axis=0)).sum()) for part in parts)


def peers(cells: np.ndarray, k: int) -> Iterator[tuple[str, float, float]]:
    for algorithm in ("lloyd", "elkan"):
        model = KMeans(k, init=cells[:k], max_iter=ROUNDS, tol=0, algorithm=algorithm)
        yield algorithm, timed(partial(model.fit, cells))[0], inertia(cells, model.labels_)
    index = faiss.Kmeans(WIDTH, k, niter=model.n_iter_, min_points_per_centroid=1, max_points_per_centroid=len(cells))
    seconds, _ = timed(partial(index.train, cells, init_centroids=cells[:k]))
    yield "faiss", seconds, inertia(cells, index.assign(cells)[1])


def compare(markhive: Markhive, path: Path, k: int, faults: list[str]) -> list[str]:
    cells, command = pl.read_parquet(path).to_numpy(order="c", writable=True), ("cluster", path, "--k", str(k))
    (own,) = markhive.lines("bench", *command, "--init", "first")
    with tempfile.TemporaryDirectory() as scratch:
        whole = markhive.seconds(*command, "--init", "first", "--output", output := Path(scratch) / "clusters.parquet")
        reached = inertia(cells, pl.read_parquet(output)["cluster"].to_numpy())
    row = [f"{len(cells):,}", str(k), str(own["rounds"]), f"{own['seconds'] * 1e3:.1f}"]
    for peer, seconds, theirs in peers(cells, k):
        row += [f"{seconds * 1e3:.1f}", f"{seconds / own['seconds']:.1f}x"]
        if abs(reached / theirs - 1) > TOLERANCE:
            faults.append(f"{path.stem}, k = {k}: markhive's inertia is {reached}, and {peer}'s {theirs}")
    return [*row, f"{whole * 1e3:.0f}"]


def main() -> int:
    markhive, root = prepare(__doc__, "clusters", make)
    faults: list[str] = []
    rows = (compare(markhive, root / f"{size}.parquet", k, faults) for size in ROWS for k in (4, 32))
    others = [
        name for peer in ("scikit-learn Lloyd", "scikit-learn Elkan", "faiss") for name in (f"{peer}, ms", "Ratio")
    ]
    header = ["Rows", "k", "Rounds", "markhive, ms", *others, "The whole command, ms"]
    print_table(f"k-means on {WIDTH} features", header, rows)
    return verdict(faults)


if __name__ == "__main__":
    sys.exit(main())
