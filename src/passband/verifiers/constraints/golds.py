"""Reading a row's rules from its gold."""

import ast
import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError, create_model

from passband.verifiers.constraints import ifeval, iftrain, tulu

RULES = ifeval.RULES | iftrain.RULES | tulu.RULES
_LONGEST_GOLD = 200_000
"""Characters. Far above any published row, and small enough to parse at once."""
_SHAPE = 'the gold is not of the form {"instruction_id_list": [...], "kwargs": [...]}'


class UnusableRules(ValueError):
    """Why a gold cannot be checked."""


class Constraint(NamedTuple):
    """A rule with a row's arguments."""

    name: str
    is_met: Callable[[str], bool]


@lru_cache(maxsize=4096)
def read_constraints(gold: str) -> tuple[Constraint, ...]:
    """Raises `UnusableRules`. An argument that is missing is an error, where IFEval would draw one at random."""
    if len(gold) > _LONGEST_GOLD:
        raise UnusableRules(f"the gold is over {_LONGEST_GOLD:,} characters")
    names, arguments = _listed(gold)
    if unknown := [name for name in names if name not in RULES]:
        raise UnusableRules(f"unknown rule: {', '.join(dict.fromkeys(unknown))[:300]}")
    return tuple(map(_constraint, names, arguments))


def _listed(value: Any) -> tuple[list[str], list[dict[str, Any]]]:
    """open-instruct wraps its rules in lists of one, and writes them as Python text."""
    while isinstance(value := _decoded(value), list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, dict):
        raise UnusableRules(_SHAPE)
    names: Any
    arguments: Any
    if "func_name" in value:
        names, arguments = [value["func_name"]], [value]
    else:
        names = value.get("instruction_id_list", value.get("instruction_id"))
        arguments = _decoded(value.get("kwargs"))
    if not (names and isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise UnusableRules(_SHAPE)
    arguments = arguments or [None] * len(names)
    if not isinstance(arguments, list) or len(arguments) != len(names):
        raise UnusableRules("`kwargs` does not hold one entry for each rule")
    arguments = [_decoded(each) or {} for each in arguments]
    if not all(isinstance(each, dict) for each in arguments):
        raise UnusableRules("an entry of `kwargs` is not an object")
    return names, arguments


def _decoded(value: Any) -> Any:
    for parse in (json.loads, ast.literal_eval) if isinstance(value, str) else ():
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return parse(value)
    return value


def _constraint(name: str, arguments: dict[str, Any]) -> Constraint:
    # A table gives every row the arguments of all rules, so those that this rule lacks are ignored.
    try:
        checked = _schema(name).model_validate({k: v for k, v in arguments.items() if v is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        raise UnusableRules(f"the rule {name} cannot use `{problem['loc'][0]}`: {problem['msg']}") from None
    return Constraint(name, partial(RULES[name], **dict(checked)))


@cache
def _schema(name: str) -> type[BaseModel]:
    _, *parameters = inspect.signature(RULES[name]).parameters.values()
    fields: dict[str, Any] = {parameter.name: (parameter.annotation, ...) for parameter in parameters}
    return create_model("Arguments", **fields)
