"""The local review page."""

from passband.review.page.server import serving
from passband.review.page.sitting import Sitting

__all__ = ["Sitting", "serving"]
