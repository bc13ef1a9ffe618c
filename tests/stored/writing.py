"""Writes the files that pin a release: python -m tests.stored.writing FOLDER. Run it once, at that release."""

import json
import sys
from pathlib import Path
from random import Random

import passband
from passband.reviewing import Desk

SETTINGS = {"model": "dice", "license": "Apache-2.0", "no_eval": True}
BUILDS = {
    "adaptive": {"checkpoint": "step-0"},
    "keep": {"checkpoint": "step-0", "keep": 12},
    "budget": {"checkpoint": "step-0", "budget": 300},
    "rebanded": {"checkpoint": "step-1"},
}
FRUITS = ("plums", "figs", "limes")
ROWS = [
    {"id": f"s{n}", "question": f"A stall sells {n} {FRUITS[n % 3]} a day. How many in a week?", "answer": f"{7 * n}",
     "subject": FRUITS[n % 3]}
    for n in range(2, 122)
]  # fmt: skip


class Dice:
    """A policy with a known pass rate for each prompt, which is higher at a later checkpoint."""

    def __init__(self, checkpoint):
        self.gain = 0.2 * int(checkpoint.removeprefix("step-"))

    def generate(self, prompt, seeds):
        count = int(prompt[-1]["content"].split()[3])
        rate = Random(count).betavariate(0.4 + count % 3 * 0.3, 0.7) * (1 + self.gain)
        answers = (7 * count + (Random(seed).random() >= rate) for seed in seeds)
        return [passband.Rollout(f"#### {answer}", tokens=3) for answer in answers]


def build(folder, name):
    settings = SETTINGS | BUILDS[name] | ({"from_": folder / "adaptive"} if name == "rebanded" else {})
    policy = Dice(settings["checkpoint"])
    return passband.build(folder / "stalls.jsonl", policy=policy, out=folder / name, **settings)


def curriculum():
    return passband.Curriculum([row["id"] for row in ROWS], 4, texts=[row["question"] for row in ROWS])


def write(folder):
    (folder / "stalls.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    for name in BUILDS:
        build(folder, name)

    drawn = passband.review(folder / "adaptive", sample=6, policy=Dice("step-0"))
    findings = ["hard", "hard", "hard", "ambiguous", "hard", "wrong_gold"]
    with Desk(folder / "adaptive", reviewer="model-labelled") as desk:
        items = {item.id: item for item in desk.queue.ranked()}
        for row, finding in zip(drawn, findings, strict=True):
            correction = str(int(row["gold"]) + 1) if finding == "wrong_gold" else ""
            desk.save([desk.verdict(items[row["id"]], finding, correction)])

    passband.select(folder / "keep", "hardest", keep=5, out=folder / "hardest")
    passband.select(
        folder / "training", "random", keep=2, pool=folder / "letters.jsonl", out=folder / "control"
    )

    learner, coin = curriculum(), Random(0)
    for _ in range(12):
        for id in learner.sample(8):
            learner.observe(id, [coin.random() < int(id[1:]) % 3 / 2 for _ in range(4)])
    (folder / "state_with_texts.json").write_text(json.dumps(learner.state_dict()))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
