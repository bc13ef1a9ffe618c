"""What a generated row holds beside its prompt and its gold."""

import json
from typing import Any

EXTRA = "reasoning-gym"
SCORER = "passband.replenishing.scorer:score"
"""The row's verifier."""
COLUMN = "reasoning_gym"
"""JSON text with what the scorer needs. As text, it survives every format and trainer unchanged."""
VERSION = 1
"""Of that column."""

# Some scorers compare tuples, which JSON would turn into lists.
_TUPLE = "__tuple__"


def encoded(facts: dict[str, Any]) -> str:
    return json.dumps(_tagged(facts), default=str)


def decoded(text: str) -> Any:
    return json.loads(text, object_hook=lambda pairs: tuple(pairs[_TUPLE]) if _TUPLE in pairs else pairs)


def _tagged(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tagged(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        items = [_tagged(each) for each in value]
        return items if isinstance(value, list) else {_TUPLE: items}
    return value
