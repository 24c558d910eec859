"""Clusters and scores beside scikit-learn's, and the same answers from every face."""

import datetime
import io
import itertools
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

import markhive as mh

matplotlib.use("agg")


def blobs(seed, rows, width, count=5, spread=0.6):
    rng = np.random.default_rng(seed)
    classes = rng.integers(count, size=rows)
    return rng.normal(size=(count, width))[classes] + spread * rng.normal(size=(rows, width)), classes


def frame(X):
    return pd.DataFrame(X, columns=[f"f{column}" for column in range(X.shape[1])])


def inertia(table):
    return np.square(table["distance"]).sum()


def from_first(X, k):
    return KMeans(k, init=X[:k], max_iter=100, tol=0).fit(X)


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(itertools.product([40, 3000], [1, 7, 50], [2, 9, 30]))))
def test_k_means_reaches_scikit_learn_s_clusters(seed, shape):
    rows, width, k = shape
    X, _ = blobs(seed, rows, width)
    found, expected = mh.cluster(frame(X), k, init="first"), from_first(X, k)
    assert found["cluster"].tolist() == expected.labels_.tolist()
    assert inertia(found) == pytest.approx(expected.inertia_, rel=1e-9)


def test_a_table_large_enough_for_single_precision_reaches_its_inertia():
    X, _ = blobs(0, 12_000, 100, spread=2)
    assert inertia(mh.cluster(frame(X + 1.7e9), 12, init="first")) == pytest.approx(
        from_first(X, 12).inertia_, rel=1e-4
    )


def test_equal_first_rows_are_parted_as_scikit_learn_parts_them():
    X, _ = blobs(1, 500, 4)
    X[1] = X[0]
    assert inertia(mh.cluster(frame(X), 5, init="first")) == pytest.approx(from_first(X, 5).inertia_, rel=1e-9)


def test_restarts_do_as_well_as_scikit_learn_s():
    X, _ = blobs(2, 2000, 10, count=12)
    assert inertia(mh.cluster(frame(X), 12)) <= 1.001 * KMeans(12, n_init=10, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("rows", [400, 600_000])
def test_seconds_apart_are_told_apart_beside_decades(rows):
    classes = np.arange(rows) % 4
    X = np.c_[np.array([0, 3, 1.7e9, 1.7e9 + 3])[classes], np.random.default_rng(0).normal(0, 0.1, rows)]
    assert (mh.cluster(frame(X), 4, restarts=2)["cluster"] == classes).all()


@pytest.mark.parametrize(("seed", "k"), list(enumerate([1, 2, 4, 9, 60])))
def test_scores_are_scikit_learn_s(seed, k):
    X, classes = blobs(seed, 60, 3, spread=1)
    clusters = mh.cluster(frame(X), k)["cluster"]
    scores = mh.cluster(frame(X), k, labels=classes, scores=True).to_pandas().iloc[0]
    (_, wrongly_joined), (wrongly_parted, joined) = metrics.pair_confusion_matrix(classes, clusters)
    assert scores.purity == pytest.approx(metrics.cluster.contingency_matrix(classes, clusters).max(axis=0).sum() / 60)
    assert scores.f2 == pytest.approx(5 * joined / (5 * joined + 4 * wrongly_parted + wrongly_joined))
    assert scores.rand_index == pytest.approx(metrics.rand_score(classes, clusters))
    assert scores.nmi == pytest.approx(metrics.normalized_mutual_info_score(classes, clusters))


def test_labels_come_as_a_column_values_or_a_table_with_keys():
    X, classes = blobs(3, 50, 3, spread=1)
    table, names = frame(X).assign(id=[f"r{row}" for row in range(50)]), [f"c{one}" for one in classes]
    keyed = pd.DataFrame({"id": table.id, "label": names}).sample(frac=1, random_state=0)
    expected = mh.cluster(table.assign(truth=classes), 3, labels="truth", scores=True)["nmi"]
    for labels in (names, pd.Series(names), keyed):
        assert mh.cluster(table, 3, labels=labels, scores=True)["nmi"] == pytest.approx(expected)


def test_auto_has_scikit_learn_s_silhouette(caplog):
    X, _ = blobs(4, 300, 8, count=6, spread=0.3)
    with caplog.at_level("INFO", "markhive"):
        clusters = mh.cluster(frame(X), "auto")["cluster"]
    assert f"6 clusters have the best silhouette, {metrics.silhouette_score(X, clusters):.2f}" in caplog.text


def test_weights_follow_their_definitions():
    X = np.random.default_rng(5).poisson([0.1, 1, 30, 0], size=(40, 4)).astype(float)
    idf = np.log(40 / np.maximum((X > 0).sum(axis=0), 1))
    for options, expected in [({"tf_idf": True}, X * idf), ({"scale": True}, StandardScaler().fit_transform(X))]:
        np.testing.assert_allclose(mh.cluster(frame(X), **options).to_pandas().iloc[:, 1:], expected, atol=1e-12)
        found = mh.cluster(frame(X), 1, **options)
        assert inertia(found) == pytest.approx(np.square(expected - expected.mean(axis=0)).sum())


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, np.inf])
def test_similar_rows_are_the_nearest(p):
    X, _ = blobs(6, 200, 20)
    distances = np.linalg.norm(X - X[16], p, axis=1)
    found, nearest = mh.cluster(frame(X), like=17, top=5, distance=p), np.argsort(distances)[1:6]
    assert found["row"].tolist() == (nearest + 1).tolist()
    np.testing.assert_allclose(found["distance"], distances[nearest])


