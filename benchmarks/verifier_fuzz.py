"""Fuzz the maths and choice verifiers: `python -m benchmarks.verifier_fuzz [SECONDS] [SEED]`.

Any response must get a verdict, quickly. Exits with 1 if one raises or takes over a second.
"""

import random
import sys
import time

from passband.verifiers import lenient, verify
from tests.verifiers.hostile import random_answer, random_response
from tests.verifiers.test_reading import QUESTION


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
    print("| Responses | Faults | Slowest verdict |\n|---|---|---|")
    print(f"| {count:,} | {len(faults)} | {slowest * 1000:.0f} ms |")
    for fault, case in faults.items():
        print(fault, case, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
