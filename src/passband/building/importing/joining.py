"""Finding the prompt that a row of rollouts is about."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

from passband.building.framing import PoolRecipes, unframed
from passband.measurement.prompts import KeyedPrompts
from passband.pools.values import listed
from passband.types import Content, Prompt, as_text, question_of

UNMATCHED, REMOVED = -1, -2
_SAMPLE_NUMBER = re.compile(r"(?:[-_#:/.|]+(?:sample|rollout|run|s|r|n)?[-_]?)\d{1,6}\Z")
"""How a batch job's `custom_id` tells a prompt's requests apart."""
_REMEMBERED = 4096
"""Prompts whose text is kept at hand, since a prompt's rows usually stand together. Not tuned."""


class Joiner:
    """Joins by id, else by text. An id is believed only if the row's text, where it has one, agrees."""

    def __init__(self, keyed: KeyedPrompts, removed: Sequence[Prompt], recipes: PoolRecipes) -> None:
        self._prompts, self._removed, self._recipes = keyed.prompts, removed, recipes
        self._ids = {id: at for at, id in enumerate(keyed.ids)}
        self._prompt = lru_cache(_REMEMBERED)(self._question_and_columns)

    def position(self, ids: Sequence[tuple[str, str]], prompt: Any) -> int:
        """The prompt's place among those to measure, or else `REMOVED` or `UNMATCHED`."""
        content = _content(prompt)
        for column, id in ids:
            if column == "custom_id" and id not in self._ids and id not in self._removed_ids:
                id = _SAMPLE_NUMBER.sub("", id)
            if (at := self._ids.get(id)) is not None and self._agrees(at, column, id, content, len(ids) > 1):
                return at
        if content:
            return self._by_text(content)
        for column, id in ids:
            bare = _SAMPLE_NUMBER.sub("", id) if column == "custom_id" else id
            if (at := self._removed_ids.get(id, self._removed_ids.get(bare))) is not None:
                # A duplicate's rollouts are those of the copy that was kept, if their text is the same.
                return max(self._by_text(self._removed[at].prompt), REMOVED, key=lambda found: found >= 0)
        return UNMATCHED

    def _agrees(self, at: int, column: str, id: str, content: Content | None, others: bool) -> bool:
        if content:
            ours, theirs = self._prompt(at)[0], _plain(question_of(content))
            return ours in theirs or (bool(theirs) and theirs in ours)
        # Two rows of the pools had this id, and nothing says which is meant.
        if f"{id}~2" in self._ids:
            return False
        return not others or str(self._prompt(at)[1].get(column, id)) == id

    def _question_and_columns(self, at: int) -> tuple[str, Any]:
        prompt = self._prompts[at]
        return _plain(unframed(prompt.prompt, self._recipes[prompt.source])), prompt.columns

    def _by_text(self, content: Content) -> int:
        question = question_of(content)
        for text in (as_text(content), question, question.removeprefix("user: ")):
            if (at := self._texts.get(_digest(text))) is not None:
                return at
        return self._texts.get(_digest(unframed(content, self._recipes.recipe)), UNMATCHED)

    @cached_property
    def _texts(self) -> dict[bytes, int]:
        """A text that two prompts share, such as one question under two system prompts, names neither."""
        found: dict[bytes, int] = {}
        for at, prompt in enumerate(self._prompts):
            texts = {
                prompt.text,
                question_of(prompt.prompt),
                unframed(prompt.prompt, self._recipes[prompt.source]),
            }
            for digest in set(map(_digest, texts)):
                found[digest] = UNMATCHED if digest in found else at
        for prompt in self._removed:
            if prompt.prompt:
                found.setdefault(_digest(question_of(prompt.prompt)), REMOVED)
        return found

    @cached_property
    def _removed_ids(self) -> dict[str, int]:
        return {prompt.id: at for at, prompt in enumerate(self._removed)}


def _content(prompt: Any) -> Content | None:
    if not prompt:
        return None
    chat = listed(prompt)
    if isinstance(chat, list) and chat and all(isinstance(m, dict) and "role" in m for m in chat):
        return chat
    return prompt if isinstance(prompt, str) else None


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _digest(text: str) -> bytes:
    return hashlib.sha256(_plain(text).encode(errors="replace")).digest()[:12]
