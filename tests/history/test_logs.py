import gzip
import json

import numpy as np
import pytest

from passband import Curriculum, PassbandError
from passband.curriculum import Group, TrainingLog
from passband.history import ShapedRewards, read_history
from passband.selecting import select
from tests.building.lab import write_rows

LOG = [{"id": "a", "step": 1, "rewards": [1, 0]}, {"id": 7, "step": 2, "rewards": [1.0, 1.0, None]}]
SEEN = [("a", 1, 1, 2), (7, 2, 2, 2)]


def seen(log, **options):
    history = read_history(log, **options)
    columns = (history.prompt, history.step, history.successes, history.rollouts)
    return [
        (history.ids[prompt], *rest) for prompt, *rest in zip(*(c.tolist() for c in columns), strict=True)
    ]


def test_a_runs_record_is_read_from_the_trainers_folder(tmp_path):
    record = TrainingLog(tmp_path / "passband", Curriculum(["a", "b"]))
    record.begin()
    record.write([Group("a", 1, [1.2, 1.1, 0.3], [True, False, None], False), Group("b", 1, [None], [None])])
    history = read_history(tmp_path)
    assert seen(tmp_path) == [("a", 1, 1, 2)]
    assert (history.used.tolist(), history.record["recipe"], history.leaves_out) == ([0], "default", "")


def test_rows_in_memory_may_hold_arrays():
    rows = [
        {"id": "a", "step": np.int64(1), "rewards": np.array([1, 0])},
        {"id": np.int64(7), "step": 2, "rewards": [np.float32(1), np.True_, np.float32("nan")]},
    ]
    assert seen(rows) == SEEN
    assert seen({np.int64(7): np.array([0.5, 1])}) == [(7, 1, 1, 2), (7, 2, 2, 2)]
    with pytest.raises(PassbandError, match="Give a log's path"):
        read_history(None)


def test_a_newer_record_is_refused(tmp_path):
    write_rows(tmp_path / "groups.jsonl", LOG)
    (tmp_path / "curriculum.json").write_text('{"version": 99}')
    with pytest.raises(PassbandError, match="newer passband"):
        read_history(tmp_path)


TEXT = "".join(json.dumps(row) + "\n" for row in LOG)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("log.jsonl", "\ufeff" + TEXT.replace("\n", "\r\n\r\n")),
        ("log.jsonl", TEXT.replace("null", "NaN").rstrip()),
        ("log.jsonl", TEXT + '{"id": "b", "st'),
        ("log.jsonl", TEXT.replace("1.0", "true").replace("0]", "-1]")),
        ("train.log", TEXT),
        ("log.json", json.dumps(LOG, indent=2)),
        ("log.jsonl.gz", TEXT),
    ],
)
def test_the_same_groups_are_read_however_they_were_saved(tmp_path, name, data):
    (tmp_path / name).write_bytes(gzip.compress(data.encode()) if name.endswith(".gz") else data.encode())
    assert seen(tmp_path / name) == SEEN


def test_a_log_may_end_in_half_a_character(tmp_path):
    (tmp_path / "log.jsonl").write_bytes((TEXT + '{"id": "é').encode()[:-1])
    assert seen(tmp_path / "log.jsonl") == SEEN


def test_a_log_may_be_a_table(tmp_path):
    (tmp_path / "log.csv").write_text('id,step,rewards\n007,1,"[1, 0]"\n7,2,"[0.0, 0.0]"\n')
    assert seen(tmp_path / "log.csv") == [("007", 1, 1, 2), ("7", 2, 0, 2)]


def test_an_id_is_one_prompt_as_a_number_and_as_text():
    assert read_history([*LOG, {"id": "7", "step": 3, "rewards": [0]}]).ids == ["a", 7]


def test_shaped_rewards_are_not_taken_for_solved(tmp_path):
    path = write_rows(
        tmp_path / "log.jsonl", [*LOG, {"id": "c", "step": 3, "rewards": [0.1, 0.89999998, 1.1]}]
    )
    with pytest.raises(ShapedRewards, match=r"row 3: a reward of 1\.1 .* --solved-at"):
        read_history(path)
    assert seen(path, solved_at=0.9)[-1] == ("c", 3, 2, 3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{oops}", "line 3"),
        ("[1, 2]", "row 3"),
        ('{"step": 1, "rewards": [1]}', "row 3: there is no 'id'"),
        ('{"id": null, "step": 1, "rewards": [1]}', "row 3: an id must"),
        ('{"id": "a", "step": 1.5, "rewards": [1]}', "row 3: a step must"),
        ('{"id": "a", "step": 1, "rewards": 1}', "row 3: rewards must be a list"),
        ('{"id": "a", "step": 1, "rewards": ["1"]}', "row 3: a reward must be a number"),
        ("[" * 100_000, "line 3"),
        ('{"id": "a", "step":', "line 3"),
        ('{"step": ' + "1" * 5000 + "}", "line 3"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "log.jsonl").write_text(f"{TEXT}{line}\n{TEXT}")
    with pytest.raises(PassbandError, match=cause):
        read_history(tmp_path / "log.jsonl")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no groups"),
        ('{"prompt": "1+1?", "gold": "2"}', "not a training log"),
        ('{"a": [0, 8]}', "from 0 to 1"),
    ],
)
def test_what_is_no_log_is_refused(tmp_path, text, cause):
    (tmp_path / "log.json").write_text(text)
    with pytest.raises(PassbandError, match=cause):
        read_history(tmp_path / "log.json")
    with pytest.raises(PassbandError, match="holds no training log"):
        read_history(tmp_path)


