"""Streams in memory, from the arrays that other tools give."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _markhive
from ._errors import InvalidError
from ._frames import Frame, framed
from ._inputs import Inputs
from ._labels import in_order, known_states, matrix_to_import, ordered_matrix, state_list, state_names
from ._sequences import Floats, checked_lengths, floats, frame_keys, joined, key_columns, stacked
from ._series import Columns, series_of
from ._spelling import spelled
from ._stream import Stream
from ._zones import take_zone

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ._types import Duration, Groups, Time, Zone

_NAME = "posteriors"


def from_posteriors(
    p: ArrayLike | Sequence[ArrayLike] | Mapping[str, Any] | Any,
    transition: ArrayLike | None = None,
    *,
    independent: bool = False,
    states: str | Sequence[str] | None = None,
    lengths: ArrayLike | None = None,
    entities: ArrayLike | None = None,
    times: ArrayLike | None = None,
    step: Duration | None = None,
    start: Time | None = None,
    tz: Zone | None = None,
    max_gap: Duration | None = None,
    normalize: bool = False,
    logits: bool = False,
    group: Groups | None = None,
    name: str = _NAME,
) -> Stream:
    """A stream from each step's probabilities, as `predict_proba` gives them, by the rules of `markhive import`.

    Args:
        p: An array of shape (steps, states) or (sequences, steps, states), a list of arrays, or a data frame, which is
            read as a file of marginals is.
        transition: The model's transition matrix, or "estimate" for a classifier's output. A data frame's states match
            by name, and an array's by position.
        independent: Says, in the place of `transition`, that the steps do not depend on each other.
        states: Names an array's columns (by default s1, s2, ...), or picks a frame's.
        lengths: The lengths of the sequences that lie end to end in `p`.
        entities: A name for each sequence (by default 0, 1, ...) or for each row, one for all, or a frame's column. A
            name that is repeated gives that entity several runs.
        times: Integers or timestamps: one for each row, one list for each sequence, one list that all share, or a
            frame's column. By default each entity's steps count from 0.
        step: Turns step numbers into times this far apart, as in "30s".
        start: The time of step 0.
        tz: The stream's zone, and that of times which have none.
        max_gap: Starts a run after each longer gap. "none" joins the steps across every gap.
        normalize: Takes any weights that are not negative.
        logits: Takes log scores.
        group: Named sets of states, as in {"asleep": ["n2", "n3"]}.
        name: What SQL calls the stream.
    """
    options = locals().copy()
    take_zone(options)
    frame = framed(p, "p")
    if isinstance(frame, Frame):
        rows, names = None, [] if states is None else state_list(states)
        if names:
            frame.name_columns(names)
        keys, rest = frame_keys(frame, names, options)
        # `run` may turn out to be a state, and so must keep its place among them.
        place = {label: position for position, label in enumerate(frame.columns)}
        columns = sorted(keys + frame.series(rest), key=lambda column: place.get(column[0], -1))
    else:
        rows, counts = joined(p, "p", 2, lengths)
        options["states"] = state_names(states, rows.shape[1], "p")
        columns = key_columns(len(rows), counts, entities, times, max_gap)
    correlations = _correlations(transition, independent, known_states(options["states"], frame))
    return Stream(_markhive.import_arrays(name, "p", columns, rows, correlations, options))


def from_pairwise(
    xi: ArrayLike | Sequence[ArrayLike],
    *,
    states: str | Sequence[str] | None = None,
    lengths: ArrayLike | None = None,
    entities: ArrayLike | None = None,
    times: ArrayLike | None = None,
    step: Duration | None = None,
    start: Time | None = None,
    tz: Zone | None = None,
    max_gap: Duration | None = None,
    normalize: bool = False,
    logits: bool = False,
    group: Groups | None = None,
    name: str = _NAME,
) -> Stream:
    """A stream from the joint tables of neighbouring steps.

    `xi[t, i, j]` is the probability of state `i` at step `t` and state `j` at step `t + 1`, so T steps have T - 1
    tables. Several sequences are a list of such arrays, an array with one more axis, or end to end with `lengths`, which
    counts steps. The other arguments are those of `from_posteriors`.
    """
    options = locals().copy()
    take_zone(options)
    tables, counts = joined(xi, "xi", 3, None)
    size = tables.shape[1]
    if tables.shape[2] != size or tables.size == 0:
        raise InvalidError(f"xi has the shape {tables.shape}; give at least one square table", "xi")
    if counts is not None and lengths is not None:
        raise InvalidError("xi holds its sequences apart, so lengths does not apply", "xi")
    steps = np.array([len(tables) + 1]) if counts is None else counts + 1
    if lengths is not None:
        steps = np.asarray(lengths)
        checked_lengths(steps, len(tables) + steps.size, "xi, with a step more than tables in each sequence,")
        if steps.min() < 2:
            raise InvalidError("a sequence of one step has no table; leave it out", "lengths")
    ends = np.cumsum(steps - 1, dtype=np.int64)
    add = np.logaddexp if logits else np.add
    with np.errstate(all="ignore"):
        # Each step's marginal is from the table after it, so that the table before it is checked against that one.
        rows = np.insert(add.reduce(tables, axis=2), ends, add.reduce(tables[ends - 1], axis=1), axis=0)
    into_rows = np.insert(tables, np.r_[0, ends[:-1]], 0, axis=0)
    options["states"] = state_names(states, size, "xi")
    keys = key_columns(len(rows), steps.astype(np.int64), entities, times, max_gap)
    return Stream(_markhive.import_arrays(name, "xi", keys, rows, into_rows, options))


def from_likelihoods(
    log_likelihoods: ArrayLike | Sequence[ArrayLike],
    transition: ArrayLike,
    initial: ArrayLike | None = None,
    *,
    lag: int | None = None,
    states: str | Sequence[str] | None = None,
    lengths: ArrayLike | None = None,
    entities: ArrayLike | None = None,
    times: ArrayLike | None = None,
    step: Duration | None = None,
    start: Time | None = None,
    tz: Zone | None = None,
    max_gap: Duration | None = None,
    group: Groups | None = None,
    name: str = _NAME,
) -> Stream:
    """A stream that is smoothed from the natural logarithm of each reading's likelihood in each state.

    Args:
        log_likelihoods: Shaped as the `p` of `from_posteriors`. A row with a NaN is a missing reading.
        transition: The model's transition matrix.
        initial: The first step's distribution. By default every state is as likely. Labels match the states by name.
        lag: Filters instead, letting each step see only this many later readings.

    The other arguments are those of `from_posteriors`.
    """
    options = locals().copy()
    source = "log_likelihoods"
    frame = framed(log_likelihoods, source)
    if not isinstance(frame, Frame):
        rows, counts = joined(log_likelihoods, source, 2, lengths)
        return _smoothed(rows, key_columns(len(rows), counts, entities, times, max_gap), transition, initial, options)
    names = [] if states is None else state_list(states)
    if names:
        frame.name_columns(names)
    transition = framed(transition, "transition")
    # A state may have the name of a key, as `run` does.
    if not names and isinstance(transition, Sized) and len(transition) == len(frame.own):
        names = frame.own
    keys, rest = frame_keys(frame, names, options)
    options["states"] = names or [label for label in rest if label in frame.own]
    rows = stacked(frame, [frame.require(state) for state in options["states"]])
    return _smoothed(rows, keys, transition, initial, options)


def _smoothed(logs: Floats, keys: Columns, transition: Any, initial: Any, options: dict[str, Any]) -> Stream:
    source, step = "log_likelihoods", options["step"]
    names = state_names(options["states"], logs.shape[1], source)
    # To `infer`, any other step is a grid on which to gather readings.
    has_times = options["times"] is not None or options.get("time_column") is not None
    if step is not None and (has_times or spelled("step", step).strip().isdigit()):
        raise InvalidError("step needs a unit here, as in 30s, and cannot go with times; give one or the other", "step")
    take_zone(options)
    # No state's name can then be taken for that of a key.
    labels = [f"log p({state})" for state in names]
    initial = [1 / len(names)] * len(names) if initial is None else in_order(initial, "initial", names)
    model = {
        "states": names,
        "initial": _finite(initial, "initial"),
        "transition": _finite(ordered_matrix(transition, "transition", names), "transition"),
        "emissions": [{"type": "log_likelihood", "columns": labels}],
    }
    columns = keys + [(label, series_of(column, source)) for label, column in zip(labels, logs.T, strict=True)]
    inputs = Inputs()
    options["from_"] = inputs.add(_markhive.arrow_file(columns), source)
    [options["model"]] = inputs.add(json.dumps(model).encode(), "model")
    return Stream(_markhive.infer_arrays(options["name"], options, inputs.files))


def from_hmmlearn(
    model: Any,
    X: ArrayLike | Sequence[ArrayLike],
    lengths: ArrayLike | None = None,
    *,
    lag: int | None = None,
    states: str | Sequence[str] | None = None,
    entities: ArrayLike | None = None,
    times: ArrayLike | None = None,
    step: Duration | None = None,
    start: Time | None = None,
    tz: Zone | None = None,
    max_gap: Duration | None = None,
    group: Groups | None = None,
    name: str = _NAME,
) -> Stream:
    """The posterior of any fitted hmmlearn model: what `model.predict_proba(X, lengths)` gives, with its correlations.

    A row of `X` with a NaN is a missing reading. The other arguments are those of `from_likelihoods`.
    """
    options = locals().copy()
    if not hasattr(model, "_compute_log_likelihood"):
        raise TypeError(f"model must be one of hmmlearn's, not {type(model).__name__}")
    if not hasattr(model, "startprob_"):
        raise InvalidError("the model is not fitted; call its fit first", "model")
    model._check()
    reads_symbols = hasattr(model, "emissionprob_") and not hasattr(model, "n_trials")
    readings = framed(X, "X")
    if isinstance(readings, Frame):
        # A feature may have the name of a key, as the length of an animal's `step` does.
        are_all_features = len(readings.own) == (1 if reads_symbols else model.n_features)
        keys, rest = frame_keys(readings, readings.own if are_all_features else [], options)
        rows = stacked(readings, [label for label in rest if label in readings.own])
    else:
        if len(readings) > 0 and np.ndim(next(iter(readings))) == 0:
            readings = floats(readings, "X")[:, None]
        rows, counts = joined(readings, "X", 2, lengths)
        keys = key_columns(len(rows), counts, entities, times, max_gap)
    present = ~np.isnan(rows).any(axis=1)
    known: Any = rows[present]
    if reads_symbols:
        known = _symbols(known, np.shape(model.emissionprob_)[1])
    elif rows.shape[1] != model.n_features:
        raise InvalidError(f"X has {rows.shape[1]} columns, but the model has {model.n_features} features", "X")
    logs = np.full((len(rows), model.n_components), np.nan)
    if present.any():
        logs[present] = model._compute_log_likelihood(known)
    return _smoothed(logs, keys, model.transmat_, model.startprob_, options)


def _symbols(readings: Any, count: int) -> Any:
    """A categorical model's readings as the positions that it needs, where -1 would pass for the last."""
    strays = readings[(readings < 0) | (readings >= count) | (readings != readings.round())]
    if readings.shape[1] != 1 or strays.size:
        found = f"holds {strays[0]:g}" if strays.size else f"has {readings.shape[1]} columns"
        raise InvalidError(f"X {found}, but the model reads one column of symbols from 0 to {count - 1}", "X")
    return readings.astype(int)


def _correlations(transition: Any, independent: bool, states: list[str] | None) -> Any:
    """A matrix or its columns, or None if there is to be none or an estimate."""
    if transition is None and not independent:
        raise InvalidError(
            "marginals alone do not say how each step depends on the one before; give transition= an HMM's transition "
            'matrix (or "estimate" for a classifier\'s output), or independent=True if the steps truly are'
        )
    if transition is not None and independent:
        raise InvalidError("transition cannot be used with independent; give only one")
    if transition is None or isinstance(transition, str) and transition == "estimate":
        return None
    if isinstance(transition, str):
        raise InvalidError(f'transition is `{transition}`; give a matrix, or "estimate"', "transition")
    matrix = matrix_to_import(transition, "transition", states)
    if isinstance(matrix, Frame):
        return matrix.series()
    matrix = floats(matrix, "transition")
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
        raise InvalidError(f"transition has the shape {matrix.shape}; give a square matrix", "transition")
    return matrix


def _finite(values: Any, name: str) -> Any:
    """The values as lists, for JSON, which has no NaN."""
    values = floats(values, name)
    if not np.isfinite(values).all():
        raise InvalidError(f"{name} holds a value that is not a finite number", name)
    return values.tolist()
