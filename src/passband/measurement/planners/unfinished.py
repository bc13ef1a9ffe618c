"""What a build that stops short of the whole pool can say: which prompts it gave up on, and what the pool holds."""

from typing import NamedTuple

import numpy as np

from passband._support.arrays import Flags, Ints
from passband.measurement.planners.adaptive import AdaptivePlanner
from passband.measurement.planners.calibration import calibrate
from passband.measurement.planners.fixed import jeffreys
from passband.measurement.planners.keep import KeepPlanner
from passband.measurement.planners.steps import PassRateEstimates, Planner
from passband.records.measuring import Z_90, Estimate, PoolShares
from passband.statistics.grid import RATES, in_band_share
from passband.statistics.reward_sums import RewardSums

_MOST_DOUBT = 0.15
"""The highest chance of being in the band with which a prompt whose rewards were all equal counts as placed, in a
build that stopped short. A judgement."""


class Unfinished(NamedTuple):
    given_up: Flags
    """In measuring order, the prompts that a build of the whole pool would have gone on measuring, or that
    are too doubtful to be called always or never solved."""
    shares: PoolShares | None
    """None where every prompt was placed, or where the build cannot tell."""


def unfinished(planner: Planner, found: PassRateEstimates) -> Unfinished:
    tally = planner.tally
    given_up, measured = np.zeros(len(tally), bool), tally.rollouts > 0
    if not measured.any():
        return Unfinished(given_up, None)
    if isinstance(planner, AdaptivePlanner) and planner.stops_short:
        given_up = measured & ~found.in_band & _wants_more(planner)
    if not given_up.any() and (measured | tally.dropped).all():
        return Unfinished(given_up, None)
    if isinstance(planner, AdaptivePlanner):
        if planner.stops_short:
            given_up[measured] |= ~tally.mixed[measured] & _doubtful(planner, np.flatnonzero(measured))
        return Unfinished(given_up, _fitted_shares(planner))
    # Prompts that stand from the folder's last build are no random sample of a pool that has grown since.
    return Unfinished(given_up, None if tally.settled.any() else sampled_shares(planner, found))


def _wants_more(planner: AdaptivePlanner) -> Flags:
    """Under the rule that places a whole pool. A count between two of its stops is scaled down to the lower."""
    tally, belief = planner.tally, planner.belief
    cells = belief.cells(slice(belief.reach)).unmeasured()
    rule = calibrate(planner.stops, belief.prior, planner.band, cells).rule
    rollouts = planner.stops.floor(tally.rollouts)
    scaled = RewardSums.of_moments(rollouts, tally.sums.means, np.sqrt(tally.sums.variances))
    sums = RewardSums(*np.where(rollouts == tally.rollouts, tally.sums, scaled))
    return np.asarray(rule[belief.strata, rollouts, planner.stops.rewards.codes(sums)] > tally.rollouts)


def _doubtful(planner: AdaptivePlanner, members: Ints) -> Flags:
    prior = planner.refitted(members)
    chance = prior.cells.varying(prior.cautious) @ in_band_share(planner.band)
    return np.asarray(chance[prior.cells.of] > _MOST_DOUBT)


def _fitted_shares(planner: AdaptivePlanner) -> PoolShares:
    """Over the prompts that have a stratum, measured or not. They are the pool, or a random part of it.

    Strata and subjects account for which prompts were chosen. If strata chose prompts and were later dissolved,
    as happens when the chosen are all alike, only the prompts that were taken before them stand for the pool.
    """
    belief, band, usable = planner.belief, planner.band, ~planner.tally.dropped
    members: Ints = np.arange(belief.reach)
    if isinstance(planner, KeepPlanner) and planner.unsteered is not None and len(belief.weights) == 1:
        members = planner.unsteered
    members = members[usable[members]]
    cells = belief.cells(members)
    weights = belief.fit(belief.cells(members[planner.tally.rollouts[members] > 0])).weights
    prior = planner.refitted(members, weights)
    planned = cells.counts @ cells.posterior(weights) / len(members)
    inside, lower = in_band_share(band), (band.low + band.high) / 2 > RATES
    # Prompts with a constant partial reward are counted in none of the three.
    varying = np.ravel(cells.rewards.varying(*np.zeros((2, 1), int)))
    shares = {}
    for name, values in (
        ("below", (1 - inside) * lower),
        ("inside", inside),
        ("above", (1 - inside) * ~lower),
    ):
        mean, error = prior.mean(values * varying, int(usable.sum()))
        # The refit starts from the planning prior and keeps some of its bias, so how far it moved is an error too.
        error = np.hypot(error, mean - planned @ (values * varying))
        shares[name] = _share(mean, mean - Z_90 * error, mean + Z_90 * error)
    return PoolShares(**shares)


def sampled_shares(planner: Planner, found: PassRateEstimates) -> PoolShares:
    """A random sample was placed in full. The rest is counted at the sample's shares, with Jeffreys' interval."""
    tally, band = planner.tally, planner.band
    measured, lower = tally.rollouts > 0, found.p_hat < (band.low + band.high) / 2
    outside = ~found.in_band & (tally.mixed | (tally.sums.means % 1 == 0))
    sides = {"below": outside & lower, "inside": found.in_band, "above": outside & ~lower}
    counts, sampled = np.array([side[measured].sum() for side in sides.values()]), int(measured.sum())
    means, (_, *ends) = counts / sampled, jeffreys(counts, np.full(3, sampled))
    low, high = means + (np.array(ends) - means) * np.sqrt(1 - sampled / (~tally.dropped).sum())
    return PoolShares(**dict(zip(sides, map(_share, means, low, high), strict=True)))


def _share(*numbers: float) -> Estimate:
    value, low, high = np.clip(numbers, 0, 1).round(3).tolist()
    return Estimate(value=value, low=low, high=high)
