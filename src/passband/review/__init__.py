"""Reviewing the prompts that a policy never or rarely solves."""

from typing import TYPE_CHECKING

from passband.lazy import lazily

if TYPE_CHECKING:
    from passband.review.desk import Desk
    from passband.review.estimates import Estimates, estimates_of

__all__ = ["Desk", "Estimates", "estimates_of"]
__getattr__ = lazily(__name__, {"desk": ["Desk"], "estimates": ["Estimates", "estimates_of"]})
