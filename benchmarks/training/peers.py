"""Published samplers, written from their papers' descriptions, and an oracle, behind the curriculum's interface."""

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

    def sample(self, count, step=None):
        return self.best(-np.abs(self.rng.beta(*self.counts) - 0.5), count)

    def learn(self, id, successes):
        group = np.array([successes, self.group_size - successes])
        self.counts[:, id] = self.decay * self.counts[:, id] + 1 - self.decay + group


class DPS(Peer):
    """arXiv 2603.10887: a Markov chain for each prompt over none right, mixed and all right."""

    def __init__(self, size, group_size=8, seed=0, decay=0.5):
        super().__init__(size, group_size, seed)
        self.decay, self.counts, self.state = decay, np.ones((size, 3, 3)), np.full((size, 3), 1 / 3)

    def sample(self, count, step=None):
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

    def sample(self, count, step=None):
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


class Oracle(Peer):
    """Is told every prompt's true pass rate now and then, for free: a guide to what knowing them is worth.

    It draws rested prompts in proportion to the square of their chance of a mixed group.
    """

    TOLD_EVERY, REST = 60, 10

    def __init__(self, size, group_size, seed, pass_rates):
        super().__init__(size, group_size, seed)
        self.true_rates, self.draws, self.drawn_at = pass_rates, 0, np.full(size, -np.inf)

    def sample(self, count, step=None):
        if self.draws % self.TOLD_EVERY == 0:
            rates = np.asarray(self.true_rates(), float).clip(1e-9, 1 - 1e-9)
            self.log_weights = 2 * np.log(1 - rates**self.group_size - (1 - rates) ** self.group_size)
        self.draws += 1
        resting = self.draws - self.drawn_at <= self.REST
        drawn = self.best(self.log_weights + self.rng.gumbel(size=len(self)) - 1000 * resting, count)
        self.drawn_at[drawn] = self.draws
        return drawn

    def learn(self, id, successes):
        pass
