"""Prompts with known pass rates, to train on in tests."""

import numpy as np

MIXED, ALL, NONE = [True, False] * 4, [True] * 8, [False] * 8


def train(curriculum, rate, steps, batch=16, seed=0):
    """The ids drawn at each step. `rate` gives an id's pass rate."""
    rng, drawn = np.random.default_rng(seed), []
    for _ in range(steps):
        drawn.append(curriculum.sample(batch))
        for id in drawn[-1]:
            curriculum.observe(id, rng.random(curriculum.group_size) < rate(id))
    return drawn


def thirds(id):
    """Never solved, mixed, always solved."""
    return id % 3 / 2


def share(drawn, holds):
    return np.mean([holds(id) for batch in drawn for id in batch])


def events(curriculum, name):
    return [event for event in curriculum.schedule if event["event"] == name]
