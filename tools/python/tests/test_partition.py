"""Divided jobs give what one process does. Here every unit is pickled, and run in this process."""

import contextlib
import gc
import json
import logging
import pickle
import shutil
from pathlib import Path

import cohort
import numpy as np
import pandas as pd
import pytest
from cohort import assert_same, assert_same_json, assert_same_stream, stray_files

import markhive as mh
from markhive.partition import Jobs


def travel(value):
    return pickle.loads(pickle.dumps(value))


def run_pickled(units):
    return [travel(travel(unit).run()) for unit in units]


def jobs(archive, partitions=4, run=run_pickled):
    return Jobs(archive, run, partitions=partitions)


def collect(plan):
    assert len(plan.units) > 1
    result = travel(plan.merge)(run_pickled(plan.units))
    assert result.columns == plan.empty.columns
    return result


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    return cohort.write_nights(tmp_path_factory.mktemp("nights"))


@pytest.fixture(scope="module")
def built(tmp_path_factory, nights):
    archive, model = cohort.build(tmp_path_factory.mktemp("cohort") / "cohort.hive", nights)
    archive.compact("sleep", epsilon=0.001)
    # The later half of each night is in a second segment, which replaces the end of the first.
    archive.infer("appended", "readings", model, until="2026-03-02 04:00")
    archive.infer("appended", "readings", model, append=True)
    archive.infer("first", "readings", model, entity="s00")
    return archive, model


@pytest.fixture
def archive(built):
    return built[0]


@pytest.fixture
def model(built):
    return built[1]


@pytest.fixture
def own(archive, tmp_path):
    """A copy to write to."""
    gc.collect()
    return mh.open(shutil.copytree(archive.path, tmp_path / "own.hive"))


MATCHES = [
    {},
    {"per": "all"},
    {"per": "1h", "origin": "22:15", "min_p": 0.5},
    {"top": 7},
    {"top": 5, "per": "2m"},
    {"top": 5, "episodes": True},
    {"episodes": True, "min_p": 0.3},
    {"counts": True, "per": "10m", "until": "2026-03-01 23:00"},
    {"first": True, "min_p": 0.01},
    {"across": True, "per": "5m", "since": "2026-03-02 09:00"},
    {"across": True, "until": "2026-03-01 22:10", "top": 3},
    {"entity": ["s01", "s07", "s11"], "plan": "btree"},
    {"plan": "scan", "min_p": 0.4},
    {"samples": 20, "seed": 3, "per": "3m", "until": "2026-03-01 22:30"},
]


@pytest.mark.parametrize("options", MATCHES, ids=str)
@pytest.mark.parametrize("stream", ["sleep", "appended"])
def test_match(archive, stream, options):
    divided = collect(jobs(archive).match(stream, "[wake n1] rem", **options))
    assert_same(divided, archive[stream].match("[wake n1] rem", **options))


@pytest.mark.parametrize(
    ("stream", "pattern", "options"),
    [
        ("sleep", "wake .* rem{3m}", {"min_p": 0.9}),
        ("sleep_lossy", "wake rem", {"top": 9}),
        ("sleep_lossy", "wake rem", {"top": 9, "per": "5m"}),
        ("sleep", "rem & =s03", {"join": "s03", "per": "1h"}),
        ("readings", "side prone", {"state": "posture"}),
        ("readings", "prone{2m}", {"state": "posture", "per": "all"}),
        ("numbered", "wake rem", {"state": "stage", "top": 300}),
        ("numbered", "wake rem", {"state": "stage", "across": True, "per": "1h"}),
        ("numbered", "wake rem", {"state": "stage", "entity": [6, 12]}),
    ],
)
def test_match_on_other_streams(archive, stream, pattern, options):
    assert_same(collect(jobs(archive).match(stream, pattern, **options)), archive[stream].match(pattern, **options))


def test_the_gaps_of_an_event_stream_are_those_of_all_its_entities(tmp_path):
    archive, times = mh.open(tmp_path / "gaps.hive"), np.arange(5000)
    for name, gap in [("a", 7), ("b", 2), ("c", 2)]:
        archive.ingest("doors", {"entity": [name] * 5000, "time": times * gap, "door": times % 2}, append=True)
    whole = archive["doors"].match("0 1", state="door", per="all")
    assert whole["end"][0] == 4999 * 7 + 2
    assert_same(collect(jobs(archive).match("doors", "0 1", state="door", per="all")), whole)
    assert_same(collect(jobs(archive).sql("FROM matches('doors', '0 1', state => 'door', per => 'all')")), whole)


