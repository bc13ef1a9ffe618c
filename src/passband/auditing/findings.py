"""What a check yields: a sentence for each difference."""

from collections.abc import Iterator, Mapping
from typing import Any


class Unchecked(str):
    """Not a difference: something that cannot be checked here."""


def unequal(recorded: Mapping[str, Any], derived: Mapping[str, Any], where: str) -> Iterator[str]:
    for name, value in derived.items():
        if recorded.get(name) != value:
            yield f"{where}: {name} is {recorded.get(name)!r:.120}, but should be {value!r:.120}"
