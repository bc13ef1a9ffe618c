"""What a group earned, from rewards of 0 to 1."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple


class Earned(NamedTuple):
    """A group's rewards in five numbers. Rollouts without a reward are not counted."""

    successes: int
    """Rollouts with the full reward."""
    rollouts: int
    partial: float = 0.0
    """The sum of the rewards between 0 and 1."""
    minority: float = 0.0
    """Rollouts without the commonest reward, up to half of all. With only 0 and 1, the rarer outcome's count."""
    inner: float = 0.0
    """The sum of r (1 - r): how much less the rewards vary than 0 and 1 with the same mean would."""

    @classmethod
    def binary(cls, successes: int, rollouts: int) -> "Earned":
        return cls(successes, rollouts, 0.0, min(successes, rollouts - successes))

    @classmethod
    def of(cls, rewards: Sequence[float | None]) -> "Earned":
        successes, rollouts = rewards.count(1), len(rewards) - rewards.count(None)
        if successes + rewards.count(0) == rollouts:
            return cls.binary(successes, rollouts)
        known = [reward for reward in rewards if reward is not None]
        minority = min(rollouts - max(Counter(known).values()), rollouts / 2)
        partial, inner = sum(each for each in known if each < 1), sum(each * (1 - each) for each in known)
        return cls(successes, rollouts, partial, minority, inner)

    @property
    def total(self) -> float:
        return self.successes + self.partial

    @property
    def mean(self) -> float:
        return self.total / self.rollouts

    @property
    def mixed(self) -> bool:
        """Whether the rewards differ. A group is silent otherwise."""
        return self.minority > 0

    @property
    def flat(self) -> bool:
        """Whether every rollout earned the same partial reward: a silent group that its mean does not reveal."""
        return self.partial > 0 and not self.minority
