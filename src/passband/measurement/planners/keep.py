"""Measuring under `keep` or a budget: the promising prompts first, and no more of them than it takes."""

from functools import cached_property

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.measurement.planners.adaptive import AdaptivePlanner
from passband.measurement.planners.belief import HEAD
from passband.measurement.planners.calibration import calibrate
from passband.measurement.planners.keep_rules import (
    QUOTA_FACTORS,
    KeepGoal,
    RuleChoice,
    best_kept,
    choose_all,
    choose_rule,
    precision_to_match,
    prefers_whole,
    subject_shares,
)
from passband.measurement.planners.steps import OPEN_STEPS, Step, Steps
from passband.statistics.grid import in_band_share
from passband.statistics.prior import CountTable

_STEP_SHARE = 0.06
"""The most of the whole job that one step does. A judgement: larger ones fill a server, but learn later."""
_FOLLOWED_SHARE = 0.1
"""Of the rollouts so far, the least that lies beyond the first stop. First stops alone cannot tell prompts in the
band from piles beside it, and the survey would run on through the pool. 0.25 did about as well."""


def _interchangeable(cells: CountTable, choice: RuleChoice) -> Ints:
    """For each cell, the first whose prompts may be taken in its place.

    A plan that the budget cuts short would take a stratum's untried prompts one subject after another, and so
    might never see the rest of the pool. They are equally promising, so they are taken at random.
    """
    merged = np.arange(len(cells.counts))
    if not choice.reached:
        untried = np.flatnonzero((cells.rollouts == 0) & (choice.cost > 0))
        _, first, of = np.unique(cells.strata[untried], return_index=True, return_inverse=True)
        merged[untried] = untried[first[of]]
    return merged


