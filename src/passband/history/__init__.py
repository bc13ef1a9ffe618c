"""What a training run's log says about each prompt, and choosing prompts by it."""

from typing import TYPE_CHECKING

from passband.lazy import lazily

if TYPE_CHECKING:
    from passband.history.reading import History, read_history
    from passband.history.selecting import Selection, select
    from passband.history.sets import checks_of
    from passband.history.solved import ShapedRewards

__all__ = ["History", "Selection", "ShapedRewards", "checks_of", "read_history", "select"]
__getattr__ = lazily(
    __name__,
    {
        "reading": ["History", "read_history"],
        "selecting": ["Selection", "select"],
        "sets": ["checks_of"],
        "solved": ["ShapedRewards"],
    },
)
