"""Hidden Markov models, with the methods of a scikit-learn estimator."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Self

from . import _markhive
from ._archive import Archive
from ._errors import InvalidError, NotFittedError

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from numpy.typing import NDArray

    from ._readings import Readings
    from ._stream import Stream
    from ._types import Names, Path

FIT_OPTIONS = (
    *("states", "label", "unlabelled", "start", "iterations", "tolerance", "restarts", "seed"),
    *("pseudo_count", "covariance", "variance_floor"),
)
PARAMETERS = (*FIT_OPTIONS, "observe", "emission", "memory")


class Model:
    """A hidden Markov model, to be fitted, loaded or made from parameters.

    `X` has a row for each step, and NaN or None for a missing reading. It is an array, or a data frame whose columns
    are found by name. Several sequences are a list of those, an array of three dimensions, a frame with an `entity`
    column, or rows that `lengths` divides.
    """

    _native: _markhive.Model | None = None
    _keys: Mapping[str, str]
    _is_on_grid: bool
    _labels: Sequence[Any] | None

    def __init__(
        self,
        states: int | None = None,
        *,
        observe: Mapping[str, str | None] | Names | None = None,
        emission: str | None = None,
        label: str | None = None,
        unlabelled: str | None = None,
        start: Model | Path | None = None,
        iterations: int | None = None,
        tolerance: float | None = None,
        restarts: int | None = None,
        seed: int = 0,
        pseudo_count: float | None = None,
        covariance: str | None = None,
        variance_floor: float | None = None,
        memory: str | int | None = None,
    ) -> None:
        """Says how to fit. The keywords are those of `Archive.fit`, and `memory` that of `markhive.open`.

        Args:
            observe: Picks a frame's columns, or names an array's, which are otherwise `x0`, `x1` and so on.
            emission: The type of each column that `observe` gives none: `categorical`, `gaussian`, `poisson`, `gamma`
                or `von-mises`. By default numbers are Gaussian unless all are 0 or 1, and the rest are categorical.
        """
        self.states, self.observe, self.emission, self.label = states, observe, emission, label
        self.unlabelled, self.start, self.iterations, self.tolerance = unlabelled, start, iterations, tolerance
        self.restarts, self.seed, self.pseudo_count, self.covariance = restarts, seed, pseudo_count, covariance
        self.variance_floor, self.memory = variance_floor, memory

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads a model's JSON file."""
        return cls()._adopt(_markhive.Model.load(os.path.expanduser(path)))

    @classmethod
    def from_parameters(cls, initial: Any, transition: Any, emissions: Any, *, states: Any = None) -> Self:
        """Takes the fields of a model's file, as lists or arrays. The states are `s1`, `s2` and so on by default."""
        from ._parameters import to_json

        return cls._from_json(to_json(initial, transition, emissions, states))

    @classmethod
    def from_hmmlearn(cls, model: Any, *, states: Any = None, columns: Sequence[str] | None = None) -> Self:
        """Copies a `CategoricalHMM`, a `GaussianHMM` or a `PoissonHMM`, and names its states and columns."""
        from ._parameters import hmmlearn_emissions

        emissions = hmmlearn_emissions(model, columns)
        return cls.from_parameters(model.startprob_, model.transmat_, emissions, states=states)

    @classmethod
    def _from_json(cls, text: str) -> Self:
        return cls()._adopt(_markhive.Model(text))

    def _adopt(self, native: _markhive.Model) -> Self:
        self._native, self._labels = native, None
        fields = self._fields()
        recipe = fields.get("recipe") if isinstance(fields.get("recipe"), dict) else {}
        self._keys, self._is_on_grid = recipe.get("input", {}), "gather" in recipe or "pivot" in recipe
        if fields.get("fitted", {}).get("method") == "counting":
            names = fields["states"]
            are_numbers = all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in names)
            self._labels = [int(name) for name in names] if are_numbers else names
        return self

    def save(self, path: Path) -> None:
        """Writes the JSON file that `load` and the command line read."""
        self._fitted().save(os.path.expanduser(path))

    def to_json(self) -> str:
        """The text of that file."""
        return self._fitted().to_json()

    def fit(self, X: Any, y: Any = None, *, lengths: Any = None) -> Self:
        """Counts from each step's label in `y`, or else runs Baum-Welch. Returns the model itself.

        With `states`, `start` or `label` there can be no `y`, so the second argument may be `lengths`, as in hmmlearn.
        """
        from ._training import training

        start = Model.load(self.start) if isinstance(self.start, str | os.PathLike) else self.start
        table, options, labels = training(self, start, X, y, lengths)
        fitted = self._archive().fit(table, **{name: getattr(self, name) for name in FIT_OPTIONS} | options)
        self._adopt(fitted._fitted())
        if labels is not None:
            self._labels = [labels.get(name, name) for name in self._fitted().states()]
        return self

    def predict(self, X: Any, lengths: Any = None) -> Any:
        """The likeliest path, by Viterbi's algorithm: labels if it was fitted on some, or else places in `states_`."""
        import numpy as np

        readings = self._read(X, lengths)
        path = np.empty(readings.steps, np.uint16)
        self._fitted().predict(self._request(readings), path)
        return readings.as_given(self.classes_[path])

    def predict_proba(self, X: Any, lengths: Any = None) -> Any:
        """Each step's probability of each state, given its whole sequence."""
        import numpy as np

        readings = self._read(X, lengths)
        p = np.empty((readings.steps, len(self._fitted().states())))
        self._fitted().predict_proba(self._request(readings), p)
        return readings.as_given(p)

    def score(self, X: Any, y: Any = None, *, lengths: Any = None) -> float:
        """The log-likelihood of all the sequences, which is minus infinity if the model makes one impossible.

        Given labels `y`, as scikit-learn gives a classifier, it is the share of them that `predict` gets right. A
        second argument is `lengths`, as in hmmlearn, unless the model was fitted on labels and it has one for each row.
        """
        from ._frames import framed
        from ._readings import has_one_for_each_row
        from ._training import accuracy

        self._fitted()
        X = framed(X, "X")
        if self._labels is not None and has_one_for_each_row(X, y):
            return accuracy(self.predict(X, lengths), y)
        if y is not None and lengths is not None:
            raise InvalidError("y needs a model that was fitted on labels, and a label for each row; leave it out")
        return self._fitted().score(self._request(self._read(X, lengths if y is None else y)))

    def infer(self, X: Any, lengths: Any = None, **options: Any) -> Stream:
        """The posterior with its correlations, as a stream in memory. The options are those of `Archive.infer`.

        One frame is read as that method reads it. Several keep their entities and times. Sequences that have no
        entities are `0`, `1` and so on.
        """
        from ._frames import Frame, framed
        from ._readings import read

        X = framed(X, "X")
        is_whole = isinstance(X, str | os.PathLike) or isinstance(X, Frame) and not X.is_numbered
        if lengths is not None or not is_whole:
            named = {key: name for key in ("entity_column", "time_column") if (name := options.pop(key, None))}
            readings = read(X, lengths, self._step_columns(), {**self._keys, **named})
            for key, name in named.items():
                if not readings.frames:
                    raise InvalidError(f"{key} applies only to data frames; leave it out")
                for frame, _ in readings.frames:
                    frame.require(name)
            X = readings.placed(options.get("max_gap"))
        return self._archive().infer("inferred", X, self, **options)

    def _read(self, X: Any, lengths: Any) -> Readings:
        from ._readings import read

        return read(X, lengths, self._step_columns(), self._keys)

    def _step_columns(self) -> list[str]:
        columns = self.columns_
        if self._is_on_grid:
            raise InvalidError("the model puts timed rows on a grid, so they are not its steps; give infer() a frame")
        return columns

    def _request(self, readings: Readings) -> tuple[Any, Any, _markhive.Archive]:
        return readings.coded(self._fitted()), readings.lengths.astype("uintp"), self._archive()._archive

    def _archive(self) -> Archive:
        return Archive(memory=self.memory)

    def _fitted(self) -> _markhive.Model:
        if self._native is None:
            raise NotFittedError("this model has no parameters yet; call fit(), or use Model.load()")
        return self._native

    def _fields(self) -> Any:
        import json

        return json.loads(self.to_json())

    @property
    def states_(self) -> list[str]:
        """The names of the states, in the order of every result."""
        return self._fitted().states()

    @property
    def classes_(self) -> NDArray[Any]:
        """What `predict` gives for each state."""
        import numpy as np

        states = self.states_
        return np.arange(len(states)) if self._labels is None else np.array(self._labels)

    @property
    def columns_(self) -> list[str]:
        """The columns that it reads, in the order that an array must have them."""
        return [name for name, _ in self._fitted().columns()]

    @property
    def startprob_(self) -> NDArray[Any]:
        """Each state's probability at the first step of a sequence."""
        import numpy as np

        return np.array(self._fields()["initial"], np.float64)

    @property
    def transmat_(self) -> NDArray[Any]:
        """The probability of each move, with a row for each state that it is from."""
        from ._parameters import transition_matrix

        return transition_matrix(self._fields())

    @property
    def emissions_(self) -> list[dict[str, Any]]:
        """Each emission, with the fields that it has in a model's file, and arrays for its numbers."""
        from ._parameters import emission_arrays

        return [emission_arrays(emission) for emission in self._fields()["emissions"]]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in PARAMETERS}

    def set_params(self, **parameters: Any) -> Self:
        """Changes some of them, for the next `fit`."""
        for name in parameters.keys() - PARAMETERS:
            raise InvalidError(f"`{name}` is not a parameter; the choices are {', '.join(PARAMETERS)}")
        vars(self).update(parameters)
        return self

    def __sklearn_clone__(self) -> Self:
        # scikit-learn's own way would strip the `start` model of its numbers.
        return type(self)(**self.get_params())

    def __sklearn_is_fitted__(self) -> bool:
        return self._native is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False), input_tags=InputTags(allow_nan=True))

    def __repr__(self) -> str:
        if self._native is not None:
            return f"<Model of {_few(self.states_)}, observing {_few(self.columns_)}>"
        usual = Model().get_params()
        given = (f"{name}={value!r}" for name, value in self.get_params().items() if value is not usual[name])
        return f"Model({', '.join(given)})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": self._native and self._native.to_json()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _native=state["_native"] and _markhive.Model(state["_native"]))


def _few(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
