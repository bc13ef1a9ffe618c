"""What a planner and the schedule share.

A planner is a generator of steps. It reads only the tally, which changes only when the planner
waits for its oldest open step. So nothing that it decides can depend on when answers arrive.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.recipe import Measuring
from passband.records.measuring import Method, Projection
from passband.statistics.reward_shapes import STEPS
from passband.statistics.reward_sums import UNIT, RewardSums
from passband.types import Band

OPEN_STEPS = 3
"""Steps that run at once. A slow rollout holds nothing up until the two steps after its own run dry."""
_STEP_PROMPTS = 8192
"""A judgement: enough to keep a large server busy, in little memory."""


class EarlierMeasurements(NamedTuple):
    """An earlier build's measurements, aligned with the prompts."""

    successes: Ints | Floats
    """With partial credit, the sum of the rewards."""
    rollouts: Ints
    """0 where unknown."""
    bucket: Ints
    """Index into `BUCKETS`; -1 where unknown."""
    p_hat: Floats | None = None
    """NaN where unknown. It says more than the counts, since it includes that build's priors."""
    others: Sequence[Floats] = ()
    """Pass rates from further builds and from training logs. NaN where unknown."""


class Imported(NamedTuple):
    """For each prompt, what came from elsewhere and so costs nothing."""

    stop: Ints
    """The sample after the last imported one. Any others before it were drawn here."""
    rollouts: Ints
    tokens: Ints

    def among(self, counts: Ints, members: Ints | slice = slice(None)) -> Ints:
        """How many of the members' first `counts` samples are surely imported."""
        rollouts = self.rollouts[members]
        return np.asarray(np.clip(counts - self.stop[members] + rollouts, 0, rollouts))


Rule: TypeAlias = Callable[[int, int, int, int], int]
"""From a prompt's stratum and its `RewardSums`, the count of rollouts to go on to."""


@dataclass(frozen=True)
class Step:
    """Some prompts, each followed until its rule or its limit stops it."""

    members: Ints
    limits: Ints
    """The most rollouts that each member may have at the end of this step."""
    rule: Rule | None = None
    """Without one, go to the limit."""
    strata: Ints | None = None
    closing: bool = False
    """No later step waits for this one, so it need not finish before those that follow it."""


Steps: TypeAlias = Iterator[Step | None]
"""None waits until the oldest open step is in the tally."""


class RolloutCounts:
    """The outcomes of the closed steps, in measuring order."""

    def __init__(self, size: int) -> None:
        self.successes = np.zeros(size, np.int32)
        self.rollouts = np.zeros(size, np.int32)
        self.sums = RewardSums(self.rollouts, np.zeros(size, np.int64), np.zeros(size, np.int64))
        self.levels = np.zeros(STEPS + 1, np.int64)
        """How many rollouts earned about 0, 1 / STEPS, ..., 1."""
        self.tokens = np.zeros(size, np.int64)
        self.dropped = np.zeros(size, bool)
        self.settled = np.zeros(size, bool)
        self.busy = np.zeros(size, bool)
        self.spent = {"rollouts": 0, "tokens": 0}
        self.imported: Imported | None = None
        self.reserved: deque[int] = deque()
        """For each open step, the most rollouts that it can take."""

    def __len__(self) -> int:
        return len(self.rollouts)

    @property
    def mixed(self) -> Flags:
        return self.sums.mixed

    @property
    def graded(self) -> bool:
        """Whether any rollout earned partial credit."""
        return int(self.sums.totals.sum()) != UNIT * int(self.successes.sum())

    @property
    def unsolved(self) -> Flags:
        """The prompts whose rewards have all been equal and less than 1."""
        return np.asarray((self.rollouts > 0) & (self.successes == 0) & ~self.mixed)

    @property
    def measured(self) -> int:
        return int(np.count_nonzero(self.rollouts))

    @property
    def paid(self) -> dict[str, int]:
        """What was spent, less what was imported. A budget counts this."""
        if self.imported is None:
            return self.spent
        free = self.imported.among(self.rollouts)
        tokens = self.imported.tokens * free // np.maximum(self.imported.rollouts, 1)
        return {
            "rollouts": max(self.spent["rollouts"] - int(free.sum()), 0),
            "tokens": max(self.spent["tokens"] - int(tokens.sum()), 0),
        }

    def price(self, members: Ints, limits: Ints) -> Ints:
        """The rollouts that must be paid for to bring each member to its limit."""
        now, imported = self.rollouts[members], self.imported
        free = imported.among(limits, members) - imported.among(now, members) if imported else 0
        return np.asarray(limits - now - free)

    def wait(self, still_open: int = 0) -> Steps:
        while len(self.reserved) > still_open:
            yield None


