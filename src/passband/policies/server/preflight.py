"""A few short completions that show what a server honours, before any rollout is paid for."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from passband._support.logging import log
from passband.errors import PassbandError, PolicyUnreachable, PromptTooLong
from passband.policies.base import require_room
from passband.policies.server.description import describe, key_refused
from passband.policies.server.endpoint import LARGEST_GROUP, Endpoint, Probe
from passband.policies.server.http import Fault, backoff, longest_wait, rate_limited
from passband.policies.server.signs import mixes_scripts
from passband.policies.server.wire import Answer
from passband.types import PolicyInput, Rollout

OPEN_ENDED = "Invent five unusual names for a boat:"
# The sizes of the probes are judgements: small enough to be quick, and large enough for samples to differ.
PROBE_TOKENS = 32
POOL_PROMPTS_PROBED = 10
POOL_PROBE_TOKENS = 1024
PROBE_CHOICES = 4
HIGHEST_TEMPERATURE = 2.0
"""The highest temperature that every server takes."""


async def preflight(endpoint: Endpoint, prompts: Sequence[PolicyInput]) -> None:
    real = list(prompts[:POOL_PROMPTS_PROBED])
    canary = await _find_request(endpoint, [OPEN_ENDED, *real])
    found, settings = endpoint.description, endpoint.settings
    if found.server == "ollama":  # Its context is known only once the model is loaded.
        found.context = (await describe(endpoint.client, found.model)).context
        require_room(settings.max_tokens, found.context)
    # A chat's default length is usually enough, so there the refusal waits until a completion is cut off.
    if settings.max_tokens is None and endpoint.dialect.needs_limit and settings.api == "completions":
        endpoint.cutoffs.require_context()
    endpoint.most_choices = await _check_sampling(endpoint, [OPEN_ENDED] * (canary is OPEN_ENDED) + real)
    endpoint.canary = canary


async def insist(
    endpoint: Endpoint, prompt: PolicyInput, count: int, limit: int | None, **fields: Any
) -> Answer:
    """A probe that outlasts passing trouble."""
    settings, failures, started = endpoint.settings, 0, time.monotonic()
    while True:
        try:
            return await endpoint.probe(prompt, count, limit, **fields)
        except Fault as fault:
            out_of_time = time.monotonic() - started > longest_wait(settings, fault)
            may_be_starting = fault.cause in ("unreachable", "busy") and count == 1
            spent = failures >= min(2, settings.retries) and not may_be_starting
            if fault.cause == "rejected" or spent or (out_of_time and failures):
                raise
            await asyncio.sleep(backoff(settings, failures, fault))
            failures += 1


async def _find_request(endpoint: Endpoint, candidates: list[PolicyInput]) -> PolicyInput:
    """Reword the request until the server takes it at full length. Returns the prompt that it answered."""
    settings, dialect = endpoint.settings, endpoint.dialect
    brief, started = {"stop": [" ", "\n"]}, time.monotonic()
    while True:
        prompt = candidates[0]
        limit = settings.max_tokens or (1 if dialect.needs_limit else None)
        try:
            await insist(endpoint, prompt, 1, limit, **brief)
            return prompt
        except PromptTooLong as error:
            if dialect.open_limit:  # Older releases of vLLM refuse it.
                dialect.open_limit = None
                continue
            if prompt is not OPEN_ENDED and len(candidates) > 1:
                candidates = candidates[1:]
                continue
            raise PassbandError(
                f"{endpoint.url} cannot fit even a short prompt with --max-tokens {limit} ({error}). "
                "Lower --max-tokens, or serve the model with a longer context."
            ) from None
        except Fault as fault:
            if fault.status in (401, 403):
                raise key_refused(endpoint.client, fault) from None
            if fault.cause == "rejected" and brief and "stop" in str(fault):
                brief = {}
            elif fault.cause == "rejected" and dialect.adapt(str(fault)):
                log.debug(f"Rewording requests to {endpoint.url}: {fault}")
            elif (
                limit is None
                and settings.api == "completions"
                and fault.status in (400, 422, 500)
                and fault.cause != "busy"
            ):
                dialect.needs_limit = True
            elif fault.cause == "rejected" and len(candidates) > 1:
                candidates = candidates[1:]
            elif fault.cause == "rejected":
                raise PassbandError(
                    f"{endpoint.url} rejects the request ({fault}). Check --endpoint, --model, --api and the "
                    "sampling settings."
                ) from None
            elif time.monotonic() - started < longest_wait(settings, fault):
                candidates = [*candidates[1:], prompt]
                await asyncio.sleep(backoff(settings, 2, fault))
            elif fault.status == 429:
                raise PolicyUnreachable(rate_limited(endpoint.url, fault)) from None
            else:
                raise PolicyUnreachable(
                    f"{endpoint.url} gives no completions ({fault}). Check the server's log. "
                    "If it is only slow, raise --request-timeout."
                ) from None


async def _check_sampling(endpoint: Endpoint, prompts: list[PolicyInput]) -> int:
    """Refuse a greedy server, and return the largest `n` to use.

    A narrow model may have one answer to the open-ended probe, and any model to an easy prompt, so a server
    is greedy only if no prompt at all gives two different samples, not even at a higher temperature.
    """
    settings, found = endpoint.settings, endpoint.description
    at_once = min(PROBE_CHOICES, endpoint.throttle.capacity)
    # llama-server's usage counts one choice only, and Ollama has no `n`.
    use_n = at_once > 1 and found.server not in ("llama-server", "ollama")
    texts = [Counter[str]() for _ in prompts]
    lengths: list[set[int]] = [set() for _ in prompts]
    drawn, cut_off = [0] * len(prompts), set[bool]()

    async def draw(place: int, count: int, **fields: Any) -> list[Rollout]:
        most = PROBE_TOKENS if prompts[place] is OPEN_ENDED else POOL_PROBE_TOKENS
        limit = min(most, settings.max_tokens or (found.context or 4 * most) // 4)
        try:
            answer = await insist(endpoint, prompts[place], count, limit, **fields)
        except (Fault, PromptTooLong):
            return []
        texts[place].update(rollout.text for rollout in answer.rollouts)
        # A server that hides its reasoning still counts its tokens. A group's count is only their sum.
        lengths[place].update(rollout.tokens for rollout in answer.rollouts if count == 1)
        if not endpoint.varied and (varies(place) or not any(drawn)):
            endpoint.sampler, endpoint.varied = Probe(prompts[place], limit, fields), varies(place)
            endpoint.sampled = texts[place]
        endpoint.hides_reasoning |= any(r.truncated and not r.text for r in answer.rollouts)
        endpoint.mixes_scripts |= any(mixes_scripts(r.text) for r in answer.rollouts)
        cut_off.update(rollout.truncated for rollout in answer.rollouts)
        drawn[place] += len(answer.rollouts)
        return answer.rollouts

    def varies(place: int) -> bool:
        return len(texts[place]) > 1 or len(lengths[place]) > 1

    async def varies_alone(place: int, most: int | None = None, **fields: Any) -> bool:
        most = most or PROBE_CHOICES + 2 * use_n
        while drawn[place] < most and not varies(place) and await draw(place, 1, **fields):
            pass
        return varies(place)

    for place, prompt in enumerate(prompts):
        if not use_n:
            break
        if endpoint.throttle.capacity > at_once and prompt is OPEN_ENDED:
            single, group = await asyncio.gather(draw(place, 1), draw(place, at_once))
        else:
            single, group = [], await draw(place, at_once)
        use_n = len(group) > 1
        if len({rollout.text for rollout in group}) > 1:
            if not _usage_is_summed(group, single or await draw(place, 1)):
                return 1
            return LARGEST_GROUP if len(group) == at_once else len(group)
        if prompt is OPEN_ENDED and await varies_alone(place):
            return 1
    for place in range(len(prompts)):
        if await varies_alone(place):
            return 1
    if max(drawn, default=0) < 2:
        raise PolicyUnreachable(f"{endpoint.url} stopped giving completions. Check the server's log.")
    if not any(text.strip() for seen in texts for text in seen):
        if not any(cut_off):
            raise PolicyUnreachable(f"{endpoint.url} gives only empty completions. Check the server's log.")
        return 1  # Hidden reasoning took all of every probe, so there was nothing to compare.
    # A multiple, so that a temperature near 0 is still refused.
    hot, place = (
        min(HIGHEST_TEMPERATURE, 4 * settings.temperature),
        next(at for at, count in enumerate(drawn) if count),
    )
    if hot > settings.temperature and await varies_alone(
        place, drawn[place] + PROBE_CHOICES, temperature=hot
    ):
        log.warning(
            f"{endpoint.url} samples, but at temperature {settings.temperature:g} it gave one text on each prompt "
            "tried. Few prompts may be in the band."
        )
        return 1
    raise PassbandError(
        f"{endpoint.url} samples greedily: different seeds gave the same text on every prompt tried, "
        f"at temperature {settings.temperature:g}. Every pass rate would be 0 or 1. Turn sampling on "
        "in the server, and check --temperature, --top-k and --top-p."
    )


def _usage_is_summed(group: list[Rollout], single: list[Rollout]) -> bool:
    """If the usage counts one choice only, a group seems to have far fewer tokens per character."""

    def density(rollouts: list[Rollout]) -> float:
        return sum(r.tokens for r in rollouts) / (1 + sum(len(r.text) for r in rollouts))

    return density(group) > density(single) * (1 + 1 / len(group)) / 2.5
