"""Rollouts are reused, and compared, only where they are those of the policy that is meant."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PurePath

import pytest
import zstandard

import passband
from passband import PassbandError
from passband.records.ledger import Ledger
from passband.types import Rollout
from testbed.server import StandIn

STEP_100, STEP_400 = (f"/ckpt/global_step_{step}/actor/huggingface" for step in (100, 400))


def as_released(folder):
    """Put the ledger into format 1, which knew only the last part of a path."""
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as db:
        for run, stored in db.execute("SELECT id, policy FROM runs").fetchall():
            policy = json.loads(stored)
            policy["loaded"] = " on ".join(PurePath(path).name for path in policy["loaded"].split(" on "))
            db.execute("UPDATE runs SET policy = ? WHERE id = ?", (json.dumps(policy), run))
        db.executescript(
            "ALTER TABLE runs DROP format; ALTER TABLE runs DROP doubted; PRAGMA user_version = 1"
        )


def test_a_checkpoint_label_does_not_outlive_the_path_that_the_server_names(lab):
    lab.server.root = STEP_100
    lab.build(rollouts=2)
    lab.server.root = f"{STEP_100}/"
    assert not lab.build(rollouts=2).cost.rollouts
    lab.server.root = STEP_400
    with pytest.raises(PassbandError, match=f"loaded '{STEP_400}'.*came from '{STEP_100}'"):
        lab.build(rollouts=2)
    assert lab.build(rollouts=2, checkpoint=400).cost.rollouts == 80


def test_two_steps_are_not_endpoints_of_one_policy(lab):
    lab.server.root = STEP_100
    with StandIn(lab.server.respond, root=STEP_400) as other, pytest.raises(PassbandError, match="different"):
        lab.build(endpoint=[lab.server.url, other.url])


def test_a_released_ledger_resumes_and_then_knows_the_whole_path(lab):
    lab.server.root = STEP_100
    lab.build(rollouts=2)
    as_released(lab.out)
    lab.server.root = "/ckpt/final"
    with pytest.raises(PassbandError, match="came from 'huggingface'"):
        lab.build(rollouts=3)
    lab.server.root = STEP_100
    assert lab.build(rollouts=3).cost.rollouts == 40
    lab.server.root = STEP_400
    with pytest.raises(PassbandError, match="came from"):
        lab.build(rollouts=4)


@pytest.mark.parametrize("fault", ["stop string", "own limit"])
def test_rollouts_that_the_release_drew_wrongly_are_drawn_again_once(lab, fault, monkeypatch):
    settings = {"rollouts": 2, "stop": ["</answer>"] if fault == "stop string" else None}
    sound = lab.server.respond
    if fault == "own limit":
        lab.server.respond = lambda p, seed: sound(p, seed) if seed % 9 else Rollout(f"{seed} so", 2048, True)
    with monkeypatch.context() as released:
        released.setattr("passband.policies.server.cutoffs.CutOffs._is_full", lambda *_: True)
        lab.server.cap = 2048
        lab.build(**settings)
    as_released(lab.out)
    lab.server.respond, lab.server.cap = sound, None
    assert lab.build(**settings).cost.rollouts == 80
    assert lab.provenance()["policy"]["redrawn"]
    assert lab.build(**settings).cost.rollouts == 0
    assert all(map(passband.audit, [lab.out, *(lab.out / "history").iterdir()]))


@pytest.mark.parametrize("text", ["", "!" * 400])
@pytest.mark.parametrize("scattered", [False, True])
def test_a_bad_stretch_that_the_release_stored_is_not_used(lab, text, scattered):
    lab.build(rollouts=4)
    with closing(sqlite3.connect(lab.out / "ledger.sqlite")) as db, db:
        where = "rowid % 4 = 0" if scattered else "rowid BETWEEN 50 AND 90"
        db.execute(f"UPDATE rollouts SET text = ? WHERE {where}", [zstandard.compress(text.encode())])
    as_released(lab.out)
    assert [lab.build(rollouts=4).cost.rollouts for _ in range(2)] == [0 if scattered else 160, 0]


def test_a_ledger_of_format_1_shows_the_order_of_its_rollouts():
    with Ledger.open(Path(__file__).parents[1] / "stored/0.1.0/run") as ledger:
        numbers = [number for number, _, _ in ledger.brief_rollouts([1], 10**6)]
    assert numbers and numbers == list(range(1, len(numbers) + 1))


def test_a_ledger_of_format_1_is_read_as_it_is_and_upgraded_whole(tmp_path, monkeypatch):
    file = Path(shutil.copy(Path(__file__).parents[1] / "stored/0.1.0/run/ledger.sqlite", tmp_path))

    def contents():
        with closing(sqlite3.connect(file)) as db:
            tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            rows = {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
            return db.execute("PRAGMA user_version").fetchone()[0], rows

    (_, before), released = contents(), file.read_bytes()
    with monkeypatch.context() as read_only:
        read_only.setattr("os.access", lambda *_: False)
        with Ledger.open(tmp_path) as ledger:
            assert {run.format for run in ledger.runs(before["runs"][0][2])} == {1}
    assert file.read_bytes() == released
    with Ledger.open(tmp_path, write=True):
        version, after = contents()
    assert version == 2
    for table, rows in before.items():
        assert [new[: len(old)] for old, new in zip(rows, after[table], strict=True)] == rows


@pytest.mark.parametrize("shown_by", ["hash", "path", "revision"])
def test_rebanding_on_the_same_weights_is_refused(lab, tmp_path, monkeypatch, shown_by):
    monkeypatch.setenv("PASSBAND_CACHE", str(tmp_path / "cache"))
    roots = [STEP_100, STEP_400]
    if shown_by == "hash":
        roots = [str(tmp_path / name) for name in ("a.gguf", "b.gguf")]
        for root in roots:
            Path(root).write_text(root)
    lab.server.root, lab.server.flavour = roots[0], "ollama" if shown_by == "revision" else "vllm"
    lab.build(rollouts=2)
    again = {"from_": lab.out, "checkpoint": "step-400", "out": tmp_path / "next"}
    for changes in ({}, {"band": (0.1, 0.9)}, {"checkpoint": "run-7/step-100"}):
        with pytest.raises(PassbandError, match="these very weights"):
            passband.build(**again | changes)
    assert passband.build(**again | {"temperature": 0.7, "out": tmp_path / "cooler"}).cost.rollouts
    lab.server.root = roots[1]
    assert passband.build(**again).cost.rollouts
