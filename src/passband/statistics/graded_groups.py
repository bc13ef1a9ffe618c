"""How often a group's graded rewards are all equal, from what a finished build recorded."""

import numpy as np

from passband._support.arrays import Flags, Ints
from passband.statistics.graded_rewards import GradedRewards
from passband.statistics.prior import FLAT_PRIOR, CountTable, fit_prior
from passband.statistics.reward_sums import RewardSums

_COUNTS_SIMULATED, _DEEPEST = 12, 256
"""The model is simulated at the commonest counts of rollouts, up to this depth. Both only limit the work."""


class GradedGroups:
    """Fits the model of graded rewards again, without strata. `seen` counts the build's rewards by level."""

    def __init__(self, sums: RewardSums, seen: Ints) -> None:
        prompts = np.bincount(np.minimum(sums.rollouts, _DEEPEST))
        counts = sorted(
            n for n in np.argsort(-prompts, kind="stable")[:_COUNTS_SIMULATED].tolist() if prompts[n]
        )
        self._rewards = rewards = GradedRewards(seen, counts, counts[-1])
        self._cells = cells = CountTable.group(
            0 * sums.rollouts, rewards.codes(sums), sums.rollouts, rewards=rewards
        )
        self._weights = FLAT_PRIOR
        for _ in range(2):
            rewards.fit(cells.codes, cells.rollouts, cells.counts, self._weights[0])
            self._weights = fit_prior(cells, 1, 0).weights

    def silent_share(self, members: Flags, group_size: int) -> float:
        """The mean over these prompts of the posterior chance that a group is silent. NaN if there are none."""
        cells = self._cells
        chances = self._rewards.silent_chance(cells.codes, cells.rollouts, self._weights[0], group_size)
        return float(chances[cells.of[members]].mean()) if members.any() else float("nan")
