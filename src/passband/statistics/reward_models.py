"""What a prompt's rewards say about its mean reward, which for rewards of 0 and 1 is its pass rate.

A model sums up a prompt's rewards in one small number, its *code*. The prior, the stopping rules and the estimates
see only codes and counts of rollouts, so they serve every model alike.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from math import comb
from typing import NamedTuple, TypeAlias

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.statistics.grid import RATES, log_likelihood
from passband.statistics.reward_sums import UNIT, RewardSums
from passband.types import Band

Likelihood: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
"""From mean rewards, to each prompt's log likelihood at each and its slope there."""


class StateChain(NamedTuple):
    """The states that a prompt passes through as its rollouts reach each of some counts."""

    rollouts: Ints
    """By state, in rising order."""
    mixed: Flags
    state: Ints
    """By rollouts and code, the state. It is 0 between the counts."""
    chances: Floats
    """By state and grid cell, the chance of one path to the state."""
    paths: Callable[[int, int], Floats]
    """For two counts, [t, s]: the paths from state s of the lower to state t of the higher.

    The chances at the lower count are those at the higher times this matrix, whatever the mean reward.
    """


class RewardModel(ABC):
    @abstractmethod
    def codes(self, sums: RewardSums) -> Ints:
        """0 without rollouts."""

    @abstractmethod
    def code(self, rollouts: int, total: int, squares: int) -> int:
        """The same for one prompt."""

    @abstractmethod
    def means(self, codes: Ints, rollouts: Ints) -> Floats: ...

    @abstractmethod
    def mixed(self, codes: Ints, rollouts: Ints) -> Flags: ...

    @abstractmethod
    def log_likelihood(self, codes: Ints, rollouts: Ints) -> Floats:
        """By prompt and grid cell, up to a constant for each prompt."""

    @abstractmethod
    def likelihood(self, codes: Ints, rollouts: Ints) -> Likelihood:
        """The same at any mean rewards."""

    @abstractmethod
    def chain(self, counts: Sequence[int]) -> StateChain: ...

    @abstractmethod
    def fixed_chance(self, band: Band, size: int) -> Floats:
        """On the grid, the chance that `size` rewards differ and have their mean in the band."""

    def varying(self, codes: Ints, rollouts: Ints) -> Floats | float:
        """By prompt and grid cell, the chance that its reward is not always the same."""
        return 1.0


class BinaryRewards(RewardModel):
    """Independent rewards of 0 or 1. The code is the number of successes.

    Until a graded model is fitted, partial credit counts as the nearest whole number of successes.
    """

    def codes(self, sums: RewardSums) -> Ints:
        return (sums.totals + UNIT // 2) // UNIT

    def code(self, rollouts: int, total: int, squares: int) -> int:
        return (total + UNIT // 2) // UNIT

    def means(self, codes: Ints, rollouts: Ints) -> Floats:
        return np.asarray(codes / np.maximum(rollouts, 1))

    def mixed(self, codes: Ints, rollouts: Ints) -> Flags:
        return (codes > 0) & (codes < rollouts)

    def log_likelihood(self, codes: Ints, rollouts: Ints) -> Floats:
        return log_likelihood(RATES, codes[:, None], (rollouts - codes)[:, None])

    def likelihood(self, codes: Ints, rollouts: Ints) -> Likelihood:
        successes, failures = codes[:, None], (rollouts - codes)[:, None]
        return lambda p: (log_likelihood(p, successes, failures), successes / p - failures / (1 - p))

    def chain(self, counts: Sequence[int]) -> StateChain:
        rollouts = np.repeat(counts, np.add(counts, 1))
        successes = np.concatenate([np.arange(count + 1) for count in counts])
        state = np.zeros((counts[-1] + 1, counts[-1] + 1), np.int32)
        state[rollouts, successes] = np.arange(len(rollouts))
        chances = np.exp(self.log_likelihood(successes, rollouts))
        return StateChain(rollouts, self.mixed(successes, rollouts), state, chances, _orders)

    def fixed_chance(self, band: Band, size: int) -> Floats:
        return _binomial_in_band(band, size)


BINARY = BinaryRewards()


@cache
def _orders(start: int, stop: int) -> Floats:
    """[t, s]: the number of orders of outcomes that lead from s of `start` to t of `stop`."""
    ways = [float(comb(stop - start, gained)) for gained in range(stop - start + 1)]
    return np.column_stack([np.pad(ways, (s, start - s)) for s in range(start + 1)])


@cache
def _binomial_in_band(band: Band, size: int) -> Floats:
    """The sum of C(K, k) p^k (1 - p)^(K - k) over the mixed counts k in the band, for K = `size`."""
    counts = [count for count in range(1, size) if band.holds(count / size)]
    return np.asarray(sum(float(comb(size, k)) * RATES**k * (1 - RATES) ** (size - k) for k in counts))
