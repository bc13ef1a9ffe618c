"""Files that released versions wrote must open, whole, in every later one."""

import json
import shutil
from pathlib import Path
from random import Random

import pytest

import passband
from passband.estimating import estimates_of
from passband.types import BUCKETS
from tests.stored import writing

RELEASES = sorted(path for path in Path(__file__).parent.glob("[0-9]*"))
SETTINGS = {"model": "coin", "checkpoint": "step-0", "license": "Apache-2.0", "no_eval": True, "rollouts": 8}


class Coin:
    """The policy that the stored builds measured."""

    def generate(self, prompt, seeds):
        plums = int(prompt[-1]["content"].split()[3])
        answers = (8 * plums + 3 if Random(seed).random() < plums % 3 / 2 else -1 for seed in seeds)
        return [passband.Rollout(f"#### {answer}", tokens=3) for answer in answers]


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_a_build_opens_and_passes_its_audit(stored):
    with passband.Folder(stored / "run") as build:
        rows = [row for bucket in BUCKETS[:-1] for row in build.rows(bucket)]
        assert [len(build.stored(row)) for row in rows] == [8] * 11
    result = passband.audit(stored / "run", quick=True)
    assert result, result


def test_its_rollouts_and_reviews_serve_the_next_build(stored):
    before = passband.Folder(stored / "run").provenance
    built = passband.build(stored / "pool.jsonl", policy=Coin(), out=stored / "run", **SETTINGS)
    assert built.cost.rollouts == 0
    assert built.counts == before.counts
    assert [fix.verdict for fix in built.provenance.corrections] == ["ambiguous"]


def test_its_rollouts_serve_under_a_token_limit(stored):
    built = passband.build(stored / "pool.jsonl", policy=Coin(), out=stored / "run", max_tokens=3, **SETTINGS)
    assert (built.cost.rollouts, built.provenance.reuse.whole) == (0, built.counts.rollouts)
    assert passband.audit(stored / "run", quick=True)


def test_curriculum_state_and_the_training_log_open(stored):
    curriculum = passband.Curriculum(list("abcdef"), group_size=4)
    curriculum.load_state_dict(json.loads((stored / "state.json").read_text()))
    assert curriculum.metrics()["rollouts"] == 24
    logged = {json.loads(line)["id"] for line in (stored / "training/groups.jsonl").read_text().splitlines()}
    assert set(passband.select(stored / "training", "random").ids) == logged


@pytest.mark.parametrize("name", writing.BUILDS)
def test_every_kind_of_build_passes_its_audit(stored, name):
    result = passband.audit(stored / name)
    assert result, result
    with passband.Folder(stored / name) as build:
        rows = [row for bucket in BUCKETS for row in build.rows(bucket)]
        assert len(rows) == len(writing.ROWS)
        assert all(len(build.stored(row)) >= row["rollouts"] for row in rows if row.get("rollouts"))


def test_a_reviewed_sample_still_gives_its_estimate(stored):
    with passband.Folder(stored / "adaptive") as build:
        estimate = str(estimates_of(build))
    assert "4 genuinely hard, 1 wrong reference, 1 ambiguous" in estimate
    assert "Of the 28 never-solved prompts, from 6" in estimate


@pytest.mark.parametrize(("name", "size"), [("hardest", 5), ("control", 2)])
def test_a_selection_opens_as_a_prompt_set(stored, name, size):
    record = stored / name / "selection.json"  # It names its sources by where they were.
    record.write_text(record.read_text().replace("/srv/example", str(stored)))
    assert passband.audit(stored / name)
    assert len(passband.inspect(stored / name / "prompts.jsonl")) == size
    if name == "hardest":  # Only a selection from a build has the settings that an export states.
        assert passband.export(stored / name, format="trl", out=stored / "set.jsonl").rows == size


def test_a_curriculum_state_with_texts_carries_on(stored):
    curriculum = writing.curriculum()
    curriculum.load_state_dict(json.loads((stored / "state_with_texts.json").read_text()))
    assert (curriculum.step, curriculum.metrics()["rollouts"]) == (12, 384)
    assert len(set(curriculum.sample(8))) == 8
