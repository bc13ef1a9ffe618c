"""Real GRPO runs through the TRL adapter, with each way of choosing prompts.

python -m benchmarks.training SCRATCH_DIR [--task sorting] [--pool N] [--arms ARM ...] [--tune-on N] [--chart FILE]

Each run's result is kept in SCRATCH_DIR, so the command carries on where it stopped.
"""

import argparse
import logging
from pathlib import Path

import torch

from benchmarks.training import summary
from benchmarks.training.run import result
from benchmarks.training.tasks import POOL, TASKS

RATES = (5e-5, 1e-4, 3e-4)


def compare(run, arms, bases, seeds, tune_on):
    """Each arm's best learning rate over its first `tune_on` runs, and all its runs at that rate."""
    cells = [(base, seed) for seed in range(seeds) for base in bases]

    def runs(arm, rate, cells):
        return {(base, seed): run(base, arm, rate, seed) for base, seed in cells}

    chosen, target = {}, None
    for arm in dict.fromkeys(["uniform", *arms]):
        rate = summary.best_rate({rate: runs(arm, rate, cells[:tune_on]) for rate in RATES}, target)
        chosen[arm] = rate, runs(arm, rate, cells)
        target = summary.targets(chosen["uniform"][1])
    return chosen


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--task", choices=TASKS, default="addition")
    parser.add_argument("--pool", type=int, default=POOL, help="train on only this many prompts")
    parser.add_argument("--arms", nargs="+", choices=summary.NAMES, default=list(summary.NAMES))
    parser.add_argument("--bases", type=int, nargs="+", default=[1, 2, 3], help="the base models' seeds")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--tune-on", type=int, help="try every rate on only this many runs, first seeds first"
    )
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    chosen = compare(
        lambda *run: result(options.task, *run, options.scratch, options.pool),
        options.arms,
        options.bases,
        options.seeds,
        options.tune_on,
    )
    print(summary.table(chosen))
    if options.chart:
        summary.chart(options.task, chosen, options.chart)


if __name__ == "__main__":
    main()
