import numpy as np
import pytest

from passband.replenishing.search import PROMPTS_PER_RUNG, Trial, search
from passband.types import Band

BAND = Band(0.2, 0.8)


def run(rates, seed=0, band=BAND):
    """`rates` has a pass rate for each rung, or one for each of its prompts, or None if it is unusable."""
    draws, spent = np.random.default_rng(seed).random((len(rates), PROMPTS_PER_RUNG, 8)), {}

    def measure(rung, rollouts):
        if rates[rung] is None:
            return None
        spent[rung] = PROMPTS_PER_RUNG * rollouts
        return Trial((draws[rung, :, :rollouts] < np.reshape(rates[rung], (-1, 1))).sum(axis=1), rollouts)

    return search(len(rates), band, measure).best, sum(spent.values())


def test_it_finds_the_band_on_a_long_ladder_without_trying_most_rungs():
    for seed in range(100):
        rates = 1 / (1 + np.exp(0.7 * (np.arange(40) - seed % 40)))
        best, spent = run(rates, seed)
        assert BAND.holds(rates[best])
        assert spent <= 700


@pytest.mark.parametrize("rate", [0.0, 1.0])
def test_a_ladder_that_never_meets_the_band_costs_only_glances(rate):
    best, spent = run([rate] * 15)
    assert best is None
    assert spent == 4 * 2 * PROMPTS_PER_RUNG


def test_unusable_rungs_are_stepped_over():
    assert run([1, 1, None, None, None, 0.5, None, 0])[0] == 5
    assert run([None] * 4) == (None, 0)


def test_half_always_and_half_never_solved_is_not_the_band():
    split = np.arange(PROMPTS_PER_RUNG) % 2
    assert run([1, split, 0])[0] is None
    assert run([1, 0.7, split, 0])[0] == 1


def test_a_band_between_two_counts_can_be_found():
    assert run([1, 0.43, 0], band=Band(0.4, 0.45))[0] == 1
