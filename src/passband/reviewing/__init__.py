"""Reviewing the prompts that a policy never or rarely solves."""

from typing import TYPE_CHECKING

from passband._support.lazy import lazily

if TYPE_CHECKING:
    from passband.reviewing.desk import Desk
    from passband.reviewing.listing import review

__all__ = ["Desk", "review"]
__getattr__ = lazily(__name__)
