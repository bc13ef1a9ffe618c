"""Turning a group of settings into flags."""

from typing import Any

from cyclopts import Parameter

from passband.recipe import Settings

FLAGS = Parameter(name="*")
"""Annotates a `Settings` parameter, so that each of its fields is a flag."""

SWITCH = Parameter(negative=())
"""Annotates a flag that is off unless it is given, so that it gets no `--no-` twin."""


def given(settings: Settings | None) -> dict[str, Any]:
    """The settings that the user typed, without the defaults."""
    return {name: getattr(settings, name) for name in settings.model_fields_set} if settings else {}
