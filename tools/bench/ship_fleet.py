"""A portal and its nodes, as real processes in one directory."""

from __future__ import annotations

import csv
import random
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

from bad_link import BadLink
from harness import Markhive
from ship_audit import QUERIES, Evidence, Row

START = datetime(2026, 3, 2, tzinfo=UTC)
# The share of a source's rows that each query takes.
SHARES = {"alarms": 0.04, "readings": 0.36, "chatter": 0.6}


class Process:
    """A command that runs until it is killed. All that it says goes to a log."""

    def __init__(self, log: Path, *command: str | Path) -> None:
        self.command, self.log = command, log
        self.running: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            self.running = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log)
        return self.running

    def kill(self) -> bool:
        """Whether it was still running."""
        running, self.running = self.running, None
        if running is None:
            return False
        was_running = running.poll() is None
        running.kill()
        running.communicate()
        return was_running

    def last_words(self) -> str:
        return f"{self.log.name}: {self.log.read_text()[-500:].strip()}"


class Portal:
    def __init__(self, markhive: Markhive, folder: Path, links: list[BadLink]) -> None:
        self.markhive, self.archive, self.links = markhive, folder / "portal.hive", links
        self.process = Process(folder / "serve.log", markhive.program, "serve", self.archive, "--receive")
        self.seen: dict[tuple[str, int], int] = {}
        self.looks = 0
        for name, query in QUERIES.items():
            select = f"SELECT time, id, score, payload FROM sensor WHERE kind = '{name}' EVERY 1s"
            clauses = f"BUFFER IN {name} PRIORITY {query.priority} {query.delivery}"
            markhive("portal", "add-query", self.archive, f"{select} {clauses}")

    def start(self) -> None:
        printed = self.process.start().stdout
        assert printed is not None
        port = urlsplit(printed.readline().decode()).port
        if port is None:
            raise SystemExit(self.process.last_words())
        for link in self.links:
            link.target = port

    def kill(self) -> bool:
        # Another program may take its port.
        for link in self.links:
            link.target = None
        return self.process.kill()

    def select(self, columns: str) -> list[list[str]]:
        """From one snapshot of all the streams."""
        query = " UNION ALL ".join(f"SELECT node, '{name}' AS buffer, {columns} FROM {name}" for name in QUERIES)
        return list(csv.reader(self.markhive("sql", self.archive, "-c", query, "--format", "csv").splitlines()[1:]))

    def look(self) -> None:
        self.looks += 1
        for node, _, number in self.select("id"):
            self.seen.setdefault((node, int(number)), self.looks)

    def evidence(self, nodes: list[Node]) -> Evidence:
        self.look()
        cells = self.select("id, time, score, payload")
        arrived = [Row(node, name, int(n), time, int(score), text) for node, name, n, time, score, text in cells]
        lines = self.markhive.lines("portal", "nodes", self.archive, "--buffers", "--format", "jsonl")
        evicted, received = ({(it["node"], it["buffer"]): it[key] for it in lines} for key in ("evicted", "received"))
        return Evidence([row for node in nodes for row in node.produced], arrived, self.seen, evicted, received)


class Node:
    def __init__(self, name: str, portal: Portal, link: BadLink, seed: str, *flags: str) -> None:
        folder, program = portal.archive.parent, portal.markhive.program
        self.name, self.link, self.random = name, link, random.Random(seed)
        self.archive, self.source, token = (folder / f"{name}.{end}" for end in ("hive", "csv", "token"))
        self.produced: list[Row] = []
        self.lines = 0
        self.source.write_text("time,id,kind,score,payload\n")
        token.write_text(portal.markhive("portal", "add-node", portal.archive, name))
        self.watch = ("watch", "--archive", str(self.archive), "--source", f"sensor={self.source}")
        self.ship = ("ship", str(self.archive), link.url, "--token-file", str(token), *flags)
        self.watching = Process(folder / f"{name}-watch.log", program, *self.watch, "--follow")
        self.following = Process(folder / f"{name}-ship.log", program, *self.ship, "--follow")
        self.shipping = Process(folder / f"{name}-ship.log", program, *self.ship)

    def produce(self, count: int) -> None:
        """Adds rows to the source, a second apart. One more that no query takes ends the last second."""
        with self.source.open("a") as source:
            for kind in [*self.random.choices(list(SHARES), list(SHARES.values()), k=count), "none"]:
                time = f"{START + timedelta(seconds=self.lines):%Y-%m-%dT%H:%M:%SZ}"
                score, payload = self.random.randrange(10**6), f"x{self.random.getrandbits(128):032x}"
                source.write(f"{time},{self.lines},{kind},{score},{payload}\n")
                if kind in SHARES:
                    self.produced.append(Row(self.name, kind, self.lines, time, score, payload))
                self.lines += 1

    def stop(self) -> None:
        for process in (self.watching, self.following, self.shipping):
            process.kill()
