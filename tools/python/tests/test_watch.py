"""Standing queries as an iterator."""

import datetime
import json

import pytest

import markhive as mh

TENS = "SELECT RSTREAM(count(*) AS n) FROM s [RANGE 10 SLIDE 10]"


def test_it_gives_the_command_s_results(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.sql").write_text("SELECT RSTREAM(k, count(*) AS n) FROM s [RANGE 1m SLIDE 1m] GROUP BY k")
    (tmp_path / "s.csv").write_text("2026-03-02 07:01:10,b\n2026-03-02 07:00:05,a\n")
    printed = command("watch", "rules.sql", "--source", "s=s.csv", "--columns", "time,k").stdout
    watch = mh.watch("rules.sql", {"s": "s.csv"}, columns={"s": ["time", "k"]}, lateness=datetime.timedelta(seconds=5))
    assert watch.counts is None
    assert list(watch) == [json.loads(line) for line in printed.splitlines()]
    assert watch.counts == {"rows": 2, "results": 2, "late": 0, "bad": 0, "failed": 0}


def test_frames_are_stored_resumed_and_replayed():
    archive = mh.open()
    assert [it["n"] for it in mh.watch(TENS, {"s": {"time": [1, 12]}}, archive=archive, keep_open=True)] == [1]
    assert [it["n"] for it in mh.watch(TENS, {"s": {"time": [13]}}, archive=archive)] == [2]
    assert [it["n"] for it in mh.watch(TENS, archive=archive, replay=True)] == [1, 2]


def test_a_followed_file_is_stopped_and_taken_up_again(tmp_path):
    log, hive = tmp_path / "s.csv", tmp_path / "hive"
    log.write_text("time\n1\n11\n")
    with mh.watch(TENS, {"s": log}, follow=True, archive=hive) as watch:
        assert next(watch)["n"] == 1
    assert list(watch) == []
    log.write_text("time\n1\n11\n12\n")
    assert [it["n"] for it in mh.watch(TENS, {"s": log}, archive=hive)] == [2]


def test_results_that_were_not_read_come_again():
    archive, source = mh.open(), {"s": {"time": [1, 1, 1]}}
    with mh.watch("SELECT * FROM s", source, archive=archive) as watch:
        next(watch)
    assert len(list(mh.watch("SELECT * FROM s", source, archive=archive))) == 3


def test_errors_are_raised():
    with pytest.raises(mh.InvalidError, match="nothing"):
        next(mh.watch("SELECT nothing FROM s", {"s": {"time": [1]}}))
    with pytest.raises(mh.InvalidError, match="replay"):
        mh.watch(TENS, actions=True)
