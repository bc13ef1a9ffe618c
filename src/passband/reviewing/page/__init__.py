"""The local review page."""

from passband.reviewing.page.server import serving
from passband.reviewing.page.sitting import Sitting

__all__ = ["Sitting", "serving"]
