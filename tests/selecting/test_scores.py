import random
from fractions import Fraction
from statistics import mean, pvariance

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from passband import Curriculum, PassbandError
from passband.selecting import select
from passband.selecting.scores import best


def group(id, step, successes, size=8):
    return {"id": id, "step": step, "rewards": [1] * successes + [0] * (size - successes)}


def log_of(trace):
    """Step by step, with None for a missing visit."""
    visits = range(max(map(len, trace.values())))
    return [
        group(id, visit + 1, round(rates[visit] * 8))
        for visit in visits
        for id, rates in trace.items()
        if visit < len(rates) and rates[visit] is not None
    ]


def scores_of(*arguments, **options):
    selection = select(*arguments, **options)
    return dict(zip(selection.ids, selection.scores, strict=True))


def plain_limr(table):
    means = [mean(column) for column in zip(*table.values(), strict=True)]
    most = sum((1 - m) ** 2 for m in means) or 1
    return {
        id: 1 - sum((r - m) ** 2 for r, m in zip(row, means, strict=True)) / most for id, row in table.items()
    }


seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
COUNTS = st.integers(1, 40).flatmap(lambda size: st.tuples(st.integers(0, size), st.just(size)))


@seeded
@given(st.lists(st.lists(COUNTS, min_size=2, max_size=6), min_size=1, max_size=6))
def test_variance_is_the_exact_population_deviation_for_ragged_groups(prompts):
    log = [
        group(id, step, *counts) for id, visits in enumerate(prompts) for step, counts in enumerate(visits)
    ]
    exact = {id: float(pvariance([Fraction(*c) for c in visits])) ** 0.5 for id, visits in enumerate(prompts)}
    assert scores_of(log, "variance") == pytest.approx(exact, rel=1e-15, abs=0)


@seeded
@given(st.lists(st.lists(COUNTS, min_size=3, max_size=3), min_size=1, max_size=6))
def test_limr_follows_its_formula_exactly(prompts):
    log = [
        group(id, step, *counts) for id, visits in enumerate(prompts) for step, counts in enumerate(visits)
    ]
    exact = plain_limr({id: [Fraction(*counts) for counts in visits] for id, visits in enumerate(prompts)})
    assert scores_of(log, "limr") == {id: float(score) for id, score in exact.items()}


@pytest.mark.parametrize("by", ["variance", "hardest"])
def test_ties_keep_input_order_where_floating_point_would_break_them(by):
    rates, shuffler = [n * n % 11 / 10 for n in range(50)], random.Random(0)
    trace = {f"p{shuffler.random()}": shuffler.sample(rates, len(rates)) for _ in range(40)}
    assert len({np.std(rates) for rates in trace.values()}) > 1
    assert select(trace, by).ids == list(trace)
    assert select(dict(reversed(trace.items())), by).ids == list(trace)[::-1]


@pytest.mark.parametrize("shape", [dict, log_of])
def test_a_missing_epoch_takes_the_next_value_and_at_the_end_the_last(shape):
    trace = {"a": [0, 0.25, 0.5, 1], "b": [None, None, 0.5, 0.75], "c": [0.125, None, 1], "d": [0, 0, 0, 0.5]}
    filled = {**trace, "b": [0.5, 0.5, 0.5, 0.75], "c": [0.125, 1, 1, 1]}
    assert scores_of(shape(trace), "limr") == pytest.approx(plain_limr(filled))


