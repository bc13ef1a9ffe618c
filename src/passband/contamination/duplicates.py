"""Prompts that a pool, or several pools, hold more than once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache as remembered
from functools import cached_property, lru_cache, partial
from re import fullmatch
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from passband.contamination import cache
from passband.contamination.choices import with_sorted_options
from passband.contamination.corpus import Corpus, sample_of
from passband.contamination.duplicate_score import duplicate_score
from passband.contamination.fingerprints import Fingerprints, SentenceRoles, without_examples
from passband.contamination.normalization import exact_form
from passband.contamination.passages import gold_key
from passband.contamination.workers import ChunkMapper, mapper_for, over_rows
from passband.text.messages import context_of
from passband.types import Prompt, Removal

T = TypeVar("T")
R = TypeVar("R")

SameGold: TypeAlias = Callable[[Prompt, Prompt], bool]
State: TypeAlias = Callable[[Prompt], str]
"""What, beside its messages, tells one task from another."""

MAX_NEIGHBOURS = 6
"""Rows that each is compared with among those with its gold and numbers. It bounds the work per row. Set by
judgement."""

_SET_BITS = np.array([byte.bit_count() for byte in range(256)], np.uint8)
_MEMBER = np.dtype([("row", "<i8"), ("group", "<i8"), ("score", "<f8")])


def find_duplicates(prompts: Sequence[Prompt], same_gold: SameGold | None = None) -> dict[int, Removal]:
    """By position: every copy of a prompt but the first, and all its copies if their golds disagree.

    Golds agree if they differ only in formatting, are equal numbers, or `same_gold` says so.
    """
    return Duplicates(prompts).removed(same_gold)


class Duplicates:
    """The groups of rows that are one prompt. Rows that differ in their `state` are different tasks."""

    def __init__(
        self,
        prompts: Sequence[Prompt],
        mapper: ChunkMapper | None = None,
        state: State | None = None,
    ) -> None:
        self.prompts, self._state = prompts, state
        self._mapper = mapper or mapper_for(prompts)
        self._key = cache.key_of(["duplicates"], prompts)
        self._stored = cache.results().get([self._key]).get(self._key) if len(prompts) > 1 else b""
        self._prints: list[NDArray[np.void]] = []

    def alongside(self, function: Callable[[T], R], chunks: Iterable[T], /) -> Iterator[R]:
        """A `ChunkMapper` for another stage's pass over these prompts. `search` then needs no pass of its own."""
        if self._stored is not None:
            yield from self._mapper(function, chunks)
            return
        prints = []
        for result, chunk in self._mapper(partial(_both, function, self._fingerprints), chunks):
            prints.append(chunk)
            yield result
        self._prints = prints

    def search(self) -> NDArray[np.void]:
        """The rows that have a duplicate, by group and position, each with its score against an earlier one."""
        if self._stored is None:
            prints = np.concatenate(
                self._prints
                or [chunk for _, chunk in over_rows(self._fingerprints, self.prompts, self._mapper)]
            )
            self._prints = []
            self._stored = _members(self.prompts, prints, self._fingerprints.corpus).tobytes()
            cache.results().put({self._key: self._stored})
        return np.frombuffer(self._stored, _MEMBER)

    @cached_property
    def _fingerprints(self) -> Fingerprints:
        return Fingerprints(Corpus(sample_of(self.prompts)))

    def removed(self, same_gold: SameGold | None = None, gone: Collection[int] = ()) -> dict[int, Removal]:
        """What to set aside among the rows that are not `gone` already."""
        members = self.search()
        members = members[~np.isin(members["row"], list(gone))]
        removed: dict[int, Removal] = {}
        for group in np.split(members, np.flatnonzero(np.diff(members["group"])) + 1):
            for alike in self._by_context(group) if len(group) > 1 else ():
                removed.update(self._settle(list(alike), list(alike.values()), same_gold))
        return dict(sorted(removed.items()))

    def _by_context(self, group: NDArray[np.void]) -> list[dict[int, float]]:
        """Rows with the same words are one prompt only with the same tools and images. Gives their scores, by row."""
        found: dict[str, dict[int, float]] = defaultdict(dict)
        for row, score in zip(group["row"].tolist(), group["score"].tolist(), strict=True):
            prompt = self.prompts[row]
            found[context_of(prompt.prompt, prompt.tools) + (self._state(prompt) if self._state else "")][
                row
            ] = score
        return [alike for alike in found.values() if len(alike) > 1]

    def _settle(
        self, rows: list[int], scores: list[float], same_gold: SameGold | None
    ) -> Iterator[tuple[int, Removal]]:
        # The first row with a gold is kept, so a pool that is added later changes nothing.
        keep = next((row for row in rows if self.prompts[row].gold.strip()), rows[0])
        kept = self.prompts[keep]
        model = _relettered(kept)
        agreeing: dict[str, bool] = {}
        odd = None
        for other in map(self.prompts.__getitem__, rows):
            alike = _relettered(other)
            if alike.gold not in agreeing:
                agreeing[alike.gold] = _agree(model, alike, same_gold)
            if not agreeing[alike.gold]:
                odd = other
                break

        @remembered
        def removal(score: float, differs: bool) -> Removal:
            other = kept if odd is None or differs else odd
            match = {"id": other.id, "pool": other.source, "score": score}
            if odd is None:
                return Removal("duplicate", f"repeats {kept.id}", match)
            detail = f"copies of this prompt have different golds: see {kept.id} and {odd.id}"
            return Removal("conflicting_gold", detail, match | {"gold": other.gold})

        for row, score in zip(rows, scores, strict=True):
            if odd is not None:
                yield row, removal(score, not agreeing.get(_relettered(self.prompts[row]).gold, False))
            elif row != keep:
                yield row, removal(score, False)


