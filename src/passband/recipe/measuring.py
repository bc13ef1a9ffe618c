"""Settings for measuring pass rates."""

from pydantic import Field

from passband.recipe.base import Settings


class Measuring(Settings):
    """Which pass rates are kept, and how many rollouts are spent on finding them."""

    band: tuple[float, float] = (0.2, 0.8)
    """Pass rates to keep, ends included."""
    rollouts: int | None = Field(None, ge=2)
    """Exactly this many rollouts per prompt. Default: adaptive."""
    seed: int = 0
    """Seeds the sampling, the order of measuring and the order of the set."""
