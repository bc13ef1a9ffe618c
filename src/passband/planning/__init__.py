"""The arithmetic of a training run: steps, generations, silent groups, and what a shorter limit would do."""

import math
import os
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from passband.curriculum import fixed_sets
from passband.errors import PassbandError
from passband.recipe.keywords import PlanKeywords
from passband.recipe.signatures import takes
from passband.recipe.training import Training
from passband.records.folder import Folder
from passband.statistics.graded_groups import GradedGroups
from passband.statistics.reward_sums import RewardSums
from passband.statistics.silent_groups import silent_chance, silent_share
from passband.types import USABLE, Band

_GROUP_SIZES_SHOWN = (4, 8, 16, 32)
_PASSES_SHOWN = (1, 2, 3, 5, 10)


class GroupSize(NamedTuple):
    group_size: int
    generations: int
    """For the same steps."""
    silent: dict[str, float]
    """The expected share of silent groups, for each set or pass rate."""


class Size(NamedTuple):
    passes: int
    prompts: int
    """The set that the same steps go over this many times."""


class Limit(NamedTuple):
    """What a limit on tokens would have done to the stored rollouts."""

    max_tokens: int
    cut: float
    """Share of the rollouts that are longer."""
    saved: float
    """Share of all tokens."""
    saved_in_set: float | None
    """Share of the kept prompts' tokens, which is what training would save."""
    leave: list[str]
    """Ids of kept prompts that would fall below the band."""
    enter: list[str]
    """Ids of prompts above the band that would fall into it."""


@dataclass(frozen=True)
class Plan:
    prompts: int
    batch_size: int
    group_size: int
    passes: float
    steps: int
    generations: int
    group_sizes: list[GroupSize]
    sizes: list[Size]
    dry_after: int
    """The step after which a fixed set of this size teaches little."""
    tokens: int | None = None
    """Generated in all, at the kept prompts' mean length."""
    limits: Sequence[Limit] = ()


@takes(Training)
def plan(path: str | os.PathLike[str] | None = None, **settings: Unpack[PlanKeywords]) -> Plan:
    """Plan a run on the build at `path`, or on given numbers."""
    training = Training.of(**settings)
    if path is None:
        if training.max_tokens:
            raise PassbandError("--max-tokens is tried on stored lengths, so it needs a build folder.")
        prompts = training.prompts or training.groups
        if not prompts:
            raise PassbandError("Name a build folder, or give --prompts N, --steps N or --generations N.")
        return _arithmetic(training, prompts, None)
    with Folder(path) as folder:
        measured = _StoredLengths(folder)
    prompts = training.prompts or int(measured.kept.sum())
    if not prompts:
        raise PassbandError(f"The set in {path} is empty. Build it with a wider --band, or give --prompts N.")
    if training.max_tokens and measured.counted:
        raise PassbandError("--max-tokens is tried on stored lengths, and the imported counts have none.")
    lengths = measured.mean(measured.tokens)[measured.kept & (measured.rollouts > 0)]
    result = _arithmetic(training, prompts, measured)
    return replace(
        result,
        tokens=round(result.generations * lengths.mean()) if lengths.any() else None,
        limits=[measured.under(limit) for limit in sorted(set(training.max_tokens)) or measured.limits()],
    )


def _arithmetic(training: Training, prompts: int, measured: "_StoredLengths | None") -> Plan:
    """N prompts, E passes, B prompts a step and groups of G: N E / B steps and N E G generations.

    A last step that is not full counts as a step.
    """
    batch, group = training.batch_size, training.group_size
    groups = training.groups or max(1, round(prompts * (training.passes or 1)))

    def silent(size: int) -> dict[str, float]:
        if measured is not None and training.pass_rate is None:
            return measured.silent(size)
        rates = (0.5, 0.2, 0.1, 0.02) if training.pass_rate is None else (training.pass_rate,)
        return {f"p = {rate:g}": float(silent_chance(rate, size)) for rate in rates}

    return Plan(
        prompts=prompts,
        batch_size=batch,
        group_size=group,
        passes=groups / prompts,
        steps=math.ceil(groups / batch),
        generations=groups * group,
        group_sizes=[
            GroupSize(size, groups * size, silent(size)) for size in sorted({*_GROUP_SIZES_SHOWN, group})
        ],
        sizes=[Size(passes, math.ceil(groups / passes)) for passes in _PASSES_SHOWN],
        dry_after=fixed_sets.dry_after(prompts, batch),
    )


