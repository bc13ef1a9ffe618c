"""Stopping a build whose rollouts are mostly cut off."""

import math
from collections.abc import Sequence

from passband.errors import PassbandError
from passband.types import Outcome

_WATCHED_PROMPTS = 32
_FEWEST_PROMPTS = 6
"""No build stops on fewer. Both numbers are judgements."""


class TruncationWatch:
    """Judges the first prompts in the order they were asked, since cut-off rollouts are the last to arrive.

    After k of W prompts it stops if their mean truncated share exceeds the limit by 1.2 * sqrt(1/k - 1/W):
    2.4 standard errors at worst for the mean of all W, so clear cases stop early and close ones use all W.
    """

    def __init__(self, prompts: int, limit: float, max_tokens: int | None) -> None:
        self._watched = min(prompts, _WATCHED_PROMPTS)
        self._limit = limit
        self._max_tokens = max_tokens
        self._shares: dict[int, float | None] = {}

    def asked(self, position: int) -> None:
        if len(self._shares) < self._watched:
            self._shares.setdefault(position, None)

    def dropped(self, position: int) -> None:
        self._shares.pop(position, None)

    def answered(self, position: int, outcomes: Sequence[Outcome | None]) -> None:
        if self._shares.get(position, 0.0) is not None:
            return
        self._shares[position] = outcomes.count("truncated") / len(outcomes)
        total = 0.0
        for k, share in enumerate(self._shares.values(), 1):
            if share is None:
                return
            total += share
            if k >= _FEWEST_PROMPTS and total / k > self._limit + 1.2 * math.sqrt(1 / k - 1 / self._watched):
                raise PassbandError(self._explain(total / k, k))

    def _explain(self, share: float, prompts: int) -> str:
        limit = f"--max-tokens {self._max_tokens}" if self._max_tokens else "the end of the context"
        fix = "Raise --max-tokens" if self._max_tokens else "Serve a longer context"
        return (
            f"Stopped early: {share:.0%} of the rollouts of the first {prompts} prompts were truncated at {limit}, "
            f"so pass rates would measure length, not difficulty. {fix} (and the trainer's limit with it), or ask "
            "for shorter answers. If training will cut them off too, go on with --max-truncated 1. "
            "The rollouts so far are stored."
        )
