import json

import pytest

from passband.errors import PassbandError, PromptTooLong
from passband.policies.server.http import Fault
from passband.policies.server.wire import read_answer
from passband.recipe import Serving
from passband.types import Rollout
from testbed.server import StandIn, error, reply
from tests.policies.driving import PROMPTS, draw, echo, expected, in_event_loop, ready

FLAVOURS = ["vllm", "llama", "sglang", "ollama", "plain"]
WAYS = [(f, "chat") for f in FLAVOURS] + [(f, "completions") for f in FLAVOURS if f != "ollama"]


def rambling(prompt, seed):
    return Rollout(f"{seed} " + "word " * 400, 400)


@pytest.mark.parametrize(("flavour", "api"), [way for way in WAYS if way[0] != "sglang"])
@in_event_loop
async def test_a_sample_has_its_own_seed_however_requests_are_split(flavour, api):
    with StandIn(echo, flavour=flavour, slots=4) as server:
        async with ready(server, api=api, concurrency=32) as engine:
            assert await draw(engine, PROMPTS, 16) == expected(PROMPTS, 16)
            assert server.completions == 160 + engine.probes
            assert engine.probes <= 6
    seeds = [(request.prompt, seed) for request in server.log for seed in request.seeds]
    assert len(set(seeds)) == len(seeds)
    assert (max(len(request.seeds) for request in server.log[-20:]) > 1) == (flavour in ("vllm", "plain"))


@pytest.mark.parametrize("flavour", FLAVOURS)
@in_event_loop
async def test_neutral_settings_are_sent_too(flavour):
    with StandIn(echo, flavour=flavour) as server:
        async with ready(server) as engine:
            await draw(engine, PROMPTS[:1], 1)
    sent = server.log[-1].body
    neutral = {"temperature": 1, "top_p": 1, "top_k": -1, "min_p": 0, "repetition_penalty": 1}
    assert sent.items() >= neutral.items()
    assert "stop" not in sent


@in_event_loop
async def test_chosen_settings_reach_the_server():
    chosen = {"temperature": 0.7, "top_p": 0.9, "top_k": 20, "min_p": 0.1, "max_tokens": 99, "stop": ["Q:"]}
    chosen["chat_template_kwargs"] = {"enable_thinking": False}
    with StandIn(echo, flavour="llama") as server:
        async with ready(server, repetition_penalty=1.1, **chosen) as engine:
            await draw(engine, PROMPTS[:1], 1)
    sent = server.log[-1].body
    assert sent.items() >= chosen.items()
    assert (sent["repeat_penalty"], sent["repeat_last_n"]) == (1.1, -1)
    assert sent["samplers"].index("temperature") < sent["samplers"].index("top_p")


@in_event_loop
async def test_transformers_serve_is_told_to_sample_through_its_generation_config():
    with StandIn(echo, flavour="transformers") as server:
        async with ready(server, max_tokens=50, top_k=7) as engine:
            assert len(set((await draw(engine, ["Hello"], 5))["Hello"])) == 5
        assert json.loads(server.log[-1].body["generation_config"])["top_k"] == 7
        server.respond = lambda prompt, seed: Rollout(str(seed), 1024, truncated=prompt == "Ramble")
        async with ready(server) as engine:
            assert await engine.generate("Hello", range(1))
            with pytest.raises(PassbandError, match="Set --max-tokens"):
                await engine.generate("Ramble", range(1))


@in_event_loop
async def test_a_rejected_field_is_left_out_only_at_its_neutral_value():
    def strict(request):
        unknown = next((name for name in ("top_k", "min_p") if name in request.body), None)
        return error(400, f"Unrecognized request argument supplied: {unknown}") if unknown else None

    with StandIn(echo, flavour="plain", faults=strict) as server:
        async with ready(server) as engine:
            assert await draw(engine, PROMPTS, 2) == expected(PROMPTS, 2)
        for server.flavour, settings in [("plain", {"top_k": 20}), ("vllm", {})]:
            with pytest.raises(PassbandError, match=r"rejects the request.*top_k"):
                async with ready(server, **settings):
                    pass


@in_event_loop
async def test_what_ollama_cannot_be_told_is_recorded(caplog):
    with StandIn(echo, flavour="ollama") as server:
        async with ready(server, chat_template_kwargs={"enable_thinking": False}) as engine:
            assert "top_k" in engine.identity.unsent
        assert "cannot be told top_k" in caplog.text
        assert server.log[-1].body["reasoning_effort"] == "none"
        with pytest.raises(PassbandError, match="ignores the chat-template option style"):
            async with ready(server, chat_template_kwargs={"style": "terse"}):
                pass


@pytest.mark.parametrize(("flavour", "api"), WAYS)
@in_event_loop
async def test_without_max_tokens_a_completion_may_fill_the_context(flavour, api):
    with StandIn(rambling, flavour=flavour, context=300) as server:
        async with ready(server, api=api) as engine:
            (rollout,) = await engine.generate("x" * 40, range(1))
    assert (rollout.tokens, rollout.truncated) == (290, True)


