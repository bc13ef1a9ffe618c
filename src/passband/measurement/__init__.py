"""The statistics of measuring: which rollouts to ask for, and what they show. No I/O and no clock."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from passband.measurement.order import seeded_order
from passband.measurement.planners.adaptive import AdaptivePlanner
from passband.measurement.planners.belief import Belief
from passband.measurement.planners.fixed import FixedPlanner
from passband.measurement.planners.keep import KeepPlanner
from passband.measurement.planners.prediction import hints_of, read_column
from passband.measurement.planners.steps import EarlierMeasurements, Imported, Planner, RolloutCounts
from passband.measurement.planners.stopping import most_rollouts
from passband.measurement.planners.subjects import subjects_of
from passband.measurement.schedule import REASONS, Placements, Schedule
from passband.recipe import Measuring
from passband.records.measuring import MeasuringRecord
from passband.statistics.silent_groups import silent_chance, silent_share
from passband.statistics.text_features import text_features
from passband.types import Prompt

__all__ = [
    "REASONS",
    "EarlierMeasurements",
    "Imported",
    "MeasuringRecord",
    "Placements",
    "Schedule",
    "make_schedule",
    "silent_chance",
    "silent_share",
    "subjects_of",
    "text_features",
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
) -> Schedule:
    """The schedule for measuring `prompts`. Passing their `ids` saves reading them.

    `floors` gives positions a least number of rollouts. `settled` gives positions exactly the
    rollouts that a finished build used for them. All that was `imported` for a measured prompt is used.
    """
    order = seeded_order(ids or (prompt.id for prompt in prompts), settings.seed)
    tally = RolloutCounts(len(order))
    if imported:
        sampled = np.arange(len(order)) < (settings.sample or len(order))
        tally.imported = Imported(*(values[order] * sampled for values in imported))
    column = read_column(prompts, settings.prior_column) if settings.prior_column and prompts else None
    planner: Planner
    if settings.rollouts or not _worth_learning(settings, len(order)):
        planner = FixedPlanner(tally, settings)
    else:
        belief = Belief(prompts, order, hints_of(earlier, column), tally, settings.as_accurate_as)
        planner = (KeepPlanner if _seeks(settings, len(order)) else AdaptivePlanner)(tally, settings, belief)
    return Schedule(planner, order, earlier=earlier, floors=floors, settled=settled)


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
