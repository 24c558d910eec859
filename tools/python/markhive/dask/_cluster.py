"""Hands units of work to Dask."""

from __future__ import annotations

import atexit
import threading
import time
import uuid
from typing import TYPE_CHECKING, Any

import dask
import distributed

from ..partition import Jobs, Unit, limit_threads

if TYPE_CHECKING:
    from .._archive import Archive
    from .._markhive import Pin
    from .._types import Path

POLL_SECONDS = 0.5

_lingering: list[Pin] = []
"""The snapshots of frames that are gone, but whose tasks a cluster may yet run."""
_is_watching = threading.Lock()


class DaskJobs(Jobs):
    """An archive's jobs, on the current cluster."""

    def __init__(self, archive: Archive | Path, partitions: int | None, memory: str | int | None) -> None:
        client = _client()
        workers = 1 if client is None else sum(client.nthreads().values())
        super().__init__(archive, _run_round, workers=workers, partitions=partitions, memory=memory)

    @staticmethod
    def _release(pin: Pin) -> None:
        """`persist` and `Client.compute` leave only futures behind, and nothing tells which frame those came from."""
        if not _has_futures():
            pin.release()
            return
        _lingering.append(pin)
        if _is_watching.acquire(blocking=False):
            threading.Thread(target=_watch_futures, name="markhive-pins", daemon=True).start()


def run(unit: Unit) -> Any:
    """A task. In a worker's own process it keeps to the threads that the worker was given."""
    try:
        worker = distributed.get_worker()
    except ValueError:
        return unit.run()
    if not worker.address.startswith("inproc:"):
        limit_threads(worker.state.nthreads)
    return unit.run()


def _client() -> distributed.Client | None:
    try:
        return distributed.get_client()
    except ValueError:
        return None


class _LocalEvent(threading.Event):
    def __reduce__(self) -> tuple[Any, ...]:
        # Dask's pool of processes has no event that they all see.
        return _LocalEvent, ()


def _attempt(unit: Unit, failed: Any) -> Any:
    """Gives its exception instead of raising it, since Dask would report that while other tasks still write."""
    if failed.is_set():
        return None
    try:
        return run(unit)
    except Exception as error:  # noqa: BLE001
        failed.set()
        return error


def _run_round(units: list[Unit]) -> list[Any]:
    """Once a unit has failed no other begins, and its exception is raised when those that had begun are over."""
    name = f"markhive-{units[0].job}-{uuid.uuid4().hex}"
    failed = _LocalEvent() if _client() is None else distributed.Event(name)
    attempt = dask.delayed(_attempt, name=name, traverse=False)
    tasks = [attempt(unit, failed, dask_key_name=(name, number)) for number, unit in enumerate(units)]
    results = list(dask.compute(*tasks))
    for result in results:
        if isinstance(result, Exception):
            failed.clear()
            raise result
    return results


def _has_futures() -> bool:
    return any(client.futures and client.status == "running" for client in list(distributed.Client._instances))


def _watch_futures() -> None:
    while True:
        time.sleep(POLL_SECONDS)
        # One that arrives after this count may belong to a future that the next line does not see.
        waiting = len(_lingering)
        if waiting and not _has_futures():
            _release_lingering(waiting)


def _release_lingering(count: int) -> None:
    pins, _lingering[:count] = _lingering[:count], []
    for pin in pins:
        pin.release()


@atexit.register
def _release_all() -> None:
    _release_lingering(len(_lingering))
