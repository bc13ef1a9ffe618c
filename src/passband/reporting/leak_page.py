"""The page of leak pairs. It quotes eval items, so it stands apart from the report, which users publish."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from passband._support.wording import counted, of_all, shortened
from passband.contamination import Leaks
from passband.contamination.leak_pairs import LeakPair
from passband.records.publishing import LEAK_PAGE
from passband.reporting.page import MOST_ROWS, Block, Page, Pairs, Side, write_page
from passband.reporting.removals import COPY_RULE, leak_counts
from passband.text.messages import has_images
from passband.types import Prompt, as_messages, question_of, text_of

_TOKEN = re.compile(r"(?:[^\W\u2e80-\u9fff]+|.)\s*", re.DOTALL)
_BREAK = re.compile(r"\n|(?<=[.?!]) |(?<=。)")
_MAX_ALIGNED_CHARACTERS = 20_000
"""Longer texts are shown whole and unmarked, since aligning them takes time in the square of their length."""
_MIN_PASSAGE_RATIO = 70
"""How like the other text, in percent, a passage must be to be shown without its surroundings. Set by judgement."""
_MIN_LEFT_OUT = 200
"""Characters before or after the passage from which they are left out."""
_KINDS = {
    "copy": "copy",
    "same_answer": "same gold",
    "other_answer": "another gold",
    "no_answer": "no golds to compare",
}


def write_leak_page(leaks: Leaks, nearest: Sequence[LeakPair], folder: Path) -> None:
    """Set the removed rows, and the `nearest` of those that stayed, beside their eval items."""
    copies: list[LeakPair] = []
    variants: list[LeakPair] = []
    for pair in leaks.weakest(MOST_ROWS):
        (copies if pair.kind == "copy" else variants).append(pair)
    record = leaks.record
    copied, varied = leaks.count_copies(), len(leaks.removed) - leaks.count_copies()
    page = Page(
        "leak pairs",
        "Not for sharing: this page quotes eval items",
        "Publishing it would leak them. report.html and provenance.json name them by id and hash alone.",
        [
            (f"{copied:,}", "rows removed as copies"),
            (f"{varied:,}", "rows removed as variants"),
        ],
        f"{COPY_RULE} Each pair shows the passage that matched, and both golds. What differs is highlighted, "
        "but for case and spacing. Rows that repeat one another are shown once.",
        {
            "Suites": leak_counts(record),
            "Variants": _table(
                f"From the lowest score, where a mistake is likeliest.{of_all(len(variants), varied)}",
                variants,
            ),
            "Copies": _table(f"Removed copies.{of_all(len(copies), copied)}", copies),
            "Closest rows that stayed": _table(
                "The rows that came closest to being removed as leaks.", nearest
            ),
        },
    )
    write_page(page, folder / LEAK_PAGE)


def _table(caption: str, pairs: Sequence[LeakPair]) -> Iterator[Block]:
    if pairs:
        yield Pairs(caption, ("Match", "Row of the pool", "Eval item"), list(map(_row, pairs)))


def _row(pair: LeakPair) -> tuple[str, Side, Side]:
    items = dict.fromkeys([pair.item.text.strip(), question_of(pair.item.prompt).strip()])
    text, item = max(product(_readings(pair.row), items), key=lambda texts: _likeness(*texts))
    ours, theirs = _passage(text, item), _passage(item, text)
    marked = _differences(text[ours], item[theirs])
    return (
        f"{pair.layer}\n{pair.score:.2f}\n{_KINDS[pair.kind]}",
        _side(pair.row.source, pair.row, text, ours, marked[0]),
        _side(pair.suite, pair.item, item, theirs, marked[1]),
    )


def _readings(row: Prompt) -> list[str]:
    """What may have matched: all of a chat, or one of its messages."""
    return [text.strip() for text in dict.fromkeys([row.text, *map(text_of, as_messages(row.prompt))])]


def _likeness(text: str, item: str) -> float:
    """Of the text's best passage, since a long message that holds the item is as a whole quite unlike it."""
    return fuzz.ratio(
        *(_lower(each[-_MAX_ALIGNED_CHARACTERS:]) for each in (text[_passage(text, item)], item))
    )


def _lower(text: str) -> str:
    """With every character in its place. Only a dotted capital I would become two."""
    return text.replace("İ", "i").lower()


def _passage(text: str, other: str) -> slice:
    """The whole sentences of a long text that are most like a short one. All of it, if none are much like it."""
    whole = slice(0, len(text))
    if len(text) < len(other) + _MIN_LEFT_OUT or len(text) * len(other) > _MAX_ALIGNED_CHARACTERS**2 / 10:
        return whole
    found = fuzz.partial_ratio_alignment(_lower(other), _lower(text), score_cutoff=_MIN_PASSAGE_RATIO)
    if not found:
        return whole
    breaks = [0, *(mark.end() for mark in _BREAK.finditer(text)), len(text)]
    start = max(at for at in breaks if at <= found.dest_start)
    stop = min(at for at in breaks if at >= found.dest_end)
    return slice(
        start if start >= _MIN_LEFT_OUT else 0, stop if len(text) - stop >= _MIN_LEFT_OUT else len(text)
    )


def _differences(*texts: str) -> list[list[tuple[str, bool]]]:
    """For each of two texts, its pieces and whether the other lacks them."""
    if max(map(len, texts)) > _MAX_ALIGNED_CHARACTERS:
        return [[(text, False)] for text in texts]
    ours, theirs = map(_TOKEN.findall, texts)
    steps = Indel.opcodes(
        *([token.strip().casefold() for token in tokens] for tokens in (ours, theirs))
    ).as_list()
    return [
        [("".join(ours[i:j]), kind != "equal") for kind, i, j, _, _ in steps if i < j],
        [("".join(theirs[i:j]), kind != "equal") for kind, _, _, i, j in steps if i < j],
    ]


def _side(source: str, prompt: Prompt, text: str, shown: slice, spans: list[tuple[str, bool]]) -> Side:
    notes = [shortened(f"{source}, {prompt.id}"), f"Gold: {shortened(prompt.gold, 400) or 'none'}"]
    if text != prompt.text.strip():
        notes.append(f"One of the chat's {len(prompt.prompt)} messages")
    if has_images(prompt.prompt):
        notes.append("Its images are not shown, and were not compared")
    for count, where in [(shown.start, "before"), (len(text) - shown.stop, "after")]:
        if count:
            notes.append(f"Not shown: {counted(count, 'character')} {where} this passage")
    return Side("\n".join(notes), spans)
