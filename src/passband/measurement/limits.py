"""Using, under this build's token limits, the rollouts that were drawn under others.

A limit only ends a rollout, and does not change how its tokens are drawn. So one that finished within both limits
stands, a longer one is cut off, and one that the old limit cut off is continued. Which earlier limit gives a sample
never depends on that sample's length or outcome, or the pass rate would be biased.

Three things are not exact. A continuation starts from the stored text, whose tokens may differ slightly from those
that were drawn. The text of a rollout that is cut here is shortened in proportion to its tokens. And a build that was
stopped lost its rollouts in flight, which tend to be long. Under a new limit those few are drawn with other seeds, so
their prompts lean slightly towards short rollouts.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from passband._support.logging import log
from passband.errors import PassbandError, PolicyUnreachable, PromptTooLong
from passband.measurement.connection import Connection
from passband.measurement.prompts import KeyedPrompts
from passband.policies.base import Identity
from passband.recipe import Recipe
from passband.records import provenance, reuse
from passband.records.folder import ARCHIVE, Folder
from passband.records.keys import prompt_key
from passband.records.ledger import Ledger
from passband.records.reuse import Earlier, How
from passband.text.messages import has_images
from passband.types import Content, Prompt, Rollout, content_of

CANNOT_CONTINUE = (
    "This build continues rollouts that a lower token limit cut off, and this policy cannot. Use the server "
    "that the build began with, or another --out."
)
_PROMPTS_PROBED = 3
"""Prompts on which a server may show that it continues. A judgement."""
_ROLLOUTS_EXAMINED = 20_000
"""Of those that 0.1.0 stored, for the limit of a build that did not finish."""


class _LimitedPolicy(NamedTuple):
    """This policy under one token limit, where 0 is none but the context."""

    limit: int
    context: int | None
    key: str

    @property
    def reach(self) -> float:
        return self.limit or self.context or math.inf

    def __str__(self) -> str:
        return f"a limit of {self.limit:,} tokens" if self.limit else "no token limit"


class _Offer(NamedTuple):
    """What one source has for one prompt."""

    source: _LimitedPolicy
    limit: int
    """The prompt's limit now."""
    plain: bool
    """False for tools and images. A call that a limit cut in two could not be read."""
    samples: list[tuple[Earlier, How, int]]

    @property
    def terms(self) -> tuple[_LimitedPolicy, int, bool]:
        return self.source, self.limit, self.plain


def reuse_other_limits(keyed: KeyedPrompts, recipe: Recipe, policy: Connection, ledger: Ledger) -> None:
    """Give the prompts the samples that they lack and another limit has. An episode's later turns may depend on
    where an earlier one ended, so episodes are left alone."""
    if policy.environment:
        return
    own = {recipe.token_limit(limit) or 0 for limit in (None, *(pool.max_tokens for pool in recipe.pools))}
    sources = _sources(policy, ledger, reuse.note_limits(ledger, own))
    if len(own) == 1:
        sources = [source for source in sources if source.key != policy.key]
    if not sources:
        return
    ledger.discard_doubted()
    usable, taken = _usable(keyed, policy, ledger, sources), Counter[How]()
    if not usable:
        return
    with ledger.all_or_nothing():
        for key, _, has, offers in _offers(keyed, policy, ledger, sources):
            entry = 0
            for offer in offers:
                for earlier, how, tokens in offer.samples if offer.terms in usable else ():
                    if earlier.sample not in has:
                        entry = entry or ledger.enter(key) or ledger.find(key) or 0
                        reuse.take_over(ledger, entry, earlier, how, tokens)
                        has.add(earlier.sample)
                        taken[how] += 1
            if entry:
                reuse.copy_verdicts(ledger, entry)
    log.info(
        "Reusing the rollouts drawn with %s: %s stand as they are, %s are cut off, and %s are continued if needed.",
        " or ".join(sorted({str(source) for source, *_ in usable})),
        *(f"{taken[how]:,}" for how in ("whole", "cut", "continued")),
    )


def limits_by_key(policy: Connection, ledger: Ledger) -> dict[str, float]:
    """This policy's keys under the limits that the folder has seen. No limit is infinity."""
    limits = reuse.note_limits(ledger, {policy.settings.max_tokens or 0})
    found = {source.key: source.limit or math.inf for source in _sources(policy, ledger, limits)}
    return found | {policy.key: policy.settings.max_tokens or math.inf}


def _usable(
    keyed: KeyedPrompts, policy: Connection, ledger: Ledger, sources: list[_LimitedPolicy]
) -> set[tuple[_LimitedPolicy, int, bool]]:
    """The terms that add samples and can be met. They hold for all prompts or none: to draw again only the prompts
    with a cut-off rollout would favour short ones."""
    adding, cut_off, uncounted = set(), set(), set()
    examples: list[Content] = []
    for _, prompt, has, offers in _offers(keyed, policy, ledger, sources):
        for offer in offers:
            if any(earlier.sample not in has for earlier, *_ in offer.samples):
                adding.add(offer.terms)
            if (
                0 < offer.limit <= offer.source.reach
            ):  # It settles these samples, so no lower limit adds them.
                has.update(earlier.sample for earlier, *_ in offer.samples)
            if any(how == "continued" and not earlier.unfinished for earlier, how, _ in offer.samples):
                cut_off.add(offer.terms)
                if offer.plain and len(examples) < _PROMPTS_PROBED:
                    examples.append(prompt.prompt)
            # A user's policy need not count its tokens.
            if policy.identity.server == "custom" and not all(
                earlier.tokens for earlier, *_ in offer.samples
            ):
                uncounted.add(offer.terms)
    unmet = adding & cut_off
    if any(plain for *_, plain in unmet):
        with suppress(PolicyUnreachable):
            if policy.run(_can_continue(policy, examples)):
                unmet = {terms for terms in unmet if not terms[2]}
    for source, _, plain in sorted(unmet, key=str):
        log.info(
            "Some rollouts were cut off under %s, and %s cannot continue them. Drawing only those again would bias "
            "the pass rates, so none of that limit's is used.",
            source,
            "this policy" if plain else "prompts with tools or images",
        )
    return adding - unmet - uncounted


