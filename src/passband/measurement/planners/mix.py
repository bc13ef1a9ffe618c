"""Holding each domain's share of the set: one planner for each domain, and the quotas that they work to."""

import copy
import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from passband._support.arrays import Ints
from passband.measurement.planners.mix_results import DomainResult, combined, projected, set_size
from passband.measurement.planners.steps import PassRateEstimates, Planner, RolloutCounts, Steps
from passband.measurement.planners.unfinished import Unfinished, unfinished
from passband.recipe import Measuring
from passband.recipe.mixing import quotas_of, shares_of
from passband.records.measuring import Projection
from passband.statistics.reward_sums import RewardSums

# These are judgements.
_PRESUMED_SHARE, _PRESUMED_PROMPTS = 1 / 8, 32
"""What a domain is counted on for until it has been measured: this share of its prompts, or so many if
that is under a third of them."""
_GROWTH_BETWEEN_ESTIMATES = 1.2
_FIRST_INSTALMENT, _LAST_INSTALMENT = 1 / 3, 1 / 10
"""Shares of a budget. Those in between are half of what is left."""


def _part(tally: RolloutCounts, span: slice) -> RolloutCounts:
    """A tally that shares these prompts' counts with the whole, and has its own spending."""
    part = copy.copy(tally)
    for name, values in vars(tally).items():
        if isinstance(values, np.ndarray):
            setattr(part, name, values[span])
        elif isinstance(values, tuple):
            setattr(part, name, type(values)(*(each[span] for each in values)))
    part.spent, part.reserved, part.levels = dict(tally.spent), deque(), tally.levels.copy()
    return part


def sample_of(mix: Mapping[str, float], sample: int, domain: str) -> int:
    """A domain's part of a sample."""
    return max(quotas_of(mix, sample)[domain], int(mix[domain] > 0))


class _Domain:
    """A domain's planner, and how far it has come."""

    def __init__(self, name: str, share: float, span: slice, planner: Planner) -> None:
        self.name, self.share, self.span, self.planner, self.tally = name, share, span, planner, planner.tally
        self.steps: Steps | None = None
        """None while it is at rest."""
        self.waiting = self.exhausted = self.cut_short = False
        self.goal = self.found = 0
        """What its planner last aimed for, and would keep."""
        self.supply = math.ceil(
            max(_PRESUMED_SHARE * len(self.tally), min(len(self.tally) / 3, _PRESUMED_PROMPTS))
        )
        """How many in-band prompts it can be counted on for."""
        self._estimated_at = self._started_at = 0

    def start(self) -> None:
        self.planner.out_of_budget = self.cut_short = False
        self.steps, self._started_at = self.planner.steps(), self.tally.spent["rollouts"]

    def set(self, **settings: int | None) -> None:
        self.planner.settings = self.planner.settings.model_copy(update=settings)

    def estimate(self) -> None:
        """The supply is the low end of its 90% range, since other domains are paid for on the strength of it."""
        tally, spent = self.tally, self.tally.spent["rollouts"]
        if self.steps and spent <= _GROWTH_BETWEEN_ESTIMATES * self._estimated_at:
            return
        self._estimated_at, found = spent, self.planner.estimates()
        self.found, usable = int(found.kept.sum()), int((~tally.dropped).sum())
        if self.steps is None and self.found < self.goal:
            untried = tally.measured < usable
            if self.planner.settings.budget is None:
                # A planner may allow itself only so many rounds. The domain has run out once it stops trying.
                self.cut_short = untried and spent > self._started_at
                self.exhausted = not self.cut_short
            else:
                self.exhausted = not (untried or self.planner.out_of_budget)
        if self.exhausted:
            self.supply = self.found
        elif tally.measured:
            shares = unfinished(self.planner, found).shares
            share = shares.inside.low if shares else found.in_band.sum() / tally.measured
            self.supply = max(int(share * usable), self.found + 1)


