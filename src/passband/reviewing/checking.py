"""Whether a reviewer's correction can serve as a prompt's gold."""

import re
from collections.abc import Sequence
from dataclasses import replace

from passband.errors import PassbandError
from passband.pools import screen
from passband.types import Prompt, question_of
from passband.verifiers import Judge, same_answer
from passband.verifiers.choice.options import letter_of
from passband.verifiers.math.notation.compare import equivalent
from passband.verifiers.math.notation.tokens import tokenize
from passband.verifiers.math.notation.units import UNIT_WORDS
from passband.verifiers.math.verifier import shape_of

STRUCTURED = {
    "code": "the tests",
    "constraints": "the rules",
    "countdown": "the puzzle",
    "knights": "the puzzle",
}
"""The verifiers whose gold is a document to edit, not an answer to type, and what that document is."""

_WANTED = STRUCTURED | {"choice": "the letter of one of the options"}
_NO_ANSWER = re.compile(
    r"\W*(?:i )?(?:(?:do ?n[o'’]?t|can ?n?[o'’]?t) (?:know|tell|say)\b.*|idk|dunno|no (?:idea|clue)"
    r"|(?:am )?(?:not |un)(?:sure|certain|clear|known)|n/a|tbd|todo)\W*",
    re.IGNORECASE,
)
_LEAVE_EMPTY = "If you do not know the answer, leave the correction empty."


def check_correction(gold: str, prompt: Prompt, judge: Judge, answers: Sequence[str]) -> None:
    """Raises `PassbandError` with the reason why not. `answers` are the final answers of the prompt's attempts.

    The verifier alone is not enough: `math` and `exact` take any few words as a gold, so a remark such as
    "I don't know" would become the answer that training rewards.
    """
    mended, verifier = replace(prompt, gold=gold), judge.name_for(prompt)
    if objection := screen(mended, verifier) or judge.screen(mended):
        wanted = _WANTED.get(verifier, "only the final answer")
        raise PassbandError(f"The verifier cannot use that answer: {objection.detail}. Give {wanted}.")
    if verifier in _WANTED and judge.name_for(mended) != verifier:
        raise PassbandError(f"The verifier cannot use that answer. Give {_WANTED[verifier]}.")
    question = question_of(prompt.prompt)
    if _means_the_same(gold, prompt.gold, verifier, question) and not judge.screen(prompt):
        raise PassbandError(
            f"That is the present reference, written another way. Give the right answer. {_LEAVE_EMPTY}"
        )
    if any(same_answer(answer, gold) for answer in answers):
        return
    if _NO_ANSWER.fullmatch(gold) and gold.lower() not in question.lower():
        raise PassbandError(f"“{gold}” is no answer. {_LEAVE_EMPTY}")
    if verifier in ("math", "math-verify", "exact") and _has_words(gold) and _is_maths(prompt.gold):
        raise PassbandError(
            "The reference is a number or a formula, but this has words. Put any remark in the note. "
            f"{_LEAVE_EMPTY} If the answer really is words, write them as \\text{{...}}."
        )


def _means_the_same(gold: str, present: str, verifier: str, question: str) -> bool:
    """Both ways round, since 1/3 passes for 0.333 and is still a correction of it."""
    if verifier == "choice":
        return letter_of(gold) is not None and letter_of(gold) == letter_of(present)
    if verifier in ("math", "math-verify"):
        return equivalent(gold, present, question) and equivalent(present, gold, question)
    return _lines(gold) == _lines(present)


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.strip().splitlines() if line.strip()]


def _has_words(gold: str) -> bool:
    """Also maths with a remark, such as "5 (not sure)", unless the verifier still reads it as the number."""
    if re.search(r"[\\∅{]", gold) or (shape := shape_of(gold)) == "number":
        return False
    words = {token.text.lower() for token in tokenize(gold) if token.kind == "word"}
    return shape == "words" or bool(words.difference(UNIT_WORDS, ("and", "or", "to")))


def _is_maths(gold: str) -> bool:
    return shape_of(gold) not in ("words", None) and bool(re.search(r"[\d\\]", gold))
