from dataclasses import replace

import numpy as np
import pytest

from passband.errors import PassbandError
from passband.measurement import make_schedule
from passband.measurement.planners import adaptive, belief
from passband.recipe import Measuring
from passband.types import BUCKETS
from testbed.simulation import (
    Outcomes,
    busy_shares,
    drive,
    fixed_misplaced,
    hinted_prompts,
    measure,
    misplaced,
    plain_prompts,
)

RATES = np.random.default_rng(0).beta(0.4, 0.4, 300)
PROMPTS = hinted_prompts(RATES)
JOBS = [
    {},
    {"keep": 30},
    {"budget": 900},
    {"budget": 200_000, "budget_unit": "tokens"},
    {"sample": 80},
    {"sample": 80, "keep": 30, "budget": 500},
    {"confirm": 24},
    {"band": (0, 1)},
    {"rollouts": 8, "keep": 30},
    {"rollouts": 8, "budget": 200_000, "budget_unit": "tokens"},
]


def run(settings, prompts=PROMPTS, rates=RATES, capacity=1, seed=0, broken=(), **options):
    outcomes = Outcomes(rates)
    schedule = make_schedule(prompts, Measuring.of(**settings), **options)
    return drive(schedule, outcomes, capacity, seed, broken), outcomes


def same(first, second):
    names = ("reasons", "successes", "rollouts", "p_hat", "low", "high")
    arrays = all(np.array_equal(getattr(first, n), getattr(second, n), equal_nan=True) for n in names)
    return arrays and first.record == second.record


@pytest.mark.parametrize("settings", JOBS, ids=str)
def test_arrival_order_and_capacity_decide_nothing(settings):
    first, _ = run(settings, broken={7, 100})
    assert same(first, run(settings, capacity=37, seed=1, broken={7, 100})[0])
    assert first.reason(7) == "not_measured"


@pytest.mark.parametrize("settings", JOBS, ids=str)
def test_buckets_say_what_was_seen(settings):
    result, outcomes = run(settings)
    low, high = settings.get("band", (0.2, 0.8))
    assert result.record.rollouts == outcomes.rollouts
    assert result.record.tokens == outcomes.tokens
    for at, bucket in enumerate(result.bucket):
        seen = outcomes.solved[at, : result.rollouts[at]]
        assert seen.sum() == result.successes[at]
        placed = len(seen) > 0 and result.reason(at) != "given_up"
        assert (BUCKETS[bucket] == "always_solved") == (placed and seen.all())
        assert (BUCKETS[bucket] == "never_solved") == (placed and not seen.any())
        assert np.isnan(result.p_hat[at]) == (len(seen) == 0)
        assert len(seen) == 0 or result.low[at] <= result.p_hat[at] <= result.high[at]
        assert BUCKETS[bucket] != "prompts" or low <= result.p_hat[at] <= high


def test_the_order_of_the_pool_decides_nothing():
    outcomes = Outcomes(RATES)
    outcomes.solved = outcomes.solved[::-1]
    backwards = drive(make_schedule(PROMPTS[::-1], Measuring(keep=30)), outcomes)
    forwards, _ = run({"keep": 30})
    assert np.array_equal(backwards.rollouts[::-1], forwards.rollouts)
    assert np.array_equal(backwards.bucket[::-1], forwards.bucket)


def test_fixed_rollouts_keep_exactly_the_band_with_its_ends():
    result, outcomes = run({"rollouts": 10})
    successes = outcomes.solved[:, :10].sum(axis=1)
    assert (result.rollouts == 10).all()
    assert np.array_equal(result.p_hat, successes / 10)
    assert np.array_equal(result.bucket == 0, (successes >= 2) & (successes <= 8))


@pytest.mark.parametrize("rollouts", [None, 8])
@pytest.mark.parametrize("keep", [1, 5, 50])
def test_keep_stops_at_exactly_that_many(rollouts, keep):
    result, _ = run({"keep": keep, "rollouts": rollouts})
    assert (result.bucket == 0).sum() == keep
    assert (result.record.stopped, result.record.shortfall) == ("keep", 0)
    assert result.record.measured < len(PROMPTS)
    if rollouts is None and keep == 50:
        assert result.record.rollouts < run({"keep": keep, "rollouts": 16})[0].record.rollouts


