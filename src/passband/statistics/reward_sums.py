"""A prompt's rewards, summed in whole numbers, so that neither their order nor rounding can move a placement."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from passband._support.arrays import Flags, Floats, Ints

UNIT = 3_603_600
"""A full reward. It is a multiple of 100 and of every number to 16, so usual shares are exact. The squares of
65,536 rollouts fit in 64 bits."""


def in_units(reward: float) -> int:
    """Partial credit never rounds to nothing or to a full reward."""
    return min(max(round(reward * UNIT), 1), UNIT - 1) if 0 < reward < 1 else UNIT * int(reward)


class RewardSums(NamedTuple):
    """For each prompt: its rollouts, and the sums of their rewards and of their squares, in units."""

    rollouts: Ints
    totals: Ints
    squares: Ints

    @classmethod
    def of(cls, rewards: Sequence[float]) -> "RewardSums":
        """Of one prompt."""
        units = list(map(in_units, rewards))
        return cls(*np.array([[len(units)], [sum(units)], [sum(unit * unit for unit in units)]], np.int64))

    @classmethod
    def of_moments(cls, rollouts: Ints, means: Floats, deviations: Floats) -> "RewardSums":
        """From rows' `mean_reward` and `reward_std`, as nearly as their digits allow."""
        rollouts = rollouts.astype(np.int64)
        level = np.rint(means * UNIT).astype(np.int64)
        spread = np.ceil(rollouts * (deviations * UNIT) ** 2).astype(np.int64)
        return cls(rollouts, rollouts * level, rollouts * level**2 + spread)

    def at(self, members: Ints | slice) -> "RewardSums":
        return RewardSums(*(values[members] for values in self))

    @property
    def means(self) -> Floats:
        """0 without rollouts."""
        return np.asarray(self.totals / (UNIT * np.maximum(self.rollouts, 1, dtype=np.int64)))

    @property
    def mixed(self) -> Flags:
        """Whether the rewards differ."""
        return np.asarray(self._scatter()[0] > 0)

    @property
    def variances(self) -> Floats:
        """The mean squared distance from the mean."""
        (scatter, rest), count = self._scatter(), np.maximum(self.rollouts, 1)
        return np.asarray((scatter - rest**2 / count) / count / UNIT**2)

    @property
    def dispersions(self) -> Floats:
        """The variance over m (1 - m), its most at the mean m. It is 1 for rewards that are all 0 or 1."""
        means, binary = self.means, self.squares == UNIT * self.totals
        return np.where(binary, 1.0, self.variances / np.where(binary, 1, means * (1 - means)))

    def _scatter(self) -> tuple[Ints, Ints]:
        """The sum of squares around the mean rounded down, and what that rounding leaves of the total."""
        level, rest = np.divmod(self.totals, np.maximum(self.rollouts, 1))
        return np.asarray(self.squares - level * (self.totals + rest)), np.asarray(rest)
