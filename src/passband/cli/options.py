"""Turning a group of settings into flags."""

from typing import Any

from cyclopts import Parameter

from passband.recipe import Settings

FLAGS = Parameter(name="*")
"""Annotates a `Settings` parameter, so that each of its fields is a flag."""

SUITES = Parameter(consume_multiple=True)
"""Annotates `--eval`. Without it, all but the first file of `--eval evals/*.jsonl` would be trained on."""


def given(settings: Settings | None) -> dict[str, Any]:
    """The settings that the user typed, without the defaults."""
    return {name: getattr(settings, name) for name in settings.model_fields_set} if settings else {}
