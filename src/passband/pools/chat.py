"""Conversations, in the shapes that they are published in."""

import re
from typing import Any, NamedTuple

from passband.pools.values import BadRow, listed, spelling
from passband.text.messages import text_parts
from passband.types import Message

IMAGE = "<image>"
"""Stands in a message for a part that is not text."""

_ROLES = {"human": "user", "prompter": "user", "gpt": "assistant", "model": "assistant", "bot": "assistant"}
_OPENING = re.compile(r"""\[\s*\{\s*["'](?:role|content|from|value)["']""")
_ROLE_LINE = re.compile(r"(?:\A|\n)(system|user|assistant): ")


class Conversation(NamedTuple):
    messages: list[Message]
    """Up to the last turn that the policy is to answer."""
    reply: Any
    """What the source's own assistant answered. It is never sent."""
    media: bool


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


def conversation(turns: list[dict[str, Any]]) -> Conversation:
    messages, media = [], False
    for turn in turns:
        role = spelling(turn.get("role") or turn.get("from")).lower()
        if not role:
            raise BadRow("a chat message has no role. Give each one a `role` and a `content`.")
        content = turn.get("content", turn.get("value"))
        if isinstance(content, list):
            texts = text_parts(content)
            media = media or None in texts
            content = "\n".join(IMAGE if text is None else spelling(text) for text in texts)
        messages.append({"role": _ROLES.get(role, role), "content": spelling(content)})
    asked = len(messages)
    while asked and messages[asked - 1]["role"] in ("assistant", "tool"):
        asked -= 1
    reply = turns[-1].get("ground_truth") or messages[-1]["content"] if asked < len(messages) else None
    return Conversation(messages[:asked], reply, media)
