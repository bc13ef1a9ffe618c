"""Scores of rows against eval items, before any threshold."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

EXACT, NORMALIZED, NGRAM, EMBEDDING = range(4)
"""Places in `LAYERS`."""

FINDING = np.dtype([("row", "<i8"), ("item", "<i4"), ("layer", "i1"), ("score", "<f8")])
"""`item` counts through all the suites."""

PairTable: TypeAlias = NDArray[np.void]


class Findings(NamedTuple):
    table: PairTable
    embedded: int
    """Rows whose score drew on the encoder."""


def table_of(findings: Iterable[tuple[int, int, int, float]]) -> PairTable:
    return np.array(list(findings), dtype=FINDING)


def joined(parts: Iterable[tuple[int, PairTable]]) -> PairTable:
    """One table from those of chunks, each with its first row's position."""
    tables = [table_of([])]
    for start, table in parts:
        tables.append(table.copy())
        tables[-1]["row"] += start
    return np.concatenate(tables)
