"""What the full build will cost and keep, from a random sample of the pool."""

import numpy as np

from passband.measurement.planners.belief import Belief
from passband.measurement.planners.calibration import calibrate
from passband.measurement.planners.keep_rules import (
    KeepGoal,
    choose_all,
    choose_rule,
    precision_to_match,
    prefers_whole,
)
from passband.measurement.planners.steps import RolloutCounts
from passband.measurement.planners.stopping import StoppingPoints
from passband.recipe import Measuring
from passband.records.measuring import Z_90, Estimate, Projection
from passband.statistics.prior import CountTable, PriorFit
from passband.types import Band

_BOOTSTRAP_DRAWS = 24
"""Each refits the prior. A judgement: 24 give the spread to within about 15%."""
_UNSEEN_LOG_SPREAD = 0.12
"""The standard deviation, in logs, of what a sample cannot show: how much the whole pool's text
will save, and what learning as it goes will cost. A judgement."""


def _forecast(
    stops: StoppingPoints, prior: PriorFit, pool: CountTable, settings: Measuring, budget: float
) -> tuple[float, float]:
    """The rollouts and the kept prompts that the rule for this prior gives, for prompts not yet measured."""
    band, weights = Band(*settings.band), prior.weights
    keep, nobody = settings.keep or np.inf, np.zeros(len(pool.counts), bool)
    goal = KeepGoal(keep, budget, precision_to_match(stops, prior, band, pool, keep), np.array([np.inf]))
    priced = calibrate(stops, prior, band, pool)
    whole = choose_all(priced, stops, weights, band, pool, nobody, goal)
    if settings.keep or whole.ahead > budget:
        sought = choose_rule(stops, weights, band, pool, nobody.astype(int), nobody, goal)
        if not prefers_whole(whole, sought, goal):
            return sought.ahead, sought.kept
    return whole.ahead, whole.kept


def project(belief: Belief, tally: RolloutCounts, stops: StoppingPoints, settings: Measuring) -> Projection:
    """Solve for the full build's rule under the sample's prior, and again under bootstrapped priors.

    The range is 1.645 standard deviations of the logs. Tokens are rollouts times the sample's mean length.
    """
    measured = np.flatnonzero(tally.rollouts)
    prompts = int((~tally.dropped).sum())
    sample, pool = belief.cells(measured), belief.cells(slice(belief.head)).unmeasured()
    pool = pool._replace(counts=pool.counts * prompts / belief.head)
    counts, lengths = tally.rollouts[measured], tally.tokens[measured]
    confirming = np.maximum((settings.confirm or 0) - stops.matched / 4, 0) * tally.unsolved[measured]
    rng, draws = np.random.default_rng(abs(settings.seed)), []
    for draw in range(_BOOTSTRAP_DRAWS + 1):
        shares = rng.exponential(size=len(measured)) if draw else np.ones(len(measured))
        prior = belief.fit(sample._replace(counts=np.bincount(sample.of, shares).astype(float)))
        length = max(float(shares @ lengths / (shares @ counts)), 1e-9)
        budget = (settings.budget or np.inf) / (length if settings.budget_unit == "tokens" else 1)
        cost, found = _forecast(stops, prior, pool, settings, budget)
        share_measured = min(1.0, cost / prompts / (stops.matched / 4))
        cost = min(budget, cost + share_measured * prompts * np.average(confirming, weights=shares))
        draws.append([cost, cost * length, found, budget, budget * length, settings.keep or prompts])
    values, caps = np.split(np.array(draws[0]), 2)
    spread = np.log1p(np.array(draws)[1:, :3]).std(axis=0)
    # A small sample's prior is mostly its penalty, which the bootstrap does not vary.
    unseen = max(_UNSEEN_LOG_SPREAD, 1.4 / np.sqrt(len(measured)))
    spread = np.hypot(spread, [unseen, unseen, 0 if settings.keep else unseen / 2])
    ranges = np.minimum(np.round(values * np.exp(np.outer([0, -Z_90, Z_90], spread))), caps).T
    rollouts, tokens, kept = (Estimate(value=mid, low=low, high=high) for mid, low, high in ranges.tolist())
    return Projection(sampled=len(measured), prompts=prompts, rollouts=rollouts, tokens=tokens, kept=kept)
