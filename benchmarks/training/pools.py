"""The three pools, and the policy that training starts from on each.

The curriculum's defaults were chosen on the validation prompts of `hard` and `easy`. Results are on the test prompts.
"""

import random
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.training.model import Encoded, Policy
from benchmarks.training.store import stored

SIZE = 3200
VALIDATION, TEST = range(SIZE, SIZE + 300), range(SIZE + 300, SIZE + 600)
_WARM_UP_RATE, _WARM_UP_BATCH, _WARM_UP_STEPS = 1e-4, 24, 60


def _number(rng, digits):
    return rng.randrange(10 ** (digits - 1) if digits > 1 else 0, 10**digits)


def _operation(a, sign, b):
    a, b = (max(a, b), min(a, b)) if sign == "-" else (a, b)
    return f"{a}{sign}{b}=", str({"+": a + b, "-": a - b, "*": a * b}[sign])


def arithmetic(rng):
    """Sums, differences and products of numbers of 1 to 3 digits."""
    return _operation(_number(rng, rng.randint(1, 3)), rng.choice("+-*"), _number(rng, rng.randint(1, 3)))


def larger(rng):
    a, b = (_number(rng, rng.randint(1, 3)) for _ in "ab")
    return f"max({a},{b})=", str(max(a, b))


def mostly_larger(rng):
    """The larger of two numbers, or else a sum or difference whose second number has one digit."""
    if rng.random() < 0.7:
        return larger(rng)
    return _operation(_number(rng, rng.randint(1, 3)), rng.choice("+-"), _number(rng, 1))


def next_term(rng):
    """The fourth term of a sequence that rises or falls by 1 to 20."""
    least, step = _number(rng, rng.randint(1, 3)), rng.randint(1, 20)
    *shown, wanted = [least + step * place for place in range(4)][:: rng.choice([1, -1])]
    return "".join(f"{term}," for term in shown), str(wanted)


class Task(NamedTuple):
    lead: str
    make: Callable
    taught: Callable | None = None
    """Makes the problems of a supervised warm-up. None of them is in the pool or held out."""


TASKS = {
    "hard": Task("12+5=17\n84-31=53\n7*13=91\n", arithmetic),
    "easy": Task("12+5=17\n84-3=81\nmax(71,25)=71\n", mostly_larger, larger),
    "sequences": Task("2,4,6,8\n46,41,36,31\n120,121,122,123\n", next_term),
}


def _distinct(make, count, seed, other_than=()):
    rng, found = random.Random(seed), {}
    while len(found) < count:
        text, gold = make(rng)
        if text not in other_than:
            found[text] = gold
    return rng.sample(list(found.items()), count)


class Pool(NamedTuple):
    name: str
    problems: list[tuple[str, str]]
    encoded: Encoded
    start: dict | None
    folder: Path

    def policy(self, rate=0.0):
        return Policy(self.encoded, rate, self.start)


def _warmed_up(task, problems):
    taught = _distinct(task.taught, _WARM_UP_BATCH * _WARM_UP_STEPS, 1, dict(problems))
    policy = Policy(Encoded.of(task.lead, taught), _WARM_UP_RATE)
    for start in range(0, len(taught), _WARM_UP_BATCH):
        policy.imitate(range(start, start + _WARM_UP_BATCH))
    return policy.layers.state_dict()


@cache
def pool(name, folder):
    task = TASKS[name]
    problems = _distinct(task.make, TEST.stop, 0)

    def prepared():
        return tuple(Encoded.of(task.lead, problems)), task.taught and _warmed_up(task, problems)

    encoded, start = stored(folder / f"{name}.pt", prepared, torch.save, torch.load)
    return Pool(name, problems, Encoded(*encoded), start, folder)
