"""The text of passband/recipe/keywords.py, from the schemas. `python -m tests.settings_page` writes it."""

import json
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import passband
from passband.recipe.base import Label, Location, Settings, Several
from passband.verifiers.rewards import make_trl_reward

# Each inherits from the earlier ones that it contains.
FUNCTIONS = {
    "Inspect": passband.inspect,
    "Decontaminate": passband.decontaminate,
    "Verify": passband.verify,
    "Reward": make_trl_reward,
    "Build": passband.build,
    "Plan": passband.plan,
    "Review": passband.review,
    "Select": passband.select,
    "Replenish": passband.replenish,
    "Report": passband.report,
    "Curriculum": passband.Curriculum.__init__,
}
# `build` takes these objects out before it validates the rest.
OWN_OBJECTS = {
    ("Build", "verifier"): ["Verifier", "Callable[..., Any]"],
    ("Build", "environment"): ["Environment", "type[Any]"],
    ("Build", "tools"): ["Sequence[Callable[..., Any]]"],
    ("Build", "environment_factory"): ["Callable[[], Any]", "Mapping[str, Callable[[], Any]]"],
    ("Build", "reward_funcs"): ["Callable[..., Any]", "Sequence[Callable[..., Any]]"],
    ("Build", "encoder"): ["PathLike[str]", "Encoder"],
}
HEAD = '''"""Settings for type checkers. Do not edit: `python -m tests.settings_page` writes this file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from passband.contamination import Encoder
    from passband.environments import Environment
    from passband.recipe import Settings
    from passband.verifiers.base import Verifier
'''


def accepted(annotation, metadata=()):
    """The types that a caller may give for a field, which are wider than the type that it ends up with."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return accepted(arguments[0], [*arguments[1:], *metadata])
    if get_args(Several)[1] in metadata:
        return [*accepted(arguments[0]), *accepted(annotation), "None"]
    if get_args(Location)[1] in metadata:
        return ["str", "PathLike[str]"]
    if origin in (Union, UnionType):
        return [hint for each in arguments for hint in accepted(each, metadata)]
    if annotation is str and any(
        each == get_args(Label)[1] or getattr(each, "coerce_numbers_to_str", False) for each in metadata
    ):
        return ["str", "int"]
    if origin is Literal:
        return [f"Literal{json.dumps(arguments)}"]
    if origin in (tuple, list):
        return [
            f"Sequence[{union(hint for each in arguments if each is not ... for hint in accepted(each))}]"
        ]
    if origin is dict:
        return [f"Mapping[{', '.join(union(accepted(each)) for each in arguments)}]"]
    if annotation in (str, int, float, bool, Any, NoneType):
        return ["None" if annotation is NoneType else annotation.__name__]
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return ["Settings", "Mapping[str, Any]"]
    raise TypeError(f"Say in {__name__}.accepted what a caller may give for {annotation}.")


def union(hints):
    return " | ".join(sorted(dict.fromkeys(hints), key=lambda hint: hint == "None"))


def keywords_module():
    classes, written = [], {}
    for title, function in FUNCTIONS.items():
        own = {
            name: union(accepted(field.annotation, field.metadata) + OWN_OBJECTS.get((title, name), []))
            for name, field in function.schema.model_fields.items()
            if name not in function.__annotations__
        }
        whole, bases = dict(own), []
        for base, hints in reversed(written.items()):
            if hints.items() <= own.items():
                own = {name: hint for name, hint in own.items() if name not in hints}
                bases.append(base)
        written[f"{title}Keywords"] = whole
        lines = [f"class {title}Keywords({', '.join(bases or ['TypedDict'])}, total=False):"]
        classes.append("\n    ".join(lines + ([f"{name}: {hint}" for name, hint in own.items()] or ["pass"])))
    return "\n\n\n".join([HEAD.rstrip(), *classes]) + "\n"
