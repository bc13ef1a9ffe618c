"""Episodes on a cluster: one host of the environment on each node."""

import asyncio
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError

from passband.cluster.tasks import explained
from passband.environments.base import EnvironmentFacts
from passband.environments.conversation import Turn
from passband.environments.hosting import LocalHost
from passband.environments.loading import load
from passband.errors import EpisodeFailed, PassbandError
from passband.recipe import Recipe
from passband.types import Prompt, Rollout

_CLOSING_SECONDS = 30.0
"""What a node gets for cleaning up. A judgement."""


class _HostActor:
    """The local host, as an actor."""

    def __init__(self, recipe: str, folder: str, facts: EnvironmentFacts) -> None:
        self._recipe, self._facts = Recipe.model_validate_json(recipe), facts
        self._host: LocalHost | None = None
        # The environment is looked for in the folder that the command ran in, where a node has it.
        with suppress(OSError):
            os.chdir(folder)

    async def begin(self, number: int, task: Prompt, seed: int) -> Turn | Rollout:
        if self._host is None:
            loaded = load(self._recipe, {})
            if not loaded or loaded.facts != self._facts:
                raise PassbandError(
                    "A Ray node has another version of your environment. Install the same on all."
                )
            self._host = LocalHost(loaded, self._recipe.episode_timeout)
        return await self._host.begin(number, task, seed)

    async def resume(self, number: int, reply: Rollout | None) -> Turn | Rollout:
        if self._host is None or number not in self._host:
            raise EpisodeFailed("its process on a Ray node was restarted")
        return await self._host.resume(number, reply)

    async def end(self, number: int) -> None:
        if self._host:
            self._host.end(number)

    async def close(self) -> None:
        if self._host:
            await self._host.close()


class ClusterHost:
    """Each episode goes to the node with the fewest. The policy is still called from here, with its key."""

    def __init__(self, recipe: Recipe, facts: EnvironmentFacts) -> None:
        self._setup = recipe.model_dump_json(), str(Path.cwd()), facts
        self._nodes: list[Any] = []
        self._places: dict[int, int] = {}

    async def begin(self, number: int, task: Prompt, seed: int) -> Turn | Rollout:
        if not self._nodes:
            count = sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes())
            # No CPU is reserved, so that verifiers can always run.
            actor = ray.remote(_HostActor).options(
                num_cpus=0, scheduling_strategy="SPREAD", max_concurrency=100_000, max_restarts=-1
            )
            self._nodes = [actor.remote(*self._setup) for _ in range(max(1, count))]
        busy = Counter(self._places.values())
        place = self._places[number] = min(range(len(self._nodes)), key=busy.__getitem__)
        return await _step(self._nodes[place].begin.options(max_task_retries=1).remote(number, task, seed))

    async def resume(self, number: int, reply: Rollout | None) -> Turn | Rollout:
        return await _step(self._nodes[self._places[number]].resume.remote(number, reply))

    def end(self, number: int) -> None:
        if (place := self._places.pop(number, None)) is not None:
            self._nodes[place].end.remote(number)

    async def close(self) -> None:
        for node in self._nodes:
            with suppress(RayError, TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(node.close.remote().future()), _CLOSING_SECONDS)
            ray.kill(node)


async def _step(pending: Any) -> Turn | Rollout:
    with explained():
        try:
            step: Turn | Rollout = await pending
        except RayActorError:
            raise EpisodeFailed("its process on a Ray node died") from None
    return step
