"""The verifiers on whole pools: `python -m benchmarks.verifying_pools DATA_DIR [maths|code]`.

Maths: each gold is boxed and judged against itself, then against the golds of other rows. math-verify is asked
about every accepted swap that is not the same text, and those it rejects are listed for reading.
Code: each reference solution runs in the sandbox, and so does a copy whose results are all replaced.

Rows with an empty gold are left out. The sandbox's rate is by the clock, with two sandboxes at a time.
"""

import ast
import gzip
import json
import random
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.verifying import math_verify
from passband import Prompt, Rollout, verify
from passband.pools import read_pools
from passband.recipe import Reading
from passband.verifiers import Judge

MATHS = (
    *("aime24.jsonl", "aime_train_array.json", "asdiv.jsonl", "dapo_math_17k_verl.parquet", "SVAMP.json"),
    *(
        "deepscaler_10k_verl.parquet",
        "gsm8k_test.jsonl",
        "gsm8k_train.jsonl",
        "math500.jsonl",
        "minerva.jsonl",
    ),
    *("math_train_verl.parquet", "olympiadbench.jsonl", "orz_math500.json", "singleop.jsonl"),
)
SWAPS = 5


def maths(pools):
    print(
        "| Pool | Golds | Fail against themselves | Set aside | Swaps | Accepted, not the same text ", end=""
    )
    print("| Of those, math-verify rejects |\n" + "|---" * 7 + "|")
    judge, peer, rng, disputed = Judge(), math_verify(), random.Random(0), set()
    for name in MATHS:
        with read_pools([pools / name], Reading()) as pool:
            rows = [row for row in pool if row.gold.strip()]
        failed = sum(not judge.judge(row, Rollout(f"\\boxed{{{row.gold}}}")) for row in rows)
        aside = sum(judge.screen(row) is not None for row in rows)
        swaps = [(row.gold, rng.choice(rows).gold) for row in rows for _ in range(SWAPS)]
        accepted = [
            (gold, other) for gold, other in swaps if gold != other and verify(f"\\boxed{{{other}}}", gold)
        ]
        rejected = {
            (gold, other)
            for gold, other in set(accepted)
            if not peer({"gold": gold, "response": f"\\boxed{{{other}}}"})
        }
        disputed |= rejected
        counts = [
            len(rows),
            failed,
            aside,
            len(swaps),
            len(accepted),
            sum(pair in rejected for pair in accepted),
        ]
        print(f"| {name} | " + " | ".join(f"{count:,}" for count in counts) + " |", flush=True)
    for gold, other in sorted(disputed):
        print(f"accepted: {other} for {gold}", file=sys.stderr)


class _Spoil(ast.NodeTransformer):
    def visit_Return(self, node):
        return ast.Return(ast.Constant("broken"))


def broken(code):
    with warnings.catch_warnings(action="ignore"):
        return ast.unparse(_Spoil().visit(ast.parse(code)))


def code_tasks(pools):
    """For each set: the task, its reference solution as a response, and that solution as a whole program."""
    with gzip.open(pools / "HumanEval.jsonl.gz") as file:
        rows = list(map(json.loads, file))
    yield (
        "HumanEval",
        [
            (
                Prompt(row["task_id"], row["prompt"], f"{row['test']}\ncheck({row['entry_point']})"),
                row["canonical_solution"],
                row["prompt"] + row["canonical_solution"],
            )
            for row in rows
        ],
    )
    rows = map(json.loads, (pools / "mbpp.jsonl").read_text().splitlines())
    yield (
        "MBPP",
        [
            (
                Prompt(
                    str(row["task_id"]), row["text"], "\n".join([row["test_setup_code"], *row["test_list"]])
                ),
                row["code"],
                row["code"],
            )
            for row in rows
        ],
    )


def code(pools):
    print(
        "| Set | Tasks | References that fail | Broken copies that pass | Runs per second |\n"
        + "|---" * 5
        + "|"
    )
    with Judge() as judge, ThreadPoolExecutor(judge.workers) as threads:
        for name, tasks in code_tasks(pools):
            prompts, references, programs = zip(*tasks, strict=True)
            responses, start = (references, [broken(program) for program in programs]), time.perf_counter()
            right, wrong = (
                list(threads.map(judge.judge, prompts, map(Rollout, texts))) for texts in responses
            )
            rate = 2 * len(tasks) / (time.perf_counter() - start)
            failing = [
                f"{prompt.id} ({verdict.reason})"
                for prompt, verdict in zip(prompts, right, strict=True)
                if not verdict
            ]
            passing = [prompt.id for prompt, verdict in zip(prompts, wrong, strict=True) if verdict]
            print(
                f"| {name} | {len(tasks)} | {', '.join(failing) or 0} | {', '.join(passing) or 0} | {rate:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    for part in sys.argv[2:] or ("maths", "code"):
        {"maths": maths, "code": code}[part](Path(sys.argv[1], "pools"))
        print()
