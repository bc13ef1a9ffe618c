"""The `knights` verifier, for Knights and Knaves: each person is given the right role, and no other."""

import re
from typing import Any

from passband.verifiers.puzzles import PuzzleVerifier

_DRESSING = re.compile(r"\\text\w{0,2}|\\[ ,\\]|[{}*_$`]")
_CLAIM = re.compile(
    r"\b(\w+)(?: is| ?[:=–-]) (not )?(?:a )?(knight|knave)\b( ?(?:or|and|/) ?(?:a )?kn(?:ight|ave)\b)?"
)
_OTHER = {"knight": "knave", "knave": "knight"}

Roles = dict[str, set[str]]


class KnightsVerifier(PuzzleVerifier[Roles]):
    gold_form = '{"solution_text_format": "(1) Tam is a knight\\n(2) Uri is a knave"}'
    passage_break = "\n\n"

    def puzzle(self, fields: dict[str, Any]) -> Roles | None:
        """Other tasks borrow this layout, so every line must be a claim."""
        lines = str(fields.get("solution_text_format", "")).strip().splitlines()
        roles = _roles("\n".join(lines))
        return roles if len(roles) == len(lines) == sum(map(len, roles.values())) else None

    def fault(self, answer: str, puzzle: Roles) -> str | None:
        given = _roles(answer)
        for name, role in puzzle.items():
            if name not in given:
                return f"the answer gives {name.title()} no role"
            if given[name] != role:
                return f"the answer calls {name.title()} a {min(given[name] - role)}"
        return None


def _roles(text: str) -> Roles:
    roles: Roles = {}
    for name, denied, role, both in _CLAIM.findall(" ".join(_DRESSING.sub(" ", text.lower()).split())):
        roles.setdefault(name, set()).update(_OTHER if both else [_OTHER[role] if denied else role])
    return roles
