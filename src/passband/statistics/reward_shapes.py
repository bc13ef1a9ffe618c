"""The ways in which a prompt's rewards may be spread around their mean.

A *shape* is a weight h(x) on each level of reward x. A prompt of that shape with the mean p gives x with the chance
h(x) exp(t x - A(t)), where the tilt t makes the mean p and A normalizes. So n rewards with the mean m have the log
likelihood n (t m - A(t)) plus a term without p. For weight on 0 and 1 alone, that is the binomial likelihood.
"""

from functools import cache, lru_cache
from math import comb
from typing import NamedTuple

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.statistics.grid import CELLS, RATES, normalized
from passband.statistics.reward_sums import UNIT, RewardSums

STEPS = 60
"""The levels of reward are multiples of 1/60, which include halves to sixths, and tenths."""
_LEVELS = np.arange(STEPS + 1) / STEPS
_CHECKS = (1, 2, 3, 4, 6, 12, 30)
"""A shape for the share passed of each number of independent checks. Each has that many times less variance."""
_END_WEIGHTS = (1, 15, 90)
"""Shapes with an even weight of 1 on partial credit, and this weight on 0 and on 1. Two more have a weight of
1 / (4 x (1 - x)), which favours credit near the ends. A judgement."""
_COMMON_LEVELS = 12
"""The pool's commonest partial rewards each get two shapes: that reward or 0, and that reward or 1. With 4, a few
equal rewards passed too soon for a constant on the tuning pools."""
_DRAWS = 20_000
"""Simulated rewards for each shape and grid cell: 500 prompts at the default depth."""
_QUANTILES = 4096


class RewardShape(NamedTuple):
    """The arrays are by grid cell."""

    possible: Flags
    """Whether the shape can have that mean."""
    tilts: Floats
    normalizers: Floats
    quantiles: Ints
    """Evenly spaced quantiles of the reward, in units."""
    chances: Floats
    """Of each reward that it gives."""

    def log_likelihood(self, means: Floats, rollouts: Ints) -> Floats:
        logs = rollouts[:, None] * (means[:, None] * self.tilts - self.normalizers)
        return np.where(self.possible, logs, -np.inf)

    def simulate(self, counts: tuple[int, ...]) -> RewardSums:
        """The same made-up prompts after each count of rollouts. The arrays are by count, grid cell and prompt."""
        rewards = np.take_along_axis(self.quantiles, _draws(counts[-1]), axis=1).reshape(
            CELLS, counts[-1], -1
        )
        totals, squares = (
            np.add.reduceat(values, (0, *counts[:-1]), axis=1).cumsum(axis=1).swapaxes(0, 1)
            for values in (rewards, rewards**2)
        )
        return RewardSums(np.array(counts)[:, None, None], totals, squares)


@cache
def _draws(depth: int) -> Ints:
    # RandomState gives the same numbers in every version of numpy.
    return np.random.RandomState(0).randint(_QUANTILES, size=(CELLS, depth * (_DRAWS // depth)))


def shape_weights(seen: Ints) -> list[tuple[float, ...]]:
    """The shapes to consider for a pool whose rollouts gave each level so often."""
    weights = np.zeros((len(_CHECKS), STEPS + 1))
    for row, checks in zip(weights, _CHECKS, strict=True):
        row[:: STEPS // checks] = [comb(checks, passed) for passed in range(checks + 1)]
    even = [np.pad(np.ones(STEPS - 1), 1, constant_values=end) for end in _END_WEIGHTS]
    inner = (4 * _LEVELS[1:-1] * (1 - _LEVELS[1:-1])) ** -1
    near_ends = [np.pad(inner, 1, constant_values=end) for end in _END_WEIGHTS[1:]]
    common = [level for level in 1 + np.argsort(-seen[1:-1], kind="stable")[:_COMMON_LEVELS] if seen[level]]
    pairs = [np.bincount([level, end], minlength=STEPS + 1) for level in common for end in (0, STEPS)]
    own = [seen] if np.count_nonzero(seen) > 2 else []
    return [tuple(map(float, row)) for row in (*weights, *even, *near_ends, *pairs, *own)]


@lru_cache(48)
def shape_of(weights: tuple[float, ...]) -> RewardShape:
    used = np.flatnonzero(weights)
    rewards, base = _LEVELS[used], np.log(np.array(weights)[used])
    tilts = np.zeros(CELLS)
    for step in 1024 / 2 ** np.arange(36):  # Bisection: the mean rises with the tilt.
        logs = base + tilts[:, None] * rewards
        normalizers = logs.max(axis=1) + np.log(np.exp(logs - logs.max(axis=1, keepdims=True)).sum(axis=1))
        chances = normalized(np.exp(logs - normalizers[:, None]), 1)
        tilts = tilts + step * np.sign(RATES - chances @ rewards)
    points = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    quantiles = used[[np.searchsorted(below, points) for below in chances.cumsum(axis=1)],] * (UNIT // STEPS)
    return RewardShape((rewards[0] < RATES) & (rewards[-1] > RATES), tilts, normalizers, quantiles, chances)
