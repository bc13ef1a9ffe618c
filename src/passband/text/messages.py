"""Chat messages whose content may be a list of parts: text and images."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import orjson

from passband.types import Content, Message, Tool, as_messages, text_of


def text_parts(content: Any) -> list[Any]:
    """Each part's text. None stands for a part without any, such as an image."""
    parts = content if isinstance(content, list | tuple) else [content or ""]
    return [part.get("text") if isinstance(part, dict) else part for part in parts]


def flattened(content: Any, separator: str = "") -> str:
    return separator.join(part or "" for part in text_parts(content))


def parts_in(content: Content) -> Iterator[dict[str, Any]]:
    """The parts that are not text, in order."""
    for message in () if isinstance(content, str) else content:
        if isinstance(parts := message.get("content"), list):
            yield from (part for part in parts if isinstance(part, dict) and part.get("type") != "text")


def image_part(url: str) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": url}}


def has_images(content: Content) -> bool:
    for message in () if isinstance(content, str) else content:
        if isinstance(message.get("content"), list):
            return any(parts_in(content))
    return False


def has_tool_turns(content: Content) -> bool:
    return not isinstance(content, str) and any(m["role"] == "tool" or m.get("tool_calls") for m in content)


def with_parts(content: Content, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Content:
    """With `change` applied to each part that is not text."""
    if isinstance(content, str) or not has_images(content):
        return content
    return [
        {**m, "content": [part if part["type"] == "text" else change(part) for part in m["content"]]}
        if isinstance(m.get("content"), list)
        else m
        for m in content
    ]


def with_question(messages: list[Message], question: str) -> list[Message]:
    """With other words in the message that `question_of` reads. Its images stay."""
    at = next((at for at in reversed(range(len(messages))) if messages[at]["role"] == "user"), -1)
    changed, parts = list(messages), messages[at].get("content")
    if not isinstance(parts, list):
        changed[at] = {**messages[at], "content": question}
        return changed
    old = text_of(messages[at])
    before, found, after = question.partition(old) if old else ("", "", "")
    if found:
        parts = [dict(part) for part in parts]
        texts = [part for part in parts if part["type"] == "text"]
        texts[0]["text"] = before + texts[0]["text"]
        texts[-1]["text"] += after
    else:
        parts = [*(part for part in parts if part["type"] != "text"), {"type": "text", "text": question}]
    changed[at] = {**messages[at], "content": parts}
    return changed


def without_images(content: Content) -> Content:
    if isinstance(content, str) or not has_images(content):
        return content
    return [{**m, "content": flattened(m["content"])} if has_images([m]) else m for m in content]


def context_of(content: Content, tools: Sequence[Tool] | None) -> str:
    """What tells apart two prompts with the same words: their tools, calls, results and images.

    It is empty if they have none. The ids of calls do not count, since servers draw them at random.
    """
    if not (tools or has_images(content) or has_tool_turns(content)):
        return ""
    turns = [text_of(m) for m in as_messages(content) if has_tool_turns([m])]
    named = sorted(orjson.dumps(tool, option=orjson.OPT_SORT_KEYS).decode() for tool in tools or ())
    return hashlib.sha256(orjson.dumps([named, turns, list(parts_in(content))])).hexdigest()
