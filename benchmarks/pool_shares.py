"""How well a build under `--keep`, `--budget` or `--sample` estimates its pool's shares and pass rates.

There are 60 builds of 1,500 simulated prompts, from six shapes of pool, with and without text that tells the pass
rate. The ranges were tuned on another seed.
"""

import argparse

import numpy as np

from passband.measurement import REASONS
from testbed.simulation import hinted_prompts, measure, truly_in

FAMILIES = {
    "U-shaped": lambda rng, size: rng.beta(0.5, 0.5, size),
    "mostly in band": lambda rng, size: rng.beta(2, 2, size),
    "hard": lambda rng, size: rng.beta(0.4, 2, size),
    "easy": lambda rng, size: rng.beta(1.6, 0.5, size),
    "noisy verifier": lambda rng, size: 0.1 + 0.75 * rng.beta(0.5, 0.5, size),
    "very U-shaped": lambda rng, size: rng.beta(0.15, 0.2, size),
}
SETTINGS = ({"keep": 60}, {"keep": 200}, {"budget": 1500}, {"budget": 4000}, {"sample": 200})
PROMPTS = 1500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=1)
    asked = parser.parse_args()
    rng, rows = np.random.default_rng(asked.seed), {str(settings): [] for settings in SETTINGS}
    for draw in [*FAMILIES.values()] * asked.repeats:
        for settings in SETTINGS:
            for hinted in (False, True):
                rates = draw(rng, PROMPTS)
                prompts = hinted_prompts(rates) if hinted else None
                result = measure(rates, prompts, luck=int(rng.integers(2**31)), **settings)
                if not (shares := result.record.shares):
                    continue
                inside = truly_in(rates)
                truths = inside.mean(), (rates < 0.2).mean(), (rates > 0.8).mean()
                estimates = shares.inside, shares.below, shares.above
                unmixed = np.isin(result.reasons, [REASONS.index(f"{x}_solved") for x in ("never", "always")])
                rows[str(settings)].append([
                    *(each.low <= truth <= each.high for each, truth in zip(estimates, truths, strict=True)),
                    abs(shares.inside.value - truths[0]), shares.inside.high - shares.inside.low,
                    ((result.low <= rates) & (rates <= result.high))[result.rollouts > 0].mean(),
                    inside[unmixed].sum(), unmixed.sum(),
                ])  # fmt: skip
    print(
        "builds; coverage in, below, above; mean error and width in band; coverage of pass rates; "
        "always or never solved but in band"
    )
    for name, values in (rows | {"all": [row for some in rows.values() for row in some]}).items():
        *shares, wrong, filed = np.mean(values, axis=0)
        print(f"{name:<18}{len(values):>4}", *(f"{share:7.1%}" for share in (*shares, wrong / filed)))


if __name__ == "__main__":
    main()
