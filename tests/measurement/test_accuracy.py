from dataclasses import replace

import numpy as np
import pytest

from passband.errors import PassbandError
from passband.measurement import EarlierMeasurements
from passband.types import BUCKETS
from testbed.simulation import (
    Outcomes,
    fixed_keeps,
    fixed_misplaced,
    hinted_prompts,
    judged_noisily,
    measure,
    misplaced,
    plain_prompts,
    truly_in,
)

SHAPES = {
    "u-shaped": lambda rng, size: rng.beta(0.3, 0.3, size),
    "flat": lambda rng, size: rng.random(size),
    "all in band": lambda rng, size: rng.uniform(0.2, 0.8, size),
    "all at a half": lambda rng, size: np.full(size, 0.5),
    "all easy": lambda rng, size: rng.uniform(0.9, 1, size),
    "around an end": lambda rng, size: rng.uniform(0.15, 0.25, size),
    "on an end": lambda rng, size: np.full(size, 0.8),
}


def pool(size, seed=0, shape="u-shaped"):
    return SHAPES[shape](np.random.default_rng(seed), size)


def no_worse(errors, expected):
    """Counts of misplaced prompts, allowing two standard deviations of luck."""
    return errors <= expected + 2 * np.sqrt(expected)


def searches(rates, builds, **settings):
    """The mean number kept, and the share of them that is outside the band, over that share with 16 rollouts each.

    A build's errors all rest on one fitted prior, so they vary more between builds than `no_worse` allows.
    """
    kept = np.array([measure(rates, luck=luck + 50, **settings).bucket == 0 for luck in range(builds)])
    outside, chance = ~truly_in(rates), fixed_keeps(rates)
    return kept.sum() / builds, kept[:, outside].sum() / kept.sum() / (chance[outside].sum() / chance.sum())


def with_column(values):
    prompts = plain_prompts(len(values))
    return [replace(p, columns={"info": {"rate": v}}) for p, v in zip(prompts, values, strict=True)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("size", "repeats"), [(200, 8), (4000, 1)])
def test_no_shape_of_pool_is_placed_worse_than_by_16(shape, size, repeats):
    pools = [pool(size, seed, shape) for seed in range(repeats)]
    errors = sum(misplaced(measure(rates, luck=luck + 50), rates) for luck, rates in enumerate(pools))
    assert no_worse(size * errors, size * sum(map(fixed_misplaced, pools)))


@pytest.mark.parametrize(
    ("floor", "ceiling", "shape"), [(0.1, 0.85, 0.5), (0.15, 1, 0.3), (0, 0.87, 0.4), (0.25, 1, 0.5)]
)
def test_piles_beside_the_band_are_placed_as_well_as_by_16_and_the_record_says_how_well(
    floor, ceiling, shape
):
    rates = judged_noisily(np.random.default_rng(0).beta(shape, shape, 3000), floor, ceiling)
    results = [measure(rates, luck=luck + 50) for luck in range(6)]
    ours, fixed = np.mean([misplaced(result, rates) for result in results]), fixed_misplaced(rates)
    assert ours <= 1.05 * fixed
    if floor < 0.2:  # A pile inside the band is kept so cheaply that little is learned of it.
        assert np.mean([result.record.misplaced for result in results]) == pytest.approx(ours, rel=0.1)
        assert np.mean([result.record.misplaced_fixed for result in results]) == pytest.approx(fixed, rel=0.1)


@pytest.mark.parametrize("settings", [{"keep": 400}, {"budget": 10_000}], ids=str)
def test_a_search_among_piles_is_as_precise_as_16(settings):
    rates = judged_noisily(np.random.default_rng(0).beta(0.5, 0.5, 3000), 0.1, 0.85)
    _, errors = searches(rates, 16, **settings)
    assert errors < 1.12


