"""What a verifier's number is worth."""

import pytest

from passband import Verdict, verify
from passband.errors import PassbandError


@pytest.mark.parametrize(
    ("result", "solved_at", "reward"),
    [
        (1, None, 1), (0, None, 0), (-1, None, 0), (0.25, None, 0.25), (sum([0.1] * 10), None, 1),
        ({"score": 0.75}, None, 0.75), ({"acc": 0.75}, None, 0), ({"acc": 1, "score": 3}, None, 1),
        ({"acc": False, "score": 0.5}, None, 0), (0.75, 0.5, 1), (0.25, 0.5, 0), (7, 5, 1), (-0.5, 1, 0),
        (Verdict("wrong", score=0.5), None, 0.5), (Verdict("wrong", score=0.5), 0.5, 1),
        (Verdict("wrong", score=0.5), 1, 0), (Verdict("wrong", score=73), None, 0), (Verdict("wrong", score=73), 1, 0),
        (Verdict("solved", score=0.9), None, 1), (Verdict("no_answer", score=0.5), None, 0),
    ],
)  # fmt: skip
def test_the_reward_of_a_result(result, solved_at, reward):
    verdict = verify("a", "b", verifier=lambda response, gold: result, solved_at=solved_at)
    assert (verdict.reward, verdict.solved) == (reward, reward == 1)


@pytest.mark.parametrize("result", [2, -0.5, float("inf")])
def test_a_reward_on_another_scale_is_refused(result):
    with pytest.raises(PassbandError, match="from 0 to 1"):
        verify("a", "b", verifier=lambda response, gold: result)
