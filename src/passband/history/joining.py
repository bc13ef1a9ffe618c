"""Finding a log's prompts in a pool or a build."""

import os
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from passband._support.logging import log
from passband.curriculum.evidence import Id
from passband.errors import PassbandError
from passband.history.reading import History
from passband.types import Content, as_messages, as_text, question_of, text_of

# Both were set by hand, to keep matching by text quick.
_HEAD_LENGTH = 8
"""The characters of a question's start that are looked up before all of it is compared."""
_USUAL_TEMPLATES = 32
"""The most templates that are tried on a logged prompt before it is searched."""


class JoinablePool(Protocol):
    """A pool or a build, with rows in the shape of a build's."""

    name: str
    has_ids: bool

    @property
    def ids(self) -> Sequence[str]: ...
    @property
    def build(self) -> object: ...
    def row(self, position: int) -> dict[str, Any]: ...
    def rows(self) -> Iterator[dict[str, Any]]: ...


class Joined(NamedTuple):
    history: History
    """With the pool's ids."""
    positions: list[int | None]
    """Each prompt's place in the pool."""
    by: str


def join(history: History, pool: JoinablePool) -> Joined:
    """Match by the first kind of key that finds any prompt.

    The keys are the id, the text, verl's `extra_info.index`, and the row's number, for `passband.trl`'s log of a
    dataset without ids. Prompts that differ only in an image need ids.
    """
    by, positions = next(
        ((by, found) for by, found in _attempts(history, pool) if any(at is not None for at in found)),
        ("", []),
    )
    if not by:
        fix = (
            "name its id's column with POOL::id=COLUMN" if history.has_ids else "the build that it came from"
        )
        raise PassbandError(
            f"No prompt of the log, such as {history.ids[0]!r}, is in {pool.name}, whose ids look like "
            f"{pool.ids[0]!r}. Give as the pool the file that the trainer read, or {fix}."
        )
    if missing := [id for id, at in zip(history.ids, positions, strict=True) if at is None]:
        log.warning(
            f"{len(missing):,} of the log's {len(positions):,} prompts, such as {missing[0]!r}, are left out: they "
            f"are not in {pool.name}{', or it removed them' * (pool.build is not None)}."
        )
    # Where the pool has no ids of its own, the log's are the ones that the user knows.
    renamed = pool.has_ids or by == "text"
    numbers: dict[Any, int] = {}
    ids: list[Id] = []
    places: list[int | None] = []
    merged = []
    for id, at in zip(history.ids, positions, strict=True):
        merged.append(numbers.setdefault((id,) if at is None else at, len(ids)))
        if merged[-1] == len(ids):
            ids.append(pool.ids[at] if at is not None and renamed else id)
            places.append(at)
    return Joined(replace(history, ids=ids, texts={}, prompt=np.array(merged)[history.prompt]), places, by)


def _attempts(history: History, pool: JoinablePool) -> Iterator[tuple[str, list[int | None]]]:
    def by_key(keys: Iterable[Any]) -> list[int | None]:
        named = [str(key) for key in keys if key is not None]
        places = {key: at for at, key in enumerate(named)}
        # verl's index is 0 in every row that lacks one, and starts again in each file.
        return [places.get(str(id)) for id in history.ids] if len(places) == len(pool.ids) else []

    if history.has_ids:
        yield "id", by_key(pool.ids)
    if history.texts:
        yield "text", _by_text([history.texts.get(id, "") for id in history.ids], pool)
    # A build numbers its exports afresh, so the numbers in its rows are not the ones that a trainer saw.
    if not history.has_ids or pool.build:
        return
    if (history.record.get("trainer") or {}).get("name") != "trl":
        extras = (row.get("extra_info") for row in pool.rows())
        yield "extra_info.index", by_key(extra.get("index") for extra in extras if isinstance(extra, dict))
    elif history.record.get("prompts") == len(pool.ids):
        yield "row number", by_key(range(len(pool.ids)))


def _plain(text: str) -> str:
    return " ".join(text.split())


def _by_text(logged: Sequence[Content], pool: JoinablePool) -> list[int | None]:
    """A logged prompt is a pool's question inside some template, such as a chat template or an instruction.

    Holding a question is not enough, since it may be a worked example or part of a longer question. The text around
    it must also be found around another prompt's question.
    """
    texts = [_plain(as_text(content)) for content in logged]
    same: dict[str, int | None] = dict.fromkeys(texts)
    asked: dict[str, list[int]] = defaultdict(list)
    for at, row in enumerate(pool.rows()):
        if row["prompt"] and (question := _plain(question_of(row["prompt"]))):
            asked[question].append(at)
            if same.get(whole := _plain(as_text(row["prompt"])), 0) is None:
                same[whole] = at
    wrapped = [text for text, at in same.items() if at is None]
    for text, question in _unwrapped(wrapped, asked, support=min(2, len(same))):
        same[text] = _closest(asked[question], text, pool)
    return [same[text] for text in texts]


def _unwrapped(texts: list[str], asked: Mapping[str, Any], support: int) -> Iterator[tuple[str, str]]:
    """Each text with the longest question that it holds in a template which `support` texts share."""
    finder = _Finder(asked)
    seen: Counter[tuple[str, str]] = Counter()
    usual: list[tuple[str, str]] = []
    searched = []
    for text in texts:
        # Nearly every log has one template or a few, and taking those off is much quicker than a search.
        inners = (
            text[len(a) : len(text) - len(b)] for a, b in usual if text.startswith(a) and text.endswith(b)
        )
        if question := max((inner for inner in inners if inner in asked), key=len, default=None):
            yield text, question
            continue
        searched.append((text, spans := list(finder.spans(text))))
        for start, stop in spans:
            seen[template := (text[:start], text[stop:])] += 1
            if seen[template] == support and len(usual) < _USUAL_TEMPLATES:
                usual.append(template)
    for text, spans in searched:
        if found := [text[start:stop] for start, stop in spans if seen[text[:start], text[stop:]] >= support]:
            yield text, max(found, key=len)


def _closest(places: list[int], text: str, pool: JoinablePool) -> int:
    """Of the rows that ask one question, the first whose other messages fit the logged text best."""

    def fit(at: int) -> int:
        parts = [_plain(text_of(message)) for message in as_messages(pool.row(at)["prompt"])]
        return sum(len(part) if part in text else -len(part) for part in parts)

    return places[0] if len(places) == 1 else max(places, key=fit)


class _Finder:
    """Finds which of many strings a text holds, without trying each."""

    def __init__(self, strings: Mapping[str, Any]) -> None:
        self._sorted = sorted(strings)
        self._width = min([_HEAD_LENGTH, *map(len, strings)])
        self._heads = {string[: self._width] for string in strings}
        self._longest = max(map(len, strings), default=0)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """At each place where one of them starts, the longest."""
        for start in range(len(text)):
            if text[start : start + self._width] not in self._heads:
                continue
            rest = text[start : start + self._longest]
            while rest and (after := bisect_right(self._sorted, rest)):
                if rest.startswith(before := self._sorted[after - 1]):
                    yield start, start + len(before)
                    break
                rest = os.path.commonprefix([rest, before])  # noqa: RUF071
