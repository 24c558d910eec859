"""Streams from arrays, and Python's tables as inputs."""

import datetime
import itertools
import subprocess
import sys
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hmmlearn import hmm, vhmm

import markhive as mh

# A model that reads x y x, and its posterior.
STATES = ["A", "B"]
INITIAL = [0.6, 0.4]
MATRIX = np.array([[0.7, 0.3], [0.4, 0.6]])
LOGS = np.log([[0.9, 0.2], [0.1, 0.8], [0.9, 0.2]])
P = np.array([[p, 1 - p] for p in (0.810521, 0.259708, 0.792344)])
XI = np.array([[0.239438, 0.571082, 0.020270, 0.169210], [0.237125, 0.022583, 0.555219, 0.185073]]).reshape(2, 2, 2)
ALWAYS_A = 0.218617


def near(expected):
    return pytest.approx(expected, abs=1e-5)


def rows(table, *names):
    return list(zip(*(table[name].tolist() for name in names), strict=True))


def p_of(stream, state):
    return stream.match(state, min_p=0)["p"]


def posteriors(p=P, transition=MATRIX, **options):
    return mh.from_posteriors(p, transition, **{"states": STATES, **options})


@pytest.mark.parametrize(
    "make",
    [
        posteriors,
        lambda: posteriors(P.tolist(), MATRIX.tolist()),
        lambda: posteriors(np.asfortranarray(P, np.float32), MATRIX.T.copy().T),
        lambda: posteriors(np.repeat(P, 2, axis=0)[::2].astype(">f8")),
        lambda: posteriors(P[::-1], times=[2, 1, 0]),
        lambda: posteriors(7 * P, normalize=True),
        lambda: posteriors(np.log(P) - 900, logits=True),
        lambda: posteriors(pd.DataFrame(P)),
        lambda: posteriors(pd.DataFrame({"B": P[:, 1], "note": "x", "A": P[:, 0]})),
        lambda: posteriors(pl.DataFrame(P, schema=STATES), states=None),
        lambda: posteriors(pa.table({"A": P[:, 0], "B": P[:, 1]}), states=None),
        lambda: posteriors({"time": [0, 0, 1, 1, 2, 2], "state": STATES * 3, "p": P.ravel()}),
        lambda: posteriors(transition=pd.DataFrame(MATRIX, STATES, STATES).loc[["A", "B"], ["B", "A"]]),
        lambda: mh.from_pairwise(XI, states=STATES),
        lambda: mh.from_pairwise(np.log(XI), states="A,B", logits=True),
        lambda: mh.from_likelihoods(LOGS - 2000, MATRIX, INITIAL, states=STATES),
        lambda: mh.from_likelihoods(
            pd.DataFrame(LOGS, columns=STATES), pd.DataFrame(MATRIX, STATES, STATES).iloc[::-1, ::-1], INITIAL
        ),
    ],
)
def test_every_form_gives_the_same_chain(make):
    stream = make()
    assert rows(stream.match("A A A"), "entity", "time", "p") == [("0", 2, near(ALWAYS_A))]
    assert p_of(stream, "A") == near(P[:, 0])
    assert stream.transitions()["p"][0] == near(0.295413)


def test_independence_and_estimates_must_be_asked_for():
    assert posteriors(transition=None, independent=True).match("A A A")["p"] == near([0.166787])
    assert p_of(posteriors(transition="estimate"), "A") == near(P[:, 0])
    assert mh.from_posteriors(P, MATRIX).states == ["s1", "s2"]


