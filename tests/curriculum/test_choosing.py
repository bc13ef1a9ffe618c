import itertools
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from passband import Curriculum, PassbandError, Verdict
from tests.curriculum.world import ALL, MIXED, NONE, events, share, thirds, train


def is_mixed(id):
    return thirds(id) == 0.5


def test_it_favours_the_mixed_prompts_and_uses_all_of_them_evenly():
    drawn = train(Curriculum(range(600)), thirds, 200)
    assert all(len(set(batch)) == 16 for batch in drawn)
    assert share(drawn[60:], is_mixed) > 0.6
    visits = Counter(id for batch in drawn for id in batch if is_mixed(id))
    assert len(visits) == 200
    assert max(visits.values()) <= 1.5 * np.mean(list(visits.values()))


def test_a_long_run_does_not_drift_back_to_the_silent_prompts():
    assert share(train(Curriculum(range(300)), thirds, 1200)[1000:], is_mixed) > 0.6


def test_a_prompt_just_used_rests():
    drawn = train(Curriculum(range(600)), thirds, 120)
    again = [len(set(first) & set(second)) for first, second in itertools.pairwise(drawn)]
    assert np.mean(again) < 0.1 * 16 * 16 / 600  # A tenth of what independent draws would repeat.


def test_unused_prompts_come_first_while_they_are_as_promising():
    def distinct(**rules):
        return len(
            {id for batch in train(Curriculum(range(1600), **rules), lambda id: 0.5, 100) for id in batch}
        )

    assert distinct() > 1300 > distinct(breadth=0)


def test_it_leans_to_the_hard_side():
    measured = {id: (4 if id % 2 else 28, 32) for id in range(2000)}
    assert share([Curriculum(range(2000), measured=measured).sample(400)], lambda id: id % 2) > 0.75
    assert share([Curriculum(range(2000), measured=measured, lean=-1).sample(400)], lambda id: id % 2) < 0.25


def test_half_of_a_batch_is_the_best_and_the_rest_can_be_any_prompt():
    measured = {id: (8 if id < 8 else 16, 16) for id in range(400)}
    for seed in range(5):
        batch = Curriculum(range(400), seed=seed, measured=measured, retire_at=None).sample(16)
        assert set(batch[:8]) == set(range(8))
    measured = {id: (8 if id < 200 else 0, 16) for id in range(400)}
    drawn = [Curriculum(range(400), seed=seed, measured=measured).sample(16) for seed in range(30)]
    assert 0.01 < share(drawn, lambda id: id >= 200) < 0.15


def test_the_lottery_is_as_fair_in_a_pool_that_is_too_large_to_weigh_whole():
    def silent_share(size):
        measured = {id: (8 if id % 20 == 0 else 0, 16) for id in range(size)}
        drawn = [Curriculum(range(size), seed=seed, measured=measured).sample(200)[100:] for seed in range(4)]
        return share(drawn, lambda id: id % 20 > 0)

    assert silent_share(100_000) == pytest.approx(silent_share(16_000), abs=0.1)


def test_a_large_pool_returns_to_the_few_mixed_prompts_that_it_has_found():
    curriculum = Curriculum(range(100_000))
    drawn = train(curriculum, lambda id: 0.5 * (id % 20 == 0), 60, batch=64)
    assert share(drawn[40:], lambda id: id % 20 == 0) > 0.08


def word_problem(id):
    topic = ["Prove a bound on elliptic curves", "Solve a quadratic equation", "Count the apples"][id % 3]
    return f"{topic}, given {id * 7919 % 1000} and {id}."


