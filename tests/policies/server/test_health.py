import asyncio
from itertools import cycle
from types import SimpleNamespace

import pytest

from passband.policies.server.health import GREEDY, Health
from testbed.server import StandIn
from tests.policies.driving import echo, in_event_loop, ready


@in_event_loop
async def test_the_last_check_waits_for_one_that_is_under_way():
    health = Health(lambda: 0)
    async with health._checking:
        vouching = asyncio.create_task(health.vouch(SimpleNamespace(varied=False)))
        await asyncio.sleep(0)
        assert not vouching.done()
    await vouching


@pytest.mark.parametrize("flavour", ["vllm", "llama", "sglang"])
@in_event_loop
async def test_a_long_run_of_one_text_is_no_fault_in_a_policy_that_was_seen_to_repeat_it(flavour):
    texts = cycle(["Usual", "Usual", "Usual", "Rare"])
    with StandIn(lambda prompt, seed: next(texts, "Usual"), flavour=flavour) as server:
        async with ready(server) as engine:
            ((_, endpoint),) = engine._serving
            texts = iter(["Usual"] * 60 + ["Rare"])
            assert await Health(lambda: 0)._diagnose(endpoint) is None
            assert await Health(lambda: 0)._diagnose(endpoint) == GREEDY


@in_event_loop
async def test_a_short_run_shows_the_fault_in_a_policy_that_never_repeated_itself():
    with StandIn(echo) as server:
        async with ready(server) as engine:
            ((_, endpoint),) = engine._serving
            assert await Health(lambda: 0)._diagnose(endpoint) is None
            server.greedy, before = True, endpoint.probes
            assert await Health(lambda: 0)._diagnose(endpoint) == GREEDY
            assert endpoint.probes - before == 16