@pytest.mark.parametrize(
    "make",
    [
        lambda **options: posteriors(np.stack([P, P]), **options),
        lambda **options: posteriors([P, P], **options),
        lambda **options: posteriors(np.vstack([P, P]), lengths=[3, 3], **options),
        lambda **options: posteriors(pd.DataFrame(np.vstack([P, P]), columns=STATES), lengths=[3, 3], **options),
        lambda **options: mh.from_pairwise([XI, XI], states=STATES, **options),
        lambda **options: mh.from_pairwise(np.vstack([XI, XI]), states=STATES, lengths=[3, 3], **options),
        lambda **options: mh.from_likelihoods([LOGS, LOGS], MATRIX, INITIAL, states=STATES, **options),
    ],
)
def test_sequences_are_entities_or_runs(make):
    def ends(**options):
        found = make(**options).match("A A A", min_p=0)
        assert found["p"] == near([ALWAYS_A] * 2)
        return rows(found, "entity", "time")

    assert ends() == [("0", 2), ("1", 2)]
    assert ends(entities=["bob", "ann"], times=[10, 20, 30]) == [("ann", 30), ("bob", 30)]
    assert ends(entities=[7, 7, 7, 8, 8, 8], times=[[1, 2, 3], [4, 5, 6]]) == [("7", 3), ("8", 6)]
    assert ends(entities="bob") == ends(entities=["bob"] * 2) == ends(entities=["bob"] * 6) == [("bob", 2), ("bob", 5)]
    with pytest.raises(mh.InvalidError, match="max_gap does not apply"):
        make(entities="bob", max_gap=5)


def test_rows_of_entities_may_be_interleaved():
    stream = posteriors(np.repeat(P, 2, axis=0), entities=["b", "a"] * 3)
    assert rows(stream.match("A A A"), "entity", "p") == [("a", near(ALWAYS_A)), ("b", near(ALWAYS_A))]


BERLIN = pd.date_range("2026-03-01 22:00", periods=3, freq="30s", tz="Europe/Berlin")


@pytest.mark.parametrize(
    "make",
    [
        lambda: posteriors(times=BERLIN),
        lambda: posteriors(times=list(BERLIN.to_pydatetime())),
        lambda: posteriors(times=pl.Series(BERLIN)),
        lambda: posteriors(times=BERLIN.tz_localize(None).to_numpy(), tz=ZoneInfo("Europe/Berlin")),
        lambda: posteriors(times=[str(time) for time in BERLIN], tz="Europe/Berlin"),
        lambda: posteriors(step=datetime.timedelta(seconds=30), start="2026-03-01 22:00", tz="Europe/Berlin"),
        lambda: posteriors(pd.DataFrame(P, BERLIN, STATES), states=None),
        lambda: posteriors(pd.DataFrame(P, BERLIN.rename("when"), STATES), states=None),
        lambda: posteriors(pd.DataFrame(P, columns=STATES).assign(at=BERLIN, who=0), times="at", entities="who"),
        lambda: mh.from_likelihoods(LOGS, MATRIX, states=STATES, step="30s", start=BERLIN[0], tz="Europe/Berlin"),
    ],
)
def test_times_keep_their_zone(make):
    [end] = make().match("A{90s}").to_pandas()["time"]
    assert (end, str(end.tz)) == (BERLIN[2], "Europe/Berlin")


