"""Measuring under `keep` or a budget: the promising prompts first, and no more of them than it takes."""

from functools import cached_property
from itertools import count, product
from typing import NamedTuple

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
from passband.measurement.planners.stopping import StoppingPoints
from passband.statistics.grid import in_band_share
from passband.statistics.prior import CountTable


class _Pace(NamedTuple):
    """How a search is cut into rounds. benchmarks/rounds.py names the pools that both were tuned on."""

    survey: float
    """Random prompts that are taken to their first stop, for each one that is to be kept."""
    rounds: tuple[int, int]
    """The fewest and the most that are planned after the survey."""
    lanes: int
    """Equal parts of the pool that take turns, so that a server has work while one part's slowest rollouts end."""
    extra: float
    """The most rounds that may follow the planned ones, if those fall short."""


_LIVE = _Pace(survey=1.5, rounds=(4, 8), lanes=OPEN_STEPS, extra=np.inf)
_OFFLINE = _Pace(survey=3, rounds=(3, 3), lanes=1, extra=4)
_ROLLOUTS_PER_ROUND = 2000
"""More rounds save rollouts, but one much smaller than this cannot keep 256 slots busy. A judgement."""
_FEWEST_FOR_LANES = 32
"""Prompts sought. A judgement: a smaller job fills no server, and planning each lane would be most of its CPU time."""
_OVERSHOOT = 1.0
"""The last round aims above `keep` by this times the root of what is missing. A judgement."""
_NEGLIGIBLE_SHARE = 0.01
"""Of the rollouts so far, the least that is worth another round where a budget limits the set. A judgement."""


