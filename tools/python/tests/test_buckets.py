"""Archives on a real S3 server: the same answers as from a directory, whatever the network does."""

import itertools
import logging
import pickle
import re
import shutil
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from s3 import KEY, READER_KEY, READER_SECRET, SECRET, Exchange, Proxy

import markhive as mh

STATES = ["wake", "light", "deep", "rem", "fit"]
NIGHT = 20_000
FORMS = ["plain", "interleaved", "compressed", "plain_lossy", "explicit", "inferred", "filtered"]
QUERIES = [
    "SELECT entity, count(*) AS n, sum(x) AS total FROM readings GROUP BY entity ORDER BY entity",
    "SELECT * FROM readings WHERE entity = 'e1' AND time BETWEEN 5000 AND 5010",
    "SELECT entity, time FROM readings WHERE text_match(note, 'w17') ORDER BY entity, time",
    "SELECT entity, time, text_score(note, 'w17') AS score FROM readings WHERE text_match(note, 'w17') ORDER BY 1, 2",
    "SELECT entity, avg(x) AS mean, max(x) AS peak FROM smooth WHERE time > 100 GROUP BY entity ORDER BY entity",
    """SELECT * FROM readings MATCH_RECOGNIZE (PARTITION BY entity ORDER BY time MEASURES A.time AS t
    PATTERN (A B) DEFINE A AS x > 5, B AS x < 0) ORDER BY entity, t""",
]


def rows(table):
    return table.to_arrow().to_pylist()


