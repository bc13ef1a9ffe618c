"""Measuring again after a server has spoiled some rollouts."""

from collections.abc import Callable
from typing import TypeVar

from passband.errors import RolloutsSpoiled
from passband.measurement.loop import Spent

T = TypeVar("T")
_MOST_SETBACKS = 8
"""Attempts in a row that may end with no rollout kept. A judgement."""


def until_sound(attempt: Callable[[Spent], T]) -> T:
    """Repeat `attempt`, which runs a `Loop` on a fresh schedule, until no rollouts turn out to be spoiled.

    The next loop discards those that were, and finds all others in the ledger. So it ends where a loop would
    that had met a healthy server.
    """
    spent, kept, setbacks = Spent(), 0, 0
    while True:
        try:
            return attempt(spent)
        except RolloutsSpoiled:
            before, kept = kept, spent.rollouts - spent.discarded
            setbacks = 0 if kept > before else setbacks + 1
            spent.reused = 0
            if setbacks == _MOST_SETBACKS:
                raise