def test_an_earlier_build_does_not_hide_the_piles():
    rates, errors = judged_noisily(np.random.default_rng(0).beta(0.5, 0.5, 3000), 0.1, 0.85), []
    for luck in range(4):
        first = measure(rates, luck=luck + 20)
        earlier = EarlierMeasurements(first.successes, first.rollouts, first.bucket, first.p_hat)
        errors.append(misplaced(measure(rates, luck=luck + 40, earlier=earlier), rates))
    assert np.mean(errors) <= 1.05 * fixed_misplaced(rates)


def test_a_search_does_not_survey_the_whole_pool_for_fear_of_piles():
    assert all(measure(pool(3000), luck=luck, keep=200).record.measured < 2300 for luck in (1, 2, 3))


def test_small_pools_spend_their_margin():
    pools = [pool(200, seed) for seed in range(16)]
    results = [measure(rates, luck=luck + 50) for luck, rates in enumerate(pools)]
    assert no_worse(200 * sum(map(misplaced, results, pools)), 200 * sum(map(fixed_misplaced, pools)))
    assert np.mean([result.rollouts.mean() for result in results]) < 9.2


@pytest.mark.parametrize(
    ("band", "matched"), [((0.1, 0.9), 16), ((0, 0.5), 16), ((0.2, 0.8), 10), ((0.3, 0.7), 64)]
)
def test_other_bands_and_sizes_are_matched_with_fewer_rollouts(band, matched):
    rates = pool(3000)
    result = measure(rates, luck=1, band=band, as_accurate_as=matched)
    assert no_worse(3000 * misplaced(result, rates, band), 3000 * fixed_misplaced(rates, band, matched))
    assert result.rollouts.mean() < 0.9 * matched


@pytest.mark.parametrize(
    ("size", "band"), [(20, (0.2, 0.8)), (500, (0, 1)), (500, (0.01, 0.99)), (500, (0.4, 0.6))]
)
def test_where_no_prior_is_learned_the_verdicts_are_exactly_those_of_16(size, band):
    rates = pool(size)
    result = measure(rates, luck=1, band=band)
    successes = Outcomes(rates, 1, 16).solved.sum(axis=1)
    expected = (band[0] <= successes / 16) & (successes / 16 <= band[1]) & (successes % 16 > 0)
    assert np.array_equal(result.bucket == 0, expected)
    assert result.rollouts.mean() < 15


@pytest.mark.parametrize("settings", [{}, {"keep": 300}, {"rollouts": 16}], ids=str)
def test_intervals_cover_about_90_percent(settings):
    rates = pool(4000)
    result = measure(rates, hinted_prompts(rates), luck=1, **settings)
    covered = ((result.low <= rates) & (rates <= result.high))[result.rollouts > 0]
    assert 0.87 < covered.mean() < 0.94


def test_a_build_that_falls_short_by_its_own_estimate_makes_it_up():
    rates = pool(600, shape="flat")
    records = [measure(rates, hinted_prompts(rates), luck=luck).record for luck in range(8)]
    assert all(record.misplaced <= 1.01 * record.misplaced_fixed for record in records)


def test_text_that_tells_the_difficulty_is_trusted_and_saves_rollouts():
    rates = pool(2000)
    blind, told = measure(rates, luck=1), measure(rates, hinted_prompts(rates), luck=1)
    assert blind.record.trust == {"text": 0}
    assert told.record.trust["text"] > 0.4
    assert told.record.rollouts < 0.8 * blind.record.rollouts
    assert no_worse(2000 * misplaced(told, rates), 2000 * fixed_misplaced(rates))


@pytest.mark.parametrize("kind", ["true", "reversed", "useless", "lying", "half blank"])
def test_a_prior_column_never_costs_accuracy(kind):
    rates, rng = pool(4000), np.random.default_rng(9)
    values = {
        "true": rates.tolist(),
        "reversed": (100 - 100 * rates).tolist(),
        "useless": rng.permutation(rates).tolist(),
        "lying": np.where(rng.random(4000) < 0.25, rng.integers(0, 2, 4000), rates).tolist(),
        "half blank": [str(rate) if at % 2 else "" for at, rate in enumerate(rates)],
    }[kind]
    result = measure(rates, with_column(values), luck=1, prior_column="info.rate")
    assert no_worse(4000 * misplaced(result, rates), 4000 * fixed_misplaced(rates))
    assert (result.record.trust["column"] > 0.15) == (kind != "useless")
    assert result.rollouts.mean() < (6 if kind in ("true", "reversed") else 11)


