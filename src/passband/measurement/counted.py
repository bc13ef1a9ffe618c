"""Rollouts of which only the counts are known."""

import random
from collections.abc import Sequence

import numpy as np

from passband._support.arrays import Ints
from passband.measurement.loop import Asks
from passband.types import Ask


class CountsFirst:
    """Answers a prompt's first asks from its counts, in a random order. The ledger's samples come after those."""

    def __init__(self, asks: Asks, successes: Ints, rollouts: Ints) -> None:
        self._asks, self._successes, self._rollouts = asks, successes, rollouts
        self._passed_on: dict[int, Ask] = {}
        self.used = np.zeros((2, len(rollouts)), np.int64)
        """The successes and rollouts that have been told from the counts."""

    @property
    def finished(self) -> bool:
        return self._asks.finished

    @property
    def most(self) -> int:
        return self._asks.most

    def next(self) -> Ask | None:
        while not self.finished and (ask := self._asks.next()) is not None:
            known = self._rollouts.item(ask.position)
            if ask.stop > known:
                self._passed_on[ask.position] = ask
                return Ask(ask.position, max(ask.start - known, 0), ask.stop - known)
            self._tell(ask, [], [])
        return None

    def tell(self, ask: Ask, rewards: Sequence[float], tokens: Sequence[int]) -> None:
        self._tell(self._passed_on.pop(ask.position), rewards, tokens)

    def drop(self, ask: Ask) -> None:
        self.used[:, ask.position] = 0
        self._asks.drop(self._passed_on.pop(ask.position))

    def _tell(self, ask: Ask, rewards: Sequence[float], tokens: Sequence[int]) -> None:
        successes, rollouts = self._successes.item(ask.position), self._rollouts.item(ask.position)
        known: list[float] = []
        if ask.start < rollouts:
            known = [1.0] * successes + [0.0] * (rollouts - successes)
            if ask.start or ask.stop < rollouts:
                random.Random(ask.position).shuffle(known)
            known = known[ask.start : ask.stop]
            self.used[:, ask.position] += int(sum(known)), len(known)
        self._asks.tell(ask, [*known, *rewards], [0] * len(known) + list(tokens))
