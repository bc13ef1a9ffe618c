"""How the measuring loop gets a task's rollouts: one turn of the policy, or an episode of several."""

import asyncio
from array import array
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Sequence
from itertools import count
from typing import Protocol

from passband.environments.conversation import Turn
from passband.environments.hosting import EpisodeInterrupted, Host
from passband.errors import EpisodeFailed, PromptTooLong
from passband.policies.base import Engine
from passband.types import Content, PolicyInput, Prompt, Rollout, Tool

Request = Callable[[Content, Sequence[Tool] | None], PolicyInput]
"""Turns messages and tools into what an engine is sent."""

_TRIES = 4
"""Plays of one episode before its task is set aside. If one play in ten crashes, one task in 1,000 is lost."""
_INTERRUPTIONS = 100
"""Plays that may be lost to other episodes' faults. It only keeps the repeats finite."""

_numbers = count()


class Player(Protocol):
    """`capacity`, `group` and `doubted` are as an `Engine`'s, in rollouts of any number of turns."""

    @property
    def capacity(self) -> int: ...
    @property
    def group(self) -> int: ...
    @property
    def doubted(self) -> int: ...
    def play(self, task: Prompt, seeds: range) -> Awaitable[list[Rollout]]:
        """As `Engine.generate`. It may also raise `EpisodeFailed`."""
        ...


class SingleTurns:
    """The simplest environment: the policy replies once, and a verifier judges that."""

    def __init__(self, engine: Engine, request: Request) -> None:
        self._engine, self._request = engine, request

    @property
    def capacity(self) -> int:
        return self._engine.capacity

    @property
    def group(self) -> int:
        return self._engine.group

    @property
    def doubted(self) -> int:
        return self._engine.doubted

    def play(self, task: Prompt, seeds: range) -> Awaitable[list[Rollout]]:
        return self._engine.generate(self._request(task.prompt, task.tools), seeds, task.max_tokens)


class Episodes:
    """An episode that fails is played again with its seed. Turns that it asks for again are not drawn again."""

    group = 1

    def __init__(self, engine: Engine, request: Request, host: Host, in_flight: int) -> None:
        self.capacity = in_flight
        self._engine, self._request, self._host = engine, request, host
        self._drawing = self._turns = 0
        self._room = asyncio.Condition()
        self._newest = array("q", [0])
        """After each finished episode: the number of the latest turn in it or in any before it."""

    @property
    def doubted(self) -> int:
        """The episodes since the first that holds a doubted turn."""
        return len(self._newest) - max(1, bisect_right(self._newest, self._turns - self._engine.doubted))

    async def play(self, task: Prompt, seeds: range) -> list[Rollout]:
        drawn: dict[int, tuple[Turn, Rollout | None]] = {}
        newest = failures = interruptions = 0

        async def draw(turn: Turn) -> Rollout | None:
            nonlocal newest
            if turn.seed not in drawn or drawn[turn.seed][0] != turn:
                reply = await self._draw(turn, turn.max_tokens or task.max_tokens, turn.seed == seeds[0])
                drawn[turn.seed], newest = (turn, reply), self._turns
            return drawn[turn.seed][1]

        while True:
            try:
                rollout = await played(self._host, task, seeds[0], draw)
            except EpisodeFailed as error:
                innocent = isinstance(error, EpisodeInterrupted)
                failures, interruptions = failures + (not innocent), interruptions + innocent
                if failures == _TRIES or interruptions == _INTERRUPTIONS:
                    raise
            else:
                self._newest.append(max(self._newest[-1], newest))
                return [rollout]

    async def _draw(self, turn: Turn, max_tokens: int | None, first: bool) -> Rollout | None:
        engine = self._engine
        async with self._room:
            await self._room.wait_for(lambda: self._drawing < engine.capacity)
            self._drawing += 1
        try:
            request = self._request(turn.messages, turn.tools)
            (reply,) = await engine.generate(request, range(turn.seed, turn.seed + 1), max_tokens)
            self._turns += 1
            return reply
        except PromptTooLong:
            if first:  # Later, it is the episode that has filled the context, as it would in training.
                raise
            return None
        finally:
            self._drawing -= 1
            async with self._room:
                self._room.notify(max(1, engine.capacity - self._drawing))


async def played(
    host: Host, task: Prompt, seed: int, draw: Callable[[Turn], Awaitable[Rollout | None]]
) -> Rollout:
    """One play of an episode. What `draw` raises ends it, and is never shown to the environment."""
    number = next(_numbers)
    try:
        step = await host.begin(number, task, seed)
        while isinstance(step, Turn):
            step = await host.resume(number, await draw(step))
        return step
    finally:
        host.end(number)
