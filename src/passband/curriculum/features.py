"""A few numbers for each prompt, over which what is learned of some prompts carries to others."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from passband._support.arrays import Floats
from passband.errors import PassbandError
from passband.statistics.text_features import Sparse, rarity, weighted, word_counts

DIMENSIONS = 32
"""Directions kept of wide features. A judgement: every draw fits a regression on them."""
_FITTED_PROMPTS = 4096
"""The directions come from an evenly spaced sample of this size, so their cost does not grow with the pool."""
_CHUNK = 4096


def _main_directions(rows: Sparse) -> Floats:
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
    return list(range(0, size, -(-size // _FITTED_PROMPTS)))


def from_texts(texts: Sequence[str]) -> Floats:
    """Latent semantic analysis (the main directions of the TF-IDF rows), and the logarithm of the length."""
    sample = word_counts(texts[position] for position in _spread_sample(len(texts)))
    weights = rarity(sample)
    projection = np.ascontiguousarray(_main_directions(weighted(sample, weights)))
    features = np.empty((len(texts), projection.shape[1] + 1), np.float32)
    for start in range(0, len(texts), _CHUNK):
        chunk = texts[start : start + _CHUNK]
        features[start : start + _CHUNK, :-1] = weighted(word_counts(chunk), weights) @ projection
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
