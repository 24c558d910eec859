#!/usr/bin/env python3
"""Times the timeline's zooms on one entity of 100M steps at scale 1, and checks 32 clients' answers during appends.

Drawing is timed too, if `npm ci` has been run in tools/server/web.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import Markhive, prepare, print_table, verdict

STATES = ["wake", "n1", "n2", "n3", "rem"]
POINTS, CLIENTS, APPENDS, RUNS = 1500, 32, 20, 15
WEB = Path(__file__).parent.parent / "server/web"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def write_readings(path: Path, rng: np.random.Generator, entity: str, first: int, steps: int) -> None:
    """Stays of about ten minutes, of which seven readings in ten name the right state."""
    stays = rng.geometric(1 / 600, steps // 300 + 100)
    truth = np.repeat(rng.integers(0, 5, stays.size, np.int8), stays)[:steps]
    seen = np.where(rng.integers(0, 8, truth.size, np.int8) < 5, truth, rng.integers(0, 5, truth.size, np.int8))
    entities = pa.DictionaryArray.from_arrays(np.zeros(seen.size, np.int8), [entity])
    times, symbols = np.arange(first, first + seen.size), pa.DictionaryArray.from_arrays(seen, STATES)
    pq.write_table(pa.table({"entity": entities, "time": times, "seen": symbols}), path)


def make(root: Path, scale: float, seed: int) -> None:
    root.mkdir(parents=True, exist_ok=True)
    write_readings(root / "readings.parquet", np.random.default_rng(seed), "ada", 0, round(1e8 * scale))
    emission = {"type": "categorical", "column": "seen", "symbols": STATES, "p": (0.075 + 0.625 * np.eye(5)).tolist()}
    moves = (1 + 2995 * np.eye(5)) / 3000
    model = {"states": STATES, "initial": [0.2] * 5, "transition": moves.tolist(), "emissions": [emission]}
    (root / "model.json").write_text(json.dumps(model))


def timeline(url: str, **keys: Any) -> bytes:
    body = json.dumps({"stream": "s", "entity": "ada", "points": POINTS, "format": "arrow", **keys})
    with DIRECT.open(url.replace("/?", "/api/timeline?"), body.encode()) as response:
        answer: bytes = response.read()
    return answer


def zooms(url: str, steps: int, rng: np.random.Generator) -> list[str]:
    table, faults, length = [], [], steps
    while length >= 100:
        seconds, most = [], 0
        for since in rng.integers(0, steps - length + 1, RUNS).tolist():
            start = time.perf_counter()
            answer = timeline(url, since=since, until=since + length)
            seconds.append(time.perf_counter() - start)
            most = max(most, len(pa.ipc.open_stream(answer).read_all()["start"].unique()))
        faults += [f"{length} steps gave {most} points"] * (most > POINTS)
        table.append([f"{length:,}", f"{most:,}", *(f"{1000 * of(seconds):.1f}" for of in (statistics.median, max))])
        length //= 4
    print_table(f"/api/timeline on {steps:,} steps", ["Steps in view", "Points", "Median, ms", "Longest, ms"], table)
    return faults


def crowd(markhive: Markhive, root: Path, url: str, steps: int, rng: np.random.Generator) -> list[str]:
    """Each client's view must stay what the command gave before the appends, which are to another entity."""
    views = [sorted(rng.integers(0, steps, 2).tolist()) for _ in range(CLIENTS)]
    command = ["timeline", str(root / "archive"), "s", "--entity", "ada", "--points", str(POINTS), "--format", "csv"]
    expected = [markhive(*command, "--since", str(since), "--until", str(until)).encode() for since, until in views]
    is_done = threading.Event()

    def ask(client: int) -> list[bool]:
        answers: list[bool] = []
        while not is_done.is_set():
            answers.append(
                timeline(url, since=views[client][0], until=views[client][1], format="csv") == expected[client]
            )
        return answers

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(ask, client) for client in range(CLIENTS)]
        try:
            for append in range(APPENDS):
                write_readings(root / "more.parquet", rng, "bob", append * 10_000, 10_000)
                infer(markhive, root, "more.parquet", "--append")
        finally:
            is_done.set()
    answers = [is_right for client in clients for is_right in client.result()]
    print(f"\n{CLIENTS} clients got {sum(answers)} right answers of {len(answers)}, during {APPENDS} appends.")
    return [] if all(answers) else ["an answer changed during the appends"]


def infer(markhive: Markhive, root: Path, readings: str, mode: str) -> None:
    markhive("infer", root / "archive", "s", "--from", root / readings, "--model", root / "model.json", mode)


def main() -> int:
    markhive, root = prepare(__doc__, "timeline", make)
    infer(markhive, root, "readings.parquet", "--replace")
    steps, rng = pq.read_metadata(root / "readings.parquet").num_rows, np.random.default_rng(0)
    if (WEB / "node_modules").exists():
        zoom = ["npm", "run", "--silent", "zoom", "--", str((root / "archive").resolve()), "--stream", "s"]
        subprocess.run(zoom, cwd=WEB, env=os.environ | {"MARKHIVE": str(markhive.program.resolve())}, check=True)
    with subprocess.Popen([markhive.program, "serve", root / "archive"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            faults = zooms(url, steps, rng) + crowd(markhive, root, url, steps, rng)
        finally:
            server.terminate()
    markhive("drop", root / "archive", "s")
    return verdict(faults)


if __name__ == "__main__":
    sys.exit(main())
