"""Reading the logs that trainers wrote."""

from typing import TYPE_CHECKING

from passband._support.lazy import lazily

if TYPE_CHECKING:
    from passband.history.reading import LoggedRun, read_history
    from passband.history.solved import ShapedRewards

__all__ = ["LoggedRun", "ShapedRewards", "read_history"]
__getattr__ = lazily(__name__, {"reading": ["LoggedRun", "read_history"], "solved": ["ShapedRewards"]})
