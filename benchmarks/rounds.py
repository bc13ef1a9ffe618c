"""Measuring in few rounds: offline batch jobs, and how full `--keep` and `--budget` hold a large server.

python -m benchmarks.rounds DATA_DIR [offline] [failures] [busy]

The schedule is answered directly, at real models' measured pass rates. Time is simulated.

The runs are those of `benchmarks.measuring`. Both plans were tuned on six of them: every third MATH run, from the
second row. `offline` uses prompts that the tuning did not. In `busy` half of the MATH prompts were in the tuning
pools, and the number of rounds was raised after a first run. There a rollout holds its slot for a log-normal time
(sigma 0.5), and planning takes no time.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import Result, keeping, runs
from passband.measurement import Schedule, make_schedule
from passband.measurement.offline.deferring import Deferring
from passband.recipe import Measuring
from passband.types import Prompt
from testbed.server import uniform
from testbed.simulation import Outcomes, busy_shares, fixed_misplaced, in_rounds, misplaced

SLOTS, KEEP_FROM = 256, 5000


def started(name: str, pool: pd.DataFrame, **settings) -> tuple[Schedule, Outcomes]:
    prompts = [
        Prompt(str(row.id), row.prompt, subject=getattr(row, "subject", None)) for row in pool.itertuples()
    ]
    return make_schedule(prompts, Measuring(**settings)), Outcomes(pool.rate, int(uniform(name) * 2**30))


def offline(name: str, pool: pd.DataFrame) -> dict[str, float]:
    schedule, outcomes = started(name, pool, offline=True)
    return {
        "Rounds": in_rounds(schedule, outcomes),
        "Fewer rollouts": 16 * len(pool) / outcomes.rollouts,
        "Misplaced": misplaced(schedule.result(), outcomes.rates),
        "Misplaced by 16": fixed_misplaced(outcomes.rates),
    }


def jobs(name: str, pool: pd.DataFrame, failing: float, look_ahead: bool) -> dict[str, float]:
    """Each request fails with this chance, each time that it is made."""
    stored, rng, count = np.zeros((len(pool), 64), bool), np.random.default_rng(0), 0
    while True:
        schedule, outcomes = started(name, pool, offline=True)
        asks = Deferring(schedule, look_ahead=look_ahead)
        while ask := asks.next():
            if stored[ask.position, ask.start : ask.stop].all():
                outcomes.answer(asks, ask)
            else:
                asks.defer(ask, ask.start, ask.stop)
        if not asks.wanted():
            return {"Jobs": count, "Rollouts never used": 1 - outcomes.rollouts / stored.sum()}
        count += 1
        for position, start, stop in asks.wanted():
            stored[position, start:stop] |= rng.random() >= failing


def busy(name: str, pool: pd.DataFrame, **settings) -> dict[str, float]:
    schedule, outcomes = started(name, pool, **settings)
    share, kept = busy_shares(schedule, outcomes, SLOTS)[0], schedule.result().bucket == 0
    figures = keeping(Result(pool.assign(kept=kept), outcomes.rollouts), kept.sum())
    figures.pop("Subject mix, total variation", None)
    return {"Rollouts": outcomes.rollouts, "Busy": share, **figures}


def show(title: str, rows: dict[str, dict[str, float]], mean: bool = True) -> None:
    table = pd.DataFrame(rows).T
    if mean:
        table.loc["**Mean**"] = {**table.mean(), **np.exp(np.log(table.filter(like="Fewer")).mean())}
    forms = {"Rounds": "{:.0f}", "Jobs": "{:.1f}", "Rollouts": "{:,.0f}", "Fewer rollouts": "{:.2f}x"}
    print(f"\n### {title}\n\n| Run | {' | '.join(table)} |\n|---|{'--:|' * table.shape[1]}")
    for name, row in table.iterrows():
        print(
            f"| {name} | {' | '.join(forms.get(c, '{:.1%}').format(x) for c, x in row.items())} |", flush=True
        )


def main(data: Path, parts: list[str]) -> None:
    pools = runs(data)
    if "offline" in parts:
        show("Offline", {name: offline(name, pool) for name, pool in pools.items()})
    if "failures" in parts:
        rows = {
            f"{failing:.0%} fail, {label}": pd.DataFrame(
                jobs(name, pools[name], failing, ahead) for name in list(pools)[::6]
            ).mean()
            for failing in (0.01, 0.1)
            for label, ahead in (("as built", True), ("finishing each round first", False))
        }
        show("Offline, with failed requests", rows, mean=False)
    if "busy" in parts:
        pools, keep = runs(data, KEEP_FROM), round(0.08 * KEEP_FROM)
        show(
            "Keep 400 of 5,000 on 256 slots",
            {name: busy(name, pool, keep=keep) for name, pool in pools.items()},
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["offline", "failures", "busy"])
