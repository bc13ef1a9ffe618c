"""The curriculum on a replay of a real GRPO run, beside published samplers, and its speed on a large pool.

python -m benchmarks.curriculum DATA_DIR
"""

import json
import logging
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.training.peers import DPS, GRESO, MoPPS
from passband import Curriculum

ROUNDS, BATCH, GROUP, SEEDS = 44, 151, 8, 10
OUTCOMES = [[True] * solved + [False] * (GROUP - solved) for solved in range(GROUP + 1)]


def read_trace(folder):
    """Each prompt's successes at each visit, and its text."""
    trace = json.loads((folder / "trace.json").read_text())
    rows = pq.read_table(folder / "prompts.parquet").to_pylist()
    texts = {str(row["extra_info"]["index"]): row["prompt"] for row in rows}
    successes = np.rint([[GROUP * rate for rate in rates[:ROUNDS]] for rates in trace.values()]).astype(int)
    return successes, [texts[id] for id in trace]


def replay(make, successes):
    """For each seed, the percentage of silent groups and the effective prompts."""
    results = []
    for seed in range(SEEDS):
        sampler, visits, silent = make(seed), np.zeros(len(successes)), 0
        for visit in range(ROUNDS):
            for id in sampler.sample(BATCH):
                sampler.observe(id, OUTCOMES[successes[id, visit]])
                visits[id] += 1
                silent += successes[id, visit] in (0, GROUP)
        results.append((100 * silent / visits.sum(), visits.sum() ** 2 / (visits @ visits)))
    return np.array(results)


def compare(folder):
    successes, texts = read_trace(folder)
    size = len(successes)

    def ours(**options):
        return lambda seed: Curriculum(range(size), GROUP, seed, **options)

    samplers = {
        "Uniform": ours(recipe="uniform"),
        "GRESO": lambda seed: GRESO(size, GROUP, seed),
        "MoPPS, λ = 0.5": lambda seed: MoPPS(size, GROUP, seed, 0.5),
        "MoPPS, λ = 1": lambda seed: MoPPS(size, GROUP, seed, 1),
        "DPS": lambda seed: DPS(size, GROUP, seed),
        "passband": ours(),
        "passband, given the text": ours(texts=texts),
        "passband, `breadth=0, lean=0.1, rest=1`": ours(breadth=0, lean=0.1, rest=1),
    }
    points = {name: replay(make, successes) for name, make in samplers.items()}
    print("| Sampler | Silent groups | Effective prompts |\n|---|---|---|")
    for name, results in points.items():
        (silent, effective), (spread, breadth) = results.mean(axis=0), results.std(axis=0, ddof=1)
        print(f"| {name} | {silent:.1f}% ± {spread:.1f} | {effective:,.0f} ± {breadth:.0f} |")
    return texts


def speed(texts, size=1_000_000, batch=512, steps=120):
    rng = np.random.default_rng(0)
    successes = rng.binomial(GROUP, rng.beta(0.5, 0.5, size)).tolist()

    def measured():
        return {id: (count, GROUP) for id, count in enumerate(successes)}

    samplers = {
        "passband, cold": lambda: Curriculum(range(size)),
        "passband, all measured, with text": lambda: Curriculum(
            range(size), measured=measured(), texts=[texts[id % len(texts)] for id in range(size)]
        ),
        "passband, `replay` recipe": lambda: Curriculum(range(size), recipe="replay"),
        "passband, graded, five domains, with text": lambda: Curriculum(
            range(size),
            measured={id: (count * 0.75, GROUP, None, 0.1) for id, count in enumerate(successes)},
            texts=[texts[id % len(texts)] for id in range(size)],
            domains=[str(id % 5) for id in range(size)],
        ),
        "MoPPS": lambda: MoPPS(size),
    }
    print(
        f"\n| {size:,} prompts | Start | Draw {batch}: median | Slowest | Observe them |\n|---|---|---|---|---|"
    )
    for name, make in samplers.items():
        times = [time.perf_counter()]
        sampler = make()
        for _ in range(steps):
            times.append(time.perf_counter())
            ids = sampler.sample(batch)
            times.append(time.perf_counter())
            for id in ids:
                sampler.observe(id, OUTCOMES[successes[id]])
        start, *rest = np.diff([*times, time.perf_counter()])
        draws, observing = 1000 * np.reshape(rest, (steps, 2)).T
        shown = (f"{ms:.0f} ms" for ms in (np.median(draws), draws.max(), np.median(observing)))
        print(f"| {name} | {start:.1f} s | {' | '.join(shown)} |", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    speed(compare(Path(sys.argv[1]) / "training"))
