"""What "overlap" means: leaks of eval items, duplicates, and near-identical prompts in the training order."""

from typing import TYPE_CHECKING

from passband.lazy import lazily

if TYPE_CHECKING:
    from passband.contamination.duplicates import Duplicates, find_duplicates
    from passband.contamination.encoder import Encoder
    from passband.contamination.leaks import Leaks, copies_of, find_leaks
    from passband.contamination.order import training_order
    from passband.contamination.record import LeakRecord
    from passband.contamination.workers import Mapper

__all__ = [
    "Duplicates",
    "Encoder",
    "LeakRecord",
    "Leaks",
    "Mapper",
    "copies_of",
    "find_duplicates",
    "find_leaks",
    "training_order",
]
__getattr__ = lazily(
    __name__,
    {
        "duplicates": ["Duplicates", "find_duplicates"],
        "encoder": ["Encoder"],
        "leaks": ["Leaks", "copies_of", "find_leaks"],
        "order": ["training_order"],
        "record": ["LeakRecord"],
        "workers": ["Mapper"],
    },
)
