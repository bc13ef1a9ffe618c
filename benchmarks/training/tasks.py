"""The two tasks, and base models that have half learned them."""

import random
from typing import NamedTuple

import torch

from benchmarks.training.tiny import LONGEST, PAD, Fast, encode, make_model

POOL, HELD_OUT, LEVELS = 4000, 1000, 5


def addition(rng, level):
    """Two numbers of 2 to 6 digits; the sum is written backwards."""
    a, b = (rng.randrange(10 ** (level + 1), 10 ** (level + 2)) for _ in "ab")
    return f"{a:_>6}+{b:_>6}=", str(a + b)[::-1]


def sorting(rng, level):
    """3 to 7 digits, to be written in rising order."""
    digits = "".join(rng.choices("0123456789", k=level + 3))
    return f"{digits:_>7}>", "".join(sorted(digits))


TASKS = {"addition": addition, "sorting": sorting}


class Problems(NamedTuple):
    texts: list[str]
    golds: list[str]
    prompts: torch.Tensor
    answers: torch.Tensor

    @classmethod
    def of(cls, pairs):
        texts, golds = map(list, zip(*pairs, strict=True))
        return cls(texts, golds, encode(texts), encode([gold + "$" for gold in golds], LONGEST))


def split(task):
    """The pool and the held-out prompts: distinct, with each length drawn equally often."""
    rng, pairs = random.Random(0), {}
    while len(pairs) < POOL + HELD_OUT:
        pairs.update([TASKS[task](rng, rng.randrange(LEVELS))])
    shuffled = rng.sample(list(pairs.items()), len(pairs))
    return Problems.of(shuffled[:POOL]), Problems.of(shuffled[POOL:])


def shares(rates):
    """The expected shares of prompts that 16 rollouts never solve and always solve."""
    return ((1 - rates) ** 16).mean().item(), (rates**16).mean().item()


def pretrain(task, seed):
    """Train, mostly on short problems, until about a fifth of the pool is never solved and a third always."""
    pool, held_out = split(task)
    kept_out = {*pool.texts, *held_out.texts}
    rng = random.Random(f"pretraining {seed}")
    torch.manual_seed(seed)
    model = make_model()
    fast, optimizer = Fast(model), torch.optim.AdamW(model.parameters(), 2e-3, fused=True)
    best = (torch.inf, None)
    for step in range(1, 1501):
        levels = rng.choices(range(LEVELS), [0.3**level for level in range(LEVELS)], k=1024)
        pairs = (TASKS[task](rng, level) for level in levels)
        fresh = (pair for pair in pairs if pair[0] not in kept_out)
        batch = Problems.of([next(fresh) for _ in range(128)])
        loss = -fast.log_probs(batch.prompts, batch.answers)[batch.answers != PAD].mean()
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step % 20 == 0 and loss < 0.3:
            never, always = shares(fast.pass_rates(pool.prompts[:500], pool.answers[:500]))
            miss = max(abs(never - 1 / 5), abs(always - 1 / 3))
            if miss < best[0]:
                best = (miss, {name: value.clone() for name, value in model.state_dict().items()})
            if miss < 0.05 or (never < 0.1 and always > 0.45):
                break
    return best[1]


def base_model(task, seed, scratch):
    path = scratch / f"base-{task}-{seed}.pt"
    if not path.exists():
        torch.save(pretrain(task, seed), path)
    model = make_model()
    model.load_state_dict(torch.load(path))
    return model
