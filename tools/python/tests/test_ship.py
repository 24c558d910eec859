"""A node's side of shipping."""

import pytest

import markhive as mh


@pytest.fixture
def fleet(tmp_path):
    archive = mh.open(tmp_path / "fleet.hive")
    archive.portal.add_query("SELECT time, v FROM s EVERY 1 BUFFER IN b")
    return archive


def test_a_watch_without_rules_fills_the_buffers_that_ship_empties(tmp_path, fleet):
    node, token = mh.open(tmp_path / "node.hive"), tmp_path / "token"
    token.write_text(fleet.portal.add_node("car") + "\n")
    with fleet.serve(receive=True) as server:
        assert node.ship(server.address, token_file=token, buffer_size="8KiB") == 0
        rows = {"time": list(range(5000)), "v": [n * 2654435761 % 2**32 for n in range(5000)]}
        assert list(mh.watch(source={"s": rows}, archive=node)) == []
        waiting, evicted = (int(node.buffers()[count][0]) for count in ("rows", "evicted"))
        assert 0 < waiting == 5000 - evicted < 5000
        assert node.ship(server.address, token_file=token) == waiting
    assert list(fleet.sql("SELECT time FROM b")["time"]) == list(range(evicted, 5000))
    assert list(fleet.portal.nodes()["evicted"]) == [evicted]


def test_mistakes_are_raised(tmp_path, fleet):
    with pytest.raises(mh.NotFoundError, match="no buffers"):
        fleet.buffers()
    with pytest.raises(mh.InvalidError, match="no rules"):
        mh.watch(source={"s": {"time": [1]}})
    with fleet.serve(receive=True) as server, pytest.raises(mh.MarkhiveError, match="token"):
        mh.open(tmp_path / "node.hive").ship(server.address, token="wrong", follow=True)
