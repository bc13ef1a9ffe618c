"""What a row's `p_hat` and 90% interval say about its true pass rate."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from passband._support.arrays import Floats, Ints

_z_score = NormalDist().inv_cdf


class SplitNormal(NamedTuple):
    """Prompts' pass rates, each as half a normal on either side of its median on the scale asin(sqrt(p))."""

    centre: Floats
    lower_spread: Floats
    upper_spread: Floats
    """The standard deviations of the two halves."""

    @classmethod
    def of(cls, p_hat: Floats, low: Floats, high: Floats) -> "SplitNormal":
        centre, lowest, highest = np.arcsin(np.sqrt([p_hat, low, high]))
        return cls(centre, (centre - lowest) / _z_score(0.95), (highest - centre) / _z_score(0.95))

    def at(self, rows: Ints | slice) -> "SplitNormal":
        return SplitNormal(*(angles[rows] for angles in self))

    def quantile(self, level: float) -> Floats:
        spread = self.upper_spread if level > 0.5 else self.lower_spread
        return np.asarray(np.sin(np.clip(self.centre + spread * _z_score(level), 0, np.pi / 2)) ** 2)

    def below(self, rate: float) -> Floats:
        from scipy.special import ndtr

        if rate in (0, 1):
            return np.full(len(self.centre), float(rate))
        distance = math.asin(math.sqrt(rate)) - self.centre
        spread = np.where(distance > 0, self.upper_spread, self.lower_spread)
        return np.asarray(ndtr(distance / np.maximum(spread, 1e-9)))
