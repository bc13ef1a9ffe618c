"""Each subject's supply of in-band prompts: now, and after one more stage of training."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from passband.errors import PassbandError
from passband.replenishing.settings import Replenishing
from passband.reporting.census import KEPT, SPARE, Census, Groups, Ints
from passband.reporting.meaning import HEALTHY_SHARE
from passband.types import BUCKETS, Band

Floats = NDArray[np.float64]

ODDS = 3
"""With no earlier build to go by, a stage of training is taken to multiply the odds of solving each prompt by this."""
LEAST_YIELD = 0.25
FAR_BELOW, BELOW, INSIDE, ABOVE, FAR_ABOVE = range(5)

_GRADES = 5
_MOST_SUBJECTS = 30
_LEAST_PROMPTS = 10
_LEAST_PAIRS = 20
_BORROWED = 10
_Z_95 = 1.645


@dataclass(frozen=True)
class Supply:
    """One subject's prompts."""

    subject: str
    prompts: int
    measured: int
    in_band: int
    """Those that were not measured count at their expected share."""
    just_above: int
    """Just above the policy's reach: below the band by less than a factor of `ODDS` in odds."""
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
    """Whether the forecast repeats the movement since an earlier build, or assumes that the odds grow."""
    rows: dict[str, Ints]
    """Each subject's measured rows in the census."""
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


def outlook_of(census: Census, settings: Replenishing) -> Outlook:
    """The target is shared among subjects by their size, so that the set would have the pool's own mix."""
    record = census.folder.provenance
    if not census.measured.any():
        raise PassbandError(
            f"{census.folder.path} has no measured prompts. removed.jsonl says why each was set aside."
        )
    band = Band(*record.recipe.band)
    grades = _graded(census.p_hat, band, np.isin(census.place, (KEPT, SPARE)))
    earlier = _earlier_grades(census, band)
    paired = (earlier >= 0) & census.measured
    moved = np.count_nonzero(paired) >= _LEAST_PAIRS
    overall = _transitions(earlier[paired], grades[paired], None, np.eye(_GRADES), 1e-6)
    gain = _gain(census, band)
    total = settings.target or record.recipe.keep or HEALTHY_SHARE * len(census)
    subjects = census.by_subject()
    groups, weights = _largest(subjects), subjects.weights
    sizes = [round(weights[rows].sum()) for rows in groups.values()]
    supplies = []
    for (name, rows), size, target in zip(
        groups.items(), sizes, _apportioned(math.ceil(total), sizes), strict=True
    ):
        seen, unseen = rows[census.measured[rows]], rows[~census.measured[rows]]
        sample = seen if len(seen) else np.flatnonzero(census.measured & (subjects.of_row >= 0))
        shares = np.bincount(grades[sample], weights[sample], _GRADES) / weights[sample].sum()
        both = rows[paired[rows]]
        moves = _transitions(earlier[both], grades[both], weights[both], overall, _BORROWED)
        known = unseen[earlier[unseen] >= 0]
        others = size - weights[known].sum()
        now = shares * others + np.bincount(earlier[known], weights[known], _GRADES) @ moves
        gained = np.average(gain[sample], weights=weights[sample]) * others
        later = (now @ moves)[INSIDE] if moved else now[INSIDE] + gained
        in_band, forecast = round(now[INSIDE]), round(float(np.clip(later, 0, size)))
        expected = settings.author_yield or max(round(now[INSIDE] / size, 2), LEAST_YIELD)
        write = math.ceil(max(target - min(in_band, forecast), 0) / expected)
        too_hard = now[:INSIDE].sum() > now[ABOVE:].sum() and forecast >= in_band
        counts = size, round(weights[seen].sum()), in_band, round(now[BELOW]), forecast, target, write
        supplies.append(Supply(name, *counts, expected, "easier" if too_hard else "harder"))
    supplies.sort(key=lambda supply: (-supply.short, -supply.prompts, supply.subject))
    measured = {name: rows[census.measured[rows]] for name, rows in groups.items()}
    return Outlook(
        supplies, "movement" if moved else "assumed", measured, grades, subjects.clustered * subjects.sampled
    )


