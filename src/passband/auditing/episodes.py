"""Playing stored episodes again in their environment, with the policy's stored replies."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from passband._support.wording import counted
from passband.auditing.findings import Unchecked
from passband.auditing.rows import Audited
from passband.environments.base import EnvironmentFacts
from passband.environments.conversation import Turn
from passband.environments.hosting import Hosted
from passband.environments.loading import hosted, reloaded
from passband.environments.playing import played
from passband.errors import EpisodeFailed, PassbandError
from passband.records.decisions import by_position
from passband.types import Prompt, Rollout

_ROUNDING = 1e-9


def checks_of(
    folder: Audited, given: Any, options: Mapping[str, Any], quick: bool
) -> dict[str, Callable[[], Iterator[str]]]:
    if not (facts := folder.provenance.environment):
        return {}
    return {"stored episodes earn their rewards": partial(_check, folder, facts, given, options, quick)}


def _check(
    folder: Audited, facts: EnvironmentFacts, given: Any, options: Mapping[str, Any], quick: bool
) -> Iterator[str]:
    recipe = folder.provenance.recipe
    if quick:
        yield Unchecked("episodes were taken from the ledger: --quick was given")
        return
    try:
        environment = hosted(reloaded(recipe, facts, given, options), recipe)
    except PassbandError as refusal:
        if given:
            raise
        yield Unchecked(f"episodes were taken from the ledger. {refusal}")
        return
    with ThreadPoolExecutor(1) as thread:  # A notebook's own thread has a running event loop.
        differences, diverged = thread.submit(asyncio.run, _replay_all(folder, environment)).result()
    yield from differences
    if diverged:
        yield Unchecked(
            f"{counted(diverged, 'episode')} went another way or failed when played again, so their rewards were "
            "taken from the ledger. The environment may depend on more than its task and chat.seed"
        )


async def _replay_all(folder: Audited, environment: Hosted) -> tuple[list[str], int]:
    """Where the same transcript earns another reward, and how many transcripts were not the same."""
    differences, diverged, cases = [], 0, _stored(folder)

    async def replay_some() -> None:
        nonlocal diverged
        for task, sample, seed, stored in cases:
            again = await _replayed(environment, task, seed, stored)
            if not again or (again.episode, again.messages) != (stored.episode, stored.messages):
                diverged += 1
            elif abs((again.reward or 0) - (stored.reward or 0)) > _ROUNDING:
                differences.append(
                    f"{task.id}, sample {sample}: earns {again.reward:g}, not {stored.reward:g}"
                )

    try:
        await asyncio.gather(*(replay_some() for _ in range(environment.in_flight)))
    finally:
        await environment.host.close()
    return sorted(differences), diverged


def _stored(folder: Audited) -> Iterator[tuple[Prompt, int, int, Rollout]]:
    ledger, decisions = folder.ledger, folder.decisions
    for position, used in by_position(decisions.used).items():
        entry = ledger.find(decisions.key(position)) or 0
        seeds = ledger.seeds(entry)
        for sample, rollout in ledger.rollouts(entry, 0, used).items():
            yield folder.measured[position], sample, seeds[sample], rollout


async def _replayed(environment: Hosted, task: Prompt, seed: int, stored: Rollout) -> Rollout | None:
    replies, messages = iter(stored.episode.replies if stored.episode else ()), stored.messages or []

    async def draw(turn: Turn) -> Rollout | None:
        for at, tokens, truncated in replies:
            return Rollout(stored.text, tokens, truncated, [messages[at]])
        return None

    try:
        return await played(environment.host, task, seed, draw)
    except EpisodeFailed:
        return None
