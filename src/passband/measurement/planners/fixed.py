"""One rule for every prompt, in random order: K rollouts, or as few as make their verdict certain."""

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.measurement.planners.steps import (
    OPEN_STEPS,
    PassRateEstimates,
    Planner,
    RolloutCounts,
    Step,
    Steps,
)
from passband.recipe import Measuring
from passband.records.measuring import Z_90, Estimate, Projection
from passband.statistics.prior import interval_levels
from passband.types import Band


def curtailed_rule(band: Band, size: int) -> Ints:
    """Stop once no outcome of the remaining rollouts could change the verdict of `size` of them.

    The verdict is "in" with at least `a` successes and `b` failures, and "out" with more than
    size - a failures or size - b successes. Each ask is the fewest rollouts that could settle it,
    but at least two, which halves the number of rounds.
    """
    accepted = np.flatnonzero(band.holds(np.arange(1, size) / size)) + 1
    a, b = accepted[0], size - accepted[-1]
    n, s = np.indices((size + 1, size + 1))
    to_in = np.maximum(a - s, 0) + np.maximum(b - (n - s), 0)
    to_out = np.minimum(size - a + 1 - (n - s), size - b + 1 - s)
    needed = np.minimum(to_in, to_out)
    rule: Ints = np.where(needed > 0, np.minimum(n + np.maximum(needed, 2), size), n)
    return rule[None]


def jeffreys(successes: Ints, rollouts: Ints) -> tuple[Floats, Floats, Floats]:
    """Median and 90% interval of Beta(successes + 1/2, failures + 1/2), for independent rollouts."""
    from scipy.special import betaincinv

    cells, index = np.unique(rollouts.astype(np.int64) << 32 | successes, return_inverse=True)
    n, s = cells >> 32, cells & 0xFFFFFFFF
    median, low, high = betaincinv(s + 0.5, n - s + 0.5, interval_levels(s, n))
    return median[index], low[index], high[index]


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
        todo = np.flatnonzero(~tally.settled[: settings.sample])
        while len(todo):
            yield from tally.wait(OPEN_STEPS)
            wanted = min(len(todo), self._wanted())
            self._expect(min(len(todo), OPEN_STEPS * wanted) if settings.keep else len(todo))
            size = int(min(wanted, 8192, self.room() / self.matched))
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
        kept, measured = int(self._in_band(tally.successes, tally.rollouts).sum()), tally.measured
        rate = min(1.0, (kept + 1 + 2 * np.sqrt(kept + 1)) / (measured + 1))
        missing = (keep - kept) / rate - tally.busy.sum()
        return int(np.ceil(missing / 2 if missing > 16 else max(missing, 0)))

    def _in_band(self, successes: Ints, rollouts: Ints) -> Flags:
        holds: Flags = self.band.holds(successes / np.maximum(rollouts, 1))
        return holds & (rollouts > 0 if self.rule is None else (successes > 0) & (successes < rollouts))

    def kept_so_far(self, successes: Ints, rollouts: Ints) -> int:
        kept = self._in_band(successes, rollouts)
        if self.rule is not None:
            kept &= (
                self.rule[0, rollouts.clip(max=self.matched), successes.clip(max=self.matched)] <= rollouts
            )
        return min(int(kept.sum()), self.settings.keep or len(kept))

    def estimates(self) -> PassRateEstimates:
        tally = self.tally
        in_band = self._in_band(tally.successes, tally.rollouts)
        p_hat, low, high = jeffreys(tally.successes, tally.rollouts)
        if self.rule is None:
            p_hat = tally.successes / np.maximum(tally.rollouts, 1)
        p_hat = np.where(in_band, np.clip(p_hat, *self.band), p_hat)
        kept = in_band & (np.cumsum(in_band) <= (self.settings.keep or len(tally)))
        return PassRateEstimates(p_hat, low, high, in_band, kept)

    def projection(self) -> Projection:
        """Sample means scaled to the pool, or to as much of it as `keep` needs, with normal errors."""
        tally = self.tally
        measured = tally.rollouts > 0
        sampled, prompts = int(measured.sum()), int((~tally.dropped).sum())
        found = self._in_band(tally.successes, tally.rollouts)[measured]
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
