"""Scoring, tabulating and charting finished runs."""

import numpy as np

from benchmarks.training.run import BUDGET

WINDOW = 3
"""Accuracy is the mean of this many evaluations, both at uniform's end and where an arm is said to reach it."""
NAMES = {
    "uniform": "Uniform",
    "dapo": "DAPO",
    "mopps": "MoPPS",
    "static": "Static band",
    "default": "passband",
    "oracle": "Told the true pass rates",
}


def final(run):
    return np.mean([accuracy for _, accuracy in run["curve"][-WINDOW:]])


def share(run, target, window=WINDOW):
    """The share of uniform's rollouts after which a run reaches `target`; infinite if it never does."""
    spent, accuracy = np.array(run["curve"]).T
    reached = np.convolve(accuracy, np.ones(window) / window, "valid") >= target
    return min(spent[window - 1 + reached.argmax()] / BUDGET, 1) if reached.any() else np.inf


def targets(uniform):
    """Each base model's final accuracy under uniform sampling. Runs are keyed by (base, seed)."""
    return {
        base: np.mean([final(run) for (b, _), run in uniform.items() if b == base]) for base, _ in uniform
    }


def log_shares(runs, target, window=WINDOW):
    """A run that never gets there counts as 1, so a mean that includes one is a lower bound."""
    return np.log([min(share(run, target[base], window), 1) for (base, _), run in runs.items()])


def best_rate(by_rate, target=None):
    """The rate that needs the fewest rollouts. For uniform, and among ties, the one that ends highest."""

    def cost(rate):
        runs = by_rate[rate]
        return log_shares(runs, target).mean() if target else 0, -np.mean(list(map(final, runs.values())))

    return min(by_rate, key=cost)


def interval(values):
    """The mean and its 95% bootstrap interval, taking runs as independent."""
    means = np.random.default_rng(0).choice(values, (10_000, len(values))).mean(axis=1)
    return np.array([np.mean(values), *np.quantile(means, [0.025, 0.975])])


def table(chosen):
    """`chosen` maps each arm to its learning rate and its runs."""
    target = targets(chosen["uniform"][1])
    header = ["Sampler", "Rate", "Reached", "Share of rollouts", "By base model", "At first touch"]
    rows = [[*header, "Final accuracy, less uniform's", "Silent groups"], ["---"] * 8]
    for arm, (rate, runs) in chosen.items():
        reached = sum(np.isfinite(share(run, target[base])) for (base, _), run in runs.items())
        logs, bases = log_shares(runs, target), np.array([base for base, _ in runs])
        gains = [100 * (final(run) - target[base]) for (base, _), run in runs.items()]
        rows.append(
            [
                NAMES[arm],
                f"{rate:.0e}".replace("e-0", "e-"),
                f"{reached} of {len(runs)}",
                "≥ " * int(reached < len(runs)) + "{:.2f} ({:.2f} to {:.2f})".format(*np.exp(interval(logs))),
                ", ".join(f"{np.exp(logs[bases == base].mean()):.2f}" for base in target),
                f"{np.exp(log_shares(runs, target, 1).mean()):.2f}",
                "{:+.2f} ({:+.2f} to {:+.2f})".format(*interval(gains)),
                f"{np.mean([run['silent'] for run in runs.values()]):.0%}",
            ]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def chart(task, chosen, path):
    import matplotlib.pyplot as plt

    target, grid = targets(chosen["uniform"][1]), np.linspace(0, BUDGET, 31)
    figure, panels = plt.subplots(
        1, len(target), figsize=(2 + 3.2 * len(target), 4), layout="constrained", squeeze=False
    )
    colours = dict(zip(NAMES, ["0.2", "C1", "C2", "C4", "C0", "C3"], strict=True))
    for axes, (base, goal) in zip(panels[0], target.items(), strict=True):
        ends = []
        for arm, (_, runs) in chosen.items():
            mine = [np.array(run["curve"]).T for (b, _), run in runs.items() if b == base]
            curves = 100 * np.array([np.interp(grid, *curve) for curve in mine])
            ends += [*curves[:, 10:].ravel()]
            width = 2.2 if arm == "default" else 1.2
            axes.plot(grid / 1000, curves.mean(axis=0), color=colours[arm], label=NAMES[arm], linewidth=width)
            axes.fill_between(
                grid / 1000, curves.min(axis=0), curves.max(axis=0), color=colours[arm], alpha=0.1, lw=0
            )
        axes.axhline(100 * goal, color="0.2", linestyle=":", linewidth=1, label="Uniform's final")
        axes.set(xlabel="Rollouts, thousands", ylim=(min(ends) - 1, max(ends) + 0.2))
        axes.set_title(f"Base model {base}, from {curves[0, 0]:.0f}%", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0, 0].set_ylabel("Held-out accuracy, %")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.suptitle(f"{task.capitalize()}: mean and range over seeds")
    figure.savefig(path, dpi=110)
