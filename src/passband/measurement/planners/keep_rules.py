"""Choosing the rule and the prompts that reach `keep` most cheaply, or get the most from a budget."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.measurement.planners.calibration import PricedRule
from passband.measurement.planners.stopping import FixedBaseline, StoppingPoints, solve_stopping
from passband.statistics.grid import in_band_share
from passband.statistics.prior import CountTable, PriorFit
from passband.types import Band

QUOTA_FACTORS = (1, 1.25, np.inf)
"""The quotas are widened by these factors in turn, since the number comes before the mix. 1.25 is a judgement."""
_MOST_DISAGREEMENT = 0.15
"""A judgement. Without a limit, a small pool is held to a precision that it cannot reach, and budget goes unspent."""
_LEAST_WRONG = 0.005
"""The smallest share of wrongly kept prompts that is aimed for. A judgement: no prior is good for less."""


class KeepGoal(NamedTuple):
    keep: float
    """Infinite where only the budget limits the set."""
    budget: float
    """Further rollouts."""
    precision: float
    """The least share of the kept prompts that is truly in the band."""
    quotas: Floats
    """By subject, the most that it may supply."""


class RuleChoice(NamedTuple):
    price: float
    rule: Ints
    taken: Floats
    """By cell, how many of its prompts are needed."""
    promise: Floats
    """By cell; the highest comes first."""
    cost: Floats
    """By cell, the further rollouts expected of one prompt."""
    kept: float
    reached: bool
    """Whether the prompts are expected to supply `keep`."""

    @property
    def ahead(self) -> float:
        """The further rollouts expected in all."""
        return float(self.taken @ self.cost)


def precision_to_match(
    stops: StoppingPoints, prior: PriorFit, band: Band, cells: CountTable, keep: float
) -> float:
    """1 - w (1 - 0.1 / sqrt(w N + 1)) / (1 + d) for N kept, if fixed K keeps a share w wrongly.

    The first margin covers the prior's noise. d is the margin for its models' disagreement on how the prompts
    that look worth keeping so far, those under 2 w likely to be wrong, compare with K's.
    """
    posteriors = [cells.posterior(weights) for weights in (prior.weights, *prior.models)]
    fixed = [FixedBaseline.of(cells.counts @ posterior, band, stops) for posterior in posteriors]
    wrong = np.array([max(1 - model.true / model.kept, _LEAST_WRONG) for model in fixed])
    outside = np.array(posteriors) @ (1 - in_band_share(band))
    ratios = outside @ (cells.counts * cells.mixed * (outside[0] < min(2 * wrong[0], 0.5))) / wrong
    disagreement = min(float(prior.margin(ratios[1:] / ratios[0])), _MOST_DISAGREEMENT) if ratios[0] else 0
    noise = 0.1 / np.sqrt(wrong[0] * min(keep, fixed[0].kept) + 1)
    return float(1 - max(wrong[0] * (1 - noise) / (1 + disagreement), _LEAST_WRONG))


def subject_shares(cells: CountTable, subjects: Ints, prior: Floats, posterior: Floats) -> Floats:
    """Each subject's share of the band, from each cell's chance of being in it before and after its rollouts.

    Strata mix subjects, so each subject's log odds get a shift d, fitted under a N(0, 1/25) prior.
    """
    odds = np.clip([prior, posterior], 1e-9, 1 - 1e-9)
    odds /= 1 - odds
    shift = np.zeros(subjects.max() + 1)
    for _ in range(8):
        before, after = 1 - 1 / (1 + odds * np.exp(shift)[subjects])
        slope = np.bincount(subjects, cells.counts * (after - before)) - 25 * shift
        shift += np.clip(slope / (np.bincount(subjects, cells.counts * (after - before) ** 2) + 25), -1, 1)
    in_band = np.bincount(subjects, cells.counts * after) + 1e-9
    return np.asarray(in_band / in_band.sum())


def _fill(amounts: Floats, limit: Floats | float) -> Floats:
    """The share of each amount that fits under the limit, taking them from left to right."""
    before = np.cumsum(amounts, axis=-1) - amounts
    return np.asarray(np.clip((limit - before) / np.maximum(amounts, 1e-12), 0, 1))


def _take(promise: Floats, kept: Floats, cost: Floats, subjects: Ints, goal: KeepGoal) -> Floats:
    """For each candidate, the share of each cell that is taken: best first, within the quotas and the goal."""
    order = np.argsort(-promise, axis=1, kind="stable")
    kept, cost = (np.take_along_axis(values, order, axis=1) for values in (kept, cost))
    share = np.zeros_like(kept)
    for subject, quota in enumerate(goal.quotas):
        own = subjects[order] == subject
        share += own * _fill(kept * own, quota)
    share *= np.minimum(
        _fill(kept * share, goal.keep), np.where(cost > 0, _fill(cost * share, goal.budget), 1)
    )
    np.put_along_axis(kept, order, share * (kept > 0), axis=1)
    return kept


def choose_rule(
    stops: StoppingPoints,
    weights: Floats,
    band: Band,
    cells: CountTable,
    subjects: Ints,
    final: Flags,
    goal: KeepGoal,
    factors: Sequence[float] = (1,),
) -> RuleChoice:
    """Search over the bar that a prompt must clear and the price of a rollout.

    Among the pairs that are precise enough it takes the cheapest that reaches `keep`; if none does,
    the cheapest of those that find about the most. `final` cells get no more rollouts.
    The quotas are widened by each of the `factors` until `keep` is reached.
    """
    odds = (1 - goal.precision) * np.array([4, 2.9, 2.1, 1.6, 1.2, 0.9])
    bars = np.unique(np.maximum(1 - odds, 0.5))
    scale = np.geomspace(0.002, 0.12, 14) * 16 / stops.matched
    bars, prices = np.repeat(bars, len(scale)), np.outer(1 - bars, scale).ravel()
    at = cells.strata, stops.state[cells.rollouts * ~final, cells.codes * ~final]
    chance = cells.posterior(weights) @ in_band_share(band)
    clears = cells.mixed & (chance > bars[:, None])
    solve = cache(partial(solve_stopping, stops, weights, band, bars, prices))
    for factor in factors:
        widened = goal._replace(quotas=goal.quotas * factor)
        # Before the pool is said to fall short, or a budget left unspent, every prompt gets its chance.
        outlook = solve(bool(np.isfinite(widened.quotas).all()))
        kept, true, cost, value = (values[:, at[0], at[1]] for values in outlook[:4])

        # A prompt that has stopped is judged on its code, which may say more than its state.
        stopped = final | (cost == 0)
        kept, true = np.where(stopped, clears, kept), np.where(stopped, clears * chance, true)
        cost, value = cost * ~stopped, np.where(stopped, clears * (chance - bars[:, None]), value)

        promise = value / np.maximum(kept, 1e-12)
        taken = cells.counts * _take(promise, kept * cells.counts, cost * cells.counts, subjects, widened)
        found, right, spent = ((taken * values).sum(axis=1) for values in (kept, true, cost))
        precise = right >= goal.precision * found - 1e-9
        reached = precise & (found >= goal.keep - 1e-6)
        if reached.any():
            break
    best = reached if reached.any() else precise & (found >= 0.97 * found[precise].max(initial=0))
    index = int(
        np.where(best, spent, np.inf).argmin() if best.any() else (right / found.clip(1e-12)).argmax()
    )
    price, rule, supply = 2 * float(prices[index]), outlook.rule(stops, index), float(found[index])
    return RuleChoice(price, rule, taken[index], promise[index], cost[index], supply, bool(reached.any()))


def choose_all(
    priced: PricedRule,
    stops: StoppingPoints,
    weights: Floats,
    band: Band,
    cells: CountTable,
    final: Flags,
    goal: KeepGoal,
) -> RuleChoice:
    """Every prompt, under the rule that places a whole pool. The least measured come first."""
    at = cells.strata, stops.state[cells.rollouts * ~final, cells.codes * ~final]
    in_band = cells.mixed & (cells.posterior(weights) @ in_band_share(band) > 0.5)
    kept = float(cells.counts @ np.where(final | (priced.cost[at] == 0), in_band, priced.kept[at]))
    cost = np.where(final, 0, priced.cost[at])
    promise = -cells.rollouts.astype(float)
    return RuleChoice(
        priced.price, priced.rule, cells.counts, promise, cost, min(kept, goal.keep), kept >= goal.keep
    )


def prefers_whole(whole: RuleChoice, sought: RuleChoice, goal: KeepGoal) -> bool:
    """A search must reach `keep`, and either be cheaper than placing the whole pool or find more.

    Holding the precision over most of the band would otherwise cost more and keep less than no `keep` at all.
    """
    better = not sought.reached or (whole.reached and whole.ahead < sought.ahead)
    return better and whole.ahead <= goal.budget


def best_kept(chance: Floats, eligible: Flags, subjects: Ints, goal: KeepGoal) -> Flags:
    """The likeliest prompts within the quotas, then beyond them, as far as the goal's precision holds."""
    members = np.flatnonzero(eligible & (chance > 0.5))
    members = members[np.argsort(-chance[members], kind="stable")]
    filled = np.zeros(len(members))
    for subject, quota in enumerate(goal.quotas):
        own = subjects[members] == subject
        filled[own] = np.arange(own.sum()) / quota
    sizes = np.arange(1, min(goal.keep, len(members)) + 1, dtype=int)
    for slack in QUOTA_FACTORS:
        chosen = members[np.argsort(np.maximum(filled, slack), kind="stable")][: len(sizes)]
        # A little leeway, or the last few prompts would take many rounds.
        size = sizes[np.cumsum(1 - chance[chosen]) <= 1.03 * (1 - goal.precision) * sizes].max(initial=0)
        if size == goal.keep:
            break
    kept = np.zeros(len(chance), bool)
    kept[chosen[:size]] = True
    return kept
