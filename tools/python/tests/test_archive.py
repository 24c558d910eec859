"""The jobs that change an archive, and SQL."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import markhive as mh


def test_an_archive_lists_its_streams(lab):
    assert list(lab) == ["doors", "rooms"]
    assert "rooms" in lab
    assert "room" not in lab
    assert repr(lab) == "<Archive 'lab.hive': doors, rooms>"
    assert "<td>markov</td>" in lab._repr_html_()
    assert list(lab.info()["kind"]) == ["events", "markov"]
    assert [pl.read_parquet(path).height for path in lab.info("doors", files=True)] == [5]
    with pytest.raises(KeyError, match="rooms"):
        lab["room"]


def test_opening_creates_nothing(tmp_path):
    for archive in (mh.open(tmp_path / "new.hive"), mh.open()):
        assert list(archive) == []
        assert "no streams" in repr(archive)
    assert list(tmp_path.iterdir()) == []


def test_an_archive_stays_where_it_was_opened(lab, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path.parent)
    assert list(pickle.loads(pickle.dumps(lab))) == list(lab) == ["doors", "rooms"]


@pytest.mark.parametrize(
    ("words", "call"),
    [
        (
            "import lab.hive new --marginals marginals.csv --matrix estimate --layout interleaved --replace",
            lambda lab: lab.import_("new", "marginals.csv", matrix="estimate", layout="interleaved", replace=True),
        ),
        (
            "ingest lab.hive new doors.csv --type light=text --text door --replace",
            lambda lab: lab.ingest("new", Path("doors.csv"), type={"light": "text"}, text="door", replace=True),
        ),
        (
            "fit lab.hive doors --observe light:gaussian --label door --out m.json",
            lambda lab: lab.fit("doors", observe={"light": "gaussian"}, label="door", out="m.json"),
        ),
        ("export lab.hive rooms --best-path b.csv", lambda lab: lab.export("rooms", best_path="b.csv")),
        ("verify lab.hive", lambda lab: lab.verify()),
        ("compact lab.hive rooms", lambda lab: lab.compact("rooms")),
    ],
)
def test_jobs_say_what_the_command_says(lab, command, caplog, words, call):
    said = command(*words.split())
    assert said.returncode == 0, said.stderr
    call(lab)
    assert caplog.messages == said.stderr.splitlines()


def test_frames_go_wherever_files_do(lab):
    archive, frame = mh.open(), pd.read_csv("marginals.csv")
    rooms = archive.import_("rooms", frame, transitions=pl.read_csv("transitions.csv"))
    assert rooms.match("hall office")["p"] == pytest.approx([1, 0.2, 0.15])
    p, matrix = np.array([[0.5, 0.5], [0.3, 0.7]]), np.array([[0.6, 0.4], [0, 1]])
    assert archive.import_("p", p, matrix=matrix, states=["a", "b"]).match("a b")["p"] == pytest.approx([0.2])
    assert archive.ingest("doors", lab["doors"].rows()).columns == ["time", "door", "light"]


def test_a_fitted_model_infers(lab):
    model = lab.fit("doors", observe="light", label="door")
    assert sorted(json.loads(model.to_json())["states"]) == ["open", "shut"]
    model.save("door.json")
    for name, readings, source in [("a", "doors", model), ("b", pd.read_csv("doors.csv"), "door.json")]:
        assert lab.infer(name, readings, source).match("shut open{2} shut")["p"] == pytest.approx([1])
    assert lab.infer("c", "doors", model, lag=0).info()["lag"] == 0
    assert sorted(lab.fit("doors", start=model, iterations=1).states_) == ["open", "shut"]


def test_compaction_converts_compresses_and_rounds(lab, caplog):
    exact = lab["rooms"].match("hall office")["p"]
    lab.compact("rooms", layout="interleaved", compress=True)
    assert {"layout": "interleaved", "compressed": True}.items() <= lab["rooms"].info().items()
    assert list(lab["rooms"].match("hall office")["p"]) == list(exact)
    lab.compact("rooms", decompress=True)
    assert not lab["rooms"].info()["compressed"]

    lab.compact("rooms", epsilon=0.01, into="small")
    assert lab["small"].info()["loss"]["epsilon"] == 0.01
    for rows in [
        lab["small"].match("hall office"),
        lab.sql("SELECT * FROM matches(small, 'hall office') WHERE upper > 0.01"),
    ]:
        assert np.all((rows["lower"] <= exact) & (exact <= rows["upper"]) & (rows["upper"] - rows["lower"] < 0.05))
    assert "of the approximation" not in caplog.text
    lab.sql("SELECT sum(p) FROM small")
    assert "of the approximation" in caplog.text
    with pytest.raises(ValueError, match="cannot be used with"):
        lab.compact("rooms", compress=True, decompress=True)


def test_an_export_reads_back(lab):
    lab.export("rooms", marginals="m.parquet", transitions="t.parquet")
    again = lab.import_("again", "m.parquet", transitions="t.parquet")
    assert again.match("hall office")["p"] == pytest.approx([1, 0.2, 0.15])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda lab: lab.ingest("doors", "doors.csv"), FileExistsError, "already exists"),
        (lambda lab: lab.ingest("x", "absent.csv"), FileNotFoundError, "absent.csv"),
        (lambda lab: lab.ingest("x", "doors.csv", append=True, replace=True), ValueError, "append cannot be used"),
        (lambda lab: lab.import_("x", "marginals.csv"), ValueError, "--independent"),
        (lambda lab: lab.import_("x", "marginals.csv", matrix="estimate", independent=True), ValueError, "only one"),
        (lambda lab: lab.import_("x", "marginals.csv", independent=True, start=0), ValueError, "only with step"),
        (lambda lab: lab.export("rooms"), ValueError, "no file"),
        (lambda lab: lab.export("doors", best_path="b.csv"), ValueError, "event stream"),
        (lambda lab: lab.export("doors", lab.info("doors", files=True)[0]), ValueError, "in the archive"),
        (lambda lab: lab.drop("absent"), LookupError, "absent"),
        (lambda lab: lab.sql("SELECT colour FROM doors"), ValueError, "colour"),
        (lambda lab: mh.open(memory="1KiB"), ValueError, "at least"),
        (lambda lab: mh.open(memory="64MiB").sql("SELECT * FROM range(100000000)"), MemoryError, "does not fit"),
    ],
)
def test_each_refusal_is_also_the_natural_builtin(lab, call, error, message):
    with pytest.raises(error, match=message) as refusal:
        call(lab)
    assert isinstance(refusal.value, mh.MarkhiveError)


def test_an_error_knows_its_place_even_after_pickling(lab):
    Path("bad.csv").write_text("time,a,b\n0,0.5,0.5\n1,0.9,0.9\n")
    with pytest.raises(mh.InvalidError) as refusal:
        lab.import_("bad", "bad.csv", independent=True)
    for error in (refusal.value, mh.MissingFileError("bad.csv:3: gone", "bad.csv", 3)):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), copy.file, copy.line) == (type(error), str(error), "bad.csv", 3)


def test_verify_finds_damage(lab):
    path = Path(lab.info("doors", files=True)[0])
    path.chmod(0o600)
    path.write_bytes(path.read_bytes()[::-1])
    with pytest.raises(mh.DamagedError):
        lab.verify()


def test_sql_reads_streams_files_and_frames(lab):
    names = pd.DataFrame({"door": ["open", "shut"], "word": ["ouvert", "fermé"]})
    query = "SELECT word, count(*) AS n FROM doors JOIN names USING (door) GROUP BY word ORDER BY n"
    for no_indexes in (False, True):
        assert lab.sql(query, names=names, no_indexes=no_indexes).to_numpy().tolist() == [("ouvert", 2), ("fermé", 3)]
    with pytest.raises(mh.MarkhiveError, match="names"):
        lab.sql(query)
    assert mh.sql("SELECT max(light) AS most FROM 'doors.csv'")["most"] == [5.1]
    assert mh.sql("SELECT sum(p) AS p FROM m", m=lab["rooms"].match("hall office"))["p"] == pytest.approx([1.35])
    assert len(mh.sql("SELECT * FROM matches('r', 'hall office')", r=lab["rooms"])) == 3


def test_sql_writes_and_then_sees_the_change(lab):
    assert lab.sql("CREATE STREAM bright AS SELECT * FROM doors WHERE light > 1").columns == []
    assert lab.sql("INSERT INTO bright SELECT * FROM doors; SELECT count(*) AS n FROM bright")["n"] == [7]


def test_a_frame_has_its_name_in_any_letter_case(lab):
    one, two = {"x": [1]}, {"x": [2]}
    assert mh.sql("SELECT people.x FROM PEOPLE", People=one)["x"].tolist() == [1]
    assert mh.sql("SELECT x FROM t UNION ALL SELECT x FROM T ORDER BY x", t=one, T=two)["x"].tolist() == [1, 2]
    assert len(lab.sql("SELECT * FROM doors", Doors=one)) == 5


def test_a_tilde_is_the_home_directory(lab, monkeypatch, tmp_path):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    lab["doors"].rows().write("~/rows.csv")
    lab.export("doors", Path("~/export.csv"))
    lab.fit("~/rows.csv", observe="light", label="door", out="~/fit.json")
    mh.Model.load("~/fit.json").save("~/saved.json")
    lab.infer("inferred", "~/export.csv", "~/saved.json")
    assert {path.name for path in home.iterdir()} == {"rows.csv", "export.csv", "fit.json", "saved.json"}
