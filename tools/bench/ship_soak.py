"""Ships rows over bad links while nodes and portal are killed at random, and then checks every row and the order.

It fails unless each row arrived exactly once or is counted as evicted. Its last line is JSON.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import random
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bad_link import BadLink
from harness import Markhive
from ship_audit import blind_spots, faults, order_faults
from ship_fleet import Node, Portal, Process

NODES = 3
# For each node. Its link carries less than this, so its buffers overflow.
ROWS_A_SECOND = 800
BUFFER_SIZE = "256KiB"
TICK = 0.25
CROWD_ROWS = 1000
PATIENCE = 120


def drain(markhive: Markhive, nodes: list[Node]) -> None:
    """Stores the rest of each source, and ships it all."""
    for node in nodes:
        markhive(*node.watch)
        markhive(*node.ship)


def change_weather(link: BadLink, dice: random.Random) -> None:
    link.is_up = dice.random() < 0.8
    link.rate = dice.choice([4e3, 1e4, 2e4, 4e4, 2e5])
    link.cut_request, link.cut_answer = dice.choice([0, 0.02, 0.1]), dice.choice([0, 0.05, 0.2])


@contextlib.contextmanager
def looking_at(portal: Portal) -> Iterator[None]:
    """Notes meanwhile when each row is first found on the portal."""
    done = threading.Event()

    def look() -> None:
        while not done.wait(0.2):
            portal.look()

    with ThreadPoolExecutor(1) as pool:
        looking = pool.submit(look)
        try:
            yield
        finally:
            done.set()
        looking.result()


def storm(portal: Portal, nodes: list[Node], seconds: float, dice: random.Random) -> tuple[int, list[str]]:
    """Gives the number of kills, and a fault for each process that ended by itself."""
    processes = [process for node in nodes for process in (node.watching, node.following)]
    for process in processes:
        process.start()
    victims: list[Portal | Process] = []
    kills, ended, began = 0, [], time.monotonic()
    for tick in range(int(seconds / TICK)):
        time.sleep(max(0, began + tick * TICK - time.monotonic()))
        for node in nodes:
            node.produce(int(ROWS_A_SECOND * TICK))
            if tick == 0 or dice.random() < TICK:
                change_weather(node.link, dice)
        if dice.random() < 1.6 * TICK:
            # Drawn without replacement, so that even a short storm kills them all.
            victims = victims or dice.sample([portal, portal, *processes], len(processes) + 2)
            victim = victims.pop()
            if victim.kill():
                kills += 1
            else:
                ended.append((victim.process if isinstance(victim, Portal) else victim).last_words())
            victim.start()
    ended += [process.last_words() for process in processes if not process.kill()]
    return kills, [f"ended by itself: {words}" for words in ended]


def crowd(markhive: Markhive, nodes: list[Node]) -> list[str]:
    """Holds the link until every node is waiting on it, and then lets them all through."""
    link = nodes[0].link
    for node in nodes:
        node.produce(CROWD_ROWS)
        markhive("ingest", node.archive, "sensor", node.source)
    link.gate.clear()
    running, deadline = [node.shipping.start() for node in nodes], time.monotonic() + PATIENCE
    while link.connections < len(nodes) and time.monotonic() < deadline and all(it.poll() is None for it in running):
        time.sleep(0.05)
    at_once, began = link.connections, time.monotonic()
    link.gate.set()
    found = [node.shipping.last_words() for node, it in zip(nodes, running, strict=True) if it.wait(PATIENCE) != 0]
    print(f"{at_once} nodes came at once, and were done in {time.monotonic() - began:.1f} s", file=sys.stderr)
    return found + [f"only {at_once} nodes connected"] * (at_once < len(nodes))


def soak(markhive: Markhive, folder: Path, seed: int, seconds: float, crowd_size: int | None) -> int:
    dice, began = random.Random(seed), time.monotonic()
    links = [BadLink(dice.getrandbits(32)) for _ in range(1 if crowd_size else NODES)]
    portal, flags = Portal(markhive, folder, links), () if crowd_size else ("--buffer-size", BUFFER_SIZE)
    names = [f"node{number}" for number in range(crowd_size or NODES)]
    nodes = [Node(name, portal, links[n % len(links)], f"{seed} {name}", *flags) for n, name in enumerate(names)]
    try:
        portal.start()
        if crowd_size:
            kills, found = 0, crowd(markhive, nodes)
        else:
            # The streams must exist before anyone looks at them.
            for node in nodes:
                node.produce(300)
            drain(markhive, nodes)
            portal.look()
            with looking_at(portal):
                kills, found = storm(portal, nodes, seconds, dice)
                for link in links:
                    link.mend()
                # Let the requests that are still on their way arrive.
                time.sleep(2)
                drain(markhive, nodes)
    finally:
        for node in nodes:
            node.stop()
        portal.kill()

    markhive("verify", portal.archive)
    evidence = portal.evidence(nodes)
    evicted, cuts, contested = sum(evidence.evicted.values()), sum(it.cuts for it in links), order_faults(evidence)[1]
    found += faults(evidence) or blind_spots(evidence, with_order=not crowd_size)
    if crowd_size:
        found += ["rows were evicted from buffers that had room"] * (evicted > 0)
    else:
        hardships = {"kills": kills, "cuts": cuts, "evictions": evicted, "rows that had to wait": contested}
        found += [f"the run shows nothing, since it had no {name}" for name, count in hardships.items() if not count]
    for fault in found[:20]:
        print(fault, file=sys.stderr)
    counts = {"produced": len(evidence.produced), "arrived": len(evidence.arrived), "evicted": evicted}
    counts |= {"doubled": evidence.doubled(), "kills": kills, "cuts": cuts, "nodes": len(nodes)}
    counts |= {"order_checked": contested, "faults": len(found), "seconds": round(time.monotonic() - began)}
    print(json.dumps(counts))
    return int(bool(found))


def main() -> int:
    parser = argparse.ArgumentParser(prog="ship-soak", description=__doc__)
    parser.add_argument("--markhive", type=Path, required=True, help="the program")
    parser.add_argument("--seed", type=int, default=1, help="decides the rows, the weather and the kills")
    parser.add_argument("--seconds", type=float, default=20, help="the length of the storm")
    parser.add_argument("--crowd", type=int, metavar="N", help="instead, ship from N nodes at once over a good link")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the archives and logs in this new directory")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="ship-soak-") as scratch:
        if args.keep:
            args.keep.mkdir(parents=True)
        return soak(Markhive(args.markhive), args.keep or Path(scratch), args.seed, args.seconds, args.crowd)


if __name__ == "__main__":
    sys.exit(main())
