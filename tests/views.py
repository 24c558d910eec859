#!/usr/bin/env python3
"""Checks model views against NumPy and SciPy, through the command, on seeded readings at Unix times.

The readings arrive in two parts, shuffled, and the views are made between them. So every answer is that of a view which
has followed an append.

    views.py MARKHIVE [--seed N]
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations_with_replacement, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import integrate, interpolate, optimize, spatial, stats

UNIX = 1_700_000_000
Function = Callable[..., Any]


class Checks:
    def __init__(self, program: Path, folder: Path, seed: int) -> None:
        self.program, self.folder, self.rng = program, folder, np.random.default_rng(seed)
        self.count, self.faults = 0, 0

    def run(self, command: str, *arguments: str | Path) -> str:
        words = [self.program, command, self.folder / "hive", *arguments]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{arguments}\n{done.stderr}")
        return done.stdout

    def file(self, **columns: Any) -> Path:
        path = self.folder / "rows.csv"
        rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in [columns, *rows]))
        return path

    def store(self, stream: str, views: dict[str, str], **columns: Any) -> None:
        """`time` is in Unix seconds, and by default counts the rows."""
        rows = len(next(iter(columns.values())))
        columns = {"time": UNIX + np.arange(rows), **columns}
        early, late = np.array_split(self.rng.permutation(rows), 2)

        def part(own: Any) -> Path:
            return self.file(**{name: np.asarray(column)[own] for name, column in columns.items()})

        self.run("ingest", stream, part(early), "--time-column", "time", "--time-format", "unix")
        self.run(
            "sql", "-c", ";".join(f"CREATE MODEL VIEW {name} AS {how} FROM {stream}" for name, how in views.items())
        )
        self.run("ingest", stream, part(late), "--append", "--time-format", "unix")

    def sql(self, query: str) -> Any:
        """Rows of numbers, with NaN for null."""
        lines = self.run("sql", "-c", query, "--format", "jsonl").splitlines()
        return np.array([list(json.loads(line).values()) for line in lines], dtype=float)

    def read(self, view: str, columns: str = "v", **points: Any) -> Any:
        path = self.file(place=np.arange(len(next(iter(points.values())))), **points)
        same = (f"m.{name} = {'to_timestamp(p.at)' if name == 'time' else 'p.' + name}" for name in points)
        path.write_text(path.read_text().replace("time", "at"))
        query = f"SELECT {columns} FROM '{path}' p LEFT JOIN {view} m ON {' AND '.join(same)} ORDER BY place"
        return self.sql(query).T.squeeze()

    def expect(self, what: str, found: Any, expected: Any, error: Any = 0.0) -> None:
        found, expected = np.ravel(found), np.ravel(expected)
        self.count += 1
        if found.shape != expected.shape or not found.size:
            fault = f"{found.size} numbers, and not {expected.size}"
        elif (wrong := ~np.isclose(found, expected, rtol=1e-9, atol=1e-9 + np.asarray(error), equal_nan=True)).any():
            fault = f"{found[wrong][:3]}, and not {expected[wrong][:3]}"
        else:
            return
        print(f"{what}: {fault}")
        self.faults += 1


def seconds(column: str) -> str:
    return f"date_part('epoch', \"{column}\") - {UNIX} AS {column}_seconds"


def area(function: Function, cuts: Sequence[float]) -> float:
    return float(sum(integrate.quad(function, a, b)[0] for a, b in pairwise(cuts)))


def design(degree: int, *variables: Any) -> Any:
    terms = (chosen for own in range(degree + 1) for chosen in combinations_with_replacement(variables, own))
    return np.stack([np.prod([np.ones_like(variables[0], float), *factors], axis=0) for factors in terms], axis=-1)


def least_squares(rows: Any, values: Any, at: Any) -> Any:
    """The fit at some rows of terms, its standard error there, and the noise."""
    coefficients, squares, rank, _ = np.linalg.lstsq(rows, values)
    noise = np.sqrt(squares[0] / (len(values) - rank))
    return np.array([at @ coefficients, noise * np.linalg.norm(at @ np.linalg.pinv(rows), axis=1), [noise] * len(at)])


def small_cases(c: Checks) -> None:
    c.store("three", {"line": "FIT v USING t DEGREE 1"}, t=[1, 2, 3], v=[5, 7, 9])
    c.expect("2t + 3", c.read("line", t=[0.5, 1, 1.5, 3]), [np.nan, 5, 6, 9])
    c.expect("2t + 3 = 5", c.sql("SELECT t FROM line WHERE v = 5"), [1])
    track = {"time": UNIX + np.array([0, 10, 110, 120]), "x": [0, 10, 110, 120], "y": [0, 5, 55, 60]}
    c.store("gps", {"track": "INTERPOLATE x, y USING time"}, **track)
    crossing = (
        f"SELECT {seconds('start')}, {seconds('end')} FROM track WHERE x BETWEEN 40 AND 80 AND y BETWEEN 25 AND 50"
    )
    c.expect("a rectangle in a gap", c.sql(crossing), [50, 80], 1e-6)


def interpolated_curves(c: Checks) -> None:
    t = c.rng.integers(1, 60, 700).cumsum() * 2
    v = 20 + c.rng.normal(0, 0.3, len(t)).cumsum()
    curves: dict[str, Function] = {
        "previous": interpolate.interp1d(t, v, "previous", bounds_error=False, fill_value=np.nan),
        "nearest": interpolate.interp1d(t, v, "nearest", bounds_error=False),
        "linear": partial(np.interp, xp=t, fp=v, left=np.nan, right=np.nan),
        "cubic": interpolate.PchipInterpolator(t, v, extrapolate=False),
    }
    c.store("walk", {f"by_{name}": f"INTERPOLATE v USING time METHOD {name}" for name in curves}, time=UNIX + t, v=v)
    middles = (t[1:] + t[:-1]) // 2
    at = np.setdiff1d(np.r_[t[::9], c.rng.integers(t[0], t[-1], 300), t[0] - 1, t[-1] + 1], middles)
    low, high = t[40] + 1, t[-40] - 1
    cuts = np.unique(np.r_[t, middles].clip(low, high))
    window = f"time BETWEEN to_timestamp({UNIX + low}) AND to_timestamp({UNIX + high})"
    for name, curve in curves.items():
        c.expect(f"{name} at points", c.read(f"by_{name}", time=UNIX + at), curve(at))
        found = c.sql(f"SELECT integral(v), avg(v), min(v), max(v) FROM by_{name} WHERE {window}")
        whole, values = area(curve, cuts), curve(cuts)
        c.expect(f"{name} over a window", found, [whole, whole / (high - low), values.min(), values.max()])
    level = float(np.mean(v))
    roots = interpolate.PchipInterpolator(t, v).solve(level, extrapolate=False)
    c.expect("roots", c.sql(f"SELECT {seconds('time')} FROM by_cubic WHERE v = {level} ORDER BY 1"), roots, 1e-5)
    ends = np.r_[t[:1][v[:1] > level], roots, t[-1:][v[-1:] > level]]
    intervals = f"SELECT {seconds('start')}, {seconds('end')} FROM by_cubic WHERE v > {level} ORDER BY 1"
    c.expect("intervals", c.sql(intervals), ends, 1e-5)
    found = c.sql("SELECT integral((a.v - b.v) * (a.v - b.v)) FROM by_cubic a JOIN by_linear b USING (time)")
    c.expect("a difference of curves", found, area(lambda at: (curves["cubic"](at) - curves["linear"](at)) ** 2, t))


def fitted_curves(c: Checks) -> None:
    t = np.sort(c.rng.choice(7200, 600, replace=False)) + 2800  # the two whole hours that begin next
    v = np.sin(t / 900) + c.rng.normal(0, 0.1, len(t))
    is_outlier = c.rng.random(len(t)) < 0.15
    views = {
        "quintic": "FIT v USING time DEGREE 5",
        "by_number": "FIT v USING unix DEGREE 5",
        "hourly": "FIT v USING time DEGREE 2 PIECES (1h)",
        "bounded": "FIT v USING time DEGREE 2 MAX ERROR 0.25",
        "sturdy": "FIT spoilt AS v USING time DEGREE 1 ROBUST",
    }
    c.store("wave", views, time=UNIX + t, unix=UNIX + t, v=v, spoilt=t / 1000 + 90 * is_outlier)
    rows, details = design(5, (t - 6400) / 3600), "v, std_error, noise"
    expected = least_squares(rows, v, rows)
    c.expect("a quintic in time", c.read("quintic", details, time=UNIX + t), expected)
    c.expect("a quintic in Unix seconds", c.read("by_number", details, unix=UNIX + t), expected)
    chance = c.read("quintic", "p_above(v, std_error, 0.5)", time=UNIX + t)
    c.expect("a threshold's probability", chance, stats.norm.sf(0.5, expected[0], expected[1]))
    quintic = np.polynomial.Polynomial.fit(t, v, 5)
    values = quintic(np.r_[t[0], t[-1], quintic.deriv().roots().real.clip(t[0], t[-1])])
    found = c.sql("SELECT integral(v), min(v), max(v) FROM quintic")
    c.expect("a quintic's area and extremes", found, [area(quintic, [t[0], t[-1]]), values.min(), values.max()])
    hours = [least_squares(rows[own, :3], v[own], rows[own, :3]) for own in (t < 6400, t >= 6400)]
    c.expect("hourly pieces", c.read("hourly", details, time=UNIX + t), np.hstack(hours))
    c.expect("an error bound", c.read("bounded", time=UNIX + t), v, 0.25)
    c.expect("a robust line", c.read("sturdy", time=UNIX + t), t / 1000)


def scattered(c: Checks, count: int) -> Any:
    """The corners of the square from -6 to 6, and points in it."""
    return np.r_[[[-6, -6], [-6, 6], [6, -6], [6, 6]], c.rng.uniform(-6, 6, (count, 2))]


def interpolated_fields(c: Checks) -> None:
    sites, at = c.rng.uniform(-6, 6, (80, 2)), scattered(c, 400)
    v = np.sin(sites[:, 0]) + np.cos(sites[:, 1])
    views = {"facets": "INTERPOLATE v USING x, y", "tiles": "INTERPOLATE v USING x, y METHOD nearest EXTRAPOLATE"}
    c.store("sites", views, x=sites[:, 0], y=sites[:, 1], v=v)
    c.expect("linear in space", c.read("facets", x=at[:, 0], y=at[:, 1]), interpolate.griddata(sites, v, at))
    c.expect("nearest in space", c.read("tiles", x=at[:, 0], y=at[:, 1]), interpolate.griddata(sites, v, at, "nearest"))
    triangles = spatial.Delaunay(sites).simplices
    areas = np.abs(np.linalg.det(sites[triangles[:, 1:]] - sites[triangles[:, :1]])) / 2
    found = c.sql("SELECT integral(1), integral(v), min(v), max(v) FROM facets")
    c.expect("the hull", found, [spatial.ConvexHull(sites).volume, areas @ v[triangles].mean(axis=1), v.min(), v.max()])


def fitted_fields(c: Checks) -> None:
    (x, y), t = scattered(c, 400).T, c.rng.integers(86_400, size=404)
    v = 20 - 0.2 * (x - 1) ** 2 - 0.1 * y**2 + 0.05 * x * y + c.rng.normal(0, 0.2, len(x))
    views = {
        "dome": "FIT v USING x, y DEGREE 2",
        "slope": "FIT v USING x, y DEGREE 1",
        "drift": "FIT v USING x, y, time DEGREE 3",
        "quarters": "FIT v USING x, y DEGREE 2 PIECES (6)",
        "patchwork": "FIT v USING x, y DEGREE 1 MAX ERROR 0.5",
        "sturdy_plane": "FIT spoilt AS v USING x, y DEGREE 1 ROBUST",
    }
    c.store("room", views, time=UNIX + t, x=x, y=y, v=v, spoilt=x - y + 90 * (c.rng.random(len(x)) < 0.15))
    rows, cubic, details = design(2, x, y), design(3, x, y, t / 43_200 - 1), "v, std_error, noise"
    c.expect("a quadratic field", c.read("dome", details, x=x, y=y), least_squares(rows, v, rows))
    c.expect("space and time", c.read("drift", details, x=x, y=y, time=UNIX + t), least_squares(cubic, v, cubic))
    own = (x >= 0) & (y < 0)
    c.expect("a piece", c.read("quarters", details, x=x[own], y=y[own]), least_squares(rows[own], v[own], rows[own]))
    c.expect("an error bound in space", c.read("patchwork", x=x, y=y), v, 0.5)
    c.expect("a robust plane", c.read("sturdy_plane", x=x, y=y), x - y)
    weights, flat = np.linalg.lstsq(rows, v)[0], np.linalg.lstsq(rows[:, :3], v)[0]

    def dome(y: float, x: float) -> float:
        return float(weights @ [1, x, y, x * x, x * y, y * y])

    found = c.sql("SELECT integral(v) FROM dome WHERE x BETWEEN -1 AND 4 AND y > -3 AND y < x")
    c.expect("a straight region", found, integrate.dblquad(dome, -1, 4, -3, lambda x: x)[0])
    c.expect("a slice", c.sql("SELECT integral(v) FROM dome WHERE x = 2"), area(partial(dome, x=2), [-6, 6]))
    found = c.sql("SELECT integral(a.v - b.v) FROM dome a JOIN slope b USING (x, y)")
    expected = integrate.dblquad(lambda y, x: dome(y, x) - flat @ [1, x, y], -6, 6, -6, 6)[0]
    c.expect("a difference of fields", found, expected)
    disc = integrate.dblquad(lambda r, angle: r * dome(r * np.sin(angle), r * np.cos(angle)), 0, 2 * np.pi, 0, 20**0.5)[
        0
    ]
    hessian = np.array([[2 * weights[3], weights[4]], [weights[4], 2 * weights[5]]])
    top = dome(*np.linalg.solve(hessian, -weights[1:3])[::-1])
    angles = np.linspace(0, 2 * np.pi, 721)

    def rim(angle: float) -> float:
        return dome(20**0.5 * np.sin(angle), 20**0.5 * np.cos(angle))

    start = min(angles, key=rim)
    bottom = optimize.minimize_scalar(rim, (start - 0.01, start, start + 0.01), tol=1e-12).fun
    # Where the dome is within 1 of its top is an ellipse.
    cap = 2 * np.pi / np.sqrt(np.linalg.det(hessian))
    regions = {
        "x*x + y*y < 20": [20 * np.pi, disc, disc / (20 * np.pi), bottom, top],
        f"v > {top - 1}": [cap, cap * (top - 0.5), top - 0.5, top - 1, top],
    }
    asked = ["integral(1)", "integral(v)", "avg(v)", "min(v)", "max(v)"]
    columns = ", ".join(asked + [f"error_bound({one})" for one in asked])
    for condition, expected in regions.items():
        for tolerance in (1e-2, 1e-6):
            query = f"SELECT {columns} FROM dome(tolerance => {tolerance}) WHERE {condition}"
            found, bounds = c.sql(query).reshape(2, -1)
            c.expect(f"the bounds for {condition}", found, expected, bounds)
            # The tolerance is of the area. The rest also depend on the values at the boundary.
            allowed = tolerance * np.array([1, 2, 2, 2, 2])
            c.expect(f"the tolerance for {condition}", bounds / expected, [0] * len(asked), allowed)


def given_functions(c: Checks) -> None:
    views = {
        "road": "FUNCTION v = a * x * x + 1 USING x BETWEEN x1 AND x2",
        "roof": "FUNCTION v = a * x * y + 1 USING x BETWEEN x1 AND x2, y BETWEEN 0 AND a",
    }
    c.store("segments", views, x1=[0, 2], x2=[2, 5], a=[3, 1])
    expected = area(lambda x: (3 if x < 2 else 1) * x * x + 1, [0, 2, 5])
    c.expect("a given curve", c.sql("SELECT integral(v) FROM road"), expected)
    parts = (
        integrate.dblquad(lambda y, x, a: a * x * y + 1, *ends, 0, a, (a,))[0] for *ends, a in [(0, 2, 3), (2, 5, 1)]
    )
    c.expect("a given field", c.sql("SELECT integral(v) FROM roof"), sum(parts))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("markhive", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        checks = Checks(args.markhive, Path(folder), args.seed)
        for part in (
            small_cases,
            interpolated_curves,
            fitted_curves,
            interpolated_fields,
            fitted_fields,
            given_functions,
        ):
            part(checks)
    print(f"seed {args.seed}: {checks.count} checks of model views; {checks.faults} disagreements")
    return int(checks.faults > 0)


if __name__ == "__main__":
    sys.exit(main())
