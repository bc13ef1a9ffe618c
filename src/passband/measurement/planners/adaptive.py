"""Placing a whole pool with as few rollouts as match the accuracy of a fixed number."""

from collections.abc import Callable

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.measurement.planners.belief import STRATA, Belief
from passband.measurement.planners.calibration import DEAREST, PricedRule, calibrate, price_rule
from passband.measurement.planners.projection import project
from passband.measurement.planners.steps import (
    OPEN_STEPS,
    PassRateEstimates,
    Planner,
    RolloutCounts,
    Rule,
    Step,
    Steps,
)
from passband.measurement.planners.stopping import FixedBaseline, StoppingPoints
from passband.recipe import Measuring
from passband.records.measuring import Projection
from passband.statistics.grid import RATES, in_band_share, quantiles
from passband.statistics.prior import FLAT_PRIOR, UNFITTED, interval_levels
from passband.statistics.refitted_prior import RefittedPrior, refit
from passband.statistics.reward_sums import RewardSums

_STEP_PROMPTS = 4096
"""Prompts in a step beyond the head. A judgement: enough to keep a large server busy."""
_PILOT_SHARE, _PILOT_PROMPTS = 0.03, (48, 256)
"""The share of the pool, and its limits, that goes deeper in the first pass. Twice as many did no better."""
_LARGE_POOL = 3000
"""With more prompts than this, shallow counts make the fit sure of whatever its smooth form gets wrong.
A judgement: the size up to which the other constants were tuned."""
_DEEP_SHARE = 0.02
"""The share of a large pool's head that gets the most rollouts, whatever they show. Only those can place a pile
that all the prior's models misplace. On the tuning pools twice as many did no better, and less depth did worse."""
_SECOND_PASS_MARKUP, SAMPLE_MARKUP = 1.25, 2
"""Factors on the price, so that the last pass, or the full build, is likely to want every rollout. Judgements."""
_DEAREST_AFTER_IMPORTS = 0.8
"""The highest price, times K^1.5, where most prompts start from a few imported rollouts. A prior fitted to so many
shallow counts is surer than it should be, and a high price would buy nothing that corrects it. Of 0.8 and 1.3, it
misplaced fewer on simulated pools whose text tells much."""
_MAKE_UP_ROUNDS = 3
"""A judgement: each round leaves most of the server idle."""


def _following(table: Ints, code: Callable[[int, int, int], int]) -> Rule:
    return lambda stratum, count, total, squares: int(table.item(stratum, count, code(count, total, squares)))


