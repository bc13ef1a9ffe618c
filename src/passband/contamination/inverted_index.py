"""Finding, among many sets of features, those that share most with a given one."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from heapq import nsmallest
from itertools import chain, repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

MAX_CANDIDATES = 3
"""Most items that a row is compared with for being alike, and again for being contained in it. Set by judgement."""

MAX_POSTINGS = 150
"""A feature that more items have is looked up only for those that have nothing rarer. Set by judgement."""

_WEIGHT_SCALE = 16
_NO_KEY = 2**62

Feature: TypeAlias = str | tuple[str, ...]
"""A term, a pair of adjacent terms, or a gold alone in a tuple."""


class Query(NamedTuple):
    chained: Sequence[str]
    """Each is a feature, and so is each pair of neighbours."""
    others: Collection[Feature]


def incidence(sets: Sequence[Collection[Any]], columns: Mapping[Any, int]) -> Any:
    """A sparse matrix with a one wherever a set holds a feature that has a column."""
    return _matrix(*_looked_up(sets, columns), shape=(len(sets), len(columns)))


def _looked_up(rows: Sequence[Collection[Any]], numbers: Mapping[Any, int]) -> tuple[Any, Any]:
    """For each element of each row: the row, and the element's number or -1."""
    found = np.fromiter(map(numbers.get, chain.from_iterable(rows), repeat(-1)), dtype=np.int32)
    return np.repeat(np.arange(len(rows), dtype=np.int32), list(map(len, rows))), found


def _matrix(rows: Any, columns: Any, shape: tuple[int, int]) -> Any:
    known = columns >= 0
    cells = np.sort(rows[known].astype(np.int64) << 32 | columns[known])
    cells = cells[np.diff(cells, prepend=-1) != 0]
    starts = cells.searchsorted(np.arange(shape[0] + 1) << 32).astype(np.int32)
    return csr_array((np.ones(len(cells), np.int32), cells.astype(np.int32), starts), shape=shape)


class InvertedIndex:
    """An inverted index of weighted features. A row's cost does not grow with the number of items."""

    def __init__(self, items: Sequence[Mapping[Feature, float]], least: float) -> None:
        counts = Counter(chain.from_iterable(items))
        self._least = least * _WEIGHT_SCALE**0.5
        self._singles: dict[Feature, int] = {}
        keys: list[int] = []
        owners: list[int] = []
        weights: list[int] = []
        for owner, features in enumerate(items):
            rare = [feature for feature in features if counts[feature] <= MAX_POSTINGS]
            if len(rare) < 4:
                rare = nsmallest(4, features, key=lambda feature: (counts[feature], repr(feature)))
            keys += map(self._key, rare)
            owners += [owner] * len(rare)
            # Whole numbers add up the same in any order.
            weights += (1 + round(_WEIGHT_SCALE * features[feature]) for feature in rare)
        # A single feature's column is its number. Those of the pairs follow, in the order of their keys.
        self._keys = np.unique(np.array([*self._singles.values(), *keys, _NO_KEY], dtype=np.int64))
        cells = np.array([weights, self._keys.searchsorted(keys), owners], dtype=np.int32)
        self._items = csr_array((cells[0], (cells[1], cells[2])), shape=(len(self._keys), len(items)))
        self._scales = self._items.sum(axis=0).clip(1) ** -0.5
        # Nearly all pairs share too little to be close, which shows without working out their scores.
        self._floors = np.minimum(self._least / self._scales, 0.7 / self._scales**2).astype(np.int32)

    def search(self, rows: Sequence[Query]) -> list[tuple[int, int, float]]:
        """Row, item and lead for each row's best items, and for those that it covers most of.

        An item's score is the weight shared over the root of its own. Its lead is that score over the best
        one that is no candidate, so an item that several suites hold does not hide itself.
        """
        shared = self._incidence(rows) @ self._items
        places = np.flatnonzero(shared.data >= self._floors.take(shared.indices))
        row, item = shared.indptr.searchsorted(places, side="right") - 1, shared.indices[places]
        scores = shared.data[places] * self._scales[item]
        shares = scores * self._scales[item]
        close = np.flatnonzero((scores >= self._least) | (shares >= 0.7))
        row, item, scores, shares = row[close], item[close], scores[close], shares[close]
        ranks, best = _ranks(row, item, scores)
        chosen = (ranks < MAX_CANDIDATES) & (scores >= 0.65 * best)
        covered = np.flatnonzero(shares >= 0.7)
        chosen[covered[_ranks(row[covered], item[covered], shares[covered])[0] < MAX_CANDIDATES]] = True
        background = np.full(len(rows), self._least)
        background[row[ranks == MAX_CANDIDATES]] = scores[ranks == MAX_CANDIDATES].clip(self._least)
        leads = scores / background[row]
        return sorted(zip(row[chosen].tolist(), item[chosen].tolist(), leads[chosen].tolist(), strict=True))

    def _key(self, feature: Feature) -> int:
        if isinstance(feature, tuple) and len(feature) == 2:
            return (self._key(feature[0]) + 1) << 32 | self._key(feature[1])
        return self._singles.setdefault(feature, len(self._singles))

    def _incidence(self, queries: Sequence[Query]) -> Any:
        rows, terms = _looked_up([query.chained for query in queries], self._singles)
        adjacent = np.flatnonzero((rows[:-1] == rows[1:]) & (terms[:-1] >= 0) & (terms[1:] >= 0))
        keys = (terms[adjacent].astype(np.int64) + 1) << 32 | terms[adjacent + 1]
        order = keys.argsort()  # sorted keys are found several times faster
        pairs = self._keys.searchsorted(keys[order])
        pairs[self._keys[pairs] != keys[order]] = -1
        other_rows, others = _looked_up([query.others for query in queries], self._singles)
        shape = len(queries), len(self._keys)
        return _matrix(np.r_[rows, rows[adjacent[order]], other_rows], np.r_[terms, pairs, others], shape)


def _ranks(row: Any, item: Any, score: Any) -> tuple[Any, Any]:
    """Each pair's place among its row's, from 0, and its row's best score."""
    order = np.lexsort((item, -score, row))
    first = np.searchsorted(row[order], row[order])
    ranks, best = np.empty_like(order), np.empty_like(score)
    ranks[order], best[order] = np.arange(len(order)) - first, score[order][first]
    return ranks, best
