"""`select`: choosing prompts by what a training run or a build says about them."""

from typing import TYPE_CHECKING

from passband._support.lazy import lazily

if TYPE_CHECKING:
    from passband.selecting.checks import checks_of
    from passband.selecting.ranking import select
    from passband.selecting.selection import Selection

__all__ = ["Selection", "checks_of", "select"]
__getattr__ = lazily(__name__)