@pytest.mark.parametrize("scale", [1e-7, 1, 1e12])
def test_thresholds_count_the_rows_beyond_them(scale):
    values = np.r_[np.random.default_rng(7).normal(size=5000), 1e6] * scale
    found = mh.cluster({"x": values}, thresholds="x")
    assert 12 < len(found) < 35
    assert found["rows"].sum() == len(values)
    assert found["above"].tolist() == [(values > threshold).sum() for threshold in found["threshold"]]
    assert found["below"].tolist() == [(values < threshold).sum() for threshold in found["threshold"]]


def test_a_row_that_has_a_cluster_to_itself_is_the_outlier():
    X, _ = blobs(8, 100, 3, count=2)
    X[41] = 1000
    found = mh.cluster(frame(X), 3)
    assert (found["distance"][41], found["outlier"].argmax(), found["outlier"].mean()) == (0, 41, pytest.approx(1))


def test_a_table_past_the_memory_is_spilled_and_sampled(caplog):
    X, classes = blobs(9, 150_000, 24, spread=0.05)
    with caplog.at_level("INFO", "markhive"):
        found = mh.cluster(frame(X + np.arange(24) * 1e9 * (classes[:, None] > 2)), 5, restarts=1, memory="64MiB")
    assert "the centres are fitted to" in caplog.text
    assert metrics.rand_score(classes, found["cluster"]) == 1


def test_missing_values_are_refused_or_filled():
    table = {"x": [1.0, None, 5.0, np.nan]}
    with pytest.raises(mh.InvalidError, match="`x` has no value in row 2"):
        mh.cluster(table, 2)
    assert mh.cluster(table, missing="mean")["x"].tolist() == [1, 3, 5, 3]
    assert mh.cluster(table, 2, missing="zero")["cluster"].tolist() == [0, 0, 1, 0]


@pytest.fixture
def water(lab):
    """Ten days, of which the fourth and the eighth have laundry."""
    rows = [(f"2026-03-{day:02} 07:00", "shower", 40 + day % 3) for day in range(1, 11)]
    rows += [(f"2026-03-{day:02} 00:30", "washer", 60 + day) for day in (4, 8)]
    pd.DataFrame(rows, columns=["time", "fixture", "litres"]).to_csv("water.csv", index=False)
    return lab.ingest("water", "water.csv", tz="Europe/Paris")


DAYS = "SIZE 1d STREAM START '2026-03-01'"
LITRES = {"by": "fixture", "measure": "sum(litres)"}


