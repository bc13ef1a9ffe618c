"""Waiting for slow blocking work in a way that Ctrl-C can cut short."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


async def abandonable(work: Callable[..., T], *arguments: Any) -> T:
    """Like `asyncio.to_thread`, but once cancelled, neither the event loop nor the process waits for it."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work(*arguments))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)
