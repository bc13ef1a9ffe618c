import numpy as np
import pytest

from passband.measurement import Imported, make_schedule
from passband.recipe import Measuring
from testbed.simulation import Outcomes, drive, fixed_misplaced, hinted_prompts, judged_noisily, misplaced


def placed(rates, noise, luck, imported=0, **settings):
    each = np.full(len(rates), imported)
    schedule = make_schedule(
        hinted_prompts(rates, noise),
        Measuring(**settings),
        imported=Imported(each, each, each) if imported else None,
    )
    return drive(schedule, Outcomes(rates, luck))


@pytest.mark.parametrize(("shape", "seed", "imported"), [(0.5, 3, 0), (1, 4, 0), (0.5, 0, 2), (0.5, 0, 4)])
def test_text_that_nearly_tells_the_pass_rate_saves_rollouts_and_costs_no_accuracy(shape, seed, imported):
    rates = np.random.default_rng(seed).beta(shape, shape, 20_000)
    result = placed(rates, 0.1, seed, imported)
    assert misplaced(result, rates) <= 1.05 * fixed_misplaced(rates)
    assert result.rollouts.mean() < 6.5


@pytest.mark.parametrize("offline", [False, True])
def test_many_shallow_counts_do_not_hide_the_piles(offline):
    rates = judged_noisily(np.random.default_rng(1).beta(0.5, 0.5, 12_000), 0.1, 0.85)
    results = [placed(rates, 0.2, luck, offline=offline) for luck in (5, 6, 7)]
    errors = np.mean([misplaced(result, rates) for result in results])
    assert errors <= 1.05 * fixed_misplaced(rates)
    assert np.mean([result.record.misplaced for result in results]) == pytest.approx(errors, rel=0.1)
