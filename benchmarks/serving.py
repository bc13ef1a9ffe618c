"""How well a build uses a server: beside a serial loop, in slots kept busy, and in passband's own cost.

python -m benchmarks.serving DATA_DIR [serial] [occupancy] [cost]

The server is the stand-in, in a process of its own. It solves MATH prompts at a real model's pass rates.

Unless a row says otherwise, a rollout holds its slot for a log-normal time (mean 0.5 s, sigma 0.5) in proportion to
its tokens. Builds have the default settings and no eval suite. The serial loop runs on fewer prompts, since its
time is proportional to their number. A build's time includes starting the process and writing the set.

In `occupancy` the whole run lasts from the first probe to the last rollout. In `cost`, "measuring" covers requests,
verifying, storing and the statistics, and "whole process" adds imports, reading, deduplicating and writing.
"""

import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pyarrow.parquet as pq

import passband
from passband.types import Rollout
from testbed.server import by_pass_rate, uniform
from testbed.server_process import in_own_process

MODEL = "Qwen2.5-1.5B-Instruct"
MEAN_TOKENS, SPREAD, TOKENS_PER_SECOND = 500, 0.5, 1000

# Run in a fresh process. A child's ru_maxrss starts at its parent's, so the peak is read from /proc.
BUILD = """
import json, re, sys, time
import passband
from passband.measurement.loop import Loop

run, measuring = Loop.run, []
async def timed(*arguments, **options):
    began = time.process_time()
    await run(*arguments, **options)
    measuring.append(time.process_time() - began)
Loop.run = timed

built = passband.build(sys.argv[1], no_eval=True, license="MIT", checkpoint="benchmark", progress=False,
                       **json.loads(sys.argv[2]))
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(json.dumps({"cpu": time.process_time(), "measuring": sum(measuring), "peak": peak,
                  "rollouts": built.cost.rollouts, "kept": built.counts.buckets["prompts"]}))
"""


def problems(data: Path, count: int) -> dict[str, tuple[str, float]]:
    """{prompt: (gold, pass rate)} for prompts spread evenly over MATH's training set."""
    counts = pq.read_table(data / "pass_rates/math_counts.parquet", filters=[("model", "=", MODEL)])
    rates = {row["id"]: row["n_correct"] / row["n"] for row in counts.to_pylist()}
    rows = pq.read_table(data / "pass_rates/math_prompts.parquet").to_pylist()
    chosen = rows[:: len(rows) // count][:count]
    return {row["prompt"]: (row["answer"], rates[row["id"]]) for row in chosen}


def of_varied_length(table):
    """Log-normal lengths, with a mean of MEAN_TOKENS."""
    short = by_pass_rate(table)

    def respond(prompt, seed):
        normal = NormalDist().inv_cdf(uniform("length", prompt, seed))
        tokens = round(MEAN_TOKENS * np.exp(SPREAD * normal - SPREAD**2 / 2))
        return Rollout("So. " * tokens + short(prompt, seed), tokens)

    return respond


def by_tokens(rollout):
    return rollout.tokens / TOKENS_PER_SECOND


def build(table, server, **settings) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        pool = Path(folder, "pool.jsonl")
        rows = ({"question": prompt, "answer": gold} for prompt, (gold, _) in table.items())
        pool.write_text("".join(json.dumps(row) + "\n" for row in rows))
        settings |= {"endpoint": server.url, "model": server.model, "out": f"{folder}/run"}
        began = time.monotonic()
        printed = subprocess.check_output([sys.executable, "-c", BUILD, pool, json.dumps(settings)])
        return json.loads(printed) | {"seconds": time.monotonic() - began}


def serial_loop(table, server, choices: int) -> float:
    """Seconds for the usual script: one request at a time, 16 rollouts a prompt, each verified."""
    began = time.monotonic()
    for prompt, (gold, _) in table.items():
        for seed in range(0, 16, choices):
            body = {"model": server.model, "messages": [{"role": "user", "content": prompt}]}
            data = json.dumps(body | {"n": choices, "seed": seed}).encode()
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(f"{server.url}/chat/completions", data, headers)
            with urllib.request.urlopen(request) as response:
                for choice in json.load(response)["choices"]:
                    passband.verify(choice["message"]["content"], gold)
    return time.monotonic() - began


def beside_a_serial_loop(data: Path) -> None:
    table = problems(data, 300)
    with in_own_process(of_varied_length(table), slots=64, latency=by_tokens) as server:
        runs = []
        # A serial loop's time is proportional to its prompts, so it runs on a few.
        for name, choices, count in [("one rollout a request", 1, 4), ("`n` = 16", 16, 30)]:
            seconds = serial_loop(dict(list(table.items())[:count]), server, choices)
            runs.append((f"Serial loop, {name}", count, 16 * count, seconds))
        for name, settings in [("`build --rollouts 16`", {"rollouts": 16}), ("`build`, adaptive", {})]:
            built = build(table, server, **settings)
            runs.append((name, len(table), built["rollouts"], built["seconds"]))
    print("| 64 slots | Prompts | Rollouts | Seconds | Prompts a minute | To row 1 | To row 2 |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    speeds = [60 * count / seconds for _, count, _, seconds in runs]
    for (name, count, rollouts, seconds), speed in zip(runs, speeds, strict=True):
        ratios = f"{speed / speeds[0]:.1f}x | {speed / speeds[1]:.2f}x"
        print(f"| {name} | {count} | {rollouts:,} | {seconds:.1f} | {speed:.1f} | {ratios} |")


def busy_share(busy: np.ndarray, slots: int, start: float, end: float) -> float:
    return float(np.diff(busy.clip(start, end), axis=1).sum() / (slots * (end - start)))


def occupancy(data: Path) -> None:
    table, slots = problems(data, 2500), 256
    print("| 256 slots, 2,500 prompts | Rollouts | Seconds | Busy, whole run | Busy, middle 80% |")
    print("|---|--:|--:|--:|--:|")
    for name, latency in [("Log-normal latency", by_tokens), ("Constant latency", 0.5)]:
        with in_own_process(of_varied_length(table), slots=slots, latency=latency) as server:
            build(table, server)
            busy = np.array(server.counters()["busy"])
        start, end = busy.min(), busy.max()
        edge = (end - start) / 10
        whole, middle = busy_share(busy, slots, start, end), busy_share(busy, slots, start + edge, end - edge)
        print(f"| {name} | {len(busy):,} | {end - start:.1f} | {whole:.1%} | {middle:.1%} |")


def own_cost(data: Path) -> None:
    print("| 2 kB rollouts, no latency | Rollouts | Per CPU-second, measuring | Per CPU-second, whole process "
          "| Peak memory |")  # fmt: skip
    print("|---|--:|--:|--:|--:|")
    table = problems(data, 7500)
    for name, flavour, settings in [
        ("Adaptive", "vllm", {}),
        ("`--rollouts 16`", "vllm", {"rollouts": 16}),
        ("`--rollouts 64`", "vllm", {"rollouts": 64}),
        ("`--rollouts 4`, a server without `n`", "llama", {"rollouts": 4}),
    ]:
        with in_own_process(by_pass_rate(table, length=2000), flavour=flavour) as server:
            built = build(table, server, **settings)
        rollouts = built["rollouts"]
        rates = f"{rollouts / built['measuring']:,.0f} | {rollouts / built['cpu']:,.0f}"
        print(f"| {name} | {rollouts:,} | {rates} | {built['peak']:.0f} MB |")


PARTS = {"serial": beside_a_serial_loop, "occupancy": occupancy, "cost": own_cost}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        PARTS[part](Path(sys.argv[1]))
        print(flush=True)
