"""The local review page."""

from passband.reviewing.page.server import serving
from passband.reviewing.page.state import PageState

__all__ = ["PageState", "serving"]
