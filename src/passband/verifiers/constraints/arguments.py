"""The kinds of argument that rules take. A rule's annotations are checked against a row before it is used."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from passband.verifiers.constraints.units import LANGUAGES

Rule: TypeAlias = Callable[..., bool]
"""Whether a text meets the rule. Its parameters after the text have the names that published rows use."""


def _only_item(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _known_language(code: str) -> str:
    if (language := code.lower().partition("-")[0]) not in LANGUAGES:
        raise ValueError(f"the language {code!r} cannot be recognised")
    return language


Count = Annotated[int, Field(ge=0)]
Position = Annotated[int, Field(ge=1)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_only_item)]
"""Some published rows hold a word as a list of one."""
Texts = Annotated[list[Text], Field(min_length=1)]
Language = Annotated[str, AfterValidator(_known_language)]
Relation = Literal["less than", "at least", "at most", "around"]


def holds(count: int, relation: Relation, limit: int, margin: int = 0) -> bool:
    """`margin` is how far from the limit "around" reaches."""
    if relation == "around":
        return abs(count - limit) <= margin
    return {"less than": count < limit, "at least": count >= limit, "at most": count <= limit}[relation]