def test_a_long_gap_is_refused_or_starts_a_run():
    p, times = np.full((4, 2), 0.5), [0, 1, 2, 100]
    with pytest.raises(mh.InvalidError, match="p:4: entity `0` at time 100: a gap of 98"):
        posteriors(p, times=times)
    assert posteriors(p, times=times, max_gap=5).match("^ .")["time"].tolist() == [0, 100]
    assert posteriors(p, times=times, max_gap="none").match("^ .")["time"].tolist() == [0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: posteriors(transition=None), "marginals alone do not say"),
        (lambda: posteriors(independent=True), "give only one"),
        (lambda: posteriors([[0.5, 0.5], [0.5, 0.3]]), "p:2: entity `0` at time 1: the probabilities sum to 0.8"),
        (lambda: posteriors([[0.5, np.nan]]), "the value for `B` is empty or not a number"),
        (lambda: posteriors(np.ma.masked_greater(P, 0.8)), "the value for `A` is empty"),
        (lambda: posteriors(np.log(P)), "use --logits"),
        (lambda: posteriors(P[:, 0]), r"the shape \(3,\)"),
        (lambda: posteriors(P[:0]), "no rows"),
        (lambda: posteriors([P, P[:0]]), "sequence 1 of p has length 0"),
        (lambda: posteriors([P, P[:, :1]]), "the same states"),
        (lambda: posteriors([pd.DataFrame(P)] * 2), "a list of data frames"),
        (lambda: posteriors([P, P], lengths=[3, 3]), "lengths does not apply"),
        (lambda: posteriors(lengths=[1, 1]), "lengths sum to 2, but p has 3 rows"),
        (lambda: posteriors(states=["A"]), "there are 1 states, but p has 2 columns"),
        (lambda: posteriors(states=["A", "A"]), "named twice"),
        (lambda: posteriors(entities=["a", "b"]), "entities has 2 names"),
        (lambda: posteriors(entities=["a", None, "a"]), "p:2: the entity is empty"),
        (lambda: posteriors(times=[0, 1]), "times has 2 values"),
        (lambda: posteriors(times=[0, 1, 1]), "the step is given twice"),
        (lambda: posteriors(times=[0, 0.5, 1]), "not a whole number"),
        (lambda: posteriors(transition=MATRIX.T), "transition:1: the row sums to 1.1"),
        (lambda: posteriors(transition=np.eye(3)), "the matrix is 3 by 3"),
        (lambda: posteriors(transition=np.eye(2)), "p:2: .* but the matrix allows"),
        (lambda: posteriors(group={"g": ["C"]}), "not a state"),
        (lambda: mh.from_pairwise(XI[::-1].transpose(0, 2, 1)[[0, 0]]), "xi:2: .* the row sums of the next"),
        (lambda: mh.from_pairwise(np.stack([MATRIX] * 2)), "sum to 2"),
        (lambda: mh.from_pairwise([[[0.6, -0.1], [0.2, 0.3]]]), "is negative"),
        (lambda: mh.from_pairwise(XI, times=[2, 1, 0]), "not in order of time"),
        (lambda: mh.from_pairwise(XI, lengths=[2]), "lengths sum to 2"),
        (lambda: mh.from_likelihoods(LOGS, np.eye(3)), "transition"),
        (lambda: mh.from_likelihoods(LOGS, MATRIX, step=5), "step needs a unit"),
        (lambda: mh.from_likelihoods([[0, 0], [-np.inf, -np.inf]], MATRIX), "at time 1"),
        (lambda: mh.from_hmmlearn(hmm.GaussianHMM(), [[0.0]]), "not fitted"),
    ],
)
def test_doubtful_input_is_refused(make, message):
    with pytest.raises(mh.InvalidError, match=message):
        make()


def test_likelihoods_may_be_missing_or_filtered(caplog):
    caplog.set_level("INFO", "markhive")
    gappy = mh.from_likelihoods([LOGS[0], [np.nan, np.nan], LOGS[1]], MATRIX, INITIAL)
    assert p_of(gappy, "s1") == near([0.852391, 0.537876, 0.157004])
    assert p_of(mh.from_likelihoods(LOGS, MATRIX, INITIAL, lag=0), "s1") == near([0.870968, 0.196172, 0.792344])
    assert "readings from" not in caplog.text


def readings(kind):
    rng = np.random.default_rng(1)
    states = np.repeat(rng.integers(2, size=30), 10)
    if kind == "numbers":
        return rng.normal(2.0 * states[:, None], size=(300, 2))
    if kind == "trials":
        return np.array([rng.multinomial(4, [[0.6, 0.3, 0.1], [0.2, 0.2, 0.6]][state]) for state in states])
    return rng.binomial(3, 0.2 + 0.6 * states)[:, None]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("family", "kind"),
    [
        (hmm.GaussianHMM, "numbers"),
        (hmm.GMMHMM, "numbers"),
        (hmm.CategoricalHMM, "symbols"),
        (hmm.PoissonHMM, "symbols"),
        (hmm.MultinomialHMM, "trials"),
        (vhmm.VariationalGaussianHMM, "numbers"),
        (vhmm.VariationalCategoricalHMM, "symbols"),
    ],
)
def test_every_hmmlearn_model_gives_its_own_posterior(family, kind):
    X, lengths = readings(kind), [100, 200]
    model = family(n_components=2, random_state=0, n_iter=3).fit(X, lengths)
    exact = mh.from_hmmlearn(model, X, lengths)
    p = model.predict_proba(X, lengths)
    assert exact.match("s1", per=1)["expected"] == near(p[:, 0])
    recovered = mh.from_posteriors(p, model.transmat_, lengths=lengths)
    assert recovered.match("s1 s2 s2", per=1)["expected"] == near(exact.match("s1 s2 s2", per=1)["expected"])


