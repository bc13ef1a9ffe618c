"""A seed for every sample."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from passband.errors import PassbandError

_BASE_SEEDS = 2**30
_LEAST_SEEDS_EACH = 64
"""Seeds set aside for each prompt, so that usual changes in `most` move no base and stored rollouts still serve."""


def base_seeds(keys: Iterable[bytes], seed: int, most: int) -> NDArray[np.int64]:
    """Sample i of a prompt is drawn with its base + i, which is how servers number the choices of a request.

    A base is a hash of the prompt's key and the build's seed, moved up where another prompt's `most` samples
    would reach it. So no two samples share a seed, and all seeds fit in 31 bits.
    """
    salt = str(seed).encode()
    digests = b"".join(hashlib.sha256(key + salt).digest()[:4] for key in keys)
    hashed = np.frombuffer(digests, "<u4").astype(np.int64) % _BASE_SEEDS
    span = max(most, _LEAST_SEEDS_EACH)
    if len(hashed) * span > _BASE_SEEDS:
        raise PassbandError(
            f"{len(hashed):,} prompts with up to {most} rollouts each are too many. Split the pool."
        )
    order = np.argsort(hashed, kind="stable")
    steps = np.arange(len(hashed)) * span
    hashed[order] = np.maximum.accumulate(hashed[order] - steps) + steps
    return hashed
