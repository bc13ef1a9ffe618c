"""An event loop in a thread, so that ordinary code can call verifiers that wait on a network."""

import asyncio
import os
import threading
from collections.abc import Awaitable
from concurrent.futures import CancelledError, Future
from typing import Any, TypeVar

from passband.errors import VerifierFailed

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}
"""By process, since a fork copies no threads. One serves all calls: a user's client is tied to its loop."""
_starting = threading.Lock()


def _loop() -> asyncio.AbstractEventLoop:
    with _starting:
        if os.getpid() not in _loops:
            _loops[os.getpid()] = loop = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="passband-async", daemon=True).start()
        return _loops[os.getpid()]


class BackgroundCalls:
    """One verifier's calls on that loop."""

    def __init__(self) -> None:
        self._running: set[Future[Any]] = set()

    def start(self, work: Awaitable[T]) -> Future[T]:
        async def awaited() -> T:
            return await work

        call = asyncio.run_coroutine_threadsafe(awaited(), _loop())
        self._running.add(call)
        call.add_done_callback(self._running.discard)
        return call

    def run(self, work: Awaitable[T]) -> T:
        try:
            return self.start(work).result()
        except CancelledError:
            raise VerifierFailed("The verifier's call was cancelled.") from None

    def cancel(self) -> None:
        for call in self._running.copy():
            call.cancel()
