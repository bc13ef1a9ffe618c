"""Answering a schedule's asks: from the ledger where it can, from the policy where it must."""

import asyncio
import gc
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from passband._support.logging import log
from passband.errors import (
    FAILURES,
    PassbandError,
    PromptFailed,
    PromptTooLong,
    VerifierFailed,
    VerifierUnavailable,
)
from passband.measurement.connection import Connection
from passband.measurement.limits import CANNOT_CONTINUE, continued
from passband.measurement.prompts import KeyedPrompts
from passband.measurement.truncation import TruncationWatches
from passband.records.ledger import Ledger
from passband.records.reuse import unfinished
from passband.text.tool_calls import ends_in_call
from passband.types import Ask, Outcome, Prompt, Removal, Rollout, Verdict, with_tools
from passband.verifiers import Judge

# These are round numbers, set by judgement. None changes what a working policy and verifier produce.
_VERIFIER_TRIES = 3
"""Calls before a prompt is set aside, so that one crashed worker costs no row."""
_FAILURES_BEFORE_STOPPING = 8
"""Failed prompts that a run bears before it asks whether most are failing."""
_BACKLOG_PER_WORKER = 8
"""Rollouts that may wait for each call that the verifiers can take at once, before drawing pauses."""
_ASKS_BETWEEN_YIELDS = 256
"""Asks answered from the ledger before the event loop gets a turn."""
_PREFLIGHT_PROMPTS = 10
"""Prompts, spread over the pool, that the first checks of a policy may try."""
_SECONDS_BETWEEN_TICKS = 0.25
"""How often the progress line is drawn."""
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
"""The cycle collector's first threshold while measuring: well above the objects of the requests in flight."""


class Asks(Protocol):
    """The part of a schedule that the loop drives. It never asks for a sample twice."""

    @property
    def finished(self) -> bool: ...
    @property
    def most(self) -> int: ...
    def next(self) -> Ask | None: ...
    def tell(self, ask: Ask, rewards: Sequence[float], tokens: Sequence[int]) -> None: ...
    def drop(self, ask: Ask) -> None: ...


@dataclass(slots=True)
class Spent:
    """What this run has drawn from the policy, and reused from the ledger."""

    rollouts: int = 0
    tokens: int = 0
    reused: int = 0
    discarded: int = 0
    seconds: float = 0.0


@dataclass(slots=True)
class _Job:
    """An ask on its way to being answered."""

    ask: Ask
    prompt: Prompt
    entry: int
    outcomes: list[Outcome | None]
    rewards: list[float]
    tokens: list[int]
    waiting: int
    failed: bool = False
    unfinished: dict[int, int] | None = None
    """By sample, the tokens of the rollouts that a lower limit cut off."""


