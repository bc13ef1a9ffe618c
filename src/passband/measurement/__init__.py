"""The statistics of measuring: which rollouts to ask for, and what they show. No I/O and no clock."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from passband._support.arrays import Floats, Ints
from passband.measurement.order import by_domain, seeded_order
from passband.measurement.planners.adaptive import AdaptivePlanner
from passband.measurement.planners.belief import Belief
from passband.measurement.planners.fixed import FixedPlanner
from passband.measurement.planners.keep import KeepPlanner
from passband.measurement.planners.mix import MixPlanner, sample_of
from passband.measurement.planners.prediction import hints_of, read_column
from passband.measurement.planners.rounds import FixedRoundsPlanner, RoundsPlanner
from passband.measurement.planners.steps import EarlierMeasurements, Imported, Planner, RolloutCounts
from passband.measurement.planners.stopping import most_rollouts
from passband.measurement.planners.subjects import subjects_of
from passband.measurement.schedule import REASONS, Placements, Schedule
from passband.pools import Pool
from passband.recipe import Measuring
from passband.types import Prompt

__all__ = [
    "REASONS",
    "EarlierMeasurements",
    "Imported",
    "Placements",
    "Schedule",
    "make_schedule",
    "subjects_of",
]

_NONE: Mapping[int, int] = MappingProxyType({})
_SMALLEST_POOL_FOR_A_PRIOR = 50
"""Prompts. A round number, set by judgement: with fewer, the fitted prior is mostly its penalty."""
_NARROWEST_ADAPTIVE_BAND = 0.25
"""A band's width. Set by judgement: it is about the spread of a pass rate measured on 16 rollouts."""


def make_schedule(
    prompts: Sequence[Prompt],
    settings: Measuring,
    *,
    ids: Sequence[str] | None = None,
    earlier: EarlierMeasurements | None = None,
    floors: Mapping[int, int] = _NONE,
    settled: Mapping[int, int] = _NONE,
    imported: Imported | None = None,
    mix: Mapping[str, float] | None = None,
) -> Schedule:
    """The schedule for measuring `prompts`. Passing their `ids` saves reading them.

    `floors` gives positions a least number of rollouts. `settled` gives positions exactly the
    rollouts that a finished build used for them. All that was `imported` for a measured prompt is used.
    """
    order = seeded_order(ids or (prompt.id for prompt in prompts), settings.seed)
    column = read_column(prompts, settings.prior_column) if settings.prior_column and prompts else None
    hints, tally = hints_of(earlier, column), RolloutCounts(len(order))
    sampled = np.arange(len(order)) < (settings.sample or len(order))
    if mix := mix if prompts else None:
        order, sizes = by_domain(order, [prompt.domain for prompt in prompts])
        if sample := settings.sample:
            sampled = np.concatenate(
                [np.arange(n) < sample_of(mix, sample, name) for name, n in sizes.items()]
            )
    if imported:
        tally.imported = Imported(*(values[order] * sampled for values in imported))

    def for_domain(span: slice, part: RolloutCounts, own: Measuring) -> Planner:
        at = order[span]
        members = prompts.view(at.tolist()) if isinstance(prompts, Pool) else [prompts[i] for i in at]
        known = {source: [values[at] for values in columns] for source, columns in hints.items()}
        return _planner(members, np.arange(len(at)), known, part, own, seeks=not own.sample)

    # Seeds depend on the most rollouts that a prompt may get, so a mix takes that from the pool as a whole.
    planner = _planner(prompts, order, hints, tally, settings, seeks=_seeks(settings, len(order)))
    if mix:
        planner = MixPlanner(tally, settings, mix, sizes, for_domain, planner.most)
    return Schedule(planner, order, floors=floors, settled=settled)


def _planner(
    prompts: Sequence[Prompt], order: Ints, hints: dict[str, list[Floats]], tally: RolloutCounts,
    settings: Measuring, *, seeks: bool,
) -> Planner:  # fmt: skip
    if settings.rollouts or not _worth_learning(settings, len(order)):
        return (FixedRoundsPlanner if settings.offline else FixedPlanner)(tally, settings)
    belief = Belief(prompts, order, hints, tally, settings.as_accurate_as)
    whole = RoundsPlanner if settings.offline else AdaptivePlanner
    return (KeepPlanner if seeks else whole)(tally, settings, belief)


def _worth_learning(settings: Measuring, prompts: int) -> bool:
    """Otherwise the curtailed rule is used, whose verdicts are exactly those of the fixed number.

    A small pool cannot teach a prior. For a narrow band the fewest misplacements come from keeping
    nothing. And where any mixed outcome is kept, stopping at the first one is all there is to gain.
    """
    (low, high), step = settings.band, 1 / settings.as_accurate_as
    wide, keeps_any_mixed = round(high - low, 9) >= _NARROWEST_ADAPTIVE_BAND, low <= step and high >= 1 - step
    return prompts >= _SMALLEST_POOL_FOR_A_PRIOR and wide and not keeps_any_mixed


def _seeks(settings: Measuring, prompts: int) -> bool:
    """Whether the build may have to stop short of the whole pool."""
    ample = settings.budget is None or (
        settings.budget_unit == "rollouts"
        and settings.budget >= prompts * most_rollouts(settings.as_accurate_as)
    )
    return not settings.sample and ((settings.keep or prompts) < prompts or not ample)