def posteriors(nights, rng):
    """Every state is always possible, except `fit`, which comes three times."""
    p = rng.random((nights * NIGHT, len(STATES)))
    p[:, -1] = 0
    for step in rng.integers(0, len(p) - 5, 3):
        p[step : step + 3, -1] = 20
    p /= p.sum(axis=1, keepdims=True)
    times = np.tile(np.cumsum(rng.integers(1, 4, NIGHT)), nights)
    return {"entity": np.repeat([f"e{n}" for n in range(nights)], NIGHT), "time": times, **dict(zip(STATES, p.T))}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A directory with every kind of file in it."""
    folder, rng = tmp_path_factory.mktemp("buckets"), np.random.default_rng(1)
    archive, marginals = mh.open(folder / "local.hive"), posteriors(3, rng)
    for name in ["plain", "compressed"]:
        archive.import_(name, marginals, matrix="estimate")
    archive.import_("interleaved", marginals, matrix="estimate", layout="interleaved")
    archive.compact("compressed", compress=True)
    archive.compact("plain", epsilon=0.01)
    archive.export("plain", marginals=folder / "m.parquet", transitions=folder / "t.parquet")
    archive.import_("explicit", folder / "m.parquet", transitions=folder / "t.parquet")
    count = 300_000
    readings = {
        "entity": np.repeat(["e0", "e1", "e2"], count // 3),
        "time": np.tile(np.arange(count // 3), 3),
        "x": (rng.normal(size=count) + 2 * (np.arange(count) // 50 % 2)).round(2),
        "note": np.char.add("seen w", rng.integers(0, 5000, count).astype(str)),
    }
    archive.ingest("readings", readings, text="note")
    archive.sql("CREATE MODEL VIEW smooth AS INTERPOLATE x USING time FOR EACH entity FROM readings")
    archive.fit("readings", observe="x", states=2, restarts=1, out=folder / "model.json")
    archive.infer("inferred", "readings", model=folder / "model.json")
    archive.infer("filtered", "readings", model=folder / "model.json", lag=2)
    return archive


def answers(archive):
    found = [rows(archive.sql(query)) for query in QUERIES]
    for name in FORMS:
        stream = archive[name]
        first, second, *_, last = [*stream.states, stream.states[-1]]
        for pattern, plan in itertools.product([f"{last} {first}", f"{last} .* {second}"], ["auto", "scan", "btree"]):
            found.append(rows(stream.match(pattern, top=20, plan=plan)))
        found.append(rows(stream.match(f"{first}{{2}} {second}", entity="e1", since=900, until=1100)))
    found += [rows(archive["plain"].summary()), rows(archive["plain"].timeline(entity="e2", points=7))]
    assert all(found)
    return [*found, rows(archive.info())]


def append(archive, entity, stream="s"):
    archive.ingest(stream, {"entity": [entity], "time": [1], "x": [1.5]}, append=True)


def entities(archive, stream="s"):
    return list(archive.sql(f"SELECT entity FROM {stream} ORDER BY entity")["entity"])


def segments(s3, bucket):
    return {name for name in s3.sizes(bucket) if name.endswith(".parquet")}


@pytest.mark.parametrize("cache", ["0", "1GiB"])
def test_a_bucket_answers_as_a_directory_does(local, bucket, monkeypatch, cache):
    monkeypatch.setenv("MARKHIVE_CACHE_SIZE", cache)
    local.copy(bucket)
    remote = pickle.loads(pickle.dumps(mh.open(bucket)))
    assert (remote.location, remote.path) == (bucket, None)
    assert answers(remote) == answers(local)
    remote.verify()


def test_every_writer_works_on_a_bucket(local, bucket, tmp_path, s3):
    model, marginals = local.path.parent / "model.json", posteriors(2, np.random.default_rng(2))
    (tmp_path / "live.csv").write_text("time,x\n1,5\n2,6\n")

    def write(archive):
        archive.import_("m", marginals, independent=True)
        archive.import_(
            "m", {**marginals, "entity": np.char.add(marginals["entity"], "b")}, independent=True, append=True
        )
        for part in range(10):
            times = np.arange(500 * part, 500 * part + 500)
            archive.ingest("r", {"time": times, "x": np.sin(times / 9) + 1}, append=True)
            archive.infer("i", "r", model=model, append=True)
        archive.sql("CREATE MODEL VIEW v AS INTERPOLATE x USING time FROM r; INSERT INTO r VALUES (6000, 3.0)")
        archive.sql("CREATE STREAM gone AS SELECT * FROM r")
        archive.drop("gone")
        archive.compact(compress=True)
        list(mh.watch("SELECT x FROM live", source={"live": tmp_path / "live.csv"}, archive=archive))
        archive.verify()
        queries = ["SELECT avg(x) FROM v", "SELECT * FROM live", "SELECT * FROM r"]
        return [list(archive), rows(archive["m"].summary()), rows(archive["i"].marginals())] + [
            rows(archive.sql(query)) for query in queries
        ]

    assert write(mh.open(bucket)) == write(mh.open(tmp_path / "local.hive"))
    assert not [name for name in s3.sizes(bucket) if name.endswith(".lease")]


def test_dropped_connections_change_no_answer(local, bucket, proxy, tmp_path):
    numbers, faults = itertools.count(), []

    def misbehave(exchange):
        fault = next(numbers) % 23
        faults.append(fault)
        if fault == 3:
            exchange.status = 503
        elif fault != 7:
            exchange.forward()
            exchange.status = None if fault == 12 else exchange.status
            exchange.is_cut_short = fault == 18

    proxy.handle_exchange = misbehave
    local.copy(bucket)
    assert answers(mh.open(bucket)) == answers(local)
    mh.open(bucket).copy(tmp_path / "back.hive")
    mh.open(tmp_path / "back.hive").verify()
    assert faults.count(18) > 10


def test_a_rare_pattern_fetches_under_a_hundredth(bucket, proxy, command, tmp_path, monkeypatch):
    mh.open(bucket).import_("s", posteriors(100, np.random.default_rng(3)), matrix="estimate")
    stored = mh.open(bucket).info()["bytes"][0]
    monkeypatch.setenv("MARKHIVE_CACHE_DIR", str(tmp_path))
    proxy.log.clear()
    cold = command("match", bucket, "s", "fit wake", "--explain")
    fetched, requests = sum(size for *_, size in proxy.log), len(proxy.log)
    assert len(cold.stdout.splitlines()) > 3
    assert fetched < stored / 100
    assert requests < 60
    assert f"fetched: {fetched:,} bytes in {requests} requests" in cold.stderr

    proxy.log.clear()
    assert command("match", bucket, "s", "fit wake").stdout == cold.stdout
    assert [path.rsplit("/", 1)[1] for _, path, _ in proxy.log] == ["manifest"]

    proxy.log.clear()
    assert command("match", bucket, "s", "fit wake", "--plan", "scan").stdout == cold.stdout
    assert command("match", bucket, "s", "wake deep", "--per", "all").returncode == 0
    assert len(proxy.log) < stored / 250_000


def test_the_cache_is_bounded_and_its_damage_is_harmless(local, bucket, command, tmp_path, monkeypatch):
    local.copy(bucket)
    monkeypatch.setenv("MARKHIVE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("MARKHIVE_CACHE_SIZE", "9MiB")
    asked = [["match", name, "wake deep", "--per", "all"] for name in ["plain", "interleaved", "explicit"]]
    for verb, *words in asked + asked[-1:]:
        assert command(verb, bucket, *words).stdout == command(verb, str(local.path), *words).stdout != ""
        cached = list(tmp_path.glob("buckets/*.pages"))
        assert 0 < sum(path.stat().st_blocks * 512 for path in cached) <= 9 << 20
        for path in cached:
            assert SECRET.encode() not in path.read_bytes()
            with path.open("r+b") as file:
                file.seek(path.stat().st_size - 3000)
                file.write(b"damage")


def test_racing_commits_are_all_kept(bucket, python):
    script = """
