"""Whether a response attempts the task. Saying nothing, or only what the rules dictate, would meet most rules."""

import re
from collections.abc import Sequence

from passband.verifiers.constraints.golds import Constraint

_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W_]+(?:['’.][^\W_]+)*")
"""Thai, Japanese and Chinese have no spaces, so each of their characters counts."""
_DICTATING = ("copy:", "new:copy", "detectable_format:constrained_response", "validate_choice")
_LENGTHS = ("length_constraints:number_words", "validate_word_constraint", "letters:letter_counting")
_SHORT_SENTENCE = "these five words say little"
_ASKS_FOR_A_WORD = re.compile(r"\b(?:one|single|1)[ -](?:word|number|letter)\b|\byes or no\b")


def is_attempt(text: str, question: str, constraints: Sequence[Constraint]) -> bool:
    """It needs two different words beyond the question and the rules' own phrases, unless less was asked for."""
    if not any(map(str.isalnum, text)):
        return False
    text, question = text.lower(), question.strip().lower()
    dictated = [
        phrase.lower()
        for constraint in constraints
        for name, value in constraint.arguments.items()
        for phrase in (value if isinstance(value, list) else [value])
        if isinstance(phrase, str) and not name.endswith(("letter", "language", "relation", "quantifier"))
    ]
    for phrase in (question, *dictated):
        text = text.replace(phrase, " ") if " " in phrase else text
    own = set(_WORD.findall(text)).difference(phrase.strip(".:") for phrase in dictated)
    return len(own) > 1 or bool(_ASKS_FOR_A_WORD.search(question)) or any(map(_allows_less, constraints))


def _allows_less(constraint: Constraint) -> bool:
    if constraint.name in _LENGTHS:
        return constraint.is_met("a") and not constraint.is_met(_SHORT_SENTENCE)
    return constraint.name.startswith(_DICTATING)
