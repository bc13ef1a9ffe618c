"""Driving an engine as the measuring loop does."""

import asyncio
import contextlib
import functools
from collections import deque

from passband.errors import PolicyUnreachable
from passband.policies import make_engine
from passband.recipe import Serving

PROMPTS = [f"Problem {number}" for number in range(10)]


def echo(prompt, seed):
    return f"{prompt} / {seed}"


def expected(prompts, count):
    return {prompt: [echo(prompt, seed) for seed in range(count)] for prompt in prompts}


def in_event_loop(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return run


@contextlib.asynccontextmanager
async def opened(*servers, policy=None, **settings):
    served = {"endpoint": [s.url for s in servers], "model": servers[0].model} if servers else {}
    engine = make_engine(Serving.of(**{"outage_timeout": 60} | served | settings), policy)
    try:
        engine.identity = await _open(engine)
        yield engine
    finally:
        await engine.close()


async def _open(engine):
    """A test's short `request_timeout` is meant for its faults, not for a machine that is slow to answer."""
    while True:
        try:
            return await engine.open()
        except PolicyUnreachable as error:
            if "(no answer)" not in str(error):
                raise


def expect_an_outage(engine):
    """From now on, do not wait long for a server that is down."""
    vars(engine._settings)["outage_timeout"] = 0.3


async def until(condition):
    while not condition():
        await asyncio.sleep(0.001)


@contextlib.asynccontextmanager
async def ready(*servers, **settings):
    async with opened(*servers, **settings) as engine:
        await engine.preflight(PROMPTS)
        yield engine


async def draw(engine, prompts, count):
    """The texts of seeds 0 to count - 1 for each prompt, with the engine kept full."""
    wanted = deque((prompt, range(count)) for prompt in prompts)
    texts = {prompt: [None] * count for prompt in prompts}
    running = {}
    try:
        while wanted or running:
            while wanted and sum(len(seeds) for _, seeds in running.values()) < engine.capacity:
                prompt, seeds = wanted.popleft()
                seeds, rest = seeds[: engine.group], seeds[engine.group :]
                if rest:
                    wanted.appendleft((prompt, rest))
                running[asyncio.create_task(engine.generate(prompt, seeds))] = prompt, seeds
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                (prompt, seeds), rollouts = running.pop(task), task.result()
                texts[prompt][seeds.start : seeds.start + len(rollouts)] = [r.text for r in rollouts]
                if rest := seeds[len(rollouts) :]:
                    wanted.appendleft((prompt, rest))
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
    return texts