@pytest.mark.parametrize("rollouts", [None, 8])
def test_a_pool_that_cannot_supply_keep_gives_what_it_has(rollouts):
    result, _ = run({"keep": 1000, "rollouts": rollouts})
    kept = (result.bucket == 0).sum()
    assert kept > 0.8 * (run({"rollouts": rollouts})[0].bucket == 0).sum()
    assert result.record.shortfall == 1000 - kept


@pytest.mark.parametrize("share", [0.85, 0.95, 1.15])
def test_keeping_most_of_the_band_costs_and_yields_about_as_much_as_the_whole_pool(share):
    rates = np.random.default_rng(3).beta(2, 2.5, 600)
    whole = measure(rates)
    band = (whole.bucket == 0).sum()
    result = measure(rates, keep=int(share * band))
    assert result.record.rollouts < 1.3 * whole.record.rollouts
    assert (result.bucket == 0).sum() >= int(min(share, 0.95) * band)


def test_a_shortfall_is_declared_only_once_every_prompt_was_tried():
    rates = np.random.default_rng(4).choice([0, 0.5, 1], 1000)
    prompts = [replace(p, columns={"rate": rate}) for p, rate in zip(plain_prompts(1000), rates, strict=True)]
    record = measure(rates, prompts, keep=500, prior_column="rate").record
    assert (record.stopped, record.measured) == ("done", 1000)
    assert record.shortfall > 0


def test_a_sample_keeps_no_more_than_keep():
    result, _ = run({"sample": 100, "keep": 5})
    assert (result.bucket == 0).sum() == 5


def test_keep_searches_the_whole_of_a_pool_whose_band_is_nearly_empty():
    rates = np.where(np.arange(3000) % 200 == 0, 0.5, 1.0)
    result, _ = run({"keep": 8}, plain_prompts(3000), rates)
    assert (result.bucket == 0).sum() == 8


@pytest.mark.parametrize("other", [{}, {"rollouts": 8}, {"confirm": 32}, {"keep": 200}, {"sample": 300}])
@pytest.mark.parametrize("budget", [17, 150, 1001])
def test_a_budget_in_rollouts_is_a_hard_cap_and_is_used(other, budget):
    result, outcomes = run({"budget": budget, **other}, capacity=64)
    assert 0.85 * budget - 8 <= outcomes.rollouts <= budget
    assert result.record.stopped == ("sample" if "sample" in other else "budget")


@pytest.mark.parametrize("rollouts", [None, 8])
@pytest.mark.parametrize("budget", [20_000, 150_000])
def test_a_budget_in_tokens_overshoots_by_no_more_than_one_prompt(rollouts, budget):
    _, outcomes = run({"budget": budget, "budget_unit": "tokens", "rollouts": rollouts}, capacity=500)
    assert 0.85 * budget <= outcomes.tokens <= budget + 16 * 300


def test_a_budget_that_cannot_bind_changes_nothing():
    assert same(run({})[0], run({"budget": 40 * 300})[0])


def test_a_budget_that_covers_the_pool_places_all_of_it():
    result, _ = run({"budget": 10**8, "budget_unit": "tokens"})
    assert (result.record.stopped, result.record.measured) == ("done", 300)
    assert result.record.rollouts < 1.25 * run({})[0].record.rollouts


@pytest.mark.parametrize(("budget", "stopped"), [(1500, "budget"), (2500, "done"), (4000, "done")])
def test_a_pool_with_nothing_in_the_band_blames_the_budget_only_if_it_was_spent(budget, stopped):
    record = measure(np.arange(1000) % 2, budget=budget).record
    assert (record.stopped, record.measured == 1000) == (stopped, stopped == "done")


def test_confirm_tops_up_the_unsolved_and_touches_nothing_else():
    before, after = run({})[0], run({"confirm": 48})[0]
    unsolved = before.successes == 0
    assert np.array_equal(after.rollouts, np.where(unsolved, 48, before.rollouts))
    assert np.array_equal(after.bucket[~unsolved], before.bucket[~unsolved])
    assert after.successes[unsolved].any()


def test_floors_raise_single_prompts():
    before, after = run({})[0], run({}, floors={3: 60})[0]
    assert np.flatnonzero(after.rollouts != before.rollouts).tolist() == [3]
    assert after.rollouts[3] == 60


