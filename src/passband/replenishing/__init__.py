"""What a pool will run out of, a brief for its authors, and generated prompts to fill it."""

from typing import TYPE_CHECKING

from passband._support.lazy import lazily

if TYPE_CHECKING:
    from passband.replenishing.outcome import Replenished, replenish
    from passband.replenishing.settings import Replenishing

__all__ = ["Replenished", "Replenishing", "replenish"]
# The generator's and the scorer's processes import this package, and need none of these.
__getattr__ = lazily(__name__)
