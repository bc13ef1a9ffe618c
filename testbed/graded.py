"""Made-up pools whose rewards are graded. Each prompt has a few rewards, and a chance for each."""

from math import comb
from typing import NamedTuple

import numpy as np

from passband.measurement import make_schedule
from passband.recipe import Measuring
from testbed.simulation import drive, plain_prompts


class GradedPool(NamedTuple):
    """Both arrays have a row for each prompt."""

    rewards: np.ndarray
    chances: np.ndarray

    @classmethod
    def of(cls, prompts):
        """From each prompt's (rewards, chances)."""
        width = max(len(rewards) for rewards, _ in prompts)
        padded = [[np.pad(np.asarray(x, float), (0, width - len(x))) for x in prompt] for prompt in prompts]
        return cls(*np.swapaxes(padded, 0, 1))

    @property
    def means(self):
        return (self.rewards * self.chances).sum(axis=1).round(9)

    def truly_in(self, band=(0.2, 0.8)):
        varies = ((abs(self.rewards - self.means[:, None]) > 1e-6) & (self.chances > 0)).any(axis=1)
        return varies & (band[0] <= self.means) & (self.means <= band[1])

    def draw(self, depth, seed):
        points = np.random.default_rng(seed).random((len(self.rewards), depth))
        below = self.chances.cumsum(axis=1)
        below /= below[:, -1:]
        return np.take_along_axis(self.rewards, np.array([*map(np.searchsorted, below, points)]), axis=1)

    def fixed_keeps(self, band=(0.2, 0.8), size=16, trials=200):
        """The chance that `size` rewards differ and have their mean in the band, by simulation."""
        groups = self.draw(size * trials, 12345).reshape(-1, trials, size)
        means = groups.mean(axis=2).round(9)
        return ((np.ptp(groups, axis=2) > 0) & (band[0] <= means) & (means <= band[1])).mean(axis=1)


def checks(rate, count=4):
    """The share passed of some independent checks. One check is all or nothing."""
    passed = np.arange(count + 1)
    return passed / count, [comb(count, k) * rate**k * (1 - rate) ** (count - k) for k in range(count + 1)]


def format_credit(rate, credit=0.1, formatted=0.9):
    """1 if solved, else a little for a well-formed answer."""
    return [0, credit, 1], [(1 - rate) * (1 - formatted), (1 - rate) * formatted, rate]


def resampled(rewards):
    values, counts = np.unique(rewards, return_counts=True)
    return values, counts / counts.sum()


class GradedOutcomes:
    """A deterministic policy for `drive`: each sample index of each prompt has one reward."""

    def __init__(self, pool, seed=0, depth=64):
        self.rewards = pool.draw(depth, seed)

    def answer(self, schedule, ask):
        rewards = self.rewards[ask.position, ask.start : ask.stop].tolist()
        schedule.tell(ask, rewards, [100] * len(rewards))


def measure_graded(pool, *, luck=0, capacity=1, earlier=None, **settings):
    schedule = make_schedule(plain_prompts(len(pool.rewards)), Measuring.of(**settings), earlier=earlier)
    return drive(schedule, GradedOutcomes(pool, luck, schedule.most), capacity)
