"""Topping up, in the background, the prompts that a reviewer is about to see."""

import math
import threading
import time
from asyncio import CancelledError
from collections.abc import Callable, Sequence
from queue import SimpleQueue

from passband._support.logging import log
from passband.errors import PassbandError
from passband.reviewing.top_ups import TopUps, no_top_ups
from passband.types import Prompt

_SECONDS_BETWEEN_TRIES = 10.0
"""A judgement: about the time that a reviewer spends on an easy verdict."""


class BackgroundTopUps:
    """One thread owns the policy. The page never waits for it."""

    def __init__(self, top_ups: TopUps | None, done: Callable[[list[str]], None]) -> None:
        self.trouble = "" if top_ups else "Top-ups are turned off."
        """Why the last try failed, if it did."""
        self.busy: set[str] = set()
        self._top_ups, self._done = top_ups, done
        self._drawn: set[str] = set()
        self._batches: SimpleQueue[Sequence[Prompt]] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="passband-top-ups")
        self._closed, self._paused_until = False, -math.inf if top_ups else math.inf
        self._thread.start()

    def want(self, prompts: Sequence[Prompt]) -> None:
        """An open page keeps asking, so top-ups resume once the server is back or a build has left the folder."""
        new = [prompt for prompt in prompts if prompt.id not in self._drawn and prompt.id not in self.busy]
        if new and time.monotonic() >= self._paused_until:
            self.busy.update(prompt.id for prompt in new)
            self._batches.put(new)

    def close(self) -> None:
        """Stop, keeping the rollouts that have arrived."""
        self._closed = True
        self._batches.put([])
        while self._thread.is_alive():
            if self._top_ups:
                self._top_ups.cancel()
            self._thread.join(0.1)

    def _work(self) -> None:
        if self._top_ups is None:
            return
        with self._top_ups as top_ups:
            while (batch := self._batches.get()) and not self._closed:
                try:
                    if time.monotonic() >= self._paused_until:
                        top_ups.draw(batch)
                        self.trouble = ""
                        self._drawn.update(prompt.id for prompt in batch)
                except (PassbandError, OSError) as error:
                    if not self.trouble:
                        log.info(no_top_ups(error))
                    pause = _SECONDS_BETWEEN_TRIES if top_ups.forget_server() else math.inf
                    self._paused_until, self.trouble = time.monotonic() + pause, str(error)
                except CancelledError:
                    return
                self._done([prompt.id for prompt in batch])
