"""Conversations, in the shapes that they are published in."""

import re
from typing import Any, NamedTuple

from passband.pools.tools import without_nulls
from passband.pools.values import BadRow, listed, plain, spelling
from passband.text.tool_calls import tool_call
from passband.types import Message, text_of

_ROLES = {"human": "user", "prompter": "user", "gpt": "assistant", "model": "assistant", "bot": "assistant"}
_ROLES |= {"function": "tool", "observation": "tool", "ipython": "tool"}
_RESULT_PARTS = ("text", "input_text", "image", "image_url", "input_image")
_OPENING = re.compile(r"""\[\s*\{\s*["'](?:role|content|from|value)["']""")
_ROLE_LINE = re.compile(r"(?:\A|\n)(system|user|assistant): ")


class SourceChat(NamedTuple):
    messages: list[Message]
    """Up to the last turn that the policy is to answer."""
    reply: Any
    """What the source's own assistant answered. It is never sent."""


def turns_in(value: Any) -> list[dict[str, Any]] | None:
    """The turns, if this value is a conversation."""
    if isinstance(value, str):
        value = listed(value) if _OPENING.match(value) else None
    elif isinstance(value, dict):
        value = [value]
    if isinstance(value, list) and value and all(isinstance(turn, dict) for turn in value):
        return value if "role" in value[0] or "from" in value[0] else None
    return None


def with_roles(value: Any) -> Any:
    """Text such as `user: Hello` as messages. Where its turns do not alternate, they are quoted within one."""
    if not isinstance(value, str) or not value.startswith(("user: ", "system: ")):
        return value
    pieces = _ROLE_LINE.split(value)[1:]
    turns = [{"role": role, "content": text} for role, text in zip(pieces[::2], pieces[1::2], strict=True)]
    roles = [turn["role"] for turn in turns[pieces[0] == "system" :]]
    if roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]:
        return turns
    return [{"role": "user", "content": value.removeprefix("user: ")}]


def conversation(turns: list[dict[str, Any]]) -> SourceChat:
    messages: list[Message] = []
    open_calls: list[str] = []
    for turn in turns:
        message = _message(turn, len(messages))
        if "tool_calls" in message:
            open_calls += [call["id"] for call in message["tool_calls"]]
            # The Responses API makes each call of one turn an item of its own.
            if turn.get("type") == "function_call" and messages and messages[-1]["role"] == "assistant":
                messages[-1].setdefault("tool_calls", []).extend(message["tool_calls"])
                continue
        elif message["role"] == "tool" and open_calls:
            # Servers want to know which call a result answers. Where a source does not say, they are in order.
            answered = message.setdefault("tool_call_id", open_calls[0])
            open_calls = [id for id in open_calls if id != answered]
        messages.append(message)
    asked = len(messages)
    while asked and messages[asked - 1]["role"] == "assistant":
        asked -= 1
    reply = turns[-1].get("ground_truth") or text_of(messages[-1]) if asked < len(messages) else None
    return SourceChat(messages[:asked], reply)


def _message(turn: dict[str, Any], number: int) -> Message:
    role = spelling(turn.get("role") or turn.get("from")).lower()
    content = turn.get("content", turn.get("value"))
    if type(content) is str and len(turn) == 2 and role and role != "function_call":
        return {"role": _ROLES.get(role, role), "content": content}
    calls = listed(turn.get("tool_calls") or turn.get("function_call"))
    if turn.get("type") == "function_call":
        role, calls = "assistant", turn
    elif turn.get("type") == "function_call_output":
        role, content = "tool", turn.get("output")
    elif role == "function_call":  # ShareGPT
        role, content, calls = "assistant", None, listed(content)
    elif not role:
        raise BadRow("a chat message has no role. Give each one a `role` and a `content`.")
    role = _ROLES.get(role, role)
    if images := turn.get("images"):  # Ollama
        content = [{"type": "image", "image": image} for image in _as_list(images)] + _as_list(content or "")
    message: Message = {"role": role, "content": _content(content, role)}
    if calls:
        message |= {
            "content": None if content is None else message["content"],
            "tool_calls": _calls(calls, number),
        }
        return message | _others(turn, ("reasoning_content", "reasoning", "thinking"))
    if role == "tool" and (call_id := turn.get("tool_call_id") or turn.get("call_id")):
        message["tool_call_id"] = spelling(call_id)
    return message | _others(turn, ("name", "reasoning_content", "reasoning", "thinking"))


def _others(turn: dict[str, Any], keys: tuple[str, ...]) -> dict[str, str]:
    return {key: spelling(turn[key]) for key in keys if turn.get(key)}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _calls(calls: Any, number: int) -> list[dict[str, Any]]:
    try:
        given = (without_nulls(plain(listed(call))) for call in _as_list(calls))
        return [tool_call(call, f"call{number:03}{at:02}") for at, call in enumerate(given)]
    except (LookupError, TypeError, AttributeError):
        raise BadRow(
            f"a tool call has no `name`: {spelling(calls)[:80]}. Write it in OpenAI's form."
        ) from None


def _content(content: Any, role: str) -> str | list[dict[str, Any]]:
    """Text, unless a part is something else. Those parts are left as they are, for `ImageReader`."""
    if not isinstance(content, list):
        return spelling(content)
    if role == "tool" and not all(isinstance(p, dict) and p.get("type") in _RESULT_PARTS for p in content):
        return spelling(content)  # a result that is a list
    parts: list[dict[str, Any]] = []
    for part in content:
        if isinstance(part, dict) and (
            part.get("text") is None or part.get("type") in ("image", "image_url")
        ):
            parts.append(without_nulls(part) | {"type": spelling(part.get("type") or "image")})
            continue
        text = spelling(part["text"] if isinstance(part, dict) else part)
        if parts and parts[-1]["type"] == "text":
            text = f"{parts.pop().get('text', '')}\n{text}"
        parts.append({"type": "text", "text": text})
    parts = [part for part in parts if part["type"] != "text" or part.get("text")]
    return (
        parts if any(part["type"] != "text" for part in parts) else "\n".join(part["text"] for part in parts)
    )