def test_epochs_are_found_in_a_shuffled_run_that_drops_its_last_batch():
    shuffler, log, table = random.Random(1), [], {id: [None] * 4 for id in range(22)}
    for epoch in range(4):
        for place, id in enumerate(shuffler.sample(range(22), 20)):
            successes = shuffler.randint(0, 8)
            log.append(group(id, epoch * 5 + place // 4 + 1, successes))
            table[id][epoch] = successes / 8
    assert scores_of(log, "limr") == scores_of(log, "limr", epoch_steps=5) == scores_of(table, "limr")


@pytest.mark.parametrize("batch", [3, 8, 20])
def test_a_batch_may_hold_the_end_of_one_pass_and_the_start_of_the_next(batch, caplog):
    curriculum, chance = Curriculum(range(53), recipe="uniform"), random.Random(3)
    log, table = [], {id: [] for id in range(53)}
    for step in range(1, 330 // batch):
        for id in curriculum.sample(batch):
            log.append(group(id, step, successes := chance.randint(0, 8)))
            curriculum.observe(id, [reward == 1 for reward in log[-1]["rewards"]])
            table[id].append(successes / 8)
    found = scores_of(log, "limr")
    assert "guess" not in caplog.text
    assert found == scores_of(table, "limr")


def test_passes_are_still_the_epochs_when_every_prompt_misses_some(caplog):
    shuffler, log, table = random.Random(2), [], {id: [None] * 8 for id in range(80)}
    for epoch in range(8):
        drawn = [id for id in shuffler.sample(range(80), 80) if id % 8 != epoch]
        for place, id in enumerate(drawn):
            successes = shuffler.randint(0, 8)
            log.append(group(id, epoch * 7 + place // 10 + 1, successes))
            table[id][epoch] = successes / 8
    selection = select(log, "limr")
    assert (selection.method["epochs"], selection.method["epochs_filled"]) == (8, 1 / 8)
    assert "guess" not in caplog.text
    assert scores_of(log, "limr") == scores_of(table, "limr")


@pytest.mark.parametrize(("short", "guessed"), [([0, 1], True), ([0, None, 1], False)])
def test_visits_that_are_missing_without_a_mark_make_the_epochs_a_guess(short, guessed, caplog):
    select({"a": [0, 0.5, 1], "b": [0, 0.25, 0.5], "c": short}, "limr")
    assert ("epochs are a guess" in caplog.text) == guessed


def test_visits_are_the_epochs_of_a_run_without_even_passes():
    trace = {"a": [0, 0.5, 1], "b": [0.25, 0.25, 0.5], "c": [1, 1, 1]}
    one_by_one = [(id, rate) for id, rates in trace.items() for rate in rates]
    log = [group(id, step, round(rate * 8)) for step, (id, rate) in enumerate(one_by_one)]
    assert scores_of(log, "limr") == pytest.approx(plain_limr(trace))
    assert scores_of(log[::-1], "limr") == pytest.approx(plain_limr(trace))


def test_a_few_long_histories_do_not_set_the_number_of_epochs():
    trace = {"a": [0, 0.5], "b": [0.25, 1], "c": [0, 0.25, 1, 1, 1]}
    assert scores_of(trace, "limr") == pytest.approx(plain_limr({id: r[:2] for id, r in trace.items()}))
    assert scores_of(trace, "limr", epochs=1) == pytest.approx(
        plain_limr({id: r[:1] for id, r in trace.items()})
    )


def test_groups_within_an_epoch_are_pooled():
    log = [group("a", 1, 0, 2), group("a", 2, 6, 6), group("b", 1, 4), group("a", 3, 8), group("b", 4, 2)]
    assert scores_of(log, "limr", epoch_steps=2) == pytest.approx(
        plain_limr({"a": [0.75, 1], "b": [0.5, 0.25]})
    )


def test_hardest_leaves_out_what_was_never_solved(caplog):
    log = [
        group("easy", 1, 8),
        group("never", 1, 0),
        group("hard", 1, 0),
        group("hard", 2, 1),
        group("mid", 1, 4),
    ]
    assert list(scores_of(log, "hardest", keep=4).items()) == [("hard", 15 / 16), ("mid", 0.5), ("easy", 0)]
    assert "Only 3 prompts" in caplog.text


def test_never_solved_prompts_come_most_often_tried_first():
    log = [
        group("once", 1, 0),
        group("late", 1, 0),
        group("twice", 1, 0),
        group("twice", 2, 0),
        group("late", 2, 1),
    ]
    assert list(scores_of(log, "never-solved").items()) == [("twice", 16), ("once", 8)]
    assert select(log, "never-solved", min_score=16).ids == ["twice"]


def test_the_random_control_depends_on_the_seed_and_not_on_rewards_or_order():
    log = [group(id, 1, id % 9) for id in range(400)]
    control = select(log, "random", keep=100)
    assert control.ids == select([group(id, 1, 0) for id in reversed(range(400))], "random", keep=100).ids
    assert 10 < len(set(control.ids) & set(select(log, "random", keep=100, seed=1).ids)) < 40
    assert 35 < sum(id < 200 for id in control.ids) < 65


def test_a_share_is_of_all_prompts_so_that_methods_match_in_size():
    log = [group(id, 1, id % 3) for id in range(100)]
    assert len(select(log, "hardest", keep="7%")) == len(select(log, "random", keep="7%")) == 7


def test_a_score_on_the_threshold_is_kept():
    assert best(np.array([0.59, 0.6, np.nan, 0.7, 0.6]), min_score=0.6).tolist() == [3, 1, 4]


@pytest.mark.parametrize(
    ("by", "options", "cause"),
    [
        ("variance", {}, "one group for each prompt"),
        ("hardest", {"keep": 0}, "number of prompts"),
        ("hardest", {"keep": 0.1}, "such as 10%"),
        ("hardest", {"keep": "101%"}, "such as 10%"),
        ("hardest", {"epochs": 3}, "only to --by limr"),
        ("easiest", {}, "variance"),
    ],
)
def test_a_selection_that_would_mean_nothing_is_refused(by, options, cause):
    with pytest.raises(PassbandError, match=cause):
        select([group("a", 1, 2)], by, **options)
