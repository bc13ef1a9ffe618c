"""An in-process policy on a cluster: one replica per GPU, or per node where there are no GPUs."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayActorError

from passband._support.logging import log
from passband.cluster.tasks import explained, result_of
from passband.errors import PassbandError
from passband.policies import Engine, Identity, make_engine
from passband.recipe import Serving
from passband.types import Content, PolicyInput, Rollout


class _EngineActor:
    """The local engine, as an actor."""

    def __init__(self, settings: str) -> None:
        self._settings = Serving.model_validate_json(settings)

    async def placed(self) -> None:
        pass

    async def open(self) -> Identity:
        self._engine = make_engine(self._settings)
        return await self._engine.open()

    async def require_support(self, prompt: PolicyInput) -> None:
        self._engine.require_support(prompt)

    async def too_long(self, prompt: PolicyInput, max_tokens: int | None = None) -> str | None:
        return self._engine.too_long(prompt, max_tokens)

    async def preflight(self, prompts: Sequence[PolicyInput]) -> tuple[int, int]:
        await self._engine.preflight(prompts)
        return self._engine.capacity, self._engine.group

    async def generate(
        self, prompt: PolicyInput, seeds: range, max_tokens: int | None = None
    ) -> list[Rollout]:
        return await self._engine.generate(prompt, seeds, max_tokens)

    async def continued(self, prompt: Content, head: str, seed: int, max_tokens: int) -> list[Rollout]:
        return [await self._engine.continued(prompt, head, seed, max_tokens)]


@dataclass(eq=False)
class _Replica:
    actor: Any
    capacity: int = 1
    busy: int = 0


class Replicas(Engine):
    """Sends each call to the least busy replica. A replica that dies is replaced while the others carry on."""

    def __init__(self, settings: Serving) -> None:
        self._settings = settings
        self._actors: list[Any] = []
        self._ready: list[_Replica] = []
        self._starting: set[asyncio.Task[None]] = set()
        self._identity: Identity | None = None
        self._prompts: Sequence[PolicyInput] = ()
        self._losses = 0
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = int(sum(node.get("GPU", 0) for node in nodes))
        self._count = gpus or max(1, sum("CPU" in node for node in nodes))
        # No CPU is reserved, so that verifiers can always run. Ray would then give torch a single thread.
        threads = int(min(node["CPU"] for node in nodes if "CPU" in node)) if not gpus else 1
        self._options = {
            "num_gpus": min(gpus, 1),
            "num_cpus": 0,
            "scheduling_strategy": "SPREAD",
            "max_concurrency": 100_000,
            "runtime_env": {"env_vars": {"OMP_NUM_THREADS": str(threads)}},
        }

    async def open(self) -> Identity:
        with explained():
            self._ready = await asyncio.gather(*(self._start() for _ in range(self._count)))
        assert self._identity
        return self._identity

    def require_support(self, prompt: PolicyInput) -> None:
        result_of(self._ready[0].actor.require_support.remote(prompt))

    def too_long(self, prompt: PolicyInput, max_tokens: int | None = None) -> str | None:
        why: str | None = result_of(self._ready[0].actor.too_long.remote(prompt, max_tokens))
        return why

    async def preflight(self, prompts: Sequence[PolicyInput]) -> None:
        self._prompts = prompts
        with explained():
            await asyncio.gather(*map(self._load, self._ready))
        self._resize()

    async def generate(
        self, prompt: PolicyInput, seeds: range, max_tokens: int | None = None
    ) -> list[Rollout]:
        return await self._draw(len(seeds), "generate", prompt, seeds, max_tokens)

    async def can_continue(self, prompts: Sequence[Content]) -> bool:
        return True

    async def continued(self, prompt: Content, head: str, seed: int, max_tokens: int) -> Rollout:
        return (await self._draw(1, "continued", prompt, head, seed, max_tokens))[0]

    async def _draw(self, count: int, method: str, *arguments: Any) -> list[Rollout]:
        while True:
            replica = await self._least_busy()
            replica.busy += count
            with explained():
                try:
                    rollouts: list[Rollout] = await getattr(replica.actor, method).remote(*arguments)
                    return rollouts
                except RayActorError:
                    self._lose(replica)
                finally:
                    replica.busy -= count

    async def close(self) -> None:
        for starting in self._starting:
            starting.cancel()
        await asyncio.gather(*self._starting, return_exceptions=True)
        for actor in self._actors:
            ray.kill(actor)

    async def _start(self) -> _Replica:
        settings = self._settings.model_dump_json(include=set(Serving.model_fields))
        actor: Any = ray.remote(_EngineActor).options(**self._options).remote(settings)
        self._actors.append(actor)
        try:
            await asyncio.wait_for(asyncio.wrap_future(actor.placed.remote().future()), self._patience)
        except TimeoutError:
            ray.kill(actor)
            raise PassbandError(
                f"Ray found no room for a replica of the policy within {self._patience:g} s. "
                "Free the cluster's GPUs, or raise --outage-timeout."
            ) from None
        identity = await actor.open.remote()
        self._identity = self._identity or identity
        if identity != self._identity:
            raise PassbandError(
                f"The Ray nodes do not all have the same {self._settings.model}, transformers and kind of device."
            )
        return _Replica(actor)

    @property
    def _patience(self) -> float:
        return max(self._settings.outage_timeout, 120)

    async def _load(self, replica: _Replica) -> None:
        replica.capacity, self.group = await replica.actor.preflight.remote(self._prompts)

    def _resize(self) -> None:
        self.capacity = max(1, sum(replica.capacity for replica in self._ready))

    def _lose(self, replica: _Replica) -> None:
        if replica not in self._ready:
            return
        self._ready.remove(replica)
        self._resize()
        self._losses += 1
        if self._losses <= self._settings.retries * self._count:
            log.warning("A replica of the policy died. Its work is being redone, and another is starting.")
            starting = asyncio.create_task(self._replace())
            self._starting.add(starting)
            starting.add_done_callback(self._starting.discard)

    async def _replace(self) -> None:
        try:
            with explained():
                replica = await self._start()
                await self._load(replica)
        except PassbandError as error:
            log.warning("A replica could not be replaced: %s", error)
        else:
            self._ready.append(replica)
            self._resize()

    async def _least_busy(self) -> _Replica:
        while not self._ready:
            if not self._starting:
                raise PassbandError(
                    "Every replica of the policy has died. Run the same command again to resume."
                )
            await asyncio.wait(self._starting, return_when=asyncio.FIRST_COMPLETED)
        return min(self._ready, key=lambda replica: replica.busy / replica.capacity)
