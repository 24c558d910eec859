"""`markhive.dask` on a cluster of two worker processes, with archives in a directory and in a bucket."""

import gc
import itertools
import json
import os
import signal
import time
from pathlib import Path

import cohort
import dask.dataframe
import distributed
import pytest
from cohort import assert_same, assert_same_json, assert_same_stream, stray_files

import markhive as mh
import markhive.dask
from markhive.partition import Unit

HOST = "127.0.0.1"
PATTERN = "[wake n1] rem"
DROPS = "SELECT * FROM readings MATCH_RECOGNIZE (PARTITION BY entity ORDER BY time MEASURES FIRST(time) AS began \
    PATTERN (A DOWN{5,}) DEFINE DOWN AS pulse < PREV(pulse))"


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host=HOST,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": f"{HOST}:0"},
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    return cohort.write_nights(tmp_path_factory.mktemp("nights"))


@pytest.fixture(scope="module")
def whole(tmp_path_factory, nights):
    """What one process makes of the nights: the archive, and the model."""
    return cohort.build(tmp_path_factory.mktemp("cohort") / "cohort.hive", nights)


@pytest.fixture
def directory(tmp_path, nights):
    mh.open(tmp_path / "own.hive").ingest("readings", nights)
    return tmp_path / "own.hive"


class Credentials(distributed.WorkerPlugin):
    """Gives this process's endpoint and keys, and no others, to every worker, even one that starts later."""

    name = "credentials"

    def __init__(self):
        shared = ("AWS_", "MARKHIVE_CACHE", "NO_PROXY")
        self.variables = {name: value for name, value in os.environ.items() if name.startswith(shared)}

    def setup(self, worker):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(self.variables)


def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def check_every_job(place, nights, archive, model):
    readings = markhive.dask.ingest(place, "readings", nights, text="note")
    assert_same(readings.rows(), archive["readings"].rows(), rtol=0)
    fitted = markhive.dask.fit(place, "readings", observe=["pulse", "posture"], label="stage")
    assert_same_json(json.loads(fitted.to_json()), json.loads(model.to_json()))
    sleep = archive["sleep"]
    assert_same_stream(markhive.dask.infer(place, "sleep", "readings", model, partitions=3), sleep)

    for options in ({"per": "all"}, {"top": 5}, {"across": True, "per": "10m", "min_p": 0.1}):
        assert_same(markhive.dask.match(place, "sleep", PATTERN, **options).compute(), sleep.match(PATTERN, **options))
    assert_same(markhive.dask.summary(place, "sleep").compute(), sleep.summary())
    events = markhive.dask.explore(place, "readings", "SIZE 1h", by="posture", cluster=2)
    assert_same(events.compute(), archive["readings"].explore("SIZE 1h", by="posture", cluster=2))
    assert_same(markhive.dask.sql(place, DROPS).compute(), archive.sql(DROPS))


def test_every_job_in_a_directory(client, tmp_path, nights, whole):
    check_every_job(tmp_path / "new.hive", nights, *whole)
    eventually(lambda: stray_files(tmp_path / "new.hive") == [])


def test_every_job_in_a_bucket_that_drops_connections(client, s3, bucket, proxy, nights, whole):
    numbers, dropped = itertools.count(1), []

    def unreliable(exchange):
        exchange.forward()
        if next(numbers) % 23 == 0:
            dropped.append(exchange.method)
            exchange.status = None

    proxy.handle_exchange = unreliable
    client.register_plugin(Credentials())
    check_every_job(bucket, nights, *whole)
    assert "GET" in dropped
    mh.open(bucket).verify()
    eventually(lambda: not any(name.endswith(".lease") for name in s3.sizes(bucket)))


def test_baum_welch_adds_up_the_workers_statistics(client, whole):
    options = {"observe": ["pulse", "motion"], "states": 3, "iterations": 5, "restarts": 1}
    models = [markhive.dask.fit(whole[0], "readings", **options), whole[0].fit("readings", **options)]
    assert_same_json(*(json.loads(model.to_json()) for model in models))


def test_results_are_frames_whose_partitions_have_the_declared_types(client, whole):
    query = "SELECT entity, CASE WHEN entity = 's11' THEN NULL ELSE 1 END AS one, time::DATE AS day FROM readings"
    frame = markhive.dask.sql(whole[0], query, partitions=3)
    assert isinstance(frame, dask.dataframe.DataFrame)
    assert frame.npartitions == 3
    for part in dask.compute(*frame.to_delayed()):
        assert part.dtypes.equals(frame.dtypes)
    counts = frame.groupby("entity")["one"].count().compute()
    assert (counts["s00"], counts["s11"]) == (1500, 0)


def test_both_workers_take_part(client, whole):
    frame = markhive.dask.match(whole[0], "sleep", PATTERN, partitions=12).persist()
    distributed.wait(frame)
    assert (
        len({worker for workers in client.who_has(distributed.futures_of(frame)).values() for worker in workers}) == 2
    )


