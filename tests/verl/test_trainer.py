from collections import Counter

import pytest

pytest.importorskip("verl", reason="verl needs an environment of its own: run `make test-verl`")

import pyarrow as pa
import pyarrow.parquet as pq

from passband import Curriculum, PassbandError
from passband.curriculum.feed import Feed
from passband.history import read_history
from passband.selecting import select
from passband.verl.feed import SETTINGS, VerlRun
from tests.verl.rig import BATCH, GROUP, groups_of, queued, record_of, saved_state
from tests.verl.server import kind_of

COLD = f"~{SETTINGS[1:]}.build"
ASYNC = "trainer.v1.trainer_mode=colocate_async"


@pytest.fixture
def rig(cluster, monkeypatch):
    monkeypatch.chdir(cluster.folder)
    monkeypatch.setattr(VerlRun, "latest", None)
    return cluster


def own_file(folder, plums, note="", **columns):
    """A verl dataset that passband did not export."""
    rows = [
        {
            "data_source": "fruit",
            "prompt": [{"role": "user", "content": f"A {note} crate holds {n} plums."}],
            "reward_model": {"ground_truth": str(8 * n + 3)},
            "extra_info": {"index": n, "question": ""} | columns,
        }
        for n in plums
    ]
    path = folder / f"own{note}.parquet"
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def trained_ids(trainer):
    return [Counter(info["passband_id"] for info, _ in step) for step in trainer.trained]


def used_ids(out):
    steps = {}
    for group in groups_of(out):
        if group["used"]:
            steps.setdefault(group["step"], Counter())[group["id"]] += len(group["rewards"])
    return list(steps.values())


def test_the_manuals_configuration_trains_on_the_curriculums_prompts(rig, tmp_path):
    trainer = rig.train(tmp_path)
    groups = groups_of(tmp_path)
    assert [group["step"] for group in groups] == [step for step in (1, 2, 3, 4) for _ in range(BATCH)]
    assert trained_ids(trainer) == used_ids(tmp_path)
    for group in groups:
        assert sum(group["rewards"]) == {"easy": GROUP, "hard": 0, "mixed": GROUP / 2}[rig.kinds[group["id"]]]
        assert group["solved"] == [reward == 1 for reward in group["rewards"]]
    silent = sum(rig.kinds[group["id"]] != "mixed" for group in groups[:BATCH]) / BATCH
    assert trainer.logged[0]["curriculum/silent"] == silent <= 0.5
    assert record_of(tmp_path)["source"]["location"] == str(rig.lab.out)
    assert record_of(tmp_path)["prompts"] == len(rig.kinds)
    assert not queued()


def test_a_cold_start_learns_to_avoid_silent_groups(rig, tmp_path):
    files, narrow = (
        f"data.train_files={own_file(tmp_path, range(18))}",
        (f"{SETTINGS}.breadth=0", f"{SETTINGS}.rest=0"),
    )
    rig.train(tmp_path, COLD, files, *narrow, "trainer.total_training_steps=14")
    late = [kind_of(group["id"]) for group in groups_of(tmp_path) if group["step"] > 6]
    assert late.count("mixed") > 0.6 * len(late)


@pytest.mark.parametrize("mode", ["data.gen_batch_size=null", "data.gen_batch_size=1", ASYNC])
def test_silent_groups_are_logged_and_replaced(rig, tmp_path, mode):
    trainer = rig.train(tmp_path, f"{SETTINGS}.recipe=dapo", mode, "trainer.total_training_steps=2")
    assert [len(step) for step in trainer.trained] == [BATCH * GROUP] * 2
    assert all(advantage for step in trainer.trained for _, advantage in step)
    assert trained_ids(trainer) == used_ids(tmp_path)
    assert {rig.kinds[group["id"]] for group in groups_of(tmp_path) if not group["used"]} >= {"easy", "hard"}
    assert mode == ASYNC or not queued()


def test_dropping_alone_gives_a_short_batch_that_verl_pads(rig, tmp_path):
    trainer = rig.train(tmp_path, f"{SETTINGS}.recipe=scalerl")
    assert len(groups_of(tmp_path)) == 4 * BATCH
    assert trained_ids(trainer) == used_ids(tmp_path)
    assert min(map(len, trainer.trained)) < BATCH * GROUP
    assert any(event["event"] == "retired" for event in record_of(tmp_path)["schedule"])


