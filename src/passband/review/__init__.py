"""Reviewing the prompts that a policy never or rarely solves."""

from typing import TYPE_CHECKING

from passband.lazy import lazily

if TYPE_CHECKING:
    from passband.estimating import Estimates, estimates_of
    from passband.review.desk import Desk

__all__ = ["Desk", "Estimates", "estimates_of"]
__getattr__ = lazily(__name__, {"desk": ["Desk"], "estimates": ["Estimates", "estimates_of"]})
