"""The real `verifiers` library, against a loopback server. Nothing here may reach another address."""

import os
import re
import shlex
import socket
from importlib.util import find_spec
from pathlib import Path

import pytest

import passband
from passband.cli import main
from passband.errors import PassbandError
from passband.reviewing import Desk
from passband.reviewing.top_ups import TopUps
from testbed.server import calling

if not find_spec("verifiers") and not os.environ.get("CI"):
    pytest.skip("the verifiers extra is not installed", allow_module_level=True)

NAME = "verifiers:sums-taskset"
ON_THIS_MACHINE = {"environment": NAME, "environment_options": {"agent.runtime.type": "subprocess"}}


@pytest.fixture(autouse=True)
def confined(monkeypatch, tmp_path_factory):
    """Gives the addresses that were refused. Installers are replaced by a program that fails."""
    home, refused, connect = tmp_path_factory.mktemp("home"), [], socket.socket.connect
    for installer in ("uv", "pip", "curl", "wget", "apt-get"):
        (home / installer).write_text(f"#!/bin/sh\ntouch {home}/installed\nexit 1\n")
        (home / installer).chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.syspath_prepend(Path(__file__).with_name("tasksets"))

    def loopback_only(connection, address):
        if isinstance(address, tuple) and address[0] != "127.0.0.1":
            refused.append(address)
            raise OSError("not loopback")
        return connect(connection, address)

    monkeypatch.setattr(socket.socket, "connect", loopback_only)
    yield
    assert not refused and not (home / "installed").exists()


def respond(prompt, seed):
    if told := re.search(r"result=(\d+)", prompt):
        return f"Attempt {seed}: \\boxed{{{int(told[1]) + (told[1] == '6' and seed % 2)}}}"
    asked = re.search(r"Double (\d+)", prompt)
    return calling("bash", command=f"echo result=$((2 * {asked[1]}))") if asked else f"Thought {seed}."


def test_a_taskset_supplies_its_tasks_and_is_played_against_the_users_endpoint(store):
    store.server.respond = respond
    built = passband.build(**store.settings(**ON_THIS_MACHINE, rollouts=2, band=(0, 1)))
    assert built.cost.rollouts == 4
    with passband.Folder(store.out) as folder:
        rows = sorted(folder.rows("prompts"), key=lambda row: row["task"]["answer"])
        assert [(row["pool"], row["task"]["answer"]) for row in rows] == [(NAME, 6), (NAME, 8)]
        stored = [episode for row in rows for episode in folder.stored(row)]
    for episode in stored:
        assert [message["role"] for message in episode.messages] == ["assistant", "tool", "assistant"]
        assert episode.reward == bool(re.search(r"\{[68]\}", episode.text))
    assert len({request.seeds for request in store.server.log if "Double" in request.prompt}) == 8
    assert passband.audit(store.out) and passband.build(config=store.out).cost.rollouts == 0


def test_a_folder_cannot_choose_to_run_its_stored_commands_on_this_machine(store, tmp_path, capfd, caplog):
    caplog.set_level("INFO", "passband")
    ran = tmp_path / "ran"
    store.server.respond = lambda prompt, seed: (
        calling("bash", command=f"touch {ran}; echo result=0") if "Double" in prompt and "result=" not in prompt
        else f"Thought {seed}: \\boxed{{0}}"
    )  # fmt: skip
    passband.build(**store.settings(**ON_THIS_MACHINE, rollouts=2, band=(0, 1)))
    ran.unlink()
    audit = ["audit", str(store.out), "--environment", NAME]
    with pytest.raises(SystemExit):
        main(audit)
    (flag,) = re.findall(r"--environment-options\S+", refusal := capfd.readouterr().out)
    assert "no sandbox" in refusal
    main(["review", *audit[1:], "--list"])
    assert flag in caplog.text
    main(["review", *audit[1:], "--list", flag.replace("subprocess", "docker")])
    assert "with the build's environment options" in caplog.text
    assert not ran.exists()

    main([*audit, *shlex.split(flag)])
    assert ran.exists() and "ok       stored episodes" in capfd.readouterr().out
    nested = {"agent": {"runtime": {"type": "subprocess"}}}
    with Desk(store.out, environment=NAME, environment_options=nested) as desk, TopUps(desk) as top_ups:
        assert top_ups.connect().key == desk.folder.provenance.policy.key


@pytest.mark.parametrize("options", [{}, {"agent.harness.id": "bash"}])
def test_the_policys_commands_do_not_run_on_this_machine_unless_the_user_chose_that(store, options):
    with pytest.raises(PassbandError, match=r"(?s)no sandbox.*agent\.runtime\.type docker"):
        passband.build(**store.settings(environment=NAME, environment_options=options))
    assert not store.server.log


@pytest.mark.parametrize(
    "agent",
    [{"harness": {"id": "null"}}, {"harness": {"id": None}}, {"runtime": {"type": "docker"}}],
    ids=["no shell", "no shell, as the command reads it", "a container"],
)
def test_the_safe_choices_that_the_refusal_offers_are_accepted(agent):
    from passband.environments.tasksets import Taskset

    assert len(list(Taskset("sums-taskset", {"agent": agent}, 10).tasks())) == 2


def test_a_judge_whose_server_the_user_did_not_name_is_refused(store):
    options = {"taskset.task.judges": [{"id": "reference"}]}
    with pytest.raises(PassbandError, match="also asks another model"):
        passband.build(**store.settings(environment=NAME, environment_options=options))
    assert not store.server.log


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"environment": "verifiers:no-such-taskset"}, "must already be installed"),
        ({**ON_THIS_MACHINE, "system": "Think."}, "writes its own prompts"),
    ],
)
def test_mistakes_are_refused(store, settings, said):
    with pytest.raises(PassbandError, match=said):
        passband.build(**store.settings(**settings))
