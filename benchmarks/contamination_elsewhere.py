"""The evidence matcher on text that it was not fitted on: python -m benchmarks.contamination_elsewhere DATA_DIR

Each public pool is cut into a suite and a pool. Some of the suite's items are then planted in the pool, in
wrappers that the fit never saw. The other rows have no labels, and these sets hold near-copies of their own,
so `--show` prints what was removed of them. Not every row is held out: GSM8K and MBPP overlap the `dev` split,
and the rules for multiple choice were written after reading MMLU's removals.
"""

import random
import re
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.contamination_data import suites_of, without_golds
from passband.contamination import find_duplicates, find_leaks
from passband.pools import read_pools
from passband.recipe import Matching, Reading

HALVED = [
    "mmlu_stem.jsonl",
    "aqua.jsonl",
    "olympiadbench.jsonl",
    "minerva.jsonl",
    "mbpp.jsonl",
    "apps_stdio.jsonl",
]
ACROSS = [
    ("asdiv.jsonl", "gsm8k_test.jsonl"),
    ("SVAMP.json", "gsm8k_test.jsonl"),
    ("singleop.jsonl", "gsm8k_test.jsonl"),
    ("gsm8k_train.jsonl", "gsm8k_test.jsonl"),
    ("mbpp.jsonl", "HumanEval.jsonl.gz"),
]


def disguises(text, others, rng):
    words = text.split(" ")
    yield f"[INST] Dear model, I am stuck on my homework.\n{text}\nThanks a lot, and keep it short! [/INST]"
    yield (
        "".join(f"Input: {other.text}\nOutput: {other.gold}\n\n" for other in others)
        + f"Input: {text}\nOutput:"
    )
    yield " ".join(word for word in words if not word.isalpha() or rng.random() > 0.1)
    yield " ".join(
        w[0] + w[2] + w[1] + w[3:] if len(w) > 5 and w.isalpha() and rng.random() < 0.1 else w for w in words
    )
    options = re.findall(r"(?m)^[A-E]\) (.*)$", text)
    if options:
        rng.shuffle(options)
        yield text[: text.index("\nA) ")] + "".join(
            f"\n({n}) {option}" for n, option in zip("abcde", options, strict=False)
        )


def measure(name, rows, items, show):
    rng = random.Random(0)
    planted = [
        replace(item, prompt=rng.choice(list(disguises(item.text, rng.sample(rows, 2), rng))))
        for item in rng.sample(items, min(len(items), 100))
    ]
    cells = []
    for pool in (rows + planted, without_golds(rows + planted)):
        removed = find_leaks(pool, suites_of(items), Matching()).removed
        found = sum(at >= len(rows) for at in removed)
        cells += [f"{found} of {len(planted)}", f"{len(removed) - found} of {len(rows):,}"]
    tiny = [find_leaks(rng.sample(rows, 10), suites_of(rng.sample(items, 3)), Matching()) for _ in range(50)]
    duplicates = find_duplicates(rows)
    print(
        f"| {name} | {' | '.join(cells)} | {sum(len(each.removed) for each in tiny)} of 500 | {len(duplicates)} |"
    )
    if show:
        by_id = {row.id: row for row in rows}
        for at, why in [*removed.items(), *duplicates.items()]:
            if at < len(rows) and why.match["score"] < 1:
                other = why.match.get("prompt") or by_id[why.match["id"]].text
                print(
                    f"  {why.reason} {why.match['score']}\n    {rows[at].text[:300]!r}\n    {other[:300]!r}",
                    file=sys.stderr,
                )


def main(data, *flags):
    def read(name):
        with read_pools([Path(data) / "pools" / name], Reading(), need_gold=False) as pool:
            return list(pool)

    print(
        "| Pool against suite | Planted found | Others removed | Planted found, no golds "
        "| Others removed, no golds | Removed in pools of 10 against 3 | Duplicates |"
    )
    print("|---" * 7 + "|")
    for name in HALVED:
        rows = read(name)
        random.Random(0).shuffle(rows)
        measure(
            f"{name.split('.')[0]}, two thirds against one",
            rows[len(rows) // 3 :],
            rows[: len(rows) // 3],
            flags,
        )
    for pool, suite in ACROSS:
        measure(f"{pool.split('.')[0]} against {suite.split('.')[0]}", read(pool), read(suite), flags)


if __name__ == "__main__":
    main(*sys.argv[1:])
