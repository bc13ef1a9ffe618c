"""Scoring, tabulating and charting finished runs.

An arm's seeds are averaged into one curve, which is then made non-decreasing (isotonic regression), so that one lucky
evaluation does not count as getting somewhere. Final accuracy is the mean of the last two evaluations.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.stats import ttest_ind

from benchmarks.training.run import BUDGET, EVALUATIONS, SIZES, STEPS

NAMES = {
    "uniform": "Uniform",
    "dapo": "DAPO",
    "mopps": "MoPPS",
    "prime-rl": "prime-rl's pools",
    "arcus": "ARCUS",
    "passband": "passband's curriculum",
    "set": "The set alone",
    "wide-set": "The set, from 0.03",
    "rebanded": "The set, re-banded twice",
    "build-and-curriculum": "The build and the curriculum",
}
SPENT = np.linspace(0, BUDGET, EVALUATIONS + 1)
_RESAMPLES = 2000


class Curves(NamedTuple):
    """One arm's runs on one pool, as seeds by evaluations."""

    rate: float
    accuracy: np.ndarray
    measuring: np.ndarray
    mixed: float
    effective_prompts: float

    @classmethod
    def of(cls, rate, runs):
        curves = [np.array(run["curve"]).T for run in runs]
        accuracy, measuring = (
            np.array([np.interp(SPENT, curve[0], curve[column]) for curve in curves]) for column in (2, 1)
        )
        means = (np.mean([run[name] for run in runs]) for name in ("mixed", "effective_prompts"))
        return cls(rate, accuracy, measuring, *means)

    @property
    def finals(self):
        return self.accuracy[:, -2:].mean(axis=1)

    def resampled(self, rng):
        seeds = rng.integers(len(self.accuracy), size=len(self.accuracy))
        return self._replace(accuracy=self.accuracy[seeds], measuring=self.measuring[seeds])

    def rollouts_to(self, target, *, with_measuring=False):
        """The rollouts after which the arm has this accuracy, and whether it gets there. If not, all that it spent."""
        rising = isotonic_regression(self.accuracy.mean(axis=0)).x
        reached = rising >= target - 1e-12
        after = max(reached.argmax(), 1) if reached.any() else EVALUATIONS
        around = slice(after - 1, after + 1)
        training = np.interp(target, rising[around], SPENT[around]) if reached.any() else BUDGET
        training = max(training, BUDGET / STEPS)
        return training + with_measuring * self.measuring[:, after].mean(), reached.any()


def share(curves, uniform, **options):
    """The rollouts that an arm needs for uniform's final accuracy, over those that uniform itself needs."""
    target = uniform.finals.mean()
    rollouts, reached = curves.rollouts_to(target, **options)
    return rollouts / uniform.rollouts_to(target)[0], reached


def _mean_share(pairs, **options):
    """The geometric mean, with a 95% interval from resampling the seeds. With few seeds it is too narrow.

    If the arm never gets there on some pool, the mean is only a lower bound, and has no interval.
    """

    def mean(pairs):
        return np.exp(np.mean([np.log(share(*pair, **options)[0]) for pair in pairs]))

    if not pairs:
        return ""
    if missed := sum(not share(*pair)[1] for pair in pairs):
        return f"over {mean(pairs):.2f} (never on {missed})"
    rng = np.random.default_rng(0)
    again = [mean([[curves.resampled(rng) for curves in pair] for pair in pairs]) for _ in range(_RESAMPLES)]
    return "{:.2f} ({:.2f} to {:.2f})".format(mean(pairs), *np.quantile(again, [0.025, 0.975]))


def _share(curves, uniform):
    value, reached = share(curves, uniform)
    return f"{value:.2f}" if reached else "never"


def _gain(curves, uniform):
    """In points, with Welch's 95% interval."""
    if curves is uniform:
        return f"{uniform.finals.mean():.1%}, from {uniform.accuracy[0, 0]:.1%}"
    low, high = ttest_ind(100 * curves.finals, 100 * uniform.finals, equal_var=False).confidence_interval()
    return f"{(low + high) / 2:+.1f} ± {(high - low) / 2:.1f}"


def _details(curves, _):
    measuring = curves.measuring[:, -1].mean()
    return f"{curves.rate:g}; {curves.mixed:.0%}; {curves.effective_prompts:.0f}; {measuring:.0f}"


def _table(title, header, rows):
    lines = [["", *header], ["---"] * (1 + len(header)), *rows]
    return "\n".join([title, "", *(f"| {' | '.join(line)} |" for line in lines)])


def tables(results):
    """`results` maps each arm to its `Curves` in each cell, a pool and a regime."""
    uniform = results["uniform"]
    header = [", ".join(cell) for cell in uniform]

    def rows(show):
        return {
            NAMES[arm]: [show(cells[cell], uniform[cell]) if cell in cells else "" for cell in uniform]
            for arm, cells in results.items()
        }

    def means(cells):
        by_regime = [
            [(curves, uniform[cell]) for cell, curves in cells.items() if cell[1] == regime]
            for regime in SIZES
        ]
        everywhere = [pair for pairs in by_regime for pair in pairs] if all(by_regime) else []
        return [*map(_mean_share, [*by_regime, everywhere]), _mean_share(by_regime[0], with_measuring=True)]

    over_pools = {NAMES[arm]: means(cells) for arm, cells in results.items() if arm != "uniform"}
    for title, columns, found in [
        ("Share of uniform's training rollouts", header, rows(_share)),
        ("Its geometric mean over the pools", [*SIZES, "both", "under one pass, with measuring"], over_pools),
        ("Final accuracy, less uniform's", header, rows(_gain)),
        (
            "Learning rate; mixed groups; effective prompts; rollouts spent on measuring",
            header,
            rows(_details),
        ),
    ]:
        yield _table(title, columns, [[name, *row] for name, row in found.items()])


def chart(results, path):
    import matplotlib.pyplot as plt

    pools, regimes = (list(dict.fromkeys(names)) for names in zip(*results["uniform"], strict=True))
    figure, panels = plt.subplots(
        len(regimes), len(pools), figsize=(12, 6.5), layout="constrained", sharex=True, squeeze=False
    )
    for (arm, cells), colour in zip(results.items(), ["k", *plt.cm.tab10.colors], strict=False):
        for (pool, regime), curves in cells.items():
            axes = panels[regimes.index(regime), pools.index(pool)]
            axes.plot(
                SPENT / 1000,
                100 * curves.accuracy.mean(axis=0),
                "--" if curves.measuring.any() else "-",
                color=colour,
                label=NAMES[arm],
                linewidth=2.4 if arm in ("uniform", "passband", "build-and-curriculum") else 1,
            )
            axes.set_title(f"{pool.capitalize()}, {regime}", fontsize=10)
            axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(
        "Training rollouts, thousands. Dashed arms also spent rollouts on measuring.", fontsize=10
    )
    figure.supylabel("Held-out accuracy in percent, mean over seeds", fontsize=10)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)
