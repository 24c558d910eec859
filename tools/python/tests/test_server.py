import json
import time
import urllib.error
import urllib.request

import pytest

import markhive as mh

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def test_timeline_gives_the_command_s_rows(lab, command):
    printed = command("timeline", "lab.hive", "rooms", "--entity", "bob", "--points", "2", "--format", "jsonl")
    rows = [json.loads(line) for line in printed.stdout.splitlines()]
    assert rows
    assert list(lab["rooms"].timeline(entity="bob", points=2)["p"]) == [row["p"] for row in rows]


def test_an_archive_in_memory_is_served_until_it_is_closed():
    archive = mh.open()
    archive.ingest("log", {"time": [1, 2], "n": [3, 4]})
    with archive.serve() as server:
        url = server.url.replace("/?", "/api/sql?")
        assert json.load(DIRECT.open(url, b'{"query": "SELECT sum(n) FROM log"}'))["rows"] == [[7]]
        with pytest.raises(urllib.error.HTTPError, match="401"):
            DIRECT.open(server.url.split("?")[0])
    with pytest.raises(OSError):
        DIRECT.open(url, b"{}")


def test_plain_http_beyond_loopback_must_be_asked_for(lab):
    with pytest.raises(mh.InvalidError, match="unencrypted"):
        lab.serve(host="0.0.0.0")


def test_a_running_server_s_notices_are_logged(tmp_path, caplog):
    fleet = mh.open(tmp_path / "fleet.hive")
    headers = {"Authorization": f"Bearer {fleet.portal.add_node('car')}"}
    with fleet.serve(receive=True) as server:
        for file in fleet.path.rglob("*"):
            if file.is_file():
                file.write_bytes(b"damaged")
        with pytest.raises(urllib.error.HTTPError, match="503"):
            DIRECT.open(urllib.request.Request(f"{server.address}/ship/hello", b"{}", headers))
        deadline = time.monotonic() + 10
        while "a node must try again later" not in caplog.text:
            assert time.monotonic() < deadline
            time.sleep(0.02)
