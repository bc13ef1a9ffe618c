"""One server: single attempts at a request, and what they teach about the server."""

import asyncio
import re
import time
from collections import Counter
from typing import Any, NamedTuple

import orjson

from passband.errors import PassbandError, PromptTooLong
from passband.policies.base import overflow
from passband.policies.server.cutoffs import CutOffs
from passband.policies.server.description import UNKNOWN_SERVER, ServerDescription, same_name
from passband.policies.server.http import Client, Fault, printable
from passband.policies.server.signs import is_garbled, mixes_scripts
from passband.policies.server.throttle import Patience, Throttle
from passband.policies.server.wire import Answer, Dialect, cut_off_answer, read_answer, shows_too_long
from passband.recipe.policy import Serving
from passband.types import PolicyInput, Rollout

# When, and how many, choices share a request. These four are judgements.
LARGEST_GROUP = 16
LONGEST_GROUPED_TOKENS = 2000
REQUESTS_PER_SECOND = 64
"""Choices are grouped only above this rate. One a request gives exact lengths and loses less in flight."""
QUICK_SECONDS = 0.2
"""Slower requests are not grouped under a cap on concurrency, or while its level is searched for."""
UTF8_REDRAWS = 3
UNKNOWN_CONTEXT = 131_072
"""Tokens to allow time for where neither a limit nor the context is known: a common long context."""


class Changed(PassbandError):
    """An endpoint no longer serves the policy that is being measured."""

    def __init__(self, url: str, how: str) -> None:
        super().__init__(
            f"{url} now serves another policy ({printable(how)}). Serve the earlier one and run the same "
            "command to resume."
        )


class Probe(NamedTuple):
    """A request for a short completion that is not kept."""

    prompt: PolicyInput
    limit: int
    fields: dict[str, Any]


