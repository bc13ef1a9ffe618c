"""What to do after a request fails, and whether the server or the prompt is to blame."""

import asyncio
import time
from collections.abc import Awaitable

from passband.errors import PromptFailed
from passband.policies.server.endpoint import Endpoint
from passband.policies.server.http import Fault, backoff, longest_wait
from passband.policies.server.supervisor import Supervisor
from passband.recipe.policy import Serving


class Retry:
    """The failures of one call.

    Once its retries are spent, the server is asked for a completion that it gave before. If it gives none,
    it is down, and the call waits for it. The prompt is blamed only if it fails between two such answers.
    """

    def __init__(self, settings: Serving, choices: int) -> None:
        self._settings = settings
        self.choices = choices
        """Most choices to ask for next."""
        self.too_many = 0
        """An `n` that the server seems unable to take."""
        self.hangs = 0
        self._failures = self._proofs = 0
        self._began = time.monotonic()

    def failed(self, supervisor: Supervisor, endpoint: Endpoint, fault: Fault, count: int) -> Awaitable[None]:
        """Act on a failure at once. The result is the wait before the next attempt."""
        cause, retries = fault.cause, self._settings.retries
        if cause in ("unreachable", "dropped", "hung") or fault.status in (404, 502, 504):
            supervisor.check(completion=cause == "hung")  # It may come back with other weights.
        if cause == "busy":
            endpoint.throttle.turned_away(count, again=self._failures > 0)
        if count > 1 and (cause == "rejected" or (cause == "busy" and not endpoint.in_flight)):
            self.too_many, self.choices = count, count // 2
            return asyncio.sleep(fault.retry_after)
        if cause == "unreachable":
            return asyncio.sleep(0)
        self.hangs += cause == "hung"
        self._failures += 1
        if self._failures > retries // 2:
            self.choices = 1
        if self._failures <= retries and self.hangs < 2:
            return asyncio.sleep(backoff(self._settings, self._failures - 1, fault))
        return self._assign_blame(supervisor.check(completion=True), fault)

    async def _assign_blame(self, server_answers: asyncio.Future[bool], fault: Fault) -> None:
        self._proofs = self._proofs + 1 if await asyncio.shield(server_answers) else 0
        # A busy server may just have had room for the short completion and none for this one.
        needed = 20 if fault.status == 429 else 5 if fault.cause == "busy" else 2
        within_window = fault.status == 429 and time.monotonic() - self._began < longest_wait(
            self._settings, fault
        )
        if self._proofs >= needed and not within_window:
            raise PromptFailed(str(fault))
        if fault.cause == "busy":
            await asyncio.sleep(backoff(self._settings, self._failures, fault))
