"""A real S3 server on loopback, and a proxy in front of it that counts requests and makes faults."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

import pytest

HOST = "127.0.0.1"
BUCKET = "tests"
KEY, SECRET = "TESTWRITERKEY", "the-writer-s-secret"
READER_KEY, READER_SECRET = "TESTREADERKEY", "the-reader-s-secret"
SERVICES = ["master", "volume", "filer", "s3"]


def find_weed() -> str | None:
    """On the PATH, or where `.ci/run` installs it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    return shutil.which("weed") or shutil.which("weed", path=cache / "markhive/target/seaweedfs/bin")


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as sockets:
        return [sockets.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


class Server:
    """SeaweedFS, with one bucket. Its own file service lets a test see and damage objects behind markhive's back."""

    def __init__(self, weed: str) -> None:
        # Not pytest's directory, whose path is too long for a socket.
        self.directory = Path(tempfile.mkdtemp(prefix="s3-"))
        ports = iter(free_ports(2 * len(SERVICES)))
        self.ports = {name: next(ports) for name in SERVICES}
        users = [(KEY, SECRET, ["Read", "Write", "List"]), (READER_KEY, READER_SECRET, ["Read", "List"])]
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": actions}
            for key, secret, actions in users
        ]
        (self.directory / "users.json").write_text(json.dumps({"identities": identities}))
        flags = [f"-{name}.port={port}" for name, port in self.ports.items()]
        flags += [f"-{name}.port.grpc={next(ports)}" for name in SERVICES]
        flags += [f"-{name}.localSocket={self.directory}/{name}.sock" for name in ["filer", "s3"]]
        flags += [f"-ip={HOST}", f"-ip.bind={HOST}", "-master.telemetry=false", "-master.peers=none", "-dir=."]
        flags += [
            "-s3",
            "-s3.config=users.json",
            "-s3.port.iceberg=0",
            "-volume.max=64",
            "-master.volumeSizeLimitMB=1024",
        ]
        with (self.directory / "log").open("w") as log:
            self.process = subprocess.Popen(
                [weed, "server", *flags], cwd=self.directory, stdout=log, stderr=log, env={"HOME": str(self.directory)}
            )
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self.ports['s3']}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "MARKHIVE_CACHE_DIR": str(self.directory / "cache"),
        }

    def __enter__(self) -> Self:
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                socket.create_connection((HOST, self.ports["s3"])).close()
                if self.ask("PUT", f"s3://{BUCKET}/ready", b"." * 10_000)[0] == 201:
                    return self
            time.sleep(0.2)
        log = (self.directory / "log").read_text()
        self.__exit__()
        raise RuntimeError(f"the S3 server did not start:\n{log[-3000:]}")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.directory, ignore_errors=True)

    def ask(self, method: str, address: str, body: bytes | None = None) -> tuple[int, bytes]:
        with contextlib.closing(http.client.HTTPConnection(HOST, self.ports["filer"], timeout=60)) as filer:
            filer.request(method, address.replace("s3://", "/buckets/"), body, {"Accept": "application/json"})
            answer = filer.getresponse()
            return answer.status, answer.read()

    def sizes(self, archive: str) -> dict[str, int]:
        """Of an archive's objects, by name."""
        status, body = self.ask("GET", f"{archive}/?limit=100000")
        entries = json.loads(body)["Entries"] if status == 200 else None
        return {entry["FullPath"].rsplit("/", 1)[1]: entry["FileSize"] for entry in entries or []}


@dataclass
class Exchange:
    """One request on its way through the proxy. A fault may change it, call `forward`, and change the answer."""

    method: str
    path: str
    headers: dict[str, str]
    body: bytes
    port: int
    # While there is no status, the connection is dropped unanswered.
    status: int | None = None
    answer_headers: dict[str, str] = field(default_factory=dict)
    answer: bytes = b""
    is_cut_short: bool = False

    def forward(self) -> None:
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=60)) as server:
            server.request(self.method, self.path, self.body or None, self.headers)
            answer = server.getresponse()
            self.status, self.answer = answer.status, answer.read()
            self.answer_headers = {name.lower(): value for name, value in answer.getheaders()}

    @property
    def is_commit(self) -> bool:
        return self.method == "PUT" and self.path.endswith("/manifest")


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Proxy"

    def relay(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        exchange = Exchange(self.command, self.path, headers, body, self.server.target)
        self.server.handle_exchange(exchange)
        self.server.log.append((exchange.method, exchange.path, len(exchange.answer)))
        self.close_connection = exchange.status is None or exchange.is_cut_short
        if exchange.status is None:
            return
        self.send_response_only(exchange.status)
        exchange.answer_headers.pop("transfer-encoding", None)
        if exchange.method != "HEAD":
            exchange.answer_headers["content-length"] = str(len(exchange.answer))
        for name, value in exchange.answer_headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(exchange.answer[: len(exchange.answer) // 2] if exchange.is_cut_short else exchange.answer)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


class Proxy(ThreadingHTTPServer):
    """`handle_exchange` decides what becomes of each request. `log` has each one's method, path and bytes answered."""

    request_queue_size = 256

    def __init__(self, server: Server, tls: ssl.SSLContext | None = None) -> None:
        super().__init__((HOST, 0), Relay)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.target = server.ports["s3"]
        self.handle_exchange: Callable[[Exchange], None] = Exchange.forward
        self.log: list[tuple[str, str, int]] = []
        self.endpoint = f"{'https' if tls else 'http'}://{HOST}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that exits leaves its idle connections behind."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


@pytest.fixture(scope="session")
def s3() -> Iterator[Server]:
    weed = find_weed()
    if weed is None:
        pytest.skip("needs `weed`, from conda-forge's seaweedfs")
    with Server(weed) as server:
        yield server


@pytest.fixture
def bucket(s3: Server, monkeypatch: pytest.MonkeyPatch) -> str:
    """The address of a new archive. The environment then names this server and its keys, and no others."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {**s3.environment, "NO_PROXY": HOST}.items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/{uuid.uuid4().hex}.hive"


@pytest.fixture
def proxy(s3: Server, bucket: str, monkeypatch: pytest.MonkeyPatch) -> Iterator[Proxy]:
    """What `bucket` is then reached through."""
    with Proxy(s3) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
        yield proxy