class KeepPlanner(AdaptivePlanner):
    """Plans the rest of the job afresh before each step, and does a small part of that plan.

    Until half the work is done, a step takes random prompts of the plan to their first stop, which
    teaches the prior at no extra cost. After that it follows the most promising to their end.
    """

    _goal: KeepGoal | None = None
    """The last step's."""
    _whole = False
    """Whether the last step's plan was to place the whole pool as usual."""
    _met = False
    unsteered: Ints | None = None
    """Once predicted difficulty chooses the prompts: those that were taken before, at random."""

    @cached_property
    def _subjects(self) -> Ints:
        return self.belief.subjects(self.settings.seed)

    def steps(self) -> Steps:
        tally, belief = self.tally, self.belief
        while True:
            yield from tally.wait(OPEN_STEPS - 1)
            belief.update()
            if self.unsteered is None and len(belief.weights) > 1:
                self.unsteered = np.flatnonzero((tally.rollouts > 0) | tally.busy)
            self._met = self._whole = self.out_of_budget = False
            if step := self._next_step():
                yield step
            elif belief.reach < len(tally) and not self._met and self.room() >= self.matched:
                belief.extend(2 * HEAD)
            elif tally.reserved:
                yield None
            else:
                self.out_of_budget |= self._goal is not None and not self._whole and self._budget_binds()
                return

    def _budget_binds(self) -> bool:
        """A search that has tried every prompt, and leaves much of its budget, ran out of promising prompts."""
        tally, settings = self.tally, self.settings
        if settings.budget is None:
            return False
        untried = ((tally.rollouts == 0) & ~tally.dropped).any()
        return self.left() < max(self.most, tally.spent["rollouts"] / 10) or bool(
            untried and not settings.keep
        )

    def _set_goal(self, cells: CountTable, subjects: Ints, posterior: Floats) -> KeepGoal:
        """A pool beyond the head is taken in parts, and each part that joins brings its share of the goal."""
        prompts, share = cells.counts.sum(), self.belief.reach / len(self.tally)
        keep, budget, spent = self.settings.keep or np.inf, self.left(), self.tally.spent["rollouts"]
        if share < 1:
            keep = min(keep, np.ceil(max(keep * share, prompts / 50)))
            budget = min(budget, max((budget + spent) * share, prompts / 2) - spent)
        most = min(keep, (budget + spent) / self.matched)
        precision = precision_to_match(self.stops, self.belief.prior, self.band, cells, most)
        within = in_band_share(self.band)
        shares = subject_shares(
            cells, subjects, (self.belief.weights @ within)[cells.strata], posterior @ within
        )
        return KeepGoal(keep, max(budget, 0), precision, keep * shares + 0.5)

    def _next_step(self) -> Step | None:
        tally, belief = self.tally, self.belief
        members = np.flatnonzero(~tally.dropped[: belief.reach])
        if not len(members):
            self._goal = None
            return None
        cells = belief.cells(members, self._subjects[members], tally.settled[members])
        examples = np.empty(len(cells.counts), np.int64)
        examples[cells.of] = members
        posterior = cells.posterior(belief.weights)
        self._goal = goal = self._set_goal(cells, self._subjects[examples], posterior)

        chance = (posterior @ in_band_share(self.band))[cells.of]
        kept = members[best_kept(chance, tally.mixed[members], self._subjects[members], goal)]
        by_subject = np.bincount(self._subjects[kept], minlength=len(goal.quotas))
        if len(kept) == goal.keep and (by_subject <= goal.quotas + 1).all():
            self._met = goal.keep == self.settings.keep
            return None
        choice = self._choose(cells, self._subjects[examples], tally.settled[examples], goal)
        self.price = choice.price
        merged = _interchangeable(cells, choice)
        counts, taken = (np.bincount(merged, values) for values in (cells.counts, choice.taken))
        # In each cell, the prompts that are already running are the first of those taken.
        ranked = np.lexsort((~tally.busy[members], merged[cells.of]))
        cell = merged[cells.of[ranked]]
        rank = np.arange(len(members)) - (np.cumsum(counts) - counts)[cell]
        idle = ~tally.busy[members[ranked]]
        wanted = np.sort(ranked[(rank < taken[cell]) & (choice.cost[cell] > 0) & idle])
        self._met = choice.reached and goal.keep == self.settings.keep
        return self._part_of(choice, members[wanted], cells.of[wanted])

    def _choose(self, cells: CountTable, subjects: Ints, final: Flags, goal: KeepGoal) -> RuleChoice:
        stops, weights = self.stops, self.belief.weights
        for slack in QUOTA_FACTORS:
            choice = choose_rule(
                stops, weights, self.band, cells, subjects, final, goal._replace(quotas=goal.quotas * slack)
            )
            if choice.reached or self.settings.keep is None:
                break
        priced = calibrate(stops, self.belief.prior, self.band, cells.unmeasured())
        whole = choose_all(priced, stops, weights, self.band, cells, final, goal)
        self._whole = prefers_whole(whole, choice, goal)
        return whole if self._whole else choice

    def _part_of(self, choice: RuleChoice, wanted: Ints, cells: Ints) -> Step | None:
        spent, ahead = self.tally.spent["rollouts"], choice.ahead
        self.expected = spent + ahead * len(self.tally) / self.belief.reach
        fresh = np.flatnonzero(self.tally.rollouts[wanted] == 0)
        followed = spent - self.stops.counts[1] * self.tally.measured
        surveying = spent < ahead and len(fresh) > 0 and followed >= _FOLLOWED_SHARE * spent
        order = fresh if surveying else np.argsort(-choice.promise[cells], kind="stable")
        costs = np.full(len(order), self.stops.counts[1]) if surveying else choice.cost[cells[order]]
        work = max(4 * self.matched, min(_STEP_SHARE * (spent + ahead), max(spent, (spent + ahead) / 40)))
        size = int(np.searchsorted(np.cumsum(costs), work)) + 1
        return self.step(wanted[order[:size]], choice.rule, self.stops.counts[1] if surveying else self.most)

    def choose(self, chance: Floats, mixed: Flags) -> tuple[Flags, Flags]:
        in_band, kept = super().choose(chance, mixed)
        if self._goal is not None:
            goal = self._goal._replace(precision=0.0) if self._whole else self._goal
            kept = best_kept(chance, in_band, self._subjects, goal)
        return in_band if kept.sum() == self.settings.keep else kept, kept
