"""The best stopping rules under a prior, by backward induction over a prompt's states."""

from copy import copy
from functools import cache
from typing import NamedTuple

import numpy as np

from passband._support.arrays import Floats, Ints
from passband.statistics.grid import in_band_share, normalized
from passband.statistics.prior import CountTable
from passband.statistics.reward_models import BINARY, RewardModel
from passband.types import Band

_REQUEST_COST = 0.4
"""What a request and its round of waiting cost, in rollouts. A judgement: more gives fewer, larger requests."""


def most_rollouts(matched: int) -> int:
    """The most that one prompt gets: 2.5 times the fixed number whose accuracy is matched."""
    return 5 * matched // 2


def stop_counts(matched: int) -> list[int]:
    """The counts at which a prompt may stop. They grow by about a third, which bounds its rounds."""
    most, counts = most_rollouts(matched), [0, max(2, matched // 16)]
    while counts[-1] < most:
        counts.append(min(most, counts[-1] + max(1 if counts[-1] < 4 else 2, round(counts[-1] / 3))))
    return counts


class StoppingPoints:
    """The states in which a prompt may stop, with the fields of a `StateChain`."""

    rounds: int | None = None
    """The most requests that a prompt has left."""

    def __init__(self, matched: int, rewards: RewardModel = BINARY) -> None:
        counts = stop_counts(matched)
        self.matched, self.rewards, self.counts, self.most = matched, rewards, np.array(counts), counts[-1]
        self.rollouts, self.mixed, self.state, self.chances, self.paths = rewards.chain(counts)

    def within(self, rounds: int) -> "StoppingPoints":
        """The same stops, for a prompt that may be asked only so many more times."""
        limited = copy(self)
        limited.rounds = rounds
        return limited

    def states(self, count: int) -> slice:
        return slice(*np.searchsorted(self.rollouts, [count, count + 1]))

    def mass(self, cells: CountTable, weights: Floats) -> Floats:
        """The expected number of the prompts in each grid cell, knowing only their states, as a rule does."""
        joint = weights[cells.strata] * self.chances[self.state[cells.rollouts, cells.codes]]
        return np.asarray(cells.counts @ normalized(joint, 1))

    def fixed_chance(self, band: Band) -> Floats:
        """On the grid, the chance that the fixed number of rollouts keeps a prompt."""
        return self.rewards.fixed_chance(band, self.matched)

    def floor(self, wanted: Ints | float) -> Ints:
        """The highest stop that is no more than each number wanted."""
        return np.asarray(self.counts[np.searchsorted(self.counts, wanted, side="right") - 1])


class RuleForecast(NamedTuple):
    """What each candidate rule is expected to make of a prompt, by candidate, stratum and state."""

    kept: Floats
    true: Floats
    """The chance that it is kept and truly in the band."""
    cost: Floats
    """Further rollouts."""
    value: Floats
    target: Ints
    gains: Floats
    """Under each of the other priors, the chance that it is kept rightly less the chance that it is kept wrongly."""

    def rule(self, stops: StoppingPoints, candidate: int) -> Ints:
        """By stratum, rollouts and code, the count to go on to."""
        return np.asarray(self.target[candidate][:, stops.state])


def solve_stopping(
    stops: StoppingPoints,
    weights: Floats,
    band: Band,
    bars: Floats,
    prices: Floats,
    optional: bool = False,
    others: Floats | None = None,
) -> RuleForecast:
    """For each pair of bar and price, the rule that maximises E[kept * (in band - bar) - price * rollouts].

    A prompt may be kept only once its rewards have differed. With a bar of 1/2 this minimises
    misplaced / 2 + price * rollouts. Unless `optional`, every prompt gets at least the first stop's rollouts.
    A request may reach any of the next three stops. Where `stops.rounds` limits the requests, they cost nothing
    and may reach any stop, and the rule gives the first of them. The rules are also assessed under the priors
    in `others`.

    Values are carried multiplied by the prior chance of one path to their state. The value of going
    on is then a sum over paths, which is the same matrix for every stratum and candidate.
    """
    chance = weights @ stops.chances.T
    in_band = (weights * in_band_share(band)) @ stops.chances.T
    others = np.empty((0, *weights.shape)) if others is None else others
    gain = (others[:, None] * (2 * in_band_share(band) - 1)) @ stops.chances.T
    bar, price = bars[:, None, None], prices[:, None, None]
    counts = stops.counts.tolist()
    target = np.empty((len(bars), *chance.shape), np.int16)
    stopped: dict[int, Floats] = {}
    for count in counts:
        here = stops.states(count)
        mass, true = chance[:, here], in_band[:, here]
        keep = stops.mixed[here] & (true > bar * mass)
        stopped[count] = keep * np.stack(
            np.broadcast_arrays(mass, true, 0.0, true - bar * mass, *gain[..., here])
        )
    if not optional:
        stopped[0][3] = -np.inf
    reach, request = (len(counts), 0.0) if stops.rounds else (3, _REQUEST_COST)
    solved, paths = stopped, cache(stops.paths)
    for _ in range(stops.rounds or 1):
        # A request leads to the rule with one round fewer, or without a limit to the rule that is being solved.
        fewer, solved = solved, {}
        later = fewer if stops.rounds else solved
        for index, count in reversed(list(enumerate(counts))):
            here = stops.states(count)
            mass, best = chance[:, here], stopped[count].copy()
            target[..., here] = count
            for higher in counts[index + 1 : index + 1 + reach]:
                ways = paths(count, higher)
                onward = (later[higher].reshape(-1, len(ways)) @ ways).reshape(best.shape)
                onward[2] += (higher - count) * mass
                onward[3] -= price * (higher - count + request) * mass
                better = onward[3] > best[3]
                np.copyto(best, onward, where=better)
                target[..., here][better] = higher
            solved[count] = best
    totals = np.concatenate([solved[count] for count in counts], axis=3)
    kept, true, cost, value = totals[:4] / chance
    return RuleForecast(kept, true, cost, value, target, totals[4:] / (others[:, None] @ stops.chances.T))


class FixedBaseline(NamedTuple):
    """What a fixed number of rollouts each is expected to make of some prompts, in numbers of prompts."""

    in_band: float
    kept: float
    true: float

    @classmethod
    def of(cls, mass: Floats, band: Band, stops: StoppingPoints) -> "FixedBaseline":
        """`mass` is the expected number of the prompts in each grid cell."""
        keeps, in_band = stops.fixed_chance(band), mass * in_band_share(band)
        return cls(float(in_band.sum()), float((mass * keeps).sum()), float((in_band * keeps).sum()))

    @property
    def misplaced(self) -> float:
        return self.in_band + self.kept - 2 * self.true
