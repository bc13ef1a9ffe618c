"""`select`: choosing prompts by what a training run or a build says about them."""

from typing import TYPE_CHECKING

from passband._support.lazy import lazily

if TYPE_CHECKING:
    from passband.selecting.ranking import Selection, select
    from passband.selecting.writing import checks_of

__all__ = ["Selection", "checks_of", "select"]
__getattr__ = lazily(__name__, {"ranking": ["Selection", "select"], "writing": ["checks_of"]})
