"""Measuring pools whose rewards are graded."""

import numpy as np
import pytest

from passband.measurement.planners.stopping import stop_counts
from passband.statistics.graded_rewards import GradedRewards
from passband.statistics.reward_shapes import STEPS
from passband.statistics.reward_sums import RewardSums
from testbed.graded import GradedPool, checks, format_credit, measure_graded

RATES = np.random.default_rng(3).beta(0.5, 0.7, 1200)
STUCK = [([0.5], [1]), ([1 / 3], [1]), ([0.7], [1])]
MIXED = GradedPool.of([*STUCK * 20, *(checks(rate, 1 + 3 * (at % 2)) for at, rate in enumerate(RATES[:340]))])


@pytest.mark.parametrize("rewards", [checks, format_credit])
def test_it_is_about_as_accurate_as_16_fixed_rollouts_on_far_fewer(rewards):
    pool = GradedPool.of(list(map(rewards, RATES)))
    placed, truth = measure_graded(pool), pool.truly_in()
    assert placed.rollouts.mean() < 11
    assert ((placed.bucket == 0) != truth).mean() < 1.15 * abs(pool.fixed_keeps() - truth).mean()
    assert 0.85 < ((placed.low <= pool.means) & (pool.means <= placed.high)).mean() < 0.96


def test_a_pool_that_is_mostly_in_the_band_is_not_taken_for_piles_on_its_ends():
    pool = GradedPool.of(list(map(format_credit, np.random.default_rng(0).beta(1.1, 1.2, 800))))
    kept = np.array([measure_graded(pool, luck=luck).bucket == 0 for luck in range(4)])
    assert (kept != pool.truly_in()).mean() < abs(pool.fixed_keeps() - pool.truly_in()).mean()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rollouts": 8},
        {"band": (0.4, 0.6)},
        {"keep": 40},
        {"budget": 1200},
        {"sample": 150},
        {"confirm": 20},
    ],
    ids=str,
)
def test_no_method_keeps_a_constant_reward(settings):
    placed = measure_graded(MIXED, **settings)
    reasons = set(map(placed.reason, range(60)))
    assert reasons & {"constant_reward", "given_up"}
    assert reasons <= {"constant_reward", "given_up", "not_measured"}
    kept = placed.bucket == 0
    assert kept.sum() == settings.get("keep", kept.sum()) > 20
    assert MIXED.truly_in()[kept].mean() > 0.7
    assert placed.rollouts.sum() <= settings.get("budget", np.inf)
    assert (placed.rollouts[:60] >= settings.get("confirm", 0)).all()


def test_the_order_of_the_answers_changes_nothing():
    one, many = measure_graded(MIXED), measure_graded(MIXED, capacity=50)
    assert (one.rollouts == many.rollouts).all()
    assert (one.p_hat == many.p_hat).all()


@pytest.mark.parametrize("band", [(0.4, 0.6), (0.25, 0.375), (0.01, 0.99)])
def test_curtailing_gives_the_verdicts_of_the_fixed_number(band):
    curtailed = measure_graded(MIXED, band=band)
    assert curtailed.record.method == "curtailed"
    assert curtailed.rollouts.mean() < 15
    assert ((curtailed.bucket == 0) == (measure_graded(MIXED, band=band, rollouts=16).bucket == 0)).all()


def test_a_fixed_numbers_intervals_narrow_with_the_spread_and_still_cover():
    pool = GradedPool.of(list(map(checks, RATES)))
    placed = measure_graded(pool, rollouts=16)
    assert (placed.high - placed.low).max() < 0.3  # Rewards of 0 and 1 give up to 0.39.
    assert 0.87 < ((placed.low <= pool.means) & (pool.means <= placed.high)).mean() < 0.97


def test_the_chances_of_the_states_at_each_count_are_consistent():
    counts = stop_counts(16)
    chain = GradedRewards(np.ones(STEPS + 1, int), counts, 16).chain(counts)
    at = {count: chain.chances[chain.rollouts == count] for count in counts}
    assert at[0] == pytest.approx(1)
    assert chain.paths(3, 8).T @ at[8] == pytest.approx(at[3])


def test_rounding_neither_tells_equal_rewards_apart_nor_moves_a_mean_off_the_bands_end():
    assert not RewardSums.of([0.1 + 0.2, 0.3] * 20).mixed
    assert RewardSums.of([0.3, 0.300001]).mixed
    assert RewardSums.of([1 / 3] * 3 + [0, 0]).means == 0.2
