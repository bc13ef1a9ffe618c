import pytest

from passband.errors import NeedsImage, NeedsTools
from passband.text.messages import image_part
from passband.text.tool_calls import ends_in_call, reply_in
from passband.types import Chat, Rollout
from testbed.server import StandIn, calling, reply
from tests.policies.driving import echo, in_event_loop, ready

TOOLS = [{"type": "function", "function": {"name": "lookup", "parameters": {"type": "object"}}}]
ASKED = [{"role": "user", "content": "What does the apple cost?"}]
PICTURED = [
    {
        "role": "user",
        "content": [image_part("data:image/png;base64,AA=="), {"type": "text", "text": "Count."}],
    }
]


def shopper(prompt, seed):
    return calling("lookup", item="apple") if prompt == ASKED[0]["content"] else echo(prompt, seed)


@in_event_loop
async def test_a_server_gets_the_tools_and_its_call_comes_back_whole():
    with StandIn(shopper) as server:
        async with ready(server) as engine:
            (first,) = await engine.generate(Chat(ASKED, TOOLS), range(1))
            call = reply_in(first)
            turns = [*ASKED, call, {"role": "tool", "tool_call_id": "call_lookup", "content": "10"}]
            (second,) = await engine.generate(Chat(turns, TOOLS), range(1))
    assert call == calling("lookup", item="apple").messages[0]
    assert first.text == '<tool_call>\n{"name": "lookup", "arguments": {"item": "apple"}}\n</tool_call>'
    assert ends_in_call(first) and not ends_in_call(second)
    assert (server.log[-1].body["messages"], server.log[-1].body["tools"]) == (turns, TOOLS)
    assert reply_in(second) == {"role": "assistant", "content": second.text}


@pytest.mark.parametrize("flavour", ["vllm", "llama", "sglang", "ollama", "transformers", "plain"])
@pytest.mark.parametrize("vision", [True, False])
@in_event_loop
async def test_no_server_is_measured_blind(flavour, vision):
    with StandIn(echo, flavour=flavour, vision=vision) as server:
        async with ready(server, max_tokens=64) as engine:
            if vision:
                assert "base64,AA==" in (await engine.generate(PICTURED, range(1)))[0].text
                return
            for _ in range(2):
                with pytest.raises(NeedsImage):
                    await engine.generate(PICTURED, range(1))
            assert await engine.generate(ASKED, range(1))
    assert not any("Count." in r.prompt and r.body["temperature"] for r in server.log)


@in_event_loop
async def test_a_server_that_drops_tools_is_not_measured_without_them():
    with StandIn(echo, drops_tools=True) as server:
        async with ready(server) as engine:
            with pytest.raises(NeedsTools, match="same replies without"):
                await engine.generate(Chat(ASKED, TOOLS), range(1))


@in_event_loop
async def test_a_gateway_that_only_does_not_count_images_is_measured():
    def seeing(request):
        choice = {"finish_reason": "stop", "message": {"content": f"{request.prompt} {request.seeds}"}}
        usage = {"prompt_tokens": len(request.prompt.partition("\n\ndata:")[0]), "completion_tokens": 9}
        return reply({"choices": [choice], "usage": usage})

    with StandIn(echo, flavour="plain", faults=seeing) as server:
        async with ready(server) as engine:
            assert "base64,AA==" in (await engine.generate(PICTURED, range(1)))[0].text


@in_event_loop
async def test_a_server_that_refuses_tools_says_how_to_start_it():
    with StandIn(echo, tool_parser=False) as server:
        async with ready(server) as engine:
            with pytest.raises(NeedsTools, match="--enable-auto-tool-choice"):
                await engine.generate(Chat(ASKED, TOOLS), range(1))


@in_event_loop
async def test_a_users_policy_gets_only_what_it_says_it_takes():
    class Swallowing:
        def generate(self, prompt, seeds, **others):
            return [Rollout("text")]

    class Able:
        takes_images = True

        def generate(self, prompt, seeds, tools=None):
            if not tools:
                return [Rollout(prompt[0]["content"][0]["image_url"]["url"])]
            call = {"function": {"name": tools[0]["function"]["name"], "arguments": {"item": "pear"}}}
            return [Rollout("", messages=[{"role": "assistant", "tool_calls": [call]}])]

    async with ready(policy=Swallowing()) as engine:
        for prompt, lack in (Chat(ASKED, TOOLS), NeedsTools), (PICTURED, NeedsImage):
            with pytest.raises(lack):
                await engine.generate(prompt, range(1))
    async with ready(policy=Able()) as engine:
        assert (await engine.generate(PICTURED, range(1)))[0].text.startswith("data:image/png")
        (rollout,) = await engine.generate(Chat(ASKED, TOOLS), range(1))
    (call,) = reply_in(rollout)["tool_calls"]
    assert ends_in_call(rollout) and call["id"]
    assert call["function"] == {"name": "lookup", "arguments": '{"item": "pear"}'}


@in_event_loop
async def test_equal_replies_show_nothing_where_every_prompt_gets_them():
    with StandIn(lambda prompt, seed: f"Let me think, {seed}.", drops_tools=True) as server:
        async with ready(server) as engine:
            assert await engine.generate(Chat(ASKED, TOOLS), range(1))
