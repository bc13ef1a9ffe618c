"""Handing out a planner's steps as asks, and collecting the answers in any order."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from passband._support.arrays import Floats, Ints
from passband.measurement.planners.mix import MixPlanner
from passband.measurement.planners.steps import Planner, RolloutCounts, Step, Steps
from passband.measurement.planners.unfinished import unfinished
from passband.records.decisions import BUCKET_OF
from passband.records.measuring import MeasuringRecord, Stopped
from passband.statistics.reward_shapes import STEPS
from passband.statistics.reward_sums import UNIT, RewardSums, in_units
from passband.types import BUCKETS, Ask

REASONS = tuple(BUCKET_OF)


@dataclass(frozen=True)
class Placements:
    """Where each prompt ends. The arrays are by position in the pool."""

    bucket: Ints
    """Index into `BUCKETS`."""
    reasons: Ints
    """Index into `REASONS`."""
    successes: Ints
    rollouts: Ints
    p_hat: Floats
    low: Floats
    high: Floats
    rewards: Floats
    """The successes, with any partial credit."""
    record: MeasuringRecord

    def reason(self, position: int) -> str:
        return REASONS[self.reasons.item(position)]


class _OpenStep:
    """An open step, in plain lists, which are quicker than arrays one item at a time."""

    def __init__(self, step: Step, tally: RolloutCounts, order: Ints) -> None:
        self.step = step
        self.positions: list[int] = order[step.members].tolist()
        self.successes: list[int] = tally.successes[step.members].tolist()
        self.rollouts: list[int] = tally.rollouts[step.members].tolist()
        self.totals: list[int] = tally.sums.totals[step.members].tolist()
        self.squares: list[int] = tally.sums.squares[step.members].tolist()
        self.levels = [0] * (STEPS + 1)
        self.limits: list[int] = step.limits.tolist()
        self.strata: list[int] = [0] * len(self.limits) if step.strata is None else step.strata.tolist()
        self.tokens = [0] * len(self.limits)
        self.dropped: list[int] = []
        self.ready = deque(
            slot for slot in range(len(self.limits)) if self.target(slot) > self.rollouts[slot]
        )
        self.unfinished = len(self.ready)

    def target(self, slot: int) -> int:
        rule, limit = self.step.rule, self.limits[slot]
        if rule is None:
            return limit
        return min(limit, rule(self.strata[slot], self.rollouts[slot], self.totals[slot], self.squares[slot]))

    def add(self, slot: int, rewards: Sequence[float]) -> None:
        successes, failures = rewards.count(1), rewards.count(0)
        self.rollouts[slot] += len(rewards)
        self.successes[slot] += successes
        self.totals[slot] += successes * UNIT
        self.squares[slot] += successes * UNIT * UNIT
        self.levels[0] += failures
        self.levels[STEPS] += successes
        if successes + failures < len(rewards):
            for reward in rewards:
                if 0 < reward < 1:
                    self.totals[slot] += (units := in_units(reward))
                    self.squares[slot] += units * units
                    self.levels[round(reward * STEPS)] += 1

    def copy_to(self, sums: RewardSums) -> None:
        for column, values in zip(sums, (self.rollouts, self.totals, self.squares), strict=True):
            column[self.step.members] = values

    def close(self, tally: RolloutCounts) -> None:
        members = self.step.members
        tally.spent["rollouts"] += sum(self.rollouts) - int(tally.rollouts[members].sum())
        tally.spent["tokens"] += sum(self.tokens)
        tally.successes[members] = self.successes
        self.copy_to(tally.sums)
        tally.levels += self.levels
        tally.tokens[members] += self.tokens
        dropped = members[self.dropped]
        tally.dropped[dropped] = True
        for column in (tally.successes, tally.tokens, *tally.sums):
            column[dropped] = 0
        tally.busy[members] = False
        tally.reserved.popleft()


class Schedule:
    """Says which rollouts are wanted. The result does not depend on the order or timing of the calls."""

    def __init__(
        self,
        planner: Planner,
        order: Ints,
        *,
        floors: Mapping[int, int],
        settled: Mapping[int, int],
    ) -> None:
        self._planner, self._tally, self._order = planner, planner.tally, order
        self.most = max(planner.most, planner.settings.confirm or 0, *floors.values(), *settled.values())
        """The most rollouts that it will ever ask of one prompt, unless more than that were imported."""
        self._steps = self._all_steps(self._in_order(settled), self._in_order(floors))
        self._runs: deque[_OpenStep] = deque()
        self._out: dict[int, tuple[_OpenStep, int]] = {}
        self._waiting = self._ended = False
        self._told = 0

    def next(self) -> Ask | None:
        """The next ask, or None if there is none until an outstanding one is answered."""
        run = self._ready_run()
        if run is None:
            return None
        slot = run.ready.popleft()
        self._out[run.positions[slot]] = run, slot
        return Ask(run.positions[slot], run.rollouts[slot], run.target(slot))

    def tell(self, ask: Ask, rewards: Sequence[float], tokens: Sequence[int]) -> None:
        """Answer a whole ask."""
        if len(rewards) != ask.stop - ask.start:
            raise ValueError(f"{ask} was answered with {len(rewards)} outcomes.")
        run, slot = self._out.pop(ask.position)
        run.add(slot, rewards)
        run.tokens[slot] += int(sum(tokens))
        self._told += len(rewards)
        if run.target(slot) > ask.stop:
            run.ready.append(slot)
        else:
            run.unfinished -= 1

    def drop(self, ask: Ask) -> None:
        """The prompt cannot be measured. Its earlier outcomes are set aside with it."""
        run, slot = self._out.pop(ask.position)
        run.dropped.append(slot)
        run.unfinished -= 1

    @property
    def finished(self) -> bool:
        return not self._out and self._ready_run() is None

    def remaining(self) -> float:
        """The rollouts that are still expected."""
        return 0.0 if self._ended else max(self._planner.expected - self._told, len(self._out), 1.0)

    def kept_so_far(self) -> int:
        """How many prompts the answers up to now would keep."""
        sums = RewardSums(*(column.copy() for column in self._tally.sums))
        for run in self._runs:
            run.copy_to(sums)
        return self._planner.kept_so_far(sums) if sums.rollouts.any() else 0

    def result(self) -> Placements:
        if not self.finished:
            raise RuntimeError("The schedule still has asks to be answered.")
        return self._result

    def _in_order(self, counts: Mapping[int, int]) -> Ints:
        by_position = np.zeros(len(self._order), np.int32)
        by_position[list(counts)] = list(counts.values())
        return by_position[self._order]

    def _all_steps(self, settled: Ints, floors: Ints) -> Steps:
        planner, tally = self._planner, self._tally
        imported = tally.imported.stop if tally.imported else np.zeros_like(settled)
        # A prompt with the fixed number of rollouts is as accurate as was asked.
        tally.settled[:] = (settled > 0) | (imported >= planner.matched)
        first = np.where(tally.settled, np.maximum(settled, imported), planner.head_start(imported))
        yield from planner.top_up(np.flatnonzero(first), first[first > 0])
        yield from tally.wait()
        yield from planner.steps()
        yield from tally.wait()
        measured = np.flatnonzero(tally.rollouts)
        yield from planner.top_up(measured, imported[measured])
        yield from tally.wait()
        # Top-ups come last, so that asking for them changes no other prompt's rollouts.
        floors = np.maximum(floors, tally.unsolved * (planner.settings.confirm or 0))
        floors = np.where((floors > 0) & (tally.rollouts == 0), np.maximum(floors, planner.matched), floors)
        members = np.flatnonzero((floors > tally.rollouts) & ~tally.dropped)
        planner.expected = self._told + float((floors - tally.rollouts)[members].sum())
        yield from planner.top_up(members, floors[members])
        yield from tally.wait()

    def _ready_run(self) -> _OpenStep | None:
        runs = self._runs
        while True:
            for run in runs:
                if run.ready and not run.step.closing:
                    return run
            if not self._advance():
                # Closing steps take turns by depth, so that their longest chains of asks end together.
                return min((r for r in runs if r.ready), key=lambda r: r.rollouts[r.ready[0]], default=None)

    def _advance(self) -> bool:
        """Let the planner take its next step, if it has what it is waiting for."""
        tally = self._tally
        if self._ended or (self._waiting and self._runs[0].unfinished):
            return False
        if self._waiting:
            self._runs.popleft().close(tally)
        step = next(self._steps, False)
        self._waiting, self._ended = step is None, step is False
        if isinstance(step, Step):
            self._runs.append(_OpenStep(step, tally, self._order))
            tally.busy[step.members] = True
            tally.reserved.append(int(np.maximum(step.limits - tally.rollouts[step.members], 0).sum()))
        return True

    @cached_property
    def _result(self) -> Placements:
        planner, tally, settings = self._planner, self._tally, self._planner.settings
        if isinstance(planner, MixPlanner):
            found, (given_up, shares) = planner.conclusions()
        else:
            given_up, shares = unfinished(planner, found := planner.estimates())
        measured, kept = tally.rollouts > 0, int(found.kept.sum())
        first_that_holds = {
            "not_measured": ~measured,
            "in_band": found.kept,
            "over_keep" if kept == settings.keep else "over_mix": found.in_band,
            "given_up": given_up,
            "never_solved": tally.sums.totals == 0,
            "always_solved": tally.successes == tally.rollouts,
            "constant_reward": ~tally.mixed,
            "too_hard": found.p_hat < planner.band.low,
            "too_easy": found.p_hat > planner.band.high,
            "uncertain": measured,
        }
        rank = np.argsort(self._order)
        reasons = np.select([*first_that_holds.values()], [*map(REASONS.index, first_that_holds)])
        reasons = reasons.astype(np.int8)[rank]
        p_hat, low, high = (np.where(measured, x, np.nan)[rank] for x in (found.p_hat, found.low, found.high))
        successes, rollouts = tally.successes[rank], tally.rollouts[rank]

        stopped: Stopped = "budget" if planner.out_of_budget else "done"
        if settings.sample or kept == settings.keep:
            stopped = "sample" if settings.sample else "keep"
        record = MeasuringRecord(
            method=planner.method,
            matched=planner.matched,
            graded=tally.graded,
            reward_levels=tally.levels.tolist() if tally.graded else [],
            stopped=stopped,
            measured=int(measured.sum()),
            rollouts=int(rollouts.sum()),
            tokens=int(tally.tokens.sum()),
            shortfall=settings.keep - kept if settings.keep and not settings.sample else 0,
            shares=shares,
            projection=planner.projection() if settings.sample and measured.any() else None,
            **found.notes,
        )
        bucket = np.array([BUCKETS.index(name) for name in BUCKET_OF.values()], np.int8)[reasons]
        rewards = tally.sums.totals[rank] / UNIT
        return Placements(bucket, reasons, successes, rollouts, p_hat, low, high, rewards, record)
