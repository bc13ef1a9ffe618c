"""Reworded knowledge questions: python -m benchmarks.contamination_questions DATA_DIR [--fit]

`--fit` first fits the scorer's `question` model again. Its leaks are every other sociology question, every third
history question, and the rewordings in contamination_rewordings.jsonl, which a model wrote for the rows of
mmlu_stem.jsonl that they number. Its clean rows are the rest of MMLU's STEM questions, and those of the `dev` split.
The other published rewordings are held out.

Rewordings have no options or golds, and are looked for alone and among 2,003 STEM questions. Those of history leave
out the passage that each item begins with. The rule for such items was written after reading a third of them.
"""

import gzip
import json
import random
import sys
from pathlib import Path

import numpy as np

from benchmarks.contamination_data import load, split_of, suites_of, without_golds
from benchmarks.contamination_fit import Pair, cross_fit, logistic, shifted, write
from passband.contamination import find_leaks, scorer
from passband.contamination.encoder import Embeddings
from passband.contamination.evidence_matcher import EvidenceMatcher, read_questions
from passband.recipe import Matching
from passband.recipe.matching import MINILM
from passband.types import Prompt

NEIGHBOURS_REMOVED = 0.0075
"""Share of a subject's other questions that may reach a score of 0.5. Some of them are rewordings themselves."""


def prompt(name, text, gold="", leak_of=None):
    return Prompt(name, text, gold, "questions", columns={"leak_of": leak_of})


def knowledge(data):
    """Rows and items for each part of the published rewordings."""
    with gzip.open(Path(data) / "contamination" / "knowledge.jsonl.gz") as file:
        pairs = list(enumerate(map(json.loads, file)))
    sociology = [pair for pair in pairs if pair[1]["subject"] == "sociology"]
    history = [pair for pair in pairs if pair[1]["subject"] != "sociology"]
    parts = {
        "Sociology, fitted on": sociology[::2],
        "Sociology, held out": sociology[1::2],
        "US history, fitted on": history[::3],
        "US history, held out": history[1::3] + history[2::3],
    }
    return {
        name: (
            [prompt(f"reworded {at}", pair["reworded"], leak_of=f"item {at}") for at, pair in part],
            [prompt(f"item {at}", pair["eval_prompt"]) for at, pair in part],
        )
        for name, part in parts.items()
    }


def stem_subjects(data, options=False):
    """Rows and items for each subject. A third of its questions, and those that were reworded, are the items."""
    with Path(__file__).with_name("contamination_rewordings.jsonl").open(encoding="utf-8") as file:
        reworded = {row["row"]: row["reworded"] for row in map(json.loads, file)}
    subjects, rng = {}, random.Random(0)
    with (Path(data) / "pools" / "mmlu_stem.jsonl").open(encoding="utf-8") as file:
        for at, row in enumerate(map(json.loads, file)):
            rows, items = subjects.setdefault(row["type"], ([], []))
            listed = (
                "".join(f"\n{n}) {text}" for n, text in zip("ABCD", row["choices"], strict=True)) * options
            )
            gold = "ABCD"[row["answer"]] * options
            is_item = rng.random() < 1 / 3 or at in reworded
            (items if is_item else rows).append(prompt(f"stem {at}", row["question"] + listed, gold))
            if at in reworded:
                rows.append(prompt(f"stem {at} reworded", reworded[at] + listed, gold, f"stem {at}"))
    return list(subjects.values())


def together(parts):
    return [row for rows, _ in parts for row in rows], [item for _, items in parts for item in items]


def pairs_of(view, rows, items):
    """The pairs that the words leave to the encoder."""
    _, doubts = EvidenceMatcher(rows, items)([(row.prompt, row.gold) for row in rows])
    for at, number, evidence in read_questions(doubts.questions, Embeddings(MINILM)):
        row, item = rows[at], items[number]
        if row.columns["leak_of"] in (None, item.id):
            yield Pair(view, row.id, item.id, bool(row.columns["leak_of"]), evidence)


def fit(data):
    subjects = [*stem_subjects(data), *(part for name, part in knowledge(data).items() if "fitted" in name)]
    pool, items = load(data)
    clean = [row for row in split_of(pool, "dev") if not row.columns["leak_of"]]
    pairs = [
        *(pair for subject in subjects for pair in pairs_of("subject", *subject)),
        *pairs_of("all subjects", *together(subjects)),
        *pairs_of("options", *together(stem_subjects(data, options=True))),
        *pairs_of("maths and code", without_golds(clean), without_golds(items)),
    ]
    model, log_odds = cross_fit(logistic, pairs)
    neighbours = np.sort(log_odds[[pair.view == "subject" and not pair.leak for pair in pairs]])
    others = sum(not row.columns["leak_of"] for row in together(subjects)[0])
    cut = neighbours[-1 - round(NEIGHBOURS_REMOVED * others)]
    write(scorer.fitted_scorer()._replace(question=shifted(model, cut)))
    scorer.fitted_scorer.cache_clear()


def main(data, *flags):
    if "--fit" in flags:
        fit(data)
    others = [row for row in together(stem_subjects(data))[0] if not row.columns["leak_of"]]
    print(
        "| Rewordings | Found | Found among the STEM questions | STEM questions removed |\n|---|---|---|---|"
    )
    for name, (rows, items) in knowledge(data).items():
        alone = find_leaks(rows, suites_of(items), Matching()).removed
        among = find_leaks(rows + others, suites_of(items), Matching()).removed
        found = sum(at < len(rows) for at in among)
        print(
            f"| {name} | {len(alone)} of {len(rows)} | {found} of {len(rows)} "
            f"| {len(among) - found} of {len(others):,} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
