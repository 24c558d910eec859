"""Streams answer as the command line does."""

import datetime
import inspect
import re
import shlex
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import markhive as mh


def csv(table):
    table.write("table.csv")
    return Path("table.csv").read_text()


def test_matches_have_the_probabilities_of_the_paths(lab):
    found = lab["rooms"].match("hall office")
    assert list(found["entity"]) == ["anna", "bob", "bob"]
    assert found["p"] == pytest.approx([1, 0.2, 0.15])
    assert lab["rooms"].match("hall office", per="all", entity="bob")["p_any"] == pytest.approx([0.35])


@pytest.mark.parametrize(
    ("flags", "pattern", "options"),
    [
        ("", "hall office", {"counts": np.False_}),
        ("--min-p 0.18 --plan scan", "hall office", {"min_p": 0.18, "plan": "scan"}),
        ("--top 2 --entity bob --entity anna", "office", {"top": 2, "entity": ["bob", "anna"]}),
        ("--per 2m --origin 09:01", "office", {"per": "2m", "origin": "09:01"}),
        ("--until '2026-03-02 09:02'", "office", {"until": "2026-03-02 09:02"}),
        ("--group in=hall,office", "@in hall", {"group": {"in": ["hall", "office"]}}),
        ("--group in=hall,office", "@in hall", {"group": "in=hall,office"}),
        ("--episodes", "hall office", {"episodes": True}),
        ("--counts", "hall", {"counts": True}),
        ("--first", "office", {"first": True}),
        ("--across --per 1h", "hall hall", {"across": True, "per": "1h"}),
        ("--pairs", "office & =other", {"pairs": True}),
        ("--join anna --entity bob", "=anna", {"join": "anna", "entity": "bob"}),
        ("--join a=anna --entity bob", "a:hall", {"join": {"a": "anna"}, "entity": "bob"}),
        ("--samples 50 --seed 3", "hall office", {"samples": 50, "seed": 3}),
    ],
)
def test_match_gives_the_command_s_rows(lab, command, flags, pattern, options):
    printed = command("match", "lab.hive", "rooms", pattern, "--format", "csv", *shlex.split(flags))
    assert printed.stdout.count("\n") > 1, printed.stderr
    assert csv(lab["rooms"].match(pattern, **options)) == printed.stdout


def test_summary_gives_the_command_s_rows(lab, command):
    printed = command("summary", "lab.hive", "rooms", "--after", "hall", "--unit", "1m", "--format", "csv")
    assert csv(lab["rooms"].summary(after="hall", unit=datetime.timedelta(minutes=1))) == printed.stdout


def test_questions_without_a_pattern(lab):
    rooms = lab["rooms"]
    assert rooms.summary(entity="bob", states="hall", unit="step")["time"] == pytest.approx([0.95])
    assert rooms.bouts(entity="bob", states="hall")["expected"] == pytest.approx([0.2, 0.15, 0.15])
    assert rooms.longest_bout(entity="bob", states="hall")["p"] == pytest.approx([0.5, 0.2, 0.15, 0.15])
    assert rooms.moves(entity="bob")["expected"] == pytest.approx([0.45, 0.35, 1.2])
    assert rooms.entropy(entity="bob")["entropy"][0] == pytest.approx(1)
    assert list(rooms.best_path(entity="bob")["state"]) == ["office"] * 3
    assert rooms.marginals()["p"].sum() == pytest.approx(5)
    assert len(rooms.transitions()) == 7
    drawn = rooms.sample_paths(2000, seed=1, entity="bob")
    assert (drawn["state"] == "hall").sum() / 2000 == pytest.approx(0.95, abs=0.1)
    assert csv(drawn) != csv(rooms.sample_paths(2000, seed=2, entity="bob"))


@pytest.mark.parametrize(
    "since",
    [
        "2026-03-02 09:02",
        datetime.datetime(2026, 3, 2, 9, 2),
        datetime.datetime(2026, 3, 2, 8, 2, tzinfo=datetime.UTC),
        datetime.datetime(2026, 3, 2, 3, 2, tzinfo=ZoneInfo("America/New_York")),
        pd.Timestamp("2026-03-02 09:01:00.000000001", tz="Europe/Paris"),
    ],
)
def test_a_time_may_be_of_any_usual_type(lab, since):
    assert lab["rooms"].match("office", since=since)["p"] == pytest.approx([0.85])


def test_a_numpy_time_is_refused_where_its_zone_matters(lab):
    rooms = lab["rooms"]
    time = rooms.match("office", entity="bob")["time"][2]
    for call in (
        lambda: rooms.match("office", since=time),
        lambda: rooms.explain("office", until=time),
        lambda: rooms.summary(per="1h", origin=time),
        lambda: lab.ingest("paris", "doors.csv", tz="Europe/Paris").match("open", state="door", since=time),
        lambda: lab.fit("paris", observe="light", label="door", since=time),
    ):
        with pytest.raises(mh.InvalidError, match="may be UTC or (the time in Europe/Paris|local time)"):
            call()
    for since in (f"{time}Z", str(np.datetime64("2026-03-02T09:02"))):
        assert rooms.match("office", since=since)["p"] == pytest.approx([0.85])
    assert len(lab["doors"].match("open", state="door", since=np.datetime64("2026-03-02T09:03"))) == 1


def test_the_times_of_first_matches_may_be_given_back():
    stream = mh.from_posteriors([[1, 0], [0.5, 0.5], [0.5, 0.5]], independent=True)
    *_, last, never = stream.match("s2", first=True)["time"]
    assert stream.match("s2", since=last)["time"].tolist() == [2]
    with pytest.raises(mh.InvalidError, match="since is NaN"):
        stream.match("s2", since=never)


