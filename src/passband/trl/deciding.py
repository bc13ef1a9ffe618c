"""Which of a trainer's reward functions says how well a group did."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from passband.curriculum.feed import Feed
from passband.curriculum.log import from_float32
from passband.curriculum.solved import VERIFIERS, RewardsByDomain, Solved
from passband.errors import PassbandError

RewardFunction: TypeAlias = str | Callable[..., Any]
SolvedBy: TypeAlias = RewardFunction | Sequence[RewardFunction] | None


class DecidingRewards:
    """Those that the user named, or else the verifier or the only function that scored the group.

    It tells `feed` how its rewards are read.
    """

    def __init__(self, trainer: Any, feed: Feed, solved_by: SolvedBy, solved_at: float | None) -> None:
        self._names: list[str] = trainer.reward_func_names
        self._functions: list[Any] = trainer.reward_funcs
        self._feed, self._by_domain = feed, RewardsByDomain(Solved())
        asked = solved_by if isinstance(solved_by, list | tuple) else [solved_by] * (solved_by is not None)
        self._named = [self._column_of(function) for function in asked]
        plain = [name for name in self._names if name in VERIFIERS or len(self._names) == 1]
        names = [self._names[column] for column in self._named] or plain
        feed.solved = Solved.of(solved_by=", ".join(names) or None, solved_at=solved_at)

    def values(self, groups: torch.Tensor) -> list[list[float | None]]:
        """From rewards by group, rollout and function: each group's deciding rewards."""
        scored = [row.nonzero().flatten().tolist() for row in (~groups.isnan()).any(dim=1)]
        if self._named:
            columns = [next((at for at in self._named if at in given), None) for given in scored]
        else:
            try:
                names = self._by_domain.columns([[self._names[at] for at in given] for given in scored])
            except PassbandError:
                raise self._feed.undecided(self._names) from None
            # Two functions may have one name.
            columns = [
                next((at for at in given if self._names[at] == name), None)
                for given, name in zip(scored, names, strict=True)
            ]
        return [
            [None] * len(group) if at is None else [from_float32(reward) for reward in group[:, at].tolist()]
            for group, at in zip(groups, columns, strict=True)
        ]

    def _column_of(self, function: Any) -> int:
        among = self._functions if function in self._functions else self._names
        if among.count(function) != 1:
            raise self._feed.undecided(self._names, str(function))
        return among.index(function)
