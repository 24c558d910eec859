#!/usr/bin/env python3
"""Times model views: the exact mean of each sensor beside DuckDB and NumPy, and solved queries beside grids.

Every ratio is the other's time over the solved query's, from this one run, in a session that has read the view before.
A grid is the coarsest whose error over the groups is within 1%, along with the next three finer ones, so that luck
does not choose it. It exits with 1 if an answer differs, or if a solved query is more than 1% out.

A selection's answer is a set, so its error is what is wrongly in or out, over what is truly in: time for a curve, and
area for a field. The solved query on a field gets the loosest tolerance that passes the same test. The job "judged by
area" asks only that the selected areas have the right size, wherever they are, which a much coarser grid passes.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count, pairwise, product
from pathlib import Path

import events  # before Polars, whose threads it sets

# isort: split
import numpy as np
import polars as pl
from event_data import DAY, HOUR, ROWS, US, Stream, agree, digest, stamps
from harness import Markhive, prepare, print_table, verdict
from polars import col

SENSORS = 54
ALLOWED = 0.01
WIDTH, DEPTH = 40, 30
PROBES = 2_000_000
SMOOTH = "CREATE MODEL VIEW smooth AS INTERPOLATE temperature USING time FOR EACH sensor FROM sensors"
FIELD = "CREATE MODEL VIEW field AS FIT temperature USING x, y DEGREE 2 FOR EACH date_trunc('hour', time) FROM sensors"
EXACT = "SELECT sensor, avg(temperature) FROM smooth GROUP BY sensor"
TRAPEZOIDS = f"""SELECT sensor, sum((temperature + next_temperature) / 2 * (next_second - second)) / sum(next_second - second)
    FROM (SELECT sensor, temperature, epoch_us(time) // {US} AS second, lead(second) OVER () AS next_second,
            lead(temperature) OVER () AS next_temperature
          FROM sensors QUALIFY lead(sensor) OVER () = sensor)
    GROUP BY sensor"""
DISC = "(x - 19.3) * (x - 19.3) + (y - 14.6) * (y - 14.6) < 20"
SIDES = (col("x_end") - col("x_start")) * (col("y_end") - col("y_start"))

# Of an answer, given the truth and the grid's step, which is 0 for a solved query.
Error = Callable[[pl.DataFrame, pl.DataFrame, float], float]


def make(root: Path, scale: float, seed: int) -> None:
    """Sensors in a room report about every 31 s. A tenth of the readings are lost, and at times hours."""
    rng, each = np.random.default_rng(seed), int(ROWS * scale / SENSORS)
    frames = []
    for sensor in range(SENSORS):
        x, y = round(rng.uniform(0, WIDTH), 1), round(rng.uniform(0, DEPTH), 1)
        outages = np.where(rng.random(each) < 1e-4, rng.integers(4 * HOUR, size=each), 0)
        seconds = np.cumsum(31 * rng.geometric(0.9, each) + rng.integers(-2, 3, each) + outages)
        swing = (2 + y / 10) * np.sin(2 * np.pi * (seconds - 9 * HOUR) / DAY)
        drift, noise = np.cumsum(rng.normal(0, 0.005, each)), rng.normal(0, 0.05, each)
        readings = pl.DataFrame(
            {"time": stamps(seconds), "temperature": np.round(18 + x / 10 + swing + drift + noise, 2)}
        )
        frames.append(readings.with_columns(sensor=pl.lit(sensor, pl.Int32), x=x, y=y))
    root.mkdir(parents=True, exist_ok=True)
    pl.concat(frames).sort("time", "sensor").write_parquet(root / "sensors.parquet")


@dataclass(frozen=True)
class Views:
    markhive: Markhive
    archive: Path

    def rows(self, query: str) -> pl.DataFrame:
        path = self.archive.with_name("answer.parquet")
        self.markhive("sql", self.archive, "-c", query, "--output", path)
        return pl.read_parquet(path)

    def seconds(self, query: str) -> float:
        return float(self.markhive.lines("bench", "sql", self.archive, "-c", query)[0]["seconds"])


def exact_means(views: Views, root: Path, faults: list[str]) -> Iterator[list[str]]:
    stream = Stream(root, "sensors", views.archive.parent)

    def with_numpy() -> tuple[np.ndarray, np.ndarray]:
        means = []
        for first, end in pairwise(stream.bounds):
            seconds = stream.arrays["time"][first:end] / US
            means.append(np.trapezoid(stream.arrays["temperature"][first:end], seconds) / (seconds[-1] - seconds[0]))
        return np.arange(SENSORS), np.array(means)

    own, answer, cells = views.seconds(EXACT), digest(views.rows(EXACT)), []
    for peer, job in {"DuckDB": stream.duckdb(TRAPEZOIDS), "NumPy": with_numpy}.items():
        seconds, result = events.timed(job)
        cells += [f"{seconds * 1e3:.1f}", f"{seconds / own:.1f}x"]
        if not agree(answer, digest(result)):
            faults.append(f"{answer} differs from {peer}'s {digest(result)}")
    yield ["interpolate/exact", str(len(stream.frame)), f"{own * 1e3:.2f}", *cells]


def error_by_group(found: pl.DataFrame, truth: pl.DataFrame, _step: float = 0) -> float:
    """The errors' sum over the answers' sum. A group that is missing counts as 0."""
    both = truth.join(found, "k", "full", suffix="_found").select("v", "v_found").fill_null(0)
    return float((both["v"] - both["v_found"]).abs().sum() / both["v"].sum())


def error_of_boxes(found: pl.DataFrame, truth: pl.DataFrame, step: float = 0) -> float:
    """In the area that is selected in each hour."""
    return error_by_group(
        found.group_by(k="hour").agg(v=pl.len() * step**2 if step else (SIDES * col("share")).sum()), truth
    )


def error_of_intervals(found: pl.DataFrame, truth: pl.DataFrame, step: float = 0) -> float:
    """The time that is wrongly in or out, over the time that is truly in. A grid's point stands for a step around it."""

    def clock(rows: pl.DataFrame, column: str) -> np.ndarray:
        return rows.select(col("sensor") * 1e9 + col(column).dt.epoch("ms") / 1e3).to_series().sort().to_numpy()

    starts, ends = clock(truth, "start"), clock(truth, "end")
    low, high = (
        (clock(found, "time") + np.array([[-step], [step]]) / 2)
        if step
        else (clock(found, c) for c in ("start", "end"))
    )
    totals = np.r_[0, np.cumsum(ends - starts)]
    edges, so_far = np.column_stack([starts, ends]).ravel(), np.column_stack([totals[:-1], totals[1:]]).ravel()
    shared = (np.interp(high, edges, so_far) - np.interp(low, edges, so_far)).sum()
    return float(abs(totals[-1] + (high - low).sum() - 2 * shared) / totals[-1])


