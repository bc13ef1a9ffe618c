"""Settings for the report of a training log."""

from pydantic import field_validator

from passband.curriculum.solved import Solved


class Reporting(Solved):
    """How a training log is read, and what its groups are held against."""

    band: tuple[float, float] | None = None
    """The band to hold groups against. Default: the curriculum's, then its build's, then 0.2 0.8."""

    @field_validator("band")
    @classmethod
    def _ordered(cls, band: tuple[float, float] | None) -> tuple[float, float] | None:
        if band and not 0 <= band[0] <= band[1] <= 1:
            raise ValueError("give two pass rates from 0 to 1, the lower first")
        return band
