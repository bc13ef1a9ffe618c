"""The ways from a build to a trainer. Each runs `passband.build` on the policy and counts its rollouts."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

import passband
from benchmarks.training.model import ALPHABET, Group
from benchmarks.training.run import GROUP_SIZE, Arm
from benchmarks.training.store import stored
from passband import Curriculum

DEFAULT_BAND, WIDE_BAND = (0.2, 0.8), (0.03, 0.8)


class Measured:
    """The policy as a build calls it."""

    def __init__(self, pool, size, policy):
        texts = [text for text, _ in pool.problems[:size]]
        with torch.no_grad():
            self.problems = dict(zip(texts, zip(policy.log_chances(range(size)), pool.encoded.golds)))  # noqa: B905
        self.rollouts = 0

    def generate(self, prompt, seeds):
        self.rollouts += len(seeds)
        groups = [Group.drawn(0, *self.problems[prompt], 1, np.random.default_rng(seed)) for seed in seeds]
        lines = ["".join(ALPHABET[token] for token in group.written[0].nonzero()[1]) for group in groups]
        # A rollout that was ended at a wrong digit would have gone on to some wrong number.
        lines = [
            line if "\n" in line else f"{line}{seed % 1000}\n"
            for line, seed in zip(lines, seeds, strict=True)
        ]
        return [passband.Rollout(line, tokens=len(line)) for line in lines]


def build(pool, size, policy, out, **settings):
    """Returns the rollouts spent."""
    rows = [
        {"id": str(id), "prompt": text, "answer": gold}
        for id, (text, gold) in enumerate(pool.problems[:size])
    ]
    measured = Measured(pool, size, policy)
    passband.build(
        rows,
        policy=measured,
        model="SmolLM2",
        api="completions",
        verifier="exact",
        no_eval=True,
        license="MIT",
        out=out,
        **settings,
    )
    return measured.rollouts


class FromBuild(Arm):
    """Shuffled passes over the set, measured again at even intervals; or a curriculum that starts from the build."""

    def __init__(self, pool, size, seed, *, band=DEFAULT_BAND, rebands=0, curriculum=False):
        self.pool, self.size, self.seed, self.band = pool, size, seed, band
        self.due = [(done + 1) / (rebands + 1) for done in range(rebands)]
        self.scratch = tempfile.TemporaryDirectory()
        self.latest = pool.folder / f"build-{pool.name}-{size}-{band[0]}-{seed}"
        self.measuring = stored(Path(f"{self.latest}.rollouts"), self._first_build)
        super().__init__(
            Curriculum.load(self.latest, group_size=GROUP_SIZE, seed=seed) if curriculum else self._set()
        )

    def before_step(self, policy, share_done):
        if self.due and share_done >= self.due[0]:
            name = f"at-{self.due.pop(0):.2f}"
            earlier, self.latest = self.latest, Path(self.scratch.name, name)
            self.measuring += self._build(policy, self.latest, checkpoint=name, from_=earlier)
            super().__init__(self._set())

    def _first_build(self):
        # In a folder of its own, since a build that resumed would count only some of its rollouts.
        rollouts = self._build(
            self.pool.policy(), out := Path(self.scratch.name, "start"), checkpoint="start"
        )
        shutil.rmtree(self.latest, ignore_errors=True)
        shutil.move(out, self.latest)
        return rollouts

    def _build(self, policy, out, **settings):
        return build(self.pool, self.size, policy, out, band=self.band, seed=self.seed, **settings)

    def _set(self):
        return Curriculum.load(
            self.latest, buckets=["prompts"], group_size=GROUP_SIZE, seed=self.seed, recipe="uniform"
        )


PATHS = {
    "set": FromBuild,
    "wide-set": partial(FromBuild, band=WIDE_BAND),
    "rebanded": partial(FromBuild, rebands=2),
    "build-and-curriculum": partial(FromBuild, curriculum=True),
}
