"""replenish's forecast against what came true: python -m benchmarks.replenishing DATA_DIR [--seeds N]

A pool is built at three checkpoints, each `--from` the last. The forecast that the second build gives is held against
the third build's count. The pass rates are made up, or taken from a real GRPO run.

In the real run, which is 1-shot RLVR's, a checkpoint's pass rate is the mean of four visits. Figures are means over
three seeds, and errors are absolute, in prompts. The method was chosen on these courses, with other seeds.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit

import passband
from passband.types import Rollout, as_text
from testbed.made_up import problems
from testbed.server import uniform

PROMPTS = 1200


def courses(data, seed):
    """By name, each prompt's pass rate at three checkpoints."""
    draw, stages = np.random.default_rng(seed), np.arange(3)[:, None]
    noise, sound = draw.normal(size=PROMPTS), draw.random(PROMPTS) > 0.2
    humps = draw.choice([-3, 1.5], PROMPTS) + 1.5 * noise
    trace = list(json.loads((data / "training/trace.json").read_text()).values())[:PROMPTS]

    def real(*starts):
        return np.array([[np.mean(rates[at : at + 4]) for rates in trace] for at in starts])

    return {
        "No change": expit(2.5 * noise + 0 * stages),
        "Slow decline": expit(0.5 + 2 * noise + 0.6 * stages),
        "Fast decline": expit(2 * noise + 1.5 * stages),
        "Fast decline, wide pool": expit(3.2 * noise + 1.5 * stages),
        "A hard pool fills": expit(-3.5 + 2 * noise + 1.2 * stages),
        "Past the peak": expit(-1.5 + 1.5 * noise + 1.5 * stages),
        "A fifth is never solved": sound * expit(2 * noise + 1.2 * stages),
        "Two humps": expit(humps + stages),
        "Prompts learn at different speeds": expit(2 * noise + draw.exponential(1.2, PROMPTS) * stages),
        "Real run, visits 1, 9, 17": real(0, 8, 16),
        "Real run, visits 1, 21, 41": real(0, 20, 40),
        "Real run, visits 11, 26, 41": real(10, 25, 40),
    }


class Checkpoint:
    def __init__(self, rows, rates, salt):
        self._known = {row["question"]: (row["answer"], rate) for row, rate in zip(rows, rates, strict=True)}
        self._salt = salt

    def generate(self, prompt, seeds):
        gold, rate = self._known[as_text(prompt)]
        return [Rollout(f"#### {gold if uniform(self._salt, seed) < rate else -1}", 3) for seed in seeds]


def builds(rates, seed, home, settings):
    rows, earlier = problems(PROMPTS, seed), None
    for stage, now in enumerate(rates):
        earlier = passband.build(
            rows, policy=Checkpoint(rows, now, (seed, stage)), model="made-up", checkpoint=str(stage), from_=earlier,
            license="CC0-1.0", no_eval=True, seed=seed, out=home / str(stage), progress=False, **settings,
        ).path  # fmt: skip
        yield earlier


def counts(rates, seed, settings):
    """In the band at the second build; its forecast; in the band at the third."""
    with tempfile.TemporaryDirectory() as home:
        _, now, later = (
            passband.replenish(path, progress=False).outlook.subjects
            for path in list(builds(rates, seed, Path(home), settings))
        )
    return sum(s.in_band for s in now), sum(s.forecast for s in now), sum(s.in_band for s in later)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rollouts", type=int, help="as for build")
    parser.add_argument("--keep", type=int, help="as for build")
    options = parser.parse_args()
    settings = {"rollouts": options.rollouts, "keep": options.keep}
    found = {}
    for seed in range(options.seeds):
        for name, rates in courses(options.data, seed).items():
            found.setdefault(name, []).append(counts(rates, seed, settings))
    print(
        "| Course | In band now | Forecast | Came true | Error | Error of no change |\n|---|--:|--:|--:|--:|--:|"
    )
    for name, trials in found.items():
        now, forecast, later = np.array(trials).T
        errors = (f"{np.abs(guess - later).mean():.0f}" for guess in (forecast, now))
        print(
            f"| {name} | {now.mean():.0f} | {forecast.mean():.0f} | {later.mean():.0f} |",
            " | ".join(errors),
            "|",
        )


if __name__ == "__main__":
    main()