def test_pairs_are_one_unit(archive):
    options = {"pairs": True, "top": 3, "until": "2026-03-01 22:05"}
    plan = jobs(archive).match("sleep", "rem & =other", **options)
    assert len(plan.units) == 1
    assert_same(plan.collect(), archive["sleep"].match("rem & =other", **options))


@pytest.mark.parametrize("options", [{}, {"per": "4h", "states": "rem"}, {"entity": ["s02", "s09"], "after": "n1"}])
def test_summary(archive, options):
    assert_same(collect(jobs(archive).summary("sleep", **options)), archive["sleep"].summary(**options))


@pytest.mark.parametrize(
    ("stream", "options"),
    [
        ("readings", {"by": ["posture/stage", "hour=0:24{0:12,12:24}"], "measure": "avg(pulse)"}),
        ("numbered", {"by": "posture", "dice": "prone"}),
        ("readings", {"by": pd.DataFrame({"kind": ["up", "down", "down"], "posture": ["back", "side", "prone"]})}),
        ("readings", {"by": "posture", "cluster": 3, "scale": True, "distance": "chebyshev", "seed": 2}),
        ("sleep", {"pattern": {"onset": "wake n1"}}),
        ("sleep", {"like": 5, "top": 4}),
    ],
)
def test_explore(archive, stream, options):
    assert_same(
        collect(jobs(archive).explore(stream, "SIZE 2h", **options)), archive[stream].explore("SIZE 2h", **options)
    )


RISES = """MATCH_RECOGNIZE ({} ORDER BY time MEASURES FIRST(time) AS began, COUNT(*) AS length
    PATTERN (A UP{{4,}}) DEFINE UP AS pulse > PREV(pulse))"""

PER_ENTITY = [
    "SELECT entity, time, pulse FROM readings WHERE pulse > 80 ORDER BY entity, time",
    "SELECT 1 AS one FROM numbered WHERE time < '2026-03-01 22:01'",
    "SELECT number AS who, count(*) AS n FROM numbered GROUP BY 1",
    "SELECT entity, stage, count(*) AS n FROM readings GROUP BY entity, ROLLUP(stage) HAVING count(*) > 400",
    "SELECT DISTINCT entity, posture FROM readings",
    "SELECT DISTINCT ON (entity) entity, time FROM readings ORDER BY entity, time DESC",
    "SELECT entity, pulse FROM readings QUALIFY row_number() OVER (PARTITION BY entity ORDER BY pulse, time) <= 2",
    f"SELECT entity, max(length) AS most FROM readings {RISES.format('PARTITION BY entity')} GROUP BY entity",
    "SELECT entity, sum(p) AS right FROM sleep JOIN readings USING (entity, time) WHERE state = stage GROUP BY entity",
    "SELECT r.entity, count(*) AS n FROM readings r, first f WHERE r.entity = f.entity AND r.time = f.time GROUP BY 1",
    "SELECT entity, avg(depth) AS depth FROM readings LEFT JOIN stages USING (stage) GROUP BY entity",
    "SELECT entity, time FROM readings r WHERE pulse = (SELECT max(pulse) FROM readings o WHERE o.entity = r.entity)",
    "SELECT DISTINCT entity FROM sleep WHERE entity NOT IN (SELECT entity FROM readings WHERE posture = 'prone')",
    """WITH days AS (SELECT entity, time::DATE AS day, avg(pulse) AS mean FROM readings GROUP BY ALL)
        SELECT entity, b.mean - a.mean AS change FROM days a JOIN days b USING (entity) WHERE a.day < b.day""",
    "SELECT entity FROM readings EXCEPT SELECT entity FROM first",
    "SELECT entity, count(*) AS n FROM (SELECT entity FROM sleep UNION ALL SELECT entity FROM readings) GROUP BY entity",
    "SELECT * FROM matches('sleep', 'wake rem', entity => 's04', min_p => 0.1)",
    "SELECT * FROM episodes('appended', 'rem{5}', min_p => 0.9)",
    "SELECT entity, name, avg(value) AS mean FROM unpivot('readings') GROUP BY entity, name",
    "SELECT entity, max(text_score(note, 'quiet')) AS score FROM readings WHERE text_match(note, 'quiet') GROUP BY 1",
    """SELECT * FROM uncertain_count((SELECT * FROM sleep WHERE state = 'rem' AND time < '2026-03-01 22:02'),
        key => time, by => entity)""",
]


