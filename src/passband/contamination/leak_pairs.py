"""A row beside the eval item that it matches or comes close to. A pair holds eval text, so no record stores one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Literal

from passband.contamination.duplicates import gold_value
from passband.contamination.exact_matches import questions_of
from passband.contamination.passages import Passage, passage_of
from passband.contamination.record import Layer, NearMiss
from passband.types import Prompt, Suite, question_of

Kind = Literal["copy", "same_answer", "other_answer", "no_answer"]
"""A copy holds the whole item, but for formatting. Any other row is a variant, and is named by its gold."""


class QuotedNearMiss(NearMiss):
    """With the two questions, for a reader who has the suite."""

    prompt: str
    item_prompt: str


@dataclass(frozen=True)
class LeakPair:
    row: Prompt
    suite: str
    item: Prompt
    layer: Layer
    score: float

    @cached_property
    def kind(self) -> Kind:
        if self.layer in ("exact", "normalized"):
            return "copy"
        row = passage_of(self.row.text, self.row.gold)
        item = passage_of(question_of(self.item.prompt), self.item.gold)
        if row.holds(item):
            return "copy"
        ours, theirs = _answer(row, self.row.gold), _answer(item, self.item.gold)
        if not ours or not theirs:
            return "no_answer"
        return "same_answer" if gold_value(ours) == gold_value(theirs) else "other_answer"

    def near_miss(self) -> NearMiss:
        return NearMiss(
            id=self.row.id,
            suite=self.suite,
            item=self.item.id,
            item_sha256=sha256(self.item.text.encode(errors="replace")).hexdigest(),
            layer=self.layer,
            score=round(self.score, 4),
        )

    def quoted(self) -> QuotedNearMiss:
        return QuotedNearMiss(
            **self.near_miss().model_dump(),
            prompt=question_of(self.row.prompt),
            item_prompt=question_of(self.item.prompt),
        )


def quoted_item(text: str, suites: Sequence[Suite]) -> Prompt | None:
    """The first eval item that a text holds whole."""
    passage, items = Passage(text), [item for suite in suites for item in suite.items]
    asked = zip(items, questions_of(items), strict=True)
    return next((item for item, question in asked if passage.holds(Passage(question))), None)


def _answer(passage: Passage, gold: str) -> str:
    """The option that a letter names, or the gold. Empty for tests, which two copies need not share."""
    chosen = passage.choices.chosen(gold) if passage.choices else None
    return chosen or (gold if passage.gold else "")
