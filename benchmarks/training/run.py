"""One GRPO run, fed by one way of choosing prompts."""

from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.training.pools import SIZE, TEST, VALIDATION, pool
from benchmarks.training.store import stored
from passband.curriculum import Feed

GROUPS, GROUP_SIZE, STEPS = 16, 8, 120
BUDGET = GROUPS * GROUP_SIZE * STEPS
EVALUATIONS = 8
SIZES = {"under one pass": SIZE, "four passes": STEPS * GROUPS // 4}


def rates(arm):
    """DAPO's are twice the others', since the same rollouts give it far fewer steps."""
    return (6e-5, 1.2e-4) if arm == "dapo" else (3e-5, 6e-5)


class Run(NamedTuple):
    pool: str
    size: int
    arm: str
    rate: float
    seed: int
    validation: bool = False
    """Evaluate on the validation prompts, as any tuning must."""

    def result(self, make_arm, folder, *, wait=True):
        name = "-".join(map(str, self[:-1])) + "-validation" * self.validation
        return stored(folder / f"{name}.json", lambda: train(self, make_arm, folder), wait=wait)


class Arm:
    """A curriculum over the prompts' places in the pool."""

    measuring = 0
    """The rollouts spent outside training so far."""

    def __init__(self, curriculum):
        self.feed = Feed(curriculum)

    def before_step(self, policy, share_done):
        pass


@cache
def _at_start(name, folder, held_out):
    return pool(name, folder).policy().pass_rates(held_out).mean()


def train(run, make_arm, folder):
    """The curve has the rollouts spent in training, those spent in measuring, and the held-out accuracy."""
    prompts = pool(run.pool, folder)
    rng = np.random.default_rng(run.seed)
    policy, arm = prompts.policy(run.rate), make_arm(prompts, run.size, run.seed)
    held_out = VALIDATION if run.validation else TEST
    spent, step, mixed, visits = 0, 0, 0, np.zeros(run.size)
    curve = [(0, arm.measuring, _at_start(run.pool, folder, held_out))]
    while spent < BUDGET:
        arm.before_step(policy, spent / BUDGET)
        feed, groups, step = arm.feed, [], step + 1
        for count in feed.rounds(step, GROUPS):
            ids = feed.draw(count)
            for id, group in zip(ids, policy.roll_out(list(map(int, ids)), GROUP_SIZE, rng), strict=True):
                feed.observe(id, group.solved.tolist())
                groups.append(group)
                visits[group.id] += 1
                mixed += bool(group.solved.std())
        used, _ = feed.end_step()
        policy.update([groups[place] for place in sorted(used)], GROUPS * GROUP_SIZE)
        spent += len(groups) * GROUP_SIZE
        if spent * EVALUATIONS >= BUDGET * len(curve):
            curve.append((spent, arm.measuring, policy.pass_rates(held_out).mean()))
    return {
        "curve": curve,
        "mixed": mixed / visits.sum(),
        "effective_prompts": visits.sum() ** 2 / (visits @ visits),
    }
