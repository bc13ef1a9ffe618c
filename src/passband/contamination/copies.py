"""The exact and normalized layers, which both matchers begin with."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from passband.contamination.findings import EXACT, NORMALIZED, Table, table_of
from passband.contamination.text import exact_form, normalized_form
from passband.contamination.workers import Row
from passband.types import Content, Prompt, as_text, question_of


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

    def __call__(self, rows: Sequence[Row]) -> Table:
        return table_of(
            (row, item, layer, 1.0)
            for row, (content, _) in enumerate(rows)
            for item, layer in self._matches(content)
        )

    def _matches(self, content: Content) -> Iterator[tuple[int, int]]:
        said = [] if isinstance(content, str) else [m["content"] for m in content if m["role"] == "user"]
        for text in dict.fromkeys([as_text(content), *said]):
            found = dict.fromkeys(self._normalized.get(normalized_form(text), ()), NORMALIZED)
            yield from (found | dict.fromkeys(self._exact.get(exact_form(text), ()), EXACT)).items()


def questions_of(items: Sequence[Prompt]) -> list[str]:
    """Each item's last user message, or the whole chat where different chats of a suite end the same way."""
    chats = defaultdict(set)
    for item in items:
        chats[item.source, question_of(item.prompt)].add(item.text)
    return [
        question if len(chats[item.source, question := question_of(item.prompt)]) == 1 else item.text
        for item in items
    ]