import sys, markhive as mh
for number in range(6):
    mh.open(sys.argv[1]).ingest("s", {"entity": [f"{sys.argv[2]}{number}"], "time": [1]}, append=True)"""
    with ThreadPoolExecutor() as threads:
        ran = list(threads.map(lambda name: python("-c", script, bucket, name), "abcd"))
    assert [done.stderr for done in ran if done.returncode] == []
    assert entities(mh.open(bucket)) == [f"{name}{number}" for name in "abcd" for number in range(6)]
    mh.open(bucket).verify()


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("fate", ["loses the race", "is stored unanswered", "is stored unanswered and overtaken"])
def test_a_commit_counts_once_whatever_becomes_of_its_put(bucket, proxy, fate, is_first):
    archive, earlier = mh.open(bucket), [] if is_first else ["earlier"]
    for name in earlier:
        append(archive, name)

    def interfere(exchange):
        if not exchange.is_commit:
            return exchange.forward()
        proxy.handle_exchange = Exchange.forward
        if fate == "loses the race":
            append(archive, "rival")
            return exchange.forward()
        exchange.forward()
        exchange.status = None
        return append(archive, "rival") if fate.endswith("overtaken") else None

    proxy.handle_exchange = interfere
    append(archive, "own")
    assert entities(archive) == [*earlier, "own"] + ["rival"] * (fate != "is stored unanswered")


def test_a_failed_write_commits_nothing(bucket, proxy, s3):
    archive = mh.open(bucket)
    append(archive, "a")
    before = s3.sizes(bucket)

    def refuse(exchange):
        if exchange.method == "PUT" and exchange.path.endswith(".index"):
            exchange.status, exchange.answer = 400, f"<Error><Code>Full</Code><Key>{KEY}</Key></Error>".encode()
        else:
            exchange.forward()

    proxy.handle_exchange = refuse
    with pytest.raises(OSError, match="400 Full") as raised:
        append(archive, "b")
    assert KEY not in str(raised.value)
    assert s3.sizes(bucket) == before


@pytest.mark.parametrize("server", ["ignores both", "ignores if-match", "ignores if-none-match", "refuses"])
def test_a_server_without_conditional_puts_is_read_only(bucket, proxy, command, s3, server):
    append(mh.open(bucket), "a")
    before = s3.sizes(bucket)

    def misbehave(exchange):
        conditions = exchange.headers.keys() & {"if-match", "if-none-match"}
        if conditions and server == "refuses":
            exchange.status = 501
            return
        if conditions and server in ["ignores both", f"ignores {min(conditions)}"]:
            # They are signed, so the put goes through the server's other door.
            status, _ = s3.ask("PUT", "s3:/" + exchange.path, exchange.body)
            exchange.status, exchange.answer_headers = 200, {"etag": f'"{status}"'}
            return
        exchange.forward()

    proxy.handle_exchange = misbehave
    assert "read-only, since its server does not honour conditional puts" in command("drop", bucket, "s").stderr
    assert command("sql", bucket, "-c", "SELECT entity FROM s", "--format", "csv").stdout == "entity\na\n"
    assert s3.sizes(bucket) == before


def test_an_outage_is_no_damage_and_leaves_no_trace(local, bucket, proxy):
    local.copy(bucket)
    archive = mh.open(bucket)
    stream = archive["plain"]
    archive.sql("SELECT count(*) FROM readings")
    jobs = [
        lambda: rows(stream.match("fit wake")),
        lambda: rows(stream.timeline(entity="e1", points=3)),
        *(lambda query=query: rows(archive.sql(query)) for query in QUERIES[:3]),
    ]

    def refuse(exchange):
        if exchange.path.endswith("/manifest"):
            exchange.forward()
        else:
            exchange.status = 403

    proxy.handle_exchange = refuse
    for job in jobs:
        with pytest.raises(OSError, match="403"):
            job()
    proxy.handle_exchange = Exchange.forward
    found = [job() for job in jobs]
    stream, archive = local["plain"], local
    assert found == [job() for job in jobs]


def test_clean_up_spares_readers_and_writers(bucket, proxy, s3, monkeypatch):
    monkeypatch.setenv("MARKHIVE_BUCKET_GRACE", "2s")
    archive, release = mh.open(bucket), threading.Event()
    append(archive, "a", "read")
    read = segments(s3, bucket)
    append(archive, "a", "unread")
    unread, reader = segments(s3, bucket) - read, archive["read"]

    def stall(exchange):
        if exchange.is_commit:
            proxy.handle_exchange = Exchange.forward
            release.wait(15)
        exchange.forward()

    def sweep_until(is_done):
        deadline = time.monotonic() + 12
        while not is_done():
            assert time.monotonic() < deadline
            time.sleep(0.6)
            archive.compact()

    proxy.handle_exchange = stall
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(append, archive, "slow")
        while proxy.handle_exchange is stall:
            time.sleep(0.05)
        everything = segments(s3, bucket)
        archive.drop("read")
        archive.drop("unread")
        assert segments(s3, bucket) == everything
        sweep_until(lambda: not segments(s3, bucket) & unread)
        assert segments(s3, bucket) == everything - unread
        release.set()
        slow.result()
    assert list(reader.rows()["entity"]) == ["a"]
    del reader
    sweep_until(lambda: not segments(s3, bucket) & read)
    assert entities(archive) == ["slow"]


def test_a_killed_writer_s_files_go_once_its_lease_is_old(bucket, proxy, s3, monkeypatch, python):
    monkeypatch.setenv("MARKHIVE_BUCKET_GRACE", "0s")
    archive = mh.open(bucket)
    append(archive, "a")
    before = {name for name in s3.sizes(bucket) if not name.endswith(".reading")}
    proxy.handle_exchange = lambda exchange: writer.kill() if exchange.is_commit else exchange.forward()
    script = f"import markhive; markhive.open('{bucket}').sql(\"INSERT INTO s VALUES ('b', 1, 1.0)\")"
    writer = subprocess.Popen([sys.executable, "-c", script])
    assert writer.wait() < 0
    proxy.handle_exchange = Exchange.forward
    archive.compact()
    assert len(segments(s3, bucket)) == 2

    def age_leases(exchange):
        exchange.forward()
        exchange.answer = re.sub(rb"(\.lease</Key>.*?<LastModified>)\d{4}", rb"\g<1>2001", exchange.answer)

    proxy.handle_exchange = age_leases
    archive.compact()
    assert {name for name in s3.sizes(bucket) if not name.endswith(".reading")} == before
    assert entities(archive) == ["a"]


def test_verify_looks_past_the_cache_and_a_copy_mends(bucket, s3, tmp_path):
    archive, backup = mh.open(bucket), mh.open(tmp_path / "backup.hive")
    append(archive, "a")
    archive.copy(backup)
    assert entities(archive) == ["a"]
    [name] = segments(s3, bucket)
    whole = (backup.path / name).read_bytes()
    for contents in [whole[:9] + b"?" + whole[10:], whole[:-1], None]:
        s3.ask("DELETE" if contents is None else "PUT", f"{bucket}/{name}", contents)
        with pytest.raises(mh.DamagedError, match=name):
            archive.verify()
        backup.copy(archive, replace=True)
        archive.verify()


@pytest.mark.parametrize("place", ["directory", "bucket"])
def test_a_copy_is_incremental_and_overwrites_only_its_own(lab, place, request, caplog):
    copy = mh.open(request.getfixturevalue("bucket") if place == "bucket" else "copy.hive")

    def copied(source, target, **options):
        with caplog.at_level(logging.INFO, "markhive"):
            source.copy(target, **options)
        assert list(source.info()["bytes"]) == list(target.info()["bytes"])
        target.verify()
        return int(re.findall(r"in (\d+) files?", caplog.text)[-1])

    assert copied(lab, copy) >= 4
    assert copied(lab, copy) == 0
    append(lab, "a")
    assert copied(lab, copy) == 2
    lab.drop("rooms")
    lab.ingest("doors", "doors.csv", replace=True)
    assert copied(lab, copy) == 2
    append(copy, "b")
    with pytest.raises(mh.ConflictError, match="would overwrite: `s`"):
        lab.copy(copy)
    assert copied(copy, lab) == 2
    other = mh.open("other.hive")
    append(other, "c")
    with pytest.raises(mh.ConflictError, match="--replace|replace="):
        other.copy(lab)
    assert copied(other, copy, replace=True) == 2
    with pytest.raises(mh.NotFoundError):
        mh.open("missing.hive").copy("new.hive")
    assert not Path("new.hive").exists()


@pytest.mark.parametrize("place", ["directory", "bucket"])
def test_a_backup_is_safe_from_a_stale_copy_and_from_a_new_archive_at_its_source(tmp_path, place, request):
    backup = mh.open(request.getfixturevalue("bucket") if place == "bucket" else tmp_path / "backup.hive")
    own, stale = mh.open(tmp_path / "own.hive"), mh.open(tmp_path / "stale.hive")
    append(own, "a")
    own.copy(stale)
    append(own, "b")
    own.copy(backup)
    with pytest.raises(mh.ConflictError, match="would overwrite: `s`"):
        stale.copy(backup)
    shutil.rmtree(own.path)
    append(own, "c")
    with pytest.raises(mh.ConflictError, match="would overwrite: `s`"):
        own.copy(backup)
    assert entities(backup) == ["a", "b"]


def test_a_forked_child_makes_its_own_connections(bucket, python):
    script = """
