"""A policy and its environment, identified and ready, driven from ordinary code."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

import orjson

from passband._support.logging import log
from passband.environments.hosting import Hosted
from passband.environments.playing import Episodes, Player, SingleTurns
from passband.errors import PolicyUnreachable
from passband.measurement import earlier_runs
from passband.policies import make_engine
from passband.policies.base import Engine, Identity, Policy
from passband.policies.batch import BatchEngine
from passband.pools.images import Images
from passband.recipe import Serving
from passband.records.folder import home_of
from passband.records.keys import policy_key, task_key
from passband.records.ledger import FILE, Ledger, StoredRun
from passband.text.messages import without_images
from passband.types import Content, PolicyInput, Prompt, Tool, as_messages, with_tools

T = TypeVar("T")


class Connection:
    """Owns an engine and its event loop. The loop has a thread of its own, so this works inside a notebook."""

    identity: Identity

    def __init__(
        self,
        settings: Serving,
        policy: Policy | None = None,
        engine: Engine | None = None,
        hosted: Hosted | None = None,
    ) -> None:
        self.settings, self._hosted = settings, hosted
        self.environment = hosted.facts if hosted else None
        """None where a rollout is one completion."""
        self._policy, self._engine = policy, engine
        self.served = bool(settings.endpoint) or policy is not None or isinstance(engine, BatchEngine)
        self.unreachable: PolicyUnreachable | None = None
        self.redrawn: str | None = None
        """Why the rollouts that 0.1.0 stored for this policy cannot be used."""
        self.began_offline: Identity | None = None
        """The batch jobs that this server goes on from. The `key` stays theirs."""
        self.images = Images()
        """Where the prompts' images are stored."""
        self._ready = False
        self._runner = asyncio.Runner()
        self._thread = ThreadPoolExecutor(1, "passband")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._thread:
            try:
                if self._hosted:
                    self.run(self._hosted.host.close())
                if self._engine:
                    self.run(self._engine.close())
            finally:
                self._thread.submit(self._runner.close)

    @property
    def engine(self) -> Engine:
        """Made on first use, so that a refusal does not wait for torch to be imported."""
        if self._engine is None:
            self._engine = make_engine(self.settings, self._policy)
        return self._engine

    def player(self) -> Player:
        """For one run of the loop."""
        if not self._hosted:
            return SingleTurns(self.engine, self.request)
        return Episodes(self.engine, self.request, self._hosted.host, self._hosted.in_flight)

    def identify(self, folder: Path | None) -> None:
        """Observe the policy. If it is down, the one that `folder` last used still serves its stored rollouts."""
        if folder:
            self.images = Images(home_of(folder))
        try:
            self.identity = self.run(self.engine.open())
        except PolicyUnreachable as error:
            if not (last := last_identity(folder, self.settings)):
                raise
            self.identity, self.unreachable = last, error
            log.info(
                "The policy does not answer. Going on with the stored rollouts of the one last used here."
            )
        if isinstance(self.engine, BatchEngine) and (last := last_identity(folder, self.settings)):
            # What a server revealed about these weights is part of the key to their stored rollouts.
            weights = self.identity.weights_sha256
            if last.weights_sha256 == weights or (weights is None and self.settings.checkpoint):
                self.identity = last

    def compare_with_stored(self, folder: Path) -> None:
        """Find out whether the policy's rollouts in `folder` still serve. The `key` depends on that."""
        if (folder / FILE).is_file():
            with Ledger.open(folder) as ledger:
                asked = _asked(self.settings)
                self.redrawn = earlier_runs.drawn_wrongly(self.identity, self.settings, ledger, asked)
                self.began_offline = earlier_runs.began_offline(self.identity, self.settings, ledger, asked)
        if self.redrawn:
            log.info(
                "The rollouts that passband 0.1.0 stored here %s, so they do not serve as they are.",
                self.redrawn,
            )

    @property
    def key(self) -> str:
        return self.key_for(None)

    def key_for(self, max_tokens: int | None) -> str:
        """For a prompt with this limit of its own, the key that the settings would give with that limit."""
        identity = self.began_offline or self.identity
        return policy_key(
            self.settings.limited_to(max_tokens),
            identity.weights_sha256,
            identity.revision,
            identity.chat_template,
            identity.context,
            bool(self.redrawn),
        )

    @property
    def key_of(self) -> Callable[[Prompt], bytes]:
        """Gives a task's key in the ledger."""
        key_for, environment = cache(self.key_for), self.environment
        return lambda task: task_key(key_for(task.max_tokens), task, environment)

    def keys_under(self, limit: int, context: int | None, ledger: Ledger) -> set[str]:
        """The keys of this policy's sound rollouts under another token limit, where 0 is none but `context`."""
        now, settings = self.identity, self.settings.limited_to(limit)
        wrong = bool(earlier_runs.drawn_wrongly(now, settings, ledger, _asked(settings)))
        if self.began_offline:
            now, context = self.began_offline, None
        facts = now.weights_sha256, now.revision, now.chat_template, context
        return {policy_key(settings, *facts, redrawn) for redrawn in {wrong, wrong or bool(self.redrawn)}}

    def runs(self, ledger: Ledger) -> list[StoredRun]:
        return ledger.runs(_asked(self.settings))

    def require_same_weights(self, ledger: Ledger) -> None:
        asked = _asked(self.settings)
        earlier_runs.require_same_weights(self.identity, ledger, asked, self.settings.checkpoint)

    def start_run(self, ledger: Ledger) -> int:
        self.require_same_weights(ledger)
        return ledger.start_run(_asked(self.settings), self.identity.model_dump_json())

    def request(self, content: Content, tools: Sequence[Tool] | None = None) -> PolicyInput:
        """What the engine is sent."""
        if self.settings.api != "chat":
            return content
        return with_tools(as_messages(self.images.inlined(content)), tools)

    async def ready(self, prompts: Sequence[Content]) -> None:
        """Check the policy, once, just before its first rollout."""
        if self.unreachable:
            raise self.unreachable
        if not self._ready:
            await self.engine.preflight([self.request(without_images(prompt)) for prompt in prompts])
            self._ready = True

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait for `work`. Ctrl-C cancels it and waits until it has tidied up."""
        started: list[asyncio.Task[Any]] = []

        async def tracked() -> T:
            started.extend(filter(None, [asyncio.current_task()]))
            return await work

        result = self._thread.submit(self._runner.run, tracked())
        try:
            return result.result()
        finally:
            while not result.done():
                for task in started:
                    task.get_loop().call_soon_threadsafe(task.cancel)
                wait([result], timeout=5 if started else 0.01)


def last_identity(folder: Path | None, settings: Serving) -> Identity | None:
    """The policy that last answered to this model and checkpoint in `folder`."""
    if folder is None or not (folder / FILE).is_file():
        return None
    with Ledger.open(folder) as ledger:
        runs = ledger.runs(_asked(settings))
    return Identity.model_validate_json(runs[-1].policy) if runs else None


def _asked(settings: Serving) -> str:
    return orjson.dumps([settings.model, settings.checkpoint]).decode()
