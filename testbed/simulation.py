"""Driving a schedule with made-up pass rates, with no server."""

import heapq
import random
from collections import deque

import numpy as np

from passband.measurement import make_schedule
from passband.recipe import Measuring
from passband.types import Prompt


def plain_prompts(size):
    return [Prompt(f"p{i}", f"Question {i}") for i in range(size)]


def judged_noisily(rates, floor, ceiling):
    """The pass rates seen when a share `floor` of wrong rollouts passes, and only `ceiling` of the right ones."""
    return floor + (ceiling - floor) * np.asarray(rates)


def hinted_prompts(rates, noise=0.1):
    """Prompts with a word that roughly tells the pass rate."""
    noisy = np.asarray(rates) + np.random.default_rng(7).normal(0, noise, len(rates))
    words = np.array(["brutal", "hard", "fair", "easy", "trivial"])[np.digitize(noisy, [0.1, 0.3, 0.7, 0.9])]
    return [Prompt(f"p{i}", f"A {word} question, number {i}") for i, word in enumerate(words)]


class Outcomes:
    """A deterministic policy: each sample index of each prompt has one outcome. Failures are longer."""

    def __init__(self, rates, seed=0, depth=64):
        self.rates = np.asarray(rates)
        self.solved = (
            np.random.default_rng(seed).random((len(rates), depth), np.float32) < self.rates[:, None]
        )
        self.rollouts = self.tokens = self.asks = 0

    def answer(self, schedule, ask):
        solved = self.solved[ask.position, ask.start : ask.stop].tolist()
        tokens = [100 if outcome else 300 for outcome in solved]
        self.asks += 1
        self.rollouts += len(solved)
        self.tokens += sum(tokens)
        schedule.tell(ask, solved, tokens)


def drive(schedule, outcomes, capacity=1, seed=0, broken=()):
    """Answer the asks in random order, with at most `capacity` outstanding."""
    rng, outstanding = random.Random(seed), []
    while not schedule.finished:
        while len(outstanding) < capacity and (ask := schedule.next()):
            assert ask.start < ask.stop <= schedule.most
            outstanding.append(ask)
        ask = outstanding.pop(rng.randrange(len(outstanding)))
        if ask.position in broken:
            schedule.drop(ask)
        else:
            outcomes.answer(schedule, ask)
    return schedule.result()


def in_rounds(schedule, outcomes):
    """Answer all asks that can be made at once, as a batch job does, and say how often that was needed."""
    rounds = 0
    while asks := list(iter(schedule.next, None)):
        rounds += 1
        for ask in asks:
            outcomes.answer(schedule, ask)
    return rounds


def measure(rates, prompts=None, *, luck=0, earlier=None, **settings):
    settings = Measuring.of(**settings)
    schedule = make_schedule(prompts or plain_prompts(len(rates)), settings, earlier=earlier)
    return drive(schedule, Outcomes(rates, luck, schedule.most))


def busy_shares(schedule, outcomes, slots, spread=0.5, seed=0):
    """In virtual time, with lognormal durations: the share of slots in use overall, and from 10% to 90%."""
    rng, now, running, waiting, left, spans = random.Random(seed), 0.0, [], deque(), {}, []
    while not schedule.finished:
        while len(running) < slots:
            if not waiting:
                if (ask := schedule.next()) is None:
                    break
                left[ask] = ask.stop - ask.start
                waiting.extend([ask] * left[ask])
            spans.append((now, now + rng.lognormvariate(0, spread)))
            heapq.heappush(running, (spans[-1][1], waiting.popleft()))
        now, ask = heapq.heappop(running)
        left[ask] -= 1
        if not left[ask]:
            outcomes.answer(schedule, ask)
    overall = np.diff(spans).sum() / (slots * now)
    return overall, np.diff(np.clip(spans, 0.1 * now, 0.9 * now)).sum() / (slots * 0.8 * now)


def fixed_keeps(rates, band=(0.2, 0.8), size=16):
    """The exact chance that `size` rollouts are mixed and in the band."""
    from scipy.special import comb

    k = np.array([k for k in range(1, size) if band[0] <= k / size <= band[1]])
    p = np.asarray(rates)[:, None]
    return (comb(size, k) * p**k * (1 - p) ** (size - k)).sum(axis=1)


def truly_in(rates, band=(0.2, 0.8)):
    return (band[0] <= rates) & (rates <= band[1]) & (rates > 0) & (rates < 1)


def fixed_misplaced(rates, band=(0.2, 0.8), size=16):
    return np.abs(fixed_keeps(rates, band, size) - truly_in(rates, band)).mean()


def misplaced(result, rates, band=(0.2, 0.8)):
    return ((result.bucket == 0) != truly_in(rates, band)).mean()