def _aims(rounds: int) -> list[float]:
    """For each round, the share of the goal that it plans for. The first rounds know least, and three must follow."""
    return [min(1, (done + 1) / (rounds - 3 + 1 / 3)) for done in range(rounds)]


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
    """Surveys some random prompts, then reaches the goal in a few rounds, each of which asks a prompt once.

    Before every step it plans the rest of the job afresh, for the rounds that are left. Long chains of requests
    would leave most of a server idle at the end, so the rules make up for having few with larger ones.
    """

    _goal: KeepGoal | None = None
    """The last step's."""
    _whole = False
    """Whether the last step's plan was to place the whole pool as usual."""
    _met = _reached = False
    """Whether the last plan gives all of `keep`; and whether it gives the goal of the prompts within reach."""
    _ahead = 0.0
    """The further rollouts of the last plan."""
    unsteered: Ints | None = None
    """Once predicted difficulty chooses the prompts: those that were taken before, at random."""

    @cached_property
    def _subjects(self) -> Ints:
        return self.belief.subjects(self.settings.seed)

    @property
    def stops_short(self) -> bool:
        return True

    def _chosen_by(self, members: Ints) -> Ints:
        """Without strata, subjects say too little of difficulty to matter."""
        return self._subjects[members] if len(self.belief.weights) > 1 else super()._chosen_by(members)

    def steps(self) -> Steps:
        tally, belief = self.tally, self.belief
        pace = _OFFLINE if self.settings.offline else _LIVE
        yield from self._survey_for(pace)
        if self.settings.offline:
            yield from tally.wait()
            belief.update()
            belief.extend(len(tally))
        while True:
            yield from self._rounds(pace)
            if belief.reach == len(tally) or self._met or self.room() < self.matched:
                break
            belief.extend(2 * HEAD)
        self.out_of_budget |= self._goal is not None and not self._whole and self._budget_binds()

    def _sought(self) -> float:
        """Roughly how many prompts will be kept. One costs about 1.5 K rollouts on the tuning pools."""
        return min(self.settings.keep or np.inf, self.left() / (1.5 * self.matched))

    def _survey_for(self, pace: _Pace) -> Steps:
        """Teach the prior, unless the rollouts that are already there do."""
        tally, settings = self.tally, self.settings
        first = int(self.stops.counts[1])
        if settings.budget_unit == "tokens" and settings.budget and not tally.paid["rollouts"]:
            # What the budget buys is unknown until some rollouts are in.
            yield from self.top_up(np.arange(self.matched // first), np.full(self.matched // first, first))
            yield from tally.wait()
        size = int(min(self.belief.head, np.ceil(pace.survey * self._sought()))) - tally.measured
        members = np.flatnonzero((tally.rollouts == 0) & ~tally.dropped)[: max(size, 0)]
        if tally.measured and not len(self._plan(1, 1)[0]):
            return
        for lane in range(pace.lanes):
            own = members[members % pace.lanes == lane]
            yield from self.top_up(own, np.full(len(own), first))

    def _rounds(self, pace: _Pace) -> Steps:
        tally = self.tally
        lanes = pace.lanes if self._sought() >= _FEWEST_FOR_LANES else 1
        rounds, most = pace.rounds
        if lanes > 1:
            yield from tally.wait(lanes - 1)
            self._plan(rounds, 1)
            rounds = int(np.clip(self._ahead / _ROLLOUTS_PER_ROUND, rounds, most))
        for (done, aim), lane in product(enumerate(_aims(rounds)), range(lanes)):
            while tally.busy[lane::lanes].any():
                yield None
            members, rule = self._plan(rounds - done, aim)
            if step := self.one_ask(members[members % lanes == lane], rule):
                yield step
            elif aim == 1 and not len(members) and not tally.reserved:
                break
        for done in count():
            yield from tally.wait()
            step = self._further(1) or (None if self._reached else self._further(rounds))
            if not step or done >= pace.extra:
                return
            yield step

    def _further(self, rounds: int) -> Step | None:
        """The first step of a plan for so many more rounds, if it is worth waiting for."""
        step = self.one_ask(*self._plan(rounds, 1))
        if not step or self._reached:
            return step
        if self.settings.keep and rounds == 1:
            return None
        size = (step.limits - self.tally.rollouts[step.members]).sum()
        return (
            None if self.settings.budget and size < _NEGLIGIBLE_SHARE * self.tally.paid["rollouts"] else step
        )

    def _budget_binds(self) -> bool:
        """A search that has tried every prompt, and leaves much of its budget, ran out of promising prompts."""
        tally = self.tally
        if self.settings.budget is None:
            return False
        untried = ((tally.rollouts == 0) & ~tally.dropped).any()
        return self.left() < max(self.most, tally.spent["rollouts"] / 10) or bool(untried and not self._met)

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

    def _plan(self, rounds: int, aim: float) -> tuple[Ints, Ints]:
        """The idle prompts that are needed for this share of the goal in so many rounds, best first, and the rule."""
        tally, belief = self.tally, self.belief
        belief.update()
        if self.unsteered is None and len(belief.weights) > 1:
            self.unsteered = np.flatnonzero((tally.rollouts > 0) | tally.busy)
        self._met = self._whole = self.out_of_budget = False
        self._reached = True
        members = np.flatnonzero(~tally.dropped[: belief.reach])
        nothing = members[:0], np.zeros((1, 1, 1), np.int16)
        if not len(members):
            self._goal = None
            return nothing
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
            return nothing
        factor = aim
        if rounds == 1 and np.isfinite(goal.keep):
            factor += _OVERSHOOT * np.sqrt(goal.keep - len(kept)) / goal.keep
        aimed = goal._replace(keep=goal.keep * factor, quotas=goal.quotas * factor, budget=goal.budget * aim)
        stops = self.stops.within(rounds)
        choice = self._choose(stops, cells, self._subjects[examples], tally.settled[examples], aimed)
        self.expected = tally.spent["rollouts"] + choice.ahead / aim * len(tally) / belief.reach
        self.price, self._ahead = choice.price, choice.ahead
        merged = _interchangeable(cells, choice)
        counts, taken = (np.bincount(merged, values) for values in (cells.counts, choice.taken))
        # In each cell, the prompts that are already running are the first of those taken.
        ranked = np.lexsort((~tally.busy[members], merged[cells.of]))
        cell = merged[cells.of[ranked]]
        rank = np.arange(len(members)) - (np.cumsum(counts) - counts)[cell]
        idle = ~tally.busy[members[ranked]]
        wanted = np.sort(ranked[(rank < taken[cell]) & (choice.cost[cell] > 0) & idle])
        self._reached = bool(choice.reached)
        self._met = self._reached and goal.keep == self.settings.keep
        best_first = np.argsort(-choice.promise[cells.of[wanted]], kind="stable")
        return members[wanted[best_first]], choice.rule

    def _choose(
        self, stops: StoppingPoints, cells: CountTable, subjects: Ints, final: Flags, goal: KeepGoal
    ) -> RuleChoice:
        weights = self.belief.weights
        factors = QUOTA_FACTORS if self.settings.keep else (1,)
        choice = choose_rule(stops, weights, self.band, cells, subjects, final, goal, factors)
        # Placing the whole pool costs at least the first stop of every untried prompt.
        least = stops.counts[1] * (cells.counts @ ((cells.rollouts == 0) & ~final))
        if least > min(goal.budget, choice.ahead if choice.reached else np.inf):
            return choice
        priced = calibrate(stops, self.belief.prior, self.band, cells.unmeasured() if final.any() else cells)
        whole = choose_all(priced, stops, weights, self.band, cells, final, goal)
        self._whole = bool(prefers_whole(whole, choice, goal))
        return whole if self._whole else choice

    def choose(self, chance: Floats, mixed: Flags) -> tuple[Flags, Flags]:
        in_band, kept = super().choose(chance, mixed)
        if self._goal is not None:
            goal = self._goal._replace(precision=0.0) if self._whole else self._goal
            kept = best_kept(chance, in_band, self._subjects, goal)
        return in_band if kept.sum() == self.settings.keep else kept, kept
