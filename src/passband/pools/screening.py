"""Rows that no verifier could use, whichever one is chosen."""

import re

from passband.pools.image_columns import MISSING
from passband.text.messages import has_images, parts_in
from passband.types import Prompt, Removal, question_of

# What pools write where a proof has no final answer.
_NO_ANSWER = re.compile(
    r"(?:\\text\{)?\s*(?:proof|proved|proven|q\.?e\.?d|see (?:the )?(?:proof|solution)|not ?found"
    r"|证明|证明见解析|略|\\(?:black)?square)\.?\s*\}?",
    re.IGNORECASE,
)
# An order to show opens a sentence or a clause: "the records show that" is none.
_PROVE = re.compile(
    r"(?:^|[.?!:;,)\]$\n]|\b(?:then|and|hence|please))\s{0,9}[*_]{0,2}"
    r"(?:prove\b|(?:show|demonstrate|verify) that\b|give a proof\b)"
    r"|(?<!to )(?<!can )(?<!not )\bprove that\b|求证|证明[:：]|докажите"
)
# "One can find" is part of a claim, and "solve the following problem" stands before any row of some pools.
_ASKS = re.compile(
    r"[?？]|(?<!can )(?<!always )(?<!possible to )\b(?:find|determine|compute|calculate|evaluate|simplify"
    r"|solve(?! (?:this|it|the following (?:math )?problem))|express|count|what|which of|how (?:many|much)"
    r"|give (?:its|the)|state the|write (?:down|a function|a program)"
    r"|build|construct|or (?:prove|show|disprove))\b|求(?!证)|найдите"
)
_MATHS = re.compile(r"[\d$\\=]|triangle|integer|number|polygon|circle")
_CUES = ("prove", "show that", "demonstrate that", "verify that", "a proof", "证", "докажите")


def screen(prompt: Prompt, verifier: str | None = None) -> Removal | None:
    """Why this row cannot be measured, if that shows without running a verifier.

    `verifier` is the one that the row will get, if not its own. A user's verifier may check proofs.
    """
    question = question_of(prompt.prompt) if prompt.prompt else ""
    gold = prompt.gold.strip()
    for part in parts_in(prompt.prompt):
        if part["type"] == MISSING:
            return Removal("needs_image", part["detail"])
    if verifier == "environment":  # It needs no gold, and may write the whole prompt.
        return None
    if (not question or question.isspace()) and not has_images(prompt.prompt):
        return Removal("empty_prompt", "the prompt is empty")
    if (verifier or prompt.verifier) in (None, "math", "math-verify"):
        if _asks_only_for_proof(question):
            return Removal("unverifiable", "the prompt asks for a proof, which has no final answer to check")
        # In a quiz on words, "proof" may be the answer.
        if _NO_ANSWER.fullmatch(gold) and (_MATHS.search(question) or not question.rstrip().endswith("?")):
            return Removal("unverifiable", f"the gold {gold!r} stands for a proof or a missing answer")
    return None if gold else Removal("unverifiable", "the gold is empty")


def _asks_only_for_proof(question: str) -> bool:
    """A proof's gold, if it has one, is the claim in the prompt, which a response could simply copy."""
    lowered = question.lower()
    if not any(cue in lowered for cue in _CUES):
        return False
    return bool(_PROVE.search(lowered)) and not _ASKS.search(lowered)
