"""Settings for measuring pass rates."""

from typing import Literal, Self

from pydantic import Field, model_validator

from passband.recipe.base import Settings


class Measuring(Settings):
    """Which pass rates are kept, and how many rollouts are spent on finding them."""

    band: tuple[float, float] = (0.2, 0.8)
    """The lowest and the highest pass rate to keep."""
    rollouts: int | None = Field(None, ge=2, le=65_536)
    """Draw exactly this many rollouts per prompt. Default: as many as each prompt needs."""
    as_accurate_as: int = Field(16, ge=4, le=128)
    """Adaptive measuring misplaces no more prompts than this many fixed rollouts would."""
    keep: int | None = Field(None, gt=0)
    """Stop once this many prompts are kept. Default: the whole pool."""
    budget: int | None = Field(None, gt=0)
    """The most rollouts, or tokens, that the build may use, including stored ones."""
    budget_unit: Literal["rollouts", "tokens"] = "rollouts"
    """What the budget counts."""
    sample: int | None = Field(None, gt=0)
    """Measure this many random prompts to predict the full build's cost and yield. That build reuses the rollouts."""
    confirm: int | None = Field(None, gt=0, le=65_536)
    """Bring every unsolved prompt up to this many rollouts."""
    prior_column: str | None = None
    """A numeric column that hints at difficulty, such as another model's pass rate."""
    offline: bool = False
    """Call no policy. Write the requests to OUT/requests as batch files, and plan for few rounds of them."""
    seed: int = 0
    """Seeds the sampling, the order of measuring and the order of the set."""

    @model_validator(mode="after")
    def _check_measuring(self) -> Self:
        low, high = self.band
        if not 0 <= low <= high <= 1:
            raise ValueError(f"band needs 0 <= LO <= HI <= 1, such as 0.2 0.8, not {low:g} {high:g}.")
        size = self.rollouts or self.as_accurate_as
        counts = range(size + 1) if self.rollouts else range(1, size)
        if not any(low <= count / size <= high for count in counts):
            option = "--rollouts" if self.rollouts else "--as-accurate-as"
            raise ValueError(
                f"No mixed outcome of {size} rollouts lies in the band {low:g} to {high:g}, "
                f"so nothing would be kept. Widen the band or change {option}."
            )
        if self.budget and self.budget < size:
            raise ValueError(f"A budget of {self.budget} cannot measure one prompt. Give at least {size}.")
        return self
