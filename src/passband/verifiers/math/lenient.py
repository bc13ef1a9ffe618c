"""Readings for the review of never-solved prompts. They are never a reward."""

import re

from passband.recipe.verifying import Verifying
from passband.types import Content, Prompt, Verdict
from passband.verifiers.answers import prose
from passband.verifiers.answers.marks import find_marks
from passband.verifiers.answers.sentences import stated_values
from passband.verifiers.choice.options import letter_of
from passband.verifiers.math import phrases
from passband.verifiers.math.notation.arithmetic import (
    Calculator,
    OutOfFuel,
    OutOfReach,
    Undefined,
    Value,
    inexact,
)
from passband.verifiers.math.notation.compare import equivalent
from passband.verifiers.math.notation.parsing import MAX_LENGTH, parse, spelling
from passband.verifiers.math.notation.scalars import decimal_of, rounds_to
from passband.verifiers.math.notation.tree import Node
from passband.verifiers.math.verifier import MathVerifier, shape_of

_NUMBER = re.compile(r"(?<![\w.^_{/])-?\d+(?:,\d{3})*(?:\.\d+)?(?:/\d+)?(?![\d}^])")
_WHOLE = re.compile(r"-?[0-9]+")


def same_answer(a: str, b: str) -> bool:
    """Whether two final answers mean the same, whichever of them is taken as the gold."""
    if a == b or ((letter := letter_of(a)) and letter == letter_of(b)):
        return True
    return equivalent(a, b) or equivalent(b, a)


def lenient(response: str, gold: str, prompt: Content | None = None) -> Verdict:
    """Solved also where a person might accept what the verifier does not: an answer in the reasoning or among
    several, rough rounding, other units or brackets. The reason says which allowance was made."""
    verdict = MathVerifier(Verifying()).check(response, Prompt("", prompt or "", gold))
    if verdict:
        return verdict
    shape = shape_of(gold)
    marked = [mark.text for mark in find_marks(response, "any")[-4:] if mark.text]
    candidates = [verdict.answer] if verdict.answer else []
    candidates += reversed(marked)
    if not marked or not verdict.answer:
        last = prose.split_sentences(response[-400:].replace("</think>", "\n"))[-1:]
        for sentence in [statement.text for statement in prose.statements(response, 2)] + last:
            candidates += (
                [sentence]
                if shape in ("words", None)
                else [*stated_values(sentence, shape, ""), *_NUMBER.findall(sentence)[-3:]]
            )
    for answer in dict.fromkeys(candidate[:MAX_LENGTH] for candidate in candidates):
        if same_answer(answer, gold):
            return Verdict("solved", answer, f"the gold is given, but {verdict.reason}")
        if shape is not None and (allowance := _allowance(answer, gold)):
            return Verdict("solved", answer, allowance)
    return verdict


def _allowance(answer: str, gold: str) -> str | None:
    if _WHOLE.fullmatch(answer) and _WHOLE.fullmatch(gold):
        return None
    if shape_of(gold) == "words":
        given, wanted = (
            {word.lower() for word in phrases.words_of(text)} - {"the", "a"} for text in (answer, gold)
        )
        return (
            "the answer and the gold share their words"
            if given and (wanted <= given or given <= wanted)
            else None
        )
    if _loosely(answer) == _loosely(gold) != "":
        return "equal but for brackets, case or punctuation"
    a, g = _core(parse(answer)), _core(parse(gold))
    calculator = Calculator()
    try:
        x, y = (inexact(calculator.value(node, {})) for node in (a, g))
        for exact, rounded in ((a, g), (g, a)):
            decimal = decimal_of(rounded)
            # One digit says too little: 0.9 is as near to 6/7 as to 8/9.
            if (
                decimal
                and "." in (digits := decimal.written.rstrip("0").rstrip("."))
                and len(digits.replace(".", "").lstrip("0")) > 1
                and (rounds_to(calculator, exact, rounded) or _near(x, y))
            ):
                return "equal but for rounding"
    except (Undefined, OutOfReach, OutOfFuel):
        return None
    return "equal but for a unit or a label" if x == y else None


def _near(x: Value, y: Value) -> bool:
    return bool(abs(x - y) <= abs(y) / 200)


def _core(node: Node) -> Node:
    while node.kind in ("unit", "percent", "degrees", "label", "base", "paren", "relation"):
        node = node.args[-1]
    return node


def _loosely(text: str) -> str:
    return re.sub(r"[()\[\]\\]|\.$", "", spelling(text)).replace(";", ",").lower()