class MixPlanner(Planner):
    """Runs the domains side by side. Each learns its own prior, and is sought at the usual precision.

    A domain's goal is its share of `keep`, or of the largest set that the other domains can supply. So the scarcest
    is measured to its end, and the others only as far as they can be used. Each domain's prompts lie together in the
    measuring order.
    """

    def __init__(
        self, tally: RolloutCounts, settings: Measuring, mix: Mapping[str, float], sizes: Mapping[str, int],
        planner_for: Callable[[slice, RolloutCounts, Measuring], Planner], most: int,
    ) -> None:  # fmt: skip
        super().__init__(tally, settings)
        self.most, self._shares = most, shares_of(mix)
        self._quotas = quotas_of(mix, settings.keep) if settings.keep else {}
        self._domains: list[_Domain] = []
        start = 0
        for name, size in sizes.items():
            span, share = slice(start, start + size), self._shares[name]
            sample = settings.sample and sample_of(mix, settings.sample, name)
            own = settings.model_copy(update={"keep": None, "sample": sample})
            self._domains.append(_Domain(name, share, span, planner_for(span, _part(tally, span), own)))
            start += size
        self._wanted = [domain for domain in self._domains if domain.share]
        methods = [domain.planner.method for domain in self._wanted]
        self.method = "adaptive" if "adaptive" in methods else methods[0]
        self._expect()

    def steps(self) -> Steps:
        for domain in self._domains:
            tally = domain.tally
            tally.spent.update(rollouts=int(tally.rollouts.sum()), tokens=int(tally.tokens.sum()))
            tally.levels += self.tally.levels
        if self.settings.sample:
            for domain in self._wanted:
                domain.set(budget=self.settings.budget and int(self.settings.budget * domain.share))
                domain.start()
            yield from self._run()
        elif self.settings.budget:
            yield from self._in_instalments(self.settings.budget)
        else:
            yield from self._run()

    def _goal(self, domain: _Domain) -> int:
        if not domain.share:
            return 0
        sizes = (
            other.supply / other.share
            for other in self._wanted
            if other is not domain and other.supply < self._quotas.get(other.name, math.inf)
        )
        size = min(sizes, default=self.settings.keep or len(domain.tally) / domain.share)
        return min(math.ceil(round(domain.share * size, 6)), self._quotas.get(domain.name, len(self.tally)))

    def _run(self) -> Steps:
        """Until every domain has met its goal or can do no more. The steps close in the order that they opened."""
        owners: deque[_Domain] = deque()
        while True:
            rested = False
            for domain in self._wanted:
                if domain.waiting or not self._resume(domain):
                    continue
                for step in domain.steps or ():
                    if step is None:
                        domain.waiting = True
                        break
                    yield replace(step, members=step.members + domain.span.start)
                    domain.tally.reserved.append(self.tally.reserved[-1])
                    owners.append(domain)
                else:
                    domain.waiting = bool(domain.tally.reserved)
                    if not domain.waiting:
                        domain.steps, rested = None, True
                        domain.estimate()
            self._expect()
            if rested:
                continue
            if not owners:
                return
            before, levels = dict(self.tally.spent), self.tally.levels.copy()
            yield None
            owner = owners.popleft()
            owner.tally.reserved.popleft()
            owner.tally.levels += self.tally.levels - levels
            for unit, spent in self.tally.spent.items():
                owner.tally.spent[unit] += spent - before[unit]
            owner.waiting = False
            if not self.settings.sample:
                owner.estimate()

    def _resume(self, domain: _Domain) -> bool:
        """Give a domain its latest goal. One at rest starts again only if it met a lower one, or was cut short."""
        if not self.settings.sample:
            goal = self._goal(domain)
            if domain.steps is None and (domain.cut_short or domain.goal <= domain.found < goal):
                domain.start()
            if domain.steps:
                domain.goal = max(goal, 1)
                domain.set(keep=domain.goal)
        return domain.steps is not None

    def _in_instalments(self, budget: int) -> Steps:
        """What a kept prompt costs in each domain is learned on the way, so the budget is shared out in parts."""
        unit, part = self.settings.budget_unit, _FIRST_INSTALMENT
        while (left := budget - self.tally.paid[unit]) > 0:
            before = self.tally.spent["rollouts"]
            last = part == 1 or left < _LAST_INSTALMENT * budget
            for domain, amount in zip(
                self._wanted, self._shared_out(left if last else part * left), strict=True
            ):
                domain.set(budget=domain.tally.paid[unit] + amount)
                if amount and domain.found < domain.goal and not domain.exhausted:
                    domain.start()
            yield from self._run()
            idle = self.tally.spent["rollouts"] == before
            # Offline, each instalment takes several batch jobs, so there are two.
            if not self._unmet() or (last and (idle or self.settings.offline)):
                break
            part = 1 if idle or self.settings.offline else 1 / 2
        self.out_of_budget = self._unmet()

    def _unmet(self) -> bool:
        return any(not domain.exhausted and domain.found < self._goal(domain) for domain in self._wanted)

    def _shared_out(self, amount: float) -> list[int]:
        """In proportion to c (s T - f), for a domain with share s that has found f at a cost of c each.

        T is the size of set that the amount is expected to buy, or at which every goal is met.
        """
        wanted, unit = self._wanted, self.settings.budget_unit
        shares, found = np.array([(domain.share, domain.found) for domain in wanted]).T
        goals = np.array([domain.found if domain.exhausted else self._goal(domain) for domain in wanted])
        spent = np.array([domain.tally.spent[unit] for domain in wanted])
        # One more prompt at the mean cost keeps a domain that has found nothing from looking free, or hopeless.
        costs = (spent + (spent.sum() + 1) / (found.sum() + len(wanted))) / (found + 1)
        sizes = np.geomspace(1, (goals / shares).max() + 1, 512)
        needs = costs * np.maximum(np.minimum(np.outer(sizes, shares), goals) - found, 0)
        need = needs[min(np.searchsorted(needs.sum(axis=1), amount), len(sizes) - 1)]
        return [int(part) for part in amount * need / (need.sum() or 1)]

    def head_start(self, imported: Ints) -> Ints:
        return np.concatenate([domain.planner.head_start(imported[domain.span]) for domain in self._domains])

    def _expect(self) -> None:
        self.expected = sum(domain.planner.expected for domain in self._wanted)

    def kept_so_far(self, sums: RewardSums) -> int:
        found = {
            domain.name: domain.planner.kept_so_far(sums.at(domain.span))
            if sums.rollouts[domain.span].any()
            else 0
            for domain in self._wanted
        }
        return set_size(self._shares, found, self.settings.keep)

    def _results(self) -> list[DomainResult]:
        return [
            DomainResult(d.name, d.share, d.planner, d.planner.estimates(), d.exhausted, self._goal(d))
            for d in self._domains
        ]

    def conclusions(self) -> tuple[PassRateEstimates, Unfinished]:
        return combined(self._results(), self.settings)

    def estimates(self) -> PassRateEstimates:
        return self.conclusions()[0]

    def projection(self) -> Projection:
        return projected(
            {domain.name: domain.planner for domain in self._wanted}, self._shares, self.settings
        )
