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

_SECONDS_BETWEEN_TRIES = 60


class BackgroundTopUps:
    """One thread owns the policy. The page never waits for it."""

    def __init__(self, top_ups: TopUps | None, done: Callable[[list[str]], None]) -> None:
        self.trouble = "" if top_ups else "Top-ups are turned off."
        """Why no more rollouts are drawn, if they are not."""
        self.busy: set[str] = set()
        self._top_ups, self._done = top_ups, done
        self._tried: set[str] = set()
        self._batches: SimpleQueue[Sequence[Prompt]] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="passband-top-ups")
        self._closed, self._retry_at = False, math.inf
        self._thread.start()

    def want(self, prompts: Sequence[Prompt]) -> None:
        if time.monotonic() > self._retry_at:
            # The server may be back, or the build that held the folder may have ended.
            self.trouble, self._retry_at, self._tried = "", math.inf, set(self.busy)
        if not self.trouble and (new := [prompt for prompt in prompts if prompt.id not in self._tried]):
            self._tried.update(prompt.id for prompt in new)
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
        told = ""
        with self._top_ups as top_ups:
            while (batch := self._batches.get()) and not self._closed:
                try:
                    if not self.trouble:
                        top_ups.draw(batch)
                except (PassbandError, OSError) as error:
                    self.trouble, self._retry_at = str(error), time.monotonic() + _SECONDS_BETWEEN_TRIES
                    if self.trouble != told:
                        log.info(no_top_ups(error))
                    told = self.trouble
                except CancelledError:
                    return
                self._done([prompt.id for prompt in batch])
