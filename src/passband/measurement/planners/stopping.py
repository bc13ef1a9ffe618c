"""The best stopping rules under a prior, by backward induction over (successes, rollouts)."""

from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

from passband._support.arrays import Floats, Ints
from passband.statistics.grid import RATES, in_band_share, log_likelihood
from passband.types import Band

_REQUEST_COST = 0.4
"""What a request and its round of waiting cost, in rollouts. A judgement: more gives fewer, larger requests."""


def most_rollouts(matched: int) -> int:
    """The most that one prompt gets: 2.5 times the fixed number whose accuracy is matched."""
    return 5 * matched // 2


class StoppingPoints:
    """The counts at which a prompt may stop. They grow by about a third, which bounds its rounds."""

    def __init__(self, matched: int) -> None:
        self.matched, most = matched, most_rollouts(matched)
        counts = [0, max(2, matched // 16)]
        while counts[-1] < most:
            counts.append(min(most, counts[-1] + max(1 if counts[-1] < 4 else 2, round(counts[-1] / 3))))
        self.counts = np.array(counts)
        self.most = counts[-1]
        self.rollouts = np.repeat(self.counts, self.counts + 1)
        self.successes = np.concatenate([np.arange(count + 1) for count in counts])
        self.state = np.zeros((self.most + 1, self.most + 1), np.int32)
        """By rollouts and successes, the index into the arrays above."""
        self.state[self.rollouts, self.successes] = np.arange(len(self.rollouts))
        failures = self.rollouts - self.successes
        self.chances = np.exp(log_likelihood(RATES, self.successes[:, None], failures[:, None]))

    def states(self, count: int) -> slice:
        return slice(self.state[count, 0], self.state[count, count] + 1)

    def floor(self, wanted: Ints | float) -> Ints:
        """The highest stop that is no more than each number wanted."""
        return np.asarray(self.counts[np.searchsorted(self.counts, wanted, side="right") - 1])


@cache
def _paths(start: int, stop: int) -> Floats:
    """[t, s]: the number of orders of outcomes that lead from s of `start` to t of `stop`."""
    ways = [float(comb(stop - start, gained)) for gained in range(stop - start + 1)]
    return np.column_stack([np.pad(ways, (s, start - s)) for s in range(start + 1)])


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
        table = np.zeros((self.target.shape[1], stops.most + 1, stops.most + 1), np.int16)
        table[:, stops.rollouts, stops.successes] = self.target[candidate]
        return table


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

    A prompt may be kept only once it has been solved and failed. With a bar of 1/2 this minimises
    misplaced / 2 + price * rollouts. Unless `optional`, every prompt gets at least the first stop's rollouts.
    A request may reach any of the next three stops. The rules are also assessed under the priors in `others`.

    Values are carried multiplied by the prior chance of one path to their state. The value of going
    on is then a sum over paths, which is the same matrix for every stratum and candidate.
    """
    chance = weights @ stops.chances.T
    in_band = (weights * in_band_share(band)) @ stops.chances.T
    others = np.empty((0, *weights.shape)) if others is None else others
    gain = (others[:, None] * (2 * in_band_share(band) - 1)) @ stops.chances.T
    mixed = (stops.successes > 0) & (stops.successes < stops.rollouts)
    bar, price = bars[:, None, None], prices[:, None, None]
    counts = stops.counts.tolist()
    solved: dict[int, Floats] = {}
    target = np.empty((len(bars), *chance.shape), np.int16)
    for index, count in reversed(list(enumerate(counts))):
        here = stops.states(count)
        mass, true = chance[:, here], in_band[:, here]
        keep = mixed[here] & (true > bar * mass)
        best = keep * np.stack(np.broadcast_arrays(mass, true, 0.0, true - bar * mass, *gain[..., here]))
        if count == 0 and not optional:
            best[3] = -np.inf
        target[..., here] = count
        for higher in counts[index + 1 : index + 4]:
            onward = solved[higher] @ _paths(count, higher)
            onward[2] += (higher - count) * mass
            onward[3] -= price * (higher - count + _REQUEST_COST) * mass
            better = onward[3] > best[3]
            np.copyto(best, onward, where=better)
            target[..., here][better] = higher
        solved[count] = best
    totals = np.concatenate([solved[count] for count in counts], axis=3)
    kept, true, cost, value = totals[:4] / chance
    return RuleForecast(kept, true, cost, value, target, totals[4:] / (others[:, None] @ stops.chances.T))


@cache
def fixed_chance(band: Band, size: int) -> Floats:
    """On the grid, sum of C(K, k) p^k (1 - p)^(K - k) over the mixed counts k in the band, for K = `size`."""
    counts = [count for count in range(1, size) if band.holds(count / size)]
    return np.asarray(sum(float(comb(size, k)) * RATES**k * (1 - RATES) ** (size - k) for k in counts))


class FixedBaseline(NamedTuple):
    """What a fixed number of rollouts each is expected to make of some prompts, in numbers of prompts."""

    in_band: float
    kept: float
    true: float

    @classmethod
    def of(cls, mass: Floats, band: Band, size: int) -> "FixedBaseline":
        """`mass` is the expected number of the prompts in each grid cell."""
        keeps, in_band = fixed_chance(band, size), mass * in_band_share(band)
        return cls(float(in_band.sum()), float((mass * keeps).sum()), float((in_band * keeps).sum()))

    @property
    def misplaced(self) -> float:
        return self.in_band + self.kept - 2 * self.true
