"""Drawing a seeded, stratified random sample."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice


def frame_of(ids: Iterable[str]) -> str:
    """A hash of a set of ids."""
    return hashlib.sha256("\0".join(sorted(ids)).encode()).hexdigest()[:32]


def sample_order(strata: Mapping[str, str], salt: str, length: int) -> list[str]:
    """The first ids of a random order in which every prefix is a stratified sample. `strata` is by id.

    A stratum is shuffled by a hash of the salt and each id. Its k-th member (from 0) is taken at time k / N_h,
    so every stratum appears at the start, and then in proportion to its size N_h.
    """
    members = defaultdict(list)
    for id, stratum in strata.items():
        members[stratum].append((hashlib.sha256(f"{salt}\0{id}".encode()).digest(), id))
    timed = [
        [(k / len(listed), digest, id) for k, (digest, id) in enumerate(heapq.nsmallest(length, listed))]
        for listed in members.values()
    ]
    return [id for _, _, id in islice(heapq.merge(*timed), length)]
