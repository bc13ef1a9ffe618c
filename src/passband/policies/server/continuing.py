"""Having a server go on with a chat reply that was cut off, in a way that a probe has shown to work."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from passband.errors import PromptFailed, PromptTooLong
from passband.policies.server.endpoint import Endpoint
from passband.policies.server.http import Fault
from passband.policies.server.preflight import insist
from passband.policies.server.wire import Answer, Prefilled, Rendered
from passband.types import Message, PolicyInput

_PROBE_TOKENS = 24
"""In each half of the probe's reply. A judgement: enough for a reply that starts again to differ."""
_THINK = "<think>"


class Way(NamedTuple):
    """How a server is asked to go on."""

    prompt: Callable[[Endpoint, list[Message], str], Awaitable[PolicyInput]]
    """From the messages and the reply so far."""
    echoes: bool = False
    """Whether its answer repeats the reply so far."""


async def way_to_continue(endpoint: Endpoint, messages: list[Message]) -> Way | None:
    """A way under which half of a greedy reply is continued to the whole of it. A 200 alone shows nothing."""

    async def greedy(prompt: PolicyInput, halves: int) -> Answer:
        return await insist(endpoint, prompt, 1, halves * _PROBE_TOKENS, temperature=0, **seed)

    seed = {"seed": 0} if endpoint.dialect.seeded else {}
    try:
        first, whole = await greedy(messages, 1), (await greedy(messages, 2)).rollouts[0].text
    except (Fault, PromptTooLong):
        return None
    cut = first.rollouts[0].truncated
    head = first.rollouts[0].text if cut else whole[: len(whole) // 2].rpartition(" ")[0]
    if not head or head == whole:  # The server hides its reasoning, or the reply is too short to halve.
        return None
    for prompt in (_rendered, _prefilled):
        try:
            rest = await greedy(await prompt(endpoint, messages, head), 1)
        except (Fault, PromptTooLong, PromptFailed):
            continue
        text = rest.rollouts[0].text
        # Many templates rewrite the reasoning in a message, as Qwen3's does. The prompt's length shows that.
        added = rest.prompt_tokens - first.prompt_tokens
        if _THINK in head and abs(added - first.rollouts[0].tokens) > 1:
            continue
        # A short reply that is only written again would pass for an echo.
        for echoes, joined in ((False, head + text), (True, text if cut else "")):
            if joined[len(head) :].strip() and (joined.startswith(whole) or whole.startswith(joined)):
                return Way(prompt, echoes)
    return None


async def _prefilled(endpoint: Endpoint, messages: list[Message], head: str) -> PolicyInput:
    return Prefilled([*messages, {"role": "assistant", "content": head}])


async def _rendered(endpoint: Endpoint, messages: list[Message], head: str) -> PolicyInput:
    """The text that the server's own template makes of the messages, then the reply. No template sees the reply."""
    client, server = endpoint.client, endpoint.description.server
    root, model = client.url.removesuffix("/v1"), {"model": endpoint.dialect.fields["model"]}
    chat = {**model, "messages": messages, "chat_template_kwargs": endpoint.settings.chat_template_kwargs}
    page: Any = None
    if server == "llama-server":
        page = await client.post(f"{root}/apply-template", chat)
    elif server == "vllm":
        match await client.post(f"{root}/tokenize", chat | {"add_generation_prompt": True}):
            case {"tokens": list(tokens)}:
                page = await client.post(f"{root}/detokenize", {**model, "tokens": tokens})
    match page:
        case {"prompt": str(text)}:
            return Rendered(text + (head.removeprefix(_THINK) if text.rstrip().endswith(_THINK) else head))
    raise PromptFailed("the server does not show what its chat template makes of the messages")
