import numpy as np
import pytest

from passband.measurement import EarlierMeasurements
from passband.statistics.changes import changes
from testbed.simulation import measure

RATES = np.random.default_rng(11).beta(0.4, 0.4, 1500)


@pytest.fixture(scope="module")
def changed():
    """What two adaptive builds show, where the second has these pass rates."""
    first = measure(RATES, luck=1)
    earlier = EarlierMeasurements(first.successes, first.rollouts, first.bucket, first.p_hat)

    def between(rates):
        second = measure(rates, luck=2, earlier=earlier)
        return changes((first.rewards, first.rollouts), (second.rewards, second.rollouts))

    return between


def test_an_unchanged_policy_changes_nothing(changed):
    assert not changed(RATES).any()


def test_no_prompt_falls_under_a_better_policy(changed):
    assert set(changed(RATES**0.5)) == {0, 1}


def test_a_few_real_collapses_are_found_among_many_that_held(changed):
    collapsed = np.flatnonzero(RATES > 0.9)[:30]
    rates = RATES.copy()
    rates[collapsed] = 0.05
    fell = np.flatnonzero(changed(rates) < 0)
    assert np.isin(fell, collapsed).mean() > 0.9
    assert len(fell) >= 15


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ((2, 2), (0, 2), 0),
        ((2, 2), (5, 12), 0),
        ((16, 16), (2, 16), -1),
        ((3.2, 16), (14.4, 16), 1),
        ((0, 0), (0, 16), 0),
        ((16, 16), (0, 0), 0),
    ],
)
def test_one_prompt_alone_needs_its_own_evidence(before, after, shown):
    assert changes(np.array(before)[:, None], np.array(after)[:, None]).tolist() == [shown]
