"""A served rollout is the one that a trainer would get."""

import json

import pytest

from passband.errors import PassbandError, PromptTooLong
from passband.types import Rollout
from testbed.server import StandIn, error
from tests.policies.driving import draw, echo, in_event_loop, opened, ready


@pytest.mark.parametrize("name", ["tuned", "stand-in:tuned"])
@in_event_loop
async def test_an_adapter_on_sglang_is_applied_under_either_name(name):
    with StandIn(echo, flavour="sglang", adapters={"tuned": lambda _, seed: f"Tuned {seed}"}) as server:
        async with ready(server, model=name) as engine:
            assert (await engine.generate("Hello", range(1)))[0].text.startswith("Tuned")
            assert engine.identity.loaded == "/adapters/tuned on stand-in"
        with pytest.raises(PassbandError, match="not stand-in:other"):
            async with opened(server, model="stand-in:other"):
                pass


@pytest.mark.parametrize("clamps", [True, False])
@in_event_loop
async def test_the_checkpoints_own_limit_does_not_stand_in_for_the_context(clamps):
    def long(prompt, seed):
        return Rollout(f"{seed} " + "word " * 3000, 3000)

    with StandIn(long, max_new_tokens=2048, clamps=clamps) as server:
        async with ready(server) as engine:
            (rollout,) = await engine.generate("Hello", range(1))
    assert (rollout.tokens, rollout.truncated) == (3000, False)


@pytest.mark.parametrize("choices", [1, 4])
@in_event_loop
async def test_a_clamped_prompt_is_too_long_although_its_completion_is_short(choices):
    with StandIn(lambda _, seed: str(seed), context=300) as server:
        async with ready(server, max_tokens=100) as engine:
            await draw(engine, ["Hello"], 8)
            with pytest.raises(PromptTooLong):
                await engine.generate("four" * 250, range(choices))


@pytest.mark.parametrize("flavour", ["vllm", "sglang", "llama", "ollama", "plain"])
@in_event_loop
async def test_a_stop_string_stays_in_the_text_and_is_never_made_up(flavour):
    def tagged(prompt, seed):
        return f"{seed} <answer>4" + ("" if prompt == "open" else "</answer> and on" + " and on" * 99)

    with StandIn(tagged, flavour=flavour) as server:
        async with ready(server, stop=["</answer>", "\nQ:"], max_tokens=50) as engine:
            (closed,), (left_open,) = [await engine.generate(p, range(1)) for p in ("closed", "open")]
    assert closed.text.endswith("4</answer>") and not closed.truncated and closed.tokens < 8
    assert left_open.text.endswith("<answer>4")


def base_model(prompt, seed):
    return f"{seed} is it.<|im_end|>" + " and on" * 99


@pytest.mark.parametrize("flavour", ["vllm", "sglang"])
@pytest.mark.parametrize("api", ["chat", "completions"])
@in_event_loop
async def test_a_chat_ends_at_the_templates_end_of_turn(flavour, api):
    with StandIn(base_model, flavour=flavour, end_of_turn="<|im_end|>") as server:
        async with ready(server, max_tokens=50, api=api) as engine:
            (rollout,) = await engine.generate("Hello", range(1))
    assert rollout.truncated == (api == "completions")


@in_event_loop
async def test_the_end_of_turn_is_read_from_the_files_if_the_server_does_not_tokenize(tmp_path):
    template = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>\n{% endfor %}"
    added = [{"id": 1, "content": "<|im_start|>"}, {"id": 2, "content": "<|im_end|>"}]
    (tmp_path / "model.safetensors").write_text("weights")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    (tmp_path / "tokenizer.json").write_text(json.dumps({"added_tokens": added}))
    with StandIn(base_model, flavour="sglang", end_of_turn="<|im_end|>", root=str(tmp_path)) as server:
        server._tokenizer = lambda body: error(400, "prompt: Field required")
        async with ready(server, max_tokens=50) as engine:
            assert (await engine.generate("Hello", range(1)))[0].text.endswith("is it.")


@in_event_loop
async def test_plain_text_is_refused_on_ollama():
    with StandIn(echo, flavour="ollama") as server, pytest.raises(PassbandError, match="chat template"):
        async with opened(server, api="completions"):
            pass
