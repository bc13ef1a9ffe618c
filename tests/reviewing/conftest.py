import json

import pytest

from passband.cli import main
from testbed.server import StandIn
from tests.reviewing.world import World, problems


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """A slow machine must not make the stand-in look like a server that is down."""
    for wait in ("_ANSWER_SECONDS", "_OUTAGE_SECONDS", "_FIRST_TOKEN_SECONDS"):
        monkeypatch.setattr(f"passband.measurement.reconnection.{wait}", 120)


@pytest.fixture
def world(tmp_path):
    """A pool and its policy, not yet built."""
    with StandIn(None) as server:
        yield World(tmp_path, server).use(problems())


@pytest.fixture
def built(world):
    world.build()
    return world


@pytest.fixture
def review(world, capfd):
    """Run `passband review` on the world's build, and return what it printed."""

    def run(*arguments):
        capfd.readouterr()
        main(["review", str(world.out), *map(str, arguments)])
        return capfd.readouterr()

    return run


@pytest.fixture
def listed(review):
    return lambda *more: {row["id"]: row for row in map(json.loads, review("--list", *more).out.splitlines())}
