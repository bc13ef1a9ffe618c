"""How often a group's rollouts all agree, and so give no gradient."""

import numpy as np
from numpy.typing import ArrayLike

from passband._support.arrays import Floats
from passband.statistics.split_normal import SplitNormal

_NODES = (np.arange(20) + 0.5) / 20


def silent_chance(pass_rate: ArrayLike, group_size: int) -> Floats:
    """p^G + (1 - p)^G, for independent rollouts."""
    p = np.asarray(pass_rate, float)
    return np.asarray(p**group_size + (1 - p) ** group_size)


def silent_share(p_hat: ArrayLike, low: ArrayLike, high: ArrayLike, group_size: int) -> float:
    """The expected share of silent groups over measured prompts, given each one's `p_hat` and `interval`.

    The chance is convex in p, so putting p_hat into the formula would understate it. It is averaged
    instead over the `SplitNormal` with that median and that 90% interval. Prompts with a NaN are left out; with
    none left it is NaN.
    """
    rows = np.column_stack([np.asarray(values, float).ravel() for values in (p_hat, low, high)])
    rates = SplitNormal.of(*rows[~np.isnan(rows).any(axis=1)].T)
    if not len(rates.centre):
        return float("nan")
    return float(np.mean([silent_chance(rates.quantile(node), group_size).mean() for node in _NODES]))
