"""Settings for what "solved" means."""

import re
from typing import Annotated, Literal

from pydantic import Field, field_validator

from passband.recipe.base import Settings

BUILT_IN = (
    "math",
    "choice",
    "code",
    "exact",
    "constraints",
    "judge",
    "countdown",
    "knights",
    "math-verify",
    "none",
)

AnswerFormat = Literal["any", "boxed", "tags", "hashes"]


class Verifying(Settings):
    """What "solved" means."""

    verifier: str | None = None
    """`math`, `choice`, `code`, `exact`, `math-verify`, `module:function` or `file.py:function`.
    Default: what fits each row."""
    row_verifiers: tuple[str, ...] = ()
    """Functions of your own (`module:function`) that a pool's `verifier` column may name."""
    answer_format: AnswerFormat = "any"
    """Count only answers in `\\boxed{}` (boxed), `<answer>` tags (tags), or after `####` (hashes)."""
    thinking: bool = False
    """The policy always reasons first, so a response without `</think>` has no answer."""
    solved_at: float = 1.0
    """The score from which your own verifier's result counts as solved."""
    verifier_timeout: Annotated[float, Field(gt=0, le=3600)] = 10.0
    """Processor seconds for one run of a response's code, or seconds for one call of your verifier."""
    code_memory: Annotated[int, Field(ge=64, le=1_000_000)] = 1024
    """Megabytes for each process of a response's code."""

    @field_validator("verifier", "row_verifiers")
    @classmethod
    def _known(cls, value: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        for name in (value,) if isinstance(value, str) else value or ():
            if name not in BUILT_IN and not re.fullmatch(r".+:[^\W\d][\w.]*", name):
                raise ValueError(f"{name!r} is not one of {', '.join(BUILT_IN)}, or module:function")
        return value
