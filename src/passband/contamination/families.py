"""Families of near-identical prompts: the same text but for its numbers or a few words."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from passband.contamination.corpus import sample_of
from passband.contamination.fingerprints import without_examples
from passband.contamination.normalization import TokenCache, digest
from passband.contamination.passages import Passage, Sentence, is_instruction, template_of
from passband.contamination.workers import MatchedRow, over_rows, uncollected
from passband.types import Prompt

BANDS, ROWS = 24, 3
"""Two prompts of Jaccard similarity J share a band with probability 1 - (1 - J^ROWS)^BANDS: 99.7% at 0.6."""

_HASHES = TokenCache(digest)
_MULTIPLIERS = np.array([digest(str(number)) | 1 for number in range(BANDS * ROWS)], dtype=np.uint64)


class MinHasher:
    """MinHash signatures over terms and pairs of terms, with numbers masked and shared wrappers left out."""

    @uncollected()
    def __init__(self, sample: Sequence[Prompt]) -> None:
        passages = list(sample_of(sample))
        counts = Counter(sentence for passage in passages for sentence in set(passage.sentences))
        self.wrappers = {
            sentence
            for sentence, count in counts.items()
            if count > max(2, len(passages) / 3) or is_instruction(sentence, frequent=count > 2)
        }

    @uncollected()
    def __call__(self, rows: list[MatchedRow]) -> NDArray[np.uint16]:
        templates = [self._template(Passage(without_examples(content))) for content, _ in rows]
        terms = np.fromiter(map(_HASHES.__getitem__, chain.from_iterable(templates)), dtype=np.uint64)
        starts = np.cumsum([0, *map(len, templates[:-1])])
        pairs = (np.roll(terms, 1) >> np.uint64(1)) + terms
        pairs[starts] = terms[starts]
        least = [np.minimum.reduceat(np.minimum(terms * by, pairs * by), starts) for by in _MULTIPLIERS]
        return np.array(np.column_stack(least) >> np.uint64(24), dtype=np.uint16)

    def _template(self, passage: Passage) -> Sentence:
        own = [s for s in passage.sentences if s not in self.wrappers and not is_instruction(s)]
        return template_of(tuple(chain.from_iterable(own)) or passage.terms) or (".",)


def signatures_of(prompts: Sequence[Prompt], sample: Sequence[Prompt]) -> NDArray[np.uint16]:
    return np.vstack([chunk for _, chunk in over_rows(MinHasher(sample), prompts, None)])


def families_of(signatures: NDArray[np.uint16], least: float) -> NDArray[np.int32]:
    """A label for each prompt, shared by those that a chain of similarities of at least `least` joins.

    Each prompt is compared with the first and the previous one in each of its bands' buckets, so the work is
    linear even if all share a bucket.
    """
    # The workers that make signatures start in half the time without SciPy.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(signatures)
    labels = np.arange(size, dtype=np.int32)
    for band in np.split(signatures, BANDS, axis=1):
        keys = band.astype(np.int64) @ (1 << 16 * np.arange(ROWS))
        order = keys.argsort(kind="stable")
        keys = keys[order]
        later = np.flatnonzero(keys[1:] == keys[:-1]) + 1
        first = np.searchsorted(keys, keys[later])
        far = first < later - 1
        ours, theirs = order[np.r_[later, later[far]]], order[np.r_[later - 1, first[far]]]
        apart = labels[ours] != labels[theirs]
        ours, theirs = ours[apart], theirs[apart]
        alike = (signatures[ours] == signatures[theirs]).sum(axis=1) >= least * BANDS * ROWS
        if alike.any():
            links = np.ones(alike.sum(), dtype=bool), (labels[ours[alike]], labels[theirs[alike]])
            labels = connected_components(coo_array(links, shape=(size, size)), directed=False)[1][labels]
    return labels
