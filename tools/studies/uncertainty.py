#!/usr/bin/env python3
"""Computes the tables and the plot of docs/why.md.

    uncertainty.py MARKHIVE [--data DIRECTORY] [--check]

It fits models on real labelled data, infers the held-out parts, and scores each way of answering a pattern query
against the labels. It rewrites the page's tables and its plot, or with --check fails if they are out of date.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import calibration
from held_out import METHODS, TRUTH, Hive, Study, home, sleep

DOCS = Path(__file__).resolve().parents[2] / "docs"
# For each row that either has: the probability given, and 1 or 0 for what happened.
Forecasts = list[tuple[float, float]]


@dataclass
class Scores:
    """One method's answers to one pattern."""

    steps: Forecasts
    windows: Forecasts


def answers(hive: Hive, streams: list[str], pattern: str, per: str | None) -> dict[tuple[str, str], float]:
    options, time, p = (("--per", per), "start", "p_any") if per else ((), "time", "p")
    rows = (row for stream in streams for row in hive.rows("match", stream, pattern, "--min-p", "0", *options))
    return {(row["entity"], row[time]): float(row[p]) for row in rows}


def score(hive: Hive, study: Study, pattern: str) -> list[Scores]:
    def forecasts(per: str | None) -> list[Forecasts]:
        truth, *methods = (answers(hive, study.streams(name), pattern, per) for name in (TRUTH, *METHODS))
        return [[(given.get(key, 0), truth.get(key, 0)) for key in sorted(given | truth)] for given in methods]

    return list(map(Scores, forecasts(None), forecasts(study.window)))


def squared_error(forecasts: Forecasts) -> float:
    return sum((p - happened) ** 2 for p, happened in forecasts)


def error_cells(methods: list[Forecasts]) -> list[str]:
    errors = [squared_error(forecasts) for forecasts in methods]
    least = round(min(errors), 1)
    cells = [f"**{least}**" if round(error, 1) == least else f"{error:.1f}" for error in errors]
    return [*cells, f"{errors[0] / errors[1] - 1:+z.0%}"]


def precision_and_recall(forecasts: Forecasts) -> str:
    reported = [happened for p, happened in forecasts if p >= 0.5]
    precision = f"{sum(reported) / len(reported):.2f}" if reported else "none"
    return f"{precision} / {sum(reported) / sum(happened for _, happened in forecasts):.2f}"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (header, *rows)]
    return "".join([lines[0], f"|---|---{'|--:' * (len(header) - 2)}|\n", *lines[1:]])


def tables(scored: dict[tuple[str, str], list[Scores]]) -> dict[str, str]:
    """The page's tables, by the names in its comments."""
    steps, windows, alarms, counts = [], [], [], []
    shown = None
    for (title, pattern), methods in scored.items():
        name, shown = ["" if title == shown else title, f"`{pattern}`"], title
        steps.append([*name, *error_cells([method.steps for method in methods])])
        windows.append([*name, *error_cells([method.windows for method in methods])])
        alarms.append([*name, *(precision_and_recall(method.windows) for method in methods)])
        expected = (f"{sum(p for p, _ in method.steps):,.0f}" for method in methods)
        counts.append([*name, f"{sum(happened for _, happened in methods[0].steps):,.0f}", *expected])
    errors = ["Data", "Pattern", *METHODS.values(), "Exact against best path"]
    return {
        "steps": table(errors, steps),
        "windows": table(errors, windows),
        "alarms": table(["Data", "Pattern", *METHODS.values()], alarms),
        "counts": table(["Data", "Pattern", "True", *METHODS.values()], counts),
    }


def compute(program: Path, data: Path) -> dict[Path, str]:
    """The new text of each file."""
    scored: dict[tuple[str, str], list[Scores]] = {}
    panels = {}
    for prepare in (sleep, partial(home, reading="last-fired"), partial(home, reading="changed")):
        with tempfile.TemporaryDirectory() as folder:
            hive = Hive(program, Path(folder))
            study = prepare(hive, data)
            own = {(study.title, pattern): score(hive, study, pattern) for pattern in study.patterns}
        scored |= own
        panels[study.title] = {
            title: [forecast for scores in own.values() for forecast in scores[method].windows]
            for method, title in enumerate(METHODS.values())
        }
    page = (DOCS / "why.md").read_text()
    for name, text in tables(scored).items():
        page = re.sub(rf"(?<=<!-- {name} -->\n\n)(\|.*\n)+", text, page)
    return {DOCS / "why.md": page, DOCS / "calibration.svg": calibration.plot(panels)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("markhive", type=Path)
    parser.add_argument("--data", type=Path, default=os.environ.get("MARKHIVE_DATA"), help="default: $MARKHIVE_DATA")
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if the page is out of date")
    args = parser.parse_args()
    if args.data is None:
        parser.error("give --data, or set MARKHIVE_DATA")
    for path, text in compute(args.markhive.resolve(), args.data.resolve()).items():
        if not args.check:
            path.write_text(text)
        elif path.read_text() != text:
            sys.exit(f"{path} is out of date; run this script without --check")
    return 0


if __name__ == "__main__":
    sys.exit(main())
