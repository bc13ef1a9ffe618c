"""Settings for planning a training run."""

from typing import Self

from pydantic import Field, model_validator

from passband.recipe.base import Settings

_MOST = 10**15


class Training(Settings):
    """A training run. Give at most one of passes, steps and generations; the default is one pass."""

    prompts: int | None = Field(None, gt=0, le=_MOST)
    """Prompts in the set. Default: the build's; without a build, enough for one pass."""
    batch_size: int = Field(64, gt=0, le=_MOST)
    """Prompts per step."""
    group_size: int = Field(8, ge=2, le=65_536)
    """Rollouts per prompt."""
    passes: float | None = Field(None, gt=0, le=_MOST)
    """Passes over the set."""
    steps: int | None = Field(None, gt=0, le=_MOST)
    """Steps in all."""
    generations: int | None = Field(None, gt=0, le=_MOST)
    """Rollouts in all."""
    pass_rate: float | None = Field(None, ge=0, le=1)
    """Every prompt's pass rate, for the silent share. Default: the build's measurements."""
    max_tokens: tuple[int, ...] = ()
    """A shorter limit to try on the stored lengths. Repeat for several. Default: a few that would cut."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = [f"--{name}" for name in ("passes", "steps", "generations") if getattr(self, name)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each set the length of the run. Give only one.")
        if self.generations and self.generations < self.batch_size * self.group_size:
            raise ValueError(
                f"One step takes {self.batch_size * self.group_size:,} generations, more than {self.generations:,}. "
                "Raise --generations, or lower --batch-size or --group-size."
            )
        if any(not 0 < limit <= _MOST for limit in self.max_tokens):
            raise ValueError("--max-tokens must be a positive number of tokens.")
        return self

    @property
    def groups(self) -> int:
        """The groups in all that `steps` or `generations` allow; 0 if neither is given."""
        steps = self.steps or (self.generations or 0) // (self.batch_size * self.group_size)
        return steps * self.batch_size