def _offers(
    keyed: KeyedPrompts, policy: Connection, ledger: Ledger, sources: list[_LimitedPolicy]
) -> Iterator[tuple[bytes, Prompt, set[int], list[_Offer]]]:
    """Each prompt that another limit knows: with its key, the samples that it has, and the offers, best first."""
    context = policy.identity.context
    for position, prompt in enumerate(keyed.prompts):
        own, limit, offers = keyed.key(position), policy.settings.token_limit(prompt.max_tokens) or 0, []
        for source in sources:
            # Where a shorter context would end a rollout depends on the prompt's tokens, which are not stored.
            if not limit and context and (source.context or 0) > context:
                continue
            key = prompt_key(source.key, prompt.prompt, prompt.tools)
            if key != own and (entry := ledger.find(key)):
                drawn = [earlier for earlier in reuse.held(ledger, entry) if earlier.seed >= 0]
                samples = [(earlier, *_fitted(earlier, source, limit, context)) for earlier in drawn]
                offers.append(_Offer(source, limit, not (prompt.tools or has_images(prompt.prompt)), samples))
        if offers:
            yield own, prompt, {held.sample for held in reuse.held(ledger, ledger.find(own) or 0)}, offers


def _fitted(earlier: Earlier, source: _LimitedPolicy, limit: int, context: int | None) -> tuple[How, int]:
    """What becomes of a rollout, and its tokens then. It is cut by its stored length, as `plan` counts it.

    That length is an estimate where a request had several choices. A cut-off rollout's is known: it is the limit.
    """
    tokens = source.limit if earlier.truncated and source.limit and not earlier.unfinished else earlier.tokens
    if limit and tokens >= limit + (not earlier.truncated):
        return "cut", limit
    has_more_room = source.limit or earlier.unfinished or (context or 0) > (source.context or math.inf)
    if earlier.truncated and (has_more_room or (limit and not source.context)):
        return "continued", tokens
    return "whole", tokens


def _sources(policy: Connection, ledger: Ledger, limits: set[int]) -> list[_LimitedPolicy]:
    """The keys that this policy may have had under other limits, the highest first."""
    runs = policy.runs(ledger)
    if not runs:
        return []
    if released := [run.id for run in runs if run.format == 1]:
        limits = limits | _released_limits(ledger, released)
    contexts = {Identity.model_validate_json(run.policy).context for run in runs}
    largest = max(filter(None, contexts), default=None)
    sources = {
        _LimitedPolicy(limit, context, key)
        for limit in limits
        for context in ([largest] if limit else contexts)
        for key in policy.keys_under(limit, context, ledger)
    }
    return sorted(sources, key=lambda source: (-source.reach, source.key))


def _released_limits(ledger: Ledger, runs: list[int]) -> set[int]:
    """0.1.0 did not note its limits in the ledger. A build's provenance has one, and cut-off rollouts show one."""
    limits, home = {0}, ledger.path.parent
    for file in (home / provenance.FILE, *home.glob(f"{ARCHIVE}/*/{provenance.FILE}")):
        with suppress(PassbandError):
            limits.add(Folder(file.parent).provenance.recipe.max_tokens or 0)
    for run in runs:
        cut = Counter(tokens for tokens, truncated in ledger.lengths([run], _ROLLOUTS_EXAMINED) if truncated)
        limits.update(tokens for tokens, _ in cut.most_common(1))
    return limits


async def _can_continue(policy: Connection, prompts: list[Content]) -> bool:
    if policy.served and policy.identity.server != "custom":
        await policy.ready(prompts)
    return await policy.engine.can_continue([content_of(policy.request(prompt)) for prompt in prompts])


async def continued(policy: Connection, prompt: Prompt, head: Rollout, seed: int) -> Rollout:
    """The rest of a rollout that a lower limit cut off, with the tokens of all of it."""
    limit, sent = policy.settings.token_limit(prompt.max_tokens), content_of(policy.request(prompt.prompt))
    if not await policy.engine.can_continue([sent]):
        raise PassbandError(CANNOT_CONTINUE)
    try:
        rest = await policy.engine.continued(sent, head.text, seed, limit - head.tokens if limit else 0)
    except PromptTooLong:
        if limit:
            raise
        rest = Rollout("", 0, True)  # It had filled the context already.
    text, tokens = head.text + rest.text, head.tokens + rest.tokens
    # The policy does not notice a stop string that the old limit cut in two.
    ends = [text.index(stop) + len(stop) for stop in policy.settings.stop if stop in text]
    if ends:
        return Rollout(text[len(head.text) : min(ends)], tokens)
    return Rollout(rest.text, tokens, rest.truncated)
