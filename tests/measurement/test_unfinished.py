"""A build that stops short estimates its pool, and says which prompts it gave up on."""

import numpy as np
import pytest

from passband.measurement import REASONS
from passband.types import Prompt
from testbed.simulation import hinted_prompts, measure, truly_in


def pool(a, b, size=1200):
    return np.random.default_rng(3).beta(a, b, size)


def having(result, *reasons):
    return np.isin(result.reasons, [REASONS.index(reason) for reason in reasons])


@pytest.mark.parametrize("shape", [(0.6, 0.5), (2, 2)])
@pytest.mark.parametrize(
    "settings", [{"keep": 150}, {"budget": 3000}, {"sample": 300}, {"keep": 150, "rollouts": 32}]
)
def test_the_pools_shares_are_estimated(shape, settings):
    rates = pool(*shape)
    shares = measure(rates, **settings).record.shares
    assert shares.inside.value == pytest.approx(truly_in(rates).mean(), abs=0.1)
    assert shares.inside.low < shares.inside.value < shares.inside.high < shares.inside.low + 0.3
    assert shares.below.value + shares.inside.value + shares.above.value == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("luck", range(6))
def test_measuring_the_promising_first_does_not_mislead_the_estimate(luck):
    rates = pool(0.5, 0.5)
    inside = measure(rates, hinted_prompts(rates), luck=luck, budget=1500).record.shares.inside
    assert inside.low - 0.03 < truly_in(rates).mean() < inside.high + 0.03


def test_telling_text_does_not_hide_the_band_among_the_prompts_that_a_search_passed_over():
    rates = pool(0.3, 0.3, 4000)
    inside = measure(rates, hinted_prompts(rates), keep=300).record.shares.inside
    assert inside.low < truly_in(rates).mean() < inside.high < inside.low + 0.2


@pytest.mark.parametrize("hinted", [False, True])
def test_a_prompt_that_was_given_up_on_is_not_filed_as_placed(hinted):
    rates = pool(2, 2)
    result = measure(rates, hinted_prompts(rates) if hinted else None, keep=150)
    alike = (result.rollouts > 0) & ((result.successes == 0) | (result.successes == result.rollouts))
    given_up, missed = having(result, "given_up"), alike & truly_in(rates)
    assert truly_in(rates)[given_up].mean() > 0.4
    assert missed.sum() > 20 and (missed & ~given_up).sum() <= 5


def test_a_search_still_files_the_prompts_that_are_plainly_outside_the_band():
    rates = pool(0.15, 0.2)
    filed = having(measure(rates, hinted_prompts(rates), keep=100), "never_solved", "always_solved")
    assert filed.sum() > 200 and truly_in(rates)[filed].mean() < 0.06


@pytest.mark.parametrize("settings", [{}, {"rollouts": 8}, {"budget": 10**6}])
def test_a_whole_build_gives_up_on_nothing(settings):
    result = measure(pool(0.5, 0.5, 300), **settings)
    assert not having(result, "given_up").any() and result.record.shares is None


def test_a_budget_is_not_spent_on_one_subject():
    rates = np.repeat([0.0, 0.5], [700, 500])
    prompts = [Prompt(f"p{i}", f"Question {i}", subject="ab"[i >= 700]) for i in range(1200)]
    result = measure(rates, prompts, budget=1200)
    assert (result.bucket == 0).sum() > 60
    assert result.record.shares.inside.value == pytest.approx(500 / 1200, abs=0.15)
