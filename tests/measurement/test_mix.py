"""Holding each domain's share of the set."""

from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from passband.measurement import make_schedule
from passband.recipe import Measuring
from passband.recipe.mixing import quotas_of
from testbed.simulation import Outcomes, drive, plain_prompts, truly_in
from tests.measurement.test_schedule import same

MIX = {"rich": 0.5, "scarce": 0.3, "small": 0.2}


def world(sizes=(900, 240, 300)):
    rng = np.random.default_rng(1)
    shapes = (0.8, 0.8), (0.15, 0.6), (1, 1)
    rates = np.concatenate([rng.beta(*shape, size) for shape, size in zip(shapes, sizes, strict=True)])
    domains = np.repeat(list(MIX), sizes).tolist()
    return rates, [replace(p, domain=d) for p, d in zip(plain_prompts(len(rates)), domains, strict=True)]


def run(mix=MIX, sizes=(900, 240, 300), capacity=1, broken=(), **settings):
    rates, prompts = world(sizes)
    schedule, outcomes = make_schedule(prompts, Measuring.of(**settings), mix=mix), Outcomes(rates)
    result = drive(schedule, outcomes, capacity, capacity, broken)
    assert broken or outcomes.rollouts == result.record.rollouts
    return result, Counter(prompts[at].domain for at in np.flatnonzero(result.bucket == 0))


shared_run = cache(run)
"""Several tests read the same builds."""

METHODS = [{}, {"rollouts": 8}, {"band": (0, 1)}]
LIMITS = [{}, {"keep": 60}, {"keep": 1000}, {"budget": 1500}, {"budget": 300_000, "budget_unit": "tokens"}]


@pytest.mark.parametrize("method", METHODS, ids=str)
@pytest.mark.parametrize("limit", LIMITS, ids=str)
def test_the_shares_hold_under_every_method_and_limit(method, limit):
    result, kept = shared_run(**method, **limit)
    assert kept.total() >= 30 and kept == quotas_of(MIX, kept.total())
    record, short = result.record, {name for name, domain in result.record.domains.items() if domain.short}
    if "budget" in limit:
        spent = record.tokens if "budget_unit" in limit else record.rollouts
        assert record.stopped == "budget" and 0.9 < spent / limit["budget"] <= (
            1.02 if "budget_unit" in limit else 1
        )
    elif limit.get("keep") == 60:
        assert (kept.total(), record.stopped, short) == (60, "keep", set())
    else:
        assert short == {"scarce"} and record.domains["scarce"].in_band == kept["scarce"]


@pytest.mark.parametrize(
    "settings", [{}, {"keep": 60, "budget": 1000}, {"rollouts": 8}, {"sample": 90}], ids=str
)
def test_arrival_order_and_capacity_decide_nothing(settings):
    first, second = (run(capacity=capacity, broken={7, 950}, **settings)[0] for capacity in (1, 37))
    assert same(first, second)


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_a_rich_domain_is_measured_only_as_far_as_the_scarcest_makes_it_useful(method):
    mixed, whole = shared_run(**method)[0], run(mix=None, **method)[0]
    assert mixed.rollouts[:900].sum() < 0.5 * whole.rollouts[:900].sum()
    assert mixed.rollouts[900:1140].all()


def test_a_mix_costs_about_what_its_domains_would_alone_and_is_as_precise():
    (rates, prompts), (mixed, _) = world(), run(keep=100)
    alone = []
    for domain, quota in quotas_of(MIX, 100).items():
        own = [at for at, prompt in enumerate(prompts) if prompt.domain == domain]
        outcomes = Outcomes(rates)
        outcomes.solved = outcomes.solved[own]
        alone.append(
            drive(make_schedule([prompts[at] for at in own], Measuring(keep=quota)), outcomes).record
        )
    assert mixed.record.rollouts < 1.2 * sum(record.rollouts for record in alone)
    assert truly_in(rates)[mixed.bucket == 0].mean() > 0.8


def test_a_share_of_nothing_costs_nothing():
    result, kept = run({"rich": 0.5, "scarce": 0, "small": 0.5}, keep=40)
    assert kept == {"rich": 20, "small": 20} and not result.rollouts[900:1140].any()


def test_small_domains_are_measured_by_the_curtailed_rule():
    result, kept = run(sizes=(900, 30, 40))
    assert kept.total() and kept == quotas_of(MIX, kept.total())
    assert result.rollouts[900:].max() <= 16


def test_a_sample_projects_the_mixed_build():
    projection, (full, kept) = run(sample=400)[0].record.projection, shared_run()
    assert projection.kept.low <= kept.total() <= projection.kept.high
    assert 0.6 < projection.rollouts.value / full.record.rollouts < 1.6