class _StoredLengths:
    """A build's measured prompts, and the length and reward of each rollout that placed them."""

    def __init__(self, folder: Folder) -> None:
        self.band = Band(*folder.provenance.recipe.band)
        self.fixed = folder.provenance.recipe.rollouts is not None
        self.ids: list[str] = []
        self.counted = folder.decisions.counted.any()
        """Whether some rollouts are bare counts."""
        rows, rollouts, rewards = array("d"), array("i"), array("d")
        for bucket in USABLE:
            for row in folder.rows(bucket):
                if row.get("rollouts"):
                    for tokens, reward in folder.lengths(row):
                        rollouts.extend((len(self.ids), tokens))
                        rewards.append(reward)
                    self.ids.append(row["id"])
                    rows.extend((bucket == "prompts", row["p_hat"], *row["interval"]))
        kept, self.p_hat, self.low, self.high = np.array(rows).reshape(-1, 4).T
        self.kept = kept > 0
        self.owner, self.tokens = np.array(rollouts).reshape(-1, 2).T
        self.rollouts = self._sum()
        self.rewards, measuring = np.array(rewards), folder.provenance.measuring.value
        self._graded = None
        if measuring and measuring.graded:
            self._graded = GradedGroups(self._reward_sums(self.rewards), np.array(measuring.reward_levels))

    def _reward_sums(self, rewards: Any) -> RewardSums:
        means = self.mean(rewards)
        variances = self.mean((rewards - means[self.owner]) ** 2)
        return RewardSums.of_moments(np.maximum(self.rollouts, 1), means, np.sqrt(variances).round(9))

    def _sum(self, values: Any = None) -> Any:
        return np.bincount(self.owner, values, len(self.ids))

    def mean(self, values: Any) -> Any:
        return self._sum(values) / np.maximum(self.rollouts, 1)

    def silent(self, group_size: int) -> dict[str, float]:
        sets = {"the set": self.kept, "all measured": np.ones_like(self.kept)}
        return {
            name: self._graded.silent_share(rows, group_size)
            if self._graded
            else silent_share(self.p_hat[rows], self.low[rows], self.high[rows], group_size)
            for name, rows in sets.items()
            if rows.any()
        }

    def limits(self) -> list[int]:
        """Round limits that would cut up to half of the rollouts. Rounding never makes one cut more."""
        if self.counted or not self.tokens.any():
            return []
        lengths = np.maximum(np.quantile(self.tokens, [0.5, 0.75, 0.9, 0.97, 0.99]), 1)
        units = 2 ** np.maximum(np.floor(np.log2(lengths)) - 2, 0)
        rounded, longest = np.ceil(lengths / units) * units, self.tokens.max()
        return sorted(
            {int(limit) for limit in np.where(rounded < longest, rounded, lengths) if limit < longest}
        )

    def under(self, limit: int) -> Limit:
        """A longer rollout would be truncated, and so earn nothing.

        A prompt's pass rate falls by the share of its reward that is cut. That is exact for a fixed
        number of rollouts. An adaptive build would also have stopped elsewhere, so there it is an estimate.
        """
        excess = np.maximum(self.tokens.astype(np.int64) - limit, 0)
        remaining = self.rewards * (excess == 0)
        earned, left = self._sum(self.rewards), self._sum(remaining)
        rate = self.mean(remaining) if self.fixed else self.p_hat * left / np.maximum(earned, 1e-12)
        differ = self._reward_sums(remaining).mixed if self._graded else self.fixed | (left > 0)
        inside, changed = self.band.holds(rate.round(12)) & differ, left < earned
        in_set = self.mean(self.tokens)[self.kept].sum()
        saved_in_set = self.mean(excess)[self.kept].sum()
        return Limit(
            max_tokens=limit,
            cut=int(np.count_nonzero(excess)) / max(len(excess), 1),
            saved=float(excess.sum() / max(self.tokens.sum(), 1)),
            saved_in_set=float(saved_in_set / in_set) if in_set else None,
            leave=[self.ids[at] for at in np.flatnonzero(changed & self.kept & ~inside)],
            enter=[self.ids[at] for at in np.flatnonzero(changed & (self.p_hat > self.band.high) & inside)],
        )
