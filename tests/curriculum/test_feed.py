import json

import pytest

from passband import Curriculum, PassbandError
from passband.curriculum import Feed
from passband.pools import read_rows


def feed_of(recipe="default", **rules):
    return Feed(Curriculum(range(40), group_size=2, recipe=recipe, **rules))


def run_step(feed, step, rewards_of=lambda id: [1, id % 2], **options):
    ids = []
    for count in feed.rounds(step, 4):
        for id in feed.draw(count):
            feed.observe(id, rewards_of(id))
            ids.append(id)
    return ids, *feed.end_step(**options)


def test_silent_groups_are_replaced_and_the_record_is_current_after_each_step(tmp_path):
    feed = feed_of("dapo")
    feed.begin(tmp_path, name="mine")
    ids, used, metrics = run_step(feed, 1)
    assert [ids[at] % 2 for at in used] == [0] * 4
    assert metrics["refills"] > 0
    groups = list(read_rows(tmp_path / "passband/groups.jsonl"))
    assert [(group["id"], group["used"]) for group in groups] == [
        (id, at in used) for at, id in enumerate(ids)
    ]
    record = json.loads((tmp_path / "passband/curriculum.json").read_text())
    assert (record["step"], record["trainer"]["name"]) == (1, "mine")


@pytest.mark.parametrize(("allow_empty", "expected"), [(True, set()), (False, {0, 1, 2, 3})])
def test_refills_run_out(allow_empty, expected):
    ids, used, _ = run_step(feed_of(refills=2), 1, lambda id: [0, 0], allow_empty=allow_empty)
    assert (len(ids), used) == (12, expected)


def test_a_discarded_group_takes_no_place_and_a_foreign_one_is_not_recorded():
    feed = feed_of(drop=True)
    for _ in feed.rounds(1, 2):
        feed.observe(0, [0, 1], discarded=True)
        feed.pass_through()
        feed.observe(1, [0, 1])
    used, metrics = feed.end_step()
    assert (used, metrics["dropped"], feed.curriculum.metrics()["rollouts"]) == ({0, 1}, 0.5, 4)


def test_a_moved_run_carries_on_with_its_record(tmp_path, caplog):
    first, second = feed_of(), feed_of()
    first.begin(tmp_path / "old")
    run_step(first, 1)
    first.save(checkpoint := tmp_path / "old/checkpoint")
    second.load(checkpoint)
    second.begin(tmp_path / "new", 1, checkpoint)
    assert run_step(second, 2) == run_step(first, 2)
    assert len({(tmp_path / run / "passband/groups.jsonl").read_text() for run in ("old", "new")}) == 1
    assert "afresh" not in caplog.text
    feed_of().begin(tmp_path / "other", 1)
    assert "afresh" in caplog.text


def test_a_shaped_reward_needs_a_threshold():
    with pytest.raises(PassbandError, match="solved_at="):
        run_step(feed_of(), 1, lambda id: [1.7, 0.1])
    feed = Feed(Curriculum(range(9), group_size=2), solved_at=0.5)
    assert run_step(feed, 1, lambda id: [0.7, 0.1])[2]["solved"] == 0.5


@pytest.mark.parametrize(
    ("misuse", "told"),
    [
        (lambda feed: Feed("default"), "needs a passband.Curriculum"),
        (lambda feed: feed.compare_sampling(temprature=0.3), "no setting temprature"),
        (lambda feed: feed.load("no/such/checkpoint"), "not a folder"),
        (lambda feed: run_step(feed, 0), "step"),
        (lambda feed: feed.end_step(), "feed.rounds"),
        (lambda feed: (run_step(feed, 1), feed.end_step()), "feed.rounds"),
    ],
)
def test_a_loop_that_misuses_the_feed_is_told(misuse, told):
    with pytest.raises(PassbandError, match=told):
        misuse(feed_of())