def _scaled(rate: float, odds: float) -> float:
    """The pass rate whose odds are so many times those of `rate`."""
    return odds * rate / (odds * rate + 1 - rate)


def _graded(rates: Floats, band: Band, inside: NDArray[np.bool_]) -> Ints:
    """By `p_hat` and not by bucket: whether a prompt was never solved depends on how few rollouts it was given."""
    far_below, far_above = rates < _scaled(band.low, 1 / ODDS), rates > _scaled(band.high, ODDS)
    cases = [np.isnan(rates), inside, far_below, far_above, rates < (band.low + band.high) / 2]
    return np.select(cases, [-1, INSIDE, FAR_BELOW, FAR_ABOVE, BELOW], ABOVE)


def _earlier_grades(census: Census, band: Band) -> Ints:
    """Each row's grade in the build that this one was measured `--from`, against this build's band."""
    folder = census.folder
    if folder.provenance.movement is None:
        return np.full(len(census), -1)
    positions = {id: position for position, id in enumerate(folder.decisions.ids)}
    _, _, bucket, rates = folder.decisions.earlier[:, [positions[id] for id in census.ids]]
    mixed = np.isin(bucket, (BUCKETS.index("prompts"), BUCKETS.index("reserve")))
    return _graded(rates, band, mixed & band.holds(rates))


def _transitions(before: Ints, after: Ints, weights: Floats | None, prior: Floats, borrowed: float) -> Floats:
    """P(grade after | grade before): the observed counts, plus `borrowed` prompts a grade that move as `prior` says.

    Applying it once more assumes that the next stage is like the last. Moves that are only sampling noise go both
    ways equally, so they forecast no change.
    """
    observed = np.bincount(before * _GRADES + after, weights, _GRADES**2).reshape(_GRADES, _GRADES)
    counts = observed + borrowed * prior
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _gain(census: Census, band: Band) -> Floats:
    """For each prompt, P(in band once its odds are `ODDS` times larger) - P(in band now).

    Its pass rate is taken as half a normal on each side of `p_hat`, on the scale asin(sqrt(p)), fitted to its interval.
    """
    from scipy.special import ndtr

    centre, low, high = (np.arcsin(np.sqrt(rates)) for rates in (census.p_hat, census.low, census.high))

    def below(rate: float) -> Floats:
        if rate in (0, 1):
            return np.full(len(census), rate)
        distance = math.asin(math.sqrt(rate)) - centre
        reach = np.maximum(np.where(distance > 0, high - centre, centre - low), 1e-9)
        return np.asarray(ndtr(_Z_95 * distance / reach))

    first, last = (_scaled(rate, 1 / ODDS) for rate in band)
    return below(last) - below(first) - (below(band.high) - below(band.low))


def _largest(groups: Groups) -> dict[str, Ints]:
    """The rows of the largest subjects, and of the rest together: too few prompts say nothing about a subject."""
    sizes = groups.counts.sum(axis=1)
    order = np.argsort(-sizes, kind="stable")
    large = [at for at in order[:_MOST_SUBJECTS].tolist() if sizes[at] >= _LEAST_PROMPTS]
    if len(order) - len(large) == 1:
        large = order.tolist()
    rows = {groups.names[at]: np.flatnonzero(groups.of_row == at) for at in large}
    if rest := len(order) - len(large):
        rows[f"{rest:,} small subjects together"] = np.flatnonzero(~np.isin(groups.of_row, [-1, *large]))
    return rows


def _apportioned(total: int, sizes: list[int]) -> list[int]:
    """Whole numbers in proportion to `sizes` that add up to `total`."""
    ends = np.round(np.cumsum(sizes) / sum(sizes) * total).astype(np.int64)
    return list(np.diff(ends, prepend=0).tolist())
