"""Does the review queue find wrong golds? Real builds on recorded rollouts, with planted golds.

python -m benchmarks.review_triage DATA_DIR [--trials N]

The figures are the share of planted golds in the head of the queue, over 10 trials, or 40 for the models that have
only AIME. A model's standard error is about 2 points. Other models err mostly on hard prompts, so that is where
golds are planted. A policy that makes the planted mistake itself gives no evidence.

It also checks that two known false negatives of `--verifier exact` are named as verifier failures, and counts the
MATH prompts that are said to lack a figure, with and without their drawing.
"""

import argparse
import hashlib
import json
import math
import random
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pyarrow.parquet as pq

import passband
from passband.pools import screen
from passband.reviewing import Desk
from passband.reviewing.top_ups import top_up_first
from passband.triage.figures import missing_figure
from passband.types import Prompt, Rollout, question_of
from passband.verifiers import Judge, same_answer

PLANTED, QUEUE = 0.03, 1.5
RANKINGS = ("Queue", "Queue, no server", "Lowest pass rate", "Largest rival vote")


class Recorded:
    """A policy that gives one model's recorded final answers, at their recorded lengths."""

    def __init__(self, rollouts, texts, trial):
        self.rollouts = {}
        for id, listed in rollouts.items():
            self.rollouts[texts[id]] = random.Random(f"{trial}{id}").sample(listed, len(listed))

    def generate(self, prompt, seeds):
        listed = self.rollouts.get(question_of(prompt), [("0", 1)])
        drawn = (listed[seed % len(listed)] for seed in seeds)
        return [
            Rollout(f"\\boxed{{{answer}}}" if answer else "I give up.", tokens) for answer, tokens in drawn
        ]


def load(data):
    rollouts, golds = defaultdict(lambda: defaultdict(list)), {}
    for row in pq.read_table(data / "rollouts/answers.parquet").to_pylist():
        id = f"{row['dataset']}-{row['id']}"
        rollouts[row["model"]][id].append((row["answer"], row["tokens"] or 0))
        golds[id] = row["gold"]
    # The AIME statements are not in the data, and triage does not need them.
    texts = {id: f"Problem {hashlib.sha256(id.encode()).hexdigest()}" for id in golds}
    for line in (data / "rollouts/math500_prompts.jsonl").read_text().splitlines():
        row = json.loads(line)
        texts[f"math500-{row['id']}"] = row["prompt"]
    return rollouts, golds, texts


def is_usable(gold):
    """A build removes a gold such as "..." before any rollout, so finding it would prove nothing about triage."""
    prompt = Prompt("", "Find x.", gold)
    return not (screen(prompt) or Judge().screen(prompt))


def mistakes_of(rollouts, golds):
    """By prompt: each (model, answer) that is a wrong answer and that the verifier could use as a gold."""
    found = defaultdict(list)
    for model, prompts in rollouts.items():
        for id, listed in prompts.items():
            for answer, count in Counter(answer for answer, _ in listed).items():
                if answer and not same_answer(answer, golds[id]) and is_usable(answer):
                    found[id] += [(model, answer)] * count
    return found


def build(home, policy, ids, golds, texts, **settings):
    rows = [{"id": id, "prompt": texts[id], "gold": golds[id]} for id in ids]
    facts = {"model": "recorded", "checkpoint": "recorded", "license": "MIT", "no_eval": True}
    passband.build(rows, policy=policy, out=home, progress=False, **facts, **settings)


def rival_vote(item):
    rivals = [len(group) for group in item.groups if group.outcome == "wrong"]
    return (max(rivals, default=0) - item.successes) / max(1, item.rollouts)


def trial(model, number, rollouts, golds, texts, mistakes):
    """How many golds were planted, and how many of them each ranking has at its head."""
    rng, ids = random.Random(f"{model}{number}"), list(rollouts[model])
    others = {id: answers for id in ids if (answers := [a for by, a in mistakes[id] if by != model])}
    planted = {id: rng.choice(others[id]) for id in rng.sample(sorted(others), round(PLANTED * len(ids)))}
    policy = Recorded(rollouts[model], texts, number)
    with tempfile.TemporaryDirectory() as home:
        build(home, policy, ids, golds | planted, texts, seed=number)
        with Desk(home) as desk:
            stored = desk.queue.ranked()
            top_up_first(desk, desk.queue.ranked, policy=policy)
            topped = desk.queue.ranked()
    shuffled = rng.sample(topped, len(topped))
    by_rate = sorted(shuffled, key=lambda item: item.successes / max(1, item.rollouts))
    rankings = topped, stored, by_rate, sorted(shuffled, key=rival_vote, reverse=True)
    head = math.floor(QUEUE * len(planted))
    return [len(planted), *(sum(item.id in planted for item in ranking[:head]) for ranking in rankings)]


def planted_table(rollouts, golds, texts, trials):
    mistakes = mistakes_of(rollouts, golds)
    print(f"| Model | Prompts | Pass rate | Planted | {' | '.join(RANKINGS)} |\n|---|{'---:|' * 7}")
    rates = {
        model: sum(answer == golds[id] for id, listed in prompts.items() for answer, _ in listed)
        / sum(map(len, prompts.values()))
        for model, prompts in rollouts.items()
    }
    for model in sorted(rollouts, key=lambda model: (-len(rollouts[model]), -rates[model])):
        # A small pool has few planted golds, so it gets more trials.
        count = trials * (1 if len(rollouts[model]) > 100 else 4)
        results = [trial(model, number, rollouts, golds, texts, mistakes) for number in range(count)]
        planted, *found = map(sum, zip(*results, strict=True))
        shares = " | ".join(f"{n / planted:.1%}" for n in found)
        print(f"| {model} | {len(rollouts[model])} | {rates[model]:.2f} | {planted} | {shares} |", flush=True)


def exact_table(rollouts, golds, texts):
    print("\n| Model, with `--verifier exact` | MATH-500 176 | MATH-500 433 | Verifier failures queued |")
    print("|---|---|---|---:|")
    for model, prompts in rollouts.items():
        if ids := [id for id in prompts if id.startswith("math500")]:
            with tempfile.TemporaryDirectory() as home:
                build(home, Recorded(prompts, texts, 0), ids, golds, texts, verifier="exact")
                with Desk(home) as desk:
                    suspects = {item.id: item.suspicion.suspect for item in desk.queue.ranked()}
            named = " | ".join(suspects.get(f"math500-{n}", "not queued") for n in (176, 433))
            print(f"| {model} | {named} | {list(suspects.values()).count('verifier_failure')} |", flush=True)


def figure_table(data):
    prompts = pq.read_table(data / "pass_rates/math_prompts.parquet")["prompt"].to_pylist()
    cut = [re.sub(r"\[asy\].*?\[/asy\]", "", text, flags=re.DOTALL) for text in prompts if "[asy]" in text]
    print("\n| MATH train | Prompts | Said to lack a figure |\n|---|---:|---:|")
    for name, texts in (("With their drawing cut out", cut), ("As published", prompts)):
        print(
            f"| {name} | {len(texts):,} | {sum(bool(missing_figure(text)) for text in texts) / len(texts):.1%} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=10)
    arguments = parser.parse_args()
    recorded = load(arguments.data)
    planted_table(*recorded, arguments.trials)
    exact_table(*recorded)
    figure_table(arguments.data)


if __name__ == "__main__":
    main()