@pytest.mark.parametrize("query", PER_ENTITY)
def test_sql(archive, query):
    assert_same(collect(jobs(archive).sql(query)), archive.sql(query), in_order="ORDER BY entity" in query)


def test_sql_takes_tables_and_may_read_no_entity(archive):
    ages, query = (
        {"who": ["s01", "s10"], "age": [30, 70]},
        "SELECT DISTINCT entity, age FROM sleep JOIN ages ON entity = who",
    )
    assert_same(collect(jobs(archive).sql(query, ages=ages)), archive.sql(query, ages=ages), in_order=False)
    assert jobs(archive).sql("SELECT sum(depth) AS total FROM stages").collect()["total"].tolist() == [3]


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("SELECT count(*) FROM readings", "add the entity to GROUP BY"),
        ("SELECT entity, count(*) FROM readings GROUP BY ROLLUP(entity)", "add the entity to GROUP BY"),
        ("SELECT left(entity, 2) AS entity, count(*) FROM sleep GROUP BY 1", "add the entity to GROUP BY"),
        ("SELECT entity, count(*) FROM numbered GROUP BY entity", "add the entity to GROUP BY"),
        ("SELECT f.entity, count(*) FROM sleep s LEFT JOIN first f ON s.entity = f.entity GROUP BY 1", "GROUP BY"),
        ("SELECT DISTINCT stage FROM readings", "select the entity too"),
        ("SELECT * FROM readings ORDER BY pulse", "sort the data frame"),
        ("SELECT * FROM readings ORDER BY entity DESC", "sort the data frame"),
        ("SELECT * FROM readings LIMIT 5", "take the head"),
        ("SELECT lag(pulse) OVER (PARTITION BY stage ORDER BY time) FROM readings", "PARTITION BY"),
        (f"SELECT * FROM readings {RISES.format('PARTITION BY stage')}", "a row pattern"),
        ("SELECT * FROM readings a JOIN readings b ON a.time = b.time", "a.entity = b.entity"),
        ("SELECT * FROM readings a JOIN readings b ON a.entity = b.entity OR a.time = b.time", "a.entity = b.entity"),
        ("SELECT * FROM stages LEFT JOIN readings USING (stage)", "inner join"),
        ("SELECT * FROM readings WHERE pulse > (SELECT avg(pulse) FROM readings)", "GROUP BY"),
        ("SELECT * FROM stages WHERE stage IN (SELECT stage FROM readings)", "a subquery reads other entities"),
        ("SELECT entity FROM readings UNION ALL SELECT 'nobody'", "belong to no entity"),
        ("SELECT * FROM matches('sleep', 'rem', top => 3)", "use the match or explore job"),
        ("SELECT * FROM matches_across('sleep', 'rem')", "use the match or explore job"),
        ("SELECT number FROM numbered UNION ALL SELECT number FROM readings", "divide differently"),
        ("DROP STREAM sleep", "single SELECT"),
    ],
)
def test_sql_that_needs_several_partitions_is_refused(archive, query, advice):
    with pytest.raises(mh.InvalidError) as refusal:
        jobs(archive).sql(query)
    assert advice in str(refusal.value)


@pytest.mark.parametrize(
    ("stream", "options"),
    [
        ("readings", {"observe": ["pulse", "posture", "motion"], "label": "stage"}),
        ("readings", {"observe": "pulse", "label": "posture", "since": "2026-03-02 15:00"}),
        ("numbered", {"observe": ["pulse", "posture", "motion"], "states": 3, "iterations": 4, "restarts": 2}),
        ("readings", {"pivot": "posture", "step": "5m", "states": 2, "iterations": 2, "restarts": 1}),
        ("readings", {"observe": "pulse", "step": "2m", "labels": "readings", "label": "stage"}),
    ],
)
def test_fit(archive, stream, options):
    models = [source.fit(stream, **options) for source in (jobs(archive), archive)]
    assert_same_json(*(json.loads(model.to_json()) for model in models))


