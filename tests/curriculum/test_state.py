import json

import orjson
import pytest

from passband import Curriculum, PassbandError
from passband.curriculum import PRESETS, Group, TrainingLog
from passband.curriculum.feed import Feed
from passband.curriculum.log import step_metrics
from tests.building.lab import Lab, read_rows
from tests.curriculum.world import ALL, MIXED, events, thirds, train


def make(recipe="default", size=200, seed=0):
    measured = {id: (id % 9, 8) for id in range(0, size, 2)}
    texts = [f"problem {id} of kind {id % 3}" for id in range(size)]
    return Curriculum(range(size), seed=seed, recipe=recipe, measured=measured, texts=texts)


def test_the_seed_decides_the_batches():
    assert train(make(), thirds, 10) == train(make(), thirds, 10) != train(make(seed=1), thirds, 10)


@pytest.mark.parametrize(("recipe", "size"), [*((recipe, 200) for recipe in PRESETS), ("default", 20_000)])
def test_a_restored_curriculum_carries_on_exactly(recipe, size):
    first, second = make(recipe, size), make(recipe, size, seed=5)
    train(first, thirds, 30)
    train(second, lambda id: 1, 50)
    pending = first.sample(16)
    state = first.state_dict()
    assert json.loads(json.dumps(state)) == state
    second.load_state_dict(orjson.loads(orjson.dumps(state)))
    assert second.in_flight == pending
    assert train(first, thirds, 20) == train(second, thirds, 20)
    assert first.state_dict() == second.state_dict()
    assert state["progress"]["step"] == 31


def test_a_changed_pool_keeps_what_is_known_of_the_prompts_that_stay(caplog):
    old = Curriculum(range(300))
    train(old, thirds, 100)
    pending = old.sample(16)
    new = Curriculum(range(449, 149, -1))
    new.load_state_dict(old.state_dict())
    assert "no longer in the pool" in caplog.text
    rates = new.pass_rates()
    assert sum(abs(rates[id] - thirds(id)) for id in range(150, 300)) / 150 < 0.12
    assert min(pending) < 150
    assert all(new.observe(id, MIXED) for id in pending)
    assert {id for batch in train(new, thirds, 120) for id in batch} >= set(range(300, 450))


def test_other_settings_at_a_resume_win_and_are_recorded():
    new = Curriculum(range(9), rest=5)
    new.load_state_dict(Curriculum(range(9)).state_dict())
    assert events(new, "rules")[0]["changed"] == {"rest": 5}


def test_a_new_run_may_count_steps_from_one_again():
    going_on, restarted = Curriculum(range(300)), Curriculum(range(300))
    for curriculum in (going_on, restarted):
        train(curriculum, thirds, 50)
    assert restarted.sample(16, step=1) == going_on.sample(16)
    assert train(restarted, thirds, 20) == train(going_on, thirds, 20)
    assert restarted.step == 21


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer passband"),
        ({"prompts": {"id": [1]}}, "not a whole state"),
        ({"random": None}, "not a whole state"),
    ],
)
def test_a_state_that_cannot_be_read_changes_nothing(change, message):
    curriculum = make()
    early = curriculum.state_dict()
    train(curriculum, thirds, 5)
    before = curriculum.state_dict()
    with pytest.raises(PassbandError, match=message):
        curriculum.load_state_dict(early | change)
    assert curriculum.state_dict() == before


def test_a_build_gives_its_usable_prompts_with_their_measurements(tmp_path):
    lab = Lab(tmp_path)
    with lab.server:
        lab.build(rollouts=16, band=(0.3, 0.7))
    kept, reserve, never = (
        {row["id"] for row in lab.bucket(name)} for name in ("prompts", "reserve", "never_solved")
    )
    assert kept and reserve and never
    curriculum = Curriculum.load(lab.out)
    assert set(curriculum.ids) == kept | reserve | never | {row["id"] for row in lab.bucket("always_solved")}
    assert set(curriculum.sample(4)) <= kept
    assert set(Curriculum.load(lab.out, recipe="static").sample(len(kept))) == kept
    assert set(Curriculum.load(lab.out, buckets=["prompts", "never_solved"]).ids) == kept | never
    with pytest.raises(PassbandError, match="buckets must be"):
        Curriculum.load(lab.out, buckets=["removed"])
    with pytest.raises(PassbandError, match="no finished build"):
        Curriculum.load(tmp_path)


