"""Made-up word problems, and a stand-in policy with a known pass rate for each."""

import json
import math
import random

import passband
from passband.types import Rollout
from testbed.server import uniform

NAMES = ["Ada", "Bram", "Chen", "Dara", "Emeka", "Farah", "Goran", "Hana", "Ines", "Jonas"]
SUBJECTS = {
    "arithmetic": (2.6, "{who} packs {a} crates with {b} pears each, and eats {c}. How many pears are left?"),
    "rates": (
        0.8,
        "{who} rows {a} metres a minute for {b} minutes, then drifts back {c} metres. How far is that?",
    ),
    "geometry": (-0.2, "{who} cuts {c} square tiles from a floor of {a} by {b} tiles. What area remains?"),
    "sequences": (
        -1.2,
        "{who} starts at -{c} and adds {a} again and again. Which term follows {b} additions?",
    ),
    "counting": (
        -2.8,
        "{who} pairs {a} shirts with {b} hats, but {c} outfits clash. Count the good outfits.",
    ),
}


def problems(count, seed=0):
    """Rows with `question`, `answer` and `subject`."""
    draw, rows = random.Random(seed), {}
    while len(rows) < count:
        subject = draw.choices(list(SUBJECTS), (5, 4, 3, 2, 2))[0]
        a, b, c = draw.randint(12, 999), draw.randint(12, 999), draw.randint(2, 99)
        question = SUBJECTS[subject][1].format(who=draw.choice(NAMES), a=a, b=b, c=c)
        rows[question] = {"question": question, "answer": str(a * b - c), "subject": subject}
    return list(rows.values())


def pass_rate(row, skill=0.0):
    noise = random.Random(row["question"]).gauss(0, 2.4)
    return 1 / (1 + math.exp(-(SUBJECTS[row["subject"]][0] + noise + skill)))


def policy(rows, skill=0.0, cut_off=0.0):
    """A `respond`. `cut_off` is the share of its failures that run into the token limit."""
    known = {row["question"]: (row["answer"], pass_rate(row, skill)) for row in rows}

    def respond(prompt, seed):
        gold, rate = known.get(prompt.partition("\n")[0], ("0", 0.5))
        if uniform(prompt, seed, skill) < rate:
            return f"Try {seed}: multiply, then subtract. The answer is \\boxed{{{gold}}}."
        if uniform(seed, prompt) < cut_off:
            return Rollout(f"Try {seed}: first we multiply, and", 256, True)
        return f"Try {seed}: add them up. The answer is \\boxed{{-{1 + seed % 7}}}."

    return respond


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def build(server, out, *pools, **settings):
    """A build under the stand-in, which may keep nothing."""
    usual = {"model": server.model, "endpoint": server.url, "license": "CC0-1.0", "checkpoint": "step-0"}
    usual |= {"no_eval": "eval" not in settings, "progress": False}
    try:
        return passband.build(*pools, out=out, **usual | settings)
    except passband.EmptySet as empty:
        return empty.built