def test_a_dead_pool_stops_refilling(rig, tmp_path):
    dead = f"data.train_files={own_file(tmp_path, range(2, 20, 3))}"
    trainer = rig.train(tmp_path, COLD, dead, f"{SETTINGS}.refills=2", "trainer.total_training_steps=1")
    assert [group["used"] for group in groups_of(tmp_path)] == [True] * BATCH + [False] * 2 * BATCH
    assert trainer.logged[0]["curriculum/refills"] == 2


def test_failed_rollouts_are_missing_and_not_wrong(rig, tmp_path):
    files = [own_file(tmp_path, [1, 4, 7], "flaky"), own_file(tmp_path, [10], "broken")]
    rig.train(tmp_path, COLD, f"data.train_files=[{files[0]},{files[1]}]", "trainer.total_training_steps=1")
    assert {group["id"]: group["solved"] for group in groups_of(tmp_path)} == dict.fromkeys(
        [1, 4, 7], [True] * 6
    )


def test_groups_that_an_asynchronous_trainer_evicts_are_still_observed(rig, tmp_path):
    files = [own_file(tmp_path, [1, 4, 7], "flaky"), own_file(tmp_path, range(12, 21))]
    trainer = rig.train(
        tmp_path, COLD, ASYNC, f"data.train_files=[{files[0]},{files[1]}]", f"{SETTINGS}.recipe=uniform"
    )
    assert {group["id"] for group in groups_of(tmp_path) if not group["used"]} == {1, 4, 7}
    assert trained_ids(trainer) == used_ids(tmp_path)


def test_a_resumed_run_draws_what_an_unbroken_one_does(rig, tmp_path):
    def draws(out):
        return [(group["step"], group["id"], sum(group["rewards"])) for group in groups_of(out)]

    first, moved = tmp_path / "first", tmp_path / "moved"
    rig.train(first, "trainer.save_freq=2")
    resume = ["trainer.resume_mode=resume_path", f"trainer.resume_from_path={first / 'global_step_2'}"]
    trainer = rig.train(moved, "trainer.save_freq=2", *resume)
    assert len(trainer.trained) == 2
    assert draws(moved) == draws(first)
    assert saved_state(moved / "global_step_4") == saved_state(first / "global_step_4")


def test_an_asynchronous_run_resumes_with_prompts_in_flight(rig, tmp_path):
    rig.train(tmp_path, ASYNC, "trainer.save_freq=2", "trainer.total_training_steps=2")
    waiting = {id for id, _ in saved_state(tmp_path / "global_step_2")["curriculum"]["in_flight"]}
    rig.train(tmp_path, ASYNC)
    assert len(waiting) == BATCH
    assert [group["step"] for group in groups_of(tmp_path)] == [
        step for step in (1, 2, 3, 4) for _ in range(BATCH)
    ]
    assert waiting <= {group["id"] for group in groups_of(tmp_path) if group["step"] > 2}


def test_a_checkpoint_from_before_the_curriculum_can_be_resumed(rig, tmp_path, caplog):
    rig.train(tmp_path, ASYNC, "trainer.save_freq=2", "trainer.total_training_steps=2", curriculum=False)
    rig.train(tmp_path, ASYNC, "trainer.total_training_steps=5")
    assert "starts afresh" in caplog.text
    assert groups_of(tmp_path)[-1]["step"] == 5
    assert min(group["step"] for group in groups_of(tmp_path)) >= 3


def test_validation_is_left_alone_even_on_the_training_files(rig, tmp_path):
    same = ["data.train_files=prompts.parquet", "data.val_files=prompts.parquet"]
    trainer = rig.train(tmp_path, *same, "trainer.test_freq=1", "trainer.total_training_steps=1")
    assert any(name.startswith("val-core") for name in trainer.logged[0])
    assert len(groups_of(tmp_path)) == BATCH
    assert not VerlRun.current().feed.curriculum.in_flight


