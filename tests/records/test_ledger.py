import random
import signal
import sqlite3
import subprocess
import time

import pytest

import passband
from passband import PassbandError
from passband.records.publishing import locked
from testbed.server import uniform
from tests.building.lab import problems, write_rows

QUICK = {"retries": 1, "outage_timeout": 0.3}


@pytest.fixture
def no_bytecode(monkeypatch):
    """Under a limit on file size, Python can leave half a .pyc file, which then breaks every import of its module."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture
def heeding_ctrl_c():
    """A process that a script starts in the background ignores Ctrl-C, and its children inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def stored(lab):
    with sqlite3.connect(lab.out / "ledger.sqlite") as db:
        return db.execute("SELECT count(*) FROM rollouts").fetchone()[0]


def interrupt(lab, how, after, pause=0.0, **changes):
    """Start the command, and signal it once the server has given `after` more completions."""
    target = lab.server.completions + after
    with subprocess.Popen(
        lab.command(**changes), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as build:
        while lab.server.completions < target and build.poll() is None:
            time.sleep(0.002)
        time.sleep(pause)
        build.send_signal(how)
        return build.communicate()[1], build.returncode


def test_running_again_asks_for_nothing_and_rewrites_nothing(lab):
    lab.build()
    requests, provenance = lab.server.requests, lab.provenance()
    assert lab.build(concurrency=3).cost.rollouts == 0
    assert (lab.server.requests, lab.provenance()) == (requests, provenance)
    assert not (lab.out / "history").exists()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_build_loses_only_what_was_in_flight(lab, tmp_path, heeding_ctrl_c, how):
    lab.build(out=tmp_path / "whole", rollouts=8)
    lab.server.latency, lab.server.completions = 0.1, 0
    errors, code = interrupt(lab, how, after=100, rollouts=8, concurrency=8)
    assert "Traceback" not in errors
    assert code in (-9, 130)
    saved = stored(lab)
    assert lab.server.completions - 8 - 12 <= saved < 320  # in flight, and probes
    lab.server.latency = 0
    assert lab.build(rollouts=8).cost.rollouts == 320 - saved
    assert lab.files() == lab.files(tmp_path / "whole")


@pytest.mark.timeout(1800)
def test_builds_killed_at_fifty_random_moments_give_the_same_set(lab, tmp_path):
    lab.pool = lab.add_pool("big", problems(300))
    whole = lab.build(out=tmp_path / "whole").cost.rollouts
    chance, kills = random.Random(0), 0
    lab.server.latency = lambda rollout: uniform(rollout.text) / 200
    while kills < 50:
        lab.out, code = tmp_path / f"killed-{kills}", None
        while code != 0:
            # A build that has all its rollouts is killed while it writes, if the pause is short enough.
            moment = {"after": chance.randrange(1, whole // 4), "pause": chance.random() / 50}
            errors, code = interrupt(lab, signal.SIGKILL, **moment, concurrency=chance.choice([4, 16, 64]))
            assert code in (0, -9), errors
            kills += code == -9
        assert lab.files() == lab.files(tmp_path / "whole")
        assert passband.audit(lab.out)


def test_a_build_resumes_after_its_server_died(lab, tmp_path):
    lab.build(out=tmp_path / "whole")
    alive = lab.server.requests + 30
    lab.server.faults = lambda request: "drop" if lab.server.requests > alive else None
    with pytest.raises(PassbandError):
        lab.build(concurrency=8, **QUICK)
    assert stored(lab)
    assert not (lab.out / "prompts.jsonl").exists()
    lab.server.faults = None
    lab.build()
    assert lab.files() == lab.files(tmp_path / "whole")


def test_passing_faults_change_nothing(lab, tmp_path):
    lab.build(out=tmp_path / "whole")
    faults = {3: 500, 11: "broken_json", 17: 503, 23: "drop"}
    lab.server.faults = lambda request: faults.get(request.number % 40)
    lab.build()
    assert lab.files() == lab.files(tmp_path / "whole")


def test_a_prompt_that_always_fails_does_not_stop_the_build(lab):
    lab.server.faults = lambda request: 500 if request.prompt == lab.rows[5]["question"] else None
    assert "kept failing" in str(lab.build(**QUICK))
    assert [row["reason"] for row in lab.bucket("removed")] == ["policy_error"]
    assert passband.audit(lab.out)
    lab.server.faults = None
    lab.build()
    assert not lab.bucket("removed")


def test_a_new_band_verifier_or_gold_needs_no_server(lab, caplog):
    caplog.set_level("INFO", "passband")
    first = lab.build(rollouts=8).prompts
    lab.server.stop()
    assert len(lab.build(rollouts=8, band=(0.1, 0.9)).prompts) > len(first)
    assert "band: [0.2, 0.8] -> [0.1, 0.9]" in caplog.text
    assert lab.build(rollouts=8, verifier="exact").prompts == first
    write_rows(
        lab.pool, [r | {"answer": "-1"} if r["question"] == first[0]["prompt"] else r for r in lab.rows]
    )
    lab.build(rollouts=8)
    assert first[0]["id"] in [row["id"] for row in lab.bucket("never_solved")]
    earlier = list((lab.out / "history").iterdir())
    assert len(earlier) == 3
    assert first in [lab.bucket("prompts", folder) for folder in earlier]
    with pytest.raises(PassbandError, match=str(lab.server.port)):
        lab.build(rollouts=9)


@pytest.mark.parametrize(
    "change",
    [
        {"checkpoint": "run-7/step-200"},
        {"temperature": 0.7},
        {"top_p": 0.9},
        {"system": "Be brief."},
        {"api": "completions"},
        {"chat_template_kwargs": {"enable_thinking": False}},
    ],
    ids=str,
)
def test_another_checkpoint_template_or_sampling_never_reuses_rollouts(lab, change):
    lab.build(rollouts=4)
    assert lab.build(rollouts=4, **change).cost.rollouts == 160
    assert lab.build(rollouts=4).cost.rollouts == 0


def test_rollouts_do_not_belong_to_an_address(lab):
    lab.build(rollouts=4)
    lab.server.stop()
    lab.server.port = 0
    lab.server.start()
    assert lab.build(rollouts=6).cost.rollouts == 80


def test_only_a_new_batch_costs_rollouts(lab):
    before = {row["id"] for row in lab.build(lab.add_pool("old", problems(300))).prompts}
    batch = problems(50, start=1000)
    lab.server.log.clear()
    built = passband.build(config=lab.out, add=lab.add_pool("new", batch))
    assert {request.prompt for request in lab.asked()} == {row["question"] for row in batch}
    assert len(before & {row["id"] for row in built.prompts}) > 0.9 * len(before)
    assert passband.build(config=lab.out).cost.rollouts == 0
    assert len(list((lab.out / "history").iterdir())) == 1
    assert passband.audit(lab.out)


def test_two_builds_cannot_write_one_folder(lab, passband_command):
    with locked(lab.out):
        second = passband_command(*lab.arguments())
    assert second.returncode == 1
    assert "Another build is writing" in second.stderr
    assert not lab.server.completions


def test_a_file_that_someone_edited_is_saved_before_it_is_replaced(lab):
    kept = lab.build(rollouts=4).prompts
    write_rows(lab.out / "prompts.jsonl", kept[:3])
    assert lab.build(rollouts=4).prompts == kept
    assert [lab.bucket("prompts", folder) for folder in (lab.out / "history").iterdir()] == [kept[:3]]


def test_a_full_disk_is_named_and_the_build_resumes(lab, tmp_path, passband_command, no_bytecode):
    resource = pytest.importorskip("resource")

    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    failed = passband_command(*lab.arguments(concurrency=4), preexec_fn=small_disk)
    assert failed.returncode == 1
    assert "disk may be full" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert stored(lab)
    lab.build()
    lab.build(out=tmp_path / "whole")
    assert lab.files() == lab.files(tmp_path / "whole")


@pytest.mark.parametrize("start", [0, 4096])
def test_a_corrupt_ledger_is_named_and_left_alone(lab, start):
    lab.build(rollouts=4)
    ledger = lab.out / "ledger.sqlite"
    whole = ledger.read_bytes()
    damaged = whole[:start] + b"x" * (len(whole) - start)
    ledger.write_bytes(damaged)
    with pytest.raises(PassbandError, match=r"ledger\.sqlite is damaged"):
        lab.build(rollouts=4)
    assert ledger.read_bytes() == damaged
    assert "ledger.sqlite is damaged" in str(passband.audit(lab.out))


def test_a_folder_from_a_newer_version_is_left_alone(lab):
    lab.build(rollouts=4)
    with sqlite3.connect(lab.out / "ledger.sqlite") as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(PassbandError, match=r"ledger\.sqlite was written by a newer"):
        lab.build(rollouts=4)
    write_rows(lab.out / "provenance.json", [{"schema_version": 99}])
    with pytest.raises(PassbandError, match=r"provenance\.json was written by a newer"):
        lab.build(rollouts=4)


def test_a_crashing_verifier_is_never_a_wrong_answer(lab, tmp_path):
    code = tmp_path / "grader.py"
    code.write_text(
        "def grade(response, gold):\n    return 1 / (gold != '3') and f'{{{gold}}}' in response\n"
    )
    lab.build(rollouts=4, verifier=f"{code}:grade")
    (failed,) = lab.bucket("removed")
    assert (failed["gold"], failed["reason"]) in [("3", "verifier_error"), ("3", "unverifiable")]
    code.write_text("def grade(response, gold):\n    return 1 / ('Attempt' not in response)\n")
    with pytest.raises(PassbandError, match="ZeroDivisionError"):
        lab.build(rollouts=4, verifier=f"{code}:grade")


def test_a_string_and_one_user_message_share_their_rollouts(lab):
    first = lab.build(rollouts=4)
    chats = [{"prompt": [{"role": "user", "content": r["question"]}], "gold": r["answer"]} for r in lab.rows]
    again = lab.build(write_rows(lab.pool, chats), rollouts=4)
    assert (again.cost.rollouts, again.counts.buckets) == (0, first.counts.buckets)
    assert passband.audit(lab.out)


def test_a_full_temporary_folder_is_named(lab, passband_command, no_bytecode):
    resource = pytest.importorskip("resource")
    failed = passband_command(
        *lab.arguments(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    )
    assert "TMPDIR" in failed.stderr
    assert len(failed.stderr.splitlines()) == 1
