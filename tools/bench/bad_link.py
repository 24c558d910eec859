"""A TCP proxy on loopback that behaves as a radio does: it is slow, it goes away, and it cuts connections."""

from __future__ import annotations

import contextlib
import random
import socket
import threading
import time

LOOPBACK = "127.0.0.1"
CHUNK = 1400


class BadLink:
    """Carries connections to the port `target`, or drops them while that is None. Its settings may change at any time."""

    def __init__(self, seed: int) -> None:
        self.target: int | None = None
        self.is_up = True
        # In bytes a second, each way.
        self.rate = float("inf")
        # The chance that a connection is cut in each chunk of a request, and of an answer.
        self.cut_request = 0.0
        self.cut_answer = 0.0
        # While it is clear, connections are accepted and wait.
        self.gate = threading.Event()
        self.gate.set()
        self.connections = 0
        self.cuts = 0
        self._random = random.Random(seed)
        self._listener = socket.create_server((LOOPBACK, 0), backlog=1024)
        self.url = f"http://{LOOPBACK}:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def mend(self) -> None:
        self.is_up, self.rate, self.cut_request, self.cut_answer = True, float("inf"), 0.0, 0.0

    def _accept(self) -> None:
        while True:
            node, _ = self._listener.accept()
            self.connections += 1
            threading.Thread(target=self._connect, args=(node,), daemon=True).start()

    def _connect(self, node: socket.socket) -> None:
        self.gate.wait()
        target = self.target
        with node, contextlib.suppress(OSError):
            if target is None or not self.is_up:
                return
            with socket.create_connection((LOOPBACK, target)) as portal:
                for end in (node, portal):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                answers = threading.Thread(target=self._carry, args=(portal, node, False), daemon=True)
                answers.start()
                self._carry(node, portal, True)
                answers.join()

    def _carry(self, source: socket.socket, sink: socket.socket, is_request: bool) -> None:
        with contextlib.suppress(OSError):
            while chunk := source.recv(CHUNK):
                time.sleep(len(chunk) / self.rate)
                if self.is_up and self._random.random() >= (self.cut_request if is_request else self.cut_answer):
                    sink.sendall(chunk)
                    continue
                self.cuts += 1
                if is_request and self._random.random() < 0.5:
                    # The node gives up, but its request still arrives, and perhaps after its next one.
                    source.setblocking(False)
                    with contextlib.suppress(BlockingIOError):
                        chunk += source.recv(1 << 20)
                    source.shutdown(socket.SHUT_RDWR)
                    time.sleep(self._random.uniform(0, 1.5))
                    sink.sendall(chunk)
                    time.sleep(0.2)
                else:
                    sink.sendall(chunk[: self._random.randrange(len(chunk))])
                break
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
