"""Scores from a prompt's history. Higher is better, and NaN means that a prompt is not ranked.

With graded rewards, a pass rate is the mean reward. Pass rates are fractions, so each score is worked out in whole
numbers and rounded once at the end. Prompts that tie on paper then tie here, whatever the order of their groups.
"""

import hashlib
import math
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from passband._support.arrays import Floats, Ints
from passband.curriculum.evidence import Id
from passband.history.reading import REWARD_UNIT, History

Exact: TypeAlias = NDArray[Any]
"""Python's integers, which do not overflow."""


def variance(history: History) -> Floats:
    """The population standard deviation of a prompt's pass rate over its visits (1-shot RLVR).

    sqrt(mean(r^2) - mean(r)^2). Sampling noise counts too, so it assumes groups of about equal size.
    """
    order = np.argsort(history.prompt, kind="stable")
    starts = _starts(history.prompt[order])
    rate, unit = _over_one_denominator(
        history.successes[order], history.partial[order], history.rollouts[order]
    )
    visits = np.bincount(history.prompt).astype(object)
    spread = visits * np.add.reduceat(rate * rate, starts) - np.add.reduceat(rate, starts) ** 2
    return np.asarray(np.sqrt((spread / (visits * unit) ** 2).astype(float)))


def _totals(history: History, of_groups: Ints) -> Ints:
    """Each prompt's sum over the whole run."""
    totals = np.zeros(len(history.ids), np.int64)
    np.add.at(totals, history.prompt, of_groups)
    return totals


def hardest(history: History) -> Floats:
    """1 - the mean reward over the whole run.

    Prompts that never earned any reward are left out, and so are those with partial rewards that never differed.
    """
    successes, partial, rollouts, mixed = (
        _totals(history, counts)
        for counts in (history.successes, history.partial, history.rollouts, history.mixed)
    )
    rate, unit = _rates(successes, partial, rollouts)
    return np.where(np.where(partial > 0, mixed, successes) > 0, ((unit - rate) / unit).astype(float), np.nan)


def never_solved(history: History) -> Floats:
    """How often a prompt that never earned any reward was tried: its rollouts, or in a trace its visits."""
    tries = np.bincount(history.prompt) if history.format == "trace" else _totals(history, history.rollouts)
    return np.where(_totals(history, history.successes + history.partial) == 0, tries, np.nan)


def random(ids: Iterable[Id], seed: int) -> Floats:
    """Uniform on [0, 1), from the id and the seed alone."""
    digests = b"".join(hashlib.blake2b(f"{seed}:{id}".encode(), digest_size=8).digest() for id in ids)
    return np.asarray((np.frombuffer(digests, "<u8") >> 11) / 2**53)


class Epochs(NamedTuple):
    of: Ints
    """Each group's epoch, from 0."""
    total: int
    """How many epochs are scored."""
    rule: str
    guessed: bool
    """Whether visits stand in for epochs although some prompts have fewer than others."""
    filled: float
    """The share of the scored pairs of prompt and epoch that have no group."""


