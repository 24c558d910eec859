"""`Model`, against figures worked by hand, a list of every path, and hmmlearn."""

import itertools
import json
import logging
import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hmmlearn import hmm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import markhive as mh

START, MOVES, SHOWS = [0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.9, 0.1], [0.2, 0.8]]
XYX = [0.810521, 0.259708, 0.792344]
LENGTHS = [3000, 1, 4500, 40, 2]


def letters(start=START, moves=MOVES, shows=SHOWS, symbols=("x", "y")):
    emission = {"type": "categorical", "column": "seen", "symbols": symbols, "p": shows}
    return mh.Model.from_parameters(start, moves, emission, states=["A", "B"])


def close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-6)


def peer(kind, states=3, seed=1):
    """An hmmlearn model with random numbers, and readings drawn from it."""
    rng = np.random.default_rng(seed)
    if kind == "categorical":
        model = hmm.CategoricalHMM(states, init_params="")
        model.emissionprob_ = rng.dirichlet(np.ones(6), states)
    elif kind == "poisson":
        model = hmm.PoissonHMM(states, init_params="")
        model.lambdas_ = rng.uniform(1, 9, (states, 2))
    else:
        model = hmm.GaussianHMM(states, kind, init_params="", covars_prior=0)
        shape = rng.normal(size=(states, 2, 2))
        full = shape @ shape.transpose(0, 2, 1) + np.eye(2)
        model.n_features, model.means_ = 2, 3 * rng.normal(size=(states, 2))
        model.covars_ = {"full": full, "tied": full[0], "diag": full[:, 0] ** 2, "spherical": full[:, 0, 0]}[kind]
    model.startprob_ = rng.dirichlet(np.ones(states))
    model.transmat_ = 0.7 * np.eye(states) + 0.3 * rng.dirichlet(np.ones(states), states)
    return model, model.sample(sum(LENGTHS), random_state=seed)[0]


@pytest.mark.parametrize(
    ("kind", "states"),
    [*itertools.product(["categorical", "poisson", "full", "tied", "diag", "spherical"], [3]), ("categorical", 70)],
)
def test_it_agrees_with_hmmlearn(kind, states):
    theirs, X = peer(kind, states)
    ours = mh.Model.from_hmmlearn(theirs)
    assert_allclose(ours.predict_proba(X, LENGTHS), theirs.predict_proba(X, LENGTHS), atol=1e-9)
    assert ours.score(X, LENGTHS) == pytest.approx(theirs.score(X, LENGTHS), abs=1e-6)
    assert_allclose(ours.transmat_, theirs.transmat_)
    assert_allclose(ours.startprob_, theirs.startprob_)

    # Symbols let different paths tie.
    def path_score(path):
        starts = np.cumsum([0, *LENGTHS[:-1]])
        moves = np.append(1.0, theirs.transmat_[path[:-1], path[1:]])
        moves[starts] = theirs.startprob_[path[starts]]
        return np.log(moves).sum() + theirs._compute_log_likelihood(X)[np.arange(len(X)), path].sum()

    assert path_score(ours.predict(X, LENGTHS)) == pytest.approx(theirs.decode(X, LENGTHS)[0], abs=1e-6)


@pytest.mark.parametrize("kind", ["categorical", "poisson", "full", "diag"])
def test_baum_welch_agrees_with_hmmlearn_and_takes_lengths_second(kind):
    theirs, X = peer(kind)
    ours = mh.Model(start=mh.Model.from_hmmlearn(theirs), iterations=3, tolerance=0).fit(X, LENGTHS)
    theirs.set_params(n_iter=3, tol=-np.inf).fit(X, LENGTHS)
    close(ours.transmat_, theirs.transmat_)
    assert ours.score(X, LENGTHS) == pytest.approx(theirs.score(X, LENGTHS), abs=1e-4)


def test_a_spherical_model_is_copied_after_its_own_fit():
    theirs, X = peer("spherical")
    theirs.set_params(n_iter=1).fit(X)
    assert mh.Model.from_hmmlearn(theirs).score(X) == pytest.approx(theirs.score(X))


def test_the_best_path_is_the_best_of_all():
    rng = np.random.default_rng(3)
    for _ in range(20):
        start, logs = rng.dirichlet(np.ones(3)), rng.normal(size=(5, 3))
        moves = rng.dirichlet(np.ones(3), 3) * (np.eye(3) + rng.integers(2, size=(3, 3)))
        moves /= moves.sum(axis=1, keepdims=True)
        logs[rng.integers(5), rng.integers(3)] = -np.inf
        model = mh.Model.from_parameters(start, moves, {"type": "log_likelihood", "columns": ["a", "b", "c"]})
        paths = np.array(list(itertools.product(range(3), repeat=5)))
        p = start[paths[:, 0]] * moves[paths[:, :-1], paths[:, 1:]].prod(1) * np.exp(logs[range(5), paths].sum(1))
        assert_array_equal(model.predict(logs), paths[p.argmax()])
        close(model.score(logs), np.log(p.sum()))
        close(model.predict_proba(logs), np.tensordot(p / p.sum(), np.eye(3)[paths], 1))


