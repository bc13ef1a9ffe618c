"""Do the review's 95% intervals cover, however a reviewer goes about it? A simulation; it needs no data.

python -m benchmarks.review_intervals [--trials N]
"""

import argparse
from collections import Counter

import numpy as np

from passband.estimating import estimate
from passband.records.reviews import FINDINGS, Draw
from passband.reviewing.sampling import sample_order

# Strata from the most suspect on: the share of the bucket, and the shares of the four verdicts within it.
BUCKETS = {
    "informative triage": [
        (0.15, (0.2, 0.7, 0.08, 0.02)),
        (0.05, (0.1, 0, 0, 0.9)),
        (0.8, (0.85, 0.05, 0.1, 0)),
    ],
    "useless triage": [(0.3, (0.5, 0.25, 0.15, 0.1)), (0.7, (0.5, 0.25, 0.15, 0.1))],
    "rare faults": [(0.02, (0.5, 0.4, 0.05, 0.05)), (0.98, (0.98, 0.005, 0.01, 0.005))],
}
SIZES = ((60, 20), (300, 50), (300, 200), (2000, 100))


def habits(order, size, ranked, truth, rng):
    """The prompts that each kind of reviewer gets through."""
    sample, suspects = set(order[:size]), set(ranked[: len(ranked) // 4])
    awkward = [id for id in order[:size] if truth[id] == "ambiguous"][: size // 10]
    return {
        "the sample": sample,
        "the most suspect quarter, then the sample": suspects | sample,
        "the most suspect quarter, then part of the sample": suspects | set(order[: rng.integers(10, size)]),
        "the sample, skipping ambiguous prompts": sample - set(awkward),
    }


def bucket_of(strata, population, rng):
    """Each id's stratum and true verdict, and the ids as triage ranks them: faults tend to come first."""
    names, truth, scores = {}, {}, {}
    for number, (share, rates) in enumerate(strata):
        for finding in rng.choice(FINDINGS, max(1, round(share * population)), p=rates):
            id = str(len(truth))
            names[id], truth[id] = str(number), str(finding)
            scores[id] = number, rng.normal(finding == "hard")
    return names, truth, sorted(scores, key=scores.get)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--trials", type=int, default=1000)
    trials, rng = parser.parse_args().trials, np.random.default_rng(0)
    cells = {}
    for name, strata in BUCKETS.items():
        for population, size in SIZES:
            names, truth, ranked = bucket_of(strata, population, rng)
            shares = {finding: n / len(truth) for finding, n in Counter(truth.values()).items()}
            for salt in range(trials):
                order = sample_order(names, str(salt), 2 * size)
                draw = Draw(
                    bucket="never_solved", policy="", built=None, frame="", seed=salt, size=size,
                    population=Counter(names.values()), ids=order, strata=[names[id] for id in order],
                )  # fmt: skip
                for habit, done in habits(order, size, ranked, truth, rng).items():
                    found = estimate(draw, [truth[id] if id in done else None for id in order]).shares
                    counts = Counter(truth[id] for id in done)
                    for finding, true in shares.items():
                        share, low, high = found[finding]
                        plain = counts[finding] / len(done)
                        wald = abs(plain - true) <= 1.96 * np.sqrt(plain * (1 - plain) / len(done))
                        row = low <= true <= high, share - true, high - low, wald, plain - true
                        cells.setdefault(habit, {}).setdefault((name, population, size, finding), []).append(
                            row
                        )
    print(
        "| What is reviewed | Coverage | Worst case | Largest bias | Mean width | Plain shares: coverage | bias |"
    )
    print(f"|---|{'---:|' * 6}")
    for habit, cases in cells.items():
        covered, bias, width, wald, plain = np.array([np.mean(rows, axis=0) for rows in cases.values()]).T
        figures = covered.mean(), covered.min(), abs(bias).max(), width.mean(), wald.mean(), abs(plain).max()
        print(f"| {habit} | {' | '.join(f'{figure:.1%}' for figure in figures)} |")


if __name__ == "__main__":
    main()
