"""What every group of settings has in common."""

import json
import os
import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError

from passband._support.wording import did_you_mean
from passband.errors import PassbandError

Label = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
"""Text that may be given as a whole number. Any other number has lost its spelling: 3.10 arrives as 3.1."""

Location = Annotated[str, BeforeValidator(lambda at: os.fspath(at) if isinstance(at, os.PathLike) else at)]
"""Text that may be given as a path."""

T = TypeVar("T")
Several = Annotated[
    tuple[T, ...],
    BeforeValidator(
        lambda value: (
            (value,) if isinstance(value, str | dict | os.PathLike) else () if value is None else value
        )
    ),
]
"""A list, which may be given as its only item."""

# What TOML and Python make of \boxed, \frac, \times, \text, \theta, \right and \approx in double quotes.
_EATEN_LATEX = re.compile(r"[\x07\x08\x0c]|\t(imes|ext|heta)\b|\right")


def typed(value: Any) -> Any:
    """Keywords from a command line, with the types that JSON gives them. The word `false` would count as true."""
    if isinstance(value, dict):
        return {name: typed(each) for name, each in value.items()}
    try:
        return json.loads(value.lower() if value in ("True", "False") else value)
    except (TypeError, ValueError):
        return value


def no_such_setting(name: str, known: Iterable[str]) -> str:
    return f"there is no such setting.{did_you_mean(name, known)}"


class Settings(BaseModel):
    """A group of settings. A field's name is its TOML key, its Python keyword and, with dashes, its flag."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True, allow_inf_nan=False
    )

    @field_validator("*")
    @classmethod
    def _keeps_its_latex(cls, value: Any) -> Any:
        if isinstance(value, str) and (eaten := _EATEN_LATEX.search(value)):
            raise ValueError(
                f"{value[eaten.start() :][:12]!r} starts with a control character where LaTeX's backslash was meant. "
                "In TOML put the text in 'single quotes'; in Python, in a raw string."
            )
        return value

    @model_validator(mode="wrap")
    @classmethod
    def _suggests_the_nearest(cls, values: Any, validate: Callable[[Any], Self]) -> Self:
        """Each group answers for its own unknown keys, so that one in a pool's table is offered a pool's settings."""
        try:
            return validate(values)
        except ValidationError as error:
            problems = error.errors()
            unknown = [
                each for each in problems if each["type"] == "extra_forbidden" and len(each["loc"]) == 1
            ]
            if not unknown:
                raise
            names = [field.alias or name for name, field in cls.model_fields.items()]
            for problem in unknown:
                problem["msg"] = no_such_setting(str(problem["loc"][0]), names)
            reworded = [
                InitErrorDetails(
                    type=PydanticCustomError(p["type"], p["msg"]), loc=p["loc"], input=p["input"]
                )
                for p in problems
            ]
            raise ValidationError.from_exception_data(error.title, reworded) from None

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Validate a user's values, and report every mistake in one message."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise PassbandError(cls.explain(error)) from None

    @classmethod
    def explain(cls, error: ValidationError, *, flags: bool = False) -> str:
        lines = []
        for problem in error.errors():
            name = ".".join(map(str, problem["loc"]))
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] not in ("value_error", "missing", "extra_forbidden"):
                message += f", not {problem['input']!r}"
                if problem["type"] == "string_type" and not isinstance(problem["input"], list | dict | None):
                    message += ". Put it in quotes."
            if flags and name:
                name = f"--{str(problem['loc'][0]).replace('_', '-')}"
            lines.append(f"{name}: {message}" if name else message)
        return "\n".join(lines)