def places_judge(views: Views, where: str, areas: pl.DataFrame) -> Error:
    """Gives the area that is wrongly in or out, over the area that is truly in.

    A grid's point stands for a square around it, and a box is in if most of it is. What they miss is measured at random
    points that meet the condition. What they wrongly have then follows from their area.
    """
    rng, path = np.random.default_rng(0), views.archive.with_name("probes.parquet")
    hours = areas["k"].gather(np.sort(rng.integers(len(areas), size=PROBES)))
    x, y = rng.uniform(0, [WIDTH, DEPTH], (PROBES, 2)).T
    pl.DataFrame({"hour": hours, "x": x, "y": y}).write_parquet(path)
    probes = views.rows(f"SELECT hour, x, y FROM '{path}' JOIN field USING (hour, x, y) WHERE {where}")
    by_hour = probes.partition_by("hour", as_dict=True)

    def error(found: pl.DataFrame, truth: pl.DataFrame, step: float) -> float:
        if step:
            places = ["hour", *((col(axis) / step).round() for axis in "xy")]
            size = len(found) * step**2
            hits = len(probes.select(places).join(found.select(places), ["hour", "x", "y"], "semi"))
        else:
            boxes = found.filter(col("share") >= 0.5)
            size = boxes.select(SIDES.sum()).item()
            each = boxes.partition_by("hour", as_dict=True).items()
            hits = sum(count_inside(by_hour[hour], own) for hour, own in each if hour in by_hour)
        return float(abs(1 + size / truth["v"].sum() - 2 * hits / len(probes)))

    return error


def count_inside(points: pl.DataFrame, boxes: pl.DataFrame) -> int:
    """The boxes' edges cut the plane into cells, and running sums over their corners mark those that they cover."""
    edges = {axis: np.unique(boxes.select(f"{axis}_start", f"{axis}_end").to_numpy()) for axis in "xy"}

    def cells(axis: str, at: pl.Series) -> np.ndarray:
        return np.searchsorted(edges[axis], at.to_numpy(), "right")

    marks = np.zeros([len(own) + 1 for own in edges.values()])
    for x, y in product(("start", "end"), repeat=2):
        np.add.at(marks, (cells("x", boxes[f"x_{x}"]), cells("y", boxes[f"y_{y}"])), 1 if x == y else -1)
    return int(marks.cumsum(0).cumsum(1)[cells("x", points["x"]), cells("y", points["y"])].sum())


@dataclass(frozen=True)
class Job:
    name: str
    solved: str
    on_grid: str
    truth: str
    error: Error

    def step(self, level: int) -> float:
        """Each level has about 1.4 times the points of the last."""
        return (
            max(round(256 * HOUR / 2 ** (level / 2)), 1) if "smooth" in self.solved else round(8 / 2 ** (level / 4), 3)
        )

    def grid_query(self, step: float) -> str:
        grid = (
            f"grid(smooth, time => '{step}s')" if "smooth" in self.solved else f"grid(field, x => {step}, y => {step})"
        )
        return self.on_grid.format(grid=grid, step=step)


