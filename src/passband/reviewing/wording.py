"""What a reviewer reads, who need not know the project's words."""

from passband.triage.evidence import AnswerGroup

_OUTCOMES = {
    "solved": "accepted",
    "wrong": "marked wrong",
    "no_answer": "no final answer",
    "truncated": "cut off before the end",
}


def marked(group: AnswerGroup) -> str:
    return f"partly right: reward {group.partial:.3g}" if group.partial else _OUTCOMES[group.outcome]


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