def _relettered(prompt: Prompt) -> Prompt:
    """With the letter that its gold would have if its options were sorted."""
    if len(prompt.gold) > 3 or prompt.gold.isdecimal():
        return prompt
    return replace(prompt, gold=with_sorted_options(without_examples(prompt.prompt), prompt.gold)[1])


def _agree(first: Prompt, second: Prompt, same_gold: SameGold | None) -> bool:
    # A program's gold is its tests, and two sets of tests can both be right.
    if not second.gold.strip() or first.gold == second.gold or first.verifier == second.verifier == "code":
        return True
    return gold_value(first.gold) == gold_value(second.gold) or (
        same_gold is not None and same_gold(first, second)
    )


def gold_value(gold: str) -> Fraction | str:
    """Equal for golds that differ only in formatting, or are the same number."""
    key = gold_key(gold) or exact_form(gold)
    plain = fullmatch(r"(- )?(\d{1,50}\.\d{1,50}|\d{1,50}( / [1-9]\d{0,50})?)", key)
    return Fraction(key.replace(" ", "")) if plain else key


def _both(first: Callable[[T], R], second: Callable[[Any], Any], chunk: T) -> tuple[R, Any]:
    return first(chunk), second(chunk)


def _members(prompts: Sequence[Prompt], prints: NDArray[np.void], corpus: Corpus) -> NDArray[np.void]:
    _, firsts, copy_of = np.unique(prints["copy"], return_index=True, return_inverse=True)

    @lru_cache(maxsize=1024)
    def parts(row: int) -> SentenceRoles:
        prompt = prompts[row]
        return SentenceRoles(prompt.prompt, prompt.gold, corpus)

    roots, scores = np.arange(len(prints)), np.ones(len(prints))
    for later, earlier in _suspects(prints, np.sort(firsts)):
        # Comparing with the group's first row keeps a chain of small changes from becoming one group.
        root = int(roots[earlier])
        if roots[later] == later and (score := duplicate_score(parts(root), parts(later), corpus)):
            roots[later], scores[later] = root, score
    members = np.empty(len(prints), _MEMBER)
    members["row"], members["group"] = np.arange(len(prints)), roots[firsts[copy_of]]
    members["score"] = scores[firsts[copy_of]]
    members = members[np.bincount(members["group"])[members["group"]] > 1]
    grouped: NDArray[np.void] = members[members["group"].argsort(kind="stable")]
    return grouped


def _suspects(prints: Any, rows: NDArray[np.intp]) -> list[list[int]]:
    """Sorted pairs of a later and an earlier row: with one core, or with the same givens and like words."""
    pairs = [np.zeros((0, 2), np.intp)]
    by_core = rows[prints["core"][rows].argsort(kind="stable")]
    cores = prints["core"][by_core]
    for step in (1, 2):
        pairs.append(np.column_stack([by_core[step:], by_core[:-step]])[cores[step:] == cores[:-step]])

    rows = rows[prints["givens"][rows] != 0]
    rows = rows[np.lexsort((prints["rarest"][rows], prints["givens"][rows]))]
    givens = prints["givens"][rows]
    for step in range(1, MAX_NEIGHBOURS + 1):
        near = np.column_stack([rows[step:], rows[:-step]])[givens[step:] == givens[:-step]]
        ours, theirs = prints["words"][near[:, 0]], prints["words"][near[:, 1]]
        both, either = (
            _SET_BITS[words.view(np.uint8)].sum(axis=1, dtype=np.int64)
            for words in (ours & theirs, ours | theirs)
        )
        pairs.append(near[(both >= 3) & (4 * both >= either)])
    found: list[list[int]] = np.unique(np.sort(np.concatenate(pairs))[:, ::-1], axis=0).tolist()
    return found