def aggregate(name: str, view: str, exact: str, on_grid: str, where: str) -> Job:
    key, at = (
        ("sensor", ("", "")) if view == "smooth" else ("hour", (f"(tolerance => {ALLOWED})", "(tolerance => 1e-5)"))
    )
    query = f"SELECT {key} AS k, {{}} AS v FROM {{}} WHERE {where} GROUP BY {key}"
    solved, truth = (query.format(exact, view + tolerance) for tolerance in at)
    return Job(name, solved, query.format(on_grid, "{grid}"), truth, error_by_group)


def places(views: Views, name: str, where: str) -> Job:
    areas = aggregate(name, "field", "integral(1)", "", where).truth
    truth = views.rows(areas)
    error = places_judge(views, where, truth)
    # Each tolerance halves the sides of the boxes on the boundary.
    queries = [f"SELECT * FROM field(tolerance => {4.0**-halvings}) WHERE {where}" for halvings in range(2, 13)]
    solved = next((query for query in queries if error(views.rows(query), truth, 0) <= ALLOWED), queries[-1])
    return Job(name, solved, f"SELECT hour, x, y FROM {{grid}} WHERE {where}", areas, error)


def jobs(views: Views) -> Iterator[Job]:
    levels = "SELECT approx_percentile_cont(temperature, 0.75), approx_percentile_cont(temperature, 0.99) FROM sensors"
    warm, hot = (f"temperature > {level:.3f}" for level in views.rows(levels).row(0))
    # The grid is told the disc's box, and so reads no more than it must.
    disc, cell = f"{DISC} AND x BETWEEN 14.8 AND 23.8 AND y BETWEEN 10.1 AND 19.1", "{step} * {step}"
    yield aggregate("mean in a disc", "field", "avg(temperature)", "avg(temperature)", disc)
    yield aggregate("integral over a disc", "field", "integral(temperature)", f"sum(temperature) * {cell}", disc)
    area = aggregate("area that is warm", "field", "integral(1)", f"count(*) * {cell}", warm)
    yield area
    days = "time BETWEEN '2010-01-01 06:00' AND '2010-01-03 15:00'"
    yield aggregate("mean over some days", "smooth", "avg(temperature)", "avg(temperature)", days)
    yield aggregate("time that is hot", "smooth", "integral(1)", "count(*) * {step}", hot)
    intervals = f"SELECT * FROM smooth WHERE {hot}"
    yield Job(
        "when it is hot", intervals, f"SELECT sensor, time FROM {{grid}} WHERE {hot}", intervals, error_of_intervals
    )
    boxes = f"SELECT * FROM field(tolerance => {ALLOWED}) WHERE {warm}"
    points = f"SELECT hour, x, y FROM {{grid}} WHERE {warm}"
    yield Job("where it is warm, judged by area", boxes, points, area.truth, error_of_boxes)
    yield places(views, "where it is warm", warm)
    # Warm is a quarter of the room. As on the curve, a selective query takes the top 1%, here of the field's own values.
    # Such small regions need a grid of billions of points over all the hours, so both sides read only four days.
    days = "hour < '2010-01-05'"
    level = views.rows(f"SELECT quantile_cont(temperature, 0.99) FROM grid(field, x => 2, y => 2) WHERE {days}").item()
    yield places(views, "where it is hot, on four days", f"{days} AND temperature > {level:.3f}")


def beside_grid(views: Views, job: Job, faults: list[str]) -> list[str]:
    truth = views.rows(job.truth)

    @cache
    def error_at(step: float) -> float:
        return job.error(views.rows(job.grid_query(step)), truth, step)

    def is_fine(level: int) -> bool:
        return job.step(level) == job.step(level + 4) or all(error_at(job.step(level + n)) <= ALLOWED for n in range(4))

    step, error = job.step(next(filter(is_fine, count()))), job.error(views.rows(job.solved), truth, 0)
    if error > ALLOWED:
        faults.append(f"`{job.solved}` is {error:.1%} out")
    own, grid = views.seconds(job.solved), views.seconds(job.grid_query(step))
    solved = [f"{own * 1e3:.2f}", f"{error:.3%}"]
    return [job.name, *solved, f"{step:g}", f"{grid * 1e3:.2f}", f"{error_at(step):.3%}", f"{grid / own:.1f}x"]


def main() -> int:
    markhive, root = prepare(__doc__, "views", make)
    faults = list[str]()
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        views = Views(markhive, Path(scratch) / "sensors.hive")
        markhive("ingest", views.archive, "sensors", root / "sensors.parquet", "--entity-column", "sensor")
        making = [[f"`{sql}`", f"{markhive.seconds('sql', views.archive, '-c', sql):.2f}"] for sql in (SMOOTH, FIELD)]
        print_table("Making the views", ["Statement", "Seconds"], making)
        header = ["Job", "Readings", "markhive, ms", "DuckDB, ms", "Ratio", "NumPy, ms", "Ratio"]
        print_table("The exact mean of each sensor", header, exact_means(views, root, faults))
        header = ["Query", "Solved, ms", "Error", "Grid step, m or s", "Grid, ms", "Error", "Ratio"]
        print_table("Solved, and on a grid", header, (beside_grid(views, job, faults) for job in jobs(views)))
    return verdict(faults)


if __name__ == "__main__":
    sys.exit(main())
