"""Ids that do not move when a pool is added or a gold is corrected."""

import hashlib
import json
import unicodedata
from collections.abc import Sequence

from passband.text.messages import context_of
from passband.types import Content, Tool, text_of


def hashed_id(prompt: Content, tools: Sequence[Tool] | None = None, state: object = None) -> str:
    """16 hexadecimal digits. A string and the one user message that it stands for get the same.

    `state` is what else tells one task from another, as JSON values.
    """
    context = context_of(prompt, tools) if tools or not isinstance(prompt, str) else ""
    if state:
        context += json.dumps(state, sort_keys=True)
    if not isinstance(prompt, str):
        alone = len(prompt) == 1 and prompt[0]["role"] == "user"
        prompt = text_of(prompt[0]) if alone else "\0".join(f"{m['role']}\0{text_of(m)}" for m in prompt)
    text = unicodedata.normalize("NFC", prompt.strip()) + context
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


class UniqueNames:
    """Hands out each name once. Later claims on `x` get `x~2`, `x~3` and so on."""

    def __init__(self) -> None:
        self._claims: dict[str, int] = {}

    def claim(self, name: str) -> str:
        claims, free = self._claims, name
        while free in claims:
            claims[name] += 1
            free = f"{name}~{claims[name]}"
        claims[free] = 1
        return free
