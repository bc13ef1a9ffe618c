import numpy as np

from passband.measurement import Imported, make_schedule
from passband.recipe import Measuring
from testbed.simulation import Outcomes, drive, fixed_misplaced, hinted_prompts, misplaced


def test_many_shallow_imports_do_not_pass_for_knowledge_of_the_pool():
    rates = np.random.default_rng(2).beta(0.5, 0.5, 16_000)
    each = np.full(len(rates), 4)
    schedule = make_schedule(hinted_prompts(rates), Measuring(), imported=Imported(each, each, each))
    result = drive(schedule, Outcomes(rates, 2))
    assert misplaced(result, rates) < 1.08 * fixed_misplaced(rates)
    assert result.rollouts.mean() < 6.5
