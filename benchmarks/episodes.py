"""What adaptive measuring saves on episodes, and how busy it keeps their slots, through `build`.

python -m benchmarks.episodes DATA_DIR [saved] [slots]

`saved` plays a two-turn task with a tool against the stand-in server. Its 1,500 tasks have one text, and each has a
real model's pass rate on a MATH prompt. No column tells anything about that rate.

`slots` gives each task the real durations of one agent on one task. Time is virtual: it passes only while the build
has nothing to do but wait, so passband's own processor time, seconds beside these days, is not counted.

The three runs of `saved` have the least, the median and the greatest share of prompts in the band. Each is one
build, so a misplaced share is known to about 0.8 points.
"""

import asyncio
import heapq
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import passband
from benchmarks.measuring import runs
from passband.types import Rollout
from testbed import shop
from testbed.server import StandIn, uniform
from testbed.simulation import fixed_misplaced, truly_in

TASKS, SLOTS = 1500, 64
QUIET_ROUNDS = 40
"""Round trips between the two event loops with nothing new, after which the build is known to be waiting."""


def build(count, environment, **settings):
    """The shelves that are kept, and the episodes that were played."""
    tasks = [{"prompt": shop.PROMPT, "shelf": shelf} for shelf in range(count)]
    options = {"no_eval": True, "license": "MIT", "checkpoint": "step-0", "progress": False}
    with tempfile.TemporaryDirectory() as out:
        built = passband.build(tasks, environment=environment, out=out, **options, **settings)
        with passband.Folder(out) as folder:
            return [row["shelf"] for row in folder.rows("prompts")], built.cost.rollouts


class HiddenRates(shop.Shop):
    def __init__(self, rates):
        self.rates = rates

    async def stock(self, task, chat):
        return f"The shelf holds {task.columns['shelf']} at {self.rates[task.columns['shelf']]}"


def saved(rates):
    with StandIn(shop.respond, keep_log=False) as server:
        kept, episodes = build(len(rates), HiddenRates(rates), endpoint=server.url, model=server.model)
    return {
        "Fewer episodes": 16 * len(rates) / episodes,
        "Fewer completions, with probes": 32 * len(rates) / server.completions,
        "Misplaced": (np.isin(np.arange(len(rates)), kept) != truly_in(rates)).mean(),
        "Misplaced by 16": fixed_misplaced(rates),
    }


class Timed:
    """An environment whose episodes take virtual time, and a policy that answers at once."""

    version = "1"

    def __init__(self, rates, durations):
        self.rates, self.durations = rates, durations
        self.now = self.busy = 0.0
        self.under_way, self.sleeping, self.numbers = 0, [], itertools.count()

    async def generate(self, prompt, seeds):
        self.builds_loop = asyncio.get_running_loop()
        return [Rollout("Done.", 2) for _ in seeds]

    async def run(self, task, chat):
        shelf = task.columns["shelf"]
        self.under_way += 1
        await chat(task.prompt)
        seconds = self.durations[shelf][int(uniform("time", chat.seed) * len(self.durations[shelf]))]
        heapq.heappush(self.sleeping, (self.now + seconds, next(self.numbers), over := asyncio.Event()))
        self.changed.set()
        await over.wait()
        self.busy += seconds
        return uniform("luck", chat.seed) < self.rates[shelf]

    async def __aenter__(self):
        self.changed = asyncio.Event()
        self.clock = asyncio.create_task(self.keep_time())

    async def __aexit__(self, *error):
        self.clock.cancel()

    async def keep_time(self):
        quiet = 0
        while True:
            if not self.sleeping or len(self.sleeping) < self.under_way:
                self.changed.clear()
                await self.changed.wait()
                quiet = 0
            elif self.under_way < SLOTS and quiet < QUIET_ROUNDS:
                before = self.under_way
                await asyncio.wrap_future(
                    asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self.builds_loop)
                )
                quiet = quiet + 1 if self.under_way == before else 0
            else:
                self.now, _, over = heapq.heappop(self.sleeping)
                self.under_way, quiet = self.under_way - 1, 0
                over.set()


def slots(rates, durations, **settings):
    timed = Timed(rates, durations)
    _, episodes = build(
        len(rates), timed, policy=timed, model="instant", episodes_in_flight=SLOTS, **settings
    )
    return {"Episodes": episodes, "Hours": timed.now / 3600, "Slots busy": timed.busy / (SLOTS * timed.now)}


def show(rows):
    table = pd.DataFrame.from_dict(rows, orient="index")
    print("|", " | ".join(["", *table.columns]), "|\n" + "|---" * (len(table.columns) + 1) + "|")
    for name, row in table.iterrows():
        print(
            "|", " | ".join([name, *(f"{x:,.0f}" if x > 999 else f"{x:.3g}" for x in row)]), "|", flush=True
        )
    print()


def main(data, *parts):
    pools = {name: pool.rate.to_numpy()[:TASKS] for name, pool in runs(Path(data)).items()}
    # The runs with the least, the median and the greatest share of their prompts in the band.
    ranked = sorted(pools, key=lambda name: truly_in(pools[name]).mean())
    names = [ranked[0], ranked[len(ranked) // 2], ranked[-1]]
    if not parts or "saved" in parts:
        show({name: saved(pools[name]) for name in names})
    if not parts or "slots" in parts:
        rows = {}
        for source in ("terminal_bench_2", "mcpmark"):
            episodes = pd.read_parquet(Path(data) / f"episodes/{source}.parquet")
            tasks = episodes.groupby(["model", "id"]).seconds.agg(list)
            durations = tasks.sample(TASKS, replace=len(tasks) < TASKS, random_state=0).tolist()
            rows[f"{source}, 1,500 tasks"] = slots(pools[names[1]], durations)
            rows[f"{source}, keep 120 of them"] = slots(pools[names[1]], durations, keep=120)
            rows[f"{source}, 300 tasks"] = slots(pools[names[1]][:300], durations)
        show(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
