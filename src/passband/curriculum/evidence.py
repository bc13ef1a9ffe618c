"""What a curriculum remembers about each prompt."""

from collections.abc import Mapping, Sequence
from copy import copy
from math import exp, lgamma
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from passband._support.arrays import Floats
from passband.curriculum.earned import Earned
from passband.curriculum.rules import Rules

Id: TypeAlias = str | int
Positions: TypeAlias = NDArray[np.intp]

NEVER = -(2**30)
FOR_GOOD = 2**30
UNKNOWN = -1.0
_JUMP_ODDS = 0.1
"""The prior odds that a pass rate jumps between two groups. A judgement."""
_WIDE_ROLLOUTS = 2
"""A graded prompt's variance starts from this many rollouts that vary as much as 0 and 1 do. A judgement."""


class Measured(NamedTuple):
    """A prompt's rollouts before training."""

    successes: float
    """With graded rewards, their sum."""
    rollouts: int
    p_hat: float | None = None
    """Default: successes / rollouts."""
    reward_std: float | None = None
    """For graded rewards, their standard deviation. 0 says that they were all equal."""

    @property
    def earned(self) -> Earned:
        """A standard deviation does not say how many rewards differed, so any above 0 counts as 0 and 1 would."""
        minority = min(self.successes, self.rollouts - self.successes)
        if self.reward_std is None and self.successes % 1 == 0:
            return Earned.binary(int(self.successes), self.rollouts)
        if not minority:
            return Earned.binary(round(self.successes), self.rollouts)
        if self.reward_std is None:
            return Earned(0, self.rollouts, self.successes, minority)
        inner = self.successes * (1 - self.successes / self.rollouts) - self.rollouts * self.reward_std**2
        return Earned(0, self.rollouts, self.successes, minority if self.reward_std else 0, max(inner, 0))


def _log_beta(successes: float, failures: float) -> float:
    return lgamma(successes + 0.5) + lgamma(failures + 0.5) - lgamma(successes + failures + 1)


def _chance_unchanged(right: float, wrong: float, successes: float, failures: float) -> float:
    """The chance that a new group comes from the same pass rate as the earlier counts.

    Assumes that between groups a rate jumps, with odds `_JUMP_ODDS`, to a fresh draw from Beta(1/2, 1/2). The
    Bayes factor for a jump is B(earlier) B(new) / (B(both) B(none)), with B the Beta function.
    """
    apart = _log_beta(right, wrong) + _log_beta(successes, failures) - _log_beta(0, 0)
    return 1 / (1 + _JUMP_ODDS * exp(min(apart - _log_beta(right + successes, wrong + failures), 50)))


