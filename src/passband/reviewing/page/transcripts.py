"""A rollout or a chat as turns to read: reasoning apart from the reply, and tool calls with their arguments."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from passband.pools.images import urls_in
from passband.text.messages import flattened
from passband.text.tool_calls import for_template, tool_call
from passband.types import Message, Rollout
from passband.verifiers.reasoning import split_reasoning


class ShownCall(NamedTuple):
    name: str
    arguments: list[tuple[str, str]]
    """Each name and value. Text is as it is, so that a program keeps its lines."""


class ShownTurn(NamedTuple):
    role: str
    text: str | None
    """None where the reasoning never ended."""
    reasoning: str = ""
    calls: Sequence[ShownCall] = ()
    images: Sequence[str] = ()
    tool: str = ""
    """For a tool's result, the tool."""


def turns_of(rollout: Rollout, *, thinking: bool) -> list[ShownTurn]:
    """What the policy, and any environment, added to the prompt."""
    if rollout.messages:
        return turns_in(rollout.messages)
    reasoning, reply = split_reasoning(rollout.text, required=thinking)
    return [ShownTurn("assistant", reply, reasoning)]


def turns_in(messages: list[Message]) -> list[ShownTurn]:
    turns = []
    tools: dict[str | None, str] = {}
    for message in messages:
        role, text = message["role"], _text(message.get("content"))
        calls = [tool_call(call, "") for call in message.get("tool_calls") or ()]
        tools |= {call["id"]: call["function"]["name"] for call in calls}
        reasoning, reply = split_reasoning(text) if role == "assistant" else ("", text)
        apart = _text(message.get("reasoning_content") or message.get("reasoning"))
        reasoning = "\n\n".join(dict.fromkeys(filter(None, [apart, reasoning])))
        tool = message.get("name") or tools.get(message.get("tool_call_id"), "")
        images = list(urls_in([message])) if _is_parts(message.get("content")) else []
        turns.append(ShownTurn(role, reply, reasoning, list(map(_shown, calls)), images, tool))
    return turns


def as_shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_parts(content: Any) -> bool:
    """An environment may hand back any JSON value as a tool's result."""
    return isinstance(content, list) and all(
        isinstance(part, dict) and part.get("type") in ("text", "image_url") for part in content
    )


def _text(content: Any) -> str:
    if _is_parts(content):
        return flattened(content, "\n").strip()
    return "" if content is None else as_shown(content)


def _shown(call: dict[str, Any]) -> ShownCall:
    function = for_template([{"tool_calls": [call]}])[0]["tool_calls"][0]["function"]
    given = function["arguments"]
    named = given if isinstance(given, dict) else {"arguments": given}
    return ShownCall(function["name"], [(name, as_shown(value)) for name, value in named.items()])
