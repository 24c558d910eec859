"""The arguments of `Model.fit`, as the table and the options that `Archive.fit` takes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import InvalidError
from ._frames import Frame, framed
from ._readings import flattened, has_one_for_each_row, read, text_of

if TYPE_CHECKING:
    from ._model import Model

# What messages call the labels.
LABELS = "y"


def training(
    model: Model, start: Model | None, X: Any, y: Any, lengths: Any
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any] | None]:
    """The table, the options that differ from the model's own, and the label that each text in `y` stands for."""
    X, types = framed(X, "X"), _types(model.observe)
    if start is not None and model.emission is not None:
        raise InvalidError("emission has no effect with start, which has its own; leave it out")
    names = start._step_columns() if start is not None else None if types is None else list(types)
    has_names = isinstance(X, Frame) and not X.is_numbered
    if names is not None and model.label is not None and model.label not in names and has_names:
        names.append(model.label)
    keys = {} if start is None else start._keys

    takes_labels = model.states is None and start is None and model.label is None
    if y is not None and not takes_labels:
        if lengths is not None or has_one_for_each_row(X, y) and len(y) > 1:
            raise InvalidError("y cannot go with states, start or label, which say what the states are; leave it out")
        y, lengths = None, y
    readings = read(X, lengths, names, keys)

    if types is None:
        types = {name: None for name in readings.columns if model.label is None or name.lower() != model.label.lower()}
    options: dict[str, Any] = {"observe": {name: kind or model.emission for name, kind in types.items()}}
    table = readings.table()
    if y is None:
        return table, options, None
    cells = flattened(y).tolist()
    if len(cells) != readings.steps:
        raise InvalidError(
            f"y has {len(cells)} labels, but X has {readings.steps} steps; "
            "give one for each step, or find unlabelled states with Model(states=N)"
        )
    column = LABELS
    while column in map(str.lower, table):
        column += "_"
    texts = [text_of(cell) for cell in cells]
    return table | {column: np.array(texts)}, options | {"label": column}, dict(zip(texts, cells, strict=True))


def accuracy(predicted: Any, y: Any) -> float:
    """The share of the labels in `y` that were predicted. A step with no label does not count."""
    found, cells = flattened(predicted).tolist(), flattened(y).tolist()
    if len(cells) != len(found):
        raise InvalidError(f"y has {len(cells)} labels, but X has {len(found)} steps; give one for each step")
    hits = [text_of(guess) == label for guess, label in zip(found, map(text_of, cells), strict=True) if label]
    if not hits:
        raise InvalidError("y has no labels; leave it out for the log-likelihood")
    return sum(hits) / len(hits)


def _types(observe: Any) -> dict[str, str | None] | None:
    """Each observed column, with its type of emission if it has one."""
    if observe is None or isinstance(observe, Mapping):
        return None if observe is None else dict(observe)
    entries = observe.split(",") if isinstance(observe, str) else list(map(str, observe))
    parts = (entry.rpartition(":") if ":" in entry else (entry, "", None) for entry in entries)
    return {name.strip(): kind for name, _, kind in parts}
