import asyncio
from statistics import mean, median

import pytest

from testbed.server import StandIn
from tests.policies.driving import (
    PROMPTS,
    draw,
    echo,
    expect_an_outage,
    expected,
    in_event_loop,
    ready,
    until,
)
from tests.policies.server.simulate import simulate


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("server", [{}, {"spread": 0}, {"by_length": False}, {"group": 8}])
def test_a_large_server_is_filled_in_a_few_rollouts_time_and_stays_full(server, seed):
    trace = simulate(256, 20, seed=seed, **server)
    assert mean(busy for time, busy, _ in trace if time > 2) > 0.97 * 256
    assert median(capacity for _, _, capacity in trace) <= (5 if "group" in server else 2) * 256


@pytest.mark.parametrize("seed", range(3))
def test_a_single_slot_gets_no_pile_of_requests(seed):
    assert max(capacity for _, _, capacity in simulate(1, 2000, seed=seed)) <= 64


def test_a_server_that_slows_with_its_batch_is_filled_while_that_pays():
    trace = simulate(256, 90, slowdown=1 / 64)
    assert mean(busy for time, busy, _ in trace if time > 10) > 0.85 * 256


def test_slots_that_come_free_later_are_found():
    trace = simulate(lambda time: 32 if time < 20 else 256, 80)
    assert mean(busy for time, busy, _ in trace if time > 60) > 0.95 * 256


def hold_until(server, condition):
    """Each completion ends when the condition holds, whatever the speed of the machine."""

    async def hold(rollout):
        await asyncio.sleep(0.003)
        await until(condition)

    server.latency, server._hold_slot = True, hold


@pytest.mark.parametrize("cap", [1, 3, 20])
@in_event_loop
async def test_concurrency_is_a_hard_cap_with_probes_and_retries(cap):
    with StandIn(echo, latency=0.003, faults=lambda r: 500 if r.number % 11 == 10 else None) as server:
        async with ready(server, concurrency=cap) as engine:
            hold_until(server, lambda: server.most_in_flight >= cap / 2)
            await asyncio.gather(*(draw(engine, [prompt], 8) for prompt in PROMPTS))
    assert cap / 2 <= server.most_in_flight <= cap


@in_event_loop
async def test_a_server_that_turns_requests_away_is_asked_for_less():
    with StandIn(echo, slots=6, queue=2, latency=0.01) as server:
        async with ready(server) as engine:
            ((_, endpoint),) = engine._serving
            hold_until(server, lambda: server.in_flight >= endpoint.in_flight)
            await draw(engine, PROMPTS, 16)
            server.log.clear()
            assert await draw(engine, PROMPTS, 40) == expected(PROMPTS, 40)
    assert sum(len(request.seeds) for request in server.log) < 1.25 * 400


@in_event_loop
async def test_endpoints_share_by_speed():
    with StandIn(echo) as fast, StandIn(echo) as slow:
        async with ready(fast, slow, concurrency=4) as engine:
            fast.requests = slow.requests = fast.completions = slow.completions = 0

            def all_asked():
                return fast.requests + slow.requests == 400

            # Each waits for the other, which keeps one about ten times as fast.
            hold_until(fast, lambda: fast.completions <= 10 * slow.requests or all_asked())
            hold_until(slow, lambda: fast.completions >= 10 * slow.completions or all_asked())
            assert await draw(engine, PROMPTS, 40) == expected(PROMPTS, 40)
    assert fast.completions > 5 * slow.completions > 100


@pytest.mark.parametrize("down_from_the_start", [False, True])
@in_event_loop
async def test_a_lost_endpoint_is_done_without_and_taken_back(down_from_the_start, caplog):
    with StandIn(echo, latency=0.002) as steady, StandIn(echo, latency=0.002) as fickle:
        if down_from_the_start:
            fickle.stop()
        async with ready(steady, fickle) as engine:
            expect_an_outage(engine)
            fickle.stop()
            while "Going on without" not in caplog.text:
                assert await draw(engine, PROMPTS, 8) == expected(PROMPTS, 8)
            fickle.start()
            while not any(request.prompt == "Again" for request in fickle.log):
                assert await draw(engine, ["Again"], 40) == expected(["Again"], 40)
