"""What a curriculum remembers about each prompt."""

from collections.abc import Mapping, Sequence
from math import exp, lgamma
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from passband._support.arrays import Floats
from passband.curriculum.rules import Rules

Id: TypeAlias = str | int
Positions: TypeAlias = NDArray[np.intp]

NEVER = -(2**30)
FOR_GOOD = 2**30
UNKNOWN = -1.0
_JUMP_ODDS = 0.1
"""The prior odds that a pass rate jumps between two groups. A judgement."""


class Measured(NamedTuple):
    """A prompt's rollouts before training."""

    successes: int
    rollouts: int
    p_hat: float | None = None
    """Default: successes / rollouts."""


def _log_beta(successes: float, failures: float) -> float:
    return lgamma(successes + 0.5) + lgamma(failures + 0.5) - lgamma(successes + failures + 1)


def _chance_unchanged(right: float, wrong: float, successes: int, failures: int) -> float:
    """The chance that a new group comes from the same pass rate as the earlier counts.

    Assumes that between groups a rate jumps, with odds `_JUMP_ODDS`, to a fresh draw from Beta(1/2, 1/2). The
    Bayes factor for a jump is B(earlier) B(new) / (B(both) B(none)), with B the Beta function.
    """
    apart = _log_beta(right, wrong) + _log_beta(successes, failures) - _log_beta(0, 0)
    return 1 / (1 + _JUMP_ODDS * exp(min(apart - _log_beta(right + successes, wrong + failures), 50)))


class Evidence:
    """One array for each thing remembered, by the prompt's position in the pool."""

    def __init__(self, size: int) -> None:
        # Discounted counts, as they stood at step `seen_at`.
        self.successes = np.zeros(size)
        self.failures = np.zeros(size)
        self.seen_at = np.full(size, NEVER, np.int32)
        self.ever_solved = np.zeros(size, bool)
        self.first_rate = np.full(size, UNKNOWN)
        self.last_rate = np.full(size, UNKNOWN)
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

    def start(self, position: int, measured: Measured) -> None:
        successes, rollouts, p_hat = measured
        self.successes[position], self.failures[position] = successes, rollouts - successes
        self.first_rate[position] = self.last_rate[position] = (
            successes / rollouts if p_hat is None else p_hat
        )
        self.seen_at[position], self.ever_solved[position] = 0, successes > 0

    def drew(self, positions: Positions, replayed: Positions, step: int) -> None:
        self.drawn_at[positions] = step
        self.visits[positions] += 1
        self.replays[replayed] += 1
        # A prompt that joins late, or returns, does not make up the passes that it missed.
        in_turn = positions[~np.isin(positions, replayed)]
        self.last_pass[in_turn] = np.maximum(self.last_pass[in_turn] + 1, self.last_pass.max())

    def add(self, position: int, successes: int, rollouts: int, step: int, rules: Rules) -> None:
        """Count a group in, after discounting the earlier counts for their age and for any surprise."""
        fading = 0.5 ** ((step - self.seen_at.item(position)) / rules.half_life)
        right, wrong = fading * self.successes.item(position), fading * self.failures.item(position)
        weight = rules.carry * _chance_unchanged(right, wrong, successes, rollouts - successes)
        self.successes[position] = weight * right + successes
        self.failures[position] = weight * wrong + rollouts - successes
        self.seen_at[position] = step
        self.ever_solved[position] |= successes > 0
        rate = self.last_rate[position] = successes / rollouts
        self.stage_low[position] = min(rate, abs(self.stage_low.item(position)))
        counts = rules.retire_at is not None and rate >= rules.retire_at
        self.streak[position] = self.streak.item(position) + rollouts if counts else 0

    def fading(self, positions: Positions, step: int, rules: Rules) -> Floats:
        """The share of their weight that these prompts' counts have kept until now."""
        return np.exp2(np.maximum((self.seen_at[positions] - step) / rules.half_life, -30))

    def shift(self, steps: int) -> None:
        """Renumber the steps."""
        for when in (self.seen_at, self.drawn_at, self.retired_until):
            when[(when != NEVER) & (when != FOR_GOOD)] += steps

    def save(self, ids: Sequence[Id]) -> dict[str, list[Any]]:
        """Columns for the prompts of which anything is known."""
        known = np.flatnonzero((self.seen_at != NEVER) | (self.visits > 0))
        columns = {name: values[known].tolist() for name, values in vars(self).items()}
        return {"id": [ids[position] for position in known.tolist()], **columns}

    def restore(self, columns: Mapping[str, list[Any]], positions: Mapping[Id, int]) -> None:
        """Take over the saved prompts that are still in the pool."""
        found = np.array([positions.get(id, -1) for id in columns["id"]], np.intp)
        for name, values in vars(self).items():
            values[found[found >= 0]] = np.array(columns[name], values.dtype)[found >= 0]
