"""Checks what a portal holds against what its nodes were given, row by row. It runs nothing."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple


class Row(NamedTuple):
    node: str
    buffer: str
    # Its place in its node's source.
    id: int
    time: str
    score: int
    payload: str


class Query(NamedTuple):
    priority: int
    delivery: str
    # The row with the least goes first.
    key: Callable[[Row], int]


QUERIES = {
    "alarms": Query(2, "DELIVERY ORDER BY score DESC", lambda row: -row.score),
    "readings": Query(1, "DELIVERY ORDER BY score", lambda row: row.score),
    "chatter": Query(0, "", lambda row: row.id),
}


@dataclass(frozen=True)
class Evidence:
    produced: list[Row]
    arrived: list[Row]
    # By node and id, the number of the first look at the portal that found the row.
    seen: dict[tuple[str, int], int]
    # By node and buffer, as the portal shows them.
    evicted: dict[tuple[str, str], int]
    received: dict[tuple[str, str], int]

    def doubled(self) -> int:
        return len(self.arrived) - len({(row.node, row.id) for row in self.arrived})


def faults(evidence: Evidence) -> list[str]:
    return [*count_faults(evidence), *order_faults(evidence)[0]]


def count_faults(evidence: Evidence) -> Iterator[str]:
    produced, arrived = set(evidence.produced), Counter(evidence.arrived)
    for row, times in arrived.items():
        if row not in produced:
            yield f"never produced: {row}"
        if times > 1:
            yield f"stored {times} times: {row}"
    missing = Counter((row.node, row.buffer) for row in produced if row not in arrived)
    stored = Counter((row.node, row.buffer) for row in evidence.arrived)
    for key in sorted({*missing, *stored, *evidence.evicted}):
        if missing[key] != evidence.evicted.get(key, 0):
            yield f"{key}: {missing[key]} rows are missing, but {evidence.evicted.get(key, 0)} are counted as evicted"
        if stored[key] != evidence.received.get(key, 0):
            yield f"{key}: {stored[key]} rows are stored, but {evidence.received.get(key, 0)} are counted as received"
        if missing[key] and key[1] == "alarms":
            yield f"{key}: rows were evicted although the top priority's would all have fitted"


def order_faults(evidence: Evidence) -> tuple[list[str], int]:
    """The rows that overtook a better one, and how many were sent while some other row is known to have waited.

    A node reads its source in order. So when it sent a row, it had read every row before that one, and before any that
    it had sent earlier. None of those may be better and yet arrive later.
    """
    looks: dict[str, dict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in evidence.arrived:
        looks[row.node][evidence.seen[row.node, row.id]].append(row)
    found, contested = [], 0
    for by_look in looks.values():
        waiting = sorted(((row, look) for look, rows in by_look.items() for row in rows), key=lambda it: it[0].id)
        read = -1
        for look in sorted(by_look):
            waiting = [(row, seen) for row, seen in waiting if seen > look]
            best, place = None, 0
            for row in sorted(by_look[look], key=lambda row: row.id):
                while place < len(waiting) and waiting[place][0].id < max(read, row.id):
                    other = waiting[place][0]
                    best, place = other if best is None else min(best, other, key=worth), place + 1
                contested += best is not None
                if best is not None and worth(best) < worth(row):
                    found.append(f"out of order: {row} arrived before {best}")
            read = max(read, *(row.id for row in by_look[look]))
    return found, contested


def worth(row: Row) -> tuple[int, int]:
    query = QUERIES[row.buffer]
    return -query.priority, query.key(row)


def blind_spots(evidence: Evidence, with_order: bool) -> Iterator[str]:
    """Spoils the evidence in each way that the checks are for, and names the ways that they miss."""
    first, *rest = evidence.arrived
    spoiled = {
        "a doubled row": dataclasses.replace(evidence, arrived=[first, first, *rest]),
        "a lost row": dataclasses.replace(evidence, arrived=rest),
        "a changed value": dataclasses.replace(evidence, arrived=[first._replace(payload=""), *rest]),
    }
    if with_order:
        backwards = {row: -look for row, look in evidence.seen.items()}
        spoiled["the reverse order"] = dataclasses.replace(evidence, seen=backwards)
    yield from (f"the checks would miss {name}" for name, wrong in spoiled.items() if not faults(wrong))
