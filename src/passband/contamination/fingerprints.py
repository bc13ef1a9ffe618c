"""A few numbers for each prompt, so that duplicates are found by sorting and not by comparing all pairs."""

import re
from collections.abc import Iterable
from itertools import chain, dropwhile

import numpy as np
from numpy.typing import NDArray

from passband.contamination import lexicon
from passband.contamination.choices import with_sorted_options
from passband.contamination.corpus import Corpus
from passband.contamination.passages import NUMBER, Passage, Sentence, is_instruction, template_of
from passband.contamination.text import Memo, digest, exact_form
from passband.contamination.workers import Row, uncollected
from passband.types import Content, as_text

FINGERPRINT = np.dtype(
    [("copy", "u8"), ("core", "u8"), ("givens", "u8"), ("rarest", "u8"), ("words", "u8", 4)]
)
"""`copy` hashes what is asked, and `core` the same without shared sentences. `givens` hashes the gold and the
numbers, or is 0 if the gold says little. `rarest` is a MinHash, and `words` a Bloom filter, of the rare words.
"""

_RARE = 3.0
_EXAMPLE = re.compile(r"^\W{0,4}(?:problem|question|q|问题)\W{0,3}[:：]", re.IGNORECASE | re.MULTILINE)
_WORKED = re.compile(r"^\W{0,4}(?:answer|solution|a|答案)\W{0,3}[:：]\s*\S", re.IGNORECASE | re.MULTILINE)
_HASHES = Memo(digest)


def without_examples(content: Content) -> str:
    """The text, less the worked examples that stand before its last problem, and less its labels."""
    text = as_text(content)
    starts = [label.start() for label in _EXAMPLE.finditer(text)]
    if len(starts) > 1 and _WORKED.search(text, starts[-2], starts[-1]):
        text = text[: starts[0]] + text[starts[-1] :]
    return _EXAMPLE.sub("", text).rstrip().removesuffix("\nA:") if starts else text


class Parts:
    """A prompt's sentences, sorted by their role."""

    def __init__(self, content: Content, gold: str, corpus: Corpus) -> None:
        self.passage = passage = Passage(*with_sorted_options(without_examples(content), gold))
        sentences, frames = passage.sentences, corpus.frames
        self.asked = [at for at, s in enumerate(sentences) if not is_instruction(s, frequent=s in frames)]
        self.shared = [at for at in self.asked if sentences[at] in frames and _could_wrap(sentences[at])]
        self.own = sorted(set(self.asked).difference(self.shared)) or self.asked

    def wording(self, places: Iterable[int]) -> str:
        """The normalized form, with one word for all the ways to say "find"."""
        return " ".join(
            chain.from_iterable(map(_without_filler, map(self.passage.tokens.__getitem__, places)))
        )

    def terms(self, places: Iterable[int]) -> list[str]:
        return list(chain.from_iterable(map(self.passage.sentences.__getitem__, places)))


def _could_wrap(sentence: Sentence) -> bool:
    """A short sentence with a number is a fact of the problem, however many prompts state it."""
    return len(sentence) >= 10 or NUMBER not in template_of(sentence)


def _without_filler(tokens: list[str]) -> list[str]:
    if lexicon.FILLER.isdisjoint(tokens):
        return tokens
    rest = list(dropwhile(lexicon.FILLER.__contains__, tokens))
    return ["find" if token in lexicon.FIND else token for token in rest]


class Fingerprints:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus

    @uncollected()
    def __call__(self, rows: list[Row]) -> NDArray[np.void]:
        keys = [(as_text(content), isinstance(content, str), gold) for content, gold in rows]
        known = {key: self._of(*row) for key, row in dict(zip(keys, rows, strict=True)).items()}
        return np.array([known[key] for key in keys], dtype=FINGERPRINT)

    def _of(self, content: Content, gold: str) -> tuple[int, int, int, int, list[int]]:
        parts, weights = Parts(content, gold, self.corpus), self.corpus.weights
        # A prompt of instructions or punctuation alone is a copy only of the very same text.
        copy = digest(parts.wording(parts.asked) or exact_form(as_text(content)))
        core = parts.wording(parts.own) if parts.shared else ""
        terms = parts.terms(parts.own)
        numbers = sorted({term for term in terms if term[0].isdecimal()})
        gold = parts.passage.gold
        givens = digest(f"{gold}\n{numbers}") if gold and self.corpus.gold_weight(gold) > 2 else 0
        rare = [_HASHES[term] for term in set(terms).difference(numbers) if weights[term] > _RARE]
        words = [0, 0, 0, 0]
        for value in rare:
            words[value & 3] |= 1 << (value >> 2 & 63)
        return copy, digest(core) if core else copy, givens, min(rare, default=0), words
