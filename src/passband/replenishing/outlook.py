"""Each subject's supply of in-band prompts: now, and after one more stage of training."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.errors import PassbandError
from passband.records.measuring import PoolShares
from passband.replenishing.forecast import fitted_rates, gain, odds_behind, scaled
from passband.replenishing.settings import Replenishing
from passband.reporting.interpretation import HEALTHY_SHARE
from passband.reporting.row_statistics import CONSTANT, GIVEN_UP, KEPT, SPARE, Groups, RowStatistics
from passband.statistics.split_normal import SplitNormal
from passband.types import BUCKETS, Band

# Every figure in this module is a judgement.
ODDS_PER_STAGE = 3
"""With no earlier build to go by, a stage of training is taken to multiply the odds of solving each prompt by this."""
LEAST_YIELD = 0.25
"""The least share of an author's new problems that is expected to land in the band."""
FAR_BELOW, BELOW, INSIDE, ABOVE, FAR_ABOVE = range(5)

_GRADES = 5
_MOST_SUBJECTS = 30
_SMALLEST_SUBJECT = 10
_LEAST_PAIRS = 20
"""Prompts that two builds must both have measured for their movement to be fitted."""
_PRIOR_PROMPTS = 10
"""The whole pool's movement counts as this many prompts in each subject's estimate."""


@dataclass(frozen=True)
class Supply:
    """One subject's prompts.

    A subject that is short is `dry` if it has at most a quarter of its target, and `running out` if its supply is
    falling.
    """

    subject: str
    prompts: int
    measured: int
    in_band: int
    """Those that were not measured count at their expected share."""
    just_above: int
    """Just above the policy's reach: below the band by less than a factor of `ODDS_PER_STAGE` in odds."""
    forecast: int
    """In the band after one more stage."""
    target: int
    write: int
    """New problems that should make up the shortfall."""
    expected_yield: float
    aim: Literal["harder", "easier"]

    @property
    def short(self) -> int:
        return max(self.target - min(self.in_band, self.forecast), 0)

    @property
    def status(self) -> str:
        if not self.short:
            return "enough"
        if 4 * self.in_band <= self.target:
            return "dry"
        return "running out" if self.forecast < self.in_band else "short"


@dataclass(frozen=True)
class Outlook:
    subjects: list[Supply]
    """The largest shortfall first."""
    basis: Literal["movement", "assumed"]
    """Whether `odds` was measured against an earlier build."""
    odds: float
    """What a stage of training multiplies the odds of solving a prompt by, over all subjects."""
    rows: dict[str, Ints]
    """Each subject's placed rows, as positions in `RowStatistics`."""
    grades: Ints
    """By row, from `FAR_BELOW` to `FAR_ABOVE`; -1 if not measured."""
    sampled: int
    """How many rows were clustered to stand for those without a subject, if not all were."""

    @property
    def short(self) -> int:
        return sum(subject.short for subject in self.subjects)

    @property
    def short_overall(self) -> int:
        """The shortfall if one subject's spare prompts may stand in for another's."""
        return max(sum(s.target - min(s.in_band, s.forecast) for s in self.subjects), 0)


def outlook_of(stats: RowStatistics, settings: Replenishing) -> Outlook:
    """The target is shared among subjects by their size, so that the set would have the pool's own mix."""
    record = stats.folder.provenance
    if not stats.measured.any():
        raise PassbandError(
            f"{stats.folder.path} has no measured prompts. removed.jsonl says why each was set aside."
        )
    subjects = stats.by_subject()
    groups, weights, stock = _largest(subjects), subjects.weights, _Stock(stats, subjects)
    sizes = [round(weights[rows].sum()) for rows in groups.values()]
    measured = {name: rows[stats.measured[rows]] for name, rows in groups.items()}
    placed = {name: rows[stats.place[rows] != GIVEN_UP] for name, rows in measured.items()}
    total = settings.target or record.recipe.keep or HEALTHY_SHARE * len(stats)
    supplies = []
    for (name, rows), size, target in zip(
        groups.items(), sizes, _apportioned(math.ceil(total), sizes), strict=True
    ):
        now, later = stock.of(rows, size)
        in_band, forecast = round(now[INSIDE]), round(later)
        expected = settings.author_yield or max(round(now[INSIDE] / size, 2), LEAST_YIELD)
        write = math.ceil(max(target - min(in_band, forecast), 0) / expected)
        too_hard = now[:INSIDE].sum() > now[ABOVE:].sum() and forecast >= in_band
        tried, just_above = round(weights[measured[name]].sum()), round(now[BELOW])
        aim: Literal["harder", "easier"] = "easier" if too_hard else "harder"
        supplies.append(
            Supply(name, size, tried, in_band, just_above, forecast, target, write, expected, aim)
        )
    supplies.sort(key=lambda supply: (-supply.short, -supply.prompts, supply.subject))
    basis: Literal["movement", "assumed"] = "movement" if stock.moved else "assumed"
    return Outlook(supplies, basis, stock.odds, placed, stock.grades, subjects.clustered * subjects.sampled)


