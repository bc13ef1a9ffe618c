"""Which prompts' pass rates changed between two measurements, by more than luck explains."""

import numpy as np

from passband._support.arrays import Floats, Ints
from passband.statistics.grid import log_likelihood, normalized

LEAST_CHANGE = 0.1
"""A smaller change of a pass rate is not reported. A judgement."""
CERTAINTY = 0.95

_RATES = np.clip(np.linspace(0, 1, 21), 0.005, 0.995)
_RISE = _RATES[None, :] - _RATES[:, None]
_UNCHANGED_PROMPTS = 10
"""The prior's weight, in prompts that did not change. A judgement: a handful of prompts proves no trend."""
_ITERATIONS = 200
"""Of expectation maximization. A judgement."""


def changes(before: tuple[Floats, Ints], after: tuple[Floats, Ints]) -> Ints:
    """For each prompt: 1 if its pass rate rose, -1 if it fell, and 0 if the rollouts cannot tell.

    Each measurement is a total reward and a number of rollouts. The pool's joint distribution W(p, q) of the two
    rates is fitted on a grid by expectation maximization. A prompt's posterior is W(p, q) L(p) L'(q), with binomial
    likelihoods and its own share taken out of W. It rose if q - p >= `LEAST_CHANGE` has a probability of `CERTAINTY`.

    So 2 of 2 and then 0 of 4 is a fall where many prompts fell, and luck where the others held. Assumes independent
    rollouts; stopping on the counts does no harm. Partial credit varies less than a binomial, which errs towards 0.
    """
    result = np.zeros(len(before[0]), np.int8)
    known = before[1] > 0
    if not (known & (after[1] > 0)).any():
        return result
    # Totals are rounded to halves, so that prompts with graded rewards share their counts too.
    counts = np.column_stack([np.round(2 * before[0]) / 2, before[1], np.round(2 * after[0]) / 2, after[1]])
    distinct, of_prompt, prompts = np.unique(counts[known], axis=0, return_inverse=True, return_counts=True)
    earlier, later = _likelihoods(*distinct.T[:2]), _likelihoods(*distinct.T[2:])

    def summed(weights: Floats, power: int = 1) -> Floats:
        return np.asarray((earlier**power @ weights * later**power).sum(axis=1))

    unchanged = np.eye(len(_RATES)) / len(_RATES)
    joint = (unchanged + 1 / _RISE.size) / 2
    prior = _UNCHANGED_PROMPTS * unchanged + 1 / _RISE.size
    for _ in range(_ITERATIONS):
        fitted, evidence = joint, summed(joint)
        expected = prior + fitted * (earlier.T @ (later * (prompts / evidence)[:, None]))
        joint = expected / expected.sum()

    def mass(cells: Floats) -> Floats:
        return np.asarray(summed(expected * cells) - summed(fitted * cells, 2) / evidence)

    needed = CERTAINTY * mass(np.ones_like(_RISE))
    rose, fell = (mass((sign * _RISE > LEAST_CHANGE - 0.01).astype(float)) >= needed for sign in (1, -1))
    result[known] = ((rose.astype(int) - fell) * (distinct[:, 3] > 0))[of_prompt.ravel()]
    return result


def _likelihoods(rewards: Floats, rollouts: Floats) -> Floats:
    logs = log_likelihood(_RATES, rewards[:, None], (rollouts - rewards)[:, None])
    return normalized(np.exp(logs - logs.max(axis=1, keepdims=True)), 1)
