"""Measuring in a few rounds, for batch jobs. A round asks each of its prompts once."""

from math import ceil

import numpy as np

from passband.measurement.planners.adaptive import SAMPLE_MARKUP, AdaptivePlanner
from passband.measurement.planners.calibration import calibrate, price_rule
from passband.measurement.planners.fixed import FixedPlanner
from passband.measurement.planners.steps import RolloutCounts, Steps
from passband.recipe import Measuring

ROUNDS = 4
"""With the prior known, 2, 3 and 4 rounds save about 85%, 95% and 98% of what unlimited rounds do."""
_SPARE = 0.02
"""The share of fixed K's misplacement that the rules stay under. Without it they misplaced about 1% more than K on
the tuning pools, since no later round makes up for a prior that was fitted to few rollouts."""
_WAVE_FACTOR = 2.5
"""Under `keep`, how many times more prompts a round starts than a live build's step would. A judgement."""


class RoundsPlanner(AdaptivePlanner):
    """Places a whole pool: the first stop for everyone, then the best rule for the rounds that are left.

    The prior is fitted again, and the price of a rollout set again, before each round.
    """

    def steps(self) -> Steps:
        tally, belief, sample = self.tally, self.belief, self.settings.sample
        members = np.flatnonzero(~tally.settled[:sample])
        surveyed = members[(tally.rollouts[members] == 0) | self.deep(members)]
        half, first = self.stops.floor(self.matched / 2), self.stops.counts[1]
        depths = np.where(np.arange(len(surveyed)) < self.pilot, half, first)
        yield from self.top_up(surveyed, np.where(self.deep(surveyed), self.most, depths))
        for left in range(ROUNDS - bool(len(surveyed)), 0, -1):
            yield from tally.wait()
            belief.update(1)
            belief.extend(max((sample or len(tally)) - belief.reach, 0))
            members = members[~tally.dropped[members]]
            if not len(members):
                return
            stops = self.stops.within(left)
            self.price, rule, *_ = calibrate(
                stops, belief.prior, self.band, belief.cells(members), _SPARE, self.dearest
            )
            if sample:
                rule = price_rule(stops, belief.weights, self.band, SAMPLE_MARKUP * self.price)
            if step := self.one_ask(members, rule):
                yield step
        yield from tally.wait()
        belief.update(1)


class FixedRoundsPlanner(FixedPlanner):
    """The same verdicts from fewer requests. Under `keep` or a budget, the rounds go to starting prompts."""

    def __init__(self, tally: RolloutCounts, settings: Measuring) -> None:
        super().__init__(tally, settings)
        size = self.matched if settings.keep or settings.budget else ceil(self.matched / ROUNDS)
        if exact := self.rule:

            def rounded(stratum: int, count: int, total: int, squares: int) -> int:
                wanted = exact(stratum, count, total, squares)
                return min(ceil(wanted / size) * size, self.matched) if wanted > count else count

            self.rule = rounded

    def _wanted(self) -> int:
        return 0 if self.tally.reserved else ceil(_WAVE_FACTOR * super()._wanted())