@pytest.mark.parametrize("settings", [{}, {"keep": 70}, {"rollouts": 8}])
def test_only_a_new_batch_costs_rollouts(settings):
    first, _ = run(settings, PROMPTS[:200])
    settled = {at: int(count) for at, count in enumerate(first.rollouts) if count}
    second, _ = run(settings, settled=settled)
    assert all(second.rollouts[at] == count for at, count in settled.items())
    assert second.rollouts[200:].any()
    placed = [at for at in range(200) if "given_up" not in (first.reason(at), second.reason(at))]
    assert (second.bucket[placed] == first.bucket[placed]).mean() > 0.9


@pytest.mark.parametrize("settings", JOBS, ids=str)
@pytest.mark.parametrize("size", [0, 1, 60])
def test_a_pool_with_nothing_measurable_ends(settings, size):
    result, _ = run(settings, PROMPTS[:size], broken=range(size))
    assert result.record.measured == 0
    assert result.record.stopped != "budget"
    assert [result.reason(at) for at in range(size)] == ["not_measured"] * size


@pytest.mark.parametrize("settings", [{}, {"keep": 300}, {"budget": 6000}, {"sample": 1000}], ids=str)
def test_a_pool_beyond_the_head_is_scored_in_blocks(settings, monkeypatch):
    monkeypatch.setattr(belief, "HEAD", 600)
    monkeypatch.setattr("passband.measurement.planners.keep.HEAD", 300)
    monkeypatch.setattr(adaptive, "_STEP_PROMPTS", 500)
    rates = np.random.default_rng(1).beta(0.4, 0.4, 2400)
    prompts = hinted_prompts(rates)
    result, _ = run(settings, prompts, rates)
    assert same(result, run(settings, prompts, rates, capacity=300)[0])
    assert result.record.measured > 600
    if not settings:
        assert misplaced(result, rates) < 1.1 * fixed_misplaced(rates)
        assert result.rollouts.mean() < 7
    assert result.record.stopped == next(iter(settings), "done")


def test_a_server_with_256_slots_stays_busy():
    rates = np.random.default_rng(2).beta(0.4, 0.4, 2500)
    overall, middle = busy_shares(make_schedule(plain_prompts(2500), Measuring()), Outcomes(rates), 256)
    assert overall > 0.85
    assert middle > 0.95


def test_progress_ends_at_the_result_and_foresees_the_cost():
    schedule, outcomes, foreseen = make_schedule(PROMPTS, Measuring()), Outcomes(RATES), []
    while ask := schedule.next():
        outcomes.answer(schedule, ask)
        foreseen.append(outcomes.rollouts + schedule.remaining())
    surveyed = len(RATES) + 100  # Until the first pass is in, there is no prior to foresee with.
    assert np.median(foreseen[surveyed:]) == pytest.approx(outcomes.rollouts, rel=0.25)
    assert (schedule.kept_so_far(), schedule.remaining()) == ((schedule.result().bucket == 0).sum(), 0)


@pytest.mark.parametrize("settings", [{}, {"keep": 500}, {"budget": 2500}, {"band": (0.4, 0.6)}], ids=str)
def test_progress_does_not_flatter_a_hard_pool_or_change_the_result(settings):
    rates, counts = np.random.default_rng(6).beta(0.6, 9, 600), []
    schedule = make_schedule(plain_prompts(600), Measuring(**settings))
    outcomes = Outcomes(rates, depth=schedule.most)
    while ask := schedule.next():
        outcomes.answer(schedule, ask)
        if outcomes.asks % 20 == 0:
            counts.append(schedule.kept_so_far())
    assert 0 < max(counts) <= 1.3 * (schedule.result().bucket == 0).sum() + 2
    assert same(schedule.result(), measure(rates, **settings))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"band": (0.8, 0.2)}, "LO <= HI"),
        ({"band": (20, 80)}, "LO <= HI"),
        ({"band": (0.51, 0.55)}, "--as-accurate-as"),
        ({"band": (0.3, 0.4), "rollouts": 4}, "--rollouts"),
        ({"rollouts": 8, "budget": 7}, "cannot measure one prompt"),
        ({"budget": 15}, "at least 16"),
    ],
)
def test_settings_that_could_keep_nothing_are_refused(settings, message):
    with pytest.raises(PassbandError, match=message):
        measure(RATES, **settings)