def test_fit_improves_a_model_and_writes_it(archive, model, tmp_path):
    whole = archive.fit("readings", start=model, iterations=3)
    jobs(archive).fit("readings", start=model, iterations=3, out=tmp_path / "model.json")
    assert_same_json(json.loads((tmp_path / "model.json").read_text()), json.loads(whole.to_json()))


def test_fit_takes_a_column_for_symbols_though_one_partition_has_only_numerals(tmp_path):
    archive = mh.open(tmp_path / "codes.hive")
    for name, codes in [("a", ["x", "y"]), ("b", ["x", "z"]), ("c", ["1", "2"])]:
        archive.ingest("log", {"entity": [name] * 40, "time": range(40), "code": codes * 20}, append=True)
    models = [
        source.fit("log", observe="code", states=2, iterations=2, restarts=1) for source in (jobs(archive), archive)
    ]
    assert_same_json(*(json.loads(model.to_json()) for model in models))


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("readings", {}),
        ("numbered", {"lag": 2, "entity": [5, 9, 10, 16]}),
        ("readings", {"particles": 50, "seed": 4, "until": "2026-03-01 23:00"}),
        ("readings", {"step": "2m", "since": "2026-03-02 15:00", "layout": "interleaved"}),
    ],
)
def test_infer(own, model, source, options):
    divided = jobs(own).infer("divided", source, model, **options)
    assert_same_stream(divided, own.infer("whole", source, model, **options), is_filtered="lag" in options)
    assert divided.info()["segments"] > 1
    assert stray_files(own.path) == []
    own.verify()


@pytest.mark.parametrize("source", ["readings", "numbered"])
def test_infer_appends(own, model, source, caplog):
    for name, runner in [("divided", jobs(own)), ("whole", own)]:
        runner.infer(name, source, model, until="2026-03-02 12:00")
        runner.infer(name, source, model, append=True)
    assert_same(own["divided"].marginals(), own["whole"].marginals())
    manifest = Path(own.path, "manifest").read_bytes()
    with caplog.at_level(logging.INFO, "markhive"):
        jobs(own).infer("divided", source, model, append=True)
    assert "already has all these readings" in caplog.text
    assert Path(own.path, "manifest").read_bytes() == manifest


def test_a_gap_is_judged_by_the_usual_one_of_all_entities(tmp_path, model):
    archive = mh.open(tmp_path / "gaps.hive")
    for name, gap in [("a", 1), ("b", 1), ("c", 20)]:
        rows = {"entity": [name] * 9, "time": range(0, 9 * gap, gap), "pulse": [60.5] * 9, "posture": ["back"] * 9}
        archive.ingest("log", rows, append=True)
    with pytest.raises(mh.InvalidError, match="a gap of 20 ends here, where the usual one is 1"):
        jobs(archive).infer("sleep", "log", model)


def test_what_cannot_be_divided_runs_in_one_process(own, model, nights, caplog):
    def refuse(units):
        raise AssertionError(units)

    with caplog.at_level(logging.INFO, "markhive"):
        divided = jobs(own, run=refuse).infer("divided", nights[:2], model)
    assert "runs in one process" in caplog.text
    assert_same_stream(divided, own.infer("whole", nights[:2], model))


def test_ingest(archive, nights, tmp_path):
    own = mh.open(tmp_path / "new.hive")
    assert_same(jobs(own).ingest("readings", nights[::-1], text="note").rows(), archive["readings"].rows(), rtol=0)
    assert stray_files(own.path) == []
    manifest = Path(own.path, "manifest").read_bytes()
    jobs(own).ingest("readings", nights, append=True)
    assert Path(own.path, "manifest").read_bytes() == manifest
    own.compact()
    assert own["readings"].info()["segments"] == 1