def test_a_symbol_that_hmmlearn_would_misread_is_refused():
    model = hmm.CategoricalHMM(2)
    model.startprob_, model.transmat_, model.emissionprob_ = np.array(INITIAL), MATRIX, [[0.9, 0.1], [0.2, 0.8]]
    assert p_of(mh.from_hmmlearn(model, [0, 1, 0]), "s1") == near(P[:, 0])
    with pytest.raises(mh.InvalidError, match="X holds -1"):
        mh.from_hmmlearn(model, [0, -1])


def test_a_stream_is_saved_with_its_groups(tmp_path):
    archive = mh.open(tmp_path / "a.hive")
    posteriors(entities="ann", group={"first": ["A"]}).save(archive, "s")
    with pytest.raises(mh.ConflictError):
        posteriors().save(archive, "s")
    posteriors([P, P], entities=["ann", "bob"], times=[3, 4, 5]).save(archive, "s", append=True)
    found = archive["s"].match("@first{3}", min_p=0)
    assert rows(found, "entity", "time") == [("ann", 2), ("ann", 5), ("bob", 5)]
    assert found["p"] == near([ALWAYS_A] * 3)
    for other, message in [
        (posteriors(entities="ann"), "already stored up to time 5"),
        (posteriors(states=["B", "A"]), "the states are"),
        (mh.from_likelihoods(LOGS, MATRIX, states=STATES, lag=0), "is smoothed, but"),
    ]:
        with pytest.raises(mh.InvalidError, match=message):
            other.save(archive, "s", append=True)
    posteriors(states=["x", "y"]).save(archive, "s", replace=True)
    archive.verify()
    assert archive["s"].states == ["x", "y"]


def mixed_frame():
    return pd.DataFrame(
        {
            "n": pd.array([1, None, 3], "Int16"),
            "x": [0.5, np.nan, 2.0],
            "flag": pd.array([True, None, False], "boolean"),
            "text": ["007", None, "b"],
            "kind": pd.Categorical(["u", None, "u"]),
            "day": [datetime.date(2026, 1, 2), None, datetime.date(2026, 1, 4)],
        },
        index=BERLIN,
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: pl.from_pandas(frame.reset_index(names="time")),
        lambda frame: pa.Table.from_pandas(frame.reset_index(names="time")),
        lambda frame: {"time": list(BERLIN), **{name: list(frame[name]) for name in frame}, "x": [0.5, None, 2]},
    ],
)
def test_frames_keep_their_types_and_gaps(convert):
    found = mh.sql("select n, x, flag, text, kind, day, time from t", t=convert(mixed_frame())).to_arrow().to_pylist()
    assert [list(row.values()) for row in found] == [
        [1, 0.5, True, "007", "u", datetime.date(2026, 1, 2), BERLIN[0]],
        [None] * 6 + [BERLIN[1]],
        [3, 2.0, False, "b", "u", datetime.date(2026, 1, 4), BERLIN[2]],
    ]


def test_import_takes_arrays_and_frames_for_files():
    archive = mh.open()
    matrices = [MATRIX, MATRIX.tolist(), pd.DataFrame(MATRIX, STATES, STATES).iloc[::-1]]
    for marginals, matrix in itertools.product([[P, P], [pd.DataFrame(P, columns=STATES)] * 2], matrices):
        archive.import_("s", marginals=marginals, matrix=matrix, states=STATES, replace=True)
        assert rows(archive["s"].match("A A A"), "entity", "p") == [("0", near(ALWAYS_A)), ("1", near(ALWAYS_A))]


def test_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import markhive as mh, pandas as pd
frame = pd.DataFrame({"entity": "ann", "A": [1, 0.5], "B": [0, 0.5]}, pd.date_range("2026-01-01", periods=2, tz="UTC"))
print(mh.from_posteriors(frame, independent=True).match("A B")["p"])
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[0.5]\n"
    )
