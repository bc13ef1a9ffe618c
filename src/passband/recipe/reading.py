"""Settings for reading pools and suites."""

from passband.recipe.base import Settings


class Source(Settings):
    """One pool or suite, with the options that apply to it alone."""

    path: str


class Reading(Settings):
    """How pools and suites are read, where a source does not say."""
