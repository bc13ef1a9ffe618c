"""The evidence that a row is an eval item in another language: numbers, units, and words that sound alike."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import fsum, log
from sys import intern
from typing import NamedTuple

from anyascii import anyascii
from rapidfuzz.distance import LCSseq

from passband.contamination import lexicon
from passband.contamination.corpus import prior_of, rarity
from passband.contamination.normalization import TokenCache, tokens_by_line
from passband.contamination.passages import Passage

MEASURE, SOUND = "@", "~"
"""Prefixes of the anchors that are not numbers."""

_MEANINGS = [
    (spelling, MEASURE + line.split()[0].rstrip("*"))
    for line in lexicon.MEASURES.strip().splitlines()
    for spelling in line.split()
]
_CHINESE = [(spelling, meaning) for spelling, meaning in _MEANINGS if spelling > "\u3000"]
_SPELLED: dict[str, list[str]] = {}
for _spelling, _meaning in _MEANINGS:
    _SPELLED.setdefault(_spelling, []).append(_meaning)

_THOUSANDS = re.compile(r"(?<![\d.,])(?<!\d )([1-9]\d{0,2})((?:[ .]\d{3})+)(?!\d)")
_DECIMAL_COMMA = re.compile(r"(?<![\d,(\[])(\d+),(\d{1,2})(?![\d)\]]|,\d)")
_PRICE = re.compile(r"\$ ?\d[\d.,]*+(?![$\\^+*=a-z])|\d \$")
_SOUNDS = [
    (re.compile(pattern), sound)
    for pattern, sound in [
        ("ph", "f"),
        ("dzh", "j"),
        ("c(?=[eiy])|z|ts", "s"),
        ("[cq]", "k"),
        ("x", "ks"),
        ("w", "v"),
        ("(?<=.)[aeiouyh]|[^a-z]", ""),
        ("^[aeiouy]", "a"),
        (r"(.)\1+", r"\1"),
    ]
]


def _script(token: str) -> str:
    if token in lexicon.ONLY_ENGLISH:
        return "english"
    if not token.isalpha() or (len(token) < 3 and token.isascii()):
        return ""
    return intern(unicodedata.name(token[0], "").partition(" ")[0])


_SCRIPTS = TokenCache(_script)


def language_of(lines: list[list[str]]) -> str:
    """ "english", the script of any other language, or "" for a text with too few words to tell."""
    scripts = list(map(_SCRIPTS.__getitem__, chain.from_iterable(lines)))
    english, latin, others = scripts.count("english"), scripts.count("LATIN"), scripts.count("")
    if english + latin + others < len(scripts):
        counts = Counter(script for script in scripts if script not in ("english", "LATIN", ""))
        others += counts.pop("GREEK", 0) if english else 0
        for script, count in counts.most_common(1):
            if count >= 4 and count > (english + latin) / 4:
                return script
    return "english" if english > latin / 8 else "LATIN" if latin >= max(6, others / 2) else ""


def _anchors_of_word(token: str) -> tuple[str, ...]:
    stems = (token[:size] + "*" for size in range(min(len(token), 16), 1, -1))
    meanings = _SPELLED.get(token) or next(filter(None, map(_SPELLED.get, stems)), None)
    if meanings or len(token) < 4 or token in lexicon.FUNCTION or not token.isalpha():
        return tuple(meanings or ())
    sound = anyascii(token).lower()
    for pattern, replacement in _SOUNDS:
        sound = pattern.sub(replacement, sound)
    sound = sound.removesuffix("s") if len(sound) > 3 else sound
    return (SOUND + sound[:4],) if len(sound) >= 3 else ()


_ANCHORS = TokenCache(_anchors_of_word)


class Anchors:
    """What a passage would keep in any language."""

    def __init__(self, passage: Passage, language: str) -> None:
        foreign = language != "english"
        # An English instruction may stand around a problem in another language.
        own = [
            at for at, line in enumerate(passage.tokens) if not foreign or language_of([line]) != "english"
        ]
        text = "\n".join(passage.lines[at] for at in own)
        tokens = list(chain.from_iterable(passage.tokens[at] for at in own))
        if language in ("LATIN", "CYRILLIC"):
            joined = _THOUSANDS.sub(lambda match: match[1] + re.sub(r"\D", "", match[2]), text)
            tokens = list(chain.from_iterable(tokens_by_line(_DECIMAL_COMMA.sub(r"\1.\2", joined))))
        counting = lexicon.FOREIGN_NUMBERS if foreign else lexicon.ENGLISH_NUMBERS
        self.numbers = [counting.get(t, t) for t in tokens if t[0].isdecimal() or t in counting]
        self.all = set(self.numbers).union(*map(_ANCHORS.__getitem__, tokens))
        if language == "CJK":
            self.all.update(meaning for spelling, meaning in _CHINESE if spelling in text)
        if _PRICE.search(text):
            self.all.add(MEASURE + "dollar")
        self.sentences = len(own)
        self.length = len(text) * (2.9 if language == "CJK" else 0.92 if foreign else 1)


class TranslationEvidence(NamedTuple):
    """Rarities are in nats, summed. *Stray* anchors are on one side alone."""

    shared_numbers: float
    stray_numbers: float
    stray_count: float
    """Numbers, with repeats, that are not in the longest common subsequence, over all numbers."""
    shared_measures: float
    stray_measures: float
    shared_sounds: float
    equal_gold: float
    other_gold: float
    length_gap: float
    """|ln| of the ratio of lengths."""
    sentence_gap: float


class AnchorRarities:
    """How rare each anchor is among the eval items."""

    def __init__(self, items: Sequence[Anchors]) -> None:
        self._counts = Counter(anchor for item in items for anchor in item.all)
        self._size = len(items)
        self.weights = TokenCache(self._weight)

    def compare(self, row: Anchors, item: Anchors, equal_gold: float) -> TranslationEvidence:
        shared, stray = self._nats(row.all & item.all), self._nats(row.all ^ item.all)
        in_order = LCSseq.similarity(row.numbers[:1000], item.numbers[:1000])
        return TranslationEvidence(
            shared_numbers=min(shared[0], 25),
            stray_numbers=stray[0],
            stray_count=1 - 2 * in_order / (len(row.numbers) + len(item.numbers) + 1),
            shared_measures=min(shared[1], 20),
            stray_measures=stray[1],
            # Long texts share sounds by chance.
            shared_sounds=min(shared[2], 20) * min(1, 300 / (item.length + 1)),
            equal_gold=max(equal_gold, 0),
            other_gold=equal_gold < 0,
            length_gap=abs(log((row.length + 20) / (item.length + 20))),
            sentence_gap=abs(log((row.sentences + 1) / (item.sentences + 1))),
        )

    def _nats(self, anchors: set[str]) -> list[float]:
        """Of numbers, measures and sounds."""
        kinds: list[list[float]] = [[], [], []]
        for anchor in anchors:
            kinds[(MEASURE + SOUND).find(anchor[0]) + 1].append(self.weights[anchor])
        return [fsum(kind) for kind in kinds]

    def _weight(self, anchor: str) -> float:
        prior = {MEASURE: 0.05, SOUND: 0.01}.get(anchor[0]) or prior_of(anchor)
        return rarity(max(self._counts[anchor] - 1, 0), self._size, prior)