class _Stock:
    """How many prompts are in each grade, and how many will be in the band."""

    def __init__(self, stats: RowStatistics, subjects: Groups) -> None:
        recipe, measuring = stats.folder.provenance.recipe, stats.folder.provenance.measuring.value
        adaptive = measuring is not None and measuring.method == "adaptive"
        self._measured, self._subjects = stats.measured, subjects
        self._band = band = Band(*recipe.band)
        self._rates = rates = (
            SplitNormal.of(stats.p_hat, stats.low, stats.high)
            if adaptive or (measuring and measuring.graded)
            else fitted_rates(stats.successes.astype(np.int64), stats.rollouts.astype(np.int64))
        )
        # A prompt that was given up on has not left the band unless its estimate has.
        likely = (stats.place == GIVEN_UP) & band.holds(stats.p_hat)
        self._found = np.isin(stats.place, (KEPT, SPARE))
        self.grades = _graded(stats.p_hat, band, self._found | likely)
        self._earlier = _earlier_grades(stats, band)
        self._crossed = np.sign(self.grades - INSIDE) - np.sign(self._earlier - INSIDE)
        pairs = np.flatnonzero((self._earlier >= 0) & stats.measured)
        self.moved, equal = len(pairs) >= _LEAST_PAIRS, np.ones(len(pairs))
        self.odds = (
            odds_behind(rates.at(pairs), self._crossed[pairs], equal, band) if self.moved else ODDS_PER_STAGE
        )

        # By row: the chance of each grade, and then the next stage's gain.
        self._outcomes = np.eye(_GRADES, _GRADES + 1)[self.grades]
        if adaptive and (recipe.keep or recipe.budget or recipe.mix):
            # Such a build gives up on a prompt after a rollout or two, while it may well be in the band.
            cuts = [rates.below(rate) for rate in (0, *_cuts(band), 1)]
            self._outcomes[:, :_GRADES] = np.diff(cuts, axis=0).T
        self._outcomes[:, -1] = gain(rates, band, self.odds) * (stats.place != CONSTANT)
        unmoved = np.eye(_GRADES, _GRADES + 1)
        self._by_grade = _by_grade(self._earlier[pairs], self._outcomes[pairs], equal, unmoved, 1e-6)
        self._tilt: Floats = np.ones(_GRADES)
        if measuring and measuring.shares and not len(pairs):
            self._tilt = _tilt(measuring.shares, self._outcomes[stats.measured, :_GRADES], len(stats))

    def of(self, rows: Ints, size: int) -> tuple[Floats, float]:
        """For one subject's rows, which stand for `size` prompts."""
        earlier, weights, outcomes = self._earlier, self._subjects.weights, self._outcomes
        seen, unseen = rows[self._measured[rows]], rows[~self._measured[rows]]
        both, known = seen[earlier[seen] >= 0], unseen[earlier[unseen] >= 0]
        if self.moved:
            odds = odds_behind(
                self._rates.at(both), self._crossed[both], weights[both], self._band, self.odds
            )
            outcomes[seen, -1] = gain(self._rates.at(seen), self._band, odds)
        # A prompt that only the earlier build measured fares as the others of its grade there did.
        by_grade = _by_grade(earlier[both], outcomes[both], weights[both], self._by_grade, _PRIOR_PROMPTS)
        counts = np.bincount(earlier[known], weights[known], _GRADES) @ by_grade
        sample = seen if len(seen) else np.flatnonzero(self._measured & (self._subjects.of_row >= 0))
        usual, rest = np.average(outcomes[sample], 0, weights[sample]), size - weights[known].sum()
        unknown = np.append(usual[:_GRADES] * self._tilt, usual[-1])
        unknown[:_GRADES] /= max(unknown[:_GRADES].sum(), 1e-9)
        counts += usual * weights[seen].sum() + unknown * (rest - weights[seen].sum())
        counts[INSIDE] = max(counts[INSIDE], weights[seen[self._found[seen]]].sum())
        return counts[:_GRADES], float(np.clip(counts[INSIDE] + counts[-1], 0, size))


