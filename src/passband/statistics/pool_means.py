"""Means over a pool of some function of the true pass rate, with an error that covers what the counts cannot show."""

from functools import cache

import numpy as np

from passband._support.arrays import Floats
from passband.statistics.grid import ANGLES
from passband.statistics.prior import CountTable

_DOUBT = 2.0
"""The standard deviation, before any rollout, of the error in a prior's log weight. Of 1, 1.5, 2 and 3, the least
whose 90% ranges covered 90% in `benchmarks/pool_shares.py` with seed 0."""


def _bumps(points: Floats, count: int) -> Floats:
    """Overlapping Gaussian curves over 0 to 1, whose squares add up to 1 at each point."""
    curves = np.exp(-0.5 * (np.subtract.outer(points, np.linspace(0, 1, count)) * count) ** 2)
    return np.asarray(curves / np.linalg.norm(curves, axis=1, keepdims=True))


@cache
def _errors(strata: int) -> Floats:
    """By stratum and grid cell, the ways in which a prior can be wrong: in all strata alike, or in some."""
    trends = np.ones((strata, 1))
    if strata > 1:
        trends = np.column_stack([trends, _bumps((np.arange(strata) + 0.5) / strata, 4)])
    return np.asarray(
        _DOUBT * np.einsum("ka,jb->kjab", trends, _bumps(ANGLES, 12)).reshape(strata, len(ANGLES), -1)
    )


def pool_mean(cells: CountTable, weights: Floats, values: Floats, population: float) -> tuple[float, float]:
    """The mean of a function of the pass rate, whose `values` are given on the grid, and its standard error.

    The estimate is the mean of the prompts' posterior means under the fitted prior `weights`. Its variance has
    three parts: each prompt's own posterior variance; sampling, if the prompts are a random part of `population`;
    and the prior's error. For that, log weights are moved by E c with c ~ N(0, I), which gives g' (I + S)^-1 g,
    where g is the estimate's gradient in c and S the sum of the outer products of the prompts' scores.
    So the error is large where prompts were stopped early or never measured.
    """
    prompts, posterior, errors = cells.counts.sum(), cells.posterior(weights), _errors(len(weights))
    means, squares = posterior @ values, posterior @ values**2
    gradient, curvature = np.zeros(errors.shape[2]), np.eye(errors.shape[2])
    for stratum, moves in enumerate(errors):
        rows = cells.strata == stratum
        counts, scores = cells.counts[rows], (posterior[rows] - weights[stratum]) @ moves
        gradient += counts @ (posterior[rows] * (values - means[rows, None])) @ moves / prompts
        curvature += (scores.T * counts) @ scores
    mean = cells.counts @ means / prompts
    own = cells.counts @ (squares - means**2) / prompts**2
    sampling = (cells.counts @ squares / prompts - mean**2) * (1 / prompts - 1 / population)
    variance = own + sampling + gradient @ np.linalg.solve(curvature, gradient)
    return float(mean), float(np.sqrt(max(variance, 0)))
