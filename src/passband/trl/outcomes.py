"""Reading "solved" out of a trainer's reward functions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from passband.errors import PassbandError

_VERIFIERS = ("trl_reward", "accuracy_reward", "reasoning_accuracy_reward")
"""passband's and TRL's own reward functions that say whether an answer is right."""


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
            found = [column for column, name in enumerate(names) if name in _VERIFIERS or len(names) == 1]
        else:
            found = [column for column, name in enumerate(names) if solved_by in (name, functions[column])]
        if len(found) != 1:
            raise PassbandError(
                "The curriculum needs to know which one reward function says that a rollout is solved. "
                f"Pass solved_by= with one of: {', '.join(names)}."
            )
        self._column, self.name, self.solved_at = found[0], names[found[0]], solved_at

    def solved(self, rewards: torch.Tensor) -> list[bool | None]:
        """From TRL's table of rollouts by reward functions. None where the function gave none."""
        scores = rewards[:, self._column]
        if self.solved_at is None:
            graded = scores[~(scores.isnan() | (scores.abs() == 1) | (scores == 0))]
            if len(graded):
                raise PassbandError(
                    f"The reward function {self.name} gave {graded[0].item():g}, so it is not plain which "
                    "rollouts are solved. Pass solved_at= with the least reward of a solved rollout, or "
                    "solved_by= with a reward function that gives 1 for solved and 0 otherwise."
                )
        reached = scores >= (1 if self.solved_at is None else self.solved_at)
        return [None if math.isnan(s) else r for s, r in zip(scores.tolist(), reached.tolist(), strict=True)]


def totals(rewards: torch.Tensor, weights: torch.Tensor) -> list[float | None]:
    """Each rollout's weighted reward; None where no function gave one."""
    summed = (rewards * weights.to(rewards.device)).nansum(dim=1)
    unscored = rewards.isnan().all(dim=1)
    # Seven digits are all that a 32-bit float holds.
    return [
        None if no else float(f"{s:.7g}") for s, no in zip(summed.tolist(), unscored.tolist(), strict=True)
    ]
