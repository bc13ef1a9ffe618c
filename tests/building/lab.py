"""A small world to build in."""

import json
import random
import sys

import passband
from passband.types import BUCKETS
from testbed.server import StandIn, by_pass_rate


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def problems(count, start=0):
    return [
        {
            "question": f"A crate holds {i} plums and {7 * i + 3} figs. How many is that?",
            "answer": str(8 * i + 3),
        }
        for i in range(start, start + count)
    ]


class Lab:
    """A pool with known pass rates, a server that follows them, and a build folder."""

    def __init__(self, folder):
        self.folder, self.out, self.rates = folder, folder / "run", {}
        self.server = StandIn(by_pass_rate(self.rates))
        self.rows = []
        self.pool = self.add_pool("pool", problems(40))

    def add_pool(self, name, rows):
        for row in rows:
            rate = random.Random(row["question"]).choice([0, 0.1, 0.4, 0.5, 0.6, 0.9, 1])
            self.rates.setdefault(row["question"], (row["answer"], rate))
        self.rows += rows
        return write_rows(self.folder / f"{name}.jsonl", rows)

    def settings(self, **changes):
        usual = {"model": self.server.model, "endpoint": self.server.url, "out": self.out, "license": "MIT"}
        usual |= {"checkpoint": "run-7/step-100", "no_eval": "eval" not in changes}
        return {name: value for name, value in (usual | changes).items() if value is not None}

    def build(self, *pools, **changes):
        return passband.build(*(pools or [self.pool]), **self.settings(**changes))

    def arguments(self, **changes):
        words = ["build", self.pool]
        for name, value in self.settings(**changes).items():
            flag = f"--{name.replace('_', '-')}"
            words += [flag] * value if isinstance(value, bool) else [flag, value]
        return list(map(str, words))

    def command(self, **changes):
        return [sys.executable, "-m", "passband", *self.arguments(**changes)]

    def bucket(self, name, out=None):
        return read_rows((out or self.out) / f"{name}.jsonl")

    def files(self, out=None):
        return {name: self.bucket(name, out) for name in BUCKETS}

    def provenance(self, out=None):
        return json.loads(((out or self.out) / "provenance.json").read_text())

    def asked(self):
        """The requests for the pool's prompts, without probes."""
        return [request for request in self.server.log if "A crate holds" in request.prompt]
