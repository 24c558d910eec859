"""What the comparisons share: their arguments, the program under test, and their tables."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Markhive:
    program: Path

    def __call__(self, *arguments: str | Path) -> str:
        done = subprocess.run([self.program, *arguments], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return done.stdout

    def lines(self, *arguments: str | Path) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self(*arguments).splitlines()]

    def seconds(self, *arguments: str | Path) -> float:
        """The wall time of one whole process."""
        start = time.perf_counter()
        self(*arguments)
        return time.perf_counter() - start


def ring(markhive: Markhive, output: Path, *numbers: int | str) -> None:
    """Runs datasets/examples/ring.rs, which is built beside the program."""
    with output.open("wb") as out:
        subprocess.run([markhive.program.parent / "examples/ring", *map(str, numbers)], stdout=out, check=True)


def resident_bytes(process: int) -> int:
    """Mapped files included. Linux only."""
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n## {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def prepare(
    description: str, name: str, make: Callable[[Path, float, int], None], parser: argparse.ArgumentParser | None = None
) -> tuple[Markhive, Path]:
    """Reads the arguments, and gives the program and the folder of inputs, which are made if they are not there.

    A script with options of its own passes their `parser`, and then parses with it again.
    """
    parser = parser or argparse.ArgumentParser(description=description)
    parser.add_argument("--markhive", type=Path, required=True, help="the program")
    parser.add_argument("--dir", type=Path, required=True, help="where the inputs are made, and kept for next time")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    markhive, root = Markhive(args.markhive), args.dir / f"{name}-scale-{args.scale:g}-seed-{args.seed}"
    if not (root / "made").exists():
        print(f"making the inputs in {root}", file=sys.stderr)
        make(root, args.scale, args.seed)
        (root / "made").touch()
    print(f"Scale {args.scale:g}, seed {args.seed}, {os.cpu_count()} cores.")
    return markhive, root


def verdict(faults: Sequence[str]) -> int:
    print("", *faults or ["Every digest agrees."], sep="\n")
    return int(bool(faults))
