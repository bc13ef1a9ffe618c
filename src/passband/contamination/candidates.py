"""Pairing rows with the few eval items that each could be a leak of."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from passband.contamination.corpus import Corpus
from passband.contamination.evidence import EvalItem, equal_gold
from passband.contamination.inverted_index import Feature, InvertedIndex, Query
from passband.contamination.passages import MASKED, Passage
from passband.contamination.translation import (
    SOUND,
    AnchorRarities,
    Anchors,
    TranslationEvidence,
    language_of,
)

MIN_RETRIEVAL_SCORE = 1.7
"""The overlap of rare terms, scaled by the item's size, below which an item is no candidate. Set by judgement."""


class Candidates:
    """Retrieval by rare terms, pairs of terms and equal golds."""

    def __init__(self, items: Sequence[Passage], corpus: Corpus) -> None:
        self.corpus = corpus
        self.targets = [EvalItem(item, corpus) for item in items]
        self._index = InvertedIndex(
            [self._features(target) for target in self.targets], least=MIN_RETRIEVAL_SCORE
        )

    def __call__(self, rows: Sequence[Passage]) -> list[tuple[int, int, float]]:
        return self._index.search([Query(row.terms, [(row.gold,)]) for row in rows])

    def _features(self, target: EvalItem) -> dict[Feature, float]:
        features: dict[Feature, float] = dict(target.stressed.items())
        for first, second in target.literal_pairs:
            features[first, second] = 0.15 * target.pair_weights[MASKED[first], MASKED[second]]
        if target.description:
            # A rewrite keeps the sense of the description, and little else.
            features.update((term, 3 * target.stressed[term]) for term in target.description.terms)
        if gold := target.passage.gold:
            features[gold,] = self.corpus.gold_weights[gold]
        return features


class Translations:
    """Retrieval of items in other languages than the row's, by their anchors."""

    def __init__(self, items: Sequence[Passage], corpus: Corpus) -> None:
        self.items = items
        self.corpus = corpus
        self.languages = [language_of(item.tokens) for item in items]
        self._spoken = set(self.languages) - {""}
        self.anchors: list[Anchors] = []
        self._indexes: dict[str, InvertedIndex] = {}

    def __call__(self, rows: Sequence[Passage]) -> Iterator[tuple[int, int, TranslationEvidence]]:
        by_language: dict[str, list[int]] = {}
        for at, row in enumerate(rows):
            by_language.setdefault(language_of(row.tokens), []).append(at)
        for language, places in by_language.items():
            if language and self._spoken - {language}:
                foreign = [(rows[at], Anchors(rows[at], language)) for at in places]
                yield from (
                    (places[row], item, echoes) for row, item, echoes in self.search(foreign, language)
                )

    def search(
        self, rows: Sequence[tuple[Passage, Anchors]], language: str
    ) -> Iterator[tuple[int, int, TranslationEvidence]]:
        # Most runs are in one language, so nothing is indexed until a row needs it.
        if not self.anchors:
            self.anchors = list(map(Anchors, self.items, self.languages))
            self.rarities = AnchorRarities(self.anchors)
        if language not in self._indexes:
            features = [
                {} if spoken in ("", language) else self._features(at, sounds="CJK" not in (spoken, language))
                for at, spoken in enumerate(self.languages)
            ]
            self._indexes[language] = InvertedIndex(features, least=1.2)
        queries = [Query(anchors.numbers, [*anchors.all, (row.gold,)]) for row, anchors in rows]
        for at, item, _ in self._indexes[language].search(queries):
            row, anchors = rows[at]
            gold = equal_gold(row, self.items[item], self.corpus)
            yield at, item, self.rarities.compare(anchors, self.anchors[item], gold)

    def _features(self, at: int, sounds: bool) -> dict[Feature, float]:
        anchors, weights = self.anchors[at], self.rarities.weights
        features: dict[Feature, float] = {a: weights[a] for a in anchors.all if a[0] != SOUND}
        if sounds:
            features.update((a, 0.3 * weights[a]) for a in anchors.all if a[0] == SOUND)
        features.update((pair, 2.0) for pair in pairwise(anchors.numbers))
        if gold := self.items[at].gold:
            features[gold,] = self.corpus.gold_weights[gold]
        return features
