"""Leaks found, clean rows removed and time, beside peers: python -m benchmarks.contamination DATA_DIR

Each method runs in a new process with an empty cache, on the whole pool. Rates are for the `test` split.
Name methods after DATA_DIR to run only those.

The split has 1,879 leaks and 7,072 clean rows. 15 of the leaks have an empty prompt and count as missed. The
discount for a pair without golds was set after seeing the totals of "evidence, no golds", so those are not fully
held out.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict

from benchmarks.contamination_data import load, split_of, suites_of, without_golds

KINDS = {
    "Copied or retyped": ("exact", "natural_copy", "natural_retype"),
    "In a template": ("wrapped",),
    "After examples": ("embedded",),
    "Reworded": ("paraphrase",),
    "Other numbers": ("number_swap",),
    "Other question or a distractor": ("changed_question", "distractor"),
    "Translated": ("translation",),
    "Code ported": ("code_port",),
    "Code rewritten": ("code_rewrite",),
}


def passband(pool, items, **settings):
    from passband.contamination import find_leaks
    from passband.recipe import Matching

    return find_leaks(pool, suites_of(items), Matching(**settings)).removed


def runs_of(text, length):
    words = re.findall(r"\w+", text.lower())
    return {" ".join(words[at : at + length]) for at in range(len(words) - length + 1)}


def eight_words(pool, items):
    """open-r1's rule: any shared run of 8 words."""
    seen = set().union(*(runs_of(item.text, 8) for item in items))
    return [at for at, row in enumerate(pool) if not seen.isdisjoint(runs_of(row.text, 8))]


def minhash(pool, items):
    from datasketch import MinHash, MinHashLSH

    def sketches(prompts):
        return MinHash.generator(
            ([run.encode() for run in runs_of(p.text, 3)] for p in prompts), num_perm=128
        )

    index = MinHashLSH(threshold=0.6, num_perm=128)
    for at, sketch in enumerate(sketches(items)):
        index.insert(at, sketch)
    return [at for at, sketch in enumerate(sketches(pool)) if index.query(sketch)]


METHODS = {
    "evidence": passband,
    "evidence, no golds": lambda pool, items: passband(without_golds(pool), without_golds(items)),
    "plain": lambda pool, items: passband(pool, items, matcher="plain"),
    "8 words": eight_words,
    "datasketch": minhash,
}


def timed(data, method):
    """The positions that a method removes, and its CPU and wall seconds from start-up to exit."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "benchmarks.contamination", data, "--run", method]
        output = subprocess.check_output(command, env=os.environ | {"PASSBAND_CACHE": cache})
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return json.loads(output), after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall


def main(data, *methods):
    pool, items = load(data)
    if methods[:1] == ("--run",):
        print(json.dumps(list(METHODS[methods[1]](pool, items))))
        return
    rows = split_of(pool, "test")
    leaks = [row for row in rows if row.columns["leak_of"]]
    clean = [row for row in rows if not row.columns["leak_of"]]
    sources = defaultdict(list)
    for row in clean:
        sources[row.columns["source"].partition("+")[0]].append(row)

    columns = {}
    for method in methods or METHODS:
        positions, cpu, wall = timed(data, method)
        removed = {pool[at].id for at in positions}

        def percent(some, removed=removed):
            return 100 * sum(row.id in removed for row in some) / len(some)

        worst = max(sources, key=lambda source: percent(sources[source]))
        columns[method] = {
            f"Leaks found, % of {len(leaks):,}": f"{percent(leaks):.1f}",
            f"Clean rows removed, % of {len(clean):,}": f"{percent(clean):.2f}",
            "Worst source, %": f"{percent(sources[worst]):.2f} ({worst})",
            **{
                name: f"{percent([row for row in leaks if row.columns['kind'] in kinds]):.0f}"
                for name, kinds in KINDS.items()
            },
            "CPU seconds": f"{cpu:.1f}",
            "Wall seconds": f"{wall:.1f}",
        }
    print(f"| | {' | '.join(columns)} |\n|---{'|---' * len(columns)}|")
    for line in next(iter(columns.values())):
        print(f"| {line} | {' | '.join(column[line] for column in columns.values())} |")
    print(
        f"\n{sum(not row.text.strip() for row in leaks)} of the leaks have an empty prompt, and count as missed."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
