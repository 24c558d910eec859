"""Runs the two jobs of compare_watch.py in Flink's local mode, and prints a JSON line for each.

It has an interpreter of its own, since apache-flink pins older versions of NumPy and Arrow.
"""

from __future__ import annotations

import json
import sys
import tempfile
import time
from pathlib import Path

from pyflink.common import Configuration
from pyflink.table import EnvironmentSettings, TableEnvironment

JOBS = {
    "count": (
        "k STRING, n BIGINT",
        (
            "SELECT k, count(*) FROM TABLE(TUMBLE(TABLE s, DESCRIPTOR(t), INTERVAL '1' MINUTE))"
            " GROUP BY window_start, window_end, k"
        ),
    ),
    "sequence": (
        "k STRING, v INT",
        (
            "SELECT k, last_v FROM s MATCH_RECOGNIZE (PARTITION BY k ORDER BY t MEASURES c.v AS last_v"
            " AFTER MATCH SKIP PAST LAST ROW PATTERN (a b c) WITHIN INTERVAL '1' MINUTE"
            " DEFINE a AS a.kind = 'a', b AS b.kind = 'b', c AS c.kind = 'c')"
        ),
    ),
}
SETTINGS = {
    "pipeline.object-reuse": "true",
    "table.local-time-zone": "UTC",
    "taskmanager.memory.task.heap.size": "4g",
    **dict.fromkeys(
        ["rest.bind-address", "rest.address", "jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host"],
        "127.0.0.1",
    ),
}


def run(job: str, source: Path, threads: int) -> tuple[float, int]:
    """The seconds that the job takes, and its number of results."""
    configuration = Configuration()
    for key, value in {**SETTINGS, "parallelism.default": str(threads)}.items():
        configuration.set_string(key, value)
    flink = TableEnvironment.create(
        EnvironmentSettings.new_instance().in_streaming_mode().with_configuration(configuration).build()
    )
    columns, query = JOBS[job]
    with tempfile.TemporaryDirectory(dir=source.parent) as results:
        flink.execute_sql(
            "CREATE TABLE s (ms BIGINT, k STRING, kind STRING, v INT, t AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR t AS t)"
            f" WITH ('connector' = 'filesystem', 'path' = '{source}', 'format' = 'csv')"
        )
        flink.execute_sql(
            f"CREATE TABLE results ({columns}) WITH ('connector' = 'filesystem', 'path' = '{results}', 'format' = 'json')"
        )
        start = time.perf_counter()
        flink.execute_sql(f"INSERT INTO results {query}").wait()
        seconds = time.perf_counter() - start
        return seconds, sum(part.read_bytes().count(b"\n") for part in Path(results).iterdir() if part.is_file())


def main() -> None:
    tiny, warm_up, whole = map(Path, sys.argv[1:])
    for job in JOBS:
        run(job, warm_up, 2)
        for threads in (1, 2):
            start_up = run(job, tiny, threads)[0]
            seconds, rows = run(job, whole, threads)
            print(json.dumps({"job": job, "threads": threads, "seconds": seconds - start_up, "rows": rows}), flush=True)


if __name__ == "__main__":
    main()
