"""A user's own `Policy`, as an engine."""

import asyncio
import inspect
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from passband.errors import PassbandError, PromptFailed, PromptTooLong
from passband.policies.base import Engine, Identity, Policy
from passband.recipe.policy import Serving
from passband.types import Content, Rollout


class CustomEngine(Engine):
    """A plain `generate` runs in one thread unless `concurrency` asks for more: it may not be thread-safe."""

    def __init__(self, policy: Policy, settings: Serving) -> None:
        if not callable(getattr(policy, "generate", None)):
            raise PassbandError("A policy needs a method generate(prompt, seeds).")
        self._policy, self._model = policy, settings.model
        self._is_async = inspect.iscoroutinefunction(policy.generate)
        self._threads = ThreadPoolExecutor(settings.concurrency or 1)
        self.capacity = settings.concurrency or 256
        self.group = min(16, self.capacity)

    async def open(self) -> Identity:
        return Identity(server="custom", model=self._model)

    async def generate(self, prompt: Content, seeds: range) -> list[Rollout]:
        name = f"{type(self._policy).__name__}.generate"
        try:
            drawn = await self._call(prompt, seeds)
        except (PromptTooLong, PromptFailed, PassbandError):
            raise
        except Exception as error:
            raise PassbandError(f"{name} raised {type(error).__name__}: {error}") from error
        if not (
            isinstance(drawn, Sequence)
            and 0 < len(drawn) <= len(seeds)
            and all(isinstance(rollout, Rollout) and isinstance(rollout.text, str) for rollout in drawn)
        ):
            raise PassbandError(f"{name} must return a list with one Rollout per seed, not {drawn!r:.200}")
        return list(drawn)

    async def _call(self, prompt: Content, seeds: range) -> Any:
        if self._is_async:
            drawn = self._policy.generate(prompt, seeds)
        else:
            loop = asyncio.get_running_loop()
            drawn = await loop.run_in_executor(self._threads, self._policy.generate, prompt, seeds)
        return await drawn if inspect.isawaitable(drawn) else drawn

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
