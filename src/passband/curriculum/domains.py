"""Holding each domain's share of every batch."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from passband._support.arrays import Floats
from passband.curriculum.earned import Earned

_LAST_RESORT = 1e-12
"""The weight of a domain with no share, so that it fills a batch only when no other can."""


@dataclass
class DomainProgress:
    """One domain's part in a run. Every field is a JSON value, and is saved as it is."""

    owed: float = 0.0
    """The places that its share has earned and it has not had yet. Between about -1 and 1."""
    drawn: int = 0
    groups: int = 0
    silent: int = 0
    rollouts: int = 0
    reward: float = 0.0
    in_use: int = 0
    supply: float = 0.0
    short: bool = False
    """Whether a warning stands."""

    def observed(self, earned: Earned) -> None:
        self.groups += 1
        self.silent += not earned.mixed
        self.rollouts += earned.rollouts
        self.reward += earned.total


class Domains:
    """The domains of a pool whose prompts are sorted by domain. A pool without any is one domain."""

    def __init__(self, sizes: Mapping[str, int], shares: Mapping[str, float]) -> None:
        self.names, self.sizes = list(sizes), np.array(list(sizes.values()))
        self.shares = np.array([shares[name] for name in sizes])
        ends = list(accumulate(sizes.values()))
        self.spans = [slice(end - size, end) for end, size in zip(ends, sizes.values(), strict=True)]
        self.of = np.repeat(np.arange(len(sizes), dtype=np.int32), self.sizes)
        """The domain at each position."""
        self.progress = self.restored({})

    def __len__(self) -> int:
        return len(self.names)

    def allot(self, count: int, instead: Sequence[float] | None = None) -> list[int]:
        """The domain of each place in a batch, by smooth weighted round robin.

        Each place adds every domain's share to what it is owed, and goes to the one that is owed most. So any run of
        places holds the mix to about one prompt, and remainders carry to the next batch. A draw by other weights
        (`instead`) leaves the remainders alone.
        """
        if len(self) == 1:
            return [0] * count
        shares = _capped(self.shares if instead is None else np.array(instead, float), self.sizes / count)
        owed = np.array([each.owed if instead is None else 0.0 for each in self.progress])
        room, places = self.sizes.copy(), []
        for _ in range(count):
            owed += shares
            places.append(domain := int(np.where(room > 0, owed, -np.inf).argmax()))
            owed[domain] -= 1
            room[domain] -= 1
        if instead is None:
            for each, remainder in zip(self.progress, owed.round(9).tolist(), strict=True):
                each.owed = remainder
        return places

    def metrics(self) -> dict[str, dict[str, float]]:
        drawn = max(sum(each.drawn for each in self.progress), 1)
        return {
            name: {
                "share": each.drawn / drawn,
                "rollouts": each.rollouts,
                "solved_so_far": each.reward / max(each.rollouts, 1),
                "silent_so_far": each.silent / max(each.groups, 1),
                "in_use": each.in_use,
                "supply": each.supply,
            }
            for name, each in zip(self.names, self.progress, strict=True)
        }

    def save(self) -> dict[str, Any]:
        return {name: asdict(each) for name, each in zip(self.names, self.progress, strict=True)}

    def restored(self, saved: Mapping[str, Any]) -> list[DomainProgress]:
        """Domains are matched by name. Until its first draw, all of a new one counts as supply."""
        return [
            DomainProgress(**saved[name]) if name in saved else DomainProgress(in_use=size, supply=size)
            for name, size in zip(self.names, self.sizes.tolist(), strict=True)
        ]


def _capped(weights: Floats, caps: Floats) -> Floats:
    """Shares in proportion to the weights, except that none is above its cap. The caps must sum to 1 or more."""
    weights = np.maximum(weights, _LAST_RESORT)
    full = np.zeros(len(weights), bool)
    while not full.all():
        shares: Floats = np.where(full, caps, weights * (1 - caps[full].sum()) / weights[~full].sum())
        if not (shares > caps).any():
            return shares
        full |= shares > caps
    return caps
