"""One rule for every prompt, in random order: K rollouts, or as few as make their verdict certain."""

from functools import lru_cache
from math import ceil

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.measurement.planners.steps import (
    OPEN_STEPS,
    PassRateEstimates,
    Planner,
    RolloutCounts,
    Rule,
    Step,
    Steps,
)
from passband.recipe import Measuring
from passband.records.measuring import Z_90, Estimate, Projection
from passband.statistics.prior import interval_levels
from passband.statistics.reward_sums import UNIT, RewardSums
from passband.types import Band


def curtailed_rule(band: Band, size: int) -> Rule:
    """Stop once no rewards of the remaining rollouts could change the verdict of `size` of them.

    The verdict is "in" if the rewards differ and their total ends from `least` to `most`. Each ask is the fewest
    0s and 1s that could settle it, but at least two, which halves the number of rounds.
    """
    least, most = np.ceil(band.low * size * UNIT - 1e-3), np.floor(band.high * size * UNIT + 1e-3)
    least, most = max(least, 1), min(most, size * UNIT - 1)

    @lru_cache(2**14)
    def rule(stratum: int, count: int, total: int, squares: int) -> int:
        highest = total + (size - count) * UNIT
        rises, falls = max(least - total, 0), max(highest - most, 0)
        to_in = max(ceil(rises / UNIT) + ceil(falls / UNIT), int(count * squares == total * total))
        to_out = min(highest - least, most - total) // UNIT + 1
        needed = int(min(to_in, to_out))
        return min(count + max(needed, 2), size) if needed > 0 else count

    return rule


def jeffreys(successes: Ints | Floats, rollouts: Ints | Floats) -> tuple[Floats, Floats, Floats]:
    """Median and 90% interval of Beta(successes + 1/2, failures + 1/2), for independent rollouts."""
    from scipy.special import betaincinv

    cells, index = np.unique(rollouts + 1j * successes, return_inverse=True)
    n, s = cells.real, cells.imag
    median, low, high = betaincinv(s + 0.5, n - s + 0.5, interval_levels(s / np.maximum(n, 1)))
    return median[index], low[index], high[index]


def _as_binary(sums: RewardSums) -> tuple[Floats, Floats]:
    """The successes and rollouts of 0 or 1 that would tell the mean as precisely: the sums over the dispersion.

    The dispersion is estimated as if one more rollout had been all or nothing, which allows for rewards not yet seen.
    """
    dispersions = (sums.rollouts * sums.dispersions + 1) / (sums.rollouts + 1)
    return sums.totals / UNIT / dispersions, sums.rollouts / dispersions


class FixedPlanner(Planner):
    """Takes the prompts in their seeded order, and cuts `keep` and the budget in that order."""

    def __init__(self, tally: RolloutCounts, settings: Measuring) -> None:
        super().__init__(tally, settings)
        self.method = "fixed" if settings.rollouts else "curtailed"
        self.most = self.matched
        self.rule = None if settings.rollouts else curtailed_rule(self.band, self.matched)
        self.expected = float(min(settings.sample or len(tally), len(tally)) * self.matched)

    def steps(self) -> Steps:
        tally, settings = self.tally, self.settings
        todo = np.flatnonzero(((tally.rollouts == 0) & ~tally.settled & ~tally.dropped)[: settings.sample])
        while len(todo):
            yield from tally.wait(OPEN_STEPS)
            wanted = min(len(todo), self._wanted())
            self._expect(min(len(todo), OPEN_STEPS * wanted) if settings.keep else len(todo))
            size = int(min(wanted, self.step_prompts, self.room() / self.matched))
            if size > 0:
                yield Step(todo[:size], np.full(size, self.matched), self.rule)
                todo = todo[size:]
            elif tally.reserved:
                yield None
            else:
                self.out_of_budget = wanted > 0
                return

    def _expect(self, prompts: int) -> None:
        spent = self.tally.spent["rollouts"]
        self.expected = spent + min(self.left(), sum(self.tally.reserved) + prompts * self.matched)

    def _wanted(self) -> int:
        """How many more prompts to start. Under `keep` it errs low, since an overshoot is paid for."""
        tally, keep = self.tally, self.settings.keep
        if keep is None:
            return len(tally)
        kept, measured = int(self._in_band(tally.sums).sum()), tally.measured
        rate = min(1.0, (kept + 1 + 2 * np.sqrt(kept + 1)) / (measured + 1))
        missing = (keep - kept) / rate - tally.busy.sum()
        return int(np.ceil(missing / 2 if missing > 16 else max(missing, 0)))

    def _in_band(self, sums: RewardSums) -> Flags:
        """Equal rewards are kept only from a fixed number of 0s or 1s, under a band that reaches that far."""
        holds: Flags = self.band.holds(sums.means)
        return holds & (sums.rollouts > 0 if self.rule is None and not self.tally.graded else sums.mixed)

    def kept_so_far(self, sums: RewardSums) -> int:
        kept = np.flatnonzero(self._in_band(sums))
        if self.rule is not None:
            states, prompts = np.unique(np.array(sums.at(kept)), axis=1, return_counts=True)
            settled = [self.rule(0, *state) <= state[0] for state in states.T.tolist()]
            return min(int(prompts @ settled), self.settings.keep or len(kept))
        return min(len(kept), self.settings.keep or len(kept))

    def estimates(self) -> PassRateEstimates:
        tally = self.tally
        in_band = self._in_band(tally.sums)
        p_hat, low, high = jeffreys(*_as_binary(tally.sums))
        means = tally.sums.means
        p_hat = np.where((self.rule is None) | (~tally.mixed & (means % 1 > 0)), means, p_hat)
        p_hat = np.where(in_band, np.clip(p_hat, *self.band), p_hat)
        kept = in_band & (np.cumsum(in_band) <= (self.settings.keep or len(tally)))
        return PassRateEstimates(p_hat, low, high, in_band, kept)

    def projection(self) -> Projection:
        """Sample means scaled to the pool, or to as much of it as `keep` needs, with normal errors."""
        tally = self.tally
        measured = tally.rollouts > 0
        sampled, prompts = int(measured.sum()), int((~tally.dropped).sum())
        found = self._in_band(tally.sums)[measured]
        rate, least, most = (x[0] for x in jeffreys(np.array([found.sum()]), np.array([sampled])))
        rates = np.array([rate, most, max(least, 1e-9)])
        keep = self.settings.keep or prompts
        needed = np.minimum(prompts, keep / rates)

        def total(values: Ints) -> Estimate:
            error = Z_90 * values.std() * np.sqrt(1 / sampled - 1 / prompts)
            value, low, high = needed * np.maximum(values.mean() + error * np.array([0, -1, 1]), 0)
            return Estimate(value=value, low=low, high=high)

        value, high, low = np.minimum(keep, found.sum() + rates * (prompts - sampled))
        return Projection(
            sampled=sampled,
            prompts=prompts,
            rollouts=total(tally.rollouts[measured]),
            tokens=total(tally.tokens[measured]),
            kept=Estimate(value=value, low=low, high=high),
        )
