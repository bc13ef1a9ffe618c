"""What imported rollouts and a training log save, and how fast rollouts are imported.

python -m benchmarks.importing DATA_DIR [imported] [log] [speed] [ROLLOUTS]

The pools, the server and the baseline are those of `benchmarks.measuring`. `speed` imports a million rollouts,
or ROLLOUTS, in a process of its own, and a tenth as many beside them to show how memory grows.

Rollouts and logs are simulated from real pass rates, and are not counted as cost. A log has three passes in groups
of 8, at a related run's pass rates. `speed` times a whole build with 16 rollouts a prompt. Each is 2 kB of real
reasoning, judged by the `math` verifier.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import orjson
import pandas as pd

import passband
from benchmarks.measuring import build, placing, related, report, runs
from testbed.server import StandIn, by_pass_rate, uniform

IMPORTED, PASSES, GROUP, LENGTH, EACH = 4, 3, 8, 2048, 16
# A child's ru_maxrss starts at its parent's, so the peak is read from /proc.
BUILD = """
import re, sys, time
import passband
pool, made, endpoint, model, out = sys.argv[1:]
passband.build(pool, rollouts_from=made, endpoint=endpoint, model=model, out=out, no_eval=True, license="MIT",
               checkpoint="step-1", progress=False)
print(time.process_time(), int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024)
"""


def written(path: Path, rows: Iterable[dict]) -> Path:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)
    return path


def outcomes(pool: pd.DataFrame, name: str, count: int) -> Iterator[tuple[tuple, list[bool]]]:
    rng = np.random.default_rng(int(uniform(name, "elsewhere") * 2**30))
    solved = rng.random((len(pool), count)) < pool.rate.to_numpy()[:, None]
    return zip(pool.itertuples(), solved.tolist(), strict=True)


def with_imports(pool: pd.DataFrame, name: str, scratch: Path) -> dict[str, float]:
    rows = (
        {
            "id": str(row.id),
            "response": f"Job {i}. The answer is \\boxed{{{row.answer if right else -987_654}}}.",
        }
        for row, solved in outcomes(pool, name, IMPORTED)
        for i, right in enumerate(sorted(solved))
    )
    fresh = build(pool, name, scratch / f"fresh {name}")
    result = build(pool, name, scratch / name, rollouts_from=written(scratch / "made.jsonl", rows))
    return {"New rollouts, of a fresh build's": result.rollouts / fresh.rollouts, **placing(result)}


def from_log(pools: dict[str, pd.DataFrame], earlier: str, later: str, scratch: Path) -> dict[str, float]:
    groups = (
        {"id": str(row.id), "step": step, "rewards": list(map(int, solved))}
        for step in range(1, PASSES + 1)
        for row, solved in outcomes(pools[earlier], f"{earlier} {step}", GROUP)
    )
    log = written(scratch / "groups.jsonl", groups)
    return placing(build(pools[later], later, scratch / f"{later} from {earlier}", from_=log))


def timed(data: Path, count: int, scratch: Path) -> tuple[float, float]:
    """CPU seconds and peak megabytes of a whole build. Each text is a piece of real reasoning."""
    responses = pd.read_json(data / "verdicts/speed_longcot.jsonl.gz", lines=True).response
    text = " ".join(responses).replace("\\boxed", "").replace("<think>", "").replace("</think>", "")
    rng, prompts = np.random.default_rng(0), range(count // EACH)
    pool = (
        {"id": i, "prompt": f"What is {i} times 7, plus {i % 97}?", "answer": 7 * i + i % 97} for i in prompts
    )

    def rollouts() -> Iterator[dict]:
        rates = rng.beta(0.5, 0.5, len(prompts))
        for _ in range(EACH):
            for i, start in enumerate(rng.integers(len(text) - LENGTH, size=len(prompts)).tolist()):
                answer = 7 * i + i % 97 + (rng.random() > rates[i]) * int(rng.integers(1, 9))
                yield {
                    "id": i,
                    "response": f"{text[start : start + LENGTH]}\n\nThe answer is \\boxed{{{answer}}}.",
                }

    files = written(scratch / "pool.jsonl", pool), written(scratch / "made.jsonl", rollouts())
    out = scratch / f"run {count}"
    with StandIn(by_pass_rate({})) as server:
        command = [sys.executable, "-c", BUILD, *files, server.url, server.model, out]
        seconds, megabytes = map(float, subprocess.check_output(command).split())
    record = passband.Folder(out).provenance
    assert (record.counts.rollouts, record.cost.rollouts) == (len(prompts) * EACH, 0)
    return seconds, megabytes


def main(data: Path, jobs: list[str]) -> None:
    count = next((int(job) for job in jobs if job.isdigit()), 1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        scratch, pools = Path(folder), runs(data)
        if "imported" in jobs:
            rows = ((name, with_imports(pool, name, scratch)) for name, pool in pools.items())
            report(f"{IMPORTED} imported rollouts a prompt", rows)
        pairs = list(related(list(pools))) if "log" in jobs else []
        for kind in dict.fromkeys(kind for kind, _, _ in pairs):
            rows = ((f"{b}, from {a}", from_log(pools, a, b, scratch)) for k, a, b in pairs if k == kind)
            report(f"From a log of {PASSES} passes by {kind}", rows)
        if "speed" in jobs:
            print(
                "\n### Importing\n\n| Rollouts | CPU seconds | A CPU-second | Peak memory |\n|--:|--:|--:|--:|"
            )
            for size in (count // 10, count):
                seconds, megabytes = timed(data, size, scratch)
                print(
                    f"| {size:,} | {seconds:.1f} | {size / seconds:,.0f} | {megabytes:.0f} MB |", flush=True
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["imported", "log", "speed"])