def test_nothing_underflows():
    close(letters().score(["x", "y"] * 1000), -1695.760515)
    emission = {"type": "gaussian", "columns": ["v"], "mean": [[0], [1]], "covariance": [[1], [1]]}
    model = mh.Model.from_parameters(START, MOVES, emission)
    close(model.score([0, 50, 0]), -1204.648296)
    assert_allclose(model.predict_proba([0, 50, 0])[:, 0], [0.552881, 5.8e-22, 0.523616], rtol=0.02)
    assert np.isfinite(model.score([0, 1e100, 0]))


def test_forbidden_moves_stay_forbidden():
    model = letters([1, 0], [[0.5, 0.5], [0, 1]])
    close(model.predict_proba(list("xyx"))[:, 0], [1, 0.255814, 0.209302])
    close(np.exp(model.score(list("xyx"))), 0.09675)
    assert_array_equal(model.predict(list("xyx")), [0, 1, 1])


def test_a_state_that_is_never_left_keeps_its_row(caplog):
    start = letters(moves=[[0.5, 0.5]] * 2, shows=np.eye(2))
    with caplog.at_level(logging.INFO, "markhive"):
        model = mh.Model(start=start, iterations=1).fit(list("xxy"))
    close(model.transmat_, [[0.5, 0.5]] * 2)
    assert "never left" in caplog.text


@pytest.mark.parametrize(
    "X",
    [
        ["x", None, "y"],
        ["x", np.nan, "y"],
        pd.Series(["x", pd.NA, "y"], dtype="string"),
        pd.DataFrame({"seen": pd.Categorical(["x", None, "y"])}),
        pl.Series(["x", None, "y"]),
        np.ma.array(["x", "x", "y"], mask=[0, 1, 0]),
    ],
)
def test_a_missing_reading_is_still_a_step(X):
    close(letters().predict_proba(X)[:, 0], [0.852391, 0.537876, 0.157004])
    close(np.exp(letters().score(X)), 0.2363)


def test_numbers_are_symbols_by_value_and_not_by_position():
    close(letters(symbols=[1, 0]).predict_proba([1, 0, 1])[:, 0], XYX)
    close(letters(symbols=[7, 3]).predict_proba(np.float32([7, np.nan, 3]))[:, 0], [0.852391, 0.537876, 0.157004])


@pytest.mark.parametrize(
    ("symbols", "X"), [("xy", ["x", "z"]), ([0, 1], [0, 2]), ([0, 1], [0, -1]), ([0, 1], [0, 0.5])]
)
def test_an_unknown_symbol_is_named_with_its_row(symbols, X):
    model = letters(symbols=list(symbols))
    for method in (model.predict, model.predict_proba, model.score):
        with pytest.raises(mh.InvalidError, match=f"`{X[1]}` is not one of the model's symbols") as caught:
            method(X)
        assert caught.value.line == 2


def test_an_impossible_reading_is_named_or_scores_minus_infinity():
    model = letters(moves=np.eye(2), shows=np.eye(2))
    assert model.score(list("xyyx"), [1, 3]) == -np.inf
    for method in (model.predict, model.predict_proba):
        with pytest.raises(mh.InvalidError, match=r"data:4: the model gives this reading no chance"):
            method(list("xyyx"), [1, 3])


def test_each_sequence_starts_afresh_however_it_is_given():
    model, frame = letters(), {"entity": list("bbaaa"), "time": [1, 2, 1, 2, 3], "Seen": list("xyxyx")}
    table = pa.table(frame)
    frames = [frame, pd.DataFrame(frame), pd.DataFrame(frame).set_index(["entity", "time"]), pl.DataFrame(frame)]
    for X in [*frames, table, duckdb.from_arrow(table), [list("xy"), list("xyx")], [table[:2], table[2:]]]:
        close(model.score(X), -3.782471)
    close(model.score(list("xyxyx"), [2, 3]), -3.782471)
    close(model.score(list("xyxyx")), -3.914644)
    close(model.predict_proba([np.array(list("xy")), np.array(list("xyx"))])[1][:, 0], XYX)
    close(model.predict_proba(np.array([list("xyx")] * 2)[..., None])[..., 0], [XYX] * 2)


def test_any_strides_and_types_give_the_same():
    theirs, X = peer("poisson")
    model = mh.Model.from_hmmlearn(theirs)
    for other in (np.asfortranarray(X), X.astype(">f8"), X.astype(np.uint8), np.repeat(X, 2, 0)[::2], pd.DataFrame(X)):
        assert model.score(other) == model.score(X)


