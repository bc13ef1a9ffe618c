import asyncio
import threading
import time

import pytest

from passband.errors import PassbandError, PolicyUnreachable, PromptFailed
from passband.policies.server.supervisor import LONGEST_IDLE_SECONDS
from passband.policies.server.throttle import Patience
from passband.types import Rollout
from testbed.server import StandIn, error, uniform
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

FAULTS = [500, 502, 503, 429, "broken_json", "drop", "abort", "hang"]
QUICK = {"request_timeout": 0.5, "max_tokens": 32}


@pytest.mark.parametrize("fault", FAULTS)
@in_event_loop
async def test_a_failed_request_is_repeated_with_its_seed(fault):
    with StandIn(echo) as server:
        async with ready(server, **QUICK) as engine:
            server.faults = lambda request: fault if request.number in (4, 9, 10, 35) else None
            assert await draw(engine, PROMPTS, 16) == expected(PROMPTS, 16)


@in_event_loop
async def test_a_server_that_fails_a_fifth_of_all_requests_loses_no_prompt():
    def flaky(request):
        return FAULTS[request.number % 7] if uniform(request.number) < 0.2 else None

    with StandIn(echo, faults=flaky) as server:
        async with ready(server) as engine:
            assert await draw(engine, PROMPTS, 64) == expected(PROMPTS, 64)


@pytest.mark.parametrize("fault", [400, 500, 503, "drop", "abort", "hang"])
@in_event_loop
async def test_a_prompt_that_always_fails_is_blamed_and_the_rest_go_on(fault):
    with StandIn(echo, faults=lambda request: fault if request.prompt == "cursed" else None) as server:
        async with ready(server, retries=2, **QUICK) as engine:
            with pytest.raises(PromptFailed):
                await engine.generate("cursed", range(4))
            assert await draw(engine, PROMPTS, 2) == expected(PROMPTS, 2)
    assert sum(request.prompt == "cursed" for request in server.log) <= 8


@pytest.mark.parametrize("fault", ["stopped", 500, 503, "broken_json", "hang"])
@in_event_loop
async def test_a_dead_server_is_blamed_and_no_prompt_is(fault):
    with StandIn(echo) as server:
        async with ready(server, **QUICK) as engine:
            await draw(engine, PROMPTS, 2)
            expect_an_outage(engine)
            server.faults = lambda _: fault
            if fault == "stopped":
                server.stop()
            with pytest.raises(PolicyUnreachable, match="same command to resume"):
                await draw(engine, PROMPTS, 8)


@in_event_loop
async def test_a_frozen_server_is_noticed_however_long_a_completion_may_take(monkeypatch):
    thaw = threading.Event()

    def freeze(_):
        thaw.wait()

    with StandIn(echo, latency=0.05, context=10**7) as server:
        async with ready(server, request_timeout=0.5) as engine:
            monkeypatch.setattr(Patience, "seconds", lambda *_: 3600)
            expect_an_outage(engine)
            server.faults = freeze
            try:
                with pytest.raises(PolicyUnreachable):
                    await engine.generate("Hello", range(1))
            finally:
                thaw.set()


@in_event_loop
async def test_a_slow_completion_is_not_a_hang():
    def respond(prompt, seed):
        return Rollout(str(seed), 30_000 if prompt == "hard" else 30)

    # A plain server's pages are not watched, so only the pace of its probes decides.
    with StandIn(
        respond, flavour="plain", latency=lambda rollout: max(0.05, rollout.tokens / 20_000)
    ) as server:
        async with ready(server, request_timeout=0.3) as engine:
            assert (await engine.generate("hard", range(1)))[0].tokens == 30_000
    assert sum(request.prompt == "hard" for request in server.log) == 1


def test_patience_covers_the_longest_completion_at_the_servers_pace():
    paced, constant = Patience(30), Patience(30)
    for tokens in (1, 32, 200, 180, 350):
        paced.observe(0.1 + tokens * 0.02, tokens, probe=tokens < 100)
        constant.observe(0.5, tokens, probe=tokens < 100)
        assert tokens < 32 or paced.seconds(30_000) > 2 * 30_000 * 0.02
    assert constant.seconds(30_000) < 60


@in_event_loop
async def test_a_sample_that_llama_server_cannot_encode_is_drawn_again_and_the_same_every_time():
    def unencodable(request):
        return error(500, "Failed to parse input at pos 0: \ufffd") if 3 in request.seeds else None

    with StandIn(echo, flavour="llama", faults=unencodable) as server:
        async with ready(server) as engine:
            first = await draw(engine, ["Hello"], 8)
            assert await draw(engine, ["Hello"], 8) == first
    assert len(set(first["Hello"])) == 8


@in_event_loop
async def test_retry_after_is_waited_for():
    arrivals = []

    def limited(request):
        arrivals.append(time.monotonic())
        return error(429, "Slow down.", **{"Retry-After": "1"}) if len(arrivals) == 1 else None

    with StandIn(echo) as server:
        async with ready(server) as engine:
            server.faults = limited
            await engine.generate("Hello", range(1))
    assert arrivals[1] - arrivals[0] >= 1


async def restart_midway(server, engine, **changes):
    held = server.requests + 10
    server.faults = lambda request: "hang" if request.number == held else None
    drawing = asyncio.create_task(draw(engine, PROMPTS, 16))
    await until(lambda: server.requests > held or drawing.done())
    server.stop()
    vars(server).update(changes)
    server.log.clear()
    await asyncio.sleep(changes.pop("pause", 0))
    server.start()
    return await drawing


@in_event_loop
async def test_a_restart_with_the_same_policy_loses_nothing():
    with StandIn(echo, latency=0.01, slots=4) as server:
        async with ready(server) as engine:
            assert await restart_midway(server, engine, pause=0.2) == expected(PROMPTS, 16)


@pytest.mark.parametrize(
    ("flavour", "change"),
    [("vllm", {"model": "other"}), ("llama", {"model": "other"}), ("vllm", {"root": "/runs/b/final"}),
     ("ollama", {"root": "pulled again"})],
)  # fmt: skip
@in_event_loop
async def test_a_restart_with_another_policy_stops_the_run(flavour, change):
    with StandIn(echo, flavour=flavour, latency=0.01, slots=4, root="/runs/a/final") as server:
        async with ready(server) as engine:
            with pytest.raises(PassbandError, match="now serves another policy"):
                await restart_midway(server, engine, **change)


@in_event_loop
async def test_a_restart_with_other_weights_in_the_same_file_stops_the_run(tmp_path):
    (file := tmp_path / "model.gguf").write_text("step 1")
    with StandIn(echo, flavour="llama", latency=0.01, slots=4, root=str(file)) as server:
        async with ready(server) as engine:
            file.write_text("step 22")
            with pytest.raises(PassbandError, match=r"another policy \(weights"):
                await restart_midway(server, engine)


@in_event_loop
async def test_a_restart_between_two_requests_is_checked_too():
    with StandIn(echo, root="/runs/step-1") as server:
        async with ready(server) as engine:
            await draw(engine, PROMPTS, 1)
            server.stop()
            server.root = "/runs/step-2"
            server.start()
            await asyncio.sleep(LONGEST_IDLE_SECONDS)
            with pytest.raises(PassbandError, match="another policy"):
                await engine.generate("Hello", range(1))


@in_event_loop
async def test_an_answer_from_another_model_is_no_rollout():
    with StandIn(echo, flavour="llama") as server:
        async with ready(server) as engine:
            server.model = "other"
            with pytest.raises(PassbandError, match="another policy"):
                await engine.generate("Hello", range(1))
