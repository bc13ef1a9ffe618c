"""The order of measuring."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from passband._support.arrays import Ints


def seeded_order(ids: Iterable[str], seed: int) -> Ints:
    """Positions, sorted by a hash of seed and id: the same order however the pool is arranged."""
    digests = (blake2b(f"{seed}:{name}".encode(), digest_size=8).digest() for name in ids)
    return np.argsort(np.fromiter(map(int.from_bytes, digests), np.uint64), kind="stable")
