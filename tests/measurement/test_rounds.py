import numpy as np
import pytest

from passband.measurement import Imported, make_schedule
from passband.recipe import Measuring
from testbed.simulation import (
    Outcomes,
    busy_shares,
    fixed_keeps,
    fixed_misplaced,
    in_rounds,
    measure,
    misplaced,
    plain_prompts,
    truly_in,
)

RATES = np.random.default_rng(3).beta(0.4, 0.4, 20_000)


def offline(size, imported=None, **settings):
    schedule = make_schedule(plain_prompts(size), Measuring(offline=True, **settings), imported=imported)
    outcomes = Outcomes(RATES[:size], depth=schedule.most)
    return in_rounds(schedule, outcomes), schedule.result()


def test_four_rounds_place_a_large_pool_as_well_as_16_rollouts_with_far_fewer():
    rounds, result = offline(20_000)
    assert rounds == 4 and result.rollouts.mean() < 16 / 1.4
    assert misplaced(result, RATES) < 1.03 * fixed_misplaced(RATES)


@pytest.mark.parametrize(("size", "band"), [(40, (0.2, 0.8)), (300, (0.4, 0.6)), (300, (0, 1))])
def test_the_curtailed_rule_gives_the_same_verdicts_in_four_rounds(size, band):
    rounds, result = offline(size, band=band)
    assert rounds <= 4 and result.rollouts.mean() < 16
    assert np.array_equal(result.bucket == 0, measure(RATES[:size], band=band).bucket == 0)


@pytest.mark.parametrize(
    ("settings", "most"),
    [
        ({"rollouts": 8}, 1),
        ({"rollouts": 8, "budget": 2000}, 1),
        ({"rollouts": 8, "keep": 100}, 4),
        ({"keep": 100}, 5),
        ({"budget": 2000}, 5),
        ({"sample": 200}, 4),
        ({"confirm": 32}, 5),
        ({"as_accurate_as": 64}, 4),
    ],
    ids=str,
)
def test_other_jobs_take_few_rounds_too(settings, most):
    rounds, result = offline(1500, **settings)
    assert rounds <= most and result.record.shortfall == 0
    assert result.rollouts.sum() <= settings.get("budget", np.inf)


def test_imported_rollouts_take_the_place_of_the_first_round():
    four = np.full(1500, 4)
    rounds, result = offline(1500, Imported(four, four, four))
    assert rounds <= 1 + 4 and result.rollouts.mean() - 4 < 0.65 * offline(1500)[1].rollouts.mean()


@pytest.mark.parametrize("settings", [{"keep": 400}, {"budget": 10_000}], ids=str)
def test_a_search_keeps_a_large_server_busy(settings):
    rates = RATES[:5000]
    schedule, outcomes = make_schedule(plain_prompts(5000), Measuring(**settings)), Outcomes(rates)
    assert busy_shares(schedule, outcomes, 256)[0] > 0.78
    kept, chance = schedule.result().bucket == 0, fixed_keeps(rates)
    assert 16 * kept.sum() / chance.mean() > 1.8 * outcomes.rollouts
    assert truly_in(rates)[kept].mean() > chance[truly_in(rates)].sum() / chance.sum() - 0.04
