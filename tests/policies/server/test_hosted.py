"""The habits of hosted services and gateways."""

import time

import pytest

from passband.errors import PassbandError, PromptFailed, PromptTooLong
from passband.policies.server.wire import shows_too_long
from passband.types import Rollout
from testbed.server import StandIn, error, reply, uniform
from tests.policies.driving import PROMPTS, draw, echo, expect_an_outage, expected, in_event_loop, ready

CUT_OFF = "Could not finish the message because max_tokens or model output limit was reached."
NO_QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize("probes_too", [False, True])
@in_event_loop
async def test_a_cut_off_reported_as_a_400_is_a_truncated_rollout(probes_too):
    def cuts(request):
        hard = request.prompt == "hard" or (probes_too and request.prompt != "easy")
        return error(400, CUT_OFF) if hard else None

    with StandIn(echo, flavour="plain", faults=cuts) as server:
        async with ready(server, max_tokens=99) as engine:
            assert await draw(engine, ["easy"], 8) == expected(["easy"], 8)
            assert (await engine.generate("hard", range(4)))[0] == Rollout("", 99, True)


@pytest.mark.parametrize("words", ["Too many requests.", f"{NO_QUOTA} Please retry in 21.5s."])
@in_event_loop
async def test_a_rate_limit_is_waited_for_longer_than_an_outage(words, monkeypatch):
    monkeypatch.setattr("passband.policies.server.http.OUTAGES_PER_RATE_LIMIT", 1000)
    with StandIn(echo, flavour="plain") as server:
        async with ready(server, retries=1) as engine:
            expect_an_outage(engine)
            renewed = time.monotonic() + 1
            server.faults = lambda _: error(429, words) if time.monotonic() < renewed else None
            assert await draw(engine, PROMPTS, 2) == expected(PROMPTS, 2)


@pytest.mark.parametrize(
    ("status", "words"), [(429, NO_QUOTA), (402, "Pay up."), (429, "Limit: 50 per day.")]
)
@in_event_loop
async def test_an_exhausted_quota_is_named_at_once(status, words):
    with StandIn(echo, flavour="plain") as server:
        server.faults = lambda _: error(status, words)
        with pytest.raises(PassbandError, match=r"quota .* is used up") as refusal:
            async with ready(server):
                pass
    assert "timeout" not in str(refusal.value) and server.requests == 1


@pytest.mark.parametrize("in_choice", [False, True])
@in_event_loop
async def test_an_error_inside_a_200_is_an_error_with_its_text(in_choice):
    said = {"long": (400, "The maximum context length is 8192."), "cursed": (502, "The provider fell over.")}

    def fails(request):
        if request.prompt not in said:
            return None
        body = {"error": dict(zip(("code", "message"), said[request.prompt], strict=True))}
        return reply({"choices": [body | {"finish_reason": "error"}]} if in_choice else body)

    with StandIn(echo, flavour="plain", faults=fails) as server:
        async with ready(server, retries=1) as engine:
            with pytest.raises(PromptTooLong):
                await engine.generate("long", range(1))
            with pytest.raises(PromptFailed, match="provider fell over"):
                await engine.generate("cursed", range(1))


@in_event_loop
async def test_a_routing_suffix_is_sent_and_is_no_other_model():
    with StandIn(echo, flavour="plain") as server:
        server._refusal = lambda *_: None
        async with ready(server, model="stand-in:nitro") as engine:
            assert await draw(engine, PROMPTS, 1) == expected(PROMPTS, 1)
    assert server.log[-1].body["model"] == "stand-in:nitro"


@pytest.mark.parametrize("words", ["Waited too long in the queue.", "Took too long.", "Bad context length."])
@in_event_loop
async def test_a_passing_400_costs_no_prompt(words):
    with StandIn(echo) as server:
        async with ready(server, max_tokens=99) as engine:
            server.faults = lambda request: error(400, words) if uniform(request.number) < 0.3 else None
            assert await draw(engine, PROMPTS, 8) == expected(PROMPTS, 8)


@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens",
        "The decoder prompt (length 5000) is longer than the maximum model length of 4096.",
        "The input (5000 tokens) is longer than the model's context length (4096 tokens).",
        "request (5000 tokens) exceeds the available context size (4096 tokens)",
        "prompt is too long: 5000 tokens > 4096 maximum",
        "The input token count (5000) exceeds the maximum number of tokens allowed (4096).",
        "HTTP 413: Payload Too Large",
    ],
)
def test_a_complaint_about_length_is_believed_where_it_can_be_true(words):
    assert shows_too_long(words, "word " * 5000, None, 4096)
    assert shows_too_long(words, "word", None, None)
    assert not shows_too_long(words, "word", None, 4096)
