import hashlib
import json
import shutil
import sqlite3

import pytest
import zstandard

import passband
from passband import PassbandError
from passband.records.gate import is_placeholder
from tests.building.lab import write_rows


def test_everything_missing_is_named_in_one_message(lab, passband_command):
    refused = passband_command(*lab.arguments(license=None, checkpoint=None, no_eval=False, name="TODO"))
    assert refused.returncode == 1
    for flag in ("--license", "--checkpoint", "--eval", "--name"):
        assert flag in refused.stderr
    assert "Traceback" not in refused.stderr
    assert not lab.server.completions
    assert not lab.out.exists()


@pytest.mark.parametrize("setting", ["license", "checkpoint"])
@pytest.mark.parametrize("value", ["TODO", "PIN_ME", "record: the commit", "", " "])
def test_a_placeholder_is_refused_before_the_first_rollout(lab, setting, value):
    with pytest.raises(PassbandError, match=f"--{setting}: .* is a placeholder"):
        lab.build(**{setting: value})
    assert not lab.server.completions


def test_a_placeholder_revision_and_a_moving_checkpoint_are_refused(lab):
    with pytest.raises(PassbandError, match=r"(?s)revision of pool.*--checkpoint: 'latest'"):
        lab.build(f"{lab.pool}::revision=PIN_ME", checkpoint="latest")


def test_placeholders_are_told_from_real_values():
    unfilled = [
        "tbd",
        "<sha>",
        "${REVISION}",
        "FIXME later",
        "…",
        "xxx",
        "your-license",
        "COMMIT_HERE",
        "n/a",
        "REPLACE_WITH_SHA",
    ]
    real = ["MIT", "cc-by-4.0", "step-0", "9f3a1c2", "mastodon-7b", "none stated by its authors", "0"]
    assert [value for value in unfilled + real if is_placeholder(value)] == unfilled


def test_each_fact_says_how_it_is_known(lab, tmp_path):
    suite = write_rows(tmp_path / "suite.jsonl", [{"question": "Which prime follows 89?", "answer": "97"}])
    lab.build(lab.pool, suite, eval=suite, rollouts=4, matcher="plain", temperature=0.9)
    record = lab.provenance()
    source, policy = record["sources"][0], record["policy"]
    assert source["sha256"] == {
        "value": hashlib.sha256(lab.pool.read_bytes()).hexdigest(),
        "status": "observed",
    }
    assert source["license"] == {"value": "MIT", "status": "declared"}
    assert source["rows"]["value"] == 40
    assert record["suites"][0]["sha256"]["value"] == hashlib.sha256(suite.read_bytes()).hexdigest()
    assert policy["checkpoint"] == {"value": "run-7/step-100", "status": "declared"}
    assert policy["server_version"] == {"value": "0.36.0", "status": "observed"}
    assert policy["gpu_driver"] == {"value": None, "status": "not_measurable"}
    assert policy["sampling"]["value"]["temperature"] == 0.9
    assert record["decontamination"]["value"]["removals"]["exact"] == 1
    assert record["packages"]["value"].keys() >= {"python", "passband", "numpy"}


def test_weights_that_can_be_read_are_hashed_and_new_ones_reuse_nothing(lab, tmp_path):
    weights = tmp_path / "model"
    weights.mkdir()
    (weights / "config.json").write_text("{}")
    (weights / "model.safetensors").write_bytes(b"first")
    lab.server.root = str(weights)
    first = lab.build(checkpoint=None, rollouts=4).provenance.policy.checkpoint
    (weights / "model.safetensors").write_bytes(b"the second")
    second = lab.build(checkpoint=None, rollouts=4)
    assert first.status == "observed"
    assert second.provenance.policy.checkpoint != first
    assert second.cost.rollouts == 160
    assert passband.audit(lab.out)


def test_the_api_key_is_written_nowhere(lab, monkeypatch):
    lab.server.api_key = "sk-only-in-the-environment"
    monkeypatch.setenv("OPENAI_API_KEY", lab.server.api_key)
    lab.build(rollouts=4)
    assert not [path for path in lab.out.iterdir() if b"only-in-the-environment" in path.read_bytes()]


