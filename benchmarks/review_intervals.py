"""Do the review's 95% intervals cover, whatever the strata and however a reviewer goes about it? It needs no data.

python -m benchmarks.review_intervals [--designs N] [--trials N]

The first table is exact. A design is a bucket's strata and a sample's size, drawn at random; none was used in choosing
the method. Every sample that a design can give is enumerated, and the truths with the lowest coverage are searched
for. The peer is Clopper-Pearson on the sample's count, which ignores the strata. The second table simulates reviewers.
"""

import argparse
from collections import Counter

import numpy as np
from scipy.stats import beta

from passband.estimating import verdict_shares
from passband.records.reviews import FINDINGS, Draw
from passband.reviewing.sampling import sample_order
from testbed.coverage import Design

# Strata from the most suspect on: the share of the bucket, and the shares of the four verdicts within it.
BUCKETS = {
    "informative triage": [
        (0.15, (0.2, 0.7, 0.08, 0.02)),
        (0.05, (0.1, 0, 0, 0.9)),
        (0.8, (0.85, 0.05, 0.1, 0)),
    ],
    "sure triage": [(0.15, (0, 1, 0, 0)), (0.85, (0.95, 0.05, 0, 0))],
    "useless triage": [(0.3, (0.5, 0.25, 0.15, 0.1)), (0.7, (0.5, 0.25, 0.15, 0.1))],
    "rare faults": [(0.02, (0.5, 0.4, 0.05, 0.05)), (0.98, (0.98, 0.005, 0.01, 0.005))],
}
SIZES = ((60, 20), (300, 50), (300, 200), (2000, 100))
SAMPLE_SIZES = (10, 20, 30, 50, 100, 200)
MOST_OUTCOMES = 3000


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


def random_design(strata, rng):
    """Strata of like or of very unlike sizes, sampled as the review does, with few enough outcomes to enumerate."""
    while True:
        population, size = np.geomspace(30, 20_000, 100)[rng.integers(100)], int(rng.choice(SAMPLE_SIZES))
        sizes = np.ceil(population * rng.dirichlet(np.full(strata, rng.choice([0.3, 1, 30])))).astype(int)
        names = {f"{h}-{k}": h for h, count in enumerate(sizes) for k in range(count)}
        drawn = np.bincount([names[id] for id in sample_order(names, "", size)], minlength=strata)
        if size < len(names) and np.prod(drawn + 1.0) <= MOST_OUTCOMES:
            return Design(sizes, drawn)


def enumerate_designs(count, rng):
    print("| Strata | Designs | Coverage | Worst case | Mean width | Peer's width |")
    print(f"|---|{'---:|' * 5}")
    for strata in range(1, 10):
        rows = []
        for _ in range(count):
            design = random_design(strata, rng)
            # Nearly pure strata, unrelated ones, and strata that all have one rate.
            shape = 300, strata
            rates = np.vstack(
                [rng.beta(0.3, 0.3, shape), rng.random(shape), rng.random((300, 1)).repeat(strata, 1)]
            )
            truths = np.rint(rates * design.sizes).astype(int)
            coverage, chances = design.coverage(truths), design.chances(truths).mean(0)
            worst = min(design.lowest_coverage_near(truths[at]) for at in coverage.argsort()[:3])
            x, n = design.outcomes.sum(1), design.drawn.sum()
            peer = np.nan_to_num(beta.ppf(0.975, x + 1, n - x), nan=1) - np.nan_to_num(
                beta.ppf(0.025, x, n - x + 1)
            )
            width = (design.high - design.low) / design.sizes.sum()
            rows.append((coverage.mean(), worst, chances @ width, chances @ peer))
        coverage, worst, width, peer = np.array(rows).T
        figures = coverage.mean(), worst.min(), width.mean(), peer.mean()
        print(f"| {strata} | {count} | {' | '.join(f'{figure:.1%}' for figure in figures)} |")


def simulate_reviewers(trials, rng):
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
                    found = verdict_shares(draw, [truth[id] if id in done else None for id in order])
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--designs", type=int, default=10, help="for each number of strata")
    parser.add_argument("--trials", type=int, default=500)
    options = parser.parse_args()
    enumerate_designs(options.designs, np.random.default_rng(0))
    print()
    simulate_reviewers(options.trials, np.random.default_rng(0))


if __name__ == "__main__":
    main()
