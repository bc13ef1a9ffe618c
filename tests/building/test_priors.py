import json

import numpy as np
import pytest

import passband
from passband.building.priors import pass_rates
from passband.errors import PassbandError
from passband.history import read_history
from tests.building.importing.bench import Bench


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, 140)


def visits(bench):
    for step in (1, 2, 3):
        for row in bench.rows:
            yield step, row, [int("-" not in text) for text in bench.texts(row, 8, f"step {step}")]


def own_log(bench, scale=1):
    (bench.folder / "trainer/passband").mkdir(parents=True)
    rows = [
        {"id": row["id"], "step": step, "rewards": [scale * r for r in got]}
        for step, row, got in visits(bench)
    ]
    bench.file(rows, "trainer/passband/groups.jsonl")
    return bench.folder / "trainer"


def verl_dump(bench):
    return bench.file(
        {"step": step, "input": f"user\n{row['question']} Think.\nassistant\n", "score": reward}
        for step, row, rewards in visits(bench)
        for reward in rewards
    )


@pytest.mark.parametrize("write", [own_log, verl_dump])
def test_a_training_log_is_a_prior_and_not_a_measurement(bench, write):
    built = bench.build(from_=write(bench))
    record = built.provenance
    assert record.measuring.value.trust["earlier"] > 0.3
    assert [prior.prompts for prior in record.priors] == [140]
    assert (
        built.cost.rollouts == built.counts.rollouts < bench.build(out=bench.folder / "fresh").cost.rollouts
    )
    assert record.movement is None
    assert passband.audit(bench.out)


def test_of_several_builds_the_last_is_rebanded_and_the_others_are_hints(bench):
    first, second = (bench.build(checkpoint=name, out=bench.folder / name, rollouts=4).path for name in "ab")
    priors = [first, second, own_log(bench)]
    record = passband.build(from_=priors, policy=bench, checkpoint="c", out=bench.out).provenance
    assert [link.checkpoint for link in record.chain] == ["b"]
    assert [(prior.format, prior.prompts) for prior in record.priors] == [("build", 140), ("passband", 140)]
    assert json.loads((bench.out / "provenance.json").read_text())["recipe"]["from"] == list(map(str, priors))


def test_a_log_that_cannot_be_used_is_refused_before_any_rollout(bench):
    shaped = own_log(bench, scale=3)
    with pytest.raises(PassbandError, match="::solved_at=REWARD"):
        bench.build(from_=shaped)
    with pytest.raises(PassbandError, match="No prompt of the log"):
        bench.build(from_=bench.file([{"id": "other", "rewards": [0, 1]}]))
    assert not bench.drawn
    assert bench.build(from_=f"{shaped}::solved_at=3").provenance.measuring.value.trust["earlier"] > 0.3


def test_later_visits_weigh_more_in_the_second_hint():
    rows = [("a", 2, [1, 1]), ("gone", 1, [1, 0]), ("a", 1, [0, 0])]
    history = read_history([{"id": id, "step": step, "rewards": rewards} for id, step, rewards in rows])
    plain, recent = pass_rates(history, np.array([1, -1]), 2)
    np.testing.assert_allclose([plain, recent], [[np.nan, 2.5 / 5], [np.nan, 2.5 / 4]])
