"""The requests that batch jobs failed."""

from collections.abc import Iterable
from typing import NamedTuple

from passband.records.ledger import Ledger

ONE_CHOICE = "the job ignored `n`, and gave one choice"


class StoredFailure(NamedTuple):
    """A batch job gave no rollouts for these samples of a prompt."""

    key: bytes
    start: int
    stop: int
    why: str
    answered: bool
    """Whether the first of them has been stored since."""


def add_failure(ledger: Ledger, prompt: int, start: int, stop: int, source: str, why: str) -> None:
    """Each `source` counts once."""
    ledger.query("INSERT OR IGNORE INTO failures VALUES (?, ?, ?, ?, ?)", (prompt, start, source, stop, why))


def stored_failures(ledger: Ledger) -> list[StoredFailure]:
    query = """
        SELECT key, start, stop, why, EXISTS (SELECT 1 FROM rollouts WHERE prompt = id AND sample = start)
        FROM failures JOIN prompts ON id = prompt ORDER BY source"""
    return list(map(StoredFailure._make, ledger.query(query)))


def count_answered(ledger: Ledger, keys: Iterable[bytes]) -> int:
    """How many of these prompts have a rollout."""
    query = "SELECT 1 FROM rollouts JOIN prompts ON id = prompt WHERE key = ? LIMIT 1"
    return sum(len(ledger.query(query, (key,))) for key in keys)
