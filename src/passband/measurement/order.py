"""The order of measuring."""

from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import numpy as np

from passband._support.arrays import Ints


def seeded_order(ids: Iterable[str], seed: int) -> Ints:
    """Positions, sorted by a hash of seed and id: the same order however the pool is arranged."""
    digests = (blake2b(f"{seed}:{name}".encode(), digest_size=8).digest() for name in ids)
    return np.argsort(np.fromiter(map(int.from_bytes, digests), np.uint64), kind="stable")


def by_domain(order: Ints, domains: Sequence[str]) -> tuple[Ints, dict[str, int]]:
    """The order with each domain's positions together, and the domains' sizes in that order."""
    sizes = dict(sorted(Counter(domains).items()))
    numbers = {name: number for number, name in enumerate(sizes)}
    return order[np.array([numbers[name] for name in domains])[order].argsort(kind="stable")], sizes