@pytest.mark.parametrize(
    ("X", "lengths", "message"),
    [
        ([], None, "no steps"),
        (list("xy"), [1], "X has 2 rows"),
        (list("xy"), [3, -1], "has length -1"),
        (list("xy"), [0.5, 1.5], "whole numbers"),
        ([["x", "y"], ["x", "y"]], None, "has 2 columns"),
        ([list("xy"), list("xyx")], [2, 3], "cannot go with a list"),
        ({"other": ["x"]}, None, "no column `seen`"),
        ({"entity": [1, 1], "seen": list("xy")}, [2], "cannot go with the column `entity`"),
        ({"entity": [1, 2, 1], "seen": list("xyx")}, None, "not together"),
        ({"entity": [1], "seen": list("xyx")}, None, "columns of one length"),
        ({"time": [1, 3, 2], "seen": list("xyx")}, None, "does not increase at row 3"),
    ],
)
def test_doubtful_readings_are_refused(X, lengths, message):
    with pytest.raises(mh.InvalidError, match=message):
        letters().predict_proba(X, lengths)


def test_numbers_that_an_emission_forbids_are_refused():
    model = mh.Model.from_hmmlearn(peer("poisson")[0])
    for value, message in [(-1, "negative"), (0.5, "not a whole number"), (np.inf, "too large"), ("a", "numbers")]:
        with pytest.raises(mh.InvalidError, match=message):
            model.score([[1, 1], [value, 1]])


def test_a_best_path_keeps_to_the_memory_budget():
    with pytest.raises(mh.LimitError, match="memory budget"):
        letters(symbols=[0, 1]).set_params(memory="64MiB").predict(np.zeros(5_000_000))


@pytest.mark.parametrize("labels", [["off", "on"], [3, 10], ["1", "2"], [False, True]])
def test_labels_are_counted_and_come_back_as_they_were(labels):
    X, y = [0.2, 0.9, 0.1, 2.4, 1.5, 2.1], np.repeat(labels, 3)
    model = mh.Model().fit(X, y)
    close(model.transmat_, [[0.6, 0.4], [0.25, 0.75]])
    close(model.score(X), -5.370719)
    assert model.predict(X).tolist() == y.tolist()


def test_labels_may_be_a_column_or_a_list_of_sequences():
    frame = pd.DataFrame({"time": range(6), "amps": [0.2, 0.9, 0.1, 2.4, 1.5, 2.1], "state": list("aaabbb")})
    for model in (mh.Model(label="state"), mh.Model(label="state", observe="amps")):
        close(model.fit(frame).transmat_, [[0.6, 0.4], [0.25, 0.75]])
        assert (model.columns_, model.predict(frame).tolist()) == (["amps"], list("aaabbb"))
    split = mh.Model().fit([frame.amps[:3], frame.amps[3:]], [list("aaa"), list("bbb")])
    close(split.transmat_, [[0.75, 0.25], [0.25, 0.75]])
    assert mh.Model(unlabelled="hidden").fit(frame.amps, [0, 0, np.nan, 1, 1, 1]).predict([0.1, 2]).tolist() == [0, 1]


def test_fitting_is_the_archives_own():
    X = peer("poisson")[1][:600]
    model = mh.Model(2, observe=["a", "b:gaussian"], emission="poisson", restarts=2).fit(X)
    same = mh.open().fit({"a": X[:, 0], "b": X[:, 1]}, observe="a:poisson,b:gaussian", states=2, restarts=2)
    assert model.to_json() == same.to_json()
    assert [emission["type"] for emission in model.emissions_] == ["poisson", "gaussian"]
    assert model.emissions_[0]["rate"].shape == (2,)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (mh.Model(), [], "nothing says what the states are"),
        (mh.Model(2), [list("abab")], "y cannot go with states"),
        (mh.Model(), [[2, 2]], "y has 2 labels, but X has 4 steps"),
        (mh.Model(iterations=3), [list("abab")], "--iterations has no effect"),
    ],
)
def test_doubtful_fits_are_refused(model, arguments, message):
    with pytest.raises(mh.InvalidError, match=message):
        model.fit([0.1, 0.7, 0.2, 0.9], *arguments)


def test_infer_gives_a_stream_with_the_correlations():
    for X in (list("xyx"), pd.DataFrame({"time": [0, 1, 2], "seen": list("xyx")})):
        close(letters().infer(X).match("A")["p"], XYX)
    close(letters().infer(list("xyx"), lag=0).match("A")["p"], [0.870968, 0.196172, 0.792344])
    rows = letters().infer(list("xyxyx"), [2, 3]).match("A A A")
    assert rows["entity"].tolist() == ["1"]
    close(rows["p"], [0.6 * 0.9 * 0.7 * 0.1 * 0.7 * 0.9 / np.exp(-2.217050)])


