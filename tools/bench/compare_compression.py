#!/usr/bin/env python3
"""Measures plain, compressed and lossy streams beside their two zstd Parquet files: sizes, query times and bounds.

The inputs are those of markov.py, at a fifth of its scale. If $MARKHIVE_DATA holds sleep-hmm, its nights are added.
It exits with 1 if a compressed stream's answer differs from the plain one's, or if an answer is outside its bounds.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from pathlib import Path

import markov
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from harness import Markhive, prepare, print_table, verdict
from workloads import WORKLOADS, Workload, smooth

EPSILON = "0.001"
FORMS = ("plain", "compressed", "lossy")
TABLES = ("marginals", "transitions")


def write_real(markhive: Markhive, data: Path, root: Path) -> None:
    """Writes the nights twice: pruned as markov.py prunes, and with every move."""
    model, pruned, whole = json.loads((data / "model.json").read_text()), root / "real, pruned", root / "real, whole"
    for folder in (pruned, whole):
        folder.mkdir(exist_ok=True)
        shutil.copy(root / "sleep" / "patterns.json", folder)
    emission, states = model["emissions"][0], model["states"]
    work = Workload(states, np.array(model["transition"]), np.array(emission["p"]), 0, 0, {})
    nights = pd.read_csv(data / "readings.csv").groupby("night")[emission["column"]]
    smoothed = [smooth(work, np.array([emission["symbols"].index(s) for s in night], np.int32)) for _, night in nights]
    for side, columns in enumerate((["state"], ["from", "to"])):
        parts = [markov.table(number, rows[side], columns, states) for number, rows in enumerate(smoothed)]
        pq.write_table(pa.concat_tables(parts), pruned / f"{TABLES[side]}.parquet", compression="zstd")

    given = ("--marginals", data / "posteriors.csv", "--matrix", data / "matrix.csv")
    markhive("import", root / "real", "s", *given, "--entity-column", "night", "--time-column", "epoch", "--replace")
    for name in TABLES:
        path = whole / f"{name}.parquet"
        markhive("export", root / "real", "s", f"--{name}", path)
        rows = pq.read_table(path)
        pq.write_table(rows.drop_columns("p").append_column("p", rows["p"].cast("float32")), path, compression="zstd")


def load(markhive: Markhive, folder: Path) -> list[str]:
    archive = folder / "compression"
    shutil.rmtree(archive, ignore_errors=True)
    files = [part for name in TABLES for part in (f"--{name}", folder / f"{name}.parquet")]
    for form in FORMS[:2]:
        markhive("import", archive, form, *files)
    seconds = [
        markhive.seconds("compact", archive, "compressed", "--compress"),
        markhive.seconds("compact", archive, "plain", "--epsilon", EPSILON, "--into", "lossy"),
    ]
    info = {stream["name"]: stream for stream in markhive.lines("info", archive, "--format", "jsonl")}
    parquet, steps = sum((folder / f"{name}.parquet").stat().st_size for name in TABLES), info["plain"]["steps"]
    sizes = [f"{info[form]['bytes'] / steps:.1f} ({parquet / info[form]['bytes']:.2f}x)" for form in FORMS]
    return [folder.name, f"{steps:,}", f"{parquet / steps:.1f}", *sizes, *(f"{s:.2f} s" for s in seconds)]


def query(markhive: Markhive, folder: Path, pattern: str, faults: list[str]) -> list[str]:
    archive, found, first, again = folder / "compression", {}, [], []
    for form in FORMS:
        asked, output = ("match", archive, form, pattern, "--min-p", str(markov.MIN_P)), folder / "found.parquet"
        first.append(markhive.seconds(*asked, "--output", output))
        found[form] = pd.read_parquet(output).astype({"entity": str})
        again.append(markhive.lines("bench", *asked, "--plan", "auto")[0]["seconds"])
    if not found["plain"].equals(found["compressed"]):
        faults.append(f"{folder.name}, `{pattern}`: the compressed stream's answer differs")
    both = found["plain"].merge(found["lossy"], on=["entity", "time"], how="left", suffixes=("", "_lossy"))
    if outside := (~both["p"].between(both["lower"], both["upper"])).sum():
        faults.append(f"{folder.name}, `{pattern}`: {outside} answers are outside their bounds, or left out")
    widths = found["lossy"]["upper"] - found["lossy"]["lower"]
    return [
        folder.name,
        f"`{pattern}`",
        *(" / ".join(f"{seconds * 1e3:.1f}" for seconds in times) for times in (first, again)),
        f"{len(both):,} / {len(widths):,}",
        f"{widths.median():.4f} / {widths.max():.4f}" if len(widths) else "",
    ]


def main() -> int:
    markhive, root = prepare(__doc__, "compression", lambda root, scale, seed: markov.make(root, scale / 5, seed))
    folders = [root / name for name in WORKLOADS]
    if (data := Path(os.environ.get("MARKHIVE_DATA", "")) / "sleep-hmm").is_dir():
        write_real(markhive, data, root)
        folders += sorted(root.glob("real, *"))
    print_table(
        f"Bytes a step with indexes, and how many times smaller than Parquet (--epsilon {EPSILON})",
        ["data", "steps", "Parquet", *FORMS, "--compress takes", "--epsilon takes"],
        (load(markhive, folder) for folder in folders),
    )
    faults: list[str] = []
    jobs = [(folder, p) for folder in folders for p in json.loads((folder / "patterns.json").read_text()).values()]
    print_table(
        f"match --min-p {markov.MIN_P}, in ms: {' / '.join(FORMS)}",
        ["data", "pattern", "a whole process", "repeated", "rows: exact / lossy", "upper - lower: median / most"],
        (query(markhive, folder, pattern, faults) for folder, pattern in jobs),
    )
    return verdict(faults)


if __name__ == "__main__":
    sys.exit(main())
