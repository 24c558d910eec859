"""Streams in memory, from the arrays that other tools give."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _markhive
from ._errors import InvalidError
from ._inputs import Inputs
from ._stream import Stream

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ._series import Columns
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
    from ._sequences import joined, key_columns
    from ._series import is_frame

    correlations = _correlations(transition, independent)
    if is_frame(p):
        return Stream(_markhive.import_arrays(name, "p", _frame_columns(p, options), None, correlations, options))
    rows, counts = joined(p, "p", 2, lengths)
    options["states"] = _state_names(states, rows.shape[1], "p")
    keys = key_columns(len(rows), counts, entities, times, max_gap)
    return Stream(_markhive.import_arrays(name, "p", keys, rows, correlations, options))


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
    import numpy as np

    from ._sequences import checked_lengths, joined, key_columns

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
    options["states"] = _state_names(states, size, "xi")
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
        initial: The first step's distribution. By default every state is as likely.
        lag: Filters instead, letting each step see only this many later readings.

    The other arguments are those of `from_posteriors`.
    """
    options = locals().copy()
    from ._sequences import floats, joined, key_columns
    from ._series import series_of

    source = "log_likelihoods"
    frame: Any = log_likelihoods
    if hasattr(frame, "columns"):
        states = [str(label) for label in frame.columns] if states is None else _listed(states)
        log_likelihoods = _picked(frame, states, source)
    rows, counts = joined(log_likelihoods, source, 2, lengths)
    names = _state_names(states, rows.shape[1], source)
    if hasattr(transition, "columns"):
        transition = _picked(transition, names, "transition", rows_too=True)
    # To `infer`, any other step is a grid on which to gather readings.
    if step is not None and (times is not None or str(step).strip().isdigit()):
        raise InvalidError("step needs a unit here, as in 30s, and cannot go with times; give one or the other", "step")
    # No state's name can then be taken for that of a key.
    labels = [f"log p({state})" for state in names]
    model = {
        "states": names,
        "initial": [1 / len(names)] * len(names) if initial is None else _finite(floats(initial, "initial"), "initial"),
        "transition": _finite(floats(transition, "transition"), "transition"),
        "emissions": [{"type": "log_likelihood", "columns": labels}],
    }
    columns = key_columns(len(rows), counts, entities, times, max_gap)
    columns += [(label, series_of(column, source)) for label, column in zip(labels, rows.T, strict=True)]
    inputs = Inputs()
    options["from_"] = inputs.add(_markhive.arrow_file(columns), source)
    [options["model"]] = inputs.add(json.dumps(model).encode(), "model")
    return Stream(_markhive.infer_arrays(name, options, inputs.files))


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
    options = {key: value for key, value in locals().items() if key not in ("model", "X")}
    import numpy as np

    from ._sequences import floats, joined

    if not hasattr(model, "_compute_log_likelihood"):
        raise TypeError(f"model must be one of hmmlearn's, not {type(model).__name__}")
    if not hasattr(model, "startprob_"):
        raise InvalidError("the model is not fitted; call its fit first", "model")
    model._check()
    readings: Any = X
    if len(readings) > 0 and np.ndim(next(iter(readings))) == 0 and not hasattr(readings, "columns"):
        readings = floats(readings, "X")[:, None]
    rows, options["lengths"] = joined(readings, "X", 2, lengths)
    present = ~np.isnan(rows).any(axis=1)
    known: Any = rows[present]
    if hasattr(model, "emissionprob_") and not hasattr(model, "n_trials"):
        known = _symbols(known, np.shape(model.emissionprob_)[1])
    elif rows.shape[1] != model.n_features:
        raise InvalidError(f"X has {rows.shape[1]} columns, but the model has {model.n_features} features", "X")
    logs = np.full((len(rows), model.n_components), np.nan)
    if present.any():
        logs[present] = model._compute_log_likelihood(known)
    return from_likelihoods(logs, model.transmat_, model.startprob_, **options)


