"""How often a group's rollouts all agree, and so give no gradient."""

import numpy as np
from numpy.typing import ArrayLike

from passband._support.arrays import Floats

_NODES = (np.arange(20) + 0.5) / 20


def silent_chance(pass_rate: ArrayLike, group_size: int) -> Floats:
    """p^G + (1 - p)^G, for independent rollouts."""
    p = np.asarray(pass_rate, float)
    return np.asarray(p**group_size + (1 - p) ** group_size)


def silent_share(p_hat: ArrayLike, low: ArrayLike, high: ArrayLike, group_size: int) -> float:
    """The expected share of silent groups over measured prompts, given each one's `p_hat` and `interval`.

    The chance is convex in p, so putting p_hat into the formula would understate it. It is averaged
    instead over a distribution with that median and that 90% interval: on the scale asin(sqrt(p)),
    half a normal on each side of the median. Prompts with a NaN are left out; with none left it is NaN.
    """
    from statistics import NormalDist

    rows = np.column_stack([np.asarray(values, float).ravel() for values in (p_hat, low, high)])
    centre, lowest, highest = np.arcsin(np.sqrt(rows[~np.isnan(rows).any(axis=1)])).T
    if not len(centre):
        return float("nan")
    normal = NormalDist()
    total = 0.0
    for node in _NODES:
        reach = highest - centre if node > 0.5 else centre - lowest
        angle = np.clip(centre + reach * normal.inv_cdf(node) / normal.inv_cdf(0.95), 0, np.pi / 2)
        total += float(silent_chance(np.sin(angle) ** 2, group_size).mean())
    return total / len(_NODES)
