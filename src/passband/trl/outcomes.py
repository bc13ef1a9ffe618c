"""Reading "solved" out of a trainer's reward functions."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from passband.curriculum.log import from_float32
from passband.errors import PassbandError
from passband.history.solved import VERIFIERS, ShapedRewards, Solved


class Outcomes:
    """Tells whether each rollout was solved, apart from the shaped reward that it is trained on."""

    def __init__(
        self,
        functions: Sequence[Any],
        names: Sequence[str],
        solved_by: str | Callable[..., Any] | None,
        solved_at: float | None,
    ) -> None:
        if solved_by is None:
            found = [column for column, name in enumerate(names) if name in VERIFIERS or len(names) == 1]
        else:
            found = [column for column, name in enumerate(names) if solved_by in (name, functions[column])]
        if len(found) != 1:
            raise PassbandError(
                "The curriculum needs to know which one reward function says that a rollout is solved. "
                f"Pass solved_by= with one of: {', '.join(names)}."
            )
        self._column, self.name, self.rule = found[0], names[found[0]], Solved.of(solved_at=solved_at)

    def solved(self, rewards: torch.Tensor) -> list[bool | None]:
        """From TRL's table of rollouts by reward functions. None where the function gave none."""
        return [self._outcome(reward) for reward in rewards[:, self._column].tolist()]

    def _outcome(self, reward: float) -> bool | None:
        try:
            return self.rule.outcome(reward)
        except ShapedRewards:
            raise PassbandError(
                f"The reward function {self.name} gave {reward:g}, so it is not plain which "
                "rollouts are solved. Pass solved_at= with the least reward of a solved rollout, or "
                "solved_by= with a reward function that gives 1 for solved and 0 otherwise."
            ) from None


def totals(rewards: torch.Tensor, weights: torch.Tensor) -> list[float | None]:
    """Each rollout's weighted reward; None where no function gave one."""
    summed = (rewards * weights.to(rewards.device)).nansum(dim=1)
    unscored = rewards.isnan().all(dim=1)
    return [None if no else from_float32(s) for s, no in zip(summed.tolist(), unscored.tolist(), strict=True)]
