"""Every function finds the same labels, entities, times and zones in a frame."""

from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hmmlearn import hmm
from test_arrays import ALWAYS_A, BERLIN, INITIAL, LOGS, MATRIX, STATES, P, near, rows

import markhive as mh

SEEN = np.array([[0], [1], [0]])
SHOWS = [[0.9, 0.1], [0.2, 0.8]]


def peer():
    model = hmm.CategoricalHMM(2)
    model.startprob_, model.transmat_, model.emissionprob_ = np.array(INITIAL), MATRIX, np.array(SHOWS)
    return model


def model(initial=INITIAL, transition=MATRIX, shows=SHOWS, states=STATES):
    emission = {"type": "categorical", "column": "seen", "symbols": [0, 1], "p": shows}
    return mh.Model.from_parameters(initial, transition, emission, states=states)


def always_first(stream, states=STATES):
    return stream.match(f"{states[0]}{{3}}")["p"]


WITH_MATRIX = [
    lambda matrix, states: mh.from_posteriors(P, matrix, states=states),
    lambda matrix, states: mh.from_posteriors(pd.DataFrame(P, columns=states), matrix),
    lambda matrix, states: mh.from_likelihoods(LOGS, matrix, INITIAL, states=states),
    lambda matrix, states: mh.open().import_("s", P, matrix=matrix, states=states),
    lambda matrix, states: model(transition=matrix, states=states).infer(SEEN),
]
NAMED = pd.DataFrame(MATRIX, STATES, STATES)


@pytest.mark.parametrize("make", WITH_MATRIX)
@pytest.mark.parametrize(
    ("matrix", "states"),
    [
        (pd.DataFrame(MATRIX, [1, 2], [1, 2]).loc[[2, 1]], [1, 2]),
        (pd.DataFrame(MATRIX, [1, 0], [1, 0]).loc[[0, 1], [0, 1]], [1, 0]),
        (pd.DataFrame(MATRIX).loc[[1, 0]], STATES),
        (pd.DataFrame(MATRIX).loc[[1, 0], [1, 0]], STATES),
        (pd.DataFrame(MATRIX, columns=STATES), STATES),
        (NAMED.iloc[::-1, ::-1], STATES),
        (NAMED.iloc[::-1].set_axis(pd.CategoricalIndex(["B", "A"], name="row_0")), STATES),
        (NAMED.reset_index(names="from").iloc[::-1], STATES),
        (pl.from_pandas(NAMED.reset_index(names="from").iloc[::-1, ::-1]), STATES),
    ],
)
def test_a_matrix_is_read_by_its_labels(make, matrix, states):
    assert always_first(make(matrix, states), states) == near([ALWAYS_A])


@pytest.mark.parametrize("make", WITH_MATRIX)
@pytest.mark.parametrize("matrix", [pd.DataFrame(MATRIX, columns=STATES).iloc[::-1], NAMED.set_axis(["A", "C"])])
def test_rows_that_match_no_column_are_refused(make, matrix):
    with pytest.raises(mh.InvalidError, match="label both with the states"):
        make(matrix, STATES)


def test_other_parameters_are_read_by_their_labels():
    initial, shows = pd.Series({"B": 0.4, "A": 0.6}), pd.DataFrame(SHOWS, STATES).iloc[::-1, ::-1]
    assert always_first(mh.from_likelihoods(LOGS, MATRIX, initial, states=STATES)) == near([ALWAYS_A])
    assert model(initial, shows=shows).predict_proba(SEEN) == near(P)
    with pytest.raises(mh.InvalidError, match="initial is labelled B, A, where s1, s2 are expected"):
        mh.from_likelihoods(LOGS, MATRIX, initial)


# Each with the values that it reads, and their columns.
READERS = [
    (lambda X, **named: mh.from_posteriors(X, MATRIX, states=STATES, **named), P, STATES),
    (lambda X, **named: mh.from_likelihoods(X, MATRIX, INITIAL, states=STATES, **named), LOGS, STATES),
    (lambda X, **named: mh.from_hmmlearn(peer(), X, states=STATES, **named), SEEN, ["seen"]),
    (lambda X, **named: mh.open().import_("s", X, matrix=MATRIX, states=STATES, **flags(named)), P, STATES),
    (lambda X, **named: model().infer(X, **flags(named)), SEEN, ["seen"]),
]


def flags(named):
    return {{"entities": "entity_column", "times": "time_column"}[key]: name for key, name in named.items()}


def ends(stream):
    found = stream.match("A A A", min_p=0).to_pandas()
    assert found["p"].tolist() == near([ALWAYS_A] * len(found))
    return [(entity, time.isoformat()) for entity, time in zip(found["entity"], found["time"], strict=True)]


END = "2026-03-01T22:01:00+01:00"
BOTH = [("ann", END), ("bob", END)]


