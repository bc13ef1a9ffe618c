import json
import os
import socket
import subprocess
import sys
from collections import Counter

import pytest
import torch
from datasets import Dataset

import passband.trl
from passband import Curriculum, PassbandError
from passband.verifiers.rewards import trl_reward
from tests.building.lab import Lab
from tests.trl.script import BATCH, GROUP, ROWS, brevity, correct, logged, make_trainer

IDS = [row["id"] for row in ROWS]
SAVING = {"save_strategy": "steps", "save_steps": 3}


def used_ids(groups, step):
    return Counter({group["id"]: GROUP for group in groups if group["step"] == step and group["used"]})


def test_the_curriculum_steers_training_to_mixed_prompts_and_every_group_is_logged(tmp_path):
    trainer = make_trainer(tmp_path, {"max_steps": 24}, curriculum=Curriculum(IDS, GROUP))
    trainer.train()
    groups = logged(tmp_path)
    for step, rollouts in enumerate(trainer.rollouts(), 1):
        assert Counter(id for id, *_ in rollouts) == used_ids(groups, step)
    assert len(groups) == 24 * BATCH
    assert all(group["rewards"] == [1] * GROUP for group in groups if group["id"].startswith("easy"))
    # Some of each batch still goes to unseen prompts, so the steering shows in which ones come again.
    again = Counter(group["id"] for group in groups) - Counter(IDS)
    kinds = Counter(id.partition("-")[0] for id in again.elements())
    assert kinds["mixed"] > kinds["hard"] > 3 * kinds["easy"]
    last = trainer.state.log_history[-2]
    assert last["curriculum/rollouts"] == 24 * BATCH * GROUP
    assert last["curriculum/silent"] == pytest.approx(last["frac_reward_zero_std"])
    record = json.loads((tmp_path / "passband/curriculum.json").read_text())
    assert (record["step"], record["trainer"]["name"], record["trainer"]["solved_by"]) == (
        24,
        "trl",
        "correct",
    )


def test_refills_give_a_full_batch_of_mixed_groups_with_their_own_advantages(tmp_path):
    trainer = make_trainer(tmp_path, {"num_iterations": 2, "max_steps": 8}, curriculum="dapo")
    trainer.train()
    assert any(not group["used"] for group in logged(tmp_path))
    for batch, rollouts in zip(trainer.trained, trainer.rollouts(), strict=True):
        assert len(rollouts) == GROUP * BATCH
        assert all(
            id.startswith("mixed") and (gain > 0) == (first in (2, 3)) for id, gain, _, first in rollouts
        )
        assert batch["num_items_in_batch"] == batch["completion_mask"].sum()
        assert batch["old_per_token_logps"].shape == batch["completion_ids"].shape
        assert batch["prompt_mask"][:, -1].all()


def test_a_dry_pool_costs_a_bounded_number_of_tries_and_leaves_the_model_alone(tmp_path, caplog):
    silent = [id for id in IDS if not id.startswith("mixed")]
    curriculum = Curriculum(silent, GROUP, recipe="dapo", refills=2)
    trainer = make_trainer(
        tmp_path, curriculum=curriculum, reward_funcs=[correct, brevity], solved_by=correct
    )
    before = [weight.clone() for weight in trainer.model.parameters()]
    trainer.train()
    assert len(logged(tmp_path)) == 6 * 3 * BATCH
    assert all(map(torch.equal, before, trainer.model.parameters()))
    assert "running dry" in caplog.text or "has run dry" in caplog.text


@pytest.mark.parametrize("recipe", ["uniform", "scalerl"])
def test_solved_is_apart_from_the_shaped_reward(tmp_path, recipe):
    options = {"reward_funcs": [brevity, correct], "solved_by": "correct"}
    trainer = make_trainer(tmp_path, {"reward_weights": [1, 2]}, curriculum=recipe, **options)
    trainer.train()
    hard = [group for group in logged(tmp_path) if group["id"].startswith("hard")]
    assert any(len(set(group["rewards"])) > 1 for group in hard)
    assert not any(any(group["solved"]) for group in hard)
    assert all(min(group["rewards"]) >= 1.5 for group in logged(tmp_path) if group["id"].startswith("easy"))
    shaped = [(gain, tokens) for batch in trainer.rollouts() for id, gain, tokens, _ in batch if "hard" in id]
    assert any(map(any, shaped)) == (recipe == "uniform")


