#!/usr/bin/env python3
"""Checks `fit` and `infer` against hmmlearn, dynamax and SciPy, on seeded random models.

oracles.py MARKHIVE [--seed N]
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import jax
import numpy as np
from dynamax.hidden_markov_model import hmm_filter, hmm_smoother
from oracle_cases import FAMILIES, Case, Json, as_json, model_json, parameters, random_chain, random_hmm
from scipy import stats

PROMISE = 1e-5
# Either side of each width at which the kernels change.
STATE_COUNTS = (2, 3, 5, 8, 9, 17, 40)
# What is compared, what markhive gave, what it should have, and by how much the two may differ.
Comparison = tuple[str, Any, Any, float]
NewCase = Callable[[Json, list[np.ndarray]], Case]


def sample(rng: np.random.Generator, hmm: Any, lengths: list[int]) -> list[np.ndarray]:
    return [hmm.sample(length, random_state=int(rng.integers(1 << 30)))[0] for length in lengths]


def smoothing(rng: np.random.Generator, new_case: NewCase) -> Iterator[Comparison]:
    lengths = [1, 2, 170, 1300]
    for family in FAMILIES:
        for count in STATE_COUNTS:
            hmm = random_hmm(rng, family, count)
            case = new_case(as_json(hmm), sample(rng, hmm, lengths))
            log_likelihood, posteriors = hmm.score_samples(np.concatenate(case.sequences), lengths)
            yield f"log-likelihood, {family}, {count} states", case.infer(), log_likelihood, PROMISE
            yield f"posteriors, {family}, {count} states", case.marginals(), posteriors, PROMISE


def baum_welch(rng: np.random.Generator, new_case: NewCase) -> Iterator[Comparison]:
    lengths = [1, 40, 700, 1300]
    for family in FAMILIES:
        for count, rounds in ((2, 1), (5, 6), (9, 2)):
            sequences, hmm = sample(rng, random_hmm(rng, family, count), lengths), random_hmm(rng, family, count)
            own = new_case(as_json(hmm), sequences).fit(rounds)
            peer = as_json(hmm.set_params(n_iter=rounds).fit(np.concatenate(sequences), lengths))
            yield f"{rounds} rounds, {family}, {count} states", parameters(own), parameters(peer), 1e-6


@jax.jit  # type: ignore[untyped-decorator]
def fixed_lag(initial: np.ndarray, transition: np.ndarray, logs: np.ndarray, lag: int) -> Any:
    """Each step's marginal, and its joint table with the step before, from smoothing with the later readings hidden."""
    steps = jax.numpy.arange(len(logs))
    transitions = jax.numpy.broadcast_to(transition, (len(logs) - 1, *transition.shape))

    def at(step: Any) -> Any:
        seen = hmm_smoother(initial, transitions, jax.numpy.where(steps[:, None] <= step + lag, logs, 0))
        return seen.smoothed_probs[step], seen.trans_probs[step - 1] * (step > 0)

    return jax.vmap(at)(steps)


def filtering(rng: np.random.Generator, new_case: NewCase) -> Iterator[Comparison]:
    for family in FAMILIES:
        hmm = random_hmm(rng, family, 5)
        case = new_case(as_json(hmm), sample(rng, hmm, [150, 150]))
        inputs = [(hmm.startprob_, hmm.transmat_, hmm._compute_log_likelihood(each)) for each in case.sequences]
        filtered = [hmm_filter(*each) for each in inputs]
        log_likelihood = sum(each.marginal_loglik for each in filtered)
        yield f"filtered log-likelihood, {family}", case.infer("--lag", "0"), log_likelihood, PROMISE
        yield f"filtered, {family}", case.marginals(), np.concatenate([f.filtered_probs for f in filtered]), PROMISE
        for lag in (0, 1, 7, 200):
            case.infer("--lag", str(lag))
            marginals, joints = map(np.concatenate, zip(*(fixed_lag(*each, lag) for each in inputs), strict=True))
            yield f"lag {lag}, {family}", case.marginals(), marginals, PROMISE
            yield f"lag {lag}, {family}, a pattern", case.matches("s0 [s0 s1]"), joints[:, 0, :2].sum(axis=1), PROMISE


def animal_tracks(rng: np.random.Generator, new_case: NewCase) -> Iterator[Comparison]:
    """Step lengths and turning angles, some of each missing."""
    initial, transition = random_chain(rng, 4)
    shape, scale = rng.uniform(0.5, 9, 4), rng.uniform(0.2, 3, 4)
    mean, concentration = rng.uniform(-np.pi, np.pi, 4), np.array([0.01, 1.5, 20, 900])
    emissions = [
        {"type": "gamma", "column": "x", "shape": shape.tolist(), "scale": scale.tolist()},
        {"type": "von_mises", "column": "y", "mean": mean.tolist(), "concentration": concentration.tolist()},
    ]
    states = rng.integers(4, size=400)
    track = np.column_stack([rng.gamma(shape[states], scale[states]), rng.vonmises(mean, concentration)[states]])
    track[rng.random(track.shape) < 0.1] = np.nan
    lengths = stats.gamma.logpdf(track[:, :1], shape, scale=scale)
    angles = stats.vonmises.logpdf(track[:, 1:], concentration, mean)
    peer = hmm_smoother(initial, transition, np.nan_to_num(lengths) + np.nan_to_num(angles))
    case = new_case(model_json(initial, transition, emissions), [track])
    yield "log-likelihood, gamma and von Mises", case.infer(), peer.marginal_loglik, PROMISE
    yield "posteriors, gamma and von Mises", case.marginals(), peer.smoothed_probs, PROMISE


def particles(rng: np.random.Generator, new_case: NewCase) -> Iterator[Comparison]:
    hmm = random_hmm(rng, "Poisson", 17)
    case = new_case(as_json(hmm), sample(rng, hmm, [400]))
    exact, errors = hmm.predict_proba(case.sequences[0]), []
    for count in (50, 1000, 20_000):
        case.infer("--particles", str(count), "--seed", "1")
        errors.append(np.abs(case.marginals() - exact).sum(axis=1).mean())
    yield "the error left by 20 times the particles", [many / few for few, many in pairwise(errors)], [0, 0], 0.5
    yield "the error of 20,000 particles", errors[-1], 0, 0.03


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("markhive", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    rng, count, faults = np.random.default_rng(args.seed), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        new_case = partial(Case, args.markhive.resolve(), Path(folder))
        for check in (smoothing, baum_welch, filtering, animal_tracks, particles):
            for name, own, peer, allowed in check(rng, new_case):
                count += 1
                difference = np.abs(np.subtract(own, peer)).max()
                if not difference <= allowed:
                    print(f"{name}: off by {difference:.3g}, where {allowed:g} is allowed")
                    faults += 1
    print(f"seed {args.seed}: {count} comparisons; {faults} disagreements")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
