"""The exact and normalized layers, which both matchers begin with."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from passband.contamination.normalization import exact_form, normalized_form
from passband.contamination.pair_scores import EXACT, NORMALIZED, PairTable, table_of
from passband.contamination.workers import MatchedRow, uncollected
from passband.types import Message, Prompt, as_text, question_of, text_of

_NOT_LETTERS = bytes(byte for byte in range(256) if not bytes([byte]).isalpha())


class Copies:
    """Eval items by normalized form. A chat is a copy if all of it is, or one of the user's messages."""

    def __init__(self, items: Sequence[Prompt]) -> None:
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._normalized: dict[str, list[int]] = defaultdict(list)
        for number, (item, question) in enumerate(zip(items, questions_of(items), strict=True)):
            for text in dict.fromkeys([item.text, question]):
                self._exact[exact_form(text)].append(number)
                self._normalized[normalized_form(text)].append(number)
        self._exact.pop("", None)
        self._normalized.pop("", None)
        self._letters = set(map(_letters_of, [*self._exact, *self._normalized]))

    @uncollected()
    def __call__(self, rows: Sequence[MatchedRow]) -> PairTable:
        findings = []
        for row, (content, _) in enumerate(rows):
            for text in (content,) if isinstance(content, str) else _texts_of(content):
                # Without markup, both forms keep every letter, and that is far quicker to compare.
                is_plain = text.isascii() and "\\" not in text and "<" not in text
                if is_plain and _letters_of(text) not in self._letters:
                    continue
                alike = self._normalized.get(normalized_form(text), ())
                if (same := self._exact.get(exact_form(text), ())) or alike:
                    layers = dict.fromkeys(alike, NORMALIZED) | dict.fromkeys(same, EXACT)
                    findings += [(row, item, layer, 1.0) for item, layer in layers.items()]
        return table_of(findings)


def _letters_of(text: str) -> bytes:
    return text.encode(errors="ignore").lower().translate(None, _NOT_LETTERS)


def _texts_of(chat: list[Message]) -> Iterable[str]:
    return dict.fromkeys([as_text(chat), *(text_of(m) for m in chat if m["role"] == "user")])


def questions_of(items: Sequence[Prompt]) -> list[str]:
    """Each item's last user message, or the whole chat where different chats of a suite end the same way."""
    chats = defaultdict(set)
    for item in items:
        chats[item.source, question_of(item.prompt)].add(item.text)
    return [
        question if len(chats[item.source, question := question_of(item.prompt)]) == 1 else item.text
        for item in items
    ]
