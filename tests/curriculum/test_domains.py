import json
from collections import Counter

import pytest

from passband import Curriculum, PassbandError
from passband.curriculum import PRESETS, Feed
from tests.curriculum.world import events, share, train

NAMES = ["math", "code", "logic"]
MIX = {"math": 0.5, "code": 0.25, "logic": 0.25}


def make(size=600, **options):
    return Curriculum(range(size), domains=[NAMES[id % 3] for id in range(size)], **options)


def rate(id):
    """Maths is all mixed, a quarter of code is, and logic is always solved."""
    return [0.5, 0.5 * (id % 4 == 0), 1][id % 3]


def counts(batch):
    return [sum(id % 3 == at for id in batch) for at in range(3)]


@pytest.mark.parametrize("recipe", PRESETS)
def test_every_batch_holds_the_mix(recipe):
    measured = {id: (round(8 * rate(id)), 8) for id in range(600)}
    for batch in train(make(recipe=recipe, mix=MIX, measured=measured), rate, 40):
        assert counts(batch) == [8, 4, 4]
        assert len(set(batch)) == 16


def test_without_a_mix_each_domain_has_its_share_of_the_ids():
    curriculum = Curriculum(range(400), domains={id: "a" if id < 100 else "b" for id in range(400)})
    assert curriculum.mix == {"a": 0.25, "b": 0.75}
    assert make(mix={"math": 2, "code": 1, "logic": 1}).mix == MIX
    assert sum(id < 100 for id in curriculum.sample(16)) == 4


def test_one_domain_changes_nothing():
    assert train(Curriculum(range(99), domains=["a"] * 99), rate, 9) == train(Curriculum(range(99)), rate, 9)


def test_small_batches_carry_their_remainders_also_over_a_resume():
    first, second = (make(mix={"math": 0.9, "code": 0.07, "logic": 0.03}) for _ in range(2))
    drawn = train(first, rate, 17, batch=2)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    drawn += train(first, rate, 33, batch=2)
    assert train(second, rate, 33, batch=2) == drawn[17:]
    assert counts([id for batch in drawn for id in batch]) == [90, 7, 3]


def test_it_chooses_within_each_domain_and_says_which_runs_short(caplog):
    curriculum = make(mix=MIX, features=[[id % 4 == 0] for id in range(600)])
    late = train(curriculum, rate, 150)[100:]
    assert share([[id for id in batch if id % 3 == 1] for batch in late], rate) > 2 * 0.125
    assert [event["domain"] for event in events(curriculum, "short")] == ["logic"]
    assert "'logic' runs short" in caplog.text
    metrics = curriculum.metrics()
    assert (metrics["share/code"], metrics["silent_so_far/logic"], metrics["solved_so_far/logic"]) == (
        0.25,
        1,
        1,
    )
    assert metrics["retired/logic"] == len(curriculum.retired) > 0
    assert all(id % 3 == 2 for id in curriculum.retired)
    assert list(curriculum.pass_rates()) == curriculum.ids == list(range(600))
    assert curriculum.pass_rates()[2] > 0.9


def test_the_others_fill_in_for_a_domain_with_too_few_prompts():
    curriculum = Curriculum(range(100), domains=["a"] * 2 + ["b", "c"] * 49, mix={"a": 4, "b": 2, "c": 1})
    for batch in train(curriculum, rate, 5, batch=14):
        assert Counter(map(curriculum.domain_of, set(batch))) == {"a": 2, "b": 8, "c": 4}
    assert events(curriculum, "short")[0]["domain"] == "a"


def test_a_domain_with_no_share_is_drawn_only_when_nothing_else_is_left():
    curriculum = make(30, mix={"math": 1, "code": 1, "logic": 0})
    assert [counts(curriculum.sample(count)) for count in (20, 23, 30)] == [
        [10, 10, 0],
        [10, 10, 3],
        [10] * 3,
    ]


def test_refills_restore_the_mix_of_the_groups_that_are_trained_on():
    feed = Feed(make(recipe="dapo", mix=MIX, refills=30))
    for step in range(1, 9):
        ids = []
        for count in feed.rounds(step, 8):
            ids += feed.draw(count)
            for id in ids[-count:]:
                feed.observe(id, [1, id % 3 > 0 and id % 2])
        used, metrics = feed.end_step()
        assert counts([ids[at] for at in used]) == [4, 2, 2]
        assert (counts(ids)[0], metrics["dropped/math"]) == (4, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mix": {"a": 1}}, "Pass domains="),
        ({"domains": ["a"]}, "2 ids and 1 domains"),
        ({"domains": ["a", None]}, "prompt 1 is None"),
        ({"domains": ["a", "b"], "mix": {"c": 1}}, "not among the domains: a, b"),
        ({"domains": ["a", "b"], "mix": {"a": 1}}, "nothing for the domain 'b'"),
        ({"domains": ["a", "b"], "mix": {"a": float("nan")}}, "0 or more"),
        ({"domains": ["a", "b"], "mix": {"a": 0, "b": 0}}, "Every share"),
        ({"domains": ["a", "b"], "mix": [1, 1]}, "must be a dict"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(PassbandError, match=message):
        Curriculum(range(2), **options)
