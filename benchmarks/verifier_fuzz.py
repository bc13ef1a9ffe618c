"""Fuzz the maths and choice verifiers: `python -m benchmarks.verifier_fuzz [SECONDS] [SEED]`.

Any response must get a verdict, quickly. Exits with 1 if one raises or takes over a second.
"""

import random
import sys
import time

from passband.verifiers import lenient, verify
from testbed.hostile import COSTLY, random_answer, random_response, repeated
from testbed.responses import QUESTION


def slowest_hostile():
    """Costly answers, alone and as rivals, and a megabyte of any one thing."""
    responses = [*repeated(1_000_000), *(f"\\boxed{{{flood}}}" for flood in repeated(1900))]
    for costly in (*COSTLY, *(answer[:90].rpartition("+")[0] for answer in COSTLY)):
        responses += [" or ".join(f"\\boxed{{{costly}+{n}}}" for n in range(count)) for count in (1, 3, 4)]
    slowest = 0.0
    for response in responses:
        for gold in ("12", "x+1", "1, 2", "east", "B"):
            start = time.process_time()
            verify(response, gold, prompt="Which?\nA) 1\nB) 2\nC) x\nD) 4")
            slowest = max(slowest, time.process_time() - start)
    return slowest


def main(seconds=60, seed=0):
    rng = random.Random(seed)
    count, slowest, faults = 0, 0.0, {}
    while time.process_time() < seconds:
        gold, response = random_answer(rng), random_response(rng)
        prompt = rng.choice([None, QUESTION, random_answer(rng)])
        start = time.process_time()
        try:
            verify(response, gold, prompt=prompt)
            taken = time.process_time() - start
            verify(response, "B", prompt=QUESTION)
            lenient(response, gold, prompt)
        except Exception as error:
            faults.setdefault(repr(error)[:100], (gold, response))
            continue
        if taken > 1:
            faults.setdefault("over a second", (gold, response))
        count, slowest = count + 1, max(slowest, taken)
    hostile = slowest_hostile()
    if hostile > 1:
        faults["a hostile response took over a second"] = ()
    print("| Responses | Faults | Slowest | Slowest hostile response |\n|---|---|---|---|")
    print(f"| {count:,} | {len(faults)} | {slowest * 1000:.0f} ms | {hostile * 1000:.0f} ms |")
    for fault, case in faults.items():
        print(fault, case, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
