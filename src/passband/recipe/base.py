"""What every group of settings has in common."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from passband.errors import PassbandError


class Settings(BaseModel):
    """A group of settings. A field's name is its TOML key, its Python keyword and, with dashes, its flag."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True, allow_inf_nan=False
    )

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Validate a user's values, and report every mistake in one message."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise PassbandError(cls.explain(error)) from None

    @classmethod
    def explain(cls, error: ValidationError, *, flags: bool = False) -> str:
        from difflib import get_close_matches

        lines = []
        for problem in error.errors():
            name = ".".join(map(str, problem["loc"]))
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                near = get_close_matches(name, list(cls.model_fields), n=1)
                message = "there is no such setting." + (f" Did you mean {near[0]}?" if near else "")
            elif problem["type"] not in ("value_error", "missing"):
                message += f", not {problem['input']!r}"
            if flags and name:
                name = f"--{str(problem['loc'][0]).replace('_', '-')}"
            lines.append(f"{name}: {message}" if name else message)
        return "\n".join(lines)
