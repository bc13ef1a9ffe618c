import json

import numpy as np
import pytest

from passband import Curriculum, Verdict
from passband.curriculum import PRESETS, Feed
from passband.history import read_history
from passband.reporting.training import training_page
from passband.selecting import select
from tests.curriculum.world import share

LEVELS = [[0, 0.25, 0.5, 0.75], [0.5], [0.25, 0.5], [0.1], [0.98, 0.99]]
"""The rewards that each kind of prompt gives, equally often."""


def train(curriculum, steps, batch=16):
    rng, drawn = np.random.default_rng(0), []
    for _ in range(steps):
        drawn.append(curriculum.sample(batch))
        for id in drawn[-1]:
            curriculum.observe(id, rng.choice(LEVELS[id % 5], 8))
    return drawn


@pytest.mark.parametrize(
    ("rewards", "belongs"),
    [
        ([0.25, 0.5], True),
        ([0.5, 0.5, None], False),
        ([0.5, 1], True),
        ([Verdict("wrong", partial=0.5), Verdict("wrong")], True),
    ],
)
def test_a_group_is_silent_when_its_rewards_are_equal(rewards, belongs):
    curriculum = Curriculum(["a"])
    assert curriculum.observe("a", rewards) is belongs
    assert curriculum.metrics()["silent_so_far"] == (not belongs)


@pytest.mark.parametrize("recipe", ["default", "harder"])
def test_draws_go_to_prompts_whose_rewards_differ_and_can_rise(recipe):
    curriculum = Curriculum(range(500), recipe=recipe)
    assert share(train(curriculum, 120)[60:], lambda id: id % 5 in (0, 2)) > 0.65
    rates = curriculum.pass_rates()
    for kind, levels in enumerate(LEVELS):
        assert np.mean([rates[id] for id in range(kind, 500, 5)]) == pytest.approx(np.mean(levels), abs=0.06)
    assert not curriculum.retired


def test_constant_prompts_are_retried_but_not_replayed():
    for rules, wanted in (
        ({"retry": 1, "retry_after": 1}, 1),
        ({"recipe": "replay", "replay": 1, "rest": 0}, 0),
    ):
        curriculum = Curriculum(range(100), **rules)
        curriculum.observe(0, [0.25, 0.75])
        curriculum.observe(1, [0.5, 0.5])
        assert curriculum.sample(1) == [wanted]


@pytest.mark.parametrize(("recipe", "least"), [("default", 0.8), ("static", 1)])
def test_a_prompt_that_was_measured_as_constant_is_passed_over(recipe, least):
    measured = {id: (8, 16, 0.5, id % 2 * 0.2) for id in range(100)}
    assert (
        share([Curriculum(range(100), recipe=recipe, measured=measured).sample(40)], lambda id: id % 2)
        >= least
    )


def test_admission_and_retirement_go_by_the_mean():
    balanced, scalerl = (Curriculum(range(3), recipe=recipe) for recipe in ("balanced", "scalerl"))
    groups = [[0.25, 0.5], [0.1, 0.2], [0.9, 1]]
    assert [balanced.observe(id, group) for id, group in enumerate(groups)] == [True, False, False]
    assert all(scalerl.observe(id, group) for id, group in enumerate(groups))
    assert scalerl.retired == [2]


@pytest.mark.parametrize("recipe", sorted(set(PRESETS) - {"static"}))
def test_a_graded_run_is_restored_exactly(recipe):
    first, second = (Curriculum(range(100), recipe=recipe) for _ in range(2))
    train(first, 15)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert train(first, 10) == train(second, 10)


def step(feed, number=1):
    for count in feed.rounds(number, 4):
        for id in feed.draw(count):
            feed.observe(id, np.array([0.25, 0.75 if id % 2 else 0.25]))
    return feed.end_step()


def test_a_threshold_that_nothing_reaches_does_not_empty_the_batch(caplog):
    feed = Feed(Curriculum(range(40), 2, recipe="dapo"), solved_at=1)
    used, metrics = step(feed)
    assert len(used) == 4
    assert metrics["refills"] < 10
    assert "leave out solved_at" in caplog.text


def test_a_step_that_trains_on_nothing_says_so(caplog):
    assert not step(Feed(Curriculum(range(0, 40, 2), 2, recipe="scalerl")))[0]
    assert "trains on nothing" in caplog.text


def test_the_log_the_report_and_select_follow_graded_rewards(tmp_path):
    groups = {"a": [0.25, 0.75], "b": [0.5, 0.5], "c": [0, 0.25], "d": [0, 0]}
    feed = Feed(Curriculum(groups.keys(), 2))
    feed.begin(tmp_path)
    for number in (1, 2):
        for count in feed.rounds(number, 4):
            for id in feed.draw(count):
                feed.observe(id, [9, 7], [0.75, 1] if (id, number) == ("a", 2) else groups[id])
        metrics = feed.end_step()[1]
    assert (metrics["silent"], metrics["solved"]) == (0.5, 3 / 8)
    run = read_history(tmp_path)
    assert (run.reward.sum(), run.successes.sum(), run.silent.sum()) == (5.25, 1, 4)
    assert training_page(tmp_path)[0].headlines[1:3] == [
        ("50.0%", "of groups were silent"),
        ("12.5%", "of groups were in the band"),
    ]
    hardest, moved = select(tmp_path, "hardest"), select(tmp_path, "variance", keep=1)
    assert dict(zip(hardest.ids, hardest.scores, strict=True)) == {"c": 0.875, "a": 0.3125}
    assert (moved.ids, moved.scores) == (["a"], [0.1875])
    assert select(tmp_path, "limr").ids[0] == "b"
    assert select(tmp_path, "never-solved").ids == ["d"]
