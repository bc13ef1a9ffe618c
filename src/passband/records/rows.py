"""A prompt as a row of an output file, and back."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from passband.types import Prompt

_ADDED = ("mean_tokens", "mean_reward", "reward_std", "counted", "domain", "max_tokens", "tools")
"""The fields that came with format 2. In a row of format 1, these names are the source's columns."""
OWN_FIELDS = (
    *("id", "prompt", "gold", "pool", "subject", "verifier", "reason", "detail", "match"),
    *("successes", "rollouts", "p_hat", "interval", "truncated", "no_answer", "confirmed"),
    *_ADDED,
)
# A source's column with one of these names gains a prefix. So does one that looks prefixed, to keep it reversible.
_PREFIX = "source_"
_clashes = lru_cache(1024)(re.compile(f"(?:{_PREFIX})*(?:{'|'.join(OWN_FIELDS)})").fullmatch)
_clashes_now = lru_cache(1024)(re.compile(f"(?:{_PREFIX})*(?:{'|'.join(_ADDED)})").fullmatch)
_OWN = frozenset(OWN_FIELDS)


def row_of(prompt: Prompt, **fields: Any) -> dict[str, Any]:
    """The prompt, then those of `fields` that have a value, then the source's other columns."""
    own = {"pool": prompt.source or None, "domain": prompt.domain or None, "subject": prompt.subject}
    fields = {
        **own,
        "verifier": prompt.verifier,
        "max_tokens": prompt.max_tokens,
        "tools": prompt.tools,
        **fields,
    }
    row: dict[str, Any] = {"id": prompt.id, "prompt": prompt.prompt, "gold": prompt.gold}
    for name, value in fields.items():
        if value is not None:
            row[name] = value
    for name, value in prompt.columns.items():
        if not _clashes(name):
            row[name] = value
        elif name not in ("subject", "verifier") or row.get(name) != value:
            row[_PREFIX + name] = value
    return row


def mean_reward(row: Mapping[str, Any]) -> float:
    """Of a measured row's rollouts. Early stopping biases it, so `p_hat` is the better estimate."""
    return float(row.get("mean_reward", row["successes"] / row["rollouts"]))


def total_reward(row: Mapping[str, Any]) -> float:
    """The successes, with any partial credit. 0 for a row that was not measured."""
    return float(row["mean_reward"] * row["rollouts"] if "mean_reward" in row else row.get("successes", 0))


def upgraded(row: dict[str, Any]) -> dict[str, Any]:
    """A row of format 1, as it would be written today."""
    return {_PREFIX + name if _clashes_now(name) else name: value for name, value in row.items()}


def prompt_of(row: Mapping[str, Any]) -> Prompt:
    columns = {
        name.removeprefix(_PREFIX) if _clashes(name) else name: value
        for name, value in row.items()
        if name not in _OWN
    }
    return Prompt(
        row["id"],
        row["prompt"],
        row["gold"],
        row.get("pool", ""),
        row.get("subject"),
        row.get("verifier"),
        columns,
        row.get("tools"),
        domain=row.get("domain") or row.get("pool", ""),
        max_tokens=row.get("max_tokens"),
    )
