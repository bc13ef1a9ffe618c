"""A change of passband's code is not tampering, and tampering is still caught after one."""

import json
import shutil
import sqlite3
from pathlib import Path

import pytest
import zstandard

import passband
from passband.auditing.placements import _broken_rule
from passband.building import outputs
from passband.measurement.planners import fixed
from passband.recipe import Recipe
from passband.records.folder import Folder
from passband.records.keys import policy_key
from passband.records.reviews import Review, Reviews, text_key
from passband.types import Verdict
from passband.verifiers import judge
from passband.verifiers.math.verifier import MathVerifier
from tests.building.lab import problems, read_rows, write_rows
from tests.building.test_provenance import forge
from tests.stored.test_stored import SETTINGS, Coin


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "stored/0.1.0", tmp_path / "stored")


def next_version(monkeypatch, check=None):
    monkeypatch.setattr(judge, "code_hash", lambda *names: "the next version")
    if check:
        monkeypatch.setattr(MathVerifier, "check", check)


def edit_ledger(folder, statement, *values):
    with sqlite3.connect(folder / "ledger.sqlite") as db:
        db.execute(statement, values)


def test_another_planner_and_order_leave_an_audit_whole(lab, monkeypatch):
    first = lab.build().prompts
    monkeypatch.setattr(fixed, "curtailed_rule", lambda band, size: None)
    monkeypatch.setattr(outputs, "training_order", lambda prompts, *_, **__: list(range(len(prompts))))
    monkeypatch.setattr(outputs, "CONFIRMED_AT", 2)
    result = passband.audit(lab.out)
    assert result, result
    assert result.unchecked == ["the build declares no eval suite"]
    assert lab.build().prompts != first


@pytest.mark.parametrize(
    "settings",
    [{}, {"keep": 8}, {"budget": 300}, {"rollouts": 4, "band": (0, 0.5), "keep": 9, "confirm": 7}],
    ids=str,
)
def test_audit_plans_nothing(lab, monkeypatch, settings):
    lab.build(lab.pool, lab.add_pool("more", problems(30, 40)), **settings)
    monkeypatch.delattr("passband.measurement.schedule.Schedule.__init__")
    result = passband.audit(lab.out)
    assert result, result


def test_a_row_moved_with_a_fitting_estimate_is_caught(lab):
    lab.build()
    (first, *others), reserve = lab.bucket("prompts"), lab.bucket("reserve")
    forge(lab, "prompts", others)
    forge(lab, "reserve", [*reserve, first | {"reason": "too_easy", "p_hat": 0.9}])
    assert passband.audit(lab.out).differences["placements and order are those that were recorded"]


@pytest.mark.parametrize(
    ("reason", "bucket", "successes", "p_hat", "rollouts"),
    [
        ("in_band", "prompts", 0, 0.3, None),
        ("in_band", "prompts", 4, 0.9, None),
        ("in_band", "reserve", 4, 0.5, None),
        ("in_band", "prompts", 4, 0.6, 8),
        ("in_band", "prompts", 4, 0.5, 16),
        ("uncertain", "reserve", 4, 0.5, 8),
        ("too_hard", "reserve", 4, 0.5, None),
        ("never_solved", "never_solved", 1, 0.1, None),
        ("always_solved", "always_solved", 7, 0.9, None),
        ("not_measured", "reserve", 4, 0.5, None),
    ],
)
def test_placements_that_no_planner_gives(reason, bucket, successes, p_hat, rollouts):
    row = {"reason": reason, "successes": successes, "rollouts": 8, "p_hat": p_hat}
    assert _broken_rule(row, bucket, Recipe.of(rollouts=rollouts))


def test_another_verifier_is_named_with_the_verdicts_that_differ(lab, monkeypatch):
    counts = lab.build(rollouts=4).counts
    next_version(monkeypatch, lambda *_: Verdict("wrong", None, ""))
    result = passband.audit(lab.out)
    assert result, result
    assert "160 verdicts were judged by another version" in str(result)
    assert f"{counts.outcomes['solved']} of them would now differ" in str(result)


def test_tampering_does_not_pass_as_another_version(lab, monkeypatch):
    kept = lab.build(rollouts=4).prompts
    next_version(monkeypatch)
    edit_ledger(lab.out, "UPDATE rollouts SET text = ? WHERE rowid = 1", zstandard.compress(b"#### -5"))
    assert "its rollouts or verdicts have changed" in str(passband.audit(lab.out))
    forge(lab, "prompts", [row | {"gold": "1"} for row in kept])
    assert "its gold is not the one" in str(passband.audit(lab.out, quick=True))


def test_a_released_build_names_what_was_skipped_and_shows_tampering(released):
    folder = released / "adaptive"
    result = passband.audit(folder)
    assert result, result
    assert "the training order" in str(result)
    assert "judged by another version" in str(result)
    first, *others = read_rows(folder / "prompts.jsonl")
    write_rows(folder / "prompts.jsonl", [first | {"gold": "1", "successes": 0}, *others])
    edit_ledger(folder, "DELETE FROM rollouts WHERE rowid = 1")
    findings = str(passband.audit(folder))
    for finding in ("its gold is not the one", "successes is 0", "is in_band, but", "the ledger lacks"):
        assert finding in findings


def test_a_setting_that_a_build_did_not_know_is_no_difference(lab):
    lab.build(rollouts=2)
    record = lab.provenance()
    del record["recipe"]["min_p"], record["policy"]["sampling"]["value"]["min_p"]
    (lab.out / "provenance.json").write_text(json.dumps(record))
    result = passband.audit(lab.out)
    assert result, result


def test_a_new_default_changes_no_policy_key():
    class Cooler(Recipe):
        temperature: float = 0.6

    def key(recipe):
        return policy_key(recipe, "weights", None, None, None)

    assert key(Cooler(temperature=1.0)) == key(Recipe()) != key(Cooler())


def test_a_reviewed_failure_holds_until_the_verdicts_change(released, monkeypatch):
    def rebuilt():
        return passband.build(released / "pool.jsonl", policy=Coin(), out=released / "run", **SETTINGS)

    with Folder(released / "run") as build:
        row = next(build.rows("never_solved"))
        key = build.decisions.judges.item(build.decisions.ids.index(row["id"]))
    seen = {"id": row["id"], "gold": row["gold"], "text": text_key(row["prompt"]), "judge": key}
    Reviews(released / "run").add([Review(verdict="verifier_failure", reviewer="reviewer", **seen)])
    built = rebuilt()
    assert (built.cost.rollouts, built.counts.reasons["removed"]["verifier_failure"]) == (0, 1)
    next_version(monkeypatch, lambda *_: Verdict("solved", None, ""))
    with pytest.raises(passband.PassbandError):  # Every prompt is now always solved, so the set is empty.
        rebuilt()
    assert "verifier_failure" not in Folder(released / "run").provenance.counts.reasons["removed"]


def test_an_upgrade_unsettles_nothing(lab, monkeypatch):
    pools = [lab.pool, lab.add_pool("more", problems(30, 40))]
    lab.build(*pools)
    pools.append(lab.add_pool("last", problems(30, 70)))
    before = lab.build(*pools).prompts
    next_version(monkeypatch)
    again = lab.build(*pools)
    assert (again.cost.rollouts, again.prompts) == (0, before)
