"""Published samplers, written from their papers' descriptions, behind the curriculum's interface."""

import numpy as np

from passband import Curriculum


class Peer(Curriculum):
    """Ids must be 0 to n - 1. The base class only keeps count."""

    def __init__(self, size, group_size=8, seed=0):
        super().__init__(range(size), group_size, seed, recipe="uniform")
        self.rng = np.random.default_rng(seed)

    def observe(self, id, outcomes):
        self.learn(id, sum(outcomes))
        return super().observe(id, outcomes)

    def best(self, scores, count):
        shuffled = self.rng.permutation(len(scores))
        return shuffled[np.argpartition(-scores[shuffled], count)[:count]].tolist()


class MoPPS(Peer):
    """arXiv 2507.04632: draw a pass rate from each prompt's Beta, and take those nearest 0.5."""

    def __init__(self, size, group_size=8, seed=0, decay=1.0):
        super().__init__(size, group_size, seed)
        self.decay, self.counts = decay, np.ones((2, size))

    def sample(self, count, **options):
        return self.best(-np.abs(self.rng.beta(*self.counts) - 0.5), count)

    def learn(self, id, successes):
        group = np.array([successes, self.group_size - successes])
        self.counts[:, id] = self.decay * self.counts[:, id] + 1 - self.decay + group


class DPS(Peer):
    """arXiv 2603.10887: a Markov chain for each prompt over none right, mixed and all right."""

    def __init__(self, size, group_size=8, seed=0, decay=0.5):
        super().__init__(size, group_size, seed)
        self.decay, self.counts, self.state = decay, np.ones((size, 3, 3)), np.full((size, 3), 1 / 3)

    def sample(self, count, **options):
        transitions = self.counts / self.counts.sum(axis=1, keepdims=True)
        self.joint = transitions * self.state[:, None, :]
        self.state = self.joint.sum(axis=2)
        self.counts = self.decay * self.counts + 1 - self.decay
        return self.best(self.state[:, 1], count)

    def learn(self, id, successes):
        state = (successes > 0) + (successes == self.group_size)
        self.counts[id, state] += self.joint[id, state] / self.joint[id, state].sum()
        self.state[id] = np.eye(3)[state]


class GRESO(Peer):
    """arXiv 2506.02177: skip a prompt more often the longer its run of silent groups."""

    TARGETS = np.array([1 / 6, 1 / 12])

    def __init__(self, size, group_size=8, seed=0):
        super().__init__(size, group_size, seed)
        self.run, self.easy = np.zeros(size), np.zeros(size, int)
        self.base, self.silent, self.rolled = np.full(2, 0.5), np.zeros(2), 0

    def sample(self, count, **options):
        if self.rolled:
            self.base = np.clip(
                self.base + 0.01 * np.sign(self.TARGETS - self.silent / self.rolled), 0.05, 0.95
            )
        self.silent, self.rolled = np.zeros(2), 0
        kept = self.rng.random(len(self)) < np.maximum(self.base[self.easy] ** self.run, 0.01)
        return self.best(kept.astype(float), count)

    def learn(self, id, successes):
        self.rolled += 1
        if 0 < successes < self.group_size:
            self.run[id] = 0
        else:
            self.run[id] += 1
            self.easy[id] = successes > 0
            self.silent[self.easy[id]] += 1


class PrimeRL(Peer):
    """prime-rl's pools: a prompt has a fifth of the weight once its last group's mean is outside 0.25 to 0.75."""

    def __init__(self, size, group_size=8, seed=0):
        super().__init__(size, group_size, seed)
        self.weights = np.ones(size)

    def sample(self, count, **options):
        return self.rng.choice(len(self), count, replace=False, p=self.weights / self.weights.sum()).tolist()

    def learn(self, id, successes):
        self.weights[id] = 1 if 0.25 <= successes / self.group_size <= 0.75 else 0.2


class ARCUS(Peer):
    """arXiv 2609.38018: a Kalman filter on each prompt's angle, arcsin sqrt(p).

    A prompt scores its belief's overlap with a target, times its chance of a mixed group. The target is the hardest one
    whose batch is expected to be mixed within 0.03 of the best. Its authors published no code. The prior (that of an
    even angle), the target's width (one group's noise), the targets tried and the pace of the fits are our choices.
    """

    TARGETS = np.arcsin(np.sqrt(np.arange(0.5, 0.04, -0.05)))
    NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
    PACE = 0.02

    def __init__(self, size, group_size=8, seed=0):
        super().__init__(size, group_size, seed)
        self.noise = 1 / (4 * group_size + 2)
        self.mean, self.variance = np.full(size, np.pi / 4), np.full(size, np.pi**2 / 48)
        self.seen_at, self.now = np.zeros(size, int), 0
        # Running means, over second and later visits, of the steps waited, the change and the unexplained variance.
        self.fit = np.zeros(3)

    def predicted(self, ids):
        waited = np.where(self.seen_at[ids] > 0, self.now - self.seen_at[ids], 0)
        drift, process = self.fit[1:] / max(self.fit[0], 1)
        mean = np.clip(self.mean[ids] + drift * waited, 0, np.pi / 2)
        return mean, self.variance[ids] + max(process, 0) * waited

    def sample(self, count, **options):
        self.now += 1
        mean, variance = self.predicted(slice(None))
        rates = np.sin(np.clip(mean + np.sqrt(variance) * self.NODES[:, None], 0, np.pi / 2)) ** 2
        silent = rates**self.group_size + (1 - rates) ** self.group_size
        mixed, spread = 1 - np.average(silent, 0, self.NODE_WEIGHTS), variance + self.noise
        batches = [
            self.best(mixed * np.exp(-((mean - target) ** 2) / (2 * spread)) / np.sqrt(spread), count)
            for target in self.TARGETS
        ]
        yields = np.array([mixed[batch].mean() for batch in batches])
        return batches[np.flatnonzero(yields >= yields.max() - 0.03)[-1]]

    def learn(self, id, successes):
        angle = np.arcsin(np.sqrt((successes + 3 / 8) / (self.group_size + 3 / 4)))
        mean, variance = self.predicted(id)
        if self.seen_at[id]:
            unexplained = (angle - mean) ** 2 - self.variance[id] - self.noise
            self.fit += self.PACE * (
                [self.now - self.seen_at[id], angle - self.mean[id], unexplained] - self.fit
            )
        gain = variance / (variance + self.noise)
        self.mean[id], self.variance[id] = mean + gain * (angle - mean), (1 - gain) * variance
        self.seen_at[id] = self.now
