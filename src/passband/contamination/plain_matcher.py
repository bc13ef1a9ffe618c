"""The plain matcher: Jaccard similarity of character 5-grams, and cosine similarity of embeddings."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from passband._support.logging import log
from passband.contamination.encoder import Embeddings
from passband.contamination.exact_matches import Copies, questions_of
from passband.contamination.inverted_index import incidence
from passband.contamination.normalization import normalized_form
from passband.contamination.pair_scores import EMBEDDING, NGRAM, Findings, PairTable, joined, table_of
from passband.contamination.workers import ChunkMapper, MatchedRow, over_rows
from passband.types import Prompt, question_of

_MAX_CELLS = 4_000_000
"""Most similarities held at once."""


class Overlaps:
    """For a chunk of rows: the copies, each row's closest item by J = |A ∩ B| / |A ∪ B|, and its question."""

    def __init__(self, items: Sequence[Prompt], suite_sizes: Sequence[int]) -> None:
        self.copies = Copies(items)
        self.suites = list(pairwise(accumulate(suite_sizes, initial=0)))
        self.questions = questions_of(items)
        self.step = max(1, _MAX_CELLS // len(items))
        grams = [_grams(question) for question in self.questions]
        self._columns = {gram: column for column, gram in enumerate(sorted(set().union(*grams)))}
        self._items = incidence(grams, self._columns).T.tocsr()
        self._sizes = np.array([len(each) for each in grams], dtype=np.float64)

    def __call__(self, rows: list[MatchedRow]) -> tuple[PairTable, list[str]]:
        questions = [question_of(content) for content, _ in rows]
        parts = [(0, self.copies(rows))]
        for start in range(0, len(rows), self.step):
            grams = [_grams(question) for question in questions[start : start + self.step]]
            shared = (incidence(grams, self._columns) @ self._items).toarray()
            sizes = np.array([len(each) for each in grams])
            parts.append((start, self.closest(shared / (sizes[:, None] + self._sizes - shared), NGRAM)))
        return joined(parts), questions

    def closest(self, similarity: NDArray[np.float64], layer: int) -> PairTable:
        """Each row's most similar item of each suite."""
        return table_of(
            (row, item, layer, score)
            for start, stop in self.suites
            for row, item in enumerate(start + similarity[:, start:stop].argmax(axis=1))
            if (score := min(float(similarity[row, item]), 1.0)) > 0 and self.questions[item].strip()
        )


def match_plainly(
    prompts: Sequence[Prompt],
    items: Sequence[Prompt],
    suite_sizes: Sequence[int],
    embeddings: Embeddings,
    mapper: ChunkMapper | None,
) -> Findings:
    overlaps = Overlaps(items, suite_sizes)
    targets = embeddings(overlaps.questions)
    readable = np.array([embeddings.can_read(question) for question in overlaps.questions])
    parts, unread = [], 0
    for first, (table, questions) in over_rows(overlaps, prompts, mapper):
        parts.append((first, table))
        for start in range(0, len(questions), overlaps.step):
            texts = questions[start : start + overlaps.step]
            read = np.array([embeddings.can_read(text) for text in texts])
            unread += int((~read).sum())
            cosines = (embeddings(texts) @ targets.T).round(3) * np.outer(read, readable)
            parts.append((first + start, overlaps.closest(cosines, EMBEDDING)))
    if unread or not readable.all():
        log.warning(
            "%s reads only the Latin script, so the embedding layer leaves out %d rows and %d eval items. "
            "Pass --encoder a multilingual model to include them.",
            embeddings.name,
            unread,
            (~readable).sum(),
        )
    return Findings(joined(parts), len(prompts) - unread)


def _grams(text: str) -> set[str]:
    form = normalized_form(text) or text
    return {form[start : start + 5] for start in range(max(1, len(form) - 4))}
