"""Taking a schedule as far as the ledger goes, and noting what it wants beyond that."""

from collections import deque
from collections.abc import Sequence

from passband.measurement.loop import Asks
from passband.types import Ask

_MOST_MISSING = 1 / 3
"""The share of a round that may be missing while the next is planned without it. A judgement."""


class Deferring:
    """Hands the loop a schedule's asks a round at a time, and stops at the first round that is not in.

    With `look_ahead`, a round that lacks only a few results does not stop it. Their prompts are left out, and the
    next round is planned from the rest, so that one job can do both. That plan is a guess at the true one, and only
    chooses requests: a set is written only by a pass in which nothing was deferred.
    """

    def __init__(self, schedule: Asks, *, look_ahead: bool) -> None:
        self.most, self.finished = schedule.most, False
        self._schedule, self._look_ahead = schedule, look_ahead
        self._round_size = 0
        self._queue: deque[Ask] = deque()
        self._out: set[Ask] = set()
        self._missing: dict[Ask, list[Ask]] = {}
        """For this round's deferred asks, the ranges that the ledger lacks."""
        self._behind: dict[Ask, list[Ask]] = {}
        """The same for earlier rounds."""

    def next(self) -> Ask | None:
        if not self._queue and not self._out:
            self._queue.extend(self._next_round())
            self.finished = not self._queue
        if not self._queue:
            return None
        self._out.add(ask := self._queue.popleft())
        return ask

    def tell(self, ask: Ask, rewards: Sequence[float], tokens: Sequence[int]) -> None:
        self._out.remove(ask)
        self._schedule.tell(ask, rewards, tokens)

    def drop(self, ask: Ask) -> None:
        self._out.discard(ask)
        self._missing.pop(ask, None)
        # Part of a deferred ask may still be with the verifier when its round ends.
        if self._behind.pop(ask, None) is None:
            self._schedule.drop(ask)

    def defer(self, ask: Ask, start: int, stop: int) -> None:
        """The ledger lacks these samples of the ask."""
        self._out.discard(ask)
        self._missing.setdefault(ask, []).append(Ask(ask.position, start, stop))

    def _next_round(self) -> list[Ask]:
        if len(self._missing) > self._look_ahead * _MOST_MISSING * self._round_size:
            return []
        for ask in self._missing:
            self._schedule.drop(ask)
        self._behind |= self._missing
        self._missing = {}
        asks = list(iter(self._schedule.next, None))
        self._round_size = len(asks)
        return asks

    def wanted(self) -> list[Ask]:
        return [gap for gaps in (*self._behind.values(), *self._missing.values()) for gap in gaps]