@pytest.mark.parametrize(
    "hint",
    [
        {"texts": [word_problem(id) for id in range(3000)]},
        {"texts": {id: [{"role": "user", "content": "難中易"[id % 3] + f"問題{id}"}] for id in range(3000)}},
        {"features": np.eye(3)[np.arange(3000) % 3]},
        {"features": np.arange(3000) % 3},
        {"features": np.random.default_rng(0).normal(np.eye(3).repeat(100, 1)[np.arange(3000) % 3])},
    ],
    ids=["text", "messages", "features", "one number", "embeddings"],
)
def test_what_is_learned_carries_to_unseen_prompts(hint):
    seen, firsts = set(), []
    for batch in train(Curriculum(range(3000), **hint), thirds, 40):
        firsts.append(set(batch) - seen)
        seen.update(batch)
    assert share(firsts[15:], is_mixed) > 0.7


def test_it_finds_the_middle_of_a_difficulty_that_is_spread_over_many_features():
    features = np.random.default_rng(0).normal(size=(20_000, 16))
    rates = 1 / (1 + np.exp(-1.5 * features.sum(axis=1)))
    in_band = (rates > 0.1) & (rates < 0.9)
    drawn = train(Curriculum(range(20_000), features=features), rates.item, 40)
    assert in_band.mean() < 0.3
    assert share(drawn[20:], in_band.item) > 0.65
    assert len({id for batch in drawn for id in batch}) > 500


@pytest.mark.parametrize("texts", [["same"] * 40, [""] * 40, ["\ud800" * n for n in range(40)]])
def test_texts_that_say_nothing_do_no_harm(texts):
    assert share(train(Curriculum(range(40), texts=texts), thirds, 20, batch=4)[10:], is_mixed) > 0.55


def test_unsolved_prompts_get_another_chance_and_are_followed_once_solved():
    curriculum = Curriculum(range(300))
    train(curriculum, thirds, 60)
    # The policy has improved: the mixed prompts are mastered, and the hard ones within reach.
    drawn = train(curriculum, lambda id: 0.4 if id % 3 == 0 else 1, 60)
    assert share(drawn[30:], lambda id: id % 3 == 0) > 0.6


def test_unsolved_prompts_are_retried_while_the_band_is_still_full():
    drawn = train(Curriculum(range(900)), thirds, 600)
    assert 0.01 < share(drawn[100:], lambda id: id % 3 == 0) < 0.25


def test_old_evidence_fades():
    curriculum = Curriculum(range(50), measured={id: (16 * (id % 2), 16) for id in range(50)}, half_life=10)
    assert curriculum.pass_rates()[0] < 0.05
    curriculum.sample(1, step=200)
    assert curriculum.pass_rates()[0] == pytest.approx(0.5, abs=0.05)


def test_a_mastered_prompt_is_retired_and_looked_at_again_much_later():
    curriculum = Curriculum(range(160), retire_for=3, breadth=0.2)
    curriculum.sample(16)
    for outcomes in (ALL, ALL, MIXED, ALL, ALL):
        curriculum.observe(0, outcomes)
    assert not curriculum.retired
    curriculum.observe(0, ALL)
    assert curriculum.retired == events(curriculum, "retired")[0]["ids"] == [0]
    drawn = train(curriculum, lambda id: 0.5, 60)
    assert share(drawn[:29], lambda id: id == 0) == 0 < share(drawn[29:], lambda id: id == 0)


def test_a_narrow_band_is_not_drilled_while_the_easy_prompts_go_unwatched():
    drawn = train(Curriculum(range(300)), lambda id: 0.5 if id < 30 else 0.97, 600)[300:]
    visits = Counter(id for batch in drawn for id in batch)
    assert len(visits) == 300
    assert 0.2 < share(drawn, lambda id: id < 30) < 0.5


def test_a_small_pool_notices_soon_that_its_retired_prompts_are_failing_again():
    curriculum = Curriculum(range(300))
    train(curriculum, lambda id: 0.1 if id < 60 else 1, 300)
    assert len({id for event in events(curriculum, "retired") for id in event["ids"]}) > 200
    drawn = train(curriculum, lambda id: 0.1 if id < 60 else 0.7, 100)
    assert share(drawn[60:], lambda id: id >= 60) > 0.7


