"""The maths verifier beside math-verify: `python -m benchmarks.verifying DATA_DIR`.

Each verifier meets each set in a fresh process, so every cache is cold. Imports and reading the file are not timed.
Both get the response and the gold; passband also gets the question where the set has one.

math-verify has its default settings, and golds without delimiters are wrapped in `$...$` for it. Times are CPU
time.

The labels of `mip_math`, `omni`, `reported` and `chat_styles` come from models, and some are wrong. passband's two
false positives are a set in another order and a boxed 59 whose gold is 59, and math-verify accepts both. `omni` is
useful for false positives only, since most of its responses are proofs or are cut off. `chat_styles` has 71 right
responses and 52 wrong or cheating ones, and was written after the rules were done.
"""

import gzip
import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

LABELLED = ("hardverify", "mip_math", "omni", "gsm8k_openai", "reported", "chat_styles")
UNLABELLED = ("speed_groups", "speed_longcot")


def load(folder, name):
    """From the data, or from beside this file."""
    path = next(Path(folder, "verdicts").glob(f"{name}.jsonl*"), Path(__file__).with_name(f"{name}.jsonl"))
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        return [json.loads(line) for line in file]


def passband():
    from passband import verify

    return lambda row: verify(row["response"], row["gold"], prompt=row.get("question"))


def math_verify():
    from math_verify import parse, verify

    def judge(row):
        gold = row["gold"] if "$" in row["gold"].replace("\\$", "") else f"${row['gold']}$"
        return verify(parse(gold), parse(row["response"]))

    return judge


def run(make, folder, name):
    judge, rows = make(), load(folder, name)
    start = time.process_time()
    verdicts = [bool(judge(row)) for row in rows]
    return verdicts, len(rows) / (time.process_time() - start)


def errors(rows, verdicts):
    wrong = [verdict for row, verdict in zip(rows, verdicts, strict=True) if verdict != row["correct"]]
    return wrong.count(False), wrong.count(True)


def main(folder):
    print("| Set | Rows | False negatives | math-verify's | False positives | math-verify's ", end="")
    print("| Responses per CPU-second | math-verify's | Ratio |\n" + "|---" * 9 + "|")
    totals = [0] * 5
    for name in (*LABELLED, *UNLABELLED):
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            (ours, our_rate), (theirs, their_rate) = (
                fresh.submit(run, make, folder, name).result() for make in (passband, math_verify)
            )
        rows, counts = load(folder, name), [""] * 4
        if name in LABELLED:
            counts = [
                count for pair in zip(errors(rows, ours), errors(rows, theirs), strict=True) for count in pair
            ]
            totals = [total + count for total, count in zip(totals, [len(rows), *counts], strict=True)]
        cells = [
            name,
            f"{len(rows):,}",
            *counts,
            f"{our_rate:,.0f}",
            f"{their_rate:,.0f}",
            f"{our_rate / their_rate:.0f}x",
        ]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print("| all labelled | " + " | ".join(f"{total:,}" for total in totals) + " | | | |")


if __name__ == "__main__":
    main(sys.argv[1])
