import pytest

from passband.errors import VerifierUnavailable
from passband.verifiers import rewards
from passband.verifiers.rewards import compute_score
from passband.verifiers.stalls import MOST_IN_A_ROW, StallWatch

UNKNOWN = '{"rows": [1]}'


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.setattr(rewards, "_watch", StallWatch())


def all_but_one(response, gold, **settings):
    return {compute_score("pool", response, gold, **settings) for _ in range(MOST_IN_A_ROW - 1)}


def test_training_outlives_rows_with_no_verdict_until_there_is_nothing_else():
    assert all_but_one("4", UNKNOWN) == {0}
    assert compute_score("pool", "4", "4") == 1
    assert all_but_one("4", UNKNOWN) == {0}
    with pytest.raises(VerifierUnavailable, match=r"in a row.*an object"):
        compute_score("pool", "4", UNKNOWN)


def test_a_trainer_that_never_shows_the_closing_tag_is_stopped():
    assert all_but_one("It is 4.", "4", thinking=True) == {0}
    with pytest.raises(VerifierUnavailable, match="thinking=False"):
        compute_score("pool", "It is 4.", "4", thinking=True)


def test_once_the_tag_has_been_seen_cut_off_reasoning_just_earns_nothing():
    assert compute_score("pool", "</think>4", "4", thinking=True) == 1
    assert all_but_one("It is 4.", "4", thinking=True) | all_but_one("It is 4.", "4", thinking=True) == {0}
