"""The pass rates over which a belief is spread, and the likelihood of a prompt's outcomes at each."""

import numpy as np

from passband._support.arrays import Floats, Ints
from passband.types import Band

CELLS = 64
"""A judgement: a cell is about as wide as the standard error of 320 rollouts, the most that a rule asks for."""
ANGLES = (np.arange(CELLS) + 0.5) / CELLS
RATES = np.sin(ANGLES * np.pi / 2) ** 2
"""For measuring. They are even in u = asin(sqrt(p)), the scale on which a count is equally precise everywhere."""
_EDGES = np.sin(np.linspace(0, np.pi / 2, CELLS + 1)) ** 2
COARSE_RATES = np.array([0.002, 0.02, 0.06, 0.13, 0.22, 0.35, 0.5, 0.65, 0.78, 0.87, 0.94, 0.98, 0.998])
"""For the curriculum, which fits its prior again at every draw. Set by hand, and about even in u too."""


def log_likelihood(
    rates: Floats, successes: Floats | Ints, failures: Floats | Ints, dtype: type = float
) -> Floats:
    """s log p + f log(1 - p), with the arguments broadcast against each other.

    Assumes that rollouts are independent draws at the rate p. A rule that stops on the counts adds only a constant.
    """
    logs: Floats = np.array([np.log(rates), np.log1p(-rates)], dtype)
    return np.asarray(successes.astype(dtype) * logs[0] + failures.astype(dtype) * logs[1])


def normalized(weights: Floats, axis: int) -> Floats:
    return np.asarray(weights / weights.sum(axis=axis, keepdims=True))


def squeezed(weights: Floats, floor: float, ceiling: float) -> Floats:
    """The distribution of floor + (ceiling - floor) p, given that of p along the last axis. Each cell is even."""
    edges = floor + (ceiling - floor) * _EDGES
    below = np.clip((_EDGES - edges[:-1, None]) / np.diff(edges)[:, None], 0, 1)
    return np.asarray(weights @ np.diff(below, axis=1))


def in_band_share(band: Band) -> Floats:
    """The share of each grid cell that is in the band.

    The ends are included, which on a continuous scale needs a little width: a quarter of a percentage point.
    Rates within 0.01 of 0 or 1 never count, since such a prompt is hardly ever seen both ways.
    """
    low, high = max(band.low - 0.0025, 0.01), min(band.high + 0.0025, 0.99)
    return np.asarray(np.diff(np.clip(_EDGES, low, high)) / np.diff(_EDGES))


def quantiles(posterior: Floats, levels: Floats) -> Floats:
    """For each row, the pass rate below which `levels` of the posterior lies. Within a cell it is even in u."""
    below = np.cumsum(posterior, axis=1)
    cell = np.minimum((below < levels[:, None]).sum(axis=1), CELLS - 1)
    rows = np.arange(len(cell))
    spare = (below[rows, cell] - levels) / np.maximum(posterior[rows, cell], 1e-300)
    rates = np.sin((cell + 1 - np.clip(spare, 0, 1)) / CELLS * np.pi / 2) ** 2
    return np.where(levels <= 0, 0.0, np.where(levels >= 1, 1.0, rates))