def test_a_reward_of_none_is_a_missing_outcome(tmp_path):
    def flaky(completions, **columns):
        return [None if n % GROUP == 0 else 0.9 for n in range(len(completions))]

    trainer = make_trainer(
        tmp_path, {"max_steps": 1}, curriculum="default", reward_funcs=flaky, solved_at=0.9
    )
    trainer.train()
    assert logged(tmp_path)[0]["solved"] == [None, True, True, True]
    assert logged(tmp_path)[0]["rewards"] == [None, 0.9, 0.9, 0.9]
    assert trainer.curriculum.metrics()["rollouts"] == 3 * BATCH


@pytest.mark.parametrize("config", [{}, {"gradient_accumulation_steps": 2, "per_device_train_batch_size": 6}])
def test_a_resumed_run_is_the_run_that_was_not_interrupted(tmp_path, config):
    def trainer(folder):
        curriculum = Curriculum(IDS, GROUP, refills=1, retire_after=GROUP)
        return make_trainer(folder, {**SAVING, **config}, curriculum=curriculum)

    whole = trainer(tmp_path / "run")
    whole.train()
    groups, record = logged(tmp_path / "run"), (tmp_path / "run/passband/curriculum.json").read_text()
    assert whole.curriculum.retired
    for folder in (tmp_path / "moved", tmp_path / "run"):
        resumed = trainer(folder)
        resumed.train(resume_from_checkpoint=str(tmp_path / "run/checkpoint-3"))
        assert resumed.curriculum.state_dict() == whole.curriculum.state_dict()
        assert logged(folder) == groups
        assert (folder / "passband/curriculum.json").read_text() == record
        assert all(map(torch.equal, resumed.model.parameters(), whole.model.parameters()))


def test_resuming_finds_the_latest_checkpoint(tmp_path):
    make_trainer(tmp_path, {**SAVING, "max_steps": 3}, curriculum="default").train()
    trainer = make_trainer(tmp_path, SAVING, curriculum="default")
    trainer.train(resume_from_checkpoint=True)
    assert trainer.curriculum.metrics()["rollouts"] == 6 * BATCH * GROUP
    assert [group["step"] for group in logged(tmp_path)] == sorted([*range(1, 7)] * BATCH)


def test_evaluation_is_neither_steered_nor_observed(tmp_path):
    held_out = Dataset.from_list([{"prompt": "ab", "kind": "easy"}] * 2)
    config = {"eval_strategy": "steps", "eval_steps": 1, "max_steps": 2}
    trainer = make_trainer(tmp_path, config, curriculum="dapo", eval_dataset=held_out)
    trainer.train()
    assert [entry["eval_reward"] for entry in trainer.state.log_history if "eval_reward" in entry] == [1, 1]
    assert trainer.curriculum.metrics()["rollouts"] == GROUP * len(logged(tmp_path))


def test_rows_without_ids_go_by_their_number_and_epochs_keep_their_length(tmp_path):
    rows = Dataset.from_list(ROWS).remove_columns("id")
    trainer = make_trainer(
        tmp_path, {"max_steps": -1, "num_train_epochs": 1}, curriculum="uniform", train_dataset=rows
    )
    trainer.train()
    assert sorted(group["id"] for group in logged(tmp_path)) == list(range(len(ROWS)))


def test_row_numbers_are_not_resumed_onto_other_prompts(tmp_path):
    def trainer(rows, steps):
        dataset = Dataset.from_list(rows).remove_columns("id")
        return make_trainer(
            tmp_path, {**SAVING, "max_steps": steps}, curriculum="default", train_dataset=dataset
        )

    trainer(ROWS[:-1], 3).train()
    with pytest.raises(PassbandError, match="by row number"):
        trainer(ROWS[::-1], 4).train(resume_from_checkpoint=True)
    assert trainer(ROWS, 4).train(resume_from_checkpoint=True).global_step == 4


