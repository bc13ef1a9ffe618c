import pytest

from passband.policies.server.signs import is_garbled
from passband.types import Rollout


@pytest.mark.parametrize(
    ("text", "garbled"),
    [
        ("!" * 900, True),
        ("So. " * 200, True),
        ("So. " * 200 + "The answer is 4.", False),
        ("It is 4.", False),
    ],
)
def test_repetition_is_garbled_only_if_nothing_else_is_said(text, garbled):
    assert is_garbled(Rollout(text, 200), 512, hides_reasoning=False) == garbled
