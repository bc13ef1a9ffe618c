"""A server that answers with HTTP 200, but no longer as the policy."""

import shutil
import sqlite3
from contextlib import closing
from itertools import count

import pytest

import passband
from passband import PassbandError
from passband.policies.server.health import Health
from passband.records.keys import prompt_key
from passband.records.ledger import Ledger
from passband.types import Rollout
from testbed.server import StandIn, uniform
from tests.building.lab import problems

JUMBLES = count()
FAULTS = {
    "empty": lambda sound, prompt: "",
    "blank": lambda sound, prompt: "\n \n",
    "overflow": lambda sound, prompt: Rollout("!" * 512, 512, True),
    "one word": lambda sound, prompt: "the " * 40,
    "cut at once": lambda sound, prompt: Rollout("We", 1, True),
    "jumble": lambda sound, prompt: f"ed 的我 {next(JUMBLES)}(self жить qZ",
    "canned": lambda sound, prompt: "Sorry, something went wrong.",
    "greedy": lambda sound, prompt: sound(prompt, 0),
}


@pytest.fixture(autouse=True)
def larger_pool(lab):
    lab.pool = lab.add_pool("big", problems(120))


def spoil(server, fault, when):
    """Make the completions whose number passes `when` bad. Returns the policy as it was."""
    sound, numbers = server.respond, count()
    server.respond = lambda p, seed: FAULTS[fault](sound, p) if when(next(numbers)) else sound(p, seed)
    return sound


def texts(lab):
    with passband.Folder(lab.out) as build:
        return [r.text for rows in lab.files().values() for row in rows for r in build.stored(row)]


def terse(sound):
    return lambda prompt, seed: sound(prompt, seed).rpartition("is ")[2] if "crate" in prompt else str(seed)


@pytest.mark.parametrize(
    ("fault", "length"), [(fault, 150) for fault in FAULTS] + [("empty", 1), ("overflow", 12), ("greedy", 40)]
)
def test_a_bad_stretch_is_drawn_again(lab, tmp_path, fault, length):
    lab.build(out=tmp_path / "whole")
    spoil(lab.server, fault, lambda number: 200 <= number < 200 + length)
    lab.build(outage_timeout=10)
    assert lab.files() == lab.files(tmp_path / "whole")
    assert passband.audit(lab.out)


@pytest.mark.parametrize("fault", ["empty", "greedy"])
def test_so_it_is_where_seeds_are_ignored(lab, fault):
    lab.server.flavour = "sglang"
    spoil(lab.server, fault, lambda number: 200 <= number < 350)
    lab.build(rollouts=8, outage_timeout=10)
    assert all(text.startswith("Attempt") and not text.startswith("Attempt 0.") for text in texts(lab))


@pytest.mark.parametrize("fault", ["empty", "greedy"])
@pytest.mark.parametrize("start", [8, 300, 940])
def test_a_server_that_stays_bad_stops_the_build_and_leaves_nothing_bad(lab, tmp_path, fault, start):
    lab.build(out=tmp_path / "whole", rollouts=8)
    sound = spoil(lab.server, fault, lambda number: number >= start)
    with pytest.raises(PassbandError, match="has gone bad"):
        lab.build(rollouts=8, outage_timeout=0.3)
    lab.server.respond = sound
    lab.build(rollouts=8)
    assert sorted(texts(lab)) == sorted(texts_of(lab, tmp_path / "whole"))


def texts_of(lab, folder):
    lab.out = folder
    return texts(lab)


def test_a_kill_during_the_check_leaves_nothing_bad(lab, tmp_path, monkeypatch):
    """What a kill leaves is what had been committed, so a copy of the ledger stands for it."""
    lab.build(out=tmp_path / "whole", rollouts=8)
    killed, diagnose = tmp_path / "killed", Health._diagnose

    async def copying(health, endpoint):
        illness = await diagnose(health, endpoint)
        if illness and not killed.exists():
            shutil.copytree(lab.out, killed, ignore=shutil.ignore_patterns("*-shm", "*lock*"))
        return illness

    monkeypatch.setattr(Health, "_diagnose", copying)
    sound = spoil(lab.server, "greedy", lambda number: number >= 300)
    with pytest.raises(PassbandError):
        lab.build(rollouts=8, outage_timeout=0.3)
    with closing(sqlite3.connect(killed / "ledger.sqlite")) as db:
        assert db.execute("SELECT doubted FROM runs").fetchone()[0]
    lab.server.respond = sound
    lab.build(rollouts=8, out=killed)
    assert texts_of(lab, killed) == texts_of(lab, tmp_path / "whole")