def test_retirement_before_the_first_draw_lasts_as_many_passes():
    curriculum = Curriculum(range(100), retire_after=8)
    curriculum.observe(0, ALL)
    train(curriculum, lambda id: 0.5, 19, batch=10)
    assert 0 in curriculum.retired
    curriculum.sample(10)
    assert 0 not in curriculum.retired


def test_a_retired_prompt_that_fails_returns():
    curriculum = Curriculum(range(10), retire_after=8)
    curriculum.observe(0, ALL)
    curriculum.observe(0, MIXED)
    assert not curriculum.retired
    assert events(curriculum, "returned")[0]["ids"] == [0]


@pytest.mark.parametrize(
    ("outcomes", "belongs"),
    [
        (MIXED, True),
        (ALL, False),
        (NONE, False),
        ([], False),
        ([None, None], False),
        ([True, None, None], False),
        ([1.0, float("nan"), 0], True),
        (np.array([1, 0, 0]), True),
        (iter([Verdict("solved"), Verdict("truncated")]), True),
    ],
)
def test_only_a_mixed_group_belongs_in_the_loss(outcomes, belongs):
    assert Curriculum(["a"]).observe("a", outcomes) is belongs


def test_a_missing_outcome_is_not_a_failure():
    ragged, short = Curriculum(["a", "b"]), Curriculum(["a", "b"])
    ragged.observe("a", [True, None, True, None])
    short.observe("a", [True, True])
    assert ragged.state_dict() == short.state_dict()


def test_the_order_in_which_groups_come_back_does_not_matter():
    def next_batch(arrange):
        curriculum = Curriculum(range(90))
        for id in arrange(curriculum.sample(30) + curriculum.sample(30)):
            curriculum.observe(id, [NONE, MIXED, ALL][id % 3])
        return curriculum.sample(30)

    assert next_batch(sorted) == next_batch(reversed)


