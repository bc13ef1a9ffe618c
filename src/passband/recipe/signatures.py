"""Showing a function's settings to `help`, `inspect.signature` and notebooks, and refusing other keywords."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, cleandoc, signature
from typing import Any, TypeVar, cast, get_args

from passband.errors import PassbandError
from passband.recipe.base import Settings, no_such_setting

F = TypeVar("F", bound=Callable[..., Any])


def _unpacked(keywords: Parameter) -> dict[str, Any]:
    """The names and types that `**keywords: Unpack[...]` stands for."""
    return dict(get_args(keywords.annotation)[0].__annotations__)


def checks_keywords(function: F, *aliases: str) -> F:
    """Refuse a keyword that the signature lacks, before the function does any work, and suggest the nearest."""
    known = list(aliases)
    for name, parameter in signature(function).parameters.items():
        known += _unpacked(parameter) if parameter.kind is Parameter.VAR_KEYWORD else [name]

    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        if unknown := [name for name in keywords if name not in known]:
            raise PassbandError("\n".join(f"{name}: {no_such_setting(name, known)}" for name in unknown))
        return function(*arguments, **keywords)

    return cast(F, checked)


def takes(schema: type[Settings]) -> Callable[[F], F]:
    """Spell out the function's `**settings: Unpack[...]` as keywords, with `schema`'s defaults and meanings."""

    def spell_out(function: F) -> F:
        written = signature(function)
        *parameters, rest = written.parameters.values()
        hints, meanings = _unpacked(rest), []
        for name, field in schema.model_fields.items():
            if name in hints:
                default, hint = field.get_default(call_default_factory=True), hints[name].__forward_arg__
                parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=hint))
                meanings.append(f"{name}: {' '.join((field.description or '').split())}")
        function.__doc__ = "\n".join([cleandoc(function.__doc__ or ""), "", *meanings]).strip()
        vars(function).update(__signature__=written.replace(parameters=parameters), schema=schema)
        return checks_keywords(function, *filter(None, (each.alias for each in schema.model_fields.values())))

    return spell_out
