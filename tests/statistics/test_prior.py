import numpy as np
import pytest

from passband.statistics.grid import RATES
from passband.statistics.prior import CountTable, fit_prior
from testbed.simulation import judged_noisily


def fitted(floor, ceiling, rollouts):
    rng = np.random.default_rng(0)
    rates = judged_noisily(rng.beta(0.3, 0.3, 3000), floor, ceiling)
    sizes = np.full(3000, rollouts)
    return rates, fit_prior(CountTable.group(0 * sizes, rng.binomial(sizes, rates), sizes), 1, 0)


@pytest.mark.parametrize(("floor", "ceiling"), [(0, 1), (0.12, 1), (0, 0.86), (0.12, 0.86), (0.27, 0.73)])
def test_a_pile_is_not_blurred_across_the_end_of_the_band(floor, ceiling):
    rates, prior = fitted(floor, ceiling, 24)
    assert prior.models.sum(axis=2) == pytest.approx(1)
    inside = prior.weights[0, (RATES > 0.2) & (RATES < 0.8)].sum()
    assert inside == pytest.approx(((rates > 0.2) & (rates < 0.8)).mean(), abs=0.04)


def test_the_models_disagree_until_rollouts_tell_them_apart():
    few, many = (
        prior.margin(prior.models[:, 0, RATES < 0.05].sum(axis=1))
        for _, prior in (fitted(0, 1, 2), fitted(0, 1, 24))
    )
    assert few > 5 * many


def test_a_large_pools_prior_follows_a_jump_between_strata():
    strata, means = np.arange(16_000) % 16, np.repeat([0.05, 0.2, 0.5, 0.8, 0.95], [3, 3, 4, 3, 3])
    sizes = np.full(len(strata), 2)
    successes = np.random.default_rng(0).binomial(sizes, means[strata])
    prior = fit_prior(CountTable.group(strata, successes, sizes), 16, 0.8)
    assert prior.weights @ RATES == pytest.approx(means, abs=0.04)