def test_an_adaptive_builds_unsolved_prompts_count_as_unsolved(tmp_path):
    lab = Lab(tmp_path)
    with lab.server:
        lab.build()
    never, always = ({row["id"] for row in lab.bucket(name)} for name in ("never_solved", "always_solved"))
    assert never and always
    buckets = ["prompts", "reserve", "never_solved", "always_solved"]
    skywork = Curriculum.load(lab.out, buckets=buckets, recipe="skywork")
    assert set(skywork.sample(len(skywork) - len(never | always))).isdisjoint(never | always)
    assert skywork.metrics()["in_use"] == len(skywork) - len(never | always)
    retrying = Curriculum.load(lab.out, buckets=buckets, retry=1, retry_after=1)
    assert set(retrying.sample(len(never))) == never


def test_a_steps_metrics_leave_out_unknown_outcomes():
    outcomes = [[True, False, None], [True, True, None], [False, False], [None]]
    groups = [Group(id, 1, solved, solved, used=id == 0) for id, solved in enumerate(outcomes)]
    assert step_metrics(groups, 2) == {"silent": 0.75, "solved": 0.5, "dropped": 0.75, "refills": 2}
    assert set(step_metrics([], 0).values()) == {0}


def record_steps(record, steps):
    for step in steps:
        (id,) = record.curriculum.sample(1, step=step)
        record.curriculum.observe(id, ALL)
        record.write([Group(id, step, [1.5] * 8, ALL)])
    record.save()


def test_a_resumed_record_holds_each_step_once_and_keeps_what_it_replaced(tmp_path):
    record = TrainingLog(tmp_path, Curriculum(["a", "b", "c", "d"], recipe="scalerl"))
    record.begin()
    record_steps(record, [1, 2])
    Feed(record.curriculum).save(tmp_path / "checkpoint")
    record_steps(record, [3, 4])
    with (tmp_path / "groups.jsonl").open("a") as log:
        log.write('{"id": "a", "st')
    killed = (tmp_path / "groups.jsonl").read_text()

    record = TrainingLog(tmp_path, Curriculum(["a", "b", "c", "d"], recipe="scalerl"))
    Feed(record.curriculum).load(tmp_path / "checkpoint")
    record.begin(2)
    record_steps(record, [3])
    groups = read_rows(tmp_path / "groups.jsonl")
    assert [group["step"] for group in groups] == [1, 2, 3]
    assert groups[0] == {"id": groups[0]["id"], "step": 1, "rewards": [1.5] * 8, "solved": ALL, "used": True}
    schedule = json.loads((tmp_path / "curriculum.json").read_text())["schedule"]
    retired = [(event["step"], event["ids"]) for event in schedule if event["event"] == "retired"]
    assert retired == [(group["step"], [group["id"]]) for group in groups]
    assert (tmp_path / "history/1/groups.jsonl").read_text() == killed


def test_a_new_run_in_the_same_folder_loses_no_earlier_record(tmp_path):
    for steps in ([1, 2], [1], []):
        record = TrainingLog(tmp_path, Curriculum(range(9)))
        record.begin()
        record_steps(record, steps)
    assert [
        len(read_rows(tmp_path / place / "groups.jsonl")) for place in ("history/1", "history/2", ".")
    ] == [2, 1, 0]


def test_a_newer_record_is_left_alone(tmp_path):
    (tmp_path / "curriculum.json").write_text('{"version": 99}')
    with pytest.raises(PassbandError, match="newer passband"):
        TrainingLog(tmp_path, Curriculum(range(9))).begin()
    assert [path.name for path in tmp_path.iterdir()] == ["curriculum.json"]