def test_verls_own_dump_tells_the_same_story_as_the_record(rig, tmp_path):
    dump = tmp_path / "dump"
    rig.train(tmp_path, f"{SETTINGS}.recipe=scalerl", f"trainer.rollout_data_dir={dump}")
    used = [group for group in groups_of(tmp_path) if group["used"]]
    assert read_history(dump).rollouts.tolist() == [GROUP] * len(used)
    theirs, ours = (select(log, "hardest", pool=rig.lab.out) for log in (dump, used))
    assert dict(zip(theirs.ids, theirs.scores, strict=True)) == dict(zip(ours.ids, ours.scores, strict=True))


def test_an_export_and_its_reward_need_no_curriculum(rig, tmp_path):
    trainer = rig.train(
        tmp_path, "data.train_files=prompts.parquet", "trainer.total_training_steps=1", curriculum=False
    )
    first = rig.lab.bucket("prompts")[:BATCH]
    assert {info["id"] for info, _ in trainer.trained[0]} == {row["id"] for row in first}
    rates = [{"easy": 1, "hard": 0, "mixed": 0.5}[rig.kinds[row["id"]]] for row in first]
    assert trainer.logged[0]["critic/score/mean"] == sum(rates) / BATCH


def test_rows_without_usable_ids_get_the_ids_of_a_build(rig, tmp_path):
    file = own_file(tmp_path, range(6), index=0)
    rig.train(tmp_path, COLD, f"data.train_files={file}", "trainer.total_training_steps=1")
    assert len(select(tmp_path, "random", pool=file)) == BATCH


@pytest.mark.parametrize(
    ("change", "fix"),
    [
        ("data.dataloader_num_workers=8", "data.dataloader_num_workers=0"),
        ("data.custom_cls.path=null", "data.custom_cls.name=Dataset"),
        ("trainer.v1.sampler.custom_sampler.path=null", "name=replay_buffer"),
        ("trainer.checkpoint_callback_class=null", "passband.verl.Callback"),
        ("algorithm.filter_groups.enable=true", "refills=10"),
        ("reward.reward_model.enable=true", "enable_resource_pool=true"),
        ("actor_rollout_ref.rollout.n=1", "2 or more"),
        ("skip.rollout_tq.enable=true", "enable=false"),
        (f"{SETTINGS}.refils=3", "Did you mean refills"),
        ("data.train_batch_size=64", "smaller batch"),
        ("data.train_files=[prompts.parquet,prompts.parquet]", "more than once"),
    ],
)
def test_settings_that_would_defeat_the_curriculum_are_refused(rig, tmp_path, change, fix):
    with pytest.raises(PassbandError, match=fix):
        rig.trainer(tmp_path, change)


def test_the_mix_holds_over_refills_and_other_sampling_is_recorded(rig, tmp_path):
    files = [own_file(tmp_path, range(at, at + 18), name, domain=name) for at, name in ((0, "a"), (18, "b"))]
    mix = (f"{SETTINGS}.mix.a=3", f"{SETTINGS}.mix.b=1", f"{SETTINGS}.recipe=dapo", "data.gen_batch_size=1")
    trainer = rig.train(tmp_path, COLD, f"data.train_files=[{files[0]},{files[1]}]", *mix)
    for step in trainer.trained:
        assert Counter(info["domain"] for info, _ in step) == {"a": 3 * GROUP, "b": GROUP}
    assert "curriculum/silent/b" in trainer.logged[0]
    rig.train(
        tmp_path / "cold", "actor_rollout_ref.rollout.temperature=0.3", "trainer.total_training_steps=1"
    )
    assert record_of(tmp_path / "cold")["trainer"]["unlike_the_build"] == ["temperature is 0.3 and was 1.0"]


def test_files_that_are_not_the_builds_are_refused(rig, tmp_path):
    with pytest.raises(PassbandError, match="passband export run"):
        rig.trainer(tmp_path, f"data.train_files={own_file(tmp_path, range(6))}")


def test_solved_is_read_apart_from_a_shaped_reward():
    from passband.verl.buffer import _deciding

    plain, named = (Feed(Curriculum(range(2)), solved_by=name) for name in (None, "right"))
    assert _deciding(plain, 0.7, {"reward_extra_info": {"score": 0.7, "acc": True}}) == 1
    assert _deciding(plain, -1.0, {}) == -1
    assert _deciding(named, 1.0, {"reward_extra_info": {"acc": 1, "right": 0}}) == 0
    with pytest.raises(PassbandError, match="no single reward 'right'"):
        _deciding(named, 1.0, {})
