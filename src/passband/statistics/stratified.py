"""A confidence interval for how many members of a population are hits, from a stratified random sample."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from passband._support.arrays import Floats

_TAIL = 0.025
_TAIL_OF_SEVERAL = 0.02
"""The tail when there are several strata, a little smaller because their split is estimated. It was chosen by exact
enumeration of 20 designs, where 0.0225 still covered only 94.9%. benchmarks/review_intervals.py checks others."""
_HALVINGS = 40
"""A bound on the search, which equal strata need: their counts rise together, so it never gets within one hit."""


class Stratum(NamedTuple):
    size: int
    drawn: int
    """How many were drawn, without replacement. At least one."""
    hits: int
    """Among the drawn."""

    @property
    def most(self) -> int:
        """The most hits that the whole stratum can hold."""
        return self.size - self.drawn + self.hits


def interval(strata: Sequence[Stratum]) -> tuple[int, int]:
    """A 95% interval for M = sum M_h, the hits in the whole population. It includes both ends.

    It inverts a test. The sample's hits X = sum X_h are a sum of hypergeometric variables, X_h ~ (N_h, M_h, n_h),
    whose distribution is computed exactly. A total M is too high if P(X <= x) is within the tail, and too low if
    P(X >= x) is. That chance depends on how M is split among the strata, so it is taken as the larger under two
    splits: the likeliest given the sample, and that one pulled towards even rates by 1 / (n_h + 1). The second
    is for strata with few draws, which look purer than they are.

    With one stratum this is the exact hypergeometric interval. With several, its coverage is checked by
    enumeration, not proved. It assumes that each stratum is sampled at random, and that the numbers drawn are
    about in proportion to the sizes and do not depend on what was found.
    """
    misses = tuple(Stratum(size, drawn, drawn - hits) for size, drawn, hits in strata)
    return sum(stratum.size for stratum in strata) - _upper_end(misses), _upper_end(tuple(strata))


@lru_cache(1 << 14)
def _upper_end(strata: tuple[Stratum, ...]) -> int:
    seen = sum(stratum.hits for stratum in strata)
    tail = _TAIL if len(strata) == 1 else _TAIL_OF_SEVERAL

    def chance(split: Sequence[int]) -> float:
        each = (_hypergeometric(s.size, count, s.drawn) for s, count in zip(strata, split, strict=True))
        return float(reduce(np.convolve, each)[: seen + 1].sum())

    def plausible(split: Sequence[int]) -> bool:
        return chance(split) > tail or chance(_evened(strata, split)) > tail

    low, high = 0.0, 1.0
    refused, allowed = _likeliest(strata, low), _likeliest(strata, high)
    if plausible(refused):
        return sum(refused)
    for _ in range(_HALVINGS):
        if sum(refused) - sum(allowed) <= 1:
            break
        middle = (low + high) / 2
        split = _likeliest(strata, middle)
        if split == allowed or (split != refused and plausible(split)):
            high, allowed = middle, split
        else:
            low, refused = middle, split
    return sum(refused) - 1


def _likeliest(strata: Sequence[Stratum], ratio: float) -> list[int]:
    """Each stratum's hits M_h, raised for as long as one more multiplies its likelihood by `ratio` or more.

    That factor falls as M_h rises, so no other split of the same total is likelier. A ratio of 1 gives the
    likeliest total, and 0 the largest.
    """

    def count(stratum: Stratum) -> int:
        size, drawn, hits = stratum

        def too_unlikely(m: int) -> bool:
            return (m + 1) * (size - m - drawn + hits) < ratio * (m + 1 - hits) * (size - m)

        return hits + bisect_left(range(hits, stratum.most), True, key=too_unlikely)

    return [count(stratum) for stratum in strata]


def _evened(strata: Sequence[Stratum], split: Sequence[int]) -> list[int]:
    """Each stratum's hits as if one more draw had come out at the whole population's rate."""
    rate = sum(split) / sum(stratum.size for stratum in strata)
    return [
        min(max(round(count + (rate * s.size - count) / (s.drawn + 1)), s.hits), s.most)
        for s, count in zip(strata, split, strict=True)
    ]


@lru_cache(4096)
def _hypergeometric(size: int, count: int, drawn: int) -> Floats:
    """The chances of 0 to `drawn` hits, which are proportional to C(count, x) C(size - count, drawn - x)."""
    x = np.arange(drawn + 1)
    logs = -gammaln([x + 1, count - x + 1, drawn - x + 1, size - count - drawn + x + 1]).sum(0)
    weights: Floats = np.exp(logs - logs.max())
    return weights / float(weights.sum())