class Evidence:
    """One array for each thing remembered, by the prompt's position in the pool."""

    def __init__(self, size: int) -> None:
        # Discounted counts, as they stood at step `seen_at`. A reward of r is r of a success and 1 - r of a failure.
        self.successes = np.zeros(size)
        self.failures = np.zeros(size)
        self.minority = np.zeros(size)
        self.inner = np.zeros(size)
        self.seen_at = np.full(size, NEVER, np.int32)
        # Whether the prompt has ever earned a partial reward.
        self.graded = np.zeros(size, bool)
        self.ever_solved = np.zeros(size, bool)
        self.first_rate = np.full(size, UNKNOWN)
        self.last_rate = np.full(size, UNKNOWN)
        # Whether those two rates are of one partial reward throughout.
        self.first_flat = np.zeros(size, bool)
        self.last_flat = np.zeros(size, bool)
        self.drawn_at = np.full(size, NEVER, np.int32)
        self.visits = np.zeros(size, np.int32)
        self.replays = np.zeros(size, np.int32)
        # The pass over the pool in which the prompt last had its turn.
        self.last_pass = np.zeros(size, np.int32)
        # Rollouts in the current run of groups that count towards retirement.
        self.streak = np.zeros(size, np.int32)
        self.retired_until = np.full(size, NEVER, np.int32)
        # The lowest pass rate of a group in this stage.
        self.stage_low = np.full(size, UNKNOWN)

    def part(self, span: slice) -> "Evidence":
        """A view of these prompts. Changes to it are changes to the whole."""
        part = copy(self)
        vars(part).update({name: values[span] for name, values in vars(self).items()})
        return part

    def measure(self, position: int, measured: Measured, step: int, rules: Rules) -> None:
        """Count in rollouts that were made outside training, on the policy of `step`."""
        earned = measured.earned
        rate = self.first_rate[position] = earned.mean if measured.p_hat is None else measured.p_hat
        self.first_flat[position] = earned.flat
        if step >= self.seen_at.item(position):
            self.last_rate[position], self.last_flat[position] = rate, earned.flat
            if not rules.counts_to_retirement(earned.mean):
                self.streak[position] = 0
                if self.retired_until.item(position) != FOR_GOOD:
                    self.retired_until[position] = NEVER
        self._count_in(position, earned, step, rules)

    def drew(self, positions: Positions, replayed: Positions, step: int) -> None:
        self.drawn_at[positions] = step
        self.visits[positions] += 1
        self.replays[replayed] += 1
        # A prompt that joins late, or returns, does not make up the passes that it missed.
        in_turn = positions[~np.isin(positions, replayed)]
        self.last_pass[in_turn] = np.maximum(self.last_pass[in_turn] + 1, self.last_pass.max())

    def add(self, position: int, earned: Earned, step: int, rules: Rules) -> None:
        """Count a group in."""
        self._count_in(position, earned, step, rules)
        rate = self.last_rate[position] = earned.mean
        self.last_flat[position] = earned.flat
        self.stage_low[position] = min(rate, abs(self.stage_low.item(position)))
        counts = rules.counts_to_retirement(rate)
        self.streak[position] = self.streak.item(position) + earned.rollouts if counts else 0

    def _count_in(self, position: int, earned: Earned, step: int, rules: Rules) -> None:
        """Join two sets of counts, after discounting the older for its age and for any surprise in the newer."""
        seen_at, total = self.seen_at.item(position), earned.total
        newer = [total, earned.rollouts - total, earned.minority, earned.inner]
        columns = self.successes, self.failures, self.minority, self.inner
        if seen_at != NEVER:
            older = [column.item(position) for column in columns]
            if step < seen_at:
                older, newer = newer, older
            fading = 0.5 ** (abs(step - seen_at) / rules.half_life)
            older = [fading * count for count in older]
            weight = rules.carry * _chance_unchanged(older[0], older[1], newer[0], newer[1])
            newer = [weight * old + new for old, new in zip(older, newer, strict=True)]
        for column, count in zip(columns, newer, strict=True):
            column[position] = count
        self.seen_at[position] = max(step, seen_at)
        if total:
            self.ever_solved[position] = True
        if earned.partial:
            self.graded[position] = True

    def counts(self, positions: Positions, *, of_spread: bool = False) -> tuple[Floats, Floats]:
        """Successes and failures, which tell the mean reward m.

        As in a quasi-binomial model, a graded prompt's are divided by its dispersion, variance / (m (1 - m)).

        `of_spread` gives those of a solved-or-not prompt whose groups would be silent as often: a graded prompt's
        rollouts with the commonest reward and without it, the larger count on the side of its mean.
        """
        successes, failures = self.successes[positions], self.failures[positions]
        graded = self.graded[positions]
        if not graded.any():
            return successes, failures
        minority, rollouts = self.minority[positions], successes + failures
        if of_spread:
            split = np.where(successes > failures, rollouts - minority, minority)
            return np.where(graded, split, successes), np.where(graded, rollouts - split, failures)
        narrower = np.minimum(self.inner[positions] * rollouts / np.maximum(successes * failures, 1e-300), 1)
        dispersion = 1 - narrower * rollouts / (rollouts + _WIDE_ROLLOUTS)
        return successes / dispersion, failures / dispersion

    def fading(self, positions: Positions, step: int, rules: Rules) -> Floats:
        """The share of their weight that these prompts' counts have kept until now."""
        return np.exp2(np.maximum((self.seen_at[positions] - step) / rules.half_life, -30))

    def usage(self, step: int) -> dict[str, float]:
        """Effective prompts are (sum of visits)^2 / sum of visits^2."""
        visits = self.visits[self.visits > 0].astype(float)
        return {
            "retired": int((self.retired_until > step).sum()),
            "prompts_seen": len(visits),
            "effective_prompts": float(visits.sum() ** 2 / max(visits @ visits, 1)),
        }

    def shift(self, steps: int) -> None:
        """Renumber the steps."""
        for when in (self.seen_at, self.drawn_at, self.retired_until):
            when[(when != NEVER) & (when != FOR_GOOD)] += steps

    def save(self, ids: Sequence[Id]) -> dict[str, list[Any]]:
        """Columns for the prompts of which anything is known."""
        known = np.flatnonzero((self.seen_at != NEVER) | (self.visits > 0))
        columns = {name: values[known].tolist() for name, values in vars(self).items()}
        return {"id": [ids[position] for position in known.tolist()], **columns}

    def differs_from(self, columns: Mapping[str, list[Any]], positions: Mapping[Id, int]) -> bool:
        """Whether a saved prompt started from another measurement than it has here."""
        found = np.array([positions.get(id, -1) for id in columns["id"]], np.intp)
        here, saved = self.first_rate[found], np.array(columns["first_rate"], float)
        return bool(((found >= 0) & (here != UNKNOWN) & (here != saved)).any())

    def restore(self, columns: Mapping[str, list[Any]], positions: Mapping[Id, int]) -> None:
        """Take over the saved prompts that are still in the pool."""
        found = np.array([positions.get(id, -1) for id in columns["id"]], np.intp)
        for name, values in vars(self).items():
            values[found[found >= 0]] = np.array(columns[name], values.dtype)[found >= 0]
