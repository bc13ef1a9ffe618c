import numpy as np
import pytest
from scipy import stats

from passband.curriculum.beliefs import likelihood
from passband.statistics.grid import COARSE_RATES, quantiles
from passband.statistics.prior import FLAT_PRIOR, CountTable


@pytest.mark.parametrize(("successes", "failures"), [(0, 2), (3, 5), (15, 1)])
def test_a_flat_prior_on_the_grid_gives_the_posterior_of_jeffreys_prior(successes, failures):
    table = CountTable.group(np.array([0]), np.array([successes]), np.array([successes + failures]))
    levels = np.array([0.05, 0.5, 0.95])
    found = quantiles(table.posterior(FLAT_PRIOR).repeat(3, axis=0), levels)
    assert found == pytest.approx(stats.beta.ppf(levels, successes + 0.5, failures + 0.5), abs=0.002)


def test_the_curriculum_weighs_its_coarse_rates_by_the_binomial_likelihood():
    expected = stats.binom.pmf([1, 6], 8, COARSE_RATES[:, None])
    found = likelihood(np.array([1.0, 6.0]), np.array([7.0, 2.0]))
    assert found == pytest.approx(expected / expected.max(axis=0), abs=1e-5)
