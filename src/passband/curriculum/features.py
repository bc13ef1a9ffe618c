"""A few numbers for each prompt, over which what is learned of some prompts carries to others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from passband._support.arrays import Floats
from passband.errors import PassbandError

DIMENSIONS = 32
_HASH_BITS = 14
_LONGEST_GRAM = 4
_READ_BYTES = 1000
_FITTED_ON = 4096
_CHUNK = 4096


def _grams(texts: Sequence[bytes]) -> Any:
    """Hashed counts of each text's runs of 1 to 4 bytes. Bytes serve any language, and formulas too."""
    codes = np.frombuffer(b"".join(text + bytes(_LONGEST_GRAM) for text in texts), np.uint8).astype(np.uint32)
    ends = np.cumsum([0] + [len(text) + _LONGEST_GRAM for text in texts])
    columns = np.empty((len(codes), _LONGEST_GRAM), np.int32)
    hashes = np.zeros_like(codes)
    for size in range(_LONGEST_GRAM):
        # The zeros between texts keep one text's runs from reaching into the next.
        following = np.concatenate([codes[size:], np.zeros(size, np.uint32)])
        hashes = (hashes + following + np.uint32(1)) * np.uint32(2654435761)
        hashes ^= hashes >> np.uint32(15)
        columns[:, size] = hashes >> np.uint32(32 - _HASH_BITS)
    ones = np.ones(columns.size, np.float32)
    return sparse.csr_array((ones, columns.ravel(), ends * _LONGEST_GRAM), shape=(len(texts), 2**_HASH_BITS))


def _main_directions(rows: Any) -> Floats:
    """The leading right singular vectors, by randomized subspace iteration (Halko et al., 2011)."""
    basis = np.random.default_rng(0).standard_normal((rows.shape[0], DIMENSIONS + 8), np.float32)
    for _ in range(3):
        basis, _ = np.linalg.qr(rows @ (rows.T @ basis))
    directions: Floats = np.linalg.svd(rows.T @ basis, full_matrices=False)[0][:, :DIMENSIONS]
    return directions


def _standardized(features: Floats) -> Floats:
    features -= features.mean(axis=0, dtype=np.float64).astype(np.float32)
    spread = features.std(axis=0, dtype=np.float64).astype(np.float32)
    features /= np.where(spread > 1e-6, spread, np.inf)
    return features


def _spread_sample(size: int) -> list[int]:
    return list(range(0, size, -(-size // _FITTED_ON)))


def from_texts(texts: Sequence[str]) -> Floats:
    """Latent semantic analysis of the texts' byte n-grams, and the logarithm of their length."""

    def read(text: str) -> bytes:
        # The question tends to come last, after a system prompt or examples that all prompts share.
        return text[-_READ_BYTES:].encode(errors="replace")[-_READ_BYTES:]

    def shares(chunk: list[bytes]) -> Any:
        counts = _grams(chunk)
        counts.data /= np.repeat(np.sqrt(np.diff(counts.indptr)), np.diff(counts.indptr))
        return counts

    sample = shares([read(texts[position]) for position in _spread_sample(len(texts))])
    sample.sum_duplicates()
    holders = np.bincount(sample.indices, minlength=sample.shape[1])
    rarity = (1 + np.log((1 + sample.shape[0]) / (1 + holders))).astype(np.float32)
    projection = np.ascontiguousarray(rarity[:, None] * _main_directions(sample @ sparse.diags_array(rarity)))
    features = np.empty((len(texts), projection.shape[1] + 1), np.float32)
    for start in range(0, len(texts), _CHUNK):
        chunk = texts[start : start + _CHUNK]
        features[start : start + _CHUNK, :-1] = shares([read(text) for text in chunk]) @ projection
        features[start : start + _CHUNK, -1] = np.log1p([len(text) for text in chunk])
    return _standardized(features)


def from_numbers(values: ArrayLike) -> Floats:
    """The user's own features, standardized. Wide ones, like embeddings, keep their main directions."""
    try:
        features = np.array(values, np.float32, ndmin=1)
    except (TypeError, ValueError):
        raise PassbandError("features must be numbers, the same count for each prompt.") from None
    if not features.size or not np.isfinite(features).all():
        raise PassbandError(
            "features is empty or holds NaN or infinity. Give finite numbers for each prompt."
        )
    features = _standardized(features.reshape(len(features), -1))
    if features.shape[1] <= 2 * DIMENSIONS:
        return features
    return _standardized(features @ _main_directions(features[_spread_sample(len(features))]))