@dataclass
class PassRateEstimates:
    """A planner's conclusions, in measuring order."""

    p_hat: Floats
    low: Floats
    high: Floats
    in_band: Flags
    kept: Flags
    """The in-band prompts that the set takes."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Fields of the `MeasuringRecord`."""


class Planner(ABC):
    """Decides which prompts get rollouts, and what the outcomes mean."""

    method: Method
    most: int
    """The most rollouts that it gives a prompt."""

    def __init__(self, tally: RolloutCounts, settings: Measuring) -> None:
        self.tally = tally
        self.settings = settings
        self.band = Band(*settings.band)
        self.matched = settings.rollouts or settings.as_accurate_as
        self.expected = 0.0
        """Rollouts expected in all, for the progress line."""
        self.out_of_budget = False
        self.step_prompts = len(tally) if settings.offline else _STEP_PROMPTS
        """The most prompts in a step of plain asks. Offline, a step that had to wait would cost a round."""

    @abstractmethod
    def steps(self) -> Steps: ...

    @abstractmethod
    def kept_so_far(self, sums: RewardSums) -> int:
        """For the progress line, from counts that include the open steps. It must change nothing."""

    @abstractmethod
    def estimates(self) -> PassRateEstimates: ...

    @abstractmethod
    def projection(self) -> Projection: ...

    def head_start(self, imported: Ints) -> Ints:
        """How many of each prompt's imported rollouts to take in before planning. It may ask for the rest."""
        return np.zeros_like(imported)

    def left(self) -> float:
        """The rollouts that the budget is expected to buy beyond those in the tally."""
        if (budget := self.settings.budget) is None:
            return np.inf
        spent = self.tally.paid
        if self.settings.budget_unit == "rollouts":
            return budget - spent["rollouts"]
        if not spent["rollouts"]:
            return self.matched
        return (budget - spent["tokens"]) / max(1.0, spent["tokens"] / spent["rollouts"])

    def room(self) -> float:
        """The rollouts that a new step may take without breaking the budget.

        Lengths are unknown until they are paid for. So a budget in tokens is handed out a part at a
        time, and no faster than the evidence on lengths grows.
        """
        left = self.left()
        if self.settings.budget and self.settings.budget_unit == "tokens" and left > self.matched:
            left = max(self.matched, min(left / 2, 16 * self.tally.paid["rollouts"]))
        return left - sum(self.tally.reserved)

    def top_up(self, members: Ints, limits: Ints) -> Steps:
        """Bring each member to its limit in one ask, in order, as far as the budget goes."""
        short = limits > self.tally.rollouts[members]
        members, limits = members[short], limits[short]
        cost = np.cumsum(self.tally.price(members, limits))
        start = 0
        while start < len(members):
            reach = max(self.room(), 0) + (cost[start - 1] if start else 0)
            stop = min(start + self.step_prompts, int(np.searchsorted(cost, reach, side="right")))
            if stop > start:
                yield Step(members[start:stop], limits[start:stop])
                yield from self.tally.wait(OPEN_STEPS)
                start = stop
            elif self.tally.reserved:
                yield None
            else:
                self.out_of_budget = True
                return
