"""What a reviewer reads, who need not know the project's words."""

import re

from passband._support.wording import one_line
from passband.estimating import label
from passband.records.reviews import Review
from passband.triage.evidence import AnswerGroup
from passband.types import Bucket

_OUTCOMES = {
    "solved": "accepted",
    "wrong": "marked wrong",
    "no_answer": "no final answer",
    "truncated": "cut off before the end",
}
_EPISODE_OUTCOMES = _OUTCOMES | {"solved": "solved", "wrong": "failed", "no_answer": "out of turns"}
_SAYS_NO_MORE = re.compile(
    r"the (?:\w+ answer differs from the gold|gold is option \w+|reward is \S+|verifier returned False"
    r"|response was cut off at the token limit)"
)

STOPS = {
    "done": "It ended by itself",
    "length": "It was cut off at the token limit",
    "context": "It filled the model's context",
    "max_turns": "It reached the limit on turns",
}


def marked(group: AnswerGroup, verifier: str = "") -> str:
    outcome = (_EPISODE_OUTCOMES if verifier == "environment" else _OUTCOMES)[group.outcome]
    if not group.partial:
        return outcome
    return f"{'partly right' if group.outcome == 'wrong' else outcome}: reward {group.partial:.3g}"


def telling(reason: str) -> str:
    """A verifier's reason, unless it only repeats that the answer is not the reference."""
    return "" if _SAYS_NO_MORE.fullmatch(reason) else reason


def said(review: Review, bucket: Bucket | None = None) -> str:
    """A verdict with its correction, in one short line."""
    verdict = label(review.verdict, bucket).lower()
    if review.verdict != "wrong_gold":
        return verdict
    if review.corrected_gold is None:
        return f"{verdict}, set aside"
    lines = review.corrected_gold.count("\n") + 1
    return f"{verdict} → {one_line(review.corrected_gold, 60)}" + f" ({lines:,} lines)" * (lines > 1)


SUSPECTS = {
    "wrong_gold": "The reference may be wrong",
    "verifier_failure": "A right answer may have been marked wrong",
    "conflicting_gold": "Two references disagree",
    "unverifiable": "The reference cannot be checked",
    "missing_figure": "A figure may be missing",
    "format": "The answer's format may be the only fault",
    "truncation": "The attempts ran out of room",
    "flagged": "Put forward for review",
    "none": "",
}

MEANINGS = {
    "hard": "Problem and reference are right",
    "wrong_gold": "The right answer is another one",
    "ambiguous": "It cannot be answered as stated",
    "verifier_failure": "An answer was marked wrongly",
}