def find_epochs(history: History, epoch_steps: int | None = None, most: int | None = None) -> Epochs:
    """Cut a run into epochs. By default they are scored for as long as half the prompts still appear."""
    order = np.lexsort((history.step, history.prompt))
    prompt, step = history.prompt[order], history.step[order]
    starts = _starts(prompt)
    visit = np.arange(len(prompt)) - starts[prompt]

    def held(epoch: Ints, epochs: int) -> float:
        """The share of the prompts that one of the first epochs holds, on average."""
        cells = _starts(prompt * (epoch.max() + 1) + epoch)
        return np.count_nonzero(epoch[cells] < epochs) / (epochs * len(starts))

    by_visit = history.format == "trace" and not epoch_steps
    if epoch_steps:
        epoch, rule = (step - min(step.min(), 1)) // epoch_steps, f"each of {epoch_steps:,} steps"
    elif by_visit:
        epoch, rule = step, "a prompt's visits in order"
    else:
        epoch, rule = _passes(step, visit), "the run's passes over the prompts"
        # The log has no steps, or its sampler repeated prompts long before it had seen them all. The last pass
        # may be unfinished.
        if by_visit := not epoch.max() or bool(held(epoch, epoch.max()) <= 0.5):
            epoch, rule = visit, "a prompt's visits in order, since the run made no even passes"
    epoch = np.unique(epoch, return_inverse=True)[1]
    reached = np.sort(np.maximum.reduceat(epoch, starts)) + 1
    total = int(min(most, reached[-1]) if most else reached[len(reached) // 2])
    of = np.empty_like(epoch)
    of[order] = epoch
    return Epochs(of, total, rule, by_visit and bool(reached[0] < reached[-1]), 1 - held(epoch, total))


def _passes(step: Ints, visit: Ints) -> Ints:
    """A new pass begins at each step that repeats a prompt of the current one. Groups are by prompt, then step.

    If no prompt is ever a visit ahead of another, the visits are the passes, and one batch may hold parts of two.
    """
    steps, place = np.unique(step, return_inverse=True)
    in_time = visit[np.lexsort((visit, place))]
    if len(steps) > 1 and (in_time[1:] >= in_time[:-1]).all():
        return visit
    repeats = np.full(len(steps), -1)
    again = np.flatnonzero((visit > 0) & (step != np.roll(step, 1)))
    np.maximum.at(repeats, place[again], place[again - 1])
    begins = [0]
    for now, earlier in enumerate(repeats.tolist()):
        if earlier >= begins[-1]:
            begins.append(now)
    return np.searchsorted(begins, place, side="right") - 1


def limr(history: History, epochs: Epochs) -> Floats:
    """How closely a prompt's pass rate follows the mean of all prompts (LIMR).

    1 - sum_e (r[e] - m[e])^2 / sum_e (1 - m[e])^2, where r[e] is its pass rate in epoch e and m[e] the mean. A missing
    epoch takes the next one's value, or the last one's at the end. It assumes that epochs are alike across prompts.
    """
    order = np.lexsort((epochs.of, history.prompt))
    cells = _starts(history.prompt[order] * (epochs.of.max() + 1) + epochs.of[order])
    columns = history.successes, history.partial, history.rollouts
    rate, unit = _over_one_denominator(*(np.add.reduceat(counts[order], cells) for counts in columns))

    # A prompt's pass rate in an epoch holds from `first` up to `stop`, so no table of prompts by epochs is needed.
    starts = _starts(history.prompt[order][cells])
    stop = np.minimum(epochs.of[order][cells] + 1, epochs.total)
    first = np.roll(stop, 1)
    first[starts], stop[starts - 1] = 0, epochs.total
    changes = np.zeros(epochs.total + 1, object)
    np.add.at(changes, first, rate)
    np.subtract.at(changes, stop, rate)

    # Pass rates and their means are now in units of 1 / (prompts * unit).
    mean, rate = changes.cumsum()[:-1], rate * len(starts)
    below = np.concatenate([np.zeros(1, object), mean.cumsum()])
    own = rate * (rate * (stop - first).astype(object) - 2 * (below[stop] - below[first]))
    distance = np.add.reduceat(own, starts) + (mean**2).sum()
    # If everything was always solved, both sums are 0 and every prompt follows the mean.
    most = ((len(starts) * unit - mean) ** 2).sum() or 1
    return np.asarray((most - distance) / most, float)


def best(scores: Floats, keep: int | None = None, min_score: float | None = None) -> Ints:
    """Positions by falling score, with ties in input order. A score of exactly `min_score` is kept."""
    ranked = np.flatnonzero(scores >= (-np.inf if min_score is None else min_score))
    return ranked[np.argsort(-scores[ranked], kind="stable")][:keep]


def _starts(sorted_values: Ints) -> Ints:
    return np.flatnonzero(np.diff(sorted_values, prepend=-1))


def _rates(successes: Ints, partial: Ints, rollouts: Ints) -> tuple[Exact, Exact]:
    """Mean rewards, as numerators and denominators."""
    parts = REWARD_UNIT if partial.any() else 1
    return successes.astype(object) * parts + partial.astype(object), rollouts.astype(object) * parts


def _over_one_denominator(successes: Ints, partial: Ints, rollouts: Ints) -> tuple[Exact, int]:
    earned, out_of = _rates(successes, partial, rollouts)
    unit = math.lcm(*set(out_of.tolist()))
    return earned * (unit // out_of), unit
