#!/usr/bin/env python3
"""Times counts, drawn paths, --across, joins and summaries on the workloads of markov.py, and prints the ratios.

Peers run warm, on every core, from arrays in memory. It exits with 1 if an answer differs from a peer's.
"""

from __future__ import annotations

import json
import math
import shutil
import sys
from functools import partial
from pathlib import Path

import markov
import numba
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from automaton import compile_dfa
from harness import Markhive, prepare, print_table, verdict

DRAWS = 1000
# Both sides keep every path that they draw, so many paths are drawn on fewer nights.
MOST_DRAWN_STEPS = 20_000_000
CROWD, CROWD_STEPS = 100_000, 10
# How many standard errors an estimate may be from the exact value.
ERRORS = 5


def make_crowd(path: Path, scale: float, seed: int) -> None:
    entity, step = np.indices((max(2, round(CROWD * scale)), CROWD_STEPS)).reshape(2, -1)
    present = np.random.default_rng(seed).beta(0.3, 3, len(step))
    pq.write_table(pa.table({"entity": entity, "time": step, "present": present, "absent": 1 - present}), path)


def make(root: Path, scale: float, seed: int) -> None:
    markov.make(root, scale, seed)
    make_crowd(root / "crowd.parquet", scale, seed)


def load(markhive: Markhive, root: Path) -> Path:
    archive = root / "markhive"
    shutil.rmtree(archive, ignore_errors=True)
    for name in ("sleep", "building"):
        files = ("--marginals", root / name / "marginals.parquet", "--transitions", root / name / "transitions.parquet")
        markhive("import", archive, name, *files)
    markhive("import", archive, "crowd", "--marginals", root / "crowd.parquet", "--independent")
    return archive


def states_of(folder: Path) -> list[str]:
    return list(json.loads((folder / "model.json").read_text())["states"])


def bench(markhive: Markhive, *query: str | Path, plan: str = "auto") -> markov.Result:
    return markhive.lines("bench", "match", *query, "--plan", plan)[0]


def sql(markhive: Markhive, archive: Path, query: str) -> list[markov.Result]:
    return markhive.lines("sql", archive, "-c", query, "--format", "jsonl")


def milliseconds(*seconds: float) -> list[str]:
    return [f"{value * 1e3:.2f}" for value in seconds]


def cumulative_rows(folder: Path, states: list[str]) -> np.ndarray:
    """By [entity, step, from, to]. Every row of a night's first step is its marginal."""
    first, offset, source, target, value = markov.load_arrays(folder, states)
    rows = np.zeros((len(offset) - 1, len(states), len(states)), np.float32)
    rows[np.repeat(np.arange(len(rows)), np.diff(offset)), source, target] = value
    nights = rows.reshape(len(first), -1, len(states), len(states))
    nights[:, 0] = first[:, None]
    sums = nights.cumsum(axis=-1)
    return np.asarray(sums / np.maximum(sums[..., -1:], np.float32(1e-30)))


@numba.njit(parallel=True)
def draw_and_count(rows, following, accepting):  # type: ignore[no-untyped-def]
    """Takes all of a night's paths a step at a time, with no branch and an inline generator."""
    nights, steps, count, _ = rows.shape
    matches = np.zeros((nights, DRAWS), np.int32)
    for night in numba.prange(nights):
        state, node = np.zeros(DRAWS, np.uint32), np.zeros(DRAWS, np.uint32)
        bits = np.uint64(night + 1) * np.uint64(0x9E3779B97F4A7C15)
        for step in range(steps):
            table = rows[night, step]
            for path in range(DRAWS):
                bits = bits * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                share, passed = np.float32(np.int32(bits >> np.uint64(40))) * np.float32(2.0**-24), 0
                for to in range(count - 1):
                    passed += table[state[path], to] <= share
                state[path] = passed
                node[path] = following[node[path], state[path]]
                matches[night, path] += accepting[node[path]]
    return matches


def time_counts(markhive: Markhive, archive: Path, folder: Path, faults: list[str]) -> list[list[str]]:
    states, table = states_of(folder), []
    rows = cumulative_rows(folder, states)
    for pattern in ("wake", *json.loads((folder / "patterns.json").read_text()).values()):
        peer, drawn = markov.timed(partial(draw_and_count, rows, *compile_dfa(pattern, states)))
        query = (archive, "sleep", pattern, "--counts")
        own = bench(markhive, *query)["seconds"]
        exact = sum(row["count"] * row["p"] for row in markhive.lines("match", *query, "--format", "jsonl"))
        estimate, error = drawn.mean(axis=1).sum(), math.sqrt(drawn.var(axis=1).sum() / DRAWS)
        if abs(exact - estimate) > ERRORS * error + 0.01:
            faults.append(f"--counts of {pattern}: the means sum to {exact}, but the loop's to {estimate}")
        table.append([f"`{pattern}`", *milliseconds(peer, own), f"{peer / own:.1f}x"])
    return table


