import itertools

import numpy as np
import pytest
from scipy.stats import binomtest, hypergeom

from passband.statistics.stratified import Stratum, interval
from testbed.coverage import Design


@pytest.mark.parametrize(
    ("sizes", "drawn"),
    [
        ((20,), (10,)),
        ((1000,), (50,)),
        ((300, 1700), (8, 42)),
        ((30, 30), (10, 10)),
        ((1, 8, 500), (1, 1, 18)),
        ((400,) * 5, (2,) * 5),
    ],
)
def test_the_interval_covers_whatever_the_strata_hold(sizes, drawn):
    design = Design(sizes, drawn)
    steps = round(3000 ** (1 / len(sizes)))
    grid = itertools.product(*(np.unique(np.linspace(0, size, steps).astype(int)) for size in sizes))
    even = np.linspace(0, 1, 300)[:, None] * sizes
    assert design.coverage(np.vstack([list(grid), even.astype(int)])).min() >= 0.95
    estimates = design.outcomes / drawn @ sizes
    assert ((design.low <= estimates + 1) & (estimates - 1 <= design.high)).all()


def test_one_stratum_gives_the_exact_hypergeometric_interval():
    totals = np.arange(201)
    kept = totals[(hypergeom.cdf(7, 200, totals, 30) > 0.025) & (hypergeom.sf(6, 200, totals, 30) > 0.025)]
    assert interval([Stratum(200, 30, 7)]) == (kept[0], kept[-1])


def test_an_interval_allows_no_count_that_the_sample_rules_out():
    assert interval([Stratum(37, 20, 1)])[0] == 1
    assert interval([Stratum(37, 20, 19)])[1] == 36
    assert interval([Stratum(3, 3, 2), Stratum(9, 9, 0)]) == (2, 2)


def test_strata_that_differ_narrow_the_interval():
    low, high = interval([Stratum(10**6, 50, 49), Stratum(10**6, 50, 1)])
    plain = binomtest(50, 100).proportion_ci()
    assert (high - low) / 2e6 < 0.7 * (plain.high - plain.low)
