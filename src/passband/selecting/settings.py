"""What to select by, and how much."""

import re
from fractions import Fraction
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from passband.curriculum.solved import Solved

Criterion = Literal["variance", "limr", "hardest", "random", "never-solved"]


class Selecting(Solved):
    """The settings of `select`."""

    by: Criterion
    """variance: how much the pass rate moved. limr: how closely it followed the run's mean. hardest: the lowest pass
    rate above 0. random: a control. never-solved: the prompts to review, most often tried first."""
    keep: str | None = Field(None, coerce_numbers_to_str=True)
    """How many of the best to keep, or a share of all the prompts, such as 10%. Default: all that have a score."""
    min_score: float | None = None
    """Keep only prompts with at least this score. LIMR's paper uses 0.6."""
    seed: int = Field(0, ge=0)
    """Seeds the `random` ranking."""
    epoch_steps: int | None = Field(None, ge=1)
    """For limr: the steps in an epoch. Default: found from the run's passes over the prompts."""
    epochs: int | None = Field(None, ge=1)
    """For limr: how many epochs to score. Default: as many as half the prompts reach."""

    @field_validator("keep")
    @classmethod
    def _count_or_share(cls, keep: str | None) -> str | None:
        if keep is None or re.fullmatch(r"[1-9]\d{0,17}", keep):
            return keep
        if re.fullmatch(r"\d{1,3}(\.\d{1,9})?%", keep) and 0 < Fraction(keep[:-1]) <= 100:
            return keep
        raise ValueError(f"give a number of prompts, such as 100, or a share, such as 10%, not {keep!r}")

    @model_validator(mode="after")
    def _epochs_are_for_limr(self) -> Self:
        if self.by != "limr" and (self.epochs or self.epoch_steps):
            raise ValueError("--epochs and --epoch-steps apply only to --by limr. Leave them out.")
        return self

    def size(self, prompts: int) -> int | None:
        """A share is rounded up."""
        if self.keep is None:
            return None
        return -(-prompts * Fraction(self.keep[:-1]) // 100) if self.keep.endswith("%") else int(self.keep)
