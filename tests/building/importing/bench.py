"""A pool, a policy in this process, and files of its rollouts."""

import random

import passband
from passband.types import Rollout, question_of
from tests.building.lab import problems, write_rows

RATES = [0, 0.1, 0.4, 0.5, 0.6, 0.9, 1]


class Bench:
    def __init__(self, folder, size=12):
        self.folder, self.out, self.drawn = folder, folder / "run", []
        self.rows = [{"id": f"q{i}", **row} for i, row in enumerate(problems(size))]
        self.rates = {row["question"]: RATES[i % len(RATES)] for i, row in enumerate(self.rows)}
        self.pool = write_rows(folder / "pool.jsonl", self.rows)

    def text(self, row, seed):
        rng = random.Random(f"{row['id']} {seed}")
        solved = rng.random() < self.rates[row["question"]]
        return f"\\boxed{{{row['answer'] if solved else -rng.randrange(1, 4)}}}"

    def texts(self, row, count, job="job"):
        return [self.text(row, f"{job} {i}") for i in range(count)]

    def generate(self, prompt, seeds):
        row = next((row for row in self.rows if row["question"] in question_of(prompt)), None)
        self.drawn += [(row["id"], seed) for seed in seeds if row]
        return [Rollout(self.text(row or self.rows[0], seed), 5) for seed in seeds]

    def file(self, rows, name="made.jsonl"):
        return write_rows(self.folder / name, rows)

    def responses(self, count, job="job"):
        return [
            {"id": row["id"], "response": text} for row in self.rows for text in self.texts(row, count, job)
        ]

    def build(self, *files, **changes):
        usual = {
            "model": "lab/model",
            "checkpoint": "step-1",
            "out": self.out,
            "license": "MIT",
            "no_eval": True,
        }
        return passband.build(self.pool, policy=self, rollouts_from=files, progress=False, **usual | changes)

    def measured(self):
        folder = passband.Folder(self.out)
        return {row["id"]: row for bucket in passband.types.USABLE for row in folder.rows(bucket)}

    def stored(self):
        with passband.Folder(self.out) as folder:
            return {
                id: [rollout.text for rollout in folder.stored(row)] for id, row in self.measured().items()
            }
