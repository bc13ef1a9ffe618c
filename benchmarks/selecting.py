"""Selection from training history: the published results, and speed.

python -m benchmarks.selecting DATA_DIR [GROUPS]

Speed is the CPU time and peak resident memory of the whole command, from one run on a simulated log of groups of 8.
LIMR's trajectories are not public, so only its cut is checked here. The tests check its score against the formula.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from passband._support.files import write_jsonl
from passband.selecting import select
from passband.selecting.scores import best

# What a user would write in its place: the same ranking, with no checks and with floating-point ties.
PANDAS = """
import sys, pandas
log = pandas.read_json(sys.argv[1], lines=True)
log["rate"] = [sum(rewards) / len(rewards) for rewards in log["rewards"]]
score = log.groupby("id", sort=False)["rate"].std(ddof=0).sort_values(ascending=False, kind="stable")
score.rename("score").reset_index().to_json(sys.stdout, orient="records", lines=True)
"""


def published(data: Path) -> None:
    trace = json.loads((data / "trace.json").read_text())
    log = [
        {"id": id, "step": step, "rewards": [int(i < rate * 8) for i in range(8)]}
        for id, rates in trace.items()
        for step, rate in enumerate(rates, 1)
    ]
    print("| Check | Published | passband |\n|---|---|---|")
    for name, source in (("the trace", data / "trace.json"), ("a log of its groups", log)):
        ids = select(source, "variance").ids
        print(
            f"| 1-shot RLVR's 1st, 2nd and 13th, from {name} | 124, 267, 682 | {ids[0]}, {ids[1]}, {ids[12]} |"
        )
    with gzip.open(data / "limr_scores.jsonl.gz") as lines:
        rows = list(map(json.loads, lines))
    kept = set(best(np.array([row["lim_score"] for row in rows], float), min_score=0.6).tolist())
    theirs = {at for at, row in enumerate(rows) if row["selected"]}
    print(
        f"| LIMR's {len(rows):,} published scores, cut at 0.6 | {len(theirs):,} | "
        f"{len(kept):,}, of which {len(kept & theirs):,} are the same |"
    )


def cost(*arguments: object) -> str:
    """CPU time and peak memory of a whole process."""
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed.")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s | {usage.ru_maxrss / 1024:,.0f} MB"


def speed(groups: int) -> None:
    random, prompts = np.random.default_rng(0), groups // 10
    rates = random.beta(0.6, 0.8, prompts)

    def log():
        for epoch in range(10):
            for place, at in enumerate(random.permutation(prompts).tolist()):
                rewards = (random.random(8) < rates[at] + epoch / 50).astype(float)
                yield {"id": f"{at:016x}", "step": (epoch * prompts + place) // 500 + 1, "rewards": rewards}

    def dump():
        for number, group in enumerate(log()):
            if number == groups // 8:
                return
            text = f"system\nBe brief.\nuser\n{question(int(group['id'], 16))}\nassistant\n"
            for rollout, score in enumerate(group["rewards"].tolist()):
                row = {"input": text, "output": "x" * 200, "score": score, "step": group["step"]}
                yield {**row, "uid": f"{number}_{rollout}_0"}

    def question(at: int) -> str:
        return (
            f"A crate holds {at} plums and {7 * at + 3} figs. How many pieces of fruit does it hold in all?"
        )

    with tempfile.TemporaryDirectory() as scratch:
        ours, verls, pool = (Path(scratch, name) for name in ("log.jsonl", "1.jsonl", "pool.jsonl"))
        write_jsonl(ours, log())
        write_jsonl(verls, dump())
        write_jsonl(
            pool, ({"id": f"{at:016x}", "prompt": question(at), "gold": "1"} for at in range(prompts))
        )
        print(f"\n| {groups:,} groups of 8, of {prompts:,} prompts | CPU time | Peak memory |\n|---|---|---|")
        command = ("-m", "passband", "select")
        for by in ("variance", "limr", "hardest", "random"):
            print(f"| `--by {by}` | {cost(*command, ours, '--by', by)} |", flush=True)
        print(f"| Variance with pandas | {cost('-c', PANDAS, ours)} |")
        as_set = ("--by", "variance", "--keep", "10%", "--pool", pool, "--out", Path(scratch, "set"))
        print(f"| `--by variance --keep 10% --pool --out` | {cost(*command, ours, *as_set)} |")
        joined = cost(*command, verls, "--by", "hardest", "--pool", pool)
        print(f"| A verl dump of {groups:,} rollouts, joined to the pool by text | {joined} |")


if __name__ == "__main__":
    # Linux counts a parent's memory in its child's peak, so the timing goes before anything large is read.
    speed(int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000)
    print()
    published(Path(sys.argv[1], "training"))