def _tilt(shares: PoolShares, measured: Floats, prompts: int) -> Floats:
    """How much commoner each grade is among the unmeasured prompts than among the `measured`.

    The likeliest were measured first. The others hold what is left of the pool's estimated shares.
    """
    side = np.sign(np.arange(_GRADES) - INSIDE) + 1
    seen = np.bincount(side, measured.sum(axis=0))
    left = prompts * np.array([shares.below.value, shares.inside.value, shares.above.value]) - seen
    return np.asarray((left.clip(0.5) / seen.clip(0.5))[side])


def _cuts(band: Band) -> tuple[float, float, float, float]:
    """The pass rates between the grades."""
    return scaled(band.low, 1 / ODDS_PER_STAGE), *band, scaled(band.high, ODDS_PER_STAGE)


def _graded(rates: Floats, band: Band, inside: Flags) -> Ints:
    """By `p_hat` and not by bucket: whether a prompt was never solved depends on how few rollouts it was given."""
    lowest, low, high, highest = _cuts(band)
    conditions = [np.isnan(rates), inside, rates < lowest, rates > highest, rates < (low + high) / 2]
    return np.select(conditions, [-1, INSIDE, FAR_BELOW, FAR_ABOVE, BELOW], ABOVE)


def _earlier_grades(stats: RowStatistics, band: Band) -> Ints:
    """Each row's grade in the build that this one was measured `--from`, against this build's band."""
    folder = stats.folder
    if folder.provenance.movement is None:
        return np.full(len(stats), -1)
    positions = {id: position for position, id in enumerate(folder.decisions.ids)}
    _, _, bucket, rates = folder.decisions.earlier[:, [positions[id] for id in stats.ids]]
    mixed = np.isin(bucket, (BUCKETS.index("prompts"), BUCKETS.index("reserve")))
    return _graded(rates, band, mixed & band.holds(rates))


def _by_grade(before: Ints, outcomes: Floats, weights: Floats, prior: Floats, borrowed: float) -> Floats:
    """The mean outcome for each earlier grade, counting `borrowed` more prompts a grade that fare as `prior` says."""
    sums = np.column_stack([np.bincount(before, weights * column, _GRADES) for column in outcomes.T])
    return np.asarray((sums + borrowed * prior) / (np.bincount(before, weights, _GRADES) + borrowed)[:, None])


def _largest(groups: Groups) -> dict[str, Ints]:
    """The rows of the largest subjects, and of the rest together: too few prompts say nothing about a subject."""
    sizes = groups.counts.sum(axis=1)
    order = np.argsort(-sizes, kind="stable")
    large = [at for at in order[:_MOST_SUBJECTS].tolist() if sizes[at] >= _SMALLEST_SUBJECT]
    if len(order) - len(large) == 1:
        large = order.tolist()
    rows: dict[str, Ints] = {groups.names[at]: np.flatnonzero(groups.of_row == at) for at in large}
    if rest := len(order) - len(large):
        rows[f"{rest:,} small subjects together"] = np.flatnonzero(~np.isin(groups.of_row, [-1, *large]))
    return rows


def _apportioned(total: int, sizes: list[int]) -> list[int]:
    """Whole numbers in proportion to `sizes` that add up to `total`."""
    ends = np.round(np.cumsum(sizes) / sum(sizes) * total).astype(np.int64)
    return list(np.diff(ends, prepend=0).tolist())