def test_without_a_curriculum_it_is_trls_trainer(tmp_path):
    trainer = make_trainer(tmp_path, {"max_steps": 1, "shuffle_dataset": False})
    trainer.train()
    assert {id for id, *_ in trainer.rollouts()[0]} == set(IDS[:BATCH])
    assert not (tmp_path / "passband").exists()


def test_a_build_trains_with_its_reserve_and_its_own_verifier(tmp_path, caplog):
    lab = Lab(tmp_path)
    with lab.server:
        lab.build(rollouts=16)
    curriculum, rows = (
        Curriculum.load(lab.out, group_size=GROUP, recipe="uniform"),
        passband.trl.dataset(lab.out),
    )
    options = {"curriculum": curriculum, "reward_funcs": [brevity, trl_reward]}
    with pytest.raises(PassbandError, match=r"lacks.*passband\.trl\.dataset"):
        make_trainer(tmp_path, train_dataset=passband.trl.dataset(lab.out, buckets=["prompts"]), **options)
    make_trainer(tmp_path, {"max_steps": 12}, train_dataset=rows, **options).train()
    assert {row["id"] for row in lab.bucket("reserve")} & {group["id"] for group in logged(tmp_path)}
    record = json.loads((tmp_path / "passband/curriculum.json").read_text())
    assert (record["source"]["location"], record["trainer"]["solved_by"]) == (str(lab.out), "trl_reward")
    assert list(rows["id"]) == curriculum.ids
    assert record["trainer"]["unlike_the_build"] == ["max_tokens is 4 and was not set"]
    assert "samples otherwise" in caplog.text


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ({}, {"curriculum": Curriculum(IDS, 8)}, "group_size=4"),
        ({}, {"curriculum": Curriculum(IDS[:2], GROUP)}, "takes 3 prompts"),
        ({}, {"curriculum": Curriculum([*IDS, "other"], GROUP)}, "such as 'other'"),
        ({}, {"curriculum": IDS}, "must be a passband.Curriculum"),
        ({}, {"train_dataset": Dataset.from_list(ROWS).to_iterable_dataset()}, "IterableDataset"),
        (
            {},
            {"train_dataset": Dataset.from_list(ROWS * 2), "curriculum": Curriculum(IDS, GROUP)},
            "more than once",
        ),
        ({}, {"reward_funcs": [correct, brevity]}, "solved_by= with one of: correct, brevity"),
        ({}, {"reward_funcs": brevity}, "solved_at="),
        ({"scale_rewards": "batch"}, {"curriculum": "dapo"}, "refills=0"),
    ],
)
def test_settings_that_would_defeat_the_curriculum_are_refused(tmp_path, config, options, message):
    with pytest.raises(PassbandError, match=message):
        make_trainer(tmp_path, config, **{"curriculum": "default", **options}).train()


def test_two_processes_share_one_curriculum_and_refill_across_each_other(tmp_path):
    environment = {
        **os.environ,
        "MASTER_ADDR": "127.0.0.1",
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
        "OMP_NUM_THREADS": "1",
    }
    command = [sys.executable, "-m", "tests.trl.script", str(tmp_path)]
    processes = [subprocess.Popen(command, env={**environment, "RANK": n, "LOCAL_RANK": n}) for n in "01"]
    try:
        assert [process.wait(400) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()

    first, second = (json.loads((tmp_path / f"process-{n}.json").read_text()) for n in "01")
    groups = logged(tmp_path)
    assert first["state"] == second["state"]
    assert first["state"] == json.loads((tmp_path / "checkpoint-6/curriculum_state.json").read_text())
    assert any(not group["used"] for group in groups)
    for step, halves in enumerate(zip(first["rollouts"], second["rollouts"], strict=True), 1):
        rollouts = [rollout for half in halves for rollout in half]
        assert Counter(id for id, *_ in rollouts) == used_ids(groups, step)
        assert all((gain > 0) == (token in (2, 3)) for _, gain, _, token in rollouts)
        assert first["tokens"][step - 1] == sum(tokens for _, _, tokens, _ in rollouts)
