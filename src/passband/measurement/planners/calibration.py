"""Finding the price of a rollout at which adaptive measuring is as accurate as a fixed number."""

from typing import NamedTuple

import numpy as np

from passband._support.arrays import Floats, Ints
from passband.measurement.planners.stopping import FixedBaseline, StoppingPoints, solve_stopping
from passband.statistics.prior import CountTable, PriorFit
from passband.statistics.reward_models import BINARY
from passband.types import Band

DEAREST = 0.2
"""The highest price that is tried, in misplaced prompts a rollout. Next to none is worth that much."""
_DEAREST_GRADED = 1.6
"""The same for graded rewards, times K^1.5. Their model can take a shallow pool for piles on the band's ends, where K
does so badly that any rule passes. Of 0.8 and 1.6, the higher was enough to correct that on the tuning pools."""
_LEAST_SHARE_FOUND = 0.8
"""Of the in-band prompts that K finds, where there are few. A judgement."""
_NEARLY_ALL = 0.85
"""The share of the prompts in the band above which a smooth prior overstates K's errors. A judgement."""


class PricedRule(NamedTuple):
    price: float
    """Of a rollout, in misplaced prompts."""
    rule: Ints
    cost: Floats
    """Further rollouts expected, by stratum and state."""
    kept: Floats


def price_rule(stops: StoppingPoints, weights: Floats, band: Band, price: float) -> Ints:
    """The rule that minimises misplaced prompts + price * rollouts."""
    return solve_stopping(stops, weights, band, np.array([0.5]), np.array([price / 2])).rule(stops, 0)


def calibrate(
    stops: StoppingPoints,
    prior: PriorFit,
    band: Band,
    cells: CountTable,
    spare: float = 0.0,
    dearest: float = DEAREST,
) -> PricedRule:
    """The highest price at which these prompts, from where they stand, are placed as well as by fixed K.

    Both sides are expectations under the fitted prior. Its models can disagree on their ratio r, so the rule
    must have r + margin(r) <= 1 - `spare`. A rule that wins only if there is no pile beside the band is thus
    passed over for a deeper one, whose rollouts then show whether there is.

    Two kinds of pool need more. If the band is nearly empty, keeping nothing would pass, so the rule
    must also find most of what K finds, unless that takes over K / 2 rollouts each. If nearly all is in
    the band, a smooth prior overstates K's errors, so the rule may miss no more than K does at its best.
    """
    prompts, matched = cells.counts.sum(), stops.matched
    fixed, *by_model = (
        FixedBaseline.of(stops.mass(cells, weights), band, stops)
        for weights in (prior.weights, *prior.models)
    )
    in_band, misplaced = np.array([(model.in_band, model.misplaced) for model in by_model]).T[..., None]
    least = _LEAST_SHARE_FOUND * fixed.true - 1.5 - prompts / 1000
    if fixed.in_band > _NEARLY_ALL * prompts:
        least = fixed.in_band * stops.fixed_chance(band).max()
    states = stops.state[cells.rollouts, cells.codes]
    if stops.rewards is not BINARY:
        dearest = min(dearest, _DEAREST_GRADED / matched**1.5)
    prices = np.geomspace(0.003 / matched**1.5, dearest, 10)
    for _ in range(2):
        bars = np.full(len(prices), 0.5)
        outlook = solve_stopping(stops, prior.weights, band, bars, prices / 2, others=prior.models)
        kept, true, cost, gains = (
            values[..., cells.strata, states] @ cells.counts for values in (*outlook[:3], outlook.gains)
        )
        margin = prior.margin((in_band - gains) / misplaced)
        accurate = fixed.in_band + kept - 2 * true <= (1 - spare - margin) * fixed.misplaced
        thorough = (true >= least) | (cost + cells.rollouts @ cells.counts > prompts * matched / 2)
        best = int(np.flatnonzero(accurate & thorough).max(initial=0))
        price = prices[best]
        prices = np.geomspace(price, prices[min(best + 1, len(prices) - 1)], 9, endpoint=False)
    return PricedRule(float(price), outlook.rule(stops, best), outlook.cost[best], outlook.kept[best])
