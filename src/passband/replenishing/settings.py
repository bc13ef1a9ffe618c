"""How many in-band prompts are wanted, and where they may come from."""

import math
from typing import Self

from pydantic import Field, model_validator

from passband.recipe.base import Location, Settings, Several

MOST_DRAWN = 100_000


class Replenishing(Settings):
    """What `replenish` aims for."""

    keep: int | None = Field(None, gt=0, le=10**9)
    """In-band prompts wanted in all. Default: the build's own --keep, else 30% of its prompts."""
    steps: int | None = Field(None, gt=0, le=10**9)
    """Training steps to supply, in place of --keep."""
    batch_size: int | None = Field(None, gt=0, le=10**6)
    """Prompts per step. Default: that of `passband plan`."""
    passes: float | None = Field(None, ge=0.01)
    """Passes over the set in those steps. Default: one."""
    author_yield: float | None = Field(None, ge=0.001, le=1)
    """The share of new problems expected to land in the band. Default: the subject's share so far, at least 0.25."""
    generator: Several[str] = ()
    """A reasoning-gym generator, such as chain_sum, to draw fresh prompts from. Repeat for several."""
    count: int | None = Field(None, gt=0, le=MOST_DRAWN)
    """Prompts to draw from each generator. Default: as many as should make up the shortfall between them."""
    endpoint: Several[str] = ()
    """Where the build's policy is served now, for the search. Default: the build's own."""
    out: Location | None = None
    """The folder for the brief and the batches. Default: replenish/ in the build folder."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.steps and self.keep:
            raise ValueError("Give --keep or a training budget, not both.")
        if (self.batch_size or self.passes) and not self.steps:
            raise ValueError("--batch-size and --passes belong to a training budget. Give --steps too.")
        if (self.count or self.endpoint) and not self.generator:
            raise ValueError(
                "--count and --endpoint are for drawing prompts. Name a --generator, such as chain_sum."
            )
        return self

    @property
    def target(self) -> int | None:
        if not self.steps:
            return self.keep
        from passband.planning import plan

        run = plan(prompts=1, **self.model_dump(include={"steps", "batch_size"}, exclude_none=True))
        # A set of n prompts takes 1 / n of the passes that a single prompt would.
        return math.ceil(run.passes / (self.passes or 1))
