"""The special tokens at which a trainer begins a prompt and ends a completion."""

import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple

import orjson

Post = Callable[[str, dict[str, Any]], Awaitable[Any]]
"""Sends a body to one of the server's own pages. Gives None if the server has no such page."""

_LAST_WORD = "reply"
_CHAT = [{"role": "user", "content": "question"}, {"role": "assistant", "content": f"the {_LAST_WORD}"}]
_LONGEST_ENDING = 16
"""Tokens that may follow the last message: the end of its turn, and the start of another. A judgement."""
_SPECIAL = re.compile(r"<\S+>|\[\S+\]")


class SpecialToken(NamedTuple):
    id: int
    text: str


async def end_of_turn(post: Post, checkpoints: list[Path]) -> SpecialToken | None:
    """The special token that the chat template puts after an assistant's message.

    TRL stops there. A server stops only at the end-of-sequence tokens, which for a base model do not include it.
    """
    tokens = await _tokens(post, {"messages": _CHAT, "add_generation_prompt": False})
    if tokens is None:
        return next(filter(None, map(end_of_turn_in_files, checkpoints)), None)
    following = None
    for token in reversed(tokens[-_LONGEST_ENDING:]):
        text = (await _text(post, [token]) or "").strip()
        if text and _LAST_WORD.endswith(text):
            return following if following and _SPECIAL.fullmatch(following.text) else None
        following = SpecialToken(token, text) if text else following
    return None


async def prompt_prefix(post: Post) -> str | None:
    """What the tokenizer puts before plain text: its BOS token, or nothing. None if the server does not say."""

    async def encoded(special: bool) -> list[int] | None:
        # llama-server has other names for the two fields.
        return await _tokens(
            post, {"prompt": "a", "content": "a", "add_special_tokens": special, "add_special": special}
        )

    whole, bare = await encoded(True), await encoded(False)
    if not (whole and bare and bare[0] in whole):
        return None
    added = whole[: whole.index(bare[0])]
    return await _text(post, added) or None if added else ""


async def _tokens(post: Post, body: dict[str, Any]) -> list[int] | None:
    match await post("/tokenize", body):
        case {"tokens": list(tokens)} if all(isinstance(token, int) for token in tokens):
            return tokens
    return None


async def _text(post: Post, tokens: list[int]) -> str | None:
    match await post("/detokenize", {"tokens": tokens, "skip_special_tokens": False}):
        case {"prompt": str(text)} | {"text": str(text)} | {"content": str(text)}:
            return text
    return None


def end_of_turn_in_files(folder: Path) -> SpecialToken | None:
    """For a server that does not tokenize chats."""
    from jinja2 import TemplateError
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    try:
        config = orjson.loads((folder / "tokenizer_config.json").read_bytes())
        added = orjson.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]
        file = folder / "chat_template.jinja"
        source = file.read_text("utf-8") if file.is_file() else config["chat_template"]
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        names = {name: text for name, text in config.items() if name.endswith("_token")}
        ending = jinja.from_string(source).render(names, messages=_CHAT).rpartition(_LAST_WORD)[2].lstrip()
        found = [SpecialToken(t["id"], t["content"]) for t in added if ending.startswith(t["content"])]
    except (OSError, LookupError, TypeError, ValueError, AttributeError, TemplateError):
        return None
    return max(found, key=lambda token: len(token.text), default=None)
