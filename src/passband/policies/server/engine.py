"""A policy behind one or more OpenAI-compatible servers."""

import asyncio
import contextlib
import sys
from collections import deque
from collections.abc import Awaitable, Sequence

from passband._support.logging import log
from passband.errors import PassbandError, PolicyUnreachable, PromptFailed, RolloutsSpoiled
from passband.policies.base import Engine, Identity
from passband.policies.server.abilities import Abilities, needs_of
from passband.policies.server.continuing import Way, way_to_continue
from passband.policies.server.description import ServerDescription
from passband.policies.server.endpoint import Changed, Endpoint
from passband.policies.server.health import Health
from passband.policies.server.http import Fault, backoff
from passband.policies.server.preflight import OPEN_ENDED
from passband.policies.server.retry import Retry
from passband.policies.server.supervisor import Supervisor
from passband.policies.server.wire import shows_too_long
from passband.recipe.policy import Serving
from passband.types import Content, PolicyInput, Rollout, as_messages, as_text

_MOST_UNSOUND_REPLIES = 32
"""To one call, from servers that pass their checks in between. Chance gives that less than once in a billion."""


class ServerEngine(Engine):
    """Each call goes to the emptiest endpoint. A faster one empties sooner, and so gets more."""

    def __init__(self, settings: Serving) -> None:
        self._settings = settings
        self._supervisors: list[Supervisor] = []
        self._serving: list[tuple[Supervisor, Endpoint]] = []
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._reference: ServerDescription | None = None
        self._reported: set[str] = set()
        self._delivered = self._settled = 0
        self._abilities = Abilities()
        self._way: tuple[Way, Endpoint] | None = None
        self._finding_way = asyncio.Lock()

    async def open(self) -> Identity:
        _allow_many_sockets()
        settings = self._settings
        self._supervisors = [
            Supervisor(url, settings, self._on_change, Health(lambda: self._delivered))
            for url in settings.endpoint
        ]
        try:
            await _all(*(supervisor.open() for supervisor in self._supervisors))
            self._raise_if_all_lost()
            return self._one_identity([s.endpoint for s in self._supervisors if s.endpoint])
        except BaseException:
            await self.close()
            raise

    def _one_identity(self, endpoints: list[Endpoint]) -> Identity:
        context_matters = self._settings.max_tokens is None
        for place, endpoint in enumerate(endpoints):
            for earlier in endpoints[:place]:
                ours, theirs = earlier.description, endpoint.description
                how = ours.difference(theirs, context_matters=context_matters)
                if how or ours.model != theirs.model:
                    raise PassbandError(
                        f"{endpoint.url} and {earlier.url} serve different policies "
                        f"({how or f'{theirs.model} and {ours.model}'}). Keep one policy's --endpoint."
                    )
        self._reference = endpoints[0].description
        identity = self._reference.identity()
        if not all(endpoint.description.weights_sha256 for endpoint in endpoints):
            identity = identity.model_copy(update={"weights_sha256": None})
        if identity.unsent:
            log.warning(
                f"{identity.server} cannot be told {', '.join(identity.unsent)}, and applies its own values. "
                "Set them in the model's Modelfile to match your trainer's."
            )
        return identity

    def believes(
        self, refusal: str, prompt: PolicyInput, context: int | None, max_tokens: int | None = None
    ) -> bool:
        return shows_too_long(refusal, prompt, self._settings.token_limit(max_tokens), context)

    async def preflight(self, prompts: Sequence[PolicyInput]) -> None:
        assert self._reference, "open() comes first"
        await _all(*(supervisor.start(self._reference, prompts) for supervisor in self._supervisors))
        self._raise_if_all_lost()
        self._on_change()

    async def generate(
        self, prompt: PolicyInput, seeds: range, max_tokens: int | None = None
    ) -> list[Rollout]:
        retry: Retry | None = None
        unsound, needs = 0, needs_of(prompt)
        while True:
            while not (free := self._emptiest()):
                self._raise_if_all_lost()
                self._waiting.append(asyncio.get_running_loop().create_future())
                await self._waiting[-1]
            supervisor, endpoint = free
            if supervisor.was_left_alone(endpoint):
                supervisor.check()
                continue
            count = min(len(seeds), endpoint.group, endpoint.throttle.capacity - endpoint.in_flight)
            if retry:
                count = min(count, retry.choices)
            ticket = supervisor.health.ticket()
            try:
                if needs and (unknown := [n for n in needs if not self._abilities.known(endpoint, n)]):
                    await self._abilities.ask(endpoint, unknown[0], prompt)
                    continue
                rollouts = await endpoint.generate(
                    prompt, seeds[:count], retry.hangs if retry else 0, max_tokens
                )
                if check := supervisor.health.screen(endpoint, ticket, prompt, seeds, rollouts, max_tokens):
                    await check
            except Changed as error:
                supervisor.changed(error)
            except Fault as fault:
                if fault.cause == "unsound":
                    self._act_on_health(supervisor)
                    seeds, unsound = seeds[:1], unsound + 1
                    if unsound < _MOST_UNSOUND_REPLIES:
                        continue
                    raise PassbandError(
                        f"{endpoint.url} keeps going bad: {fault}. Restart it, then run the same command to resume."
                    ) from None
                retry = retry or Retry(self._settings, len(seeds))
                pause = retry.failed(supervisor, endpoint, fault, count)
                self._refresh()
                await pause
            else:
                if len(rollouts) < count:
                    endpoint.most_choices = max(len(rollouts), count // 2)
                elif retry and retry.too_many:
                    endpoint.most_choices = min(endpoint.most_choices, retry.too_many // 2)
                if supervisor.health.illness or supervisor.health.spoiled_since is not None:
                    self._act_on_health(supervisor)
                self._delivered += len(rollouts)
                return rollouts
            finally:
                self._refresh()

    async def can_continue(self, prompts: Sequence[Content]) -> bool:
        if self._settings.api != "chat" or self._way:
            return True
        async with self._finding_way:
            # Rounding on a GPU changes a greedy reply now and then, so one prompt does not settle it.
            for prompt in (*prompts, OPEN_ENDED):
                if self._way or not (endpoints := [endpoint for _, endpoint in self._serving]):
                    break
                ways = {await way_to_continue(endpoint, as_messages(prompt)) for endpoint in endpoints}
                if len(ways) == 1 and (way := ways.pop()):
                    self._way = way, endpoints[0]
        self._refresh()
        return self._way is not None

    async def continued(self, prompt: Content, head: str, seed: int, max_tokens: int) -> Rollout:
        seeds = range(seed, seed + 1)
        if not self._way:
            return (await self.generate(as_text(prompt) + head, seeds, max_tokens))[0]
        way, first = self._way
        for failures in range(self._settings.retries + 1):
            endpoint = self._serving[failures % len(self._serving)][1] if self._serving else first
            try:
                sent = await way.prompt(endpoint, as_messages(prompt), head)
                break
            except Fault as fault:
                if failures == self._settings.retries:
                    raise PolicyUnreachable(
                        f"{endpoint.url} no longer applies its chat template ({fault}). Restart it, then run the "
                        "same command to resume."
                    ) from None
                await asyncio.sleep(backoff(self._settings, failures, fault))
        (rest,) = await self.generate(sent, seeds, max_tokens)
        if way.echoes and not rest.text.startswith(head):
            raise PromptFailed("the server changed the reply that it was to continue")
        return rest._replace(text=rest.text[len(head) :]) if way.echoes else rest

    @property
    def doubted(self) -> int:
        marks = [mark for s in self._supervisors if (mark := s.health.doubted_since) is not None]
        return self._delivered - max(min(marks), self._settled) if marks else 0

    async def vouch(self) -> None:
        for supervisor in self._supervisors:
            if supervisor.endpoint and supervisor.endpoint.canary is not None:
                await supervisor.health.vouch(supervisor.endpoint)
                self._refresh()
                self._act_on_health(supervisor)

    def forget_doubts(self) -> None:
        self._settled = self._delivered
        for supervisor in self._supervisors:
            supervisor.health.spoiled_since = None

    def _act_on_health(self, supervisor: Supervisor) -> None:
        health = supervisor.health
        if health.illness and supervisor.serving:
            log.info(f"{supervisor.url} has gone bad: {health.illness}. Waiting for it to recover.")
            supervisor.check()
        if health.spoiled_since is not None and max(health.spoiled_since, self._settled) < self._delivered:
            raise RolloutsSpoiled(
                f"{supervisor.url} went bad while it was drawn from. Restart it, then run the same command again."
            )
        health.spoiled_since = None

    async def close(self) -> None:
        await asyncio.gather(*(supervisor.close() for supervisor in self._supervisors))

    def _emptiest(self) -> tuple[Supervisor, Endpoint] | None:
        best, least = None, 1.0
        for pair in self._serving:
            load = pair[1].in_flight / pair[1].throttle.capacity
            if load < least:
                best, least = pair, load
        return best

    def _refresh(self) -> None:
        """Publish the endpoints' limits, and wake the calls for which there is room."""
        capacity = room = 0
        group = 1
        for _, endpoint in self._serving:
            capacity += endpoint.throttle.capacity
            room += max(0, endpoint.throttle.capacity - endpoint.in_flight)
            group = max(group, endpoint.group)
        self.capacity, self.group = max(1, capacity), group
        self.probes = sum(s.endpoint.probes for s in self._supervisors if s.endpoint)
        self._wake(room)

    def _wake(self, count: int) -> None:
        while count and self._waiting:
            waiter = self._waiting.popleft()
            if not waiter.done():
                waiter.set_result(None)
                count -= 1

    def _on_change(self) -> None:
        self._serving = [(s, s.endpoint) for s in self._supervisors if s.serving and s.endpoint]
        self._refresh()
        lost = {s.url: s.lost for s in self._supervisors if s.lost}
        if len(lost) == len(self._supervisors):
            self._wake(len(self._waiting))
        elif self._serving:
            for url in lost.keys() - self._reported:
                log.warning(f"Going on without one endpoint until it is back: {lost[url]}")
            self._reported = set(lost)

    def _raise_if_all_lost(self) -> None:
        errors = [supervisor.lost for supervisor in self._supervisors if supervisor.lost]
        if len(errors) == len(self._supervisors):
            silent = all(isinstance(error, PolicyUnreachable) for error in errors)
            raise (PolicyUnreachable if silent else PassbandError)("\n".join(map(str, errors)))


async def _all(*steps: Awaitable[None]) -> None:
    """Run the steps together, and raise the first one's error once none is left running."""
    for outcome in await asyncio.gather(*steps, return_exceptions=True):
        if outcome:
            raise outcome


def _allow_many_sockets() -> None:
    """The usual soft limit, 1,024 open files or fewer, is below what large servers take."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
        if 0 < soft < wanted:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
