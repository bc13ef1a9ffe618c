"""Settings for what "solved" means."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from passband.recipe.base import Settings
from passband.recipe.policy import base_url, variable_name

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
    "environment",
)

AnswerFormat = Literal["any", "boxed", "tags", "hashes"]


def check_verifier(name: str) -> None:
    if name not in BUILT_IN and not re.fullmatch(r".+:[^\W\d][\w.]*", name):
        raise ValueError(f"{name!r} is not one of {', '.join(BUILT_IN)}, or module:function")


class Verifying(Settings):
    """What "solved" means."""

    verifier: str | None = None
    """`math`, `choice`, `code`, `exact`, `constraints`, `judge`, `math-verify`, `module:function` or
    `file.py:function`. Default: what fits each row."""
    row_verifiers: tuple[str, ...] = ()
    """Functions of your own (`module:function`) that a pool's `verifier` column may name."""
    answer_format: AnswerFormat = "any"
    """Count only answers in `\\boxed{}` (boxed), `<answer>` tags (tags), or after `####` (hashes)."""
    thinking: bool = False
    """The policy always reasons first, so a response without `</think>` has no answer. A build detects this by
    itself."""
    solved_at: Annotated[float | None, Field(allow_inf_nan=False)] = None
    """Count a reward of at least this as 1, and any other as 0. Default: rewards from 0 to 1 are used as they are."""
    verifier_timeout: Annotated[float, Field(gt=0, le=3600)] = 10.0
    """Processor seconds for one run of a response's code, or seconds for one call of your verifier."""
    code_memory: Annotated[int, Field(ge=64, le=1_000_000)] = 1024
    """The memory limit, in megabytes, for each process of a response's code."""
    verifier_concurrency: Annotated[int, Field(ge=1, le=4096)] = 64
    """The most calls at once to the judge, and to `async` verifiers."""
    judge_model: str | None = None
    """The model that the `judge` verifier asks."""
    judge_endpoint: str | None = None
    """Its OpenAI-compatible server, such as http://localhost:8001/v1."""
    judge_api_key_env: str | None = None
    """The environment variable that holds that server's key. Default: no key is sent."""

    @field_validator("judge_endpoint")
    @classmethod
    def _judges_url(cls, url: str | None) -> str | None:
        return url and base_url(url, "the variable that --judge-api-key-env names")

    @field_validator("judge_api_key_env")
    @classmethod
    def _judges_variable(cls, name: str | None) -> str | None:
        return name and variable_name(name)

    @model_validator(mode="after")
    def _judge_is_named(self) -> Self:
        named = (self.judge_model, self.judge_endpoint)
        if (self.verifier == "judge" or self.judge_api_key_env or any(named)) and not all(named):
            raise ValueError("The judge needs both --judge-model and --judge-endpoint.")
        return self

    @field_validator("verifier", "row_verifiers")
    @classmethod
    def _known(cls, value: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        for name in (value,) if isinstance(value, str) else value or ():
            check_verifier(name)
        return value

    def for_judging(self) -> Self:
        """The settings that a `Judge` works by."""
        return self
