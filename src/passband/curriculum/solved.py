"""Telling solved rollouts from the rewards of a trainer or of its log."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from passband.errors import PassbandError
from passband.recipe import Settings

VERIFIERS = ("trl_reward", "accuracy_reward", "reasoning_accuracy_reward", "acc", "solved")
"""passband's, TRL's and verl's names for a reward that says whether an answer is right."""
_ROUNDING = 1e-6
"""Trainers keep rewards in 32 bits, where 0.9 is a little less than 0.9."""


class ShapedRewards(PassbandError):
    """The log has rewards other than 1, 0 and -1, and nothing says which of them mean solved."""


class Solved(Settings):
    """How a log says that a rollout was solved."""

    solved_by: str | None = Field(None, min_length=1)
    """The reward or column that says so, where the log has several."""
    solved_at: float | None = None
    """The least reward of a solved rollout. Needed if there are others than 1, 0 and -1."""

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

    def count(self, rewards: Sequence[Any]) -> tuple[int, int]:
        """A group's successes, and its rollouts that have a reward."""
        if self.solved_at is None and (ones := rewards.count(1)) + rewards.count(0) == len(rewards):
            return ones, len(rewards)
        known = _known(rewards)
        for reward in known:
            if not isinstance(reward, int | float):
                raise PassbandError(f"a reward must be a number, not {reward!r:.40}. Correct or remove it.")
            if self.solved_at is None and reward not in (1, 0, -1):
                raise ShapedRewards(
                    f"a reward of {reward:g} does not say whether its rollout was solved. Give the least reward "
                    "of a solved rollout with --solved-at, or name a reward of 1 and 0 with --solved-by."
                )
        least = 1 if self.solved_at is None else self.solved_at - _ROUNDING * abs(self.solved_at)
        return sum(reward >= least for reward in known), len(known)


class Unjudged(Solved):
    """For a reader that needs only to know which prompts were drawn. Any reward will do, and none counts as solved."""

    def column(self, rewards: Sequence[str], others: Sequence[str] = ()) -> str:
        plain = self.solved_by or sum(name in VERIFIERS for name in rewards) == 1
        return rewards[0] if rewards and not plain else super().column(rewards, others)

    def count(self, rewards: Sequence[Any]) -> tuple[int, int]:
        return 0, len(_known(rewards))


def _known(rewards: Sequence[Any]) -> list[Any]:
    # NaN is the one value unequal to itself.
    return [reward for reward in rewards if reward is not None and reward == reward]
