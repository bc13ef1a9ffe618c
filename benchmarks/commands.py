"""Every command on a small and a large pool: python -m benchmarks.commands DATA_DIR [--rows N ...]

The pools are GSM8K's training questions with their numbers drawn afresh, so that nearly all rows are distinct. The
policy is the stand-in server, in a process of its own, with a pass rate that depends on the question's length.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

from tests.standin import in_own_process, uniform

WHOLE_POOL_UP_TO = 100_000
KEEP = 20_000


def gold_of(question):
    return str(zlib.crc32(question.encode()) % 1000)


def respond(question, seed):
    rate = 1.5 - len(question) / 400 - uniform(question)
    return (
        f"Try {seed}. "
        + "We work it out. " * 20
        + f"\\boxed{{{gold_of(question) if uniform(seed) < rate else -1}}}"
    )


def write_inputs(data, folder, rows):
    questions = [
        json.loads(line)["question"] for line in (data / "pools/gsm8k_train.jsonl").read_text().splitlines()
    ]
    chance = random.Random(0)
    with (
        (folder / "pool.jsonl").open("w") as pool,
        (folder / "responses.jsonl").open("w") as responses,
        (folder / "log.jsonl").open("w") as log,
    ):
        for number in range(rows):
            question = re.sub(r"\d+", lambda _: str(chance.randrange(2, 9999)), chance.choice(questions))
            print(json.dumps({"question": question, "answer": gold_of(question)}), file=pool)
            print(
                json.dumps({"response": respond(question, number), "gold": gold_of(question)}), file=responses
            )
            group = {"id": str(chance.randrange(rows // 10)), "step": number // 64}
            print(json.dumps(group | {"rewards": chance.choices([0, 1], k=8)}), file=log)


def timed(arguments, folder):
    """CPU seconds with workers, wall seconds, and the peak memory of the largest process."""
    start = time.perf_counter()
    environment = os.environ | {"PASSBAND_CACHE": str(folder / "cache")}
    with (folder / "errors").open("w") as errors:
        command = [sys.executable, "-m", "passband", *arguments]
        child = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"passband {' '.join(arguments)} failed:\n{(folder / 'errors').read_text()}")
    wall = time.perf_counter() - start
    return f"{usage.ru_utime + usage.ru_stime:.1f} s ({wall:.1f}), {usage.ru_maxrss / 1024:,.0f} MB"


def commands(data, server, rows):
    suite = ["--eval", str(data / "pools/gsm8k_test.jsonl")]
    build = ["build", "pool.jsonl", *suite, "--model", server.model, "--endpoint", server.url, "--out", "run"]
    build += [
        "--license",
        "MIT",
        "--checkpoint",
        "step-0",
        *(["--keep", str(KEEP)] * (rows > WHOLE_POOL_UP_TO)),
    ]
    return {
        "--help": ["--help"],
        "inspect --jsonl": ["inspect", "pool.jsonl", "--jsonl"],
        "verify": ["verify", "responses.jsonl"],
        "decontaminate": ["decontaminate", "pool.jsonl", *suite, "--out", "clean"],
        "build, after that": build,
        "audit": ["audit", "run"],
        "export": ["export", "run", "--format", "verl", "--out", "set.parquet"],
        "plan": ["plan", "run"],
        "report": ["report", "run"],
        "review --list": ["review", "run", "--list"],
        "replenish": ["replenish", "run"],
        "select": ["select", "log.jsonl", "--by", "variance"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    options = parser.parse_args()
    table = {}
    with in_own_process(respond) as server:
        for rows in options.rows:
            with tempfile.TemporaryDirectory() as scratch:
                write_inputs(options.data, Path(scratch), rows)
                for name, arguments in commands(options.data, server, rows).items():
                    table.setdefault(name, []).append(timed(arguments, Path(scratch)))
                    print(f"{rows:,} rows, {name}: {table[name][-1]}", file=sys.stderr)
    print("| Command |", " | ".join(f"{rows:,} rows" for rows in options.rows), "|")
    print("|---|" + "--:|" * len(options.rows))
    for name, cells in table.items():
        print(f"| `{name}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
