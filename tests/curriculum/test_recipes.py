from collections import Counter

import numpy as np
import pytest

from passband import Curriculum, PassbandError
from tests.curriculum.world import ALL, MIXED, events, share, thirds, train


def group(successes):
    return [True] * successes + [False] * (8 - successes)


def drawn_ids(drawn):
    return {id for batch in drawn for id in batch}


@pytest.mark.parametrize(("size", "batch"), [(160, 16), (20_000, 2000)])
def test_uniform_makes_whole_passes_in_new_orders(size, batch):
    drawn = train(Curriculum(range(size), recipe="uniform"), thirds, 20, batch)
    assert drawn_ids(drawn[:10]) == drawn_ids(drawn[10:]) == set(range(size))
    assert drawn[:10] != drawn[10:]


def test_a_prompt_that_joins_late_does_not_make_up_the_passes_that_it_missed():
    old, new = Curriculum(range(64), recipe="uniform"), Curriculum(range(80), recipe="uniform")
    train(old, thirds, 40)
    new.load_state_dict(old.state_dict())
    assert drawn_ids(train(new, thirds, 6)) == set(range(80))


def test_a_static_band_keeps_to_its_first_measurement():
    measured = {id: (id % 11, 10) for id in range(110)}
    drawn = train(Curriculum(range(120), recipe="static", measured=measured), lambda id: 1, 20)
    assert drawn_ids(drawn) == {id for id in range(110) if 2 <= id % 11 <= 8}
    with pytest.raises(PassbandError, match="needs pass rates"):
        Curriculum(range(120), recipe="static")


@pytest.mark.parametrize(("recipe", "admitted"), [("dapo", range(1, 8)), ("balanced", range(2, 7))])
def test_filters_admit_their_band_and_ask_for_refills(recipe, admitted):
    curriculum = Curriculum(range(9), recipe=recipe)
    assert [count for count in range(9) if curriculum.observe(count, group(count))] == list(admitted)
    assert curriculum.rules.refills


def test_scalerl_retires_for_good_after_one_group_at_nine_tenths():
    curriculum = Curriculum(range(40), group_size=10, recipe="scalerl")
    curriculum.observe(0, [True] * 9 + [False])
    curriculum.observe(1, [True] * 8 + [False] * 2)
    curriculum.observe(0, MIXED)
    curriculum.sample(1, step=10**6)
    assert curriculum.retired == [0]
    assert 0 not in drawn_ids(train(curriculum, lambda id: 0.2, 10))


def test_skywork_drops_the_extremes_first_and_what_a_stage_always_solved_when_it_ends():
    measured = {id: ([0, 16, 1, 15, 8, 8][id % 6], 16) for id in range(96)}
    curriculum = Curriculum(range(96), recipe="skywork", measured=measured, stage_steps=12)
    first = train(curriculum, lambda id: 1 if id % 6 == 3 else 0.4, 12)
    assert drawn_ids(first) == {id for id in range(96) if id % 6 >= 2}
    assert not curriculum.retired
    second = train(curriculum, lambda id: 0.4, 12)
    assert drawn_ids(second) == {id for id in range(96) if id % 6 in (2, 4, 5)}
    assert [(event["step"], len(event["ids"])) for event in events(curriculum, "retired")] == [(13, 16)]


def test_a_stage_is_one_pass_unless_its_length_is_given():
    curriculum = Curriculum(range(64), recipe="skywork")
    train(curriculum, lambda id: 1 if id < 32 else 0.3, 8)
    assert [event["step"] for event in events(curriculum, "stage")] == [1, 5, 7]


def test_replay_reuses_prompts_near_one_half_with_a_cooldown_and_a_cap():
    curriculum = Curriculum(range(5000), recipe="replay", replay=0.5, rest=3, replay_cap=2)
    steps = {}
    for step in range(1, 41):
        batch = curriculum.sample(16)
        assert sum(id in steps for id in batch) <= 8
        for id in batch:
            steps.setdefault(id, []).append(step)
            curriculum.observe(id, MIXED if id % 2 else ALL)
    assert {len(visits) for id, visits in steps.items() if id % 2 == 0} == {1}
    assert max(map(len, steps.values())) == 3
    assert min(gap for visits in steps.values() for gap in np.diff(visits)) == 4


def test_stages_move_the_band_harder_and_stop_short_of_the_never_solved():
    def rate(id):
        return id % 10 / 10

    measured = {id: (round(16 * rate(id)), 16) for id in range(3000)}
    curriculum = Curriculum(range(3000), recipe="harder", measured=measured, stage_steps=20)
    drawn = train(curriculum, rate, 80)
    first, second, third = (share(drawn[start : start + 20], rate) for start in (0, 20, 40))
    assert first > second + 0.05 > third + 0.1
    assert min(map(rate, drawn_ids(drawn))) > 0
    assert [(event["step"], event["band"]) for event in events(curriculum, "stage")] == [
        (1, [0.3, 0.8]),
        (21, [0.2, 0.65]),
        (41, [0.1, 0.5]),
    ]


def test_stages_from_a_cold_start_give_up_on_a_prompt_after_sixteen_failures():
    drawn = train(Curriculum(range(300), recipe="harder"), thirds, 300)
    assert set(Counter(id for batch in drawn for id in batch if thirds(id) == 0).values()) == {2}
