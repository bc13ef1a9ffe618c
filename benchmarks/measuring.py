"""How many rollouts adaptive measuring saves over 16 fixed ones, through `build` and the stand-in server.

python -m benchmarks.measuring DATA_DIR [whole] [keep] [from] [tokens] [piles] [small]

The server solves each prompt at a real model's measured pass rate, which is taken as the truth. Every
completion that it serves is counted, probes included. The baseline's figures are exact binomial sums.
`piles` repeats each pool, so it answers the schedule directly, without a server.

A run is a model at a temperature, with 50 rollouts a prompt on MATH or 128 on DeepScaleR. One run of 19 is left
out, since under 5% of its prompts are in the band. Savings are averaged geometrically. `from` does not count the
earlier build's rollouts. `keep` compares the subject mix with the one that the baseline is expected to keep.
`tokens` has 500 prompts a run, and tokens fall less than rollouts because the prompts that need more rollouts also
have longer ones.

The prior and the stopping rule were tuned on nine of the runs, and the floor, the ceiling and the margin on the 17
MATH runs, both on other prompts. The subject quota and the last check were changed after a first run on these
prompts. In `small`, half of the 37 MATH-500 models were used in tuning, and GPQA was looked at.

One build's misplaced share varies by about 6% of itself, and the precision of 200 kept prompts by about 2 points,
so single rows fall on both sides of the baseline.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import permutations
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import passband
from benchmarks.measuring_piles import piled_pools, repeated
from passband.types import BUCKETS, Rollout
from testbed.server import StandIn, by_pass_rate, uniform
from testbed.simulation import fixed_keeps, truly_in

PROMPTS = 2500
USABLE = 0.05
"""The least share of a run's prompts in the band."""


def runs(data: Path, size: int = PROMPTS) -> dict[str, pd.DataFrame]:
    """Pools with a `rate`. At the usual size, the MATH prompts are a third that no setting was tuned on."""
    prompts = pd.read_parquet(data / "pass_rates/math_prompts.parquet")
    prompts = prompts.iloc[np.random.default_rng(1).permutation(len(prompts))[-size:]]
    counts = pd.read_parquet(data / "pass_rates/math_counts.parquet")
    pools = {
        f"{model} at {temperature}": prompts.drop(columns="level").merge(run[["id", "n", "n_correct"]])
        for (model, temperature), run in counts.groupby(["model", "temperature"])
    }
    scaled = pd.read_parquet(data / "pass_rates/deepscaler_counts.parquet").drop(columns="subsets")
    pools["DeepScaleR"] = scaled.drop_duplicates("prompt").sample(size, random_state=1)
    pools = {name: pool.assign(rate=pool.n_correct / pool.n) for name, pool in pools.items()}
    return {name: pool for name, pool in pools.items() if truly_in(pool.rate).mean() >= USABLE}


def small_runs(data: Path) -> dict[str, dict[str, pd.DataFrame]]:
    """By suite, each model's pool. The data has no text, so a prompt is only its number."""
    counts = pd.read_parquet(data / "pass_rates/math500_counts.parquet")
    answers = pd.read_parquet(data / "rollouts/gpqa.parquet")
    suites = {
        "MATH-500": counts.assign(rate=counts.n_correct / counts.n),
        "GPQA": answers.groupby(["model", "id"], as_index=False).agg(rate=("correct", "mean")),
    }
    return {
        suite: {
            model: pool.assign(
                prompt="What is the answer to question " + pool.id.astype(str) + "?", answer="7"
            )
            for model, pool in rates.groupby("model")
            if truly_in(pool.rate).mean() >= USABLE
        }
        for suite, rates in suites.items()
    }


class Result(NamedTuple):
    rows: pd.DataFrame
    """The prompts that were not removed, with `rate`, `kept` and `covered`."""
    rollouts: int


def build(pool: pd.DataFrame, name: str, out: Path, respond=None, **settings) -> Result:
    if respond is None:
        solve = by_pass_rate({row.prompt: (row.answer, row.rate) for row in pool.itertuples()})
        # Each run has its own luck, or an earlier build would foretell this one's outcomes.
        offset = int(uniform(name) * 2**30)

        def respond(prompt, seed):
            return solve(prompt, seed + offset)

    pool = pool.assign(id=pool.id.astype(str))
    shown = pool[[column for column in ("id", "prompt", "answer", "subject") if column in pool]]
    options = {"no_eval": True, "license": "MIT", "checkpoint": name, "progress": False}
    with StandIn(respond, keep_log=False, context=2**18) as server:
        passband.build(shown, endpoint=server.url, model=server.model, out=out, **options, **settings)
    folder = passband.Folder(out)
    found = [
        (row["id"], bucket == "prompts", *row.get("interval", (np.nan, np.nan)))
        for bucket in BUCKETS
        if bucket != "removed"
        for row in folder.rows(bucket)
    ]
    rows = pool.merge(pd.DataFrame(found, columns=["id", "kept", "low", "high"]))
    covered = ((rows.low <= rows.rate) & (rows.rate <= rows.high)).where(rows.low.notna())
    return Result(rows.assign(covered=covered.astype(float)), server.completions)


def placing(result: Result) -> dict[str, float]:
    rows, truth = result.rows, truly_in(result.rows.rate)
    return {
        "Fewer rollouts": 16 * len(rows) / result.rollouts,
        "Misplaced": (rows.kept != truth).mean(),
        "Misplaced by 16": np.abs(fixed_keeps(rows.rate) - truth).mean(),
        "Intervals cover": rows.covered.mean(),
    }


