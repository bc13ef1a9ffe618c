"""A verifier that gives partial credit, from the build to the commands that read it."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import passband
from passband.errors import PassbandError
from passband.records.rows import prompt_of, row_of, upgraded
from passband.reviewing import Desk
from passband.reviewing.wording import marked
from passband.types import USABLE, Prompt
from passband.verifiers.rewards import make_trl_reward
from testbed.server import StandIn, uniform
from tests.building.lab import write_rows

KINDS = {
    "nothing": [0], "little": [0, 0, 0, 0.1], "stuck": [0.5], "middling": [0.25, 0.5, 0.75], "binary": [0, 1],
    "nearly": [0.9, 1], "everything": [1],
}  # fmt: skip
VERIFIER = "def credit(response, gold):\n    return float(response.split()[-1])\n"


def respond(prompt, seed):
    rewards = KINDS.get(prompt.split()[0], [0])
    return f"Attempt {seed} earns {rewards[int(uniform(prompt, seed) * len(rewards))]}"


def credit(response, gold):
    return float(response.split()[-1])


def builder(folder, server):
    rows = [{"id": f"{k}-{i}", "prompt": f"{k} task {i}", "answer": "7"} for k in KINDS for i in range(12)]
    pool = write_rows(folder / "pool.jsonl", rows)
    usual = {
        "model": server.model,
        "endpoint": server.url,
        "checkpoint": "a",
        "no_eval": True,
        "license": "MIT",
    }
    usual |= {"out": folder / "run", "verifier": credit, "progress": False}
    return lambda **settings: passband.build(pool, **usual | settings)


@pytest.fixture
def build(tmp_path):
    with StandIn(respond) as server:
        yield builder(tmp_path, server)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    with StandIn(respond) as server:
        return builder(tmp_path_factory.mktemp("graded"), server)()


def rows_of(built, *kinds):
    return [row for bucket in USABLE for row in built.rows(bucket) if row["id"].split("-")[0] in kinds]


def reasons(built, *kinds):
    return {row["reason"] for row in rows_of(built, *kinds)}


def test_prompts_are_banded_by_their_mean_reward(built):
    kept = [row for row in rows_of(built, "middling") if row["reason"] == "in_band"]
    assert len(kept) >= 10
    assert all(row["successes"] == 0 < row["reward_std"] and 0.25 < row["mean_reward"] < 0.75 for row in kept)
    assert {row["id"].split("-")[0] for row in built.prompts} == {"middling", "binary"}
    assert {(row["reason"], row["p_hat"]) for row in rows_of(built, "stuck")} == {("constant_reward", 0.5)}
    assert reasons(built, "nothing", "everything") == {"never_solved", "always_solved"}
    assert "mean reward" in str(built)
    assert "constant reward" in (built.path / "report.html").read_text()
    assert passband.audit(built.path)


def test_the_plan_counts_groups_with_equal_rewards_as_silent(built):
    silent = next(row.silent for row in passband.plan(built.path).group_sizes if row.group_size == 4)
    true = {
        kind: sum((values.count(v) / len(values)) ** 4 for v in set(values)) for kind, values in KINDS.items()
    }
    assert silent["all measured"] == pytest.approx(np.mean(list(true.values())), abs=0.07)
    assert silent["the set"] == pytest.approx((true["middling"] + true["binary"]) / 2, abs=0.06)


def test_a_prompt_with_partial_credit_can_be_among_the_hardest(built):
    assert {id.split("-")[0] for id in passband.select(built.path, "hardest", keep=3).ids} == {"little"}


def test_a_reviewer_sees_each_attempts_reward(built):
    with Desk(built.path) as desk:
        (item,) = desk.queue.fetch(["stuck-0"])
        assert list(map(marked, item.groups)) == ["partly right: reward 0.5"]
        assert desk.describe(item)["mean_reward"] == 0.5
        queued = {item.id.split("-")[0] for item in desk.queue.ranked()}
    assert queued - {"binary"} == {"nothing", "little"}


def test_a_fixed_number_keeps_no_constant_reward_under_any_band(build):
    built = build(rollouts=8, band=(0, 1))
    assert reasons(built, "stuck", "nothing", "everything") == {
        "constant_reward",
        "never_solved",
        "always_solved",
    }
    assert all(row["p_hat"] == row["mean_reward"] and row["reward_std"] > 0 for row in built.prompts)
    assert passband.audit(built.path)


def test_solved_at_turns_the_stored_rollouts_into_solved_or_not(build):
    build(rollouts=8)
    built = build(rollouts=8, solved_at=0.5)
    assert built.cost.rollouts == 0
    assert reasons(built, "stuck") == {"always_solved"}
    assert not any("mean_reward" in row for row in built.prompts)


def test_an_earlier_graded_build_serves_as_a_prior(build, built, tmp_path):
    later = build(from_=built.path, checkpoint="b")
    assert later.provenance.measuring.value.trust["earlier"] > 0.3
    assert passband.audit(later.path)


def test_a_reward_on_another_scale_stops_the_build(build):
    with pytest.raises(PassbandError, match=r"gave a reward of 5, .* --solved-at"):
        build(verifier=lambda response, gold: 5 * (credit(response, gold) == 1))


def test_the_audit_and_the_trainer_get_the_reward_that_was_measured(build, tmp_path):
    (tmp_path / "mine.py").write_text(VERIFIER)
    name = f"{tmp_path / 'mine.py'}:credit"
    built = build(verifier=name, rollouts=4)
    assert make_trl_reward(verifier=name)(["It earns 0.25", "It earns -1"], ["7", "7"]) == [0.25, 0]
    assert passband.audit(built.path, verifier=name)
    with closing(sqlite3.connect(built.path / "ledger.sqlite")) as db, db:
        db.execute("UPDATE verdicts SET reward = 0.6 WHERE reward = 0.5")
    differences = passband.audit(built.path, verifier=name).differences
    assert "mean_reward" in differences["each row's counts are those of the ledger"][0]
    assert "a reward of 0.5" in differences["stored rollouts earn their verdicts"][0]


def test_a_released_rows_source_columns_are_not_read_as_rewards():
    columns = {"mean_reward": 7, "source_mean_reward": 8}
    row = upgraded({"id": "a", "prompt": "p", "gold": "g", **columns})
    assert "mean_reward" not in row
    assert row == row_of(Prompt("a", "p", "g", columns=columns))
    assert prompt_of(row).columns == columns
