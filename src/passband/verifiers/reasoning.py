"""Telling a response's answer from its reasoning, and from the special tokens around it."""

import re
from collections.abc import Sequence

_THOUGHT = re.compile(
    r"<(?<!<<)(?:(/)?(?:(?:seed:)?think(?:ing)?|reasoning)>|\|(?:begin|(end))_of_thought\|>"
    r"|\|channel\|>(?:analysis|(final))|\|channel>|(channel)\|>)"
)
"""Where reasoning opens, or, if a group matches, closes. `<<thinking>>` is a title."""
_SPECIAL_TOKEN = re.compile(r"<[|｜]?[\w▁]{2,40}[|｜]>|</s>|<(?:eos|pad|end_of_turn)>")
_LAST_TAG = re.compile(
    r"(?:(?<!<)<(?=[^\s<>]*[^\W\d]{2}|/s>)[^\s<>(){},=\\]+>|\[(?:\|\w+\|\]|\w+~\[|(?:EOS|PAD|SEP)\]))\Z"
)
_LONGEST_TAG = 64
"""Characters. The longest end-of-turn token that we know has 26."""
_NEARLY_ALL = 0.95
"""A judgement. It allows for the odd completion in which a reasoning model skips its block."""


def after_reasoning(response: str, *, required: bool = False) -> str | None:
    """What follows the reasoning block, or None if that block is unfinished."""
    response = _with_usual_tags(response)
    if "<" not in response:
        return None if required else response
    start, unfinished = 0, required
    for tag in _THOUGHT.finditer(response, response.index("<")):
        start, unfinished = tag.end(), not tag.lastindex
    if unfinished:
        return None
    return _SPECIAL_TOKEN.sub("", rest) if "<" in (rest := response[start:]) else rest


def split_reasoning(response: str, *, required: bool = False) -> tuple[str, str | None]:
    """The reasoning without its tags, and what `after_reasoning` gives."""
    reply = after_reasoning(response, required=required)
    *thoughts, last = _THOUGHT.sub("\0", _with_usual_tags(response).replace("\0", "")).split("\0")
    return "\n\n".join(filter(None, map(str.strip, [*thoughts, last * (reply is None)]))), reply


def _with_usual_tags(response: str) -> str:
    # Looking for one character is many times faster than looking for a word.
    if "K" in response and "THINK]" in response:
        response = response.replace("[THINK]", "<think>").replace("[/THINK]", "</think>")
    if response.startswith("analysis"):  # gpt-oss, decoded without its special tokens
        response = response.replace("assistantfinal", "</think>", 1)
    return response


def opens_reasoning(prompt: str) -> bool:
    """Whether a rendered prompt ends by opening the reasoning, so that its completion has no opening tag."""
    end = prompt.rstrip().removesuffix("thought")[-_LONGEST_TAG:].replace("[THINK]", "<think>")
    return any(tag.end() == len(end) and not tag.lastindex for tag in _THOUGHT.finditer(end))


def always_reasons(finished: Sequence[str], chat_template: str = "") -> bool:
    """Whether the policy that wrote these whole completions reasons before every answer.

    It does if nearly all close a reasoning block, or if most close one that the chat template opened. A policy that
    chooses when to reason opens its own block, so its unfinished reasoning shows without this.
    It is False if reasoning ends with a special token, since a trainer would never see that one.
    """
    if any(token in text for text in (chat_template, *finished) for token in ("<channel|>", "[/THINK]")):
        return False
    closed = [text for text in finished if after_reasoning(text, required=True) is not None]
    unopened = sum(bool((tag := _THOUGHT.search(text)) and tag.lastindex) for text in closed)
    return bool(closed) and (len(closed) >= _NEARLY_ALL * len(finished) or unopened > len(finished) / 2)


def without_end_tokens(completion: str) -> str:
    """For text that was decoded with its special tokens. Each model names them differently, so they are told by
    their place: a tag at the very end that closes nothing. Padding after it goes too.
    """
    end, ended = len(completion), False
    while True:
        stop = end
        while stop and completion[stop - 1].isspace():
            stop -= 1
        if not (tag := _LAST_TAG.search(completion, max(0, stop - _LONGEST_TAG), stop)):
            break
        name = tag[0][1:-1]
        # Once the turn has ended, a plain tag such as <html> is the model's own text.
        is_text = ended and name.isalpha() and name.islower()
        closes = name.startswith("/") and name != "/s" and f"<{name[1:]}" in completion
        if _THOUGHT.match(tag[0]) or closes or (is_text and not _SPECIAL_TOKEN.match(tag[0])):
            break
        end, ended = tag.start(), ended or "pad" not in name.lower()
    return completion[:end]