def forge(lab, bucket, rows):
    """Change a file as a careful cheat would: its hash and row count too."""
    path = write_rows(lab.out / f"{bucket}.jsonl", rows)
    record = lab.provenance()
    record["outputs"][path.name] = {
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        "rows": len(rows),
    }
    (lab.out / "provenance.json").write_text(json.dumps(record))


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda rows: rows[1:], "is in no output file"),
        (lambda rows: rows[::-1], "line 1 holds"),
        (lambda rows: [*rows, rows[0]], "is there twice"),
        (lambda rows: [rows[0] | {"gold": "1"}, *rows[1:]], "its gold is not the one"),
        (lambda rows: [rows[0] | {"prompt": "Easy?"}, *rows[1:]], "its text is not the one"),
        (lambda rows: [rows[0] | {"note": "added"}, *rows[1:]], "differs from its row in pool"),
        (lambda rows: [*rows, rows[0] | {"id": "stranger"}], "stranger is in none of the pools"),
        (lambda rows: [rows[0] | {"p_hat": 0.123}, *rows[1:]], "p_hat is 0.123"),
        (lambda rows: [{"id": "x"}], "not as passband wrote it"),
    ],
)
def test_audit_sees_through_a_forged_hash(lab, change, finding):
    forge(lab, "prompts", change(lab.build().prompts))
    result = passband.audit(lab.out)
    assert not result
    assert finding in str(result)


def test_audit_finds_an_eval_item_that_was_added_to_the_set(lab, tmp_path):
    item = {"question": "Name the least prime above one thousand.", "answer": "1009"}
    kept = lab.build(rollouts=4, eval=write_rows(tmp_path / "suite.jsonl", [item])).prompts
    forge(lab, "prompts", [*kept, kept[0] | {"id": "added", "prompt": item["question"]}])
    assert "added is a copy of" in str(passband.audit(lab.out))


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("run-7/step-100", "run-7/step-900", "not those that the rollouts were drawn with"),
        ('"temperature": 1.0', '"temperature": 0.6', "not those that the rollouts were drawn with"),
        ('"MIT"', '"TODO"', "the licence of pool"),
        ('"screened": 40', '"screened": 39', "screened is 39"),
    ],
)
def test_audit_notices_an_edited_provenance(lab, old, new, finding):
    lab.build(rollouts=4)
    path = lab.out / "provenance.json"
    path.write_text(path.read_text().replace(old, new))
    assert finding in str(passband.audit(lab.out))


@pytest.mark.parametrize(
    ("edit", "values", "finding"),
    [
        ("DELETE FROM rollouts WHERE sample = 1", [], "the ledger lacks"),
        ("UPDATE rollouts SET text = ?", [zstandard.compress(b"#### -5")], "unlike its stored verdict"),
        ("UPDATE verdicts SET outcome = 'solved'", [], "successes is"),
    ],
)
def test_audit_notices_an_edited_ledger(lab, edit, values, finding):
    lab.build(rollouts=4)
    with sqlite3.connect(lab.out / "ledger.sqlite") as db:
        db.execute(edit, values)
    assert finding in str(passband.audit(lab.out))


def test_the_audit_command_says_what_differs(lab, passband_command):
    lab.build(rollouts=4)
    assert passband_command("audit", lab.out).returncode == 0
    for path in (lab.out / "reserve.jsonl", lab.pool):
        path.write_text(path.read_text() + "\n")
    failed = passband_command("audit", lab.out)
    assert failed.returncode == 1
    assert "reserve.jsonl does not have its recorded hash" in failed.stdout
    assert "pool.jsonl has changed" in failed.stdout


def test_an_examiner_needs_only_the_folder(lab, tmp_path):
    lab.build()
    lab.build(band=(0.3, 0.7))
    lab.server.stop()
    lab.pool.unlink()
    copy = shutil.copytree(lab.out, tmp_path / "elsewhere")
    for folder in (copy, *(copy / "history").iterdir()):
        result = passband.audit(folder)
        assert result, result
        assert any("pool is not at" in note for note in result.unchecked)


def test_audit_runs_the_builders_code_only_when_told_to(lab, tmp_path):
    code, mark = tmp_path / "grader.py", tmp_path / "ran"
    code.write_text(
        f"open({str(mark)!r}, 'w')\ndef grade(response, gold):\n    return '{{%s}}' % gold in response\n"
    )
    lab.build(rollouts=4, verifier=f"{code}:grade")
    mark.unlink()
    assert passband.audit(lab.out)
    assert not mark.exists()
    assert passband.audit(lab.out, verifier=f"{code}:grade")
    assert mark.exists()


def test_audit_notices_a_licence_that_the_recipe_does_not_state(lab):
    lab.build(rollouts=2)
    record = lab.provenance()
    record["sources"][0]["license"]["value"] = "CC0-1.0"
    (lab.out / "provenance.json").write_text(json.dumps(record))
    assert "the licence of pool is 'CC0-1.0'" in str(passband.audit(lab.out))
