"""The labelled contamination set, and prompts made up to stand beside it."""

import gzip
import json
from pathlib import Path

from passband.types import Origin, Prompt, Suite


def load(data):
    """The pool, with its labels in `columns`, and the eval items."""

    def read(name):
        with gzip.open(Path(data) / "contamination" / name) as file:
            return [
                Prompt(
                    row["id"], row["prompt"], str(row["answer"] or ""), row.get("suite", "pool"), columns=row
                )
                for row in map(json.loads, file)
            ]

    return read("pool.jsonl.gz"), read("eval.jsonl.gz")


def split_of(pool, split):
    """Rows with an item's template and another question are neither leaks nor clean, so they are left out."""
    return [row for row in pool if row.columns["split"] == split and row.columns["kind"] != "grey_sibling"]


def suites_of(items):
    by_name = {}
    for item in items:
        by_name.setdefault(item.source, []).append(item)
    return [Suite(Origin(name, None, len(each), "", {}), each) for name, each in by_name.items()]


def without_golds(prompts):
    return [Prompt(p.id, p.prompt, "", p.source, columns=p.columns) for p in prompts]
