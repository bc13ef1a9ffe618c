import pytest

from passband.errors import VerifierFailed
from passband.verifiers.code import clock
from tests.verifiers.code.running import run

GOLD = "assert f() == 1"
WAITING = "import time\ndef f():\n    time.sleep({})\n    return 1"


@pytest.fixture
def busy_machine(monkeypatch):
    """Every process seems to wait for a processor that it never gets."""
    monkeypatch.setattr(clock, "activity", lambda _: clock.Activity(0, True))


def test_waiting_for_a_processor_does_not_count(busy_machine):
    assert run(WAITING.format(1), GOLD, verifier_timeout=0.2)


def test_a_run_that_gets_no_processor_is_a_missing_observation(busy_machine, monkeypatch):
    monkeypatch.setattr(clock, "_PATIENCE", 0.1)
    with pytest.raises(VerifierFailed, match="too busy"):
        run(WAITING.format(600), GOLD, verifier_timeout=0.2)


@pytest.mark.parametrize(
    "code",
    [
        "import os\ndef f():\n    os.read(os.pipe()[0], 1)",
        "import os, signal\ndef f():\n    os.kill(os.getpid(), signal.SIGSTOP)",
        # Each process stays within the kernel's limit.
        "import os\ndef f():\n    while os.fork():\n        os.wait()\n    sum(range(10**7))\n    os._exit(0)",
    ],
)
def test_a_solution_that_never_ends_is_wrong(code):
    assert run(code, GOLD, verifier_timeout=0.2).reason == "the solution ran out of time"
