#!/usr/bin/env python3
"""Compares `markhive ship` with first-in-first-out on a thin link, and measures a short contact and a node's heap."""

from __future__ import annotations

import contextlib
import io
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from bad_link import CHUNK, BadLink
from harness import Markhive, prepare, print_table
from ship_fleet import Process

ROUNDS = 10
SELECT = "SELECT time, x, y, speed FROM gps"
SPEEDING = "speed > speed_limit + 15"
BY_VALUE = [
    f"{SELECT} WHERE {SPEEDING} EVERY 5s BUFFER IN fast PRIORITY 2 DELIVERY ORDER BY speed - speed_limit DESC",
    f"{SELECT} WHERE NOT ({SPEEDING}) EVERY 5s BUFFER IN trace DELIVERY ORDER BY COARSE TO FINE",
]
OLDEST_FIRST = [f"{SELECT} EVERY 5s BUFFER IN trace"]
SUMMARY = "SUMMARIZE AS (SELECT floor(x / 20000) AS i, floor(y / 20000) AS j, count(*) AS n FROM trace GROUP BY i, j)"
CONTACT_SECONDS = 2
LEAST_SHARE = 0.8
MOST_HEAP = 64 << 20


def drive(rng: np.random.Generator, seconds: int) -> pd.DataFrame:
    """A car's position in metres and speed in km/h, each second. It turns now and then, and sometimes speeds."""
    limit = np.repeat(rng.choice([30, 50, 80], seconds // 300 + 1), 300)[:seconds]
    speed = np.abs(limit - 5 + np.convolve(rng.normal(0, 10 / 30**0.5, seconds), np.ones(30), "same"))
    heading = np.cumsum(rng.normal(0, 0.02, seconds) + (rng.random(seconds) < 0.01) * rng.normal(0, 1.5, seconds))
    x, y = (np.cumsum(speed / 3.6 * part(heading)).round(1) for part in (np.cos, np.sin))
    times = pd.date_range("2026-03-02", periods=seconds, freq="s", tz="UTC")
    return pd.DataFrame({"time": times, "x": x, "y": y, "speed": speed.round(1), "speed_limit": limit})


def make(root: Path, scale: float, seed: int) -> None:
    root.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    drive(rng, 200_000).to_parquet(root / "drive.parquet")
    drive(rng, int(5_000_000 * scale)).to_csv(root / "long.csv", index=False)


class Meter(BadLink):
    """Carries so many bytes in all, until a deadline, and keeps each connection's requests."""

    def __init__(self) -> None:
        self.budget, self.deadline, self.carried = float("inf"), float("inf"), 0
        self.requests: list[bytearray] = []
        super().__init__(0)

    def _carry(self, source: socket.socket, sink: socket.socket, is_request: bool) -> None:
        kept, due = bytearray(), 0.0
        if is_request:
            self.requests.append(kept)
        with contextlib.suppress(OSError):
            while chunk := source.recv(CHUNK):
                # A sleep that overran is made up for, but an idle link saves nothing up.
                due = max(due, time.monotonic() - 0.005) + len(chunk) / self.rate
                time.sleep(max(0, due - time.monotonic()))
                if self.carried + len(chunk) > self.budget or time.monotonic() > self.deadline:
                    break
                self.carried += len(chunk)
                kept += chunk
                sink.sendall(chunk)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def row_bytes(self) -> tuple[int, int]:
        """Of the bodies of uploads, and of those that were whole. The portal keeps the start of a cut one."""
        total = whole = 0
        for stream in map(bytes, self.requests):
            while b"\r\n\r\n" in stream:
                head, stream = stream.split(b"\r\n\r\n", 1)
                length = int(re.findall(rb"content-length: (\d+)", head)[0])
                if head.startswith(b"POST /ship/rows"):
                    total, whole = total + len(stream[:length]), whole + length * (len(stream) >= length)
                stream = stream[length:]
        return total, whole


class Site:
    """A portal, a link and a node."""

    def __init__(self, markhive: Markhive, folder: Path, queries: Sequence[str]) -> None:
        self.markhive, self.folder, self.link = markhive, folder, Meter()
        self.portal, self.node, token = folder / "portal.hive", folder / "node.hive", folder / "token"
        markhive("portal", "add-query", self.portal, ";".join(queries))
        token.write_text(markhive("portal", "add-node", self.portal, "car"))
        self.ship: list[str | Path] = [markhive.program, "ship", self.node, self.link.url, "--token-file", token]

    def contact(self, *flags: str) -> None:
        subprocess.run([*self.ship, *flags], capture_output=True, check=False)

    def record(self, rows: pd.DataFrame) -> None:
        rows.to_parquet(self.folder / "gps.parquet", index=False)
        self.markhive("ingest", self.node, "gps", self.folder / "gps.parquet", "--append")

    def arrived(self) -> pd.DataFrame:
        streams = [it["name"] for it in self.markhive.lines("info", self.portal, "--format", "jsonl")]
        query = " UNION ALL ".join(f"SELECT time, x, y FROM {stream}" for stream in streams) + " ORDER BY time"
        text = self.markhive("sql", self.portal, "-c", query, "--format", "csv")
        return pd.read_csv(io.StringIO(text), parse_dates=["time"])


@contextlib.contextmanager
def site(markhive: Markhive, root: Path, queries: Sequence[str]) -> Iterator[Site]:
    with tempfile.TemporaryDirectory(dir=root) as folder:
        made = Site(markhive, Path(folder), queries)
        server = Process(made.folder / "serve.log", markhive.program, "serve", made.portal, "--receive")
        try:
            printed = server.start().stdout
            assert printed is not None
            made.link.target = urlsplit(printed.readline().decode()).port
            made.contact()
            made.link.carried, made.link.requests = 0, []
            yield made
        finally:
            server.kill()


def thin_link(markhive: Markhive, root: Path, rows: pd.DataFrame) -> list[str]:
    with site(markhive, root, OLDEST_FIRST) as whole:
        whole.record(rows)
        whole.contact()
        needed = whole.link.carried
        assert len(whole.arrived()) == len(rows)
    each, seconds = needed // 10 // ROUNDS, (rows.time - rows.time[0]).dt.total_seconds()
    top = rows.time[rows.speed > rows.speed_limit + 15]
    table, figures = [], []
    for name, queries, flags in [
        ("PRIORITY, and COARSE TO FINE", BY_VALUE, []),
        ("first in, first out", OLDEST_FIRST, []),
        ("the same, keeping only the newest rows", OLDEST_FIRST, ["--buffer-size", str(2 * each)]),
    ]:
        with site(markhive, root, queries) as it:
            for part in np.array_split(np.arange(len(rows)), ROUNDS):
                it.record(rows.iloc[part])
                it.link.budget = it.link.carried + each
                it.contact(*flags)
            got = it.arrived()
        at = (got.time - rows.time[0]).dt.total_seconds()
        error = np.hypot(*(np.interp(seconds, at, got[axis]) - rows[axis] for axis in "xy"))
        share, rms = top.isin(got.time).mean(), float(np.sqrt(np.mean(error**2)))
        figures.append((share, rms))
        table.append(
            [name, f"{it.link.carried:,}", f"{len(got):,}", f"{share:.1%}", f"{rms:,.0f}", f"{error.max():,.0f}"]
        )
    title = f"A tenth of {needed:,} bytes, in {ROUNDS} contacts: {len(rows):,} rows, {len(top):,} of top priority"
    header = ["Order", "Bytes", "Rows", "Top priority delivered", "RMS error of the trace, m", "Largest, m"]
    print_table(title, header, table)
    is_best = all(figures[0][0] > share and figures[0][1] < rms for share, rms in figures[1:])
    return [] if is_best else ["First in, first out did as well."]


def short_contacts(markhive: Markhive, root: Path, rows: pd.DataFrame) -> list[str]:
    """`ship --follow` is trying already when the link comes up."""
    table, faults = [], []
    for name, queries in [("no", BY_VALUE), ("yes", [BY_VALUE[0], f"{BY_VALUE[1]} {SUMMARY}"])]:
        for kilobits in (64, 512, 4096):
            with site(markhive, root, queries) as it:
                it.record(rows)
                it.link.is_up, it.link.rate = False, kilobits * 125
                it.contact()
                node = Process(it.folder / "ship.log", *it.ship, "--follow")
                try:
                    node.start()
                    time.sleep(1)
                    it.link.deadline, it.link.is_up = time.monotonic() + CONTACT_SECONDS, True
                    time.sleep(CONTACT_SECONDS + 0.2)
                finally:
                    node.kill()
                stored = markhive.lines("portal", "nodes", it.portal, "--format", "jsonl")[0]["received"]
            carried = it.link.carried
            share, whole = (count / max(carried, 1) for count in it.link.row_bytes())
            used = carried / it.link.rate / CONTACT_SECONDS
            table.append(
                [f"{kilobits:,}", name, f"{carried:,}", f"{share:.1%}", f"{whole:.1%}", f"{used:.0%}", f"{stored:,}"]
            )
            if share < LEAST_SHARE:
                faults.append(f"Only {share:.0%} of a contact at {kilobits} kbit/s was rows.")
    header = ["kbit/s", "Summary", "Bytes, both ways", "On rows", "On whole batches", "Link in use", "Rows stored"]
    print_table(f"A contact of {CONTACT_SECONDS} seconds", header, table)
    return faults


def peak_heap(folder: Path, command: Sequence[str | Path]) -> float:
    subprocess.run(["heaptrack", "-o", folder / "heap", *command], capture_output=True, check=True)
    (trace,) = folder.glob("heap.*")
    report = subprocess.run(["heaptrack_print", trace], capture_output=True, text=True, check=True).stdout
    trace.unlink()
    number, unit = re.findall(r"peak heap memory consumption: ([\d.]+)(\w)", report)[0]
    return float(number) * 1000.0 ** "BKMG".index(unit)


def heap(markhive: Markhive, root: Path) -> list[str]:
    if not shutil.which("heaptrack"):
        return ["The heap was not measured: install heaptrack."]
    queries = [BY_VALUE[0], f"{BY_VALUE[1]} {SUMMARY}", "SELECT avg(speed) AS mean FROM gps EVERY 1m BUFFER IN minutes"]
    peaks = {}
    with site(markhive, root, queries) as it:
        watch = ["watch", "--archive", str(it.node), "--source", f"gps={root / 'long.csv'}"]
        peaks["`watch`, storing the rows and running the queries"] = peak_heap(it.folder, [markhive.program, *watch])
        markhive("portal", "add-query", it.portal, f"{SELECT} WHERE speed < 20 BUFFER IN slow DELIVERY ORDER BY x")
        peaks["`ship`, running a one-off query and sending all"] = peak_heap(it.folder, it.ship)
        status = markhive.lines("portal", "nodes", it.portal, "--format", "jsonl")[0]
    title = f"Peak heap, with {status['received']:,} rows delivered and {status['evicted']:,} evicted"
    print_table(title, ["Process", "MiB"], [[name, f"{peak / 2**20:.1f}"] for name, peak in peaks.items()])
    return [f"{name} took over 64 MiB." for name, peak in peaks.items() if peak > MOST_HEAP]


def main() -> int:
    markhive, root = prepare(__doc__, "shipping", make)
    rows = pd.read_parquet(root / "drive.parquet")
    faults = [*thin_link(markhive, root, rows), *short_contacts(markhive, root, rows), *heap(markhive, root)]
    print("", *faults or ["Every target is met."], sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
