"""What holding a mix costs, against placing every prompt and cutting the set to the mix afterwards.

The three domains have shares of 50%, 30% and 20%. The second is small and hard, so it limits the set. Figures are
means of three seeds, on which nothing was tuned.
"""

import argparse
from dataclasses import replace

import numpy as np

from passband.measurement import make_schedule
from passband.measurement.planners.mix_results import set_size
from passband.recipe import Measuring
from testbed.simulation import Outcomes, drive, fixed_keeps, plain_prompts, truly_in

DOMAINS = {"math": (4000, 0.7, 0.7), "code": (1000, 0.2, 0.8), "logic": (2000, 1.2, 0.5)}
"""Prompts, and the Beta distribution of their pass rates."""
MIX = {"math": 0.5, "code": 0.3, "logic": 0.2}
JOBS = {"--keep 300": 300, "--keep 2000 (code runs short)": 2000, "no --keep": None}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    domains = np.repeat(list(DOMAINS), [size for size, *_ in DOMAINS.values()])
    prompts = [
        replace(p, domain=d) for p, d in zip(plain_prompts(len(domains)), domains.tolist(), strict=True)
    ]
    rows = {name: [] for name in (*JOBS, "whole pool, then cut", "16 fixed, then cut")}
    for seed in range(parser.parse_args().seeds):
        rng = np.random.default_rng(100 + seed)
        rates = np.concatenate([rng.beta(a, b, size) for size, a, b in DOMAINS.values()])
        inside = truly_in(rates)
        for name, keep in JOBS.items():
            result = drive(make_schedule(prompts, Measuring(keep=keep), mix=MIX), Outcomes(rates, seed))
            kept = result.bucket == 0
            rows[name].append((result.record.rollouts, kept.sum(), inside[kept].mean()))
        whole = drive(make_schedule(prompts, Measuring()), Outcomes(rates, seed))
        for name, cost, chance in (
            ("whole pool, then cut", whole.record.rollouts, whole.bucket == 0),
            ("16 fixed, then cut", 16 * len(rates), fixed_keeps(rates)),
        ):
            found = {domain: chance[domains == domain].sum() for domain in MIX}
            precision = sum(MIX[d] * (chance * inside)[domains == d].sum() / found[d] for d in MIX)
            rows[name].append((cost, set_size(MIX, found, None), precision))
    print(f"{'':<32}rollouts    kept  truly in band")
    for name, values in rows.items():
        rollouts, kept, precision = np.mean(values, axis=0)
        print(f"{name:<32}{rollouts:>8,.0f}{kept:>8,.0f}{precision:>15.1%}")


if __name__ == "__main__":
    main()