def time_sampling(markhive: Markhive, archive: Path, folder: Path, paths: int, faults: list[str]) -> list[str]:
    """dynamax starts from the readings, and markhive from the stream that it inferred from them."""
    import jax
    from dynamax.hidden_markov_model import hmm_posterior_sample

    model, readings = json.loads((folder / "model.json").read_text()), pq.read_table(folder / "readings.parquet")
    readings = readings.slice(0, MOST_DRAWN_STEPS // paths)
    pq.write_table(readings, folder / "drawn.parquet")
    markhive("infer", archive, f"drawn{paths}", "--from", folder / "drawn.parquet", "--model", folder / "model.json")
    symbols = readings["symbol"].to_numpy().reshape(readings["entity"].to_numpy().max() + 1, -1)
    initial, transition = jax.numpy.array(model["initial"]), jax.numpy.array(model["transition"])
    log_emission = jax.numpy.log(np.array(model["emissions"][0]["p"]).T)

    def night(keys: jax.Array, row: jax.Array) -> jax.Array:
        return jax.vmap(lambda key: hmm_posterior_sample(key, initial, transition, log_emission[row])[1])(keys)

    sampler, keys = jax.jit(jax.vmap(night)), jax.random.split(jax.random.key(0), (len(symbols), paths))
    peer, drawn = markov.timed(lambda: np.asarray(sampler(keys, symbols)))
    source = f"sample_paths('drawn{paths}', {paths}, 0)"
    [own] = markhive.lines("bench", "sql", archive, "-c", f"select * from {source}")
    [found] = sql(markhive, archive, f"select count(*) as awake from {source} where state = 'wake'")
    awake = (drawn == model["states"].index("wake")).sum(axis=-1)
    error = math.sqrt(2 * awake.size * awake.var())
    if own["rows"] != drawn.size or abs(found["awake"] - awake.sum()) > ERRORS * error:
        faults.append(f"{source}: {found} of {own['rows']} steps, but dynamax has {awake.sum()} of {drawn.size}")
    return [str(paths), str(len(symbols)), *milliseconds(peer, own["seconds"]), f"{peer / own['seconds']:.1f}x"]


def convolve(chances: np.ndarray) -> np.ndarray:
    """The distribution of the number of successes, by a tree of FFTs that takes each level at once."""
    terms = np.stack([1 - chances, chances], axis=1)
    while len(terms) > 1:
        width = terms.shape[1]
        spectra = np.fft.rfft(np.vstack([terms, np.eye(len(terms) % 2, width)]), 2 * width)
        terms = np.fft.irfft(spectra[::2] * spectra[1::2])
    return np.asarray(terms[0])


def time_across(markhive: Markhive, archive: Path, faults: list[str]) -> list[str]:
    query = (archive, "crowd", "present present", "--per", "all")
    chances = np.array([row["p_any"] for row in markhive.lines("match", *query, "--format", "jsonl")])
    peer, expected = markov.timed(partial(convolve, chances))
    found = np.zeros_like(expected)
    for row in markhive.lines("match", *query, "--across", "--format", "jsonl"):
        found[row["count"]] = row["p"]
    if (difference := np.abs(found - expected).max()) > 1e-5:
        faults.append(f"--across differs from NumPy by {difference}")
    alone, whole = (bench(markhive, *query, *more)["seconds"] for more in ((), ("--across",)))
    return [f"{len(chances):,}", *milliseconds(peer, alone, whole), f"{(alone + peer) / whole:.1f}x"]


def rooms(folder: Path) -> tuple[str, str]:
    return "--group", "room=" + ",".join(state for state in states_of(folder) if state.startswith("r"))


def time_joins(markhive: Markhive, archive: Path, folder: Path) -> list[list[str]]:
    hall, room = json.loads((folder / "patterns.json").read_text())["enter"].split()
    alike = {
        f"{hall} ({room} & other:{room})": f"{hall} {room}",
        "(@room & =other){600}": "@room{600}",
        "@room & =other": "@room",
    }
    stream, first, table = (archive, "building"), (*rooms(folder), "--entity", "0"), []
    for joint, single in alike.items():
        join = bench(markhive, *stream, joint, *first, "--join", "other=1")
        scan = bench(markhive, *stream, single, *first, "--entity", "1", plan="scan")["seconds"]
        times = milliseconds(join["seconds"], scan)
        table.append([f"`{joint}`", f"`{single}`", str(join["rows"]), *times, f"{join['seconds'] / scan:.1f}"])
    return table


def time_alone(markhive: Markhive, archive: Path, building: Path) -> list[list[str]]:
    results = {}
    for table in ("summary('sleep')", "summary('building', entity => '0')", "longest_bout('sleep')"):
        [results[f"`{table}`"]] = markhive.lines("bench", "sql", archive, "-c", f"select * from {table}")
    pairs = (archive, "building", "(@room & =other){60}", *rooms(building), "--pairs")
    results["--pairs on building"] = bench(markhive, *pairs)
    return [[job, str(result["rows"]), *milliseconds(result["seconds"])] for job, result in results.items()]


def main() -> int:
    markhive, root = prepare(__doc__, "answers", make)
    archive, sleep, building = load(markhive, root), root / "sleep", root / "building"
    faults: list[str] = []
    header = ["Pattern", f"{DRAWS:,} paths a night in Numba, ms", "--counts, ms", "Ratio"]
    print_table("counts", header, time_counts(markhive, archive, sleep, faults))
    drawn = [time_sampling(markhive, archive, sleep, paths, faults) for paths in (1, 10, 100)]
    print_table("drawn paths", ["Paths", "Nights", "dynamax, ms", "sample_paths, ms", "Ratio"], drawn)
    header = ["Entities", "NumPy, given p_any, ms", "--per, ms", "--across, ms", "--per and NumPy, over --across"]
    print_table("across", header, [time_across(markhive, archive, faults)])
    header = ["Join", "Scan of both entities", "Rows", "Join, ms", "Scan, ms", "Cost in scans"]
    print_table("joins", header, time_joins(markhive, archive, building))
    print_table("with no peer", ["Job", "Rows", "ms"], time_alone(markhive, archive, building))
    return verdict(faults)


if __name__ == "__main__":
    sys.exit(main())