@pytest.mark.parametrize("per", [datetime.timedelta(minutes=2), np.timedelta64(2, "m"), pd.Timedelta("2min")])
def test_so_may_a_duration(lab, per):
    rooms = lab["rooms"]
    found = rooms.match("office", per=per, origin=datetime.time(9, 1))
    assert csv(found) == csv(rooms.match("office", per="2m", origin="09:01"))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"top": -1}, mh.InvalidError, "top is -1"),
        ({"top": 1.5}, TypeError, "top must be a whole number, not float"),
        ({"min_p": "high"}, TypeError, "min_p must be a number"),
        ({"min_p": float("nan")}, mh.InvalidError, "from 0 to 1"),
        ({"since": 1.5}, TypeError, "since cannot be of type float"),
        ({"since": pd.NaT}, mh.InvalidError, "NaT"),
        ({"per": np.timedelta64(1, "M")}, mh.InvalidError, "months"),
        ({"per": "often"}, mh.InvalidError, "per: `often` is not a duration"),
        ({"entity": []}, mh.InvalidError, "entity is empty"),
        ({"group": {"none": []}}, mh.InvalidError, "needs a name and some states"),
        ({"counts": True, "first": True}, mh.InvalidError, "counts cannot be used with first"),
        ({"counts": 0}, TypeError, "counts must be True or False"),
        ({"entity": b"bob"}, TypeError, "of type bytes"),
        ({"seed": 1}, mh.InvalidError, "only with samples"),
        ({"minp": 0.1}, TypeError, "minp"),
    ],
)
def test_bad_options_are_refused(lab, options, error, message):
    for method in (lab["rooms"].match, lab["rooms"].explain):
        with pytest.raises(error, match=message):
            method("hall", **options)


def test_a_bad_pattern_has_the_command_s_message(lab, command):
    with pytest.raises(mh.InvalidError) as refusal:
        lab["rooms"].match("hall ofice")
    assert command("match", "lab.hive", "rooms", "hall ofice").stderr == f"error: {refusal.value}\n"


def test_match_batches_gives_the_same_rows_a_part_at_a_time():
    stream = mh.from_posteriors(np.tile([0.25, 0.75], (4_000_000, 1)), independent=True)
    sizes = [len(table) for table in stream.match_batches("s1 s2")]
    assert len(sizes) > 1 and min(sizes) > 0 and sum(sizes) == 3_999_999
    first = next(stream.match_batches("s1 s2", since=10))
    assert list(first["time"][:2]) == [10, 11] and first["p"][0] == pytest.approx(0.1875)
    assert list(stream.match_batches("s1", min_p=0.5)) == []
    with pytest.raises(mh.InvalidError, match="s3"):
        stream.match_batches("s3")


def test_explain_gives_or_logs_the_plan(lab, caplog):
    plan = lab["rooms"].explain("hall office", plan="scan")
    assert "scan" in plan
    lab["rooms"].match("hall office", plan="scan", explain=True)
    assert caplog.messages == [plan]


def test_an_event_stream_has_rows_and_matches(lab):
    doors = lab["doors"]
    assert doors.columns == ["time", "door", "light"]
    assert doors.rows()["light"][-1] == 0.123456789
    assert list(doors.match("open shut", state="door")["time"]) == [np.datetime64("2026-03-02T09:04")]


def test_a_stream_is_a_snapshot_that_can_be_saved(lab):
    rooms = lab["rooms"]
    lab.drop("rooms")
    copy = rooms.save("other.hive", "copy", group={"out": ["hall"]})
    assert copy.match("@out office")["p"] == pytest.approx([1, 0.2, 0.15])
    assert copy.sql("SELECT count(*) AS n FROM copy WHERE state = 'office' AND p > 0")["n"] == [4]
    with pytest.raises(mh.ConflictError):
        rooms.save("other.hive", "copy")
    assert rooms.save(mh.open("other.hive"), "copy", replace=True).info()["steps"] == 5


def test_streams_describe_themselves(lab):
    assert repr(lab["rooms"]) == "<Stream 'rooms': 5 steps; 2 states (hall, office); 2 entities (anna, bob)>"
    assert repr(lab["doors"]) == "<EventStream 'doors': 5 rows; 3 columns (time, door, light)>"
    assert "<td>hall, office</td>" in lab["rooms"]._repr_html_()


METHODS = {
    "match": mh.Stream.match,
    "summary": mh.Stream.summary,
    "timeline": mh.Stream.timeline,
    "serve": mh.Archive.serve,
    "portal": mh.Portal,
    "explore": mh.Stream.explore,
    "cluster": mh.cluster,
    "import": mh.Archive.import_,
    "drop": mh.Archive.drop,
    "copy": mh.Archive.copy,
    **{
        name: getattr(mh.Archive, name)
        for name in ["ingest", "fit", "infer", "sql", "info", "verify", "export", "compact"]
    },
    "watch": mh.watch,
    "ship": mh.Archive.ship,
    "demo": mh.demo,
}
# `markhive.open` takes the budget, a table writes itself, SQL's text is the first argument, and `buffers` is the status.
ELSEWHERE = {"help", "memory", "format", "output", "command", "file", "status"}


@pytest.mark.parametrize("name", METHODS)
def test_every_flag_is_a_keyword(command, name):
    flags = re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)", command(name, "--help").stdout, re.MULTILINE)
    keywords = {keyword.rstrip("_") for keyword in inspect.signature(METHODS[name]).parameters}
    assert "help" in flags
    assert {flag.replace("-", "_") for flag in flags} - ELSEWHERE <= keywords


def test_every_command_is_a_method(command):
    commands = re.findall(r"^  (\w+)  ", command("--help").stdout, re.MULTILINE)
    assert set(commands) - {"bench", "completions", "help"} == set(METHODS)
