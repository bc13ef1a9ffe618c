"""GRPO on SmolLM2 with each way of choosing prompts.

python -m benchmarks.training DIR [--pools POOL ...] [--arms ARM ...] [--seeds N] [--validation] [--chart FILE]

Each run's result is kept in DIR, so the command carries on where it stopped. Use a new DIR after changing the code.
Start the command once for each core: the copies share the runs. A run takes about a minute, and the grid about four
core-hours. The ways from a build are run only on the whole pools, since 480 prompts leave almost no set.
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
TRIAL_SEEDS = 2


def finish(runs, folder):
    """The runs' results. Those that another process has begun are waited for last."""
    for run in runs:
        with suppress(Timeout):
            run.result(ARMS[run.arm], folder, wait=False)
    return {run: run.result(ARMS[run.arm], folder) for run in runs}


def compare(folder, pools, arms, seeds, validation):
    """Each arm's curves in each pool and regime, at the learning rate that ends higher on the first seeds."""
    cells = [
        (arm, pool, regime)
        for arm in dict.fromkeys(["uniform", *arms])
        for pool in pools
        for regime, size in SIZES.items()
        if arm in SAMPLERS or size == SIZE
    ]

    def curves(tried, seeds):
        grid = {
            (cell, rate): [
                Run(cell[1], SIZES[cell[2]], cell[0], rate, seed, validation) for seed in range(seeds)
            ]
            for cell, rate in tried
        }
        results = finish([run for runs in grid.values() for run in runs], folder)
        return {key: summary.Curves.of(key[1], [results[run] for run in runs]) for key, runs in grid.items()}

    trials = curves([(cell, rate) for cell in cells for rate in rates(cell[0])], min(seeds, TRIAL_SEEDS))
    chosen = [
        max((key for key in trials if key[0] == cell), key=lambda key: trials[key].finals.mean())
        for cell in cells
    ]
    results = {}
    for ((arm, *cell), _), found in curves(chosen, seeds).items():
        results.setdefault(arm, {})[tuple(cell)] = found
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
