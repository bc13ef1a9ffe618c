"""Telling how well each rollout did from the rewards of a trainer or of its log."""

from collections.abc import Collection, Sequence
from typing import Any

from pydantic import Field

from passband.curriculum.earned import Earned
from passband.errors import PassbandError
from passband.recipe import Settings

VERIFIERS = ("trl_reward", "accuracy_reward", "reasoning_accuracy_reward", "acc", "solved")
"""passband's, TRL's and verl's names for a reward that says whether an answer is right."""
_ROUNDING = 1e-6
"""Trainers keep rewards in 32 bits, where 0.9 is a little less than 0.9."""


class ShapedRewards(PassbandError):
    """The log has rewards other than -1 and those from 0 to 1, and nothing says which of them mean solved."""


class Solved(Settings):
    """How a trainer's rewards, or a log's, say how well a rollout did."""

    solved_by: str | None = Field(None, min_length=1)
    """The reward or column that says whether a rollout is solved, where the log has several."""
    solved_at: float | None = None
    """The least reward of a solved rollout. Default: rewards from 0 to 1 count as they are, and -1 as 0."""

    def column(self, rewards: Sequence[str], others: Sequence[str] = ()) -> str:
        """Which of a log's rewards to read. Its `others` are read only when named."""
        if self.solved_by:
            found = [name for name in rewards if name == self.solved_by]
            found = found or [name for name in others if name == self.solved_by]
        else:
            found = [name for name in rewards if name in VERIFIERS or len(rewards) == 1]
        if len(found) != 1:
            cause = (
                f"there is no {self.solved_by!r}" if self.solved_by else "no one reward plainly means solved"
            )
            names = ", ".join(dict.fromkeys((*rewards, *others))) or "none"
            raise PassbandError(f"{cause}. Name the reward that does with --solved-by. The log has: {names}.")
        return found[0]

    def credit(self, rewards: Sequence[Any]) -> list[float | None]:
        """Each reward as a number from 0 to 1, or None where it is missing."""
        return [self._credit(reward) if is_known(reward) else None for reward in rewards]

    def count(self, rewards: Sequence[Any]) -> Earned:
        if self.solved_at is None and (ones := rewards.count(1)) + rewards.count(0) == len(rewards):
            return Earned.binary(ones, len(rewards))
        return Earned.of(self.credit(rewards))

    def _credit(self, reward: Any) -> float:
        if not isinstance(reward, int | float):
            raise PassbandError(f"a reward must be a number, not {reward!r:.40}. Correct or remove it.")
        if self.solved_at is not None:
            return float(reward >= self.solved_at - _ROUNDING * abs(self.solved_at))
        if reward != -1 and not 0 <= reward <= 1:
            raise ShapedRewards(
                f"a reward of {reward:g} is not from 0 to 1, so it does not say how well its rollout did. Give the "
                "least reward of a solved rollout with --solved-at, or name a reward from 0 to 1 with --solved-by."
            )
        return max(float(reward), 0.0)


class Unjudged(Solved):
    """For a reader that needs only to know which prompts were drawn. Any reward will do, and none counts as solved."""

    def column(self, rewards: Sequence[str], others: Sequence[str] = ()) -> str:
        plain = self.solved_by or sum(name in VERIFIERS for name in rewards) == 1
        return rewards[0] if rewards and not plain else super().column(rewards, others)

    def count(self, rewards: Sequence[Any]) -> Earned:
        return Earned(0, sum(map(is_known, rewards)))

    def _credit(self, reward: Any) -> float:
        return 0.0


class RewardsByDomain:
    """Finds each group's deciding reward where a reward function gives None outside its own domain.

    It is the known verifier among the functions that scored the group, or the only one that did. A function that has
    scored beside a deciding one is shaping, and does not stand in when that one gives nothing.
    """

    def __init__(self, solved: Solved) -> None:
        self._solved = solved
        self._shaping: set[str] = set()

    def columns(self, scored_by: Sequence[Collection[str]], others: Sequence[str] = ()) -> list[str | None]:
        """Given the functions that scored each group of a batch, the deciding one of each, if it has one."""
        for names in scored_by:
            if any(name in VERIFIERS for name in names):
                self._shaping.update(name for name in names if name not in VERIFIERS)
        candidates = ([name for name in names if name not in self._shaping] for names in scored_by)
        return [self._solved.column(names, others) if names else None for names in candidates]


def is_known(reward: Any) -> bool:
    # NaN is the one value unequal to itself.
    return reward is not None and bool(reward == reward)
