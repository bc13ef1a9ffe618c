"""Time and memory by pool size: python -m benchmarks.contamination_scale DATA_DIR [ROWS ...] [JOB ...]

The suite is 10,000 real problems. A mixed pool's row joins the halves of two other real problems, with new
numbers, and one in a thousand is a wrapped item. Memory is the peak, summed over the process and its workers.
"""

import os
import random
import re
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import psutil

from benchmarks.contamination_data import load, suites_of
from passband.building.training_order import training_order
from passband.contamination import find_duplicates, find_leaks
from passband.pools import Pool
from passband.recipe import Matching
from passband.types import Prompt

ITEMS = 10_000
JOBS = ["leaks", "duplicates", "duplicates-identical", "duplicates-template", "order", "order-template"]


def rows_for(job, size, items, others):
    rng = random.Random(0)
    for number in range(size):
        gold = str(rng.randrange(1000))
        if job.endswith("identical"):
            text, gold = others[0].text, "7"
        elif job.endswith("template"):
            crates, pears = divmod(number, 1000)
            text, gold = (
                f"A farm fills {crates} crates with {pears} pears each. How many pears?",
                str(crates * pears),
            )
        elif number % 1000 == 0:
            text = f"Solve this. {rng.choice(items).text}"
        else:
            first, second = (row.text for row in rng.sample(others, 2))
            text = f"{first[: len(first) // 2]} {second[len(second) // 2 :]}"
            text = re.sub(r"\d+", lambda _: str(rng.randrange(2, 200)), text)
        yield Prompt(str(number), text, gold)


def measure(data, job, size):
    pool, items = load(data)
    clean = [row for row in pool if row.columns["kind"] == "clean" and "+" not in row.columns["source"]]
    items, others = items + clean[: ITEMS - len(items)], clean[ITEMS - len(items) :]
    prompts = Pool.of(rows_for(job, size, items, others))
    del pool, clean
    me, peak, done = psutil.Process(), [0], threading.Event()

    def watch():
        while not done.wait(0.2):
            try:
                peak[0] = max(peak[0], sum(each.memory_info().rss for each in [me, *me.children()]))
            except psutil.NoSuchProcess:
                continue

    threading.Thread(target=watch, daemon=True).start()
    cpu, start = sum(os.times()[:4]), time.perf_counter()
    with tempfile.TemporaryDirectory() as os.environ["PASSBAND_CACHE"]:
        if job == "leaks":
            leaks = find_leaks(prompts, suites_of(items), Matching())
            result = f"{len(leaks.removed):,} removed, {leaks.record.embedded:,} embedded"
        elif job.startswith("duplicates"):
            result = f"{len(find_duplicates(prompts)):,} removed"
        else:
            result = f"{len(training_order(prompts, [0.5] * size, Matching(), 0)):,} ordered"
    cpu, wall = sum(os.times()[:4]) - cpu, time.perf_counter() - start
    done.set()
    return f"| {job} | {size:,} | {cpu:.0f} | {wall:.0f} | {peak[0] / 1e9:.2f} | {result} |"


def main(data, *options):
    sizes = [int(option) for option in options if option.isdigit()] or [100_000, 1_000_000]
    print("| Job | Rows | CPU seconds | Wall seconds | GB | Result |\n" + "|---" * 6 + "|")
    for job in [option for option in options if option in JOBS] or JOBS:
        for size in sizes:
            with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as fresh:
                print(fresh.submit(measure, data, job, size).result(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
