import numpy as np
import pytest

from passband.types import Prompt
from testbed.simulation import measure

SIZES = np.random.default_rng(0).integers(1, 100_000, 600)
HARD = SIZES > 30_000


@pytest.mark.parametrize(
    "state",
    [
        lambda at: {"lines": int(SIZES[at])},
        lambda at: {
            "issue": f"Report {at}: {'a race between threads' if HARD[at] else 'a typo'}." + " Fix it." * 9
        },
    ],
)
def test_columns_inform_the_prior_where_tasks_have_one_text(state):
    tasks = [Prompt(str(at), "Fix the bug.", columns=state(at)) for at in range(len(SIZES))]
    assert measure(np.where(HARD, 0.02, 0.6), tasks).record.trust["text"] > 0.4
