"""The README's chart: prompts misplaced against rollouts per prompt, fixed and adaptive.

python -m benchmarks.measuring_chart DATA_DIR

It uses the pools of `benchmarks.measuring`, and answers the schedule directly, without a server.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.measuring import runs
from benchmarks.measuring_piles import prompts_of
from testbed.simulation import fixed_misplaced, measure, misplaced

MATCHED = (6, 10, 16, 24, 32)
FIXED = range(4, 37)
GREY, TEAL = "#6b7280", "#0f766e"


def adaptive(pools, matched: int) -> np.ndarray:
    """Means over the pools: rollouts per prompt, and the share misplaced."""
    points = []
    for luck, pool in enumerate(pools):
        rates = pool.rate.to_numpy()
        result = measure(rates, prompts_of(pool), luck=luck, as_accurate_as=matched)
        points.append((result.rollouts.mean(), misplaced(result, rates)))
    return np.mean(points, axis=0)


def draw(fixed: dict[int, float], ours: dict[int, np.ndarray], pools: int, path: Path) -> None:
    figure, axes = plt.subplots(figsize=(7.2, 4), layout="constrained")
    axes.plot(list(fixed), list(fixed.values()), ".-", color=GREY, label="a fixed number per prompt")
    axes.plot(*np.transpose(list(ours.values())), "o-", color=TEAL, linewidth=2, label="passband, adaptive")
    rollouts, share = ours[16]
    for point, text, color, offset, side in (
        ((16, fixed[16]), f"16 fixed: {fixed[16]:.1%}", GREY, (8, 10), "left"),
        ((rollouts, share), f"default: {share:.1%}\n{rollouts:.1f} rollouts", TEAL, (-8, -26), "right"),
    ):
        axes.plot(*point, "o", color=color, markersize=10)
        axes.annotate(text, point, offset, textcoords="offset points", color=color, ha=side, weight="bold")
    axes.set(xlabel="Rollouts per prompt", ylabel="Prompts misplaced", xlim=(0, max(fixed) + 1), ylim=0)
    axes.set_title(f"Placing prompts in or out of the band 0.2–0.8, mean of {pools} real runs", loc="left")
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.yaxis.set_major_locator(plt.MultipleLocator(0.05))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e5e7eb")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=150)


def main(data: Path) -> None:
    pools = list(runs(data).values())
    fixed = {size: np.mean([fixed_misplaced(pool.rate, size=size) for pool in pools]) for size in FIXED}
    ours = {matched: adaptive(pools, matched) for matched in MATCHED}
    print("| As accurate as | Rollouts per prompt | Misplaced | Misplaced by the fixed number |")
    print("|--:|--:|--:|--:|")
    for matched, (rollouts, share) in ours.items():
        print(f"| {matched} | {rollouts:.1f} | {share:.1%} | {fixed[matched]:.1%} |")
    draw(fixed, ours, len(pools), Path(__file__).parents[1] / "docs/images/misplacement.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
