"""Whether large pools are placed as well as by 16 fixed rollouts. The schedule is answered without a server.

python -m benchmarks.measuring_large DATA_DIR

The real pools are all 7,500 MATH prompts (17 runs) and 20,000 of DeepScaleR, with one build each. The simulated
pools are harder on the prior: one of five words in the text tells the pass rate, to within the normal noise that
the row names. Each is the mean of 3 builds, and counts imported rollouts as cost. None was run until tuning was
over.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measuring import report, runs
from benchmarks.measuring_piles import prompts_of
from passband.measurement import Imported, make_schedule
from passband.recipe import Measuring
from passband.types import Prompt
from testbed.simulation import Outcomes, drive, fixed_misplaced, hinted_prompts, judged_noisily, misplaced

REAL_PROMPTS, REPEATS = 20_000, 3
SIMULATED = [
    (18_000, (0.5, 0.5), (0, 1), 0.1, 0),
    (18_000, (0.5, 0.5), (0, 1), 0.1, 2),
    (18_000, (0.5, 0.5), (0, 1), 0.1, 4),
    (30_000, (0.3, 0.3), (0, 1), 0.1, 0),
    (12_000, (0.5, 1.5), (0, 1), 0.15, 0),
    (6000, (0.6, 0.6), (0.08, 0.87), 0.15, 0),
    (20_000, (0.6, 0.6), (0.08, 0.87), 0.25, 0),
    (10_000, (0.4, 0.4), (0.13, 1), 0.15, 4),
]
"""Prompts, the Beta distribution, floor and ceiling, the hint's noise, and imported rollouts. No seed was tuned on."""


def placing(rates: np.ndarray, prompts: list[Prompt], lucks: range, imported: int = 0) -> dict[str, float]:
    each = np.full(len(rates), imported)
    given = Imported(each, each, each) if imported else None
    results = [
        drive(make_schedule(prompts, Measuring(), imported=given), Outcomes(rates, luck)) for luck in lucks
    ]
    ours, fixed = np.mean([misplaced(result, rates) for result in results]), fixed_misplaced(rates)
    return {
        "Fewer rollouts": 16 / np.mean([result.rollouts.mean() for result in results]),
        "Misplaced": ours,
        "Misplaced by 16": fixed,
        "Misplaced / by 16": ours / fixed,
    }


def simulated() -> Iterator[tuple[str, dict[str, float]]]:
    for seed, (size, shape, bounds, noise, imported) in enumerate(SIMULATED, 200):
        rates = judged_noisily(np.random.default_rng(seed).beta(*shape, size), *bounds)
        name = f"{size:,} of Beta{shape}, {bounds[0]} to {bounds[1]}, noise {noise}"
        lucks = range(10 * seed, 10 * seed + REPEATS)
        yield (
            name + f", {imported} imported" * bool(imported),
            placing(rates, hinted_prompts(rates, noise), lucks, imported),
        )


def real(data: Path) -> Iterator[tuple[str, dict[str, float]]]:
    for luck, (name, pool) in enumerate(runs(data, REAL_PROMPTS).items(), 1000):
        yield name, placing(pool.rate.to_numpy(), prompts_of(pool), range(luck, luck + 1))


if __name__ == "__main__":
    report("Large pools: simulated", simulated())
    report("Large pools: real", real(Path(sys.argv[1])))
