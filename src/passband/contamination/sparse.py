"""Finding, among many sets of features, those that share most with a given one."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from heapq import nsmallest
from itertools import chain, repeat
from typing import Any

import numpy as np
from scipy.sparse import csr_array

CANDIDATES = 3
"""Most items that a row is compared with for being alike, and again for being contained in it."""

POSTINGS = 150
"""A feature that more items have is looked up only for those that have nothing rarer."""

_UNIT = 16


def incidence(sets: Sequence[Collection[Any]], columns: Mapping[Any, int]) -> Any:
    """A sparse matrix with a one wherever a set holds a feature that has a column."""
    found = np.fromiter(map(columns.get, chain.from_iterable(sets), repeat(-1)), dtype=np.int32)
    rows = np.repeat(np.arange(len(sets), dtype=np.int32), [len(features) for features in sets])
    known = found >= 0
    ones = np.ones(known.sum(), dtype=np.int32)
    return csr_array((ones, (rows[known], found[known])), shape=(len(sets), len(columns)))


class Index:
    """An inverted index of weighted features. A row's cost does not grow with the number of items."""

    def __init__(self, items: Sequence[Mapping[Hashable, float]], least: float) -> None:
        counts = Counter(chain.from_iterable(items))
        self._columns: dict[Hashable, int] = {}
        self._least = least * _UNIT**0.5
        columns, owners, weights = [], [], []
        for owner, features in enumerate(items):
            rare = [feature for feature in features if counts[feature] <= POSTINGS]
            if len(rare) < 4:
                rare = nsmallest(4, features, key=lambda feature: (counts[feature], repr(feature)))
            for feature in rare:
                columns.append(self._columns.setdefault(feature, len(self._columns)))
                owners.append(owner)
                # Whole numbers add up the same in any order.
                weights.append(1 + round(_UNIT * features[feature]))
        shape = (len(self._columns), len(items))
        self._items = csr_array((np.array(weights, dtype=np.int32), (columns, owners)), shape=shape)
        self._scales = self._items.sum(axis=0).clip(1) ** -0.5

    def search(self, rows: Sequence[Collection[Hashable]]) -> list[tuple[int, int, float]]:
        """Row, item and lead for each row's best items, and for those that it covers most of.

        An item's score is the weight shared over the root of its own. Its lead is that score over the best
        one that is no candidate, so an item that several suites hold does not hide itself.
        """
        shared = (incidence(rows, self._columns) @ self._items).tocoo()
        scores = shared.data * self._scales[shared.col]
        shares = scores * self._scales[shared.col]
        close = np.flatnonzero((scores >= self._least) | (shares >= 0.7))
        row, item, scores, shares = shared.row[close], shared.col[close], scores[close], shares[close]
        ranks, best = _ranks(row, item, scores)
        chosen = (ranks < CANDIDATES) & (scores >= 0.65 * best)
        covered = np.flatnonzero(shares >= 0.7)
        chosen[covered[_ranks(row[covered], item[covered], shares[covered])[0] < CANDIDATES]] = True
        background = np.full(len(rows), self._least)
        background[row[ranks == CANDIDATES]] = scores[ranks == CANDIDATES].clip(self._least)
        leads = scores / background[row]
        return sorted(zip(row[chosen].tolist(), item[chosen].tolist(), leads[chosen].tolist(), strict=True))


def _ranks(row: Any, item: Any, score: Any) -> tuple[Any, Any]:
    """Each pair's place among its row's, from 0, and its row's best score."""
    order = np.lexsort((item, -score, row))
    first = np.searchsorted(row[order], row[order])
    ranks, best = np.empty_like(order), np.empty_like(score)
    ranks[order], best[order] = np.arange(len(order)) - first, score[order][first]
    return ranks, best
