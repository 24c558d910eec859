import inspect
import re

import pytest

import markhive as mh


def test_rows_reach_a_portal_that_python_serves(tmp_path, command):
    fleet, car = mh.open(tmp_path / "fleet.hive"), mh.open(tmp_path / "car.hive")
    fleet.portal.add_query("SELECT time, speed FROM gps WHERE speed > 50 BUFFER IN fast PRIORITY 2")
    (tmp_path / "token").write_text(fleet.portal.add_node("car"))
    car.ingest("gps", {"time": [1, 2, 3], "speed": [40, 60, 70]})
    with fleet.serve(receive=True) as server:
        command("ship", str(car.path), server.address, "--token-file", str(tmp_path / "token"))
    assert list(fleet.sql("SELECT speed FROM fast WHERE node = 'car'")["speed"]) == [60, 70]
    assert list(fleet.portal.nodes(buffers=True)["received"]) == [2]
    assert list(fleet.portal.queries()["priority"]) == [2]

    # Closing the server lets another receive.
    fleet.serve(receive=True).close()
    fleet.portal.revoke("car")
    fleet.portal.drop_query("fast")
    assert list(fleet.portal.nodes()["revoked"]) == [True]
    assert len(fleet.portal.queries()) == 0


def test_a_second_token_must_be_asked_for():
    portal = mh.open().portal
    first = portal.add_node("car")
    with pytest.raises(mh.ConflictError, match="already has a token"):
        portal.add_node("car")
    assert portal.add_node("car", replace=True) != first


def test_every_portal_command_is_a_method(command):
    names = set(re.findall(r"^  ([\w-]+)  ", command("portal", "--help").stdout, re.MULTILINE)) - {"help"}
    assert len(names) == 6
    for name in names:
        flags = set(re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)", command("portal", name, "--help").stdout, re.MULTILINE))
        keywords = inspect.signature(getattr(mh.Portal, name.replace("-", "_"))).parameters
        assert flags - {"help", "memory", "format", "output", "file"} <= keywords.keys()
