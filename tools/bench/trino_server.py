"""Trino's answers: from a cache on disk, or else from a server that runs on 127.0.0.1 for as long as it is needed."""

from __future__ import annotations

import hashlib
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import trino
from random_row_patterns import Case
from row_pattern_tables import TYPES, Table

# `columns` and `rows`; or `error`, for a query that is at fault; or `failure`, where Trino itself is.
Answer = dict[str, Any]
CONFIG = """coordinator=true
node.environment=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port={port}
http-server.log.enabled=false
discovery.uri=http://127.0.0.1:{port}
plugin.dir=plugins
catalog.config-dir=catalogs
task.concurrency=1
query.max-execution-time=15s
query.max-history=10
query.min-expire-age=10s
"""
JAVA = ["-Xmx2G", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256M", "-XX:+UseSerialGC"]
PROPERTIES = ["-Djdk.attach.allowAttachSelf=true", "-Duser.timezone=UTC", "-Dconfig=config.properties"]


def ask(port: int, query: str) -> Answer:
    with trino.dbapi.connect("127.0.0.1", port, user="check", catalog="memory", schema="default") as connection:
        cursor = connection.cursor()
        try:
            rows = cursor.execute(query).fetchall()
        except trino.exceptions.TrinoUserError as error:
            return {"error": error.message}
        except trino.exceptions.TrinoQueryError as error:
            return {"failure": f"{error.error_name}: {error.message}"}
        rows = [[f"{cell.isoformat()}Z" if isinstance(cell, datetime) else cell for cell in row] for row in rows]
        return {"columns": [column.name for column in cursor.description or []], "rows": rows}


def is_ready(port: int) -> bool:
    try:
        return "rows" in ask(port, "CREATE TABLE IF NOT EXISTS ready AS SELECT 1 AS one")
    except (trino.exceptions.Error, trino.exceptions.HttpError):
        return False


@contextmanager
def server(install: Path) -> Iterator[int]:
    """Gives the port."""
    home = install.resolve() / "opt/trino-server"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.properties").write_text(CONFIG.format(port=port))
        (folder / "plugins").mkdir()
        (folder / "plugins/memory").symlink_to(home / "plugin/memory")
        (folder / "catalogs").mkdir()
        (folder / "catalogs/memory.properties").write_text("connector.name=memory\n")
        java = [str(install.resolve() / "bin/java"), *JAVA, *PROPERTIES, "-cp", f"{home}/lib/*"]
        with (folder / "log").open("w") as log:
            process = subprocess.Popen([*java, "io.trino.server.TrinoServer"], cwd=folder, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 300
            while not is_ready(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"Trino did not start:\n{(folder / 'log').read_text()[-3000:]}")
                time.sleep(1)
            yield port
        finally:
            process.kill()
            process.wait()


def load(port: int, table: Table) -> None:
    """Sends the rows as one text, since Trino takes minutes to plan a long VALUES."""
    text = ";".join(",".join("" if cell is None else str(cell) for cell in row) for row in table.rows)
    columns = (
        f"CAST(nullif(split_part(line, ',', {n}), '') AS {TYPES[name]}) AS {name}" for n, name in enumerate(TYPES, 1)
    )
    query = f"SELECT {', '.join(columns)} FROM UNNEST(split('{text}', ';')) AS lines (line)"
    if "rows" not in (answer := ask(port, f"CREATE TABLE {table.name} AS {query}")):
        sys.exit(f"Trino did not load {table.name}: {answer}")


def answers(install: Path, cache: Path, cases: Sequence[Case]) -> list[Answer]:
    tables = {case.table.name: case.table for case in cases}
    digests = {name: hashlib.sha256(repr(table.rows).encode()).hexdigest()[:16] for name, table in tables.items()}
    keys = [f"{digests[case.table.name]} {case.trino}" for case in cases]
    known: dict[str, Answer] = dict(map(json.loads, cache.read_text().splitlines())) if cache.exists() else {}
    if missing := {key: case for key, case in zip(keys, cases, strict=True) if key not in known}:
        print(f"asking Trino {len(missing)} queries", file=sys.stderr)
        cache.parent.mkdir(parents=True, exist_ok=True)
        with server(install) as port, cache.open("a") as file, ThreadPoolExecutor(3) as pool:
            for name in {case.table.name for case in missing.values()}:
                load(port, tables[name])
            found = pool.map(partial(ask, port), (case.trino for case in missing.values()))
            for key, answer in zip(missing, found, strict=True):
                known[key] = answer
                print(json.dumps([key, answer]), file=file, flush=True)
    return [known[key] for key in keys]