def keeping(result: Result, keep: int) -> dict[str, float]:
    """The baseline takes prompts in random order until it has as many, so its cost is 16 keep / yield."""
    rows, truth, chance = result.rows, truly_in(result.rows.rate), fixed_keeps(result.rows.rate)
    assert rows.kept.sum() == keep
    figures = {
        "Fewer rollouts": 16 * min(keep / chance.mean(), len(rows)) / result.rollouts,
        "Truly in band": truth[rows.kept].mean(),
        "Truly in band by 16": chance[truth].sum() / chance.sum(),
    }
    if "subject" in rows:
        gaps = (rows.kept / keep - chance / chance.sum()).groupby(rows.subject).sum()
        figures["Subject mix, total variation"] = gaps.abs().sum() / 2
    return figures


def related(names: list[str]) -> Iterator[tuple[str, str, str]]:
    """Every ordered pair of runs that differ only in temperature (lowest and highest), or only in size."""
    for earlier, later in permutations((name for name in names if " at " in name), 2):
        (first, cold), (second, warm) = earlier.split(" at "), later.split(" at ")
        if first == second and {cold, warm} == {"0.6", "1.0"}:
            yield "the same model at another temperature", earlier, later
        if cold == warm and first.replace("7B", "1.5B") == second.replace("7B", "1.5B"):
            yield "another size of the same model", earlier, later


def real_lengths(data: Path, scratch: Path) -> Iterator[tuple[str, dict[str, float]]]:
    """Each rollout is drawn from the prompt's 80 real ones, with its outcome and its length."""
    prompts = pd.read_json(data / "rollouts/math500_prompts.jsonl", lines=True, dtype={"answer": str})
    answers = pd.read_parquet(data / "rollouts/answers.parquet").query("dataset == 'math500'")
    for model, run in answers.groupby("model"):
        means = run.groupby("id").agg(rate=("correct", "mean"), length=("tokens", "mean")).reset_index()
        pool = prompts.merge(means)
        real = {name: group[["correct", "tokens"]].to_numpy() for name, group in run.groupby("id")}
        table, served = {row.prompt: (row.answer, real[row.id]) for row in pool.itertuples()}, Counter()

        def respond(prompt, seed, table=table, served=served):
            if prompt not in table:
                return f"Thought {seed}."
            gold, drawn = table[prompt]
            correct, tokens = drawn[int(uniform(prompt, seed) * len(drawn))]
            served["tokens"] += int(tokens)
            return Rollout(f"Attempt {seed}: \\boxed{{{gold if correct else -987_654}}}", int(tokens))

        result = build(pool, model, scratch / model, respond)
        yield model, {"Fewer tokens": 16 * result.rows.length.sum() / served["tokens"], **placing(result)}


def report(title: str, rows: Iterator[tuple[str, dict[str, float]]]) -> None:
    """Savings are summed up by their geometric mean, and shares by their mean."""

    def line(name: str, figures) -> None:
        cells = [
            ""
            if np.isnan(x := figures.get(c, np.nan))
            else f"{x:.2f}x"
            if "Fewer" in c
            else f"{x:.2f}"
            if "/" in c
            else f"{x:.1%}"
            for c in columns
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    seen: list[dict[str, float]] = []
    for name, figures in rows:
        if not seen:
            columns = list(figures)
            print(f"\n### {title}\n\n| Run | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        seen.append(figures)
        line(name, figures)
    table = pd.DataFrame(seen)
    savings = table.filter(like="Fewer")
    line("**Mean**", {**table.mean(), **np.exp(np.log(savings).mean())})
    line("**Worst**", savings.min())


def measure(pool: pd.DataFrame, name: str, out: Path, settings: dict) -> dict[str, float]:
    result = build(pool, name, out, **settings)
    return keeping(result, settings["keep"]) if "keep" in settings else placing(result)


def main(data: Path, jobs: list[str], processes: int = 3) -> None:
    pools = runs(data)
    workers = ProcessPoolExecutor(processes, get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder, workers:
        scratch = Path(folder)

        def table(title: str, builds: dict[str, tuple[str, dict]], pools=pools) -> None:
            started = {
                label: workers.submit(measure, pools[name], name, scratch / title / label, settings)
                for label, (name, settings) in builds.items()
            }
            report(title, ((label, future.result()) for label, future in started.items()))

        whole = "Place the whole pool"
        if "whole" in jobs or "from" in jobs:
            table(whole, {name: (name, {}) for name in pools})
        pairs = list(related(list(pools))) if "from" in jobs else []
        for kind in dict.fromkeys(kind for kind, _, _ in pairs):
            builds = {f"{b}, from {a}": (b, {"from_": scratch / whole / a}) for k, a, b in pairs if k == kind}
            table(f"{whole} from {kind}", builds)
        if "keep" in jobs:
            table("Keep 8% of the pool", {name: (name, {"keep": round(0.08 * PROMPTS)}) for name in pools})
        for title, piled in piled_pools(pools).items() if "piles" in jobs else ():
            report(title, zip(piled, workers.map(repeated, piled.values()), strict=True))
        for suite, small in small_runs(data).items() if "small" in jobs else ():
            table(f"Small pools: {suite}", {name: (name, {}) for name in small}, small)
        if "tokens" in jobs:
            report(
                "Tokens, with the real lengths of reasoning models on MATH-500", real_lengths(data, scratch)
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["whole", "keep", "from", "tokens", "piles", "small"])
