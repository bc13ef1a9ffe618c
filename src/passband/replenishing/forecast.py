"""How a stage of training moves prompts through the band. No I/O.

A stage is taken to multiply the odds of solving every prompt of a subject by one factor.
"""

import math

import numpy as np

from passband._support.arrays import Floats, Ints
from passband.statistics.grid import quantiles
from passband.statistics.prior import CountTable, fit_prior
from passband.statistics.split_normal import SplitNormal
from passband.types import Band

_LOG_ODDS = np.linspace(-4, 4, 33)
_MOST_FITTED = 10_000
# What about ten prompts of a usual pool say: each moves a quarter of an edge for a unit of log odds.
_LEAN = 2.5


def scaled(rate: float, odds: float) -> float:
    """The pass rate whose odds are so many times those of `rate`."""
    return odds * rate / (odds * rate + 1 - rate)


def fitted_rates(successes: Ints, rollouts: Ints) -> SplitNormal:
    """Posteriors under a prior fitted to all the counts. Plain ratios are spread wider than the pass rates are."""
    cells = CountTable.group(np.zeros_like(rollouts), successes, rollouts)
    posterior = cells.posterior(fit_prior(cells, 1, 0).weights)
    return SplitNormal.of(
        *(quantiles(posterior, np.full(len(posterior), q))[cells.of] for q in (0.5, 0.05, 0.95))
    )


def gain(rates: SplitNormal, band: Band, odds: float) -> Floats:
    """For each prompt, P(in band once its odds are `odds` times larger) - P(in band now)."""
    entering, leaving = (rates.below(edge) - rates.below(scaled(edge, 1 / odds)) for edge in band)
    return entering - leaving


def odds_behind(rates: SplitNormal, crossed: Floats, weights: Floats, band: Band, usual: float = 1) -> float:
    """The factor r on the odds that explains how many of the band's edges each prompt has `crossed`, upwards.

    With F the distribution of the pass rates now, it solves sum over edges of F(edge scaled by r) - F(edge) = the
    mean of `crossed`. Sampling noise crosses an edge about as often down as up, so it gives r = 1. Where the
    prompts say little, r leans to `usual`.
    """
    every = slice(None, None, 1 + len(crossed) // _MOST_FITTED)
    some, shares = rates.at(every), weights[every] * len(crossed) / (weights[every].sum() or 1)
    held = [sum(shares @ some.below(scaled(edge, odds)) for edge in band) for odds in np.exp(_LOG_ODDS)]
    explained = np.array(held) - held[len(held) // 2] + _LEAN * (_LOG_ODDS - math.log(usual))
    seen = crossed @ weights * len(crossed) / (weights.sum() or 1)
    return math.exp(np.interp(seen, explained, _LOG_ODDS))
