"""Light features of a prompt's text: hashed words and pairs of words, in any script."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from passband._support.arrays import Floats, Ints

Sparse: TypeAlias = Any
"""A `scipy.sparse.csr_array`."""

BITS = 16
_MOST_CHARACTERS = 1200
"""The most that is read of a text. A judgement: it holds a usual question whole, and bounds the time."""
_MIX = np.uint64(0x9E3779B97F4A7C15)
_POWERS = np.cumprod(np.full(32, _MIX))
_UNSPACED = 0x2E80
"""Scripts from here on, such as Chinese, put no spaces between words, so each character counts as one."""


def clipped(text: str) -> str:
    """Both ends of a long text, since the question may come before or after its context."""
    half = _MOST_CHARACTERS // 2
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:half]} {text[-half:]}"


@cache
def _kinds() -> Ints:
    """By code point: 0 for a space, 1 for a letter, 2 for a digit, 3 for what stands alone."""
    characters = map(chr, range(_UNSPACED))
    kinds = [0 if c.isspace() else 1 if c.isalpha() else 2 if c.isdigit() else 3 for c in characters]
    return np.array([*kinds, 3], np.uint8)


def _chunk(texts: Sequence[str]) -> Sparse:
    from scipy.sparse import csr_array

    texts = [clipped(text).lower() + " " for text in texts]
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    kinds = _kinds().take(codes, mode="clip")
    begins = kinds == 3
    begins[0] = True
    begins[1:] |= kinds[1:] != kinds[:-1]
    starts = np.flatnonzero(begins)
    offsets = np.arange(len(codes)).astype(np.uint8) - starts.astype(np.uint8).repeat(
        np.diff(starts, append=len(codes))
    )
    terms = _POWERS.take(offsets & 31)
    # A number counts by its length alone: 4,913 says as much about difficulty as 4,914.
    terms *= np.where(kinds == 2, ord("0"), codes)
    ends, spoken = np.append(starts[1:], len(codes)), np.flatnonzero(kinds[starts])
    words = np.diff(terms.cumsum()[ends - 1], prepend=np.uint64(0))[spoken]
    words ^= words >> np.uint64(29)
    per_text = np.diff(np.searchsorted(starts[spoken], np.cumsum([len(text) for text in texts])), prepend=0)
    rows = np.arange(len(texts), dtype=np.int32).repeat(per_text)
    joined = rows[1:] == rows[:-1]
    hashes = np.concatenate([words, (words[:-1] * _MIX + words[1:])[joined]]) * _MIX >> np.uint64(64 - BITS)
    keys = np.concatenate([rows, rows[1:][joined]]) << BITS | hashes.astype(np.int32)
    keys, counts = np.unique(keys, return_counts=True)
    pointers = np.searchsorted(keys >> BITS, np.arange(len(texts) + 1, dtype=np.int32)).astype(np.int32)
    return csr_array(
        (1 + np.log(counts, dtype=np.float32), keys & (2**BITS - 1), pointers), (len(texts), 2**BITS)
    )


def word_counts(texts: Iterable[str]) -> Sparse:
    """A row per text: 1 + log(count) of each hashed word, symbol and adjacent pair of them."""
    from scipy.sparse import csr_array, vstack

    remaining = iter(texts)
    chunks = [_chunk(chunk) for chunk in iter(lambda: list(islice(remaining, 256)), [])]
    return vstack(chunks, format="csr") if chunks else csr_array((0, 2**BITS), dtype=np.float32)


def rarity(counts: Sparse) -> Floats:
    """Inverse document frequency, log(texts / texts with the word); 0 for a word that is seen once."""
    seen = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.where(seen > 1, np.log((counts.shape[0] + 1) / np.maximum(seen, 1)), 0).astype(np.float32)


def weighted(counts: Sparse, weights: Floats) -> Sparse:
    """TF-IDF rows of unit length."""
    rows = counts.copy()
    rows.data *= weights[rows.indices]
    rows.eliminate_zeros()
    lengths = np.sqrt(rows.power(2).sum(axis=1))
    rows.data /= np.repeat(lengths, np.diff(rows.indptr))
    return rows


def text_features(texts: Iterable[str]) -> Sparse:
    """Sparse TF-IDF rows of unit length, with 2**16 hashed columns. The same in every process."""
    counts = word_counts(texts)
    return weighted(counts, rarity(counts))