def _symbols(readings: Any, count: int) -> Any:
    """A categorical model's readings as the positions that it needs, where -1 would pass for the last."""
    strays = readings[(readings < 0) | (readings >= count) | (readings != readings.round())]
    if readings.shape[1] != 1 or strays.size:
        found = f"holds {strays[0]:g}" if strays.size else f"has {readings.shape[1]} columns"
        raise InvalidError(f"X {found}, but the model reads one column of symbols from 0 to {count - 1}", "X")
    return readings.astype(int)


def _correlations(transition: Any, independent: bool) -> Any:
    """A matrix or its columns, or None if there is to be none or an estimate."""
    from ._sequences import floats
    from ._series import columns_of, is_frame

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
    if is_frame(transition) and not _is_unlabelled(transition):
        return columns_of(transition, "transition")
    matrix = floats(transition, "transition")
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
        raise InvalidError(f"transition has the shape {matrix.shape}; give a square matrix", "transition")
    return matrix


def _is_unlabelled(frame: Any) -> bool:
    """Whether its columns are only numbered, as pandas numbers those of an array."""
    return type(getattr(frame, "columns", None)).__name__ == "RangeIndex"


def _frame_columns(frame: Any, options: dict[str, Any]) -> Columns:
    """A frame's columns, with those that `options` adds. It is told of the frame's own."""
    from ._sequences import checked_lengths, key_columns
    from ._series import columns_of, is_pandas

    if _is_unlabelled(frame) and options["states"] is not None:
        frame = frame.set_axis(_state_names(options["states"], len(frame.columns), "p"), axis=1)
    columns = columns_of(frame, "p")
    labels = [label.lower() for label, _ in columns]
    entities, times, lengths = options["entities"], options["times"], options["lengths"]
    if isinstance(times, str):
        options["time_column"], times = times, None
    elif times is None and is_pandas(frame, "DataFrame") and frame.index.dtype.kind == "M":
        options["time_column"] = frame.index.name
    elif times is not None and "time" not in labels and is_pandas(frame, "DataFrame") and frame.index.dtype.kind == "M":
        columns = columns[-len(frame.columns) :]
    if isinstance(entities, str) and entities.lower() in labels:
        options["entity_column"], entities = entities, None
    has_entities = "entity_column" in options or entities is None and "entity" in labels
    if has_entities and lengths is not None:
        raise InvalidError("p has a column of entities, so lengths does not apply; state the runs in a `run` column")
    rows = len(columns[0][1])
    keys = key_columns(rows, checked_lengths(lengths, rows, "p"), entities, times, options["max_gap"])
    keys = keys[1:] if has_entities else keys
    if "run" in labels and "run" in dict(keys):
        raise InvalidError("p has a column `run`, so an entity cannot have several sequences; give p as an array")
    return [*keys, *[column for column in columns if column[0].lower() not in dict(keys)]]


def _listed(states: Any) -> list[str]:
    return states.split(",") if isinstance(states, str) else [str(state) for state in states]


def _state_names(states: Any, count: int, source: str) -> list[str]:
    names = [f"s{number + 1}" for number in range(count)] if states is None else _listed(states)
    if count == 0:
        raise InvalidError(f"{source} has no states", source)
    if len(names) != count:
        raise InvalidError(f"there are {len(names)} states, but {source} has {count} columns; name each", "states")
    return [name.strip() for name in names]


def _picked(frame: Any, states: Sequence[str], source: str, rows_too: bool = False) -> Any:
    """A frame's values in the order of the states. A matrix's rows go by their names, or else as its columns do."""
    from ._sequences import floats

    if _is_unlabelled(frame):
        return floats(frame, source)

    def positions(labels: Any) -> list[int]:
        names = [str(label) for label in labels]
        if absent := [state for state in states if state not in names]:
            raise InvalidError(f"{source} has no state `{absent[0]}`", source)
        return [names.index(state) for state in states]

    values = floats(frame[[frame.columns[at] for at in positions(frame.columns)]], source)
    if not rows_too or len(values) != len(states):
        return values
    is_named = hasattr(frame, "index") and frame.index.dtype.kind == "O"
    return values[positions(frame.index if is_named else frame.columns)]


def _finite(values: Any, name: str) -> Any:
    """The values as lists, for JSON, which has no NaN."""
    import numpy as np

    if not np.isfinite(values).all():
        raise InvalidError(f"{name} holds a value that is not a finite number", name)
    return values.tolist()
