"""How many rollouts adaptive measuring saves over 16 fixed ones when rewards are graded.

python -m benchmarks.graded DATA_DIR [tuning]

Each pool goes through `build`, with the stand-in server and a verifier that reads the reward from the response.
Every completion served is counted, probes included. With `tuning`, it uses the other half of the models, and
answers the schedule directly.

A pool has 1,500 prompts. One is truly in the band if its mean reward is, and its reward varies. The baseline is 200
simulated groups of 16 a prompt. Checks pass, and prompts are solved, at a real model's pass rates on MATH. An
agent's task gives the rewards of its real episodes, with their frequencies jittered. One build's misplaced share
varies by 0.5 to 1.5 points, so the manual's excess over the baseline is a mean of eight seeds of the schedule
alone.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import passband
from passband.types import USABLE
from testbed.graded import GradedPool, checks, format_credit, measure_graded, resampled
from testbed.server import StandIn, uniform

PROMPTS = 1500
MATH_RUNS = 3


def pools(data: Path, tuning: bool) -> Iterator[tuple[str, str, GradedPool]]:
    """Each pool's job and source. Models in alphabetical order go to tuning and to the report in turn."""
    rng = np.random.default_rng(int(tuning))

    def half(rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows.model.isin(sorted(set(rows.model))[int(not tuning) :: 2])]

    counts = half(pd.read_parquet(data / "pass_rates/math_counts.parquet").query("temperature == 1"))
    for model, run in list(counts.groupby("model"))[-MATH_RUNS:]:
        rates = rng.choice(run.n_correct / run.n, PROMPTS, replace=False)
        yield "A share of four checks", model, GradedPool.of([checks(rate) for rate in rates])
        either = [checks(rate, rng.choice([1, 4])) for rate in rates]
        yield "Half all or nothing, half four checks", model, GradedPool.of(either)
        yield "1 if solved, else 0.1 for the format", model, GradedPool.of(list(map(format_credit, rates)))
    metr = pd.read_parquet(data / "episodes/metr.parquet")
    terminal = pd.read_parquet(data / "episodes/terminal_bench_1.parquet")
    terminal["reward"] = (terminal.tests_passed / terminal.tests).fillna(0)
    for source, episodes in (("METR", metr), ("Terminal-Bench", terminal)):
        tasks = [
            task.to_numpy() for _, task in half(episodes).groupby(["model", "id"]).reward if len(task) >= 4
        ]
        # Five episodes would put many means exactly on the band's ends, so each copy of a task weighs them anew.
        drawn = [resampled(tasks[at]) for at in rng.integers(len(tasks), size=PROMPTS)]
        prompts = [(rewards, rng.dirichlet(16 * chances)) for rewards, chances in drawn]
        yield "Agents' episodes", source, GradedPool.of(prompts)


def built(pool: GradedPool, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Whether each prompt was kept, its interval's ends, and the completions served."""
    below = pool.chances.cumsum(axis=1)

    def respond(prompt: str, seed: int) -> str:
        if not prompt.startswith("Task "):
            return f"Thought {seed}."
        at = int(prompt.split()[1])
        reward = pool.rewards[at, np.searchsorted(below[at], uniform(name, prompt, seed) * below[at, -1])]
        return f"Attempt {seed} earns {reward}"

    rows = [{"id": str(at), "prompt": f"Task {at}", "answer": str(at)} for at in range(len(below))]
    with StandIn(respond, keep_log=False) as server, tempfile.TemporaryDirectory() as out:
        passband.build(
            rows, endpoint=server.url, model=server.model, out=out, checkpoint="one", no_eval=True, license="MIT",
            verifier=lambda response, gold: float(response.split()[-1]), progress=False,
        )  # fmt: skip
        folder = passband.Folder(out)
        found = {int(r["id"]): (b == "prompts", *r["interval"]) for b in USABLE for r in folder.rows(b)}
    kept, low, high = np.array([found[at] for at in range(len(rows))]).T
    return kept > 0, low, high, server.completions


def main(data: Path, tuning: bool) -> None:
    print("| Rewards | From | Fewer rollouts | Misplaced | Misplaced by 16 | Intervals cover |")
    print("|---|---|--:|--:|--:|--:|")
    for job, source, pool in sorted(pools(data, tuning), key=lambda each: each[0]):
        if tuning:
            placed = measure_graded(pool)
            kept, low, high, rollouts = placed.bucket == 0, placed.low, placed.high, placed.record.rollouts
        else:
            kept, low, high, rollouts = built(pool, job + source)
        truth = pool.truly_in()
        covered = (low - 1e-4 <= pool.means) & (pool.means <= high + 1e-4)  # Rows have four decimals.
        shares = (kept != truth, abs(pool.fixed_keeps() - truth), covered)
        figures = " | ".join(f"{share.mean():.1%}" for share in shares)
        print(f"| {job} | {source} | {16 * len(kept) / rollouts:.2f}x | {figures} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), "tuning" in sys.argv[2:])
