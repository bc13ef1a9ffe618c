"""Keeping one endpoint in service: watching it, and checking it before it is trusted again."""

import asyncio
import time
from collections.abc import Callable, Sequence

from passband._support.logging import log
from passband.errors import PassbandError, PolicyUnreachable, PromptTooLong
from passband.policies.base import require_room
from passband.policies.server.description import (
    UNKNOWN_SERVER,
    NotServed,
    ServerDescription,
    describe,
    find_special_tokens,
    hash_weights,
)
from passband.policies.server.endpoint import Changed, Endpoint
from passband.policies.server.health import Health
from passband.policies.server.http import Client, Fault, backoff, longest_wait, rate_limited
from passband.policies.server.preflight import preflight
from passband.recipe.policy import Serving
from passband.types import PolicyInput

LONGEST_IDLE_SECONDS = 1.0
"""Seconds with no request in flight after which a server may have been restarted unnoticed. A judgement."""


class Supervisor:
    """An address. Its `endpoint` takes requests while `serving`; it is `lost` once waiting has run out."""

    def __init__(self, url: str, settings: Serving, on_change: Callable[[], None], health: Health) -> None:
        self.url, self._settings, self._on_change = url, settings, on_change
        self.client = Client(url, settings)
        self.endpoint: Endpoint | None = None
        self.health = health
        self.serving = False
        self.lost: PassbandError | None = None
        self._reference: ServerDescription | None = None
        self._prompts: Sequence[PolicyInput] = ()
        self._verdict: asyncio.Future[bool] | None = None
        self._wants_completion = False
        self._checked_at = 0.0
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        """Describe the server, or set `lost`. One that is loading its model is waited for."""
        started, failures = time.monotonic(), 0
        while True:
            try:
                self.endpoint = await self._meet(self._settings.model)
                return
            except Fault as fault:
                waited_enough = time.monotonic() - started > longest_wait(self._settings, fault)
                if waited_enough or (fault.cause != "busy" and failures >= 2):
                    self.lost = PolicyUnreachable(
                        rate_limited(self.url, fault)
                        if fault.status == 429
                        else f"{self.url} does not answer ({fault}). Start the server, or correct --endpoint."
                    )
                    return
                await asyncio.sleep(backoff(self._settings, failures, fault))
                failures += 1

    async def start(self, reference: ServerDescription, prompts: Sequence[PolicyInput]) -> None:
        """Run the preflight and begin to serve. An endpoint that is down joins when it comes up."""
        self._reference, self._prompts = reference, prompts
        self._tasks.add(asyncio.create_task(self._end_overdue_requests()))
        if self.endpoint:
            try:
                await preflight(self.endpoint, prompts)
            except PolicyUnreachable as error:
                self.lost = error
        self._tasks.add(asyncio.create_task(self._watch_identity()))
        checked = self.check()  # Hours may have passed since `open`.
        if not self.lost:
            await asyncio.shield(checked)

    def check(self, *, completion: bool = False) -> asyncio.Future[bool]:
        """Send nothing more until the server shows that it is up and the same, by a `completion` if asked.

        The result is whether it did so at the first try.
        """
        self._wants_completion |= completion
        if self._verdict is None:
            self._verdict = asyncio.get_running_loop().create_future()
            self.serving = False
            task = asyncio.create_task(self._recover(self._verdict))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            self._on_change()
        return self._verdict

    def was_left_alone(self, endpoint: Endpoint) -> bool:
        heard_at = max(endpoint.answered_at, self._checked_at)
        return not endpoint.in_flight and time.monotonic() - heard_at > LONGEST_IDLE_SECONDS

    def changed(self, error: PassbandError) -> None:
        self._lose(error)
        self.check(completion=True)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.client.close()

    async def _meet(self, model: str | None) -> Endpoint:
        found = await describe(self.client, model)
        require_room(self._settings.max_tokens, found.context)
        await hash_weights(found, self.client)
        await find_special_tokens(found, self.client, self._settings.api)
        return Endpoint(self.client, found, self._settings)

    def _lose(self, error: PassbandError) -> None:
        self.lost = error
        self._on_change()

    async def _recover(self, verdict: asyncio.Future[bool]) -> None:
        settings, failures, started = self._settings, 0, time.monotonic()
        while True:
            try:
                await self._examine()
                break
            except (Fault, PromptTooLong) as error:
                fault = error if isinstance(error, Fault) else Fault("rejected", str(error))
                unsound = fault.cause == "unsound"  # It does answer, and at no cost, so it is asked often.
                down_for = time.monotonic() - started if unsound else self._down_for(started)
                if not self.lost and down_for > longest_wait(settings, fault):
                    self._lose(PolicyUnreachable(self._given_up(fault)))
                wait = backoff(settings, 0 if unsound and not self.lost else failures, fault)
            except PassbandError as error:
                self._lose(error)
                wait = backoff(settings, 8)
            if not verdict.done():
                verdict.set_result(False)
            failures += 1
            await asyncio.sleep(wait)
        self._checked_at = time.monotonic()
        if self.lost:
            log.info(f"{self.url} is back.")
        if not verdict.done():
            verdict.set_result(True)
        self.serving, self.lost, self._verdict, self._wants_completion = True, None, None, False
        self._on_change()

    def _given_up(self, fault: Fault) -> str:
        if fault.cause == "unsound":
            return (
                f"{self.url} has gone bad: {fault}. Those rollouts are not kept. Restart the server, then run "
                "the same command to resume."
            )
        if fault.status == 429:
            return rate_limited(self.url, fault)
        return (
            f"{self.url} stopped answering ({fault}). Check the server, then run the same command to resume."
        )

    def _down_for(self, checks_began: float) -> float:
        """Seconds without an answer. The retries count, but a long generation's silence does not."""
        if self.endpoint is None or self.endpoint.in_flight:
            return 0.0  # What is still running may be long completions on a full server.
        retries_began = checks_began - self._settings.outage_timeout / 3
        return time.monotonic() - max(self.endpoint.answered_at, retries_began)

    async def _examine(self) -> None:
        assert self._reference
        if self.endpoint is None or self.endpoint.canary is None:
            joining = await self._meet(self._reference.model)
            self._compare(self._reference, joining.description, restarted=False)
            self.endpoint = joining
            await preflight(joining, self._prompts)
            return
        await self._confirm_identity(self.endpoint, weights=True)
        if self._wants_completion:
            await self.endpoint.probe(self.endpoint.canary, 1, 1)
        if self.health.illness:
            await self.health.require_recovery(self.endpoint)

    async def _confirm_identity(self, endpoint: Endpoint, *, weights: bool) -> None:
        try:
            found = await describe(self.client, endpoint.description.model)
        except NotServed as error:
            raise Changed(self.url, error.how) from None
        if weights:
            await hash_weights(found, self.client)
        self._compare(endpoint.description, found, restarted=True)

    def _compare(self, known: ServerDescription, found: ServerDescription, *, restarted: bool) -> None:
        context_matters = self._settings.max_tokens is None
        if how := known.difference(found, context_matters=context_matters):
            raise Changed(self.url, how)
        if restarted:
            known.context = found.context or known.context

    async def _end_overdue_requests(self) -> None:
        while True:
            await asyncio.sleep(min(1.0, self._settings.request_timeout / 4))
            if self.endpoint:
                self.endpoint.give_up_on_overdue()

    async def _watch_identity(self) -> None:
        """Catch a server that freezes, or that is swapped so quickly that no request fails."""
        timeout = self._settings.request_timeout
        alive_at = time.monotonic()
        while True:
            await asyncio.sleep(timeout / 3)
            if not (endpoint := self.endpoint):
                continue
            try:
                await self._confirm_identity(endpoint, weights=False)
                alive_at = time.monotonic()
            except Fault as fault:
                # An unknown server may handle one request at a time, and so be silent while it generates.
                silent = fault.cause == "hung" and endpoint.description.server != UNKNOWN_SERVER
                if silent and time.monotonic() - max(alive_at, endpoint.answered_at) > timeout:
                    endpoint.give_up_on_overdue(frozen=True)
            except PassbandError:
                self.check()
