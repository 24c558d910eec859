"""Seeded random pattern queries over the workloads of markov.py, and the streams to ask them of."""

from __future__ import annotations

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import Markhive

THRESHOLDS = (0, 0.001, 0.01, 0.1, 0.3, 0.5, 0.9)


def import_stream(markhive: Markhive, folder: Path, archive: Path) -> None:
    """Stores a workload as the stream `s`."""
    files = ("--marginals", folder / "marginals.parquet", "--transitions", folder / "transitions.parquet")
    markhive("import", archive, "s", *files, "--replace")


def imported(markhive: Markhive, folder: Path) -> Path:
    """An archive that holds the workload as the stream `s`. It is kept until the program changes."""
    archive = folder / "queries.hive"
    if not archive.exists() or archive.stat().st_mtime < markhive.program.stat().st_mtime:
        import_stream(markhive, folder, archive)
    return archive


@dataclass
class Query:
    kind: str
    pattern: str
    options: list[str]


class Drawer:
    """Draws patterns along the moves that a workload's model allows, so that most can match."""

    def __init__(self, folder: Path, rng: random.Random) -> None:
        model = json.loads((folder / "model.json").read_text())
        readings = pq.read_table(folder / "readings.parquet", columns=["entity", "time"])
        self.entities, self.steps = (pc.max(column).as_py() + 1 for column in readings.columns)
        self.states: list[str] = model["states"]
        self.rows = dict(zip(self.states, model["transition"]))
        self.rng = rng
        self.kinds: dict[str, Callable[[], str]] = {
            "short": lambda: " ".join(self.walk(rng.randint(1, 3))),
            "long": self.long,
            "sets": self.sets,
            "loop": self.loop,
            "counter": self.counter,
        }

    def other_after(self, state: str) -> str:
        # The root evens the odds, so that rare moves are drawn too.
        weights = [0 if to == state else p**0.5 for to, p in zip(self.states, self.rows[state])]
        return self.rng.choices(self.states, weights)[0]

    def walk(self, length: int) -> list[str]:
        """States that can follow one another, with no stay."""
        states = [self.rng.choice(self.states)]
        while len(states) < length:
            states.append(self.other_after(states[-1]))
        return states

    def long(self) -> str:
        return " ".join(state for state in self.walk(self.rng.randint(3, 5)) for _ in range(self.rng.randint(1, 3)))

    def sets(self) -> str:
        def widened(state: str) -> str:
            return f"[{' '.join(sorted({state, self.other_after(state), self.other_after(state)}))}]"

        a, b, c = self.walk(3)
        forms = (f"{widened(a)} {b}", f"{a} {widened(b)} {widened(c)}", f"[^{a}] {a} {b}", f"({a} {b} | {b} {c})")
        return self.rng.choice(forms)

    def loop(self) -> str:
        a, b, c, d = self.walk(4)
        return self.rng.choice((f"{a} {b}+ {c}", f"{a} [{b} {c}]+ {d}", f"{a} [^{b}]* {c} {d}", f"{a} {b} .* {d}"))

    def counter(self) -> str:
        a, b, c = self.walk(3)
        many, few = self.rng.randint(3, 30), self.rng.randint(2, 5)
        forms = (
            f"{a} {b}{{{many}}}",
            f"{a}{{{few},{few + many}}} {b}",
            f"{a} .{{0,{few}}} {c}",
            f"{a} {b}{{1,{few}}} {c}",
        )
        return self.rng.choice(forms)

    def query(self) -> Query:
        rng, kind = self.rng, self.rng.choice(list(self.kinds))
        options = ["--min-p", str(rng.choice(THRESHOLDS))]
        if rng.random() < 0.2:
            options += ["--top", str(rng.choice((1, 10, 100, 1000)))]
        if rng.random() < 0.3:
            length = max(1, int(self.steps * rng.choice((0.001, 0.01, 0.1, 0.5))))
            since = rng.randrange(self.steps - length)
            options += ["--since", str(since), "--until", str(since + length)]
        if rng.random() < 0.15:
            options += ["--entity", str(rng.randrange(self.entities))]
        return Query(kind, self.kinds[kind](), options)