class Loop:
    """Keeps the policy full. A schedule hears of an ask only when all of it is in, so arrival order decides nothing."""

    def __init__(
        self, keyed: KeyedPrompts, asks: Asks, connection: Connection, judge: Judge, ledger: Ledger, *,
        seed: int, watch: TruncationWatches | None = None, spent: Spent | None = None,
        defer: Callable[[Ask, int, int], Removal | None] | None = None,
    ) -> None:  # fmt: skip
        """With `defer` nothing is drawn. It hears of each range of an ask that the ledger lacks."""
        self._defer = defer
        self.spent = spent or Spent()
        self.dropped: dict[int, Removal] = {}
        self._keyed, self._asks, self._connection = keyed, asks, connection
        self._judge, self._ledger, self._watch, self._player = judge, ledger, watch, connection.player()
        self._seeds = keyed.seeds(seed, asks.most)
        self._entries = [0] * len(keyed)
        self._new = bytearray(len(keyed))
        """Whether this run entered the prompt in the ledger, which then holds nothing to look up."""
        self._wanted: deque[tuple[_Job, int, int]] = deque()
        self._arrived: deque[tuple[_Job, list[tuple[int, Rollout]]]] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._backlog = _BACKLOG_PER_WORKER * judge.capacity
        self._wake = asyncio.Event()
        self._error: BaseException | None = None
        self._drawing = self._judging = self._answered = self._failures = self._run = self._doubted = 0
        self._began = 0.0

    async def run(self, tick: Callable[[Spent], None] = lambda spent: None) -> None:
        """`tick` is called a few times a second, whether or not anything has arrived.

        After `RolloutsSpoiled` the schedule has heard of rollouts that do not count: see `redrawing.until_sound`.
        """
        if discarded := self._ledger.discard_doubted():
            log.info("Drawing %s rollouts again: the server may have gone bad by then.", f"{discarded:,}")
        ticking = asyncio.create_task(self._keep_ticking(tick))
        ticking.add_done_callback(self._done)
        try:
            with _collecting_rarely():
                await self._answer_all()
            if self._run:
                await self._connection.engine.vouch()
            self._read_clock()
            self._refuse_if_failing(least=1)
        finally:
            for task in (ticking, *self._tasks):
                task.cancel()
            await asyncio.gather(ticking, *self._tasks, return_exceptions=True)
            self._commit()
            self.spent.discarded += self._doubted
            if self._run:
                self._connection.engine.forget_doubts()

    def _commit(self) -> None:
        """Doubt is stored with the rollouts that it is about, so that it outlives a kill."""
        if self._run and (doubted := self._player.doubted) != self._doubted:
            self._ledger.doubt(self._run, doubted)
            self._doubted = doubted
        self._ledger.commit()

    async def _answer_all(self) -> None:
        while not self._asks.finished:
            self._wake.clear()
            # Whatever has arrived reaches the disk before more is asked for.
            self._commit()
            if await self._fill():
                await asyncio.sleep(0)
            elif self._tasks:
                await self._wake.wait()
            elif not self._asks.finished:
                raise AssertionError("the schedule waits for an ask that nobody is answering")
            if self._error:
                raise self._error
            # Judging them in a row, and not between one request and the next, keeps the processor's caches warm.
            while self._arrived:
                self._judge_all(*self._arrived.popleft())

    async def _keep_ticking(self, tick: Callable[[Spent], None]) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_TICKS)
            self._read_clock()
            self._commit()
            tick(self.spent)

    def _read_clock(self) -> None:
        if self._began:
            self.spent.seconds = time.monotonic() - self._began

    async def _fill(self) -> bool:
        """Start work until the policy is full or the schedule must wait. True if it only paused for other tasks."""
        player, taken = self._player, 0
        while self._drawing < (capacity := player.capacity) and self._judging < capacity + self._backlog:
            if not self._wanted:
                if (taken := taken + 1) > _ASKS_BETWEEN_YIELDS:
                    return True
                if self._asks.finished or (ask := self._asks.next()) is None:
                    break
                self._take(ask)
                continue
            job, start, stop = self._wanted.popleft()
            if job.failed:
                continue
            if self._defer:
                if job.unfinished:
                    raise PassbandError(CANNOT_CONTINUE)
                if removal := self._defer(job.ask, start, stop):
                    self._fail(job, removal)
                continue
            if not self._run:
                await self._begin(job)
            end = min(stop, start + (1 if job.unfinished else player.group))
            if end < stop:
                self._wanted.appendleft((job, end, stop))
            self._drawing += end - start
            self._spawn(self._draw(job, start, end))
        return False

    async def _begin(self, job: _Job) -> None:
        prompts = self._keyed.prompts
        spread = range(0, len(prompts), max(1, len(prompts) // _PREFLIGHT_PROMPTS))
        others = [prompts[i].prompt for i in spread if i != job.ask.position]
        await asyncio.to_thread(self._judge.ready)
        await self._connection.ready([job.prompt.prompt, *others][:_PREFLIGHT_PROMPTS])
        self._run = self._connection.start_run(self._ledger)
        self._began = time.monotonic() - self.spent.seconds

    def _entry(self, position: int) -> int:
        if not self._entries[position]:
            key = self._keyed.key(position)
            new = self._ledger.enter(key)
            self._entries[position], self._new[position] = new or self._ledger.find(key) or 0, bool(new)
        return self._entries[position]

    def _take(self, ask: Ask) -> None:
        position, start, stop = ask
        entry, size = self._entry(position), stop - start
        job = _Job(ask, self._keyed.prompts[position], entry, [None] * size, [0.0] * size, [0] * size, size)
        if self._watch:
            self._watch[position].asked(position)
        if self._new[position]:
            return self._wanted.append((job, start, stop))
        stored = self._ledger.samples(entry, self._keyed.judge(position), start, stop)
        self.spent.reused += len(stored)
        if len(stored) < size:
            if start == 0 and (why := self._known_refusal(job)):
                return self._fail(job, Removal("too_long", why))
            job.unfinished = unfinished(self._ledger, entry, start, stop)
            for sample in (*(s.sample for s in stored), stop):
                if start < sample:
                    self._wanted.append((job, start, sample))
                start = sample + 1
        if any(sample.outcome is None for sample in stored):
            rollouts = self._ledger.rollouts(entry, ask.start, stop)
            self._judge_all(job, [(s.sample, rollouts[s.sample]) for s in stored if s.outcome is None])
        for sample, tokens, outcome, _, reward, _ in stored:
            if outcome:
                self._note(job, sample, tokens, outcome, reward)
        return None

    def _known_refusal(self, job: _Job) -> str | None:
        connection, context = self._connection, self._connection.identity.context
        if connection.environment:  # What it sends is not the prompt alone, so the policy's word is taken.
            return self._ledger.refusal(job.entry, context) if context or connection.unreachable else None
        # A server that does not tell its context may have been restarted with a longer one, so it is asked again.
        why = self._ledger.refusal(job.entry, context) if context or connection.unreachable else None
        return (
            why
            if why
            and connection.engine.believes(
                why, with_tools(job.prompt.prompt, job.prompt.tools), context, job.prompt.max_tokens
            )
            else None
        )

    async def _draw(self, job: _Job, start: int, stop: int) -> None:
        connection, seed = self._connection, int(self._seeds[job.ask.position])
        head = None
        try:
            if job.unfinished and start in job.unfinished:
                head = Rollout(self._ledger.heads(job.entry, start, stop)[start], job.unfinished[start])
                rollouts = [await continued(connection, job.prompt, head, seed + start)]
            else:
                rollouts = await self._player.play(job.prompt, range(seed + start, seed + stop))
        except PromptTooLong as error:
            self._ledger.refuse(job.entry, str(error), connection.identity.context)
            return self._fail(job, Removal("too_long", str(error)))
        except PromptFailed as error:
            return self._fail(job, Removal(error.reason, str(error)))
        finally:
            self._drawing -= stop - start
        self._ledger.add_rollouts(job.entry, start, rollouts, self._run, seed)
        self.spent.rollouts += len(rollouts)
        self.spent.tokens += sum(rollout.tokens for rollout in rollouts)
        if head:  # Only the rest was paid for and stored, but the whole is judged.
            self.spent.tokens -= head.tokens
            rollouts = [rollouts[0]._replace(text=head.text + rollouts[0].text)]
        if start + len(rollouts) < stop:
            self._wanted.appendleft((job, start + len(rollouts), stop))
        return self._arrived.append((job, list(enumerate(rollouts, start))))

    def _judge_all(self, job: _Job, rollouts: list[tuple[int, Rollout]]) -> None:
        if self._judge.blocks(job.prompt):
            for sample, rollout in rollouts:
                self._judging += 1
                self._spawn(self._judge_aside(job, sample, rollout))
        else:
            for sample, rollout in rollouts:
                self._record(job, sample, rollout.tokens, self._verdict(job, rollout))

    async def _judge_aside(self, job: _Job, sample: int, rollout: Rollout) -> None:
        verdict = await asyncio.wrap_future(self._judge.submit(job.prompt, self._verdict, job, rollout))
        self._judging -= 1
        self._record(job, sample, rollout.tokens, verdict)

    def _verdict(self, job: _Job, rollout: Rollout) -> Verdict | Removal:
        if (
            job.prompt.tools
            and not rollout.episode
            and ends_in_call(rollout)
            and not self._judge.grades_calls(job.prompt)
        ):
            return Removal("needs_tools", "the policy called a tool, and nothing can run it")
        failure = ""
        for _ in range(_VERIFIER_TRIES):
            if job.failed:
                break
            try:
                return self._judge.judge(job.prompt, rollout)
            except VerifierUnavailable:
                raise
            except VerifierFailed as error:
                failure = str(error)
        return Removal("verifier_error", failure)

    def _record(self, job: _Job, sample: int, tokens: int, verdict: Verdict | Removal) -> None:
        if isinstance(verdict, Removal):
            self._fail(job, verdict)
        else:
            self._ledger.add_verdict(job.entry, self._keyed.judge(job.ask.position), sample, verdict)
            self._note(job, sample, tokens, verdict.outcome, verdict.reward)

    def _note(self, job: _Job, sample: int, tokens: int, outcome: Outcome, reward: float) -> None:
        at = sample - job.ask.start
        job.outcomes[at], job.rewards[at], job.tokens[at] = outcome, reward, tokens
        job.waiting -= 1
        if not job.waiting:
            self._answered += 1
            if self._watch:
                self._watch[job.ask.position].answered(job.ask.position, job.outcomes)
            self._asks.tell(job.ask, job.rewards, job.tokens)

    def _fail(self, job: _Job, removal: Removal) -> None:
        if job.failed:
            return
        job.failed = True
        self.dropped[job.ask.position] = removal
        self._failures += removal.reason in FAILURES
        if self._watch:
            self._watch[job.ask.position].dropped(job.ask.position)
        self._asks.drop(job.ask)
        # Failures come back sooner than rollouts do, so asks still in flight are given the benefit of the doubt.
        self._refuse_if_failing(least=_FAILURES_BEFORE_STOPPING + len(self._tasks) + len(self._arrived))

    def _refuse_if_failing(self, least: int) -> None:
        """A few prompts that always fail are set aside. When most do, the fault is not theirs."""
        if self._failures >= least and self._failures > self._answered:
            last = next(r for r in reversed(self.dropped.values()) if r.reason in FAILURES)
            culprit = last.reason.removesuffix("_error")
            raise PassbandError(
                f"Stopped: the {culprit} fails on most prompts. The last failure: {last.detail}\n"
                "Fix that and run the same command again. The rollouts so far are stored."
            )

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.get_running_loop().create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._done)

    def _done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            error = task.exception()
            self._error = self._error or error
        self._wake.set()


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """By default the cycle collector walks the requests in flight again and again, for a fifth of the loop's time."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], _ALLOCATIONS_BETWEEN_COLLECTIONS))
    try:
        yield
    finally:
        gc.set_threshold(*usual)
