"""A few numbers for each prompt, so that duplicates are found by sorting and not by comparing all pairs."""

import re
from collections.abc import Iterable
from itertools import chain, dropwhile

import numpy as np
from numpy.typing import NDArray

from passband.contamination import lexicon
from passband.contamination.choices import with_sorted_options
from passband.contamination.corpus import Corpus
from passband.contamination.normalization import TokenCache, digest, exact_form
from passband.contamination.passages import (
    IS_NUMBER,
    NUMBER,
    Sentence,
    is_instruction,
    passage_of,
    template_of,
)
from passband.contamination.workers import MatchedRow, uncollected
from passband.types import Content, as_text

FINGERPRINT = np.dtype(
    [("copy", "u8"), ("core", "u8"), ("givens", "u8"), ("rarest", "u8"), ("words", "u8", 4)]
)
"""`copy` hashes what is asked, and `core` the same without case or shared sentences. `givens` hashes the gold
and the numbers, or is 0 if the gold says little. `rarest` is a MinHash, and `words` a Bloom filter, of the rare words.
"""

_RARE_TERM_NATS = 3.0
"""The rarity above which a term can key a prompt. Set by judgement."""
_EXAMPLE = re.compile(r"^\W{0,4}(?:problem|question|q|问题)\W{0,3}[:：]", re.IGNORECASE | re.MULTILINE)
_WORKED = re.compile(r"^\W{0,4}(?:answer|solution|a|答案)\W{0,3}[:：]\s*\S", re.IGNORECASE | re.MULTILINE)
_SYMBOL = re.compile(
    r"""
    (?<![A-Za-z\\])
    (?: [A-Za-z][a-z]*[A-Z][A-Za-z]*     # a capital inside a word
      | [A-Z][a-z](?![A-Za-z])           # an element or a genotype
      | (?<=[^\n])[A-Z](?![A-Za-z])      # a lone capital that starts no sentence
    )
    """,
    re.VERBOSE,
)


def without_examples(content: Content) -> str:
    """The text, less the worked examples that stand before its last problem, and less its labels."""
    text = as_text(content)
    if ":" not in text and "：" not in text:
        return text
    starts = [label.start() for label in _EXAMPLE.finditer(text)]
    if len(starts) > 1 and _WORKED.search(text, starts[-2], starts[-1]):
        text = text[: starts[0]] + text[starts[-1] :]
    return _EXAMPLE.sub("", text).rstrip().removesuffix("\nA:") if starts else text


class SentenceRoles:
    """A prompt's sentences, sorted by their role."""

    def __init__(self, content: Content, gold: str, corpus: Corpus) -> None:
        self.passage = passage = passage_of(*with_sorted_options(without_examples(content), gold))
        sentences, frames = passage.sentences, corpus.frames
        self.asked = [at for at, s in enumerate(sentences) if not is_instruction(s, frequent=s in frames)]
        self.shared = [at for at in self.asked if sentences[at] in frames and _could_wrap(sentences[at])]
        self.own = (self.shared and sorted(set(self.asked).difference(self.shared))) or self.asked

    def wording(self, places: Iterable[int]) -> str:
        """The normalized form, with one word for all the ways to say "find"."""
        words: list[str] = []
        for at in places:
            words += dropwhile(lexicon.FILLER.__contains__, self.passage.tokens[at])
        if not lexicon.FIND.isdisjoint(words):
            words = ["find" if word in lexicon.FIND else word for word in words]
        return " ".join(words)

    def symbols(self, places: Iterable[int]) -> list[str] | None:
        """The words whose case says something, such as `Aa`, `CO` and `mW`. None for a text all in one case."""
        text = "\n".join(self.passage.lines[at].lstrip(" \t\"'(*#>") for at in places)
        if text.islower() or text.isupper():
            return None
        return [word for word in _SYMBOL.findall(text) if not _is_plain_word(word)]

    def own_terms(self) -> set[str]:
        sentences = self.passage.sentences
        if len(self.own) == len(sentences):
            return self.passage.vocabulary
        return set().union(*map(sentences.__getitem__, self.own))


def _is_plain_word(word: str) -> bool:
    """Whether capitals only start a word, as in "If", or stress it, as in "NOT"."""
    is_common = word.lower() in lexicon.FUNCTION or word.lower() in lexicon.NEGATIONS
    if word.isupper() and len(word) != 2:
        return len(word) > 4 or (len(word) > 2 and is_common)
    return word.istitle() and is_common


def _could_wrap(sentence: Sentence) -> bool:
    """A short sentence with a number is a fact of the problem, however many prompts state it."""
    return len(sentence) >= 10 or NUMBER not in template_of(sentence)


class Fingerprints:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._rare = TokenCache(self._hash_if_rare)

    @uncollected()
    def __call__(self, rows: list[MatchedRow]) -> NDArray[np.void]:
        keys = [(as_text(content), gold) for content, gold in rows]
        places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        parts = [SentenceRoles(text, gold, self.corpus) for text, gold in places]
        terms = [each.own_terms() for each in parts]
        prints = np.zeros(len(parts), FINGERPRINT)
        # A prompt of instructions or punctuation alone is a copy only of the very same text.
        wordings = [
            each.wording(each.asked) or exact_form(text)
            for each, (text, _) in zip(parts, places, strict=True)
        ]
        prints["copy"] = [
            digest(f"{wording}\n{each.symbols(each.asked) or []}")
            for each, wording in zip(parts, wordings, strict=True)
        ]
        prints["core"] = [
            digest((each.shared and each.wording(each.own)) or wording)
            for each, wording in zip(parts, wordings, strict=True)
        ]
        prints["givens"] = list(map(self._givens, parts, terms))

        hashes = np.fromiter(map(self._rare.__getitem__, chain.from_iterable(terms)), np.uint64)
        owners = np.repeat(np.arange(len(terms)), list(map(len, terms)))[hashes != 0]
        hashes = hashes[hashes != 0]
        prints["rarest"][owners] = hashes
        np.minimum.at(prints["rarest"], owners, hashes)
        np.bitwise_or.at(prints["words"], (owners, hashes & 3), 1 << (hashes >> 2 & 63))
        return prints[[places[key] for key in keys]]

    def _givens(self, parts: SentenceRoles, terms: set[str]) -> int:
        gold = parts.passage.gold
        if not gold or self.corpus.gold_weights[gold] <= 2:
            return 0
        return digest(f"{gold}\n{sorted(filter(IS_NUMBER.__getitem__, terms))}")

    def _hash_if_rare(self, term: str) -> int:
        return digest(term) if not IS_NUMBER[term] and self.corpus.weights[term] > _RARE_TERM_NATS else 0