def test_every_face_gives_the_same_events(water, command):
    expected = water.explore(DAYS, cluster=2, scale=True, **LITRES).to_pandas()
    flags = ["--by", "fixture", "--measure", "sum(litres)", "--cluster", "2", "--scale", "--format", "csv"]
    printed = pd.read_csv(io.StringIO(command("explore", "lab.hive", "water", DAYS, *flags).stdout))
    call = f"explore('water', $${DAYS}$$, by => 'fixture', measure => 'sum(litres)', cluster => 2, scale => true)"
    pd.testing.assert_frame_equal(water.sql(f"SELECT * FROM {call}").to_pandas(), expected)
    np.testing.assert_allclose(printed.iloc[:, 3:], expected.iloc[:, 3:])


def test_events_are_named_by_their_local_date(water):
    Path("laundry.csv").write_text("start,laundry\n2026-03-04,yes\n2026-03-08,yes\n2026-03-09,no\n")
    events = water.explore(DAYS, cluster=2, labels="laundry.csv", **LITRES)
    assert events["label"].tolist() == [None] * 3 + ["yes"] + [None] * 3 + ["yes", "no", None]
    assert events["cluster"].nonzero()[0].tolist() == [3, 7]
    assert water.explore(DAYS, like={"start": datetime.date(2026, 3, 4)}, top=1, **LITRES)["total"] == [110]


def test_a_data_frame_gives_a_hierarchy(water):
    rooms = pd.DataFrame({"room": ["bath", "cellar"], "fixture": ["shower", "washer"]})
    rooms.to_csv("rooms.csv", index=False)
    for by in (rooms, Path("rooms.csv"), [rooms.to_dict("list"), "hour=0:24/12"]):
        assert water.explore("SIZE 30d", by=by, measure="sum(litres)")["room=cellar"].tolist() == [132]


def test_a_markov_stream_is_clustered_by_its_expected_times(lab):
    events = lab["rooms"].explore("SIZE 1h", by="state", measure="steps", cluster=1)
    office = events[next(name for name in events.columns if name.endswith("office"))]
    np.testing.assert_allclose(office, [1, 2.05], atol=1e-6)
    query = "SELECT * FROM explore('rooms', 'SIZE 1h', by => 'state', measure => 'steps', cluster => 1)"
    pd.testing.assert_frame_equal(lab.sql(query).to_pandas(), events.to_pandas())


def test_sql_clusters_streams_files_and_frames(water):
    expected = mh.cluster("water.csv", 2)["cluster"].tolist()
    for table in ("'water.csv'", "given"):
        found = water.sql(f"SELECT cluster FROM cluster({table}, 2)", given=pd.read_csv("water.csv"))
        assert found["cluster"].tolist() == expected
    found = water.sql("SELECT fixture, count(*) AS n FROM cluster('water', k => 2) WHERE cluster = 1 GROUP BY fixture")
    assert found.to_pandas().to_numpy().tolist() == [["washer", 2]]


def test_plots_show_each_report(water):
    def drawn(**options):
        ax = water.explore(DAYS, **LITRES, **options).plot()
        ax.figure.canvas.draw()
        plt.close(ax.figure)
        return ax

    ax = drawn()
    washer = [text.get_text() for text in ax.get_yticklabels()].index("fixture=washer")
    assert ax.images[0].get_array()[washer].tolist() == [0, 0, 0, 64, 0, 0, 0, 68, 0, 0]
    assert [len(line.get_xdata()) for line in drawn(cluster=2).lines] == [8, 2]
    assert [bar.get_width() for bar in drawn(cluster=2, describe=True).patches] == [8, 2]
    assert drawn(thresholds="fixture=washer", at=[0, 65]).lines[0].get_ydata().tolist() == [2, 1]
    assert [text.get_text() for text in drawn(like=4, top=1).get_yticklabels()] == ["2026-03-08 00:00"]
    scores = drawn(cluster=2, labels=[day in (4, 8) for day in range(1, 11)], scores=True)
    assert [bar.get_width() for bar in scores.patches] == pytest.approx([1] * 4)
