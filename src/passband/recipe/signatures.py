"""Showing a function's settings to `help`, `inspect.signature` and notebooks."""

from collections.abc import Callable
from inspect import Parameter, cleandoc, signature
from typing import Any, TypeVar, get_args

from passband.recipe.base import Settings

F = TypeVar("F", bound=Callable[..., Any])


def takes(schema: type[Settings]) -> Callable[[F], F]:
    """Spell out the function's `**settings: Unpack[...]` as keywords, with `schema`'s defaults and meanings."""

    def spell_out(function: F) -> F:
        written = signature(function)
        *parameters, rest = written.parameters.values()
        hints, meanings = get_args(rest.annotation)[0].__annotations__, []
        for name, field in schema.model_fields.items():
            if name in hints:
                default, hint = field.get_default(call_default_factory=True), hints[name].__forward_arg__
                parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=hint))
                meanings.append(f"{name}: {' '.join((field.description or '').split())}")
        function.__doc__ = "\n".join([cleandoc(function.__doc__ or ""), "", *meanings]).strip()
        vars(function).update(__signature__=written.replace(parameters=parameters), schema=schema)
        return function

    return spell_out
