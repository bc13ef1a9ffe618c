"""A user's own `Policy`, as an engine."""

import asyncio
import inspect
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from passband.errors import NeedsImage, NeedsTools, PassbandError, PromptFailed, PromptTooLong
from passband.policies.base import Engine, Identity, Policy
from passband.recipe.policy import Serving
from passband.text.messages import flattened, has_images
from passband.text.tool_calls import ends_in_call, tool_call, with_calls
from passband.types import Chat, PolicyInput, Rollout, content_of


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

    def require_support(self, prompt: PolicyInput) -> None:
        # `**kwargs` does not count: it would swallow the tools.
        if isinstance(prompt, Chat) and "tools" not in inspect.signature(self._policy.generate).parameters:
            raise NeedsTools("the policy's generate has no parameter `tools`")
        if has_images(content_of(prompt)) and not getattr(self._policy, "takes_images", False):
            raise NeedsImage("the policy does not set `takes_images = True`")

    async def generate(
        self, prompt: PolicyInput, seeds: range, max_tokens: int | None = None
    ) -> list[Rollout]:
        name = f"{type(self._policy).__name__}.generate"
        self.require_support(prompt)
        try:
            drawn = await self._call(prompt, seeds, max_tokens)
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
        if max_tokens:
            drawn = [
                r._replace(tokens=max_tokens, truncated=True) if r.tokens > max_tokens else r for r in drawn
            ]
        try:
            return [_with_reply(rollout, prompt) if rollout.messages else rollout for rollout in drawn]
        except (LookupError, TypeError, AttributeError):
            raise PassbandError(
                f"{name} must give `messages` as a list of messages in OpenAI's form, not {drawn!r:.200}"
            ) from None

    async def _call(self, prompt: PolicyInput, seeds: range, max_tokens: int | None) -> Any:
        generate: Any = self._policy.generate
        if isinstance(prompt, Chat):
            generate, prompt = partial(generate, tools=prompt.tools), prompt.messages
        if max_tokens is not None and "max_tokens" in inspect.signature(self._policy.generate).parameters:
            generate = partial(generate, max_tokens=max_tokens or None)
        if self._is_async:
            drawn = generate(prompt, seeds)
        else:
            loop = asyncio.get_running_loop()
            drawn = await loop.run_in_executor(self._threads, generate, prompt, seeds)
        return await drawn if inspect.isawaitable(drawn) else drawn

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _with_reply(rollout: Rollout, prompt: PolicyInput) -> Rollout:
    """Its calls in OpenAI's form, and in its text."""
    *earlier, reply = rollout.messages or []
    turn, given = len(content_of(prompt)), reply.get("tool_calls") or ()
    calls = [tool_call(call, f"call_{turn}_{at}") for at, call in enumerate(given)]
    rollout = rollout._replace(text=rollout.text or flattened(reply.get("content")))
    if not calls:
        return rollout
    text = rollout.text if ends_in_call(rollout) else with_calls(rollout.text, calls)
    return rollout._replace(text=text, messages=[*earlier, {**reply, "tool_calls": calls}])
