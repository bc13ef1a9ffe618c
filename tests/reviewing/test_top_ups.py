import json
import socket
import sqlite3
from contextlib import closing

import pytest

import passband
from passband.records.publishing import locked
from passband.reviewing import Desk
from passband.reviewing.top_ups import TopUps
from passband.types import Rollout
from testbed.server import StandIn


def stored(out):
    with closing(sqlite3.connect(out / "ledger.sqlite")) as db:
        return set(db.execute("SELECT key, sample, seed, text FROM rollouts JOIN prompts ON id = prompt"))


def test_top_ups_are_paid_once_and_change_placements_only_at_the_next_build(built, listed):
    assert {row["rollouts"] for row in listed().values()} == {16}
    paid = built.server.completions
    assert built.rows()["hard"]["rollouts"] == 4
    assert passband.audit(built.out)
    listed()
    built.build()
    assert built.server.completions == paid
    assert (built.rows()["hard"]["rollouts"], built.rows()["hard"]["confirmed"]) == (16, True)
    assert passband.audit(built.out)


def test_python_gives_the_rows_that_the_command_prints(built, listed):
    assert passband.review(built.out, limit=3) == list(listed("--limit", 3).values())
    added = passband.review(built.out, add=[{"id": "kept1"}], top_up=0)
    assert {row["id"]: row["suspect"] for row in added}["kept1"] == "flagged"


def test_top_ups_are_the_rollouts_that_a_build_would_draw(world, listed):
    world.build(rollouts=None, seed=5, as_accurate_as=8)
    before = stored(world.out)
    listed()
    world.build(rollouts=16, seed=5, out=world.home / "full")
    assert before < stored(world.out) <= stored(world.home / "full")


def test_only_the_head_of_the_list_is_topped_up(built, listed):
    assert {row["rollouts"] for row in listed("--top-up", 0).values()} == {4}
    queue = listed("--top-up", 1)
    assert [id for id, row in queue.items() if row["rollouts"] == 16] == ["wrong"]


def test_without_the_server_counts_are_shown_as_they_are(built, review, caplog):
    caplog.set_level("INFO", "passband")
    built.server.stop()
    assert {json.loads(line)["rollouts"] for line in review("--list").out.splitlines()} == {4}
    assert "does not answer" in caplog.text


def test_a_server_that_hangs_is_not_waited_for(built, listed, monkeypatch):
    monkeypatch.setattr("passband.measurement.reconnection._ANSWER_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert listed("--endpoint", f"http://127.0.0.1:{silent.getsockname()[1]}/v1")["hard"]["rollouts"] == 4


def test_a_server_that_lists_its_model_and_then_hangs_is_asked_once(built, listed, caplog, monkeypatch):
    caplog.set_level("INFO", "passband")
    monkeypatch.setattr("passband.measurement.reconnection._FIRST_TOKEN_SECONDS", 0.5)
    built.server.faults = lambda request: "hang"
    built.server.log.clear()
    assert listed()["hard"]["rollouts"] == 4
    assert "is not giving completions" in caplog.text
    assert len(built.server.log) <= 1


def test_a_number_that_was_asked_for_waits_for_a_slow_server(built, listed, monkeypatch):
    monkeypatch.setattr("passband.measurement.reconnection._FIRST_TOKEN_SECONDS", 0)
    assert listed("--top-up", 1)["wrong"]["rollouts"] == 16


def test_trouble_names_only_flags_that_review_has(built, listed, caplog):
    caplog.set_level("INFO", "passband")
    with pytest.raises(passband.PassbandError, match="Correct --ask-model or --ask-endpoint"):
        passband.review(built.out, top_up=0, ask_model="another", ask_endpoint=built.server.url)
    built.server.model = "another"
    listed()
    assert "Correct `build --model` or --endpoint" in caplog.text
    with (
        Desk(built.out) as desk,
        TopUps(desk) as the_pages,
        pytest.raises(passband.PassbandError, match="Correct `build --model` or --endpoint"),
    ):
        the_pages.draw([desk.queue.prompt(desk.queue.items["hard"])])


def test_a_server_that_keeps_failing_is_given_up(built, listed, caplog, monkeypatch):
    caplog.set_level("INFO", "passband")
    monkeypatch.setattr("passband.measurement.reconnection._OUTAGE_SECONDS", 0.2)
    built.server.faults = lambda request: 500
    assert listed()["hard"]["rollouts"] == 4
    assert "HTTP 500" in caplog.text


def test_a_server_that_moved_is_used_and_another_policy_is_not(built, listed, caplog):
    caplog.set_level("INFO", "passband")
    built.server.stop()
    with StandIn(built.server.respond, context=4096) as other:
        assert listed("--endpoint", other.url)["hard"]["rollouts"] == 4
        assert other.completions == 0
    assert "is not the build's" in caplog.text
    with StandIn(built.server.respond) as moved:
        assert listed("--endpoint", moved.url)["hard"]["rollouts"] == 16


def test_a_running_build_is_left_alone(built, listed):
    with locked(built.out):
        assert listed()["hard"]["rollouts"] == 4


def test_a_key_goes_to_another_machine_only_if_the_reviewer_names_it(world, listed, monkeypatch, caplog):
    caplog.set_level("INFO", "passband")
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-of-the-reviewer")
    world.server.api_key = "a-key-of-the-reviewer"
    world.build()
    monkeypatch.setattr("passband.recipe.api_keys.is_loopback", lambda url: False)
    assert listed()["hard"]["rollouts"] == 4
    assert f"OPENAI_API_KEY, name it: --endpoint {world.server.url}" in caplog.text
    assert listed("--endpoint", world.server.url)["hard"]["rollouts"] == 16


def test_a_policy_object_can_top_up_from_python(world, listed):
    class Own:
        def generate(self, prompt, seeds):
            drawn = (world.server.respond(passband.types.as_text(prompt), seed) for seed in seeds)
            return [Rollout(one, 5) if isinstance(one, str) else one for one in drawn]

    world.build(endpoint=None, policy=Own())
    assert listed()["hard"]["rollouts"] == 4
    assert {row["rollouts"] for row in passband.review(world.out, policy=Own())} == {16}


def test_the_builders_own_verifier_runs_only_when_it_is_named(world, listed):
    mark, code = world.home / "ran", world.home / "own.py"
    code.write_text(
        f"open({str(mark)!r}, 'w').close()\ndef check(response, gold):\n    return gold in response\n"
    )
    world.build(verifier=f"{code}:check")
    mark.unlink()
    assert listed()["hard"]["rollouts"] == 4
    with pytest.raises(passband.PassbandError, match="pass --verifier"):
        world.say("hard", "wrong_gold", "268")
    assert not mark.exists()
    assert listed("--verifier", f"{code}:check")["hard"]["rollouts"] == 16