class AdaptivePlanner(Planner):
    """Goes over the head of the pool three times, each time under a better prior, and over the rest once.

    The first two passes buy only rollouts that the last is nearly sure to want. So the prior is
    learned at almost no cost, and even the first prompt is finished under all that the others taught.
    They are also shallow: no step waits for the long chains of asks, which all lie in the last pass.
    """

    method = "adaptive"

    def __init__(self, tally: RolloutCounts, settings: Measuring, belief: Belief) -> None:
        super().__init__(tally, settings)
        self.belief = belief
        self.most = self.stops.most
        self.price: float | None = None
        self.pilot = int(np.ceil(np.clip(_PILOT_SHARE * len(tally), *_PILOT_PROMPTS)))
        self.expected = min(self.left(), min(settings.sample or len(tally), len(tally)) * self.matched / 2)

    @property
    def dearest(self) -> float:
        """The highest price of a rollout that a rule may have."""
        stop = self.tally.imported.stop if self.tally.imported else np.zeros(1)
        shallow = ((stop > 0) & (stop < self.matched / 2)).mean() > 0.5
        return _DEAREST_AFTER_IMPORTS / self.matched**1.5 if shallow else DEAREST

    @property
    def stops_short(self) -> bool:
        """Whether it may end before the whole pool is placed."""
        return bool(self.settings.sample)

    def deep(self, members: Ints) -> Flags:
        """Which members are in the random sample that is followed to the end. It comes after the pilot."""
        size = min(self.belief.head, self.settings.sample or self.belief.head)
        count = int(_DEEP_SHARE * size) if size > _LARGE_POOL else 0
        return (members >= self.pilot) & (members < self.pilot + count)

    def head_start(self, imported: Ints) -> Ints:
        """Up to a count at which the rules can stop."""
        return self.stops.floor(imported)

    @property
    def stops(self) -> StoppingPoints:
        return self.belief.stops

    def steps(self) -> Steps:
        tally, belief, sample = self.tally, self.belief, self.settings.sample
        end = min(sample or len(tally), len(tally))
        head = np.flatnonzero(~tally.settled[: min(belief.head, end)])
        yield from self._survey(head)
        parts = np.array_split(head, OPEN_STEPS) if len(head) else []
        for part in parts:
            yield from tally.wait(0 if sample and part is parts[0] else OPEN_STEPS)
            price = (SAMPLE_MARKUP if sample else _SECOND_PASS_MARKUP) * self._calibrated(head).price
            rule = price_rule(self.stops, belief.weights, self.band, price)
            yield from self._visit(part, rule, self.matched / 2)
        for part in parts:
            yield from tally.wait(OPEN_STEPS - 1)
            price, rule, *_ = self._calibrated(head)
            if sample:
                rule = price_rule(self.stops, belief.weights, self.band, SAMPLE_MARKUP * price)
            yield from self._visit(part, rule, self.most, closing=belief.reach >= end)
        while belief.reach < end:
            yield from tally.wait(OPEN_STEPS)
            start = belief.reach
            belief.extend(_STEP_PROMPTS)
            block = start + np.flatnonzero(~tally.settled[start : min(belief.reach, end)])
            if len(block):
                yield from self._visit(block, self._calibrated(block).rule, self.most)
        yield from tally.wait()
        belief.update(1)
        if len(head) == len(tally) and not sample and not tally.dropped.all():
            yield from self._make_up(head)

    def _make_up(self, head: Ints) -> Steps:
        """If the final prior shows that the rule fell short of K, buy the difference, a round at a time."""
        tally = self.tally
        for _ in range(_MAKE_UP_ROUNDS):
            price, rule = self.price, self._calibrated(head).rule
            self.price = price  # The recorded price is the last pass's.
            if not (step := self.one_ask(head, rule)):
                return
            yield step
            yield from tally.wait()
            self.belief.update(1)

    def _survey(self, head: Ints) -> Steps:
        """The first stop for everyone. A few go deeper under a flat prior, to show the pool's shape."""
        rule = price_rule(self.stops, FLAT_PRIOR, self.band, 0.5 / self.matched**1.5)
        yield from self._visit(head[head < self.pilot], rule.repeat(STRATA, axis=0), self.matched / 2)
        if (deep := self.deep(head)).any():
            yield from self._visit(head[deep], None, self.most)
        for part in np.array_split(head[(head >= self.pilot) & ~deep], OPEN_STEPS + 1):
            yield from self._visit(part, None, self.stops.counts[1])

    def _calibrated(self, members: Ints) -> PricedRule:
        """The rule for these prompts, under the prior as it is now."""
        tally, belief = self.tally, self.belief
        belief.update()
        dropped = tally.dropped[: min(belief.head, self.settings.sample or belief.head)]
        cells = belief.cells(np.flatnonzero(~dropped | dropped.all()))
        # Prompts that will not be asked again can neither lend accuracy nor make up for it.
        if tally.settled.any() or belief.reach > belief.head:
            cells = cells.unmeasured()
        priced = calibrate(self.stops, belief.prior, self.band, cells, dearest=self.dearest)
        self.price = priced.price
        waiting = tally.busy.copy()
        waiting[members] = True
        unscored = np.count_nonzero(~tally.settled[belief.reach : self.settings.sample])
        states = self.stops.state[tally.rollouts[waiting], self._codes(np.flatnonzero(waiting))]
        further = priced.cost[belief.strata[waiting], states].sum() + unscored * priced.cost[:, 0].mean()
        self.expected = tally.spent["rollouts"] + min(self.left(), float(further))
        return priced

    def _codes(self, members: Ints) -> Ints:
        return self.stops.rewards.codes(self.tally.sums.at(members))

    def _wanted(self, rule: Ints, members: Ints) -> Ints:
        return rule[self.belief.strata[members], self.tally.rollouts[members], self._codes(members)]

    def _visit(self, members: Ints, rule: Ints | None, depth: float, closing: bool = False) -> Steps:
        """One step over the members, or as many as a tight budget makes it take."""
        while self.tally.busy[members].any():
            yield None
        while True:
            ample = self.room() >= (self.most - self.tally.rollouts[members]).sum()
            if not ample:
                yield from self.tally.wait()
            step = self.step(members, rule, depth, closing)
            if step:
                yield step
            if ample or not step:
                return

    def step(self, members: Ints, rule: Ints | None, depth: float, closing: bool = False) -> Step | None:
        """A step for the members that the rule wants more of, cut so that its worst case fits the budget."""
        tally, limit = self.tally, int(self.stops.floor(depth))
        members = members[~tally.dropped[members]]
        strata, rollouts = self.belief.strata[members], tally.rollouts[members]
        wanted = np.full(len(members), limit)
        if rule is not None:
            wanted = np.minimum(wanted, self._wanted(rule, members))
        going, room = np.flatnonzero(wanted > rollouts), self.room()
        limits: Ints = np.full(len(going), limit)
        if (limit - rollouts[going]).sum() > room:
            costs = np.cumsum((wanted - rollouts)[going])
            self.out_of_budget |= bool(len(going) and costs[0] > room and not tally.reserved)
            going = going[costs <= room]
            spare = max(0.0, room / 2 - costs.max(initial=0)) // max(len(going), 1)
            limits = np.minimum(self.stops.floor(wanted[going] + int(spare)), limit)
        follow = None if rule is None else _following(rule, self.stops.rewards.code)
        return Step(members[going], limits, follow, strata[going], closing) if len(going) else None

    def one_ask(self, members: Ints, rule: Ints) -> Step | None:
        """A step that makes only the rule's next request of each member."""
        step = self.step(members, rule, self.most) if len(members) else None
        return step and Step(step.members, self._wanted(rule, step.members))

    def choose(self, chance: Floats, mixed: Flags) -> tuple[Flags, Flags]:
        """Given each prompt's chance of being in the band: those that count as in it, and those kept."""
        in_band = mixed & (chance > 0.5)
        ranks = np.argsort(np.argsort(-chance * in_band, kind="stable"))
        return in_band, in_band & (ranks < (self.settings.keep or len(ranks)))

    def kept_so_far(self, sums: RewardSums) -> int:
        cells, weights = self.belief.cells(slice(None), sums=sums), self.belief.weights
        # Nothing is fitted during the survey, and a flat prior flatters a hard pool.
        if self.belief.prior is UNFITTED:
            weights = self.belief.fit(cells).weights
        chance = (cells.posterior(weights) @ in_band_share(self.band))[cells.of]
        return int(self.choose(chance, sums.mixed)[1].sum())

    def _chosen_by(self, members: Ints) -> Ints:
        """Labels that, beside their strata, decided which of these prompts were measured."""
        return np.zeros(len(members), np.int8)

    def refitted(self, members: Ints, weights: Floats | None = None) -> RefittedPrior:
        """For these prompts, starting from the belief's weights unless others are given."""
        labels = self._chosen_by(members)
        cells = self.belief.cells(members, labels)
        by_cell = np.empty(len(cells.counts), np.int64)
        by_cell[cells.of] = labels
        return refit(cells, self.belief.weights if weights is None else weights, by_cell)

    def estimates(self) -> PassRateEstimates:
        """Posterior medians and intervals, which the stopping rule does not bias."""
        self.belief.update(np.inf)  # A top-up may have earned the first partial credit.
        weights, measured = self.belief.weights, self.tally.rollouts > 0
        if measured[self.belief.reach :].any():
            self.belief.extend(len(measured))
        cells = self.belief.cells(slice(None))
        posterior, mean_rewards = cells.posterior(weights), cells.mean_rewards(weights)
        levels = interval_levels(cells.means)
        p_hat, low, high = (quantiles(mean_rewards, level)[cells.of] for level in levels)
        if self.stops_short and measured.any():
            prior = self.refitted(np.flatnonzero(measured))
            own, ends = prior.cells.mean_rewards(prior.cautious), interval_levels(prior.cells.means)[1:]
            low[measured], high[measured] = (quantiles(own, level)[prior.cells.of] for level in ends)
        varying, mixed, means = cells.varying(weights), self.tally.mixed, self.tally.sums.means
        chance = (varying @ in_band_share(self.band))[cells.of]
        in_band, kept = self.choose(chance, mixed)
        p_hat = np.where(~mixed & (means % 1 > 0), means, p_hat)
        p_hat = np.where(in_band, np.clip(p_hat, *self.band), p_hat)
        found = PassRateEstimates(p_hat, np.minimum(low, p_hat), np.maximum(high, p_hat), in_band, kept)
        if measured.any():
            mass = np.bincount(cells.of, measured) @ posterior / measured.sum()
            constant = np.bincount(cells.of, measured) @ (posterior - varying) @ in_band_share(self.band)
            fixed = FixedBaseline.of(mass, self.band, self.stops).misplaced - constant / measured.sum()
            # Prompts beyond the belief's reach have no stratum yet. Those within it are a random sample.
            known = measured | (~self.tally.dropped & (np.arange(len(measured)) < self.belief.reach))
            pool = np.bincount(cells.of, known) @ mean_rewards / known.sum()
            tenths = np.bincount((RATES * 10).astype(int), pool)
            found.notes = {
                "price": self.price and float(f"{self.price:.3g}"),
                "misplaced": round(float(np.abs(in_band - chance)[measured].mean()), 4),
                "misplaced_fixed": round(float(fixed), 4),
                "precision": round(float(chance[kept].mean()), 4) if kept.any() else None,
                "trust": self.belief.trust,
                "distribution": tenths.round(4).tolist(),
            }
        return found

    def projection(self) -> Projection:
        return project(self.belief, self.tally, self.stops, self.settings)
