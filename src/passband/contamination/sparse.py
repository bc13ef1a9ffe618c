"""Sets of features as rows of a sparse matrix."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np
from scipy.sparse import csr_array


def incidence(sets: Sequence[Collection[str]], columns: Mapping[str, int]) -> Any:
    """A one wherever a set holds a feature that has a column."""
    found = np.fromiter(map(columns.get, chain.from_iterable(sets), repeat(-1)), dtype=np.int32)
    rows = np.repeat(np.arange(len(sets), dtype=np.int32), [len(features) for features in sets])
    known = found >= 0
    ones = np.ones(known.sum(), dtype=np.int32)
    return csr_array((ones, (rows[known], found[known])), shape=(len(sets), len(columns)))
