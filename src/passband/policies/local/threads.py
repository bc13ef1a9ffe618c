"""How many threads to decode with on a CPU.

torch's threads spin while they wait for each other. When other work takes a core from one of them, every operation
waits for its next turn, and decoding slows tenfold. So the count is found by trial, again and again.
"""

import time
from collections.abc import Callable
from itertools import cycle

_CLEAR_GAIN = 0.8
"""A trial wins if its step takes under this share of the step before. Steps get cheaper as rows finish, so not 1."""

_PAUSE_PER_LOSS = 30
"""Seconds until the next trial for each second that a failed one lost, which holds their cost near 3%."""


class ThreadSearch:
    """Now and then runs one step with all, half, a quarter... of the threads, and keeps the faster count."""

    def __init__(
        self, most: int, set_threads: Callable[[int], None], clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self._counts = [most >> halvings for halvings in range(most.bit_length())]
        self._set_threads, self._clock = set_threads, clock
        self._best = self._current = 0
        self._to_try = cycle(range(len(self._counts)))
        self._began = self._usual = self._next_trial = 0.0

    def start(self) -> None:
        """A new batch begins, whose steps cannot be compared with the last one's."""
        self._use(self._best)
        self._began = self._usual = 0.0

    def step(self) -> None:
        """Call this before each step of a batch."""
        now = self._clock()
        took, self._began = self._began and now - self._began, now
        if self._current == self._best or took < _CLEAR_GAIN * self._usual:
            self._best, self._usual = self._current, took
            if took and now >= self._next_trial and len(self._counts) > 1:
                self._use(next(index for index in self._to_try if index != self._best))
        else:
            self._next_trial = now + _PAUSE_PER_LOSS * max(took - self._usual, took / 4)
            self._use(self._best)

    def close(self) -> None:
        """Give the program back the count that it had."""
        self._use(0)

    def _use(self, index: int) -> None:
        if index != self._current:
            self._current = index
            self._set_threads(self._counts[index])