import multiprocessing, sys
import markhive as mh

archive = mh.open(sys.argv[1])

def work(name):
    archive.import_(name, {"time": [1, 2], "a": [0.5, 1], "b": [0.5, 0]}, independent=True)
    return float(archive[name].match("b a")["p"][0])

work("parent")
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*pool.map(work, "xy"), work("again"), *archive)"""
    ran = python("-c", script, bucket)
    assert ran.stdout == "0.5 0.5 0.5 again parent x y\n", ran.stderr


@pytest.mark.parametrize(
    ("address", "variables", "said"),
    [
        ("{}/elsewhere", {}, "there is no archive at `s3://tests/"),
        ("s3://absent/a.hive", {}, "there is no such bucket"),
        ("s3://", {}, "write it as s3://BUCKET/PATH"),
        ("s3://tests/a//b", {}, "write it as s3://BUCKET/PATH"),
        (f"s3://{KEY}:{SECRET}@tests/a", {}, "write it as s3://BUCKET/PATH"),
        ("gs://tests/a.hive", {}, "no archive can be kept at such an address"),
        ("s3:/tests/a.hive", {}, "no archive can be kept at such an address"),
        ("{}", {"AWS_SECRET_ACCESS_KEY": SECRET + "?"}, "403 SignatureDoesNotMatch"),
        ("{}", {"AWS_SESSION_TOKEN": SECRET + "\n"}, "AWS_SESSION_TOKEN holds a line break"),
        ("{}", {"AWS_ACCESS_KEY_ID": READER_KEY, "AWS_SECRET_ACCESS_KEY": READER_SECRET}, "403 AccessDenied"),
        ("{}", {"MARKHIVE_CACHE_SIZE": "big"}, "MARKHIVE_CACHE_SIZE: `big` is not a size"),
    ],
)
def test_mistakes_are_named_and_keys_are_not(bucket, command, monkeypatch, address, variables, said):
    append(mh.open(bucket), "a")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    ran = command("drop", address.format(bucket), "s")
    assert ran.returncode == 1
    assert said in ran.stderr
    assert SECRET not in ran.stderr
    assert KEY not in ran.stderr


def test_a_password_in_the_endpoint_is_refused(bucket, s3, command, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.environment["AWS_ENDPOINT_URL"].replace("//", f"//:{SECRET}@"))
    said = command("info", bucket).stderr
    assert "AWS_ENDPOINT_URL is not a server's address" in said
    assert SECRET not in said


def test_https_with_a_certificate_of_one_s_own(bucket, s3, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    words = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    words += " -addext basicConstraints=CA:FALSE"
    subprocess.run([*words.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Proxy(s3, tls) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
        with pytest.raises(OSError, match="certificate"):
            mh.open(bucket).info()
        monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
        append(mh.open(bucket), "a")
        assert entities(mh.open(bucket)) == ["a"]


def test_a_prefix_with_other_objects_is_not_made_an_archive(bucket, s3):
    s3.ask("PUT", f"{bucket}/photos/cat.jpg", b"cat")
    with pytest.raises(mh.InvalidError, match="holds other files: `photos`"):
        append(mh.open(bucket), "a")