def test_a_prior_column_that_is_missing_or_not_numeric_is_refused():
    with pytest.raises(PassbandError, match=r"other columns are: info\.rate"):
        measure(pool(3), with_column([0.1, 0.2, 0.3]), prior_column="rate")
    with pytest.raises(PassbandError, match="'Level 5' in the row with id p1"):
        measure(pool(3), with_column([0.1, "Level 5", 0.3]), prior_column="info.rate")


def test_an_earlier_build_saves_rollouts_and_its_archive_is_rechecked():
    before = pool(3000)
    first = measure(before, luck=1)
    archive = np.flatnonzero(first.bucket == BUCKETS.index("always_solved"))
    rates = before**0.8
    rates[archive[:30]] = 0.05
    earlier = EarlierMeasurements(first.successes, first.rollouts, first.bucket, first.p_hat)
    result = measure(rates, luck=2, earlier=earlier)
    assert result.record.rollouts < 0.8 * measure(rates, luck=2).record.rollouts
    assert no_worse(3000 * misplaced(result, rates), 3000 * fixed_misplaced(rates))
    assert result.rollouts[archive].all()
    assert (result.bucket[archive[:30]] != BUCKETS.index("always_solved")).sum() >= 27


def test_keep_matches_the_precision_and_the_subject_mix_of_16_for_less():
    rates = pool(6000)
    # Most of the band is in a subject that also holds the promising prompts; the rest must not be lost.
    plain = np.arange(6000) % 3 == 0
    prompts = [
        replace(blank if flag else hinted, subject="plain" if flag else "hinted")
        for flag, blank, hinted in zip(plain, plain_prompts(6000), hinted_prompts(rates), strict=True)
    ]
    result = measure(rates, prompts, luck=1, keep=480)
    kept, chance = result.bucket == 0, fixed_keeps(rates)
    assert no_worse((~truly_in(rates))[kept].sum(), 480 * chance[~truly_in(rates)].sum() / chance.sum())
    assert plain[kept].mean() == pytest.approx(1 / 3, abs=0.08)
    assert result.record.rollouts < 16 * 480 / chance.mean() / 2.5


def test_a_budget_finds_more_than_fixed_rollouts_do_and_as_precisely():
    rates = pool(3000)
    kept, errors = searches(rates, 8, budget=8000)
    assert kept > 1.75 * 500 * fixed_keeps(rates).mean()
    assert errors < 1.25


@pytest.mark.parametrize("settings", [{}, {"keep": 200}, {"rollouts": 8}, {"band": (0, 1)}], ids=str)
def test_a_sample_projects_the_full_build_and_its_rollouts_are_reused(settings):
    rates = pool(3000)
    sample, full = measure(rates, luck=1, sample=200, **settings), measure(rates, luck=1, **settings)
    projection = sample.record.projection
    assert sample.record.measured == projection.sampled == 200
    truths = (full.record.rollouts, full.record.tokens, (full.bucket == 0).sum())
    for estimate, truth in zip(
        (projection.rollouts, projection.tokens, projection.kept), truths, strict=True
    ):
        assert 0.9 * estimate.low <= truth <= 1.1 * estimate.high < 2.5 * estimate.low
    if "keep" not in settings:
        assert np.minimum(sample.rollouts, full.rollouts).sum() > 0.9 * sample.record.rollouts


def test_a_small_sample_admits_how_little_it_shows():
    rates = np.random.default_rng(5).beta(0.4, 0.4, 600)
    cost = measure(rates).record.rollouts
    ranges = [measure(rates, sample=25, seed=seed).record.projection.rollouts for seed in range(8)]
    assert sum(found.low <= cost <= found.high for found in ranges) >= 7
