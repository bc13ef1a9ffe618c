"""Reading the logs that trainers wrote."""

from typing import TYPE_CHECKING

from passband._support.lazy import lazily

if TYPE_CHECKING:
    from passband.curriculum.solved import ShapedRewards
    from passband.history.reading import History, read_history

__all__ = ["History", "ShapedRewards", "read_history"]
__getattr__ = lazily(__name__)
