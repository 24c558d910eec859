"""A model's numbers, between arrays and the fields of its JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import InvalidError
from ._labels import in_order, ordered_matrix, state_list, state_names

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

NAMING_FIELDS = ("type", "column", "columns", "symbols", "diagonal")


def to_json(initial: Any, transition: Any, emissions: Any, states: Any) -> str:
    states = state_names(None, len(initial), "initial") if states is None else state_list(states)
    emissions = [emissions] if isinstance(emissions, dict) else emissions
    # A dictionary is already as a model's file has it.
    model = {
        "states": states,
        "initial": initial if isinstance(initial, Mapping) else in_order(initial, "initial", states),
        "transition": transition
        if isinstance(transition, Mapping)
        else ordered_matrix(transition, "transition", states),
        "emissions": [_by_state(emission, states) for emission in emissions],
    }
    try:
        return json.dumps(model, allow_nan=False, default=_listed)
    except ValueError:
        raise InvalidError("the model's numbers are not all finite; correct them, or fit it again") from None


def _by_state(emission: Any, states: list[str]) -> Any:
    if not isinstance(emission, Mapping):
        return emission
    across = emission.get("symbols", emission.get("columns"))
    columns = None if across is None else state_list(across)
    return {
        key: value if key in NAMING_FIELDS or isinstance(value, Mapping) else in_order(value, key, states, columns)
        for key, value in emission.items()
    }


def _listed(value: Any) -> Any:
    listed = np.asarray(value).tolist()
    if listed is value:
        raise TypeError(f"a model holds names, numbers and arrays of them, not a {type(value).__name__}")
    return listed


def hmmlearn_emissions(model: Any, columns: Sequence[str] | None) -> list[dict[str, Any]]:
    kinds = {kind.__name__ for kind in type(model).__mro__}
    numbers = {"CategoricalHMM": "emissionprob_", "GaussianHMM": "means_", "PoissonHMM": "lambdas_"}
    kind = next((kind for kind in numbers if kind in kinds), None)
    if kind is None:
        raise InvalidError(
            f"a {type(model).__name__} has no equivalent Model, as {', '.join(numbers)} have; "
            "make a stream with markhive.from_hmmlearn(model, X), which takes any"
        )
    if not all(hasattr(model, name) for name in ("startprob_", "transmat_", numbers[kind])):
        raise InvalidError(f"this {kind} has no parameters yet; fit it first")
    values = np.asarray(getattr(model, numbers[kind]))
    width = 1 if kind == "CategoricalHMM" else values.shape[1]
    names = [f"x{position}" for position in range(width)] if columns is None else list(columns)
    if len(names) != width:
        raise InvalidError(f"there are {len(names)} columns, but the model reads {width}; name each one")
    if kind == "CategoricalHMM":
        return [{"type": "categorical", "column": names[0], "symbols": range(values.shape[1]), "p": values}]
    if kind == "PoissonHMM":
        return [{"type": "poisson", "column": name, "rate": rate} for name, rate in zip(names, values.T, strict=True)]
    return [{"type": "gaussian", "columns": names, "mean": values, "covariance": _covariance(model, values.shape)}]


def _covariance(model: Any, shape: tuple[int, ...]) -> Any:
    """The public `covars_` has the wrong shape after a spherical fit, and needs `n_features`, which may be unset."""
    stored, (states, width) = np.asarray(model._covars_), shape
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(stored, (states, width, width))
    return np.broadcast_to(stored.reshape(states, -1), shape)


def transition_matrix(model: dict[str, Any]) -> NDArray[np.float64]:
    """The JSON of a large sparse matrix lists only its moves."""
    if isinstance(model["transition"], list):
        return np.array(model["transition"], np.float64)
    position = {state: position for position, state in enumerate(model["states"])}
    matrix = np.zeros((len(position), len(position)))
    for state, moves in model["transition"].items():
        matrix[position[state], [position[to] for to in moves]] = list(moves.values())
    return matrix


def emission_arrays(emission: dict[str, Any]) -> dict[str, Any]:
    return {key: value if key in NAMING_FIELDS else np.array(value, np.float64) for key, value in emission.items()}