@pytest.mark.parametrize("habit", ["rejects", "defaults to 16"])
@in_event_loop
async def test_the_room_is_worked_out_for_a_server_that_needs_a_length(habit):
    def needs_length(request):
        if request.body["max_tokens"] is None:
            request.body["max_tokens"] = 16
            return error(400, "max_tokens: Input should be a valid integer") if habit == "rejects" else None
        return None

    with StandIn(rambling, flavour="sglang", context=300, faults=needs_length) as server:
        async with ready(server, api="completions") as engine:
            (rollout,) = await engine.generate("x" * 40, range(1))
    assert rollout.tokens == 289


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize("prompt_tokens", [250, 400])
@in_event_loop
async def test_a_prompt_that_leaves_too_little_room_is_too_long_and_not_truncated(flavour, prompt_tokens):
    with StandIn(rambling, flavour=flavour, context=300) as server:
        async with ready(server, max_tokens=100) as engine:
            with pytest.raises(PromptTooLong):
                await engine.generate("four" * prompt_tokens, range(1))
            assert (await engine.generate("four" * 200, range(1)))[0].tokens == 100


@pytest.mark.parametrize("flavour", ["vllm", "sglang"])
@in_event_loop
async def test_reasoning_is_put_back_in_tags_and_left_open_when_cut_off(flavour):
    def think(prompt, seed):
        return f"<think>{seed} {prompt}</think>Four"

    with StandIn(think, flavour=flavour, split_reasoning=True) as server:
        async with ready(server, max_tokens=20) as engine:
            (whole,) = await engine.generate("hmm", range(1))
            (cut,) = await engine.generate("hmm " * 50, range(1))
    assert whole.text.startswith("<think>") and whole.text.endswith(" hmm</think>Four")
    assert cut.truncated and cut.text.startswith("<think>") and "</think>" not in cut.text


def choice(index, text, ending="stop"):
    return {"index": index, "finish_reason": ending, "message": {"content": text}}


def test_summed_usage_is_shared_by_length_and_a_truncated_choice_gets_the_limit():
    choices = [choice(2, "c" * 299), choice(0, "a" * 99), choice(1, "b" * 50, "length")]
    answer = read_answer({"choices": choices, "usage": {"completion_tokens": 300}}, 3, 200)
    assert [(r.text[0], r.tokens) for r in answer.rollouts] == [("a", 25), ("b", 200), ("c", 75)]


@pytest.mark.parametrize(("used", "truncated"), [(7, False), (8, True)])
def test_without_a_finish_reason_the_usage_shows_truncation(used, truncated):
    body = {"choices": [{"message": {"content": "a"}}], "usage": {"completion_tokens": used}}
    assert read_answer(body, 1, 8).rollouts == [Rollout("a", used, truncated)]


@pytest.mark.parametrize("second", [choice(1, "b", "abort"), choice(2, "c")])
def test_choices_after_a_failed_or_missing_one_are_asked_for_again(second):
    answer = read_answer({"choices": [choice(0, "a"), second]}, 3, None)
    assert [rollout.text for rollout in answer.rollouts] == ["a"]


@pytest.mark.parametrize(
    "body",
    [None, [], {}, {"choices": []}, {"choices": [7]}, {"error": "x"}, {"choices": [choice(0, "a", None)]},
     {"choices": [choice(0, 7)]}, {"choices": [{"finish_reason": "stop"}]}],
)  # fmt: skip
def test_a_malformed_answer_is_no_rollout(body):
    with pytest.raises(Fault):
        read_answer(body, 1, None)


@pytest.mark.parametrize("url", ["http://h:1", "http://h:1/v1/", "http://h:1/v1/chat/completions"])
def test_an_endpoint_may_be_written_in_the_usual_ways(url):
    assert Serving.of(endpoint=url).endpoint == ("http://h:1/v1",)


@pytest.mark.parametrize(
    "settings",
    [{"endpoint": "http://me:sk-secret@h/v1"}, {"endpoint": "http://h/v1?key=sk-secret"},
     {"endpoint": "sk-secret"}, {"api_key_env": "sk-secret"}],
)  # fmt: skip
def test_a_key_in_the_settings_is_refused_without_being_repeated(settings):
    with pytest.raises(PassbandError) as refusal:
        Serving.of(**settings)
    assert "sk-secret" not in str(refusal.value)


@pytest.mark.parametrize("key", ["short", "sk-0123456789abcdefghij"])
@in_event_loop
async def test_the_key_is_sent_and_never_repeated(key, monkeypatch):
    monkeypatch.setenv("MY_KEY", key)
    with StandIn(echo, api_key=key) as server:
        async with ready(server, api_key_env="MY_KEY") as engine:
            assert await draw(engine, PROMPTS, 1) == expected(PROMPTS, 1)
        server.api_key = "another"
        with pytest.raises(PassbandError, match=r"Bearer \[key\].*MY_KEY") as refusal:
            async with ready(server, api_key_env="MY_KEY"):
                pass
    assert key not in str(refusal.value)


@in_event_loop
async def test_a_redirect_is_not_followed():
    with StandIn(echo) as other, StandIn(echo) as server:
        server.faults = lambda _: reply({}, 307, Location=f"{other.url}/chat/completions")
        with pytest.raises(PassbandError, match="HTTP 307"):
            async with ready(server):
                pass
    assert not other.requests
