"""The `countdown` verifier: an expression that reaches the target with each of the numbers once."""

import ast
import operator
import re
from fractions import Fraction
from typing import Any, NamedTuple

from passband.verifiers.puzzles import PuzzleVerifier

_OPERATIONS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_SPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\\left|\\right|\\[ ,;!()\[\]]|[$`]|^\s*\*\*|\*\*\W*$", ""),
        (r"\\times|\\cdot|[×·x]", "*"),
        (r"\\div|÷", "/"),
        (r"−", "-"),
        (r"\[", "("),
        (r"\]", ")"),
    )
]
_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}")
_LEAD_IN = re.compile(r"[^\d(\\]*(?:\bis\b:?|:)(?:\*\*)?")
_ARITHMETIC = re.compile(r"[0-9+\-*/()\s]+")


class Countdown(NamedTuple):
    target: int
    numbers: list[int]


class CountdownVerifier(PuzzleVerifier[Countdown]):
    gold_form = '{"target": 49, "numbers": [4, 9, 13]}'
    passage_break = "\n"

    def puzzle(self, fields: dict[str, Any]) -> Countdown | None:
        target, numbers = fields.get("target"), fields.get("numbers", fields.get("nums"))
        if isinstance(target, str) and re.fullmatch(r"-?[0-9]{1,18}", target):
            target = int(target)
        if not isinstance(target, int) or not isinstance(numbers, list):
            return None
        usable = numbers and all(type(number) is int and number >= 0 for number in numbers)
        return Countdown(target, sorted(numbers)) if usable else None

    def fault(self, answer: str, puzzle: Countdown) -> str | None:
        # In `4 * 9 + 13 = 36 + 13 = 49` the first side that is not just the target is the expression.
        sides = [side.strip() for side in _plain(answer).split("=")]
        expression = next((side for side in sides if side != str(puzzle.target)), sides[0])
        if sorted(map(int, re.findall(r"[0-9]+", expression))) != puzzle.numbers:
            return "the answer does not use each of the numbers exactly once"
        if (value := _value(expression)) is None:
            return "the answer is not an expression of +, -, * and / that has a value"
        if value != puzzle.target:
            return f"the answer comes to {value}"
        return None if all(_value(side) == value for side in sides) else "the answer's sides are not equal"


def _plain(answer: str) -> str:
    text = answer[lead.end() :] if (lead := _LEAD_IN.match(answer)) else answer
    text = text.strip().removesuffix(".")
    for spelling, plain in _SPELLINGS:
        text = spelling.sub(plain, text)
    while (inner := _FRACTION.sub(r"((\1)/(\2))", text)) != text:
        text = inner
    return " ".join(text.split())


def _value(expression: str) -> Fraction | None:
    """Exact, so that 8 / (3 - 8 / 3) is 24."""
    if not _ARITHMETIC.fullmatch(expression):
        return None
    try:
        return _evaluated(ast.parse(expression, mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError, RecursionError, MemoryError):
        return None


def _evaluated(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(value=int(number)):
            return Fraction(number)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluated(operand)
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATIONS:
            return Fraction(_OPERATIONS[type(sign)](_evaluated(left), _evaluated(right)))
    raise ValueError("not one of the four operations")
