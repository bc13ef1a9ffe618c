import random
from collections import Counter

import numpy as np
import pytest
from scipy.stats import hypergeom

import passband
from passband.estimating import counted, estimate, estimates_of, verdict_shares
from passband.records.reviews import Draw
from passband.reviewing import Desk
from passband.reviewing.sampling import sample_order
from tests.reviewing.world import problems


def drawn(strata, salt, size):
    order = sample_order(strata, salt, 1000)
    return Draw(
        bucket="never_solved", policy="", built=None, frame="", seed=0, size=size,
        population=Counter(strata.values()), ids=order, strata=[strata[id] for id in order],
    )  # fmt: skip


STRATA = {str(n): "wrong_gold" if n < 40 else "figure" if n < 43 else "none" for n in range(300)}
TRUTH = {id: "wrong_gold" if int(id) < 30 or int(id) % 30 == 0 else "hard" for id in STRATA}
SHARE = list(TRUTH.values()).count("wrong_gold") / 300


def test_a_sample_is_seeded_stratified_and_grows_by_extension():
    order = sample_order(STRATA, "0", 60)
    assert (
        order == sample_order(dict(reversed(STRATA.items())), "0", 100)[:60] != sample_order(STRATA, "1", 60)
    )
    assert Counter(STRATA[id] for id in order) == {"wrong_gold": 8, "figure": 1, "none": 51}


def test_the_intervals_cover_when_triage_works_well():
    """All 300 suspects are wrong, and 85 of the other 1,700."""
    draw = drawn({str(n): "wrong_gold" if n < 300 else "none" for n in range(2000)}, "0", 50)
    others = [at for at in range(50) if draw.strata[at] == "none"]
    coverage = 0
    for hits in range(len(others) + 1):
        findings = ["hard" if at in others[hits:] else "wrong_gold" for at in range(50)]
        _, low, high = verdict_shares(draw, findings)["wrong_gold"]
        coverage += hypergeom.pmf(hits, 1700, 85, len(others)) * (low <= 385 / 2000 <= high)
    assert coverage >= 0.95


def test_reviewing_the_suspects_first_moves_no_estimate():
    suspects = {id for id, stratum in STRATA.items() if stratum != "none"}
    shares = []
    for salt in range(150):
        draw = drawn(STRATA, str(salt), 50)
        assert not estimate(draw, [TRUTH[id] if id in suspects else None for id in draw.ids]).shares
        alone, both = (
            estimate(
                draw, [TRUTH[id] if at < 50 or id in extra else None for at, id in enumerate(draw.ids)]
            ).shares
            for extra in ((), suspects)
        )
        assert alone == both
        shares.append(both["wrong_gold"].share)
    assert np.mean(shares) == pytest.approx(SHARE, abs=0.01)


def test_only_whole_rounds_or_a_nearly_whole_sample_count():
    assert counted(["hard"] * 27 + [None] * 73, 50) == 20
    assert counted([None] + ["hard"] * 27 + [None] * 72, 50) == 0
    assert counted([None] + ["hard"] * 49 + [None] * 50, 50) == 50
    assert counted(["hard"] * 7, 7) == 7


def test_a_skipped_prompt_widens_the_intervals():
    draw = drawn(STRATA, "0", 50)
    whole = [TRUTH[id] if at < 50 else None for at, id in enumerate(draw.ids)]
    gapped = [None if at in (4, 9, 20) else finding for at, finding in enumerate(whole)]
    assert estimate(draw, gapped).shares["ambiguous"].high > estimate(draw, whole).shares["ambiguous"].high


def test_the_promised_reviews_bring_the_promised_margin():
    rng = random.Random(0)
    strata = {str(n): "none" for n in range(2000)}
    truth = {id: rng.choice(["hard", "ambiguous"]) for id in strata}
    draw = drawn(strata, "0", 50)

    def after(count):
        return estimate(draw, [truth[id] if at < count else None for at, id in enumerate(draw.ids)])

    assert [margin for margin, _ in after(50).more] == [0.1, 0.05]
    for margin, reviews in after(50).more:
        _, low, high = after(50 + reviews).shares["hard"]
        assert (high - low) / 2 == pytest.approx(margin, rel=0.08)


def test_a_whole_bucket_gives_exact_shares_which_outlive_the_rebuild(built, review):
    assert estimates_of(passband.Folder(built.out)) is None
    with Desk(built.out) as desk:
        items = desk.sample()
        desk.save(
            desk.verdict(item, *["wrong_gold", "0.9"] if item.id == "wrong" else ["hard"]) for item in items
        )
    built.build()
    review("--list", "--sample", 50, "--top-up", 0)
    (sample,) = estimates_of(passband.Folder(built.out)).samples
    assert sample.population == len(items)
    assert sample.shares["wrong_gold"] == pytest.approx([1 / len(items)] * 3)
    assert "Wrong reference" in review("--estimates").out

    review("--list", "--redraw", "--top-up", 0)
    (sample,) = estimates_of(passband.Folder(built.out)).samples
    assert (sample.population, sample.shares["wrong_gold"].high) == (len(items) - 1, 0)


def test_a_new_sample_does_not_start_with_the_survivors_of_the_last(world):
    world.use(problems(never=120)).build()
    with Desk(world.out) as desk:
        first = desk.sample(size=20)
        desk.save(desk.verdict(item, "ambiguous" if at % 2 else "hard") for at, item in enumerate(first))
    world.build()
    with Desk(world.out) as desk:
        assert [item.id for item in desk.sample()] == [item.id for item in first]
        assert sum(bool(desk.reviews_of(item)) for item in desk.sample(size=20, redraw=True)) < 8


def test_kept_prompts_are_sampled_the_same_way(built, listed):
    sample = listed("--bucket", "prompts", "--sample", 3)
    assert [(row["bucket"], row["rollouts"]) for row in sample.values()] == [("prompts", 16)] * 3
    for id in sample:
        built.say(id, "hard")
    (found,) = estimates_of(passband.Folder(built.out)).samples
    assert (found.bucket, found.reviewed, found.shares["hard"].share) == ("prompts", 3, 1)
