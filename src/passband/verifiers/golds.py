"""A gold as text, and the alternatives that it may list."""

import json
import math
from collections.abc import Callable, Iterable
from typing import Any

from passband.types import Verdict
from passband.verifiers.base import looks_like_tests


def as_gold(value: Any) -> str:
    """A list of texts holds alternatives or tests, and any other list the parts of one answer.

    A mapping holds test cases, or nothing but a `target`.
    """
    if isinstance(value, str):
        return value
    if hasattr(value, "tolist"):
        return as_gold(value.tolist())
    if isinstance(value, list | tuple):
        parts = [as_gold(part) for part in value]
        if any(map(looks_like_tests, parts)):
            return "\n".join(parts)
        if len(parts) > 1 and all(isinstance(part, str) for part in value):
            return json.dumps(parts, ensure_ascii=False)
        return ", ".join(parts)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, dict):
        return (
            as_gold(value["target"]) if value.keys() == {"target"} else json.dumps(value, default=_from_numpy)
        )
    return str(value)


def _from_numpy(value: Any) -> Any:
    """verl reads its files with pandas, so a gold's numbers and lists may be NumPy's."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def alternatives(gold: str) -> tuple[str, ...]:
    """The items of a JSON array of strings, such as `["Prague", "Praha"]`. Any other gold is its only one."""
    if '"' in gold and gold.lstrip().startswith("["):
        try:
            items = json.loads(gold)
        except (ValueError, RecursionError):
            return (gold,)
        if all(isinstance(item, str) for item in items):
            return tuple(dict.fromkeys(item for item in items if item.strip())) or ("",)
    return (gold,)


def best_verdict(check: Callable[[str], Verdict], golds: Iterable[str]) -> Verdict:
    """The verdict against the first gold that is solved, or else against the first gold."""
    verdicts = map(check, golds)
    first = next(verdicts)
    return first or next(filter(None, verdicts), first)