@pytest.mark.parametrize(("read", "values", "columns"), READERS)
def test_every_reader_keeps_entities_times_and_zones(read, values, columns):
    index = pd.MultiIndex.from_product([["ann", "bob"], BERLIN], names=["entity", "time"])
    frame = pd.DataFrame(np.vstack([values, values]), index, columns)
    flat = pl.from_pandas(frame.reset_index())
    numbered = frame.set_axis(range(len(columns)), axis=1)
    for X in (frame, frame.reset_index(), frame.rename_axis(["entity", "when"]), numbered, flat, flat.lazy()):
        assert ends(read(X)) == BOTH
    assert ends(read(flat.rename({"entity": "night", "time": "at"}), entities="night", times="at")) == BOTH
    assert read(duckdb.from_arrow(flat.to_arrow())).entities == ["ann", "bob"]
    for name in (None, "when"):
        assert ends(read(pd.DataFrame(values, BERLIN.rename(name), columns)))[0][1] == END
    with pytest.raises(mh.InvalidError, match="groups its rows"):
        read(pd.concat({"ann": pd.DataFrame(values, columns=columns), "bob": pd.DataFrame(values, columns=columns)}))


def test_a_state_or_a_feature_may_have_the_name_of_a_key():
    states = ["walk", "run"]
    assert always_first(mh.from_posteriors(pd.DataFrame(P, columns=states), MATRIX), states) == near([ALWAYS_A])
    assert mh.from_likelihoods(pd.DataFrame(LOGS, columns=states), MATRIX).states == states
    assert always_first(mh.from_hmmlearn(peer(), {"step": SEEN[:, 0]}, states=STATES)) == near([ALWAYS_A])


def test_several_sequences_keep_their_keys():
    frame = pl.DataFrame({"time": pl.Series(BERLIN), "seen": SEEN[:, 0]})
    ann, bob = (frame.with_columns(entity=pl.lit(name)) for name in ("ann", "bob"))
    numbered = [("0", END), ("1", END)]
    assert ends(mh.from_posteriors([P, P], MATRIX, states=STATES, times=[frame["time"]] * 2)) == numbered
    assert ends(model().infer(pl.concat([frame, frame]), [3, 3], tz="Europe/Berlin")) == numbered
    assert ends(model().infer([bob, ann.to_pandas()])) == BOTH
    assert ends(model().infer([X.rename({"entity": "who"}) for X in (ann, bob)], entity_column="who")) == BOTH
    assert ends(model().infer(pd.Series(SEEN[:, 0], BERLIN))) == numbered[:1]
    assert rows(model().infer([ann.drop("time")] * 2).match("^ ."), "entity", "time") == [("ann", 0), ("ann", 3)]
    with pytest.raises(mh.InvalidError, match="only some items"):
        model().infer([ann, frame])
    with pytest.raises(mh.InvalidError, match="no column `who`"):
        model().infer([ann, bob], entity_column="who")
    with pytest.raises(mh.InvalidError, match="with a zone and times without"):
        mh.from_posteriors([P, P], MATRIX, times=[BERLIN, BERLIN.tz_localize(None)])


def test_a_model_remembers_which_level_is_the_entity():
    index = pd.MultiIndex.from_product([["ann", "bob"], BERLIN], names=["night", "when"])
    frame = pd.DataFrame({"seen": list("xyxyxy"), "state": list("ABABAB")}, index)
    fitted = mh.open().fit(frame, observe="seen", label="state", entity_column="night")
    assert fitted.infer(frame).entities == fitted.infer([frame[:3], frame[3:]]).entities == ["ann", "bob"]


def test_a_lazy_frame_is_collected():
    lazy = pl.LazyFrame({"seen": SEEN[:, 0]})
    assert model().predict_proba(lazy) == near(P)
    assert mh.Model().fit(lazy, list("aba")).score(lazy, list("aba")) == 1
    assert mh.sql("SELECT sum(seen) AS n FROM t", t=lazy)["n"].tolist() == [1]


@pytest.mark.parametrize(
    "make",
    [
        lambda **timing: mh.from_posteriors(P, MATRIX, states=STATES, **timing),
        lambda **timing: mh.from_likelihoods(LOGS, MATRIX, INITIAL, states=STATES, **timing),
        lambda **timing: mh.open().import_("s", P, matrix=MATRIX, states=STATES, **timing),
        lambda **timing: model().infer(SEEN, **timing),
    ],
)
def test_a_start_gives_its_zone(make):
    assert ends(make(step="30s", start=BERLIN[0]))[0][1] == END
    assert ends(make(step="30s", start=BERLIN[0], tz="UTC"))[0][1] == "2026-03-01T21:01:00+00:00"


def test_masks_and_decimals_survive():
    times = np.ma.array(np.array(["2020-01-01", "2020-01-02"], "M8[s]"), mask=[1, 0])
    assert mh.sql("SELECT * FROM t", t={"at": times})["at"].astype("M8[D]").astype(str).tolist() == [
        "NaT",
        "2020-01-02",
    ]
    prices = [Decimal("12345678901234567890.01"), None, Decimal("-1E+2")]
    assert mh.sql("SELECT x FROM t", t=pd.DataFrame({"x": prices})).to_arrow()["x"].to_pylist() == prices
