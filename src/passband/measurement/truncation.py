"""Stopping a build whose rollouts are mostly cut off."""

import math
from collections import Counter
from collections.abc import Sequence

from passband._support.wording import one_line
from passband.errors import PassbandError
from passband.recipe import Recipe
from passband.types import Outcome, Prompt

_WATCHED_PROMPTS = 32
_FEWEST_PROMPTS = 6
"""No build stops on fewer. Both numbers are judgements."""


class TruncationWatch:
    """Judges the first prompts in the order they were asked, since cut-off rollouts are the last to arrive.

    After k of W prompts it stops if their mean truncated share exceeds the limit by 1.2 * sqrt(1/k - 1/W):
    2.4 standard errors at worst for the mean of all W, so clear cases stop early and close ones use all W.
    """

    def __init__(
        self, prompts: int, limit: float, max_tokens: int | None, option: str = "--max-tokens", of: str = ""
    ) -> None:
        """`option` is the setting that gave `max_tokens`, and `of` says whose prompts these are."""
        self._option, self._of = option, of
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
        limit = f"{self._option} {self._max_tokens}" if self._max_tokens else "the end of the context"
        fix = f"Raise {self._option}" if self._max_tokens else "Serve a longer context"
        return (
            f"Stopped early: {share:.0%} of the rollouts of the first {prompts} prompts{self._of} were "
            f"truncated at {limit}, so pass rates would measure length, not difficulty. "
            f"{fix} (and the trainer's limit with it), or ask "
            "for shorter answers. If training will cut them off too, go on with --max-truncated 1. "
            "The rollouts so far are stored."
        )


class TruncationWatches:
    """One watch for each pool with a limit of its own, and for each domain of a mix. Else one would hide another."""

    def __init__(self, prompts: Sequence[Prompt], recipe: Recipe) -> None:
        apart = recipe.mix or any(pool.max_tokens is not None for pool in recipe.pools)
        groups = [_group(prompt, recipe) for prompt in prompts] if apart else [("", None)] * len(prompts)
        watches = {
            (name, own): TruncationWatch(
                min(size, recipe.sample or size),
                recipe.max_truncated,
                recipe.token_limit(own),
                "--max-tokens" if own is None else "that pool's max_tokens",
                name and f" of {one_line(name, 40)}",
            )
            for (name, own), size in Counter(groups).items()
        }
        self._watches = [watches[group] for group in groups]

    def __getitem__(self, position: int) -> TruncationWatch:
        return self._watches[position]


def _group(prompt: Prompt, recipe: Recipe) -> tuple[str, int | None]:
    if prompt.max_tokens is not None:
        return prompt.source, prompt.max_tokens
    return prompt.domain if recipe.mix else "", None
