"""GRPO on SmolLM2 with each way of choosing prompts.

python -m benchmarks.training DIR [--pools POOL ...] [--arms ARM ...] [--seeds N] [--validation] [--chart FILE]

Each run's result is kept in DIR, so the command carries on where it stopped. Start it once for each core: the copies
share the runs. A run takes about half a minute on a core that has bfloat16 instructions, and the grid about two and a
half core-hours. The ways from a build are run only on the whole pools, since 480 prompts leave almost no set.
"""

import argparse
import logging
from contextlib import suppress
from pathlib import Path

import torch
from filelock import Timeout

from benchmarks.training import summary
from benchmarks.training.paths import PATHS
from benchmarks.training.pools import SIZE, TASKS
from benchmarks.training.run import SIZES, Run, rates
from benchmarks.training.samplers import SAMPLERS

ARMS = SAMPLERS | PATHS


def compare(folder, pools, arms, seeds, validation):
    """Each arm's curves, at its better learning rate, in each pool and regime."""
    grid = {
        (arm, pool, regime): {
            rate: [Run(pool, size, arm, rate, seed, validation) for seed in range(seeds)]
            for rate in rates(arm)
        }
        for arm in dict.fromkeys(["uniform", *arms])
        for pool in pools
        for regime, size in SIZES.items()
        if arm in SAMPLERS or size == SIZE
    }
    for run in (run for by_rate in grid.values() for runs in by_rate.values() for run in runs):
        with suppress(Timeout):
            run.result(ARMS[run.arm], folder, wait=False)
    results = {}
    for (arm, *cell), by_rate in grid.items():
        finished = {rate: [run.result(ARMS[arm], folder) for run in runs] for rate, runs in by_rate.items()}
        results.setdefault(arm, {})[tuple(cell)] = summary.best(finished)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pools", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validation", action="store_true", help="evaluate on the prompts kept for tuning")
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    results = compare(options.folder, options.pools, options.arms, options.seeds, options.validation)
    print(*summary.tables(results), sep="\n\n")
    if options.chart:
        summary.chart(results, options.chart)


if __name__ == "__main__":
    main()