class Endpoint:
    sampler: Probe
    """The preflight's probe that gave different samples, or else its first."""

    def __init__(self, client: Client, description: ServerDescription, settings: Serving) -> None:
        self.client, self.description, self.settings = client, description, settings
        self.url = client.url
        self.dialect = Dialect(settings, description)
        self.cutoffs = CutOffs(self.url, description, self.dialect, self._draw_aside)
        slots = description.slots
        self.throttle = Throttle(settings.concurrency or (slots + -(-slots // 2) if slots else None))
        self.most_choices = 1
        """The largest `n` that the server is believed to honour."""
        self.in_flight = self.probes = 0
        self.answered_at = time.monotonic()
        self.canary: PolicyInput | None = None
        """A prompt that the server is known to answer."""
        self.varied = False
        """Whether `sampler` gave different samples."""
        self.sampled = Counter[str]()
        """The texts that `sampler` has given while the server was seen to sample."""
        self.hides_reasoning = description.server == UNKNOWN_SERVER
        """Whether a completion that is cut off may rightly have no text."""
        self.mixes_scripts = False
        """Whether the policy did so in the preflight, as an untrained one does."""
        self._patience = Patience(settings.request_timeout)
        self._waiting: dict[asyncio.Timeout, tuple[float, int, int]] = {}
        self._answers_as: str | None = None
        self._prompt_tokens: dict[int, int] = {}
        self._probe_seed = 2**31 - 2**24
        self._mean_tokens = self._mean_seconds = 0.0

    @property
    def group(self) -> int:
        """How many choices to put in a request."""
        if not 0 < self._mean_tokens <= LONGEST_GROUPED_TOKENS:
            return 1
        # A request lasts until its longest choice ends. That idles slots under a cap, and slows the search.
        if (self.settings.concurrency or self.throttle.searching) and self._mean_seconds > QUICK_SECONDS:
            return 1
        capacity = self.throttle.capacity
        rate = capacity / max(self._mean_seconds, 1e-6)
        return max(1, min(self.most_choices, capacity // 4, int(rate / REQUESTS_PER_SECOND)))

    async def generate(
        self, prompt: PolicyInput, seeds: range, hangs: int = 0, max_tokens: int | None = None
    ) -> list[Rollout]:
        """One attempt. `hangs` is how often this request has been given up on: it then gets longer."""
        limit, count = self.settings.token_limit(max_tokens), len(seeds)
        self.in_flight += count
        try:
            # The preflight learns how a server takes no limit only where the recipe has none.
            if (
                limit is None
                and (self.dialect.needs_limit or self.settings.max_tokens)
                and self.description.context
            ):
                limit = await self._room_after(prompt)
            ticket, sent = self.throttle.ticket(self.in_flight), time.monotonic()
            answer = await self._post(prompt, seeds, limit, hangs=hangs)
            seconds, rollouts = self.answered_at - sent, answer.rollouts
            # Many servers shorten the completion, or the prompt, where others refuse.
            why = overflow(answer.prompt_tokens, limit, self.description.context)
            if not why and any(rollout.truncated for rollout in rollouts):
                await self.cutoffs.check(prompt, seeds, limit, answer)
        finally:
            self.in_flight -= count
        lengths = [rollout.tokens for rollout in rollouts]
        self.throttle.answered(ticket, seconds, count, sum(lengths))
        self._patience.observe(seconds, max(lengths), probe=False)
        weight = 0.05 if self._mean_tokens else 1
        self._mean_tokens += weight * (1 + sum(lengths) / len(lengths) - self._mean_tokens)
        self._mean_seconds += weight * (seconds - self._mean_seconds)
        if why:
            if count > 1 and self.description.server == UNKNOWN_SERVER:  # It may count the prompt per choice.
                return await self.generate(prompt, seeds[:1], hangs, max_tokens)
            raise PromptTooLong(why)
        return rollouts

    async def probe(self, prompt: PolicyInput, count: int, limit: int | None, **fields: Any) -> Answer:
        """One attempt at completions that are not kept. `fields` replace those of the usual request."""
        seeds = range(self._probe_seed, self._probe_seed + count)
        self._probe_seed += count
        self.in_flight += count
        sent = time.monotonic()
        try:
            answer = await self._post(prompt, seeds, limit, fields=fields)
        finally:
            self.in_flight -= count
        self.probes += len(answer.rollouts)
        self._patience.observe(self.answered_at - sent, answer.rollouts[0].tokens, probe=True)
        return answer

    async def redraw(self, prompt: PolicyInput, seed: int, max_tokens: int | None) -> Rollout:
        """One attempt at a rollout that was drawn before, for comparison."""
        (rollout,) = await self.generate(prompt, range(seed, seed + 1), max_tokens=max_tokens)
        self.probes += 1
        return rollout

    def garbled(self, rollout: Rollout, limit: int | None) -> bool:
        return is_garbled(rollout, limit, self.hides_reasoning) or (
            not self.mixes_scripts and mixes_scripts(rollout.text)
        )

    def give_up_on_overdue(self, *, frozen: bool = False) -> None:
        """End the requests that have taken longer than a live one could, or all if the server is `frozen`."""
        now = time.monotonic()
        for timeout, (sent, limit, hangs) in self._waiting.items():
            if (frozen or now - sent > self._patience.seconds(limit, hangs)) and not timeout.expired():
                timeout.reschedule(0)

    async def _draw_aside(self, prompt: PolicyInput, seed: int, limit: int | None) -> Answer:
        """A probe in the place of a request that still counts as in flight."""
        answer = await self._post(prompt, range(seed, seed + 1), limit)
        self.probes += 1
        return answer

    async def _post(
        self,
        prompt: PolicyInput,
        seeds: range,
        limit: int | None,
        hangs: int = 0,
        fields: dict[str, Any] | None = None,
    ) -> Answer:
        body = self.dialect.body(prompt, seeds, limit)
        if fields:
            body |= fields
        sent, timeout = time.monotonic(), asyncio.timeout(None)
        try:
            async with timeout:
                self._waiting[timeout] = (sent, limit or self.description.context or UNKNOWN_CONTEXT, hangs)
                reply = await self._complete(body)
        except TimeoutError:
            raise Fault("hung", f"no answer after {time.monotonic() - sent:.0f} s") from None
        except Fault as fault:
            if fault.cause == "rejected" and len(seeds) == 1 and (cut := cut_off_answer(fault, limit)):
                self.answered_at = time.monotonic()
                return cut
            if fault.status in (200, 400, 413, 422) and fault.cause != "busy":
                sent_limit = limit or self.dialect.open_limit
                if shows_too_long(str(fault), prompt, sent_limit, self.description.context):
                    raise PromptTooLong(str(fault)) from None
            raise
        finally:
            del self._waiting[timeout]
        answer = read_answer(reply, len(seeds), limit)
        if answer.model != self._answers_as and answer.model:
            self._check_name(answer.model)
        self.answered_at = time.monotonic()
        return self.dialect.stopped(answer)

    async def _complete(self, body: dict[str, Any]) -> Any:
        """llama-server fails on a completion that is not valid UTF-8, and would on every retry of its seed.

        Such a sample is drawn again with a seed that follows from its own, above the 31 bits that others use.
        """
        for _ in range(UTF8_REDRAWS):
            try:
                return await self.client.complete(body)
            except Fault as fault:
                if not (fault.status == 500 and "Failed to parse input" in str(fault) and "seed" in body):
                    raise
                body["seed"] = 2**31 + (body["seed"] + 2**24) % (2**31 - 1)
        return await self.client.complete(body)

    def _check_name(self, name: str) -> None:
        model = self.description.model
        # Hosted services answer with a date after the name.
        undated = name if self._answers_as else re.sub(r"-20\d\d-?\d\d-?\d\d$", "", name)
        if any(
            same_name(ours, theirs)
            for ours in (model, *self.description.aliases)
            for theirs in (name, undated)
        ):
            self._answers_as = name
        elif self.canary is not None:
            raise Changed(self.url, f"{name} instead of {model}")
        else:
            raise PassbandError(
                f"{self.url} answers as {printable(name)}, not {model}. Correct --model or --endpoint."
            )

    async def _room_after(self, prompt: PolicyInput) -> int:
        """What the context leaves for a completion. The server counts the prompt, for one token."""
        context, key = self.cutoffs.require_context(), hash(orjson.dumps(prompt))
        if key not in self._prompt_tokens:
            self.probes += 1
            self._probe_seed += 1
            answer = await self._post(prompt, range(self._probe_seed - 1, self._probe_seed), 1)
            self._prompt_tokens[key] = answer.prompt_tokens or len(orjson.dumps(prompt))
        # SGLang wants the sum to stay below the context.
        room = context - self._prompt_tokens[key] - 1
        if room < 1:
            raise PromptTooLong(f"{self._prompt_tokens[key]} tokens fill the context of {context}")
        return room
