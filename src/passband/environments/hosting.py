"""Running an environment's code on an event loop of its own, so that nothing it does can stall the build."""

import asyncio
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from passband.environments.base import EnvironmentFacts, Loaded
from passband.environments.conversation import Conversation, Turn
from passband.errors import EpisodeFailed, PassbandError
from passband.types import Prompt, Rollout, Verdict
from passband.verifiers.functions import verdict_of

# Both are judgements.
_STUCK_SECONDS = 1.0
"""How long the loop may be silent, once an episode is out of time, before it counts as blocked."""
_TIDYING_SECONDS = 10.0
"""What cancelled episodes and the environment get for cleaning up."""


class EpisodeInterrupted(EpisodeFailed):
    """It was lost through no fault of its own."""


class Host(Protocol):
    """Where episodes run, each under a number. A step gives the next turn that one wants, or its rollout."""

    async def begin(self, number: int, task: Prompt, seed: int) -> Turn | Rollout: ...
    async def resume(self, number: int, reply: Rollout | None) -> Turn | Rollout: ...
    def end(self, number: int) -> None: ...
    async def close(self) -> None: ...


class Hosted(NamedTuple):
    """An environment that is ready to be played."""

    facts: EnvironmentFacts
    host: Host
    in_flight: int


@dataclass(eq=False)
class _Running:
    stage: "_Stage"
    seconds_left: float
    caller: asyncio.AbstractEventLoop
    steps: asyncio.Queue[Turn | Rollout | Exception] = field(default_factory=asyncio.Queue)
    replies: deque[Future[Rollout | None]] = field(default_factory=deque)
    played: Future[None] | None = None
    task: asyncio.Task[Any] | None = None

    def tell(self, step: Turn | Rollout | Exception) -> None:
        with suppress(RuntimeError):  # The build has ended.
            self.caller.call_soon_threadsafe(self.steps.put_nowait, step)

    async def draw(self, turn: Turn) -> Rollout | None:
        self.replies.append(reply := Future[Rollout | None]())
        self.tell(turn)
        return await asyncio.wrap_future(reply)


class LocalHost:
    """`seconds` limits an episode's own time. Waiting for the policy does not count."""

    def __init__(self, loaded: Loaded, seconds: float) -> None:
        self._loaded, self._seconds = loaded, seconds
        self._stage: _Stage | None = None
        self._running: dict[int, _Running] = {}

    def __contains__(self, number: int) -> bool:
        return number in self._running

    async def begin(self, number: int, task: Prompt, seed: int) -> Turn | Rollout:
        stage = self._stage = self._stage or _Stage(self._loaded)
        running = self._running[number] = _Running(stage, self._seconds, asyncio.get_running_loop())
        running.played = asyncio.run_coroutine_threadsafe(self._play(running, task, seed), stage.loop)
        return await self._step(running)

    async def resume(self, number: int, reply: Rollout | None) -> Turn | Rollout:
        running = self._running[number]
        settle(running.replies.popleft(), lambda: reply)  # The environment may have stopped waiting.
        return await self._step(running)

    def end(self, number: int) -> None:
        if (running := self._running.pop(number, None)) and running.played:
            running.played.cancel()

    async def close(self) -> None:
        if stage := self._stage:
            self._stage = None
            await asyncio.to_thread(stage.close)

    async def _step(self, running: _Running) -> Turn | Rollout:
        began = time.monotonic()
        try:
            async with asyncio.timeout(running.seconds_left):
                step = await running.steps.get()
        except TimeoutError:
            step = await self._overdue(running)
        running.seconds_left -= time.monotonic() - began
        if isinstance(step, Exception):
            raise step
        return step

    async def _overdue(self, running: _Running) -> EpisodeFailed:
        """A blocked loop cannot be cancelled. It is left behind, and later episodes get a new one."""
        late, stage = f"the episode took more than {self._seconds:g} s (--episode-timeout)", running.stage
        if await stage.answers():
            return EpisodeFailed(late)
        peers = [peer for peer in self._running.values() if peer.stage is stage]
        if stage is self._stage:
            self._stage, blocking = None, asyncio.current_task(stage.loop)
            stage.culprit = next((peer for peer in peers if peer.task is blocking), None)
            stage.close(wait=False)
        late += ", and blocked the event loop. Put blocking calls in asyncio.to_thread"

        def failure(peer: _Running) -> EpisodeFailed:
            return EpisodeFailed(late) if stage.culprit in (None, peer) else EpisodeInterrupted(late)

        for peer in peers:
            peer.steps.put_nowait(failure(peer))
        return failure(running)

    async def _play(self, running: _Running, task: Prompt, seed: int) -> None:
        (environment, facts), running.task = self._loaded, asyncio.current_task()
        chat = Conversation(running.draw, seed, facts.max_turns)
        try:
            await asyncio.shield(running.stage.entered)
            try:
                result = await environment.run(task, chat)
            except Exception:
                if not chat.refused:
                    raise
                result = 0.0
            rollout = chat.rollout(score_of(result) if facts.gives_reward else None)
            running.tell(rollout or EpisodeFailed("the environment returned without calling chat"))
        except EpisodeFailed as error:
            running.tell(error)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            running.tell(error if type(error) is PassbandError else EpisodeFailed(explained(error)))


