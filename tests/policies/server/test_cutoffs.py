"""A completion counts as truncated only at the limit that a trainer would apply."""

import pytest

from passband.errors import PassbandError, PromptTooLong
from passband.types import Rollout
from testbed.server import StandIn, reply
from tests.policies.driving import draw, in_event_loop, ready


def sometimes_long(prompt, seed):
    return f"{seed} " + "word " * (400 if prompt.startswith("Long") and seed % 4 == 1 else 4)


@pytest.mark.parametrize("flavour", ["vllm", "sglang", "llama", "ollama", "plain"])
@pytest.mark.parametrize("max_tokens", [None, 110])
@pytest.mark.parametrize("choices", [1, 4])
@in_event_loop
async def test_a_servers_own_cap_stops_the_build(flavour, max_tokens, choices):
    def respond(prompt, seed):  # SGLang's stand-in counts its seeds up, so a retry must be long too.
        return sometimes_long(prompt, 1) + str(seed) if flavour == "sglang" else sometimes_long(prompt, seed)

    with StandIn(respond, flavour=flavour, cap=100) as server:
        async with ready(server, max_tokens=max_tokens) as engine:
            await draw(engine, ["Short"], 8)
            with pytest.raises(PassbandError, match="--max-tokens 100"):
                for at in range(4):
                    rollouts = await engine.generate("Long", range(at, at + choices))
                    assert not any(rollout.truncated for rollout in rollouts)


@pytest.mark.parametrize("choices", [1, 4])
@in_event_loop
async def test_a_limit_that_is_honoured_costs_one_probe_at_most(choices):
    with StandIn(sometimes_long, cap=100) as server:
        async with ready(server, max_tokens=100) as engine:
            await draw(engine, ["Short"], 8)
            before = engine.probes
            rollouts = [
                r for at in range(1, 41, 4) for r in await engine.generate("Long", range(at, at + choices))
            ]
            assert sum(r.truncated for r in rollouts) == 10 and engine.probes - before == (choices > 1)


@pytest.mark.parametrize("max_tokens", [None, 200])
@in_event_loop
async def test_the_end_of_a_hidden_context_is_no_cap(max_tokens):
    with StandIn(sometimes_long, flavour="plain", context=300) as server:
        server._refusal = lambda body, n, room: None if room > 0 else reply({"error": "context length"}, 400)
        async with ready(server, max_tokens=max_tokens) as engine:
            for filler in (150, 160, 170, 180):
                generating = engine.generate("Long" + "four" * filler, range(1, 2))
                if max_tokens:
                    with pytest.raises(PromptTooLong, match="context of 300"):
                        await generating
                else:
                    assert (await generating)[0].truncated


@in_event_loop
async def test_a_service_that_leaves_reasoning_out_of_its_count_has_no_cap():
    def hiding(request):
        choice = {"finish_reason": "length", "message": {"content": "So far"}}
        usage = {"prompt_tokens": 5, "completion_tokens": max(0, request.body["max_tokens"] - 70)}
        return reply({"choices": [choice], "usage": usage}) if request.prompt == "Long" else None

    with StandIn(sometimes_long, flavour="plain", faults=hiding) as server:
        async with ready(server, max_tokens=100) as engine:
            for seed in range(4):
                assert await engine.generate("Long", range(seed, seed + 1)) == [Rollout("So far", 30, True)]


@in_event_loop
async def test_a_passing_early_cut_is_drawn_again():
    with StandIn(sometimes_long) as server:
        async with ready(server, max_tokens=1000) as engine:
            last = server.requests
            server.faults = lambda request: setattr(server, "cap", 100 if request.number == last else None)
            assert not (await engine.generate("Long", range(1, 2)))[0].truncated
