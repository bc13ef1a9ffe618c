"""What "overlap" means: leaks of eval items, duplicates, and families of near-identical prompts."""

from typing import TYPE_CHECKING

from passband._support.lazy import lazily

if TYPE_CHECKING:
    from passband.contamination.duplicates import Duplicates, find_duplicates
    from passband.contamination.encoder import Encoder
    from passband.contamination.leaks import Leaks, copies_of, find_leaks
    from passband.contamination.record import LeakRecord

__all__ = [
    "Duplicates",
    "Encoder",
    "LeakRecord",
    "Leaks",
    "copies_of",
    "find_duplicates",
    "find_leaks",
]
__getattr__ = lazily(__name__)
