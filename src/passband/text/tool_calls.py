"""Tool calls in OpenAI's form, in the form that chat templates take, and as text."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from passband.types import Message, Rollout

_OPENS, _CLOSES = "<tool_call>", "</tool_call>"


def tool_call(call: Mapping[str, Any], default_id: str) -> dict[str, Any]:
    """OpenAI's form, with an id and with the arguments as JSON text, of a call that may lack either."""
    function = call.get("function") or call
    name, arguments = function["name"], function.get("arguments")
    if not (name and isinstance(name, str)):
        raise TypeError("a tool call has no name")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)
    given_id = call.get("call_id") or call.get("id")
    return {
        "id": str(given_id or default_id),
        "type": "function",
        "function": {"name": name, "arguments": text},
    }


def for_template(messages: list[Message]) -> list[Message]:
    """As servers hand them to a chat template: a call's arguments are an object, and content is never null."""
    return [
        {
            **message,
            "content": message.get("content") or "",
            "tool_calls": [
                {**call, "function": _decoded(call["function"])} for call in message["tool_calls"]
            ],
        }
        if message.get("tool_calls")
        else message
        for message in messages
    ]


def _decoded(function: dict[str, Any]) -> dict[str, Any]:
    try:
        return {**function, "arguments": json.loads(function["arguments"] or "{}")}
    except (ValueError, TypeError, RecursionError):
        return function


def with_calls(text: str, calls: Sequence[Mapping[str, Any]]) -> str:
    """A reply's text, followed by its calls as the most common chat templates write them."""
    written = (json.dumps(_decoded(call["function"]), ensure_ascii=False) for call in calls)
    return "\n".join(filter(None, [text, *(f"{_OPENS}\n{call}\n{_CLOSES}" for call in written)]))


def ends_in_call(rollout: Rollout) -> bool:
    """Whether the policy stopped to wait for a tool's result. Its text shows that, so a stored rollout does too."""
    return not rollout.truncated and rollout.text.rstrip().endswith(_CLOSES)


def reply_in(rollout: Rollout) -> Message:
    """The assistant's message in what an engine returned."""
    return rollout.messages[-1] if rollout.messages else {"role": "assistant", "content": rollout.text}
