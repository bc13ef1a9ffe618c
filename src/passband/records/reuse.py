"""Rollouts that were drawn under another token limit. The ledger stores their text once."""

from collections import Counter
from typing import Literal, NamedTuple, TypeAlias

from passband.records.decisions import Decisions, by_position
from passband.records.ledger import Ledger
from passband.records.provenance import Reuse

How: TypeAlias = Literal["whole", "cut", "continued"]

_NOT_DRAWN = 0
"""The run of a rollout that was only taken over."""
_UNFINISHED = """
    reused u WHERE prompt = ?1 AND how = 'continued'
    AND NOT EXISTS (SELECT 1 FROM rollouts r WHERE r.prompt = ?1 AND r.sample = u.sample)"""


class Earlier(NamedTuple):
    """A stored rollout, without its text."""

    prompt: int
    sample: int
    seed: int
    tokens: int
    truncated: bool
    unfinished: bool
    """Whether it was cut off under a still lower limit, and waits to be continued. `prompt` is then its source."""


def note_limits(ledger: Ledger, limits: set[int]) -> set[int]:
    """Add to the limits that builds in this folder have used, and return them all. 0 is no limit."""
    for limit in limits:
        ledger.query("INSERT OR IGNORE INTO limits VALUES (?)", (limit,))
    return {limit for (limit,) in ledger.query("SELECT max_tokens FROM limits")}


def held(ledger: Ledger, prompt: int) -> list[Earlier]:
    """A prompt's samples. Those that were imported have no seed, and their file is read again under a new limit."""
    query = f"""
        SELECT prompt, sample, seed, tokens, truncated, 0 FROM rollouts WHERE prompt = ?1 UNION ALL
        SELECT source, sample, 0, tokens, 1, 1 FROM {_UNFINISHED}"""
    return list(map(Earlier._make, ledger.query(query, (prompt,))))


def take_over(ledger: Ledger, prompt: int, earlier: Earlier, how: How, tokens: int) -> None:
    """Make an earlier rollout this prompt's: whole, cut off after `tokens`, or to be continued from there."""
    source, sample, kept = earlier.prompt, earlier.sample, None
    if how != "whole":
        rollout = ledger.rollouts(source, sample, sample + 1)[sample]
        # A limit can fall inside a character. Where it fell in a text that went on is known only by proportion.
        kept = len(rollout.text.rstrip("\ufffd"))
        if how == "cut":
            kept = min(kept, kept * tokens // max(rollout.tokens, 1))
    ledger.query("INSERT INTO reused VALUES (?, ?, ?, ?, ?, ?)", (prompt, sample, source, how, kept, tokens))
    ledger.reuses = True
    if how == "continued":
        return
    cut = how == "cut" or earlier.truncated
    copy = """
        INSERT INTO rollouts (prompt, sample, run, seed, tokens, truncated, text, transcript)
        SELECT ?, sample, ?, seed, ?, ?, x'', iif(?, NULL, transcript) FROM rollouts WHERE prompt = ? AND sample = ?"""
    ledger.query(copy, (prompt, _NOT_DRAWN, tokens, cut, cut, source, sample))


def copy_verdicts(ledger: Ledger, prompt: int) -> None:
    """A whole rollout keeps its verdicts, which may have been paid for too."""
    query = """
        INSERT OR IGNORE INTO verdicts (prompt, judge, sample, outcome, answer, reward, reason)
        SELECT u.prompt, judge, v.sample, outcome, answer, reward, reason FROM reused u
        JOIN verdicts v ON v.prompt = u.source AND v.sample = u.sample WHERE u.prompt = ? AND how = 'whole'"""
    ledger.query(query, (prompt,))


def unfinished(ledger: Ledger, prompt: int, start: int = 0, stop: int = 2**31) -> dict[int, int]:
    """By sample, the tokens so far of the rollouts that wait to be continued."""
    query = f"SELECT sample, tokens FROM {_UNFINISHED} AND sample >= ?2 AND sample < ?3"
    return dict(ledger.query(query, (prompt, start, stop))) if ledger.reuses else {}


def reuse_in(ledger: Ledger, decisions: Decisions) -> Reuse | None:
    """Of the rollouts that a build's placements rest on, those that began under another limit."""
    query = "SELECT how FROM reused JOIN prompts ON id = prompt WHERE key = ? AND sample < ?"
    positions = by_position(decisions.used).items() if ledger.reuses else ()
    counts = Counter(
        how for at, used in positions for (how,) in ledger.query(query, (decisions.key(at), used))
    )
    return Reuse(**counts) if counts else None
