"""The statistics of measuring: which rollouts to ask for, and what they show. No I/O and no clock."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from passband.difficulty.features import text_features
from passband.difficulty.fixed import Fixed
from passband.difficulty.order import seeded_order
from passband.difficulty.record import MeasuringRecord
from passband.difficulty.schedule import REASONS, Placements, Progress, Schedule
from passband.difficulty.silent import silent_chance, silent_share
from passband.difficulty.steps import Earlier, Tally
from passband.difficulty.subjects import subjects_of
from passband.recipe import Measuring
from passband.types import Prompt

__all__ = [
    "REASONS",
    "Earlier",
    "MeasuringRecord",
    "Placements",
    "Progress",
    "Schedule",
    "make_schedule",
    "silent_chance",
    "silent_share",
    "subjects_of",
    "text_features",
]

_NONE: Mapping[int, int] = MappingProxyType({})


def make_schedule(
    prompts: Sequence[Prompt],
    settings: Measuring,
    *,
    earlier: Earlier | None = None,
    floors: Mapping[int, int] = _NONE,
    settled: Mapping[int, int] = _NONE,
    replay: bytes | None = None,
) -> Schedule:
    """The schedule for measuring `prompts`.

    `floors` gives positions a least number of rollouts. `settled` gives positions exactly the
    rollouts that a finished build used for them. `replay` is an earlier result's `state`, whose
    priors are then used in place of fitting them again.
    """
    order = seeded_order((prompt.id for prompt in prompts), settings.seed)
    planner = Fixed(Tally(len(order)), settings)
    return Schedule(planner, order, earlier=earlier, floors=floors, settled=settled, state=bytes)
