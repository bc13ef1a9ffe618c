"""Finding the rung of a difficulty ladder at which most prompts are in the band. No I/O."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from passband._support.arrays import Ints
from passband.types import Band

# The sizes of the search are judgements.
PROMPTS_PER_RUNG = 16
COARSE_ROLLOUTS, FINE_ROLLOUTS = 2, 8
"""Rollouts for each of a rung's prompts: to tell which side of the band it is on, and to estimate its yield."""
_MOST_FINE_TRIALS = 4


class Trial(NamedTuple):
    """A rung's prompts, each with the same number of rollouts."""

    successes: Ints
    rollouts: int

    @property
    def pass_rate(self) -> float:
        return float(self.successes.mean()) / self.rollouts

    def in_band(self, band: Band) -> int:
        """To the nearest success, since a narrow band may lie between two counts."""
        mixed, slack = (self.successes > 0) & (self.successes < self.rollouts), 0.5 / self.rollouts
        near = Band(band.low - slack, band.high + slack).holds(self.successes / self.rollouts)
        return int(np.count_nonzero(mixed & near))

    def expected_yield(self, band: Band) -> float:
        """The mean over prompts of P(pass rate in the band), each under Beta(successes + 1/2, failures + 1/2)."""
        from scipy.special import betainc

        low, high = (betainc(self.successes + 0.5, self.rollouts - self.successes + 0.5, end) for end in band)
        return float(np.mean(high - low))


class Found(NamedTuple):
    trials: dict[int, Trial]
    best: int | None
    """None if no rung that was tried has a prompt in the band."""


def search(rungs: int, band: Band, measure: Callable[[int, int], Trial | None]) -> Found:
    """Bisect for the band's middle with a glance at each rung, then look closely at the rungs on either side of it.

    It assumes that the pass rate falls along the ladder. A closer look may move the crossing, and then the bisection
    goes on from there. The choice is by yield, since a mean of one half may also be half of the prompts always solved
    and half never. `measure(rung, rollouts)` gives None for a rung that cannot be used.

    A rung cannot be used if its generator fails, is too slow, or has fewer than `PROMPTS_PER_RUNG` distinct prompts.
    """
    usable, middle = list(range(rungs)), (band.low + band.high) / 2
    trials: dict[int, Trial] = {}

    def tried(rung: int, rollouts: int) -> bool:
        if rung in trials and trials[rung].rollouts >= rollouts:
            return True
        if (trial := measure(rung, rollouts)) is None:
            usable.remove(rung)
            trials.pop(rung, None)
            return False
        trials[rung] = trial
        return True

    def crossing() -> list[int]:
        easy, hard = -1, rungs
        while between := [rung for rung in usable if easy < rung < hard]:
            known = [rung for rung in between if rung in trials]
            choices = known or between
            rung = choices[(len(choices) - 1) // 2]
            if tried(rung, COARSE_ROLLOUTS):
                easy, hard = (rung, hard) if trials[rung].pass_rate > middle else (easy, rung)
        return [rung for rung in (easy, hard) if rung in trials]

    for _ in range(_MOST_FINE_TRIALS):
        unsure = [
            rung
            for rung in crossing()
            if trials[rung].rollouts < FINE_ROLLOUTS and 0 < trials[rung].pass_rate < 1
        ]
        if not unsure:
            break
        tried(min(unsure, key=lambda rung: abs(trials[rung].pass_rate - middle)), FINE_ROLLOUTS)
    finalists = [
        rung
        for rung, trial in sorted(trials.items())
        if trial.rollouts == FINE_ROLLOUTS and trial.in_band(band)
    ]
    return Found(
        dict(sorted(trials.items())),
        max(finalists, key=lambda r: trials[r].expected_yield(band), default=None),
    )