def test_a_traces_rates_become_exact_fractions():
    assert seen({"a": [1 / 3, None, 0.66666669], "b": [0.5]}) == [
        ("a", 1, 2, 6),
        ("a", 3, 4, 6),
        ("b", 1, 3, 6),
    ]
    assert select({"a": [0.70710678]}, "hardest").scores == pytest.approx([1 - 0.70710678], abs=1e-9)


def dumped(uid, question, score, step, **more):
    row = {"input": f"user\n{question}\nassistant\n", "output": "", "gts": "1", "score": score, "step": step}
    return row | ({"uid": uid} if uid else {}) | more


def test_verls_dump_counts_each_rollout_once_and_no_padding(tmp_path):
    write_rows(tmp_path / "10.jsonl", [dumped("x-2_0_0", "Q", 1.0, 10), dumped("x-3_0_0", "Q", 0.0, 10)])
    keys = {"x-1_0_0": 1.0, "x-1_0_1": 1.0, "x-1_1_0": -1.0, "padf0_0_0": 0.0}
    write_rows(tmp_path / "9.jsonl", [dumped(key, "Q", score, 9) for key, score in keys.items()])
    assert [group[1:] for group in seen(tmp_path)] == [(9, 1, 2), (10, 1, 1), (10, 0, 1)]
    assert "filter_groups" in read_history(tmp_path).leaves_out
    assert next(iter(select(tmp_path, "hardest")))["prompt"] == "user\nQ\nassistant\n"


def test_the_dump_of_verls_older_trainer_is_grouped_by_text_and_read_by_acc():
    rows = [
        dumped(None, question, 0.3, 1, acc=acc) for question, acc in zip("ABAB", (1, 0, 1, 1), strict=True)
    ]
    assert [group[2:] for group in seen(rows)] == [(2, 2), (1, 2)]


def episode(key, score, *, ok=True, work=None, group=None, version=1, **rewards):
    rewards = {name: {"score": value, "weight": 0.5} for name, value in {"correct": score, **rewards}.items()}
    policy = {"version": version, "agent": {"trainable": True}, "rewards": rewards, "metrics": {"exact": 1.0}}
    judge = {"agent": {"trainable": False}, "rewards": {"fair": {"score": 0.3, "weight": 1}}}
    row = {"task": {"key": key, "data": {"prompt": f"Task {key}"}}, "ok": ok, "traces": [judge, policy]}
    return row | ({"run": {"work": work}} if work else {}) | ({"group": {"id": group}} if group else {})


def test_verifiers_episodes_are_grouped_by_task_whatever_order_they_finished_in(tmp_path):
    rows = [
        episode("a", 1),
        episode("b", 0),
        episode("a", 0),
        episode("b", 0, ok=False),
        episode("c", 0, ok=False),
    ]
    write_rows(tmp_path / "traces.jsonl", rows)
    assert seen(tmp_path) == [("a", 1, 1, 2), ("b", 1, 0, 1)]
    assert seen(tmp_path, solved_by="exact") == [("a", 1, 2, 2), ("b", 1, 1, 1)]


def test_a_training_runs_traces_keep_their_steps_and_lose_their_evaluations(tmp_path):
    for step, rows in {
        2: [episode("a", 0, group="g"), episode("a", 1, group="h")],
        11: [
            episode("a", 1, work={"type": "train", "step": 10}),
            episode("e", 1, work={"type": "eval", "step": 10}),
        ],
    }.items():
        (folder := tmp_path / f"rollouts/step_{step}/train/all").mkdir(parents=True)
        write_rows(folder / "traces.jsonl", rows)
    assert seen(tmp_path) == [("a", 2, 0, 1), ("a", 2, 1, 1), ("a", 10, 1, 1)]


def test_traces_that_cannot_be_read_safely_are_refused():
    with pytest.raises(PassbandError, match=r"--solved-by.*correct, tidy"):
        read_history([episode("a", 1, tidy=1)])
    with pytest.raises(PassbandError, match="format 2"):
        read_history([episode("a", 1, version=2)])
