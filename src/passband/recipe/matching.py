"""Settings for decontamination, duplicates and training order."""

from passband.recipe.base import Settings


class Matching(Settings):
    """What counts as overlap."""
