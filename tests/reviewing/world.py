"""A small made-up pool with one prompt of each kind of trouble, and a policy for it."""

import json
from dataclasses import dataclass
from pathlib import Path

import passband
from passband.types import Rollout
from testbed.server import uniform


def boxed(*answers):
    """A policy that picks among these answers."""
    return lambda seed: (
        f"Working it through, the answer is $\\boxed{{{answers[int(uniform(seed) * len(answers))]}}}$."
    )


def lost(seed):
    return f"I get \\boxed{{{1000 + seed % 9973}}}."


# id: (problem, gold, policy)
TROUBLE = {
    "wrong": (r"Compute $\sum_{k=1}^{9} \frac{1}{k(k+1)}$.", r"\frac{8}{9}", boxed(r"\frac{9}{10}", "0.9")),
    "rounded": (
        "A ribbon of 10 metres is cut in three equal parts. How long is each?",
        "10/3",
        boxed("3.3"),
    ),
    "figure": ("In the diagram below, what is the measure of angle x?", "35", lost),
    "cut": (
        "Count the knight's tours of a five by five board.",
        "1728",
        lambda seed: Rollout("Let us", 900, True),
    ),
    "mute": ("Give the least prime above ninety.", "97", lambda seed: "I would rather not say."),
    "hard": ("How many groups of order sixty-four are there?", "267", lost),
}
WORDS = ["otters", "lanterns", "pebbles", "violins", "comets", "barrels", "orchids", "kettles", "anvils"]


def filler(number, rate):
    """A sound prompt that is solved at this rate. Its mistakes all differ."""
    gold = str(number * 7 + 40)
    text = f"A shop has {number * 7} {WORDS[number % 9]} and gets 40 more. How many has it now?"
    return text, gold, lambda seed: boxed(gold)(seed) if uniform(number, seed) < rate else lost(seed)


def problems(never=0):
    kept = {f"kept{n}": filler(n, 0.5) for n in range(1, 9)}
    return TROUBLE | kept | {f"never{n}": filler(n, 0) for n in range(100, 100 + never)}


def respond_to(*tables):
    def respond(prompt, seed):
        return next(
            (how(seed) for table in tables for text, _, how in table.values() if text in prompt), f"{seed}"
        )

    return respond


def rows_of(table):
    return [{"id": id, "question": text, "answer": gold} for id, (text, gold, _) in table.items()]


@dataclass
class World:
    home: Path
    server: object

    @property
    def out(self):
        return self.home / "run"

    def write(self, rows):
        (self.home / "pool.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def use(self, table, extra=()):
        self.server.respond = respond_to(table)
        self.write([*rows_of(table), *extra])
        return self

    def build(self, **settings):
        usual = {
            "model": self.server.model,
            "endpoint": self.server.url,
            "checkpoint": "step-0",
            "license": "MIT",
        }
        usual |= {"out": self.out, "no_eval": True, "rollouts": 4, "progress": False}
        return passband.build(self.home / "pool.jsonl", **usual | settings)

    def rows(self, out=None):
        """Every output row by id, with its bucket."""
        folder = passband.Folder(out or self.out)
        return {row["id"]: row | {"bucket": b} for b in passband.types.BUCKETS for row in folder.rows(b)}

    def say(self, id, finding, gold="", note="", out=None, reviewer="first"):
        from passband.reviewing import Desk

        with Desk(out or self.out, reviewer=reviewer) as desk:
            (item,) = desk.queue.fetch([id])
            desk.save([desk.verdict(item, finding, gold, note)])