def test_infer_keeps_the_times_of_several_frames():
    frame = pd.DataFrame({"seen": list("xyxyx")}, pd.date_range("2026-03-02", periods=5, freq="min", tz="Europe/Paris"))
    for stream in (letters().infer([frame[:2], frame[2:]]), letters().infer(frame, [2, 3])):
        assert stream.match("A A A").to_pandas()["time"].tolist() == [frame.index[4]]


def test_infer_takes_log_likelihoods_of_minus_infinity_only():
    model = mh.Model.from_parameters(START, MOVES, {"type": "log_likelihood", "columns": ["a", "b"]})
    close(model.infer([[-2000, -np.inf], [-900, -900]]).match("s1")["p"], [1, 0.7])
    with pytest.raises(mh.InvalidError, match="infinite"):
        model.infer([[0, np.inf]])


def test_a_model_of_a_grid_does_not_take_rows_for_steps():
    model = mh.Model._from_json(json.dumps(json.loads(letters().to_json()) | {"recipe": {"pivot": "seen"}}))
    with pytest.raises(mh.InvalidError, match="grid"):
        model.predict(["x"])


def test_it_survives_files_and_pickles(tmp_path):
    model = mh.Model().fit([0.2, 0.9, 2.4, 1.5], [5, 5, 7, 7])
    model.save(tmp_path / "model.json")
    for copy in (mh.Model.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert copy.predict([0.3, 2]).tolist() == [5, 7]
        close(copy.transmat_, model.transmat_)
    assert repr(model) == "<Model of 5, 7, observing x0>"
    assert repr(pickle.loads(pickle.dumps(mh.Model(3, seed=2)))) == "Model(states=3, seed=2)"
    with pytest.raises(FileNotFoundError):
        mh.Model.load(tmp_path / "absent.json")


def test_a_large_sparse_matrix_comes_back_dense():
    moves = np.roll(np.eye(40), 1, axis=1)
    model = mh.Model.from_parameters(np.eye(40)[0], moves, {"type": "poisson", "column": "n", "rate": np.ones(40)})
    assert_array_equal(model.transmat_, moves)


def test_an_unfitted_model_says_so():
    with pytest.raises(mh.NotFittedError):
        mh.Model(2).predict([1.5])
    assert not hasattr(mh.Model(2), "transmat_")
    with pytest.raises(mh.InvalidError, match="fit it first"):
        mh.Model.from_hmmlearn(hmm.GaussianHMM(2))
    with pytest.raises(mh.InvalidError, match="takes any"):
        mh.Model.from_hmmlearn(hmm.GMMHMM(2))


def test_scikit_learn_clones_searches_and_chains_it():
    X = peer("diag")[1][:900]
    assert clone(mh.Model(start=letters(), iterations=2)).fit(list("xyx")).states_ == ["A", "B"]
    search = GridSearchCV(mh.Model(restarts=1), {"states": [1, 3]}, cv=2, error_score="raise").fit(X)
    assert search.best_params_ == {"states": 3}
    assert make_pipeline(StandardScaler(), mh.Model(3, restarts=1)).fit(X).predict_proba(X).shape == (900, 3)


def test_a_list_of_flat_arrays_is_rows_or_sequences_or_refused():
    theirs, X = peer("diag")
    model, X = mh.Model.from_hmmlearn(theirs), X[:80]
    assert_array_equal(model.predict(list(X)), model.predict(X))
    assert len(letters().predict([np.array(list("xy"))] * 3)) == 3
    with pytest.raises(mh.InvalidError, match="80 rows of 2 columns, or 80 sequences of 2 steps"):
        mh.Model(2).fit(list(X))
    assert mh.Model(2, restarts=1).fit(list(X), [30, 50]).columns_ == ["x0", "x1"]
    assert mh.Model(2, restarts=1).fit(list(X[:, :1])).to_json() == mh.Model(2, restarts=1).fit(X[:, 0]).to_json()


def test_a_score_with_labels_is_their_accuracy():
    y = np.tile(np.repeat([0, 1], 10), 4)
    X = (10 * y + np.random.default_rng(0).normal(size=80))[:, None]
    assert cross_val_score(mh.Model(), X, y, cv=4, error_score="raise").tolist() == [1] * 4
    model = mh.Model().fit(X, y)
    assert model.score(X[8:13], [0, 1, 1, 1, None]) == model.score(X[8:12], [0, 1, 1, 1], lengths=[1, 3]) == 0.75
    assert model.score(X[10:13], [1, 1, 1]) == 1
    assert model.score(X, [30, 50]) == model.score(X, lengths=[30, 50]) < -100
    with pytest.raises(mh.InvalidError, match="fitted on labels"):
        letters().score(list("xy"), ["A", "B"], lengths=[1, 1])