@pytest.mark.parametrize("size", [64, 30_000])
def test_prompts_in_flight_are_not_drawn_again_until_nothing_else_is_left(size):
    curriculum = Curriculum(range(size))
    drawn = [
        id for _ in range(20 * (size > 64) or 4) for id in curriculum.sample(size // 20 if size > 64 else 16)
    ]
    assert sorted(drawn) == sorted(curriculum.in_flight) == list(range(size))
    assert len(set(curriculum.sample(16))) == 16


def test_a_group_that_never_comes_back_is_given_up():
    curriculum = Curriculum(range(64))
    lost = curriculum.sample(4)
    drawn = train(curriculum, lambda id: 0.5, 110, batch=4)
    assert share(drawn[:90], lambda id: id in lost) == 0 < share(drawn[90:], lambda id: id in lost)
    assert not curriculum.in_flight


def test_the_warning_comes_well_before_the_band_is_dry(caplog):
    curriculum = Curriculum(range(600))
    train(curriculum, lambda id: 0.5, 40)
    assert not caplog.records
    train(curriculum, lambda id: 1 if id < 2 * (curriculum.step - 40) else 0.5, 400)
    (low,), (dry,) = events(curriculum, "low"), events(curriculum, "dry")
    # The last 16 mixed prompts, one batch, are mastered from step 332 on.
    assert 200 < low["step"] < 312 < dry["step"]
    assert ["running dry" in message for message in caplog.messages] == [True, False]


@pytest.mark.parametrize("seed", range(4))
def test_a_small_steady_supply_is_called_narrow_and_not_running_dry(caplog, seed):
    curriculum = Curriculum(range(72), seed=seed)
    train(curriculum, thirds, 60)
    (narrow,) = events(curriculum, "narrow")
    (message,) = caplog.messages
    assert "is narrow" in message
    assert f"About {narrow['supply']} of" in message


def test_correcting_a_first_guess_is_not_taken_for_a_falling_supply(caplog):
    for seed in range(4):
        train(Curriculum(range(1000), seed=seed), lambda id: 0.5 if id < 100 else id % 2, 80, batch=8)
    assert not caplog.records


def test_a_set_of_ids_gives_the_same_batches_whatever_its_order():
    rising, falling = set(range(0, 24, 8)), set(range(16, -1, -8))
    assert list(rising) != list(falling)
    assert Curriculum(rising).sample(3) == Curriculum(falling).sample(3)


def test_ids_counts_and_outcomes_may_come_in_arrays():
    curriculum = Curriculum(range(3), measured={0: np.array([1, 8])})
    assert curriculum.observe(np.array(1), [np.array(1.0), np.float32(0), np.array(np.nan)])
    rates = curriculum.pass_rates()
    assert rates[0] < 0.25 < rates[1]


@pytest.mark.parametrize("rate", [0, 1])
@pytest.mark.parametrize("recipe", ["default", "scalerl", "skywork", "replay", "harder"])
def test_a_dry_band_still_fills_every_batch(recipe, rate):
    curriculum = Curriculum(range(40), recipe=recipe)
    assert all(len(set(batch)) == 16 for batch in train(curriculum, lambda id: rate, 30))
    assert events(curriculum, "dry")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Curriculum([]), "empty"),
        (lambda: Curriculum("run"), "Curriculum.load"),
        (lambda: Curriculum(["a", "a"]), "'a' occurs 2 times"),
        (lambda: Curriculum([1.5]), "not float"),
        (lambda: Curriculum([1], group_size=1), "at least 2"),
        (lambda: Curriculum([1], recipe="best"), "one of: default"),
        (lambda: Curriculum([1], rests=3), "Did you mean rest"),
        (lambda: Curriculum([1], admit=(0.8, 0.2)), "lower first"),
        (lambda: Curriculum([1, 2], texts=["a"]), "2 ids and 1 texts"),
        (lambda: Curriculum([1, 2], texts={1: "a"}), "such as 2"),
        (lambda: Curriculum([1, 2], texts=["a", None]), "must be a string"),
        (lambda: Curriculum([1, 2], features=[1, np.nan]), "NaN"),
        (lambda: Curriculum([1, 2], features=[[1], [1, 2]]), "same count"),
        (lambda: Curriculum([1], measured={"1": (1, 2)}), "among the ids"),
        (lambda: Curriculum([1], measured={1: (3, 2)}), "successes, rollouts"),
        (lambda: Curriculum([1], measured={1: 0.5}), "successes, rollouts"),
        (lambda: Curriculum([1]).sample(2), "Cannot draw 2"),
        (lambda: Curriculum([1]).sample(-1), "at least 0"),
        (lambda: Curriculum([1]).observe("1", MIXED), "no prompt '1'"),
        (lambda: Curriculum([1]).observe(1, [0.3, 1.1]), "not a shaped reward"),
        (lambda: Curriculum([1]).observe(1, True), "one for each rollout"),
        (lambda: Curriculum([1]).observe(1, np.array(True)), "one for each rollout"),
        (lambda: Curriculum([1]).observe(1, {0: True, 1: True}), "one for each rollout"),
        (lambda: Curriculum([1]).observe(1, [np.ones(8)]), "True, False or None"),
        (lambda: Curriculum([1]).observe([1], MIXED), "one prompt's id"),
        (lambda: Curriculum([1], measured=[(1, 8)]), "must be a dict"),
        (lambda: Curriculum([1], measured={1: ("1", "8")}), "successes, rollouts"),
        (lambda: Curriculum({1, 2}, texts=["a", "b"]), "A set has no order"),
        (lambda: Curriculum([1, 2], features=3), "order of the ids"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(PassbandError, match=message):
        make()


def test_the_curriculum_needs_no_torch():
    code = "import sys, passband; passband.Curriculum([1], texts=['a']).sample(1); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
