import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from passband.building.training_order import training_order
from passband.recipe import Matching
from passband.types import Prompt


def families(sizes, wrapper=""):
    """Members differ in their numbers and one word. An id starts with its family."""
    rng = random.Random(1)

    def word():
        return "".join(rng.choices("bcfghklmnpruvz", k=6))

    rows = []
    for family, size in enumerate(sizes):
        story = " ".join(word() for _ in range(16))
        rows += [
            Prompt(f"{family}/{n}", f"{wrapper}{word()} has {n} {story} and {rng.randrange(99)}?")
            for n in range(size)
        ]
    return rows


def ordered(rows, window, seed=0, p_hat=None, **options):
    p_hat = [0.5] * len(rows) if p_hat is None else p_hat
    order = training_order(rows, p_hat, Matching(accumulation_window=window, **options), seed)
    assert sorted(order) == list(range(len(rows)))
    return order


def crowding(rows, order, window):
    """The most members of one family in one window."""
    return max(Counter((at // window, rows[row].id.split("/")[0]) for at, row in enumerate(order)).values())


@settings(deadline=None, max_examples=40, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.integers(1, 9), min_size=1, max_size=12), st.integers(2, 7), st.integers(0, 9))
def test_relatives_share_no_window_whenever_that_is_possible(sizes, window, seed):
    rows = families(sizes)
    full, rest = divmod(len(rows), window)
    possible = max(sizes) <= full or (max(sizes) == full + 1 and sizes.count(full + 1) <= rest)
    assert (crowding(rows, ordered(rows, window, seed), window) == 1) == possible or len(rows) <= window


@pytest.mark.parametrize("order", ["shuffle", "easy_to_hard"])
def test_a_tight_set_inside_a_long_wrapper_is_spread(order):
    rows = families(
        [8] * 8, "Welcome to the marathon of puzzles, where elegance earns you bonus points. " * 3
    )
    p_hat = [int(row.id[0]) / 10 for row in rows]
    assert crowding(rows, ordered(rows, 8, p_hat=p_hat, order=order), 8) == 1


def test_a_family_too_large_to_part_is_spread_evenly():
    rows = families([20] + [1] * 60)
    assert crowding(rows, ordered(rows, 8), 8) == 2


def test_the_order_depends_on_the_seed_and_not_on_the_input_order():
    rows = families([3, 9, 1, 1, 4, 2] * 4)

    def ids(rows, seed):
        return [rows[at].id for at in ordered(rows, 8, seed)]

    assert ids(rows, 0) == ids(rows[::-1], 0) != ids(rows, 1)


@pytest.mark.parametrize(
    "rows", [families([1] * 100), [Prompt(str(n), f"What is {n} + 3?") for n in range(100)]]
)
def test_easy_to_hard_runs_from_high_pass_rates_to_low(rows):
    p_hat = np.random.default_rng(0).random(100)
    assert list(p_hat[ordered(rows, 10, p_hat=p_hat, order="easy_to_hard")]) == sorted(p_hat, reverse=True)


def test_an_empty_set_has_an_empty_order():
    assert ordered([], 8) == []


@pytest.mark.parametrize("order", ["shuffle", "easy_to_hard"])
def test_any_stretch_of_a_mixed_set_holds_the_shares(order):
    domains = ["math"] * 120 + ["code"] * 60 + ["logic"] * 20
    prompts = [Prompt(f"p{i}", f"Question {i}", domain=domain) for i, domain in enumerate(domains)]
    p_hat = [i / 200 for i in range(200)]
    positions = training_order(prompts, p_hat, Matching(order=order, accumulation_window=1), 0, mixed=True)
    for start in range(0, 200, 10):
        stretch = [domains[at] for at in positions[start : start + 10]]
        assert [stretch.count(name) for name in ("math", "code", "logic")] == [6, 3, 1]
    maths = [at for at in positions if at < 120]
    assert (maths == sorted(maths, reverse=True)) == (order == "easy_to_hard")