def die_once(marker):
    """Makes a worker die when it has just written segments or found rows for the second time, before it reports that."""
    run, turns = Unit.run, itertools.count()

    def dying(unit):
        result = run(unit)
        is_survey = isinstance(result, bytes) and b".markov" not in result
        if not is_survey and next(turns) >= 1 and is_first(marker):
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    Unit.run = dying


def is_first(marker):
    try:
        os.remove(marker)
    except FileNotFoundError:
        return False
    return True


@pytest.mark.parametrize("is_remote", [False, True], ids=["directory", "bucket"])
def test_a_worker_is_killed_in_the_middle_of_infer(client, request, tmp_path, nights, whole, is_remote):
    place, marker = request.getfixturevalue("bucket") if is_remote else tmp_path / "own.hive", tmp_path / "marker"
    mh.open(place).ingest("readings", nights)
    client.register_plugin(Credentials())
    marker.touch()
    client.run(die_once, str(marker))
    sleep = markhive.dask.infer(place, "sleep", "readings", whole[1], partitions=6)
    assert not marker.exists()
    assert_same_stream(sleep, whole[0]["sleep"])
    mh.open(place).verify()
    assert is_remote or stray_files(place) == []


def test_a_worker_is_killed_in_the_middle_of_a_query(client, tmp_path, whole):
    (tmp_path / "marker").touch()
    client.run(die_once, str(tmp_path / "marker"))
    frame = markhive.dask.match(whole[0], "sleep", PATTERN, top=20, partitions=6).compute()
    assert not (tmp_path / "marker").exists()
    assert_same(frame, whole[0]["sleep"].match(PATTERN, top=20))


def impossible_for_the_last_sleeper(model):
    """No state then explains the posture `prone`, which shows only once the readings are smoothed."""
    written = json.loads(model.to_json())
    (postures,) = (emission for emission in written["emissions"] if emission["type"] == "categorical")
    postures["p"] = [[0 if symbol == "prone" else 0.5 for symbol in postures["symbols"]]] * 3
    return json.dumps(written)


def test_a_failed_job_commits_nothing_and_leaves_no_files(client, directory, tmp_path, whole):
    (tmp_path / "model.json").write_text(impossible_for_the_last_sleeper(whole[1]))
    before = {file.name: file.read_bytes() for file in directory.iterdir()}
    with pytest.raises(mh.InvalidError, match="s11"):
        markhive.dask.infer(directory, "sleep", "readings", tmp_path / "model.json", partitions=6)
    assert {file.name: file.read_bytes() for file in directory.iterdir()} == before


def test_a_failed_job_leaves_a_bucket_as_it_was(client, s3, bucket, tmp_path, nights, whole):
    (tmp_path / "model.json").write_text(impossible_for_the_last_sleeper(whole[1]))
    mh.open(bucket).ingest("readings", nights)
    client.register_plugin(Credentials())
    before = s3.sizes(bucket)
    with pytest.raises(mh.InvalidError, match="s11"):
        markhive.dask.infer(bucket, "sleep", "readings", tmp_path / "model.json", partitions=6)
    assert s3.sizes(bucket) == before


def test_a_persisted_frame_keeps_its_snapshot(client, directory, nights, whole):
    gate = distributed.Event()
    busy = [client.submit(lambda gate: gate.wait(), gate, workers=[worker], pure=False) for worker in client.nthreads()]
    eventually(lambda: all(client.processing().values()))
    frame = markhive.dask.sql(directory, DROPS).persist()
    mh.open(directory).ingest("readings", nights[0], replace=True)
    gate.set()
    assert_same(frame.compute(), whole[0].sql(DROPS))
    del frame, busy
    eventually(lambda: not list(Path(directory).glob("*.lease")))


def test_a_frame_s_delayed_parts_keep_its_snapshot(client, directory, nights, whole):
    options = {"state": "stage", "top": 5}
    (part,) = markhive.dask.match(directory, "readings", PATTERN, **options).to_delayed()
    gc.collect()
    mh.open(directory).ingest("readings", nights[5], replace=True)
    assert_same(part.compute(), whole[0]["readings"].match(PATTERN, **options))


def test_without_a_cluster_it_runs_on_dask_s_threads(directory, whole):
    assert_same_stream(markhive.dask.infer(directory, "sleep", "readings", whole[1], partitions=3), whole[0]["sleep"])
    frame = markhive.dask.match(directory, "sleep", PATTERN, per="all")
    assert_same(frame.compute(), whole[0]["sleep"].match(PATTERN, per="all"))


def test_without_dask_the_import_says_what_to_install(python):
    done = python("-c", "import sys; sys.modules['dask'] = None; import markhive.partition, markhive.dask")
    assert "pip install 'markhive[dask]'" in done.stderr