def score_of(result: Any) -> float:
    """The number in what an environment returned, which may have any form that a verifier's result may."""
    try:
        verdict = verdict_of(result, None)
    except PassbandError:
        raise EpisodeFailed(f"the environment returned {result!r:.200}, not a reward from 0 to 1") from None
    return verdict.reward if verdict.score is None or isinstance(result, Verdict) else verdict.score


def explained(error: BaseException) -> str:
    """An exception in a user's code, and its line."""
    frames = traceback.extract_tb(error.__traceback__)
    where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error!s:.500}{where}"


class _Stage:
    """An event loop in a thread, on which the environment has been entered."""

    def __init__(self, loaded: Loaded) -> None:
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(_DaemonThreads())
        self.entered: asyncio.Future[None] = self.loop.create_future()
        self.culprit: _Running | None = None
        """The episode that blocked it, if one did and is known."""
        self._closing = asyncio.Event()
        self._thread = threading.Thread(
            target=self._run, args=[loaded], name="passband-episodes", daemon=True
        )
        self._thread.start()

    async def answers(self) -> bool:
        answer = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self.loop))
        done, _ = await asyncio.wait([answer], timeout=_STUCK_SECONDS)
        return bool(done)

    def close(self, *, wait: bool = True) -> None:
        self.loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(2 * _TIDYING_SECONDS if wait else 0)

    def _run(self, loaded: Loaded) -> None:
        asyncio.set_event_loop(self.loop)
        self.loop.run_until_complete(self._hold(loaded))
        self.loop.close()

    async def _hold(self, loaded: Loaded) -> None:
        async with AsyncExitStack() as stack:
            try:
                if isinstance(loaded.environment, AbstractAsyncContextManager):
                    await stack.enter_async_context(loaded.environment)
                self.entered.set_result(None)
            except Exception as error:
                cause = f"The environment {loaded.facts.name} cannot start: {explained(error)}"
                self.entered.set_exception(PassbandError(cause))
            await self._closing.wait()
            if tidying := [task for task in asyncio.all_tasks() if task.cancelling()]:
                await asyncio.wait(tidying, timeout=_TIDYING_SECONDS)
        if left := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in left:
                task.cancel()
            await asyncio.wait(left, timeout=_STUCK_SECONDS)


class _DaemonThreads(ThreadPoolExecutor):
    """For `asyncio.to_thread`. No call waits for a free thread, and one that hangs lets Python exit."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        result: Future[Any] = Future()
        threading.Thread(target=settle, args=[result, lambda: fn(*args, **kwargs)], daemon=True).start()
        return result


def settle(result: Future[Any], work: Callable[[], Any]) -> None:
    """Do the work, unless `result` has been cancelled."""
    if result.set_running_or_notify_cancel():
        try:
            result.set_result(work())
        except (Exception, SystemExit) as error:
            # asyncio can pass on neither of these two.
            odd = isinstance(error, StopIteration | SystemExit)
            result.set_exception(RuntimeError(repr(error)) if odd else error)
