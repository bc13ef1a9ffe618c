"""Every command and its Python function on small and large pools: python -m benchmarks.commands DATA_DIR [--rows N ...]

The pools are GSM8K's training questions with their numbers drawn afresh, so that nearly all rows are distinct. The
policy is the stand-in server, in a process of its own, with a pass rate that depends on the question's length.

Each command runs in a fresh process, and then its function in a process that has already imported it. `inspect`,
`verify`, `decontaminate`, `build` and `select` are given their rows in memory, which counts in their peak. `verify`
is called once a row. Figures are CPU seconds with workers included, wall seconds in brackets, and the largest
process's peak memory. A peak of about 50 MB is the benchmark's own, which Linux counts in a child's.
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

from testbed.server import uniform
from testbed.server_process import in_own_process

WHOLE_POOL_UP_TO = 100_000
KEEP = 20_000
# It leaves by os._exit, so that freeing the rows is not counted as part of the call.
CALLER = """
import json, os, time
from pathlib import Path
from passband import {name}

rows = {rows!r} and [json.loads(line) for line in open({rows!r})]
before, start = time.process_time(), time.perf_counter()
{call}
Path("times.json").write_text(json.dumps([before, time.perf_counter() - start]))
os._exit(0)
"""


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


def run(arguments, folder):
    """Run Python in `folder`, with a cache of its own there. Returns what the process and its workers used."""
    environment = os.environ | {"PASSBAND_CACHE": str(folder / "cache")}
    with (folder / "errors").open("w") as errors:
        child = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"python {' '.join(arguments)} failed:\n{(folder / 'errors').read_text()}")
    return usage


def cell(cpu, wall, usage):
    return f"{cpu:.2f} s ({wall:.1f}), {usage.ru_maxrss / 1024:,.0f} MB"


def time_command(words, folder):
    """CPU seconds with workers, wall seconds, and the peak memory of the largest process."""
    start = time.perf_counter()
    usage = run(["-m", "passband", *words], folder)
    return cell(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage)


def time_call(name, rows, call, folder):
    """The same for the call alone. Its process has imported the function, and holds the rows of that file."""
    usage = run(["-c", CALLER.format(name=name, rows=rows and f"../{rows}", call=call)], folder)
    before, wall = json.loads((folder / "times.json").read_text())
    return cell(usage.ru_utime + usage.ru_stime - before, wall, usage)


def jobs(data, server, size):
    """By name: the command's words, the file whose rows the function is given, and the call."""
    suite = str(data / "pools/gsm8k_test.jsonl")
    settings = {"model": server.model, "endpoint": server.url, "license": "MIT", "checkpoint": "step-0"}
    settings |= {"eval": suite, "out": "run"} | ({"keep": KEEP} if size > WHOLE_POOL_UP_TO else {})
    flags = [word for name, value in settings.items() for word in (f"--{name}", str(value))]
    return {
        "--help": (["--help"], None, None),
        "inspect --jsonl": (
            ["inspect", "../pool.jsonl", "--jsonl"],
            "pool.jsonl",
            "for prompt in inspect(rows): pass",
        ),
        "verify": (
            ["verify", "../responses.jsonl"],
            "responses.jsonl",
            "for row in rows: verify(row['response'], row['gold'])",
        ),
        "decontaminate": (
            ["decontaminate", "../pool.jsonl", "--eval", suite, "--out", "clean"],
            "pool.jsonl",
            f"decontaminate(rows, eval={suite!r}, out='clean')",
        ),
        "build, after that": (
            ["build", "../pool.jsonl", *flags],
            "pool.jsonl",
            f"build(rows, **{settings!r})",
        ),
        "audit": (["audit", "run"], None, "assert audit('run')"),
        "export": (
            ["export", "run", "--format", "verl", "--out", "set.parquet"],
            None,
            "export('run', format='verl', out='set.parquet')",
        ),
        "plan": (["plan", "run"], None, "plan('run')"),
        "report": (["report", "run"], None, "report('run')"),
        "review --list": (["review", "run", "--list"], None, "review('run')"),
        "replenish": (["replenish", "run"], None, "replenish('run')"),
        "select": (["select", "../log.jsonl", "--by", "variance"], "log.jsonl", "select(rows, 'variance')"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    options = parser.parse_args()
    table = {}
    with in_own_process(respond) as server:
        for size in options.rows:
            with tempfile.TemporaryDirectory() as scratch:
                write_inputs(options.data, Path(scratch), size)
                # Each has a folder of its own, so that neither finds the other's cache or rollouts.
                shell, python = Path(scratch, "shell"), Path(scratch, "python")
                shell.mkdir()
                python.mkdir()
                for job, (words, rows, call) in jobs(options.data, server, size).items():
                    cells = (
                        time_command(words, shell),
                        time_call(words[0], rows, call, python) if call else "",
                    )
                    table.setdefault(job, []).extend(cells)
                    print(f"{size:,} rows, {job}:", " | ".join(cells), file=sys.stderr)
    print("| Job |", " | ".join(f"{size:,} rows: command | Python" for size in options.rows), "|")
    print("|---|" + "--:|--:|" * len(options.rows))
    for job, cells in table.items():
        print(f"| `{job}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
