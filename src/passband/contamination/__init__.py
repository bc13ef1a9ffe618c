"""What "overlap" means: leaks of eval items, duplicates, and near-identical prompts in the training order."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from passband.contamination.duplicates import find_duplicates
    from passband.contamination.encoder import Encoder
    from passband.contamination.leaks import Leaks, copies_of, find_leaks
    from passband.contamination.order import training_order
    from passband.contamination.record import LeakRecord

# Names load on first use, so that reading a provenance file needs neither numpy nor scipy.
_HOMES = {
    "Encoder": "encoder",
    "LeakRecord": "record",
    "Leaks": "leaks",
    "copies_of": "leaks",
    "find_duplicates": "duplicates",
    "find_leaks": "leaks",
    "training_order": "order",
}
__all__ = ["Encoder", "LeakRecord", "Leaks", "copies_of", "find_duplicates", "find_leaks", "training_order"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
