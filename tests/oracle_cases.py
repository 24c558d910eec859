"""Seeded random models and readings for oracles.py, as markhive's files and as hmmlearn's objects."""

from __future__ import annotations

import csv
import json
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from hmmlearn.hmm import CategoricalHMM, GaussianHMM, PoissonHMM

Json = dict[str, Any]
COLUMNS = ["x", "y", "z"]
SYMBOLS = 6


def categorical(rng: np.random.Generator, count: int) -> Any:
    hmm = CategoricalHMM(count, n_features=SYMBOLS)
    hmm.emissionprob_ = rng.dirichlet(np.ones(SYMBOLS), count)
    return hmm


def gaussian(rng: np.random.Generator, count: int, form: str) -> Any:
    hmm = GaussianHMM(count, form, covars_prior=0)
    hmm.n_features, hmm.means_ = len(COLUMNS), rng.normal(size=(count, len(COLUMNS)))
    shape = rng.normal(size=(count, len(COLUMNS), 2 * len(COLUMNS)))
    covariance = shape @ shape.transpose(0, 2, 1) / len(COLUMNS)
    hmm.covars_ = covariance if form == "full" else np.diagonal(covariance, axis1=1, axis2=2)
    return hmm


def poisson(rng: np.random.Generator, count: int) -> Any:
    hmm = PoissonHMM(count)
    hmm.lambdas_ = rng.uniform(0.5, 12, (count, 2))
    return hmm


FAMILIES: dict[str, Callable[[np.random.Generator, int], Any]] = {
    "categorical": categorical,
    "diagonal Gaussian": lambda rng, count: gaussian(rng, count, "diag"),
    "full Gaussian": lambda rng, count: gaussian(rng, count, "full"),
    "Poisson": poisson,
}


def random_chain(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A sticky chain that forbids some moves, but can always go round its states."""
    allowed = np.maximum(rng.random((count, count)) < 0.6, np.roll(np.eye(count), 1, axis=1))
    transition = allowed * rng.uniform(0.1, 1, (count, count)) + 2 * np.eye(count)
    return rng.dirichlet(np.ones(count)), transition / transition.sum(axis=1, keepdims=True)


def random_hmm(rng: np.random.Generator, family: str, count: int) -> Any:
    hmm = FAMILIES[family](rng, count)
    hmm.startprob_, hmm.transmat_ = random_chain(rng, count)
    return hmm.set_params(init_params="", tol=-np.inf)


def model_json(initial: np.ndarray, transition: np.ndarray, emissions: list[Json]) -> Json:
    states = [f"s{state}" for state in range(len(initial))]
    return {"states": states, "initial": initial.tolist(), "transition": transition.tolist(), "emissions": emissions}


def as_json(hmm: Any) -> Json:
    emissions: list[Json]
    if isinstance(hmm, CategoricalHMM):
        p = hmm.emissionprob_.tolist()
        emissions = [{"type": "categorical", "column": "x", "symbols": list(range(SYMBOLS)), "p": p}]
    elif isinstance(hmm, GaussianHMM):
        moments = {"mean": hmm.means_.tolist(), "covariance": hmm.covars_.tolist()}
        emissions = [{"type": "gaussian", "columns": COLUMNS, **moments, "diagonal": hmm.covariance_type == "diag"}]
    else:
        rates = zip(COLUMNS, hmm.lambdas_.T.tolist(), strict=False)
        emissions = [{"type": "poisson", "column": column, "rate": rate} for column, rate in rates]
    return model_json(hmm.startprob_, hmm.transmat_, emissions)


def parameters(model: Json) -> np.ndarray:
    """Every number that fitting chooses."""
    fields = ("initial", "transition", "p", "mean", "covariance", "rate")
    parts = (model, *model["emissions"])
    return np.concatenate([np.ravel(part[field]) for part in parts for field in fields if field in part])


@dataclass
class Case:
    """A model and some sequences of readings, in a folder where markhive runs."""

    program: Path
    folder: Path
    model: Json
    sequences: list[np.ndarray]

    def __post_init__(self) -> None:
        (self.folder / "model.json").write_text(json.dumps(self.model))
        with (self.folder / "readings.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["entity", "time", *COLUMNS[: self.sequences[0].shape[1]]])
            for entity, sequence in enumerate(self.sequences):
                for time, values in enumerate(sequence.tolist()):
                    writer.writerow([entity, time, *("" if np.isnan(value) else value for value in values)])

    def run(self, command: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        line: list[str | Path] = [self.program, command, "hive", *arguments]
        done = subprocess.run(line, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done

    def infer(self, *options: str) -> float:
        """Stores the stream, and gives the log-likelihood."""
        said = self.run("infer", "s", "--from", "readings.csv", "--model", "model.json", "--replace", *options).stderr
        return float(re.findall(r"log-likelihood: (\S+)", said)[0])

    def fit(self, rounds: int) -> Any:
        options = ("--iterations", str(rounds), "--tolerance", "0", "--out", "fitted.json")
        self.run("fit", "readings.csv", "--start", "model.json", *options)
        return json.loads((self.folder / "fitted.json").read_text())

    def table(self, width: int, *command: str) -> np.ndarray:
        """The `p` that a command prints, by [step, state], with the sequences end to end."""
        starts = np.cumsum([0, *map(len, self.sequences)])
        p = np.zeros((starts[-1], width))
        for row in csv.DictReader(self.run(*command, "--format", "csv").stdout.splitlines()):
            p[starts[int(row["entity"])] + int(row["time"]), int(row.get("state", "s0")[1:])] = float(row["p"])
        return p

    def marginals(self) -> np.ndarray:
        return self.table(len(self.model["states"]), "export", "s")

    def matches(self, pattern: str) -> np.ndarray:
        return self.table(1, "match", "s", pattern, "--min-p", "0")[:, 0]