def test_ingest_settles_one_schema_for_all_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"7,{time},{time}" for time in range(9000)]
    Path("a.csv").write_text("\n".join(["entity,time,level", *rows, "7,,1"]))
    Path("b.csv").write_text("\n".join(["entity,time,level", *rows, "007,3,0.5", "8,,2"]))
    Path("c.jsonl").write_text(
        "\n".join(['{"entity": 7, "time": 5}'] * 9000 + ['{"entity": 9, "time": 1, "late": true}'])
    )
    archive, files = mh.open("mixed.hive"), ["a.csv", "b.csv", "c.jsonl"]
    for name, runner in [("divided", jobs(archive, 9)), ("whole", archive)]:
        runner.ingest(name, files[:1], filename="file", rejects="ignored.csv")
        runner.ingest(name, files, filename="file", rejects=f"{name}.csv", append=True, again=True)
    assert archive["divided"].info()["columns"] == archive["whole"].info()["columns"]
    assert_same(archive["divided"].rows(), archive["whole"].rows(), rtol=0)
    assert Path("divided.csv").read_text() == Path("whole.csv").read_text()
    assert stray_files(archive.path) == []


def test_units_that_run_twice_publish_once(own, model, nights):
    def twice(units):
        run_pickled(units)
        return run_pickled(units)

    assert_same_stream(jobs(own, run=twice).infer("again", "readings", model), own["sleep"])
    assert_same(jobs(own, run=twice).ingest("more", nights).rows(), own["readings"].rows(), rtol=0)
    assert stray_files(own.path) == []


def test_a_unit_that_outlives_its_job_leaves_nothing(own, model):
    seen = []
    jobs(own, run=lambda units: run_pickled(seen.extend(units) or units)).infer("again", "readings", model)
    with pytest.raises(mh.ConflictError, match="has ended"):
        seen[-1].run()
    assert stray_files(own.path) == []


def test_every_unit_reads_the_snapshot_that_the_job_began_with(own, nights):
    before, plan = own["appended"].match("wake rem"), jobs(own).match("appended", "wake rem")
    own.compact("appended")
    own.drop("appended")
    assert_same(collect(plan), before)
    del plan
    own.ingest("later", nights[0])
    assert stray_files(own.path) == []


def test_another_writer_may_commit_meanwhile(own, model, nights):
    def meddle(units):
        results = run_pickled(units)
        own.ingest("readings", nights[0], replace=True)
        return results

    assert_same_stream(jobs(own, run=meddle).infer("again", "readings", model), own["sleep"])
    assert stray_files(own.path) == []


def test_a_worker_needs_no_file_of_the_caller_s_and_minds_none_of_its_own(own, model, tmp_path, monkeypatch):
    def elsewhere(units):
        with contextlib.chdir("worker"):
            return run_pickled(units)

    monkeypatch.chdir(tmp_path)
    model.save("model.json")
    Path("worker").mkdir()
    Path("worker/readings").write_text("unrelated")
    assert_same_stream(jobs("own.hive", run=elsewhere).infer("again", "readings", "model.json"), own["sleep"])


def test_a_failed_first_job_leaves_no_directory(nights, tmp_path):
    bad = tmp_path / "bad.csv"
    bad.write_text(Path(nights[0]).read_text() + "s00,5,never,1,back,1,wake,quiet\n")
    with pytest.raises(mh.InvalidError, match=r"bad\.csv:1502"):
        jobs(tmp_path / "new.hive").ingest("readings", [*nights, bad])
    assert not (tmp_path / "new.hive").exists()


def test_mistakes_are_refused_before_any_unit_runs(archive, tmp_path):
    with pytest.raises(mh.InvalidError, match="rem"):
        jobs(archive).match("sleep", "wake ren")
    with pytest.raises(mh.InvalidError, match="no entity `s99`"):
        jobs(archive).summary("sleep", entity="s99")
    with pytest.raises(TypeError, match="tops"):
        jobs(archive).match("sleep", "rem", tops=3)
    with pytest.raises(mh.InvalidError, match="partitions is 0"):
        jobs(archive, 0).match("sleep", "rem")
    with pytest.raises(mh.InvalidError, match="in memory"):
        jobs(mh.open()).match("sleep", "rem")
    with pytest.raises(mh.NotFoundError, match="no archive"):
        jobs(tmp_path / "absent.hive").match("sleep", "rem")
    assert not (tmp_path / "absent.hive").exists()


def test_a_scheduler_that_loses_a_result_commits_nothing(own, model):
    with pytest.raises(mh.InvalidError, match="one result for each unit"):
        jobs(own, run=lambda units: run_pickled(units)[1:]).infer("again", "readings", model)
    assert "again" not in own
    assert stray_files(own.path) == []