def test_a_server_that_flickers_loses_nothing(lab, tmp_path):
    lab.build(out=tmp_path / "whole")
    spoil(lab.server, "empty", lambda number: number > 20 and number % 19 == 0)
    lab.build()
    assert lab.files() == lab.files(tmp_path / "whole")


@pytest.mark.parametrize("fault", ["overflow", "greedy"])
def test_one_bad_endpoint_is_left_out(lab, tmp_path, fault):
    lab.build(out=tmp_path / "whole", rollouts=8)
    with StandIn(lab.server.respond) as other:
        spoil(other, fault, lambda number: number >= 40)
        lab.build(endpoint=[lab.server.url, other.url], rollouts=8)
    assert lab.files() == lab.files(tmp_path / "whole")


def test_greedy_is_noticed_in_a_policy_whose_answers_often_repeat(lab, tmp_path):
    lab.server.respond = terse(lab.server.respond)
    lab.build(out=tmp_path / "whole", rollouts=8)
    spoil(lab.server, "greedy", lambda number: 300 <= number < 900)
    lab.build(rollouts=8, outage_timeout=10)
    assert lab.files() == lab.files(tmp_path / "whole")


@pytest.mark.parametrize("flavour", ["vllm", "sglang"])
@pytest.mark.parametrize("habit", ["rarely empty", "often empty", "sure of some", "terse"])
def test_a_policys_own_habits_are_rollouts(lab, flavour, habit):
    sound, lab.server.flavour = lab.server.respond, flavour
    lab.server.respond = {
        "rarely empty": lambda p, seed: "" if uniform(seed, 1) < 0.02 else sound(p, seed),
        "often empty": lambda p, seed: "" if uniform(seed, 1) < 0.15 else sound(p, seed),
        "sure of some": lambda p, seed: sound(p, 0 if "crate" in p and uniform(p) < 0.3 else seed),
        "terse": terse(sound),
    }[habit]
    cost = lab.build(rollouts=16).cost
    assert cost.rollouts == 1920 and cost.probes < 96
    if "empty" in habit:
        assert texts(lab).count("") > {"rarely empty": 15, "often empty": 220}[habit]


def test_a_server_that_is_empty_from_the_start_is_refused(lab):
    lab.server.respond = lambda prompt, seed: ""
    with pytest.raises(PassbandError, match="only empty completions"):
        lab.build()


def test_a_refusal_that_was_not_about_length_does_not_stick(lab):
    lab.server.context = 300
    lab.pool = lab.add_pool(
        "mixed", [*problems(9), {"question": "Add these: " + "1 " * 900, "answer": "900"}]
    )
    first = lab.build(rollouts=2, max_tokens=99)
    with Ledger.open(lab.out, write=True) as ledger:
        entry = ledger.find(prompt_key(first.provenance.policy.key, lab.rows[0]["question"]))
        ledger.refuse(entry, "HTTP 400: waited too long in the queue", 300)
    with closing(sqlite3.connect(lab.out / "ledger.sqlite")) as db, db:
        db.execute("DELETE FROM rollouts WHERE prompt = ?", (entry,))
    lab.server.log.clear()
    assert lab.build(rollouts=2, max_tokens=99).cost.rollouts == 2
    assert [row["reason"] for row in lab.bucket("removed")] == ["too_long"]
    assert not any("Add these" in request.prompt for request in lab.server.log)


@pytest.mark.parametrize("share", [0.1, 1])
def test_a_policy_that_mixes_scripts_itself_is_measured(lab, share):
    sound = lab.server.respond
    lab.server.respond = lambda p, seed: "Да, 好. " * (uniform(p, seed, "mix") < share) + sound(p, seed)
    assert lab.build(rollouts=4).cost.rollouts == 480
