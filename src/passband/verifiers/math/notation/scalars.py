"""Whether two expressions have the same value: constants directly, and the rest at sample points."""

import math
import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import product

from passband.verifiers.math.notation.arithmetic import (
    Calculator,
    OutOfReach,
    Undefined,
    Value,
    close,
    inexact,
    is_real,
)
from passband.verifiers.math.notation.tree import Node, bare, symbols, walk

_STEPWISE = frozenset(
    {"floor", "ceil", "factorial", "double factorial", "binom", "mod", "gcd", "lcm", "sum", "prod"}
)
_PIECEWISE = frozenset({"abs", "min", "max"})
# Every remainder up to six, with squares and powers of two, where floors and logarithms step.
_INTEGERS = (7, 4, 12, 9, 5, 16, 3, 10, 8, 13, 6, 11, 25, 2, 32, 15, 101)
_MAGNITUDES = (
    Fraction(37, 100),
    Fraction(171, 100),
    Fraction(81, 100),
    Fraction(523, 100),
    Fraction(1913, 100),
)
_ASKS_FOR_EXACT = re.compile(
    r"\bexact\b|\b(?:common|simplified|as a) fraction|radical|in terms of|mixed number"
)


def sample_points(*nodes: Node) -> Iterator[dict[str, Fraction]]:
    """Where to compare these expressions. Two different ones agree at every point only by coincidence.

    Variables are positive, as lengths and counts are, unless there is just one, or an absolute value shows that
    signs matter. Under a floor, a factorial or (-1)^n they are integers, except for x, y, z and t.
    """
    names = sorted(set().union(*map(symbols, nodes)))
    parts = [part for node in nodes for part in walk(node)]
    calls = {part.value for part in parts if part.kind in ("call", "series")}
    bases = [bare(part.args[0]) for part in parts if part.kind == "pow" and symbols(part.args[1])]
    if not calls.isdisjoint(_PIECEWISE):
        # |x - 100| and min(n, 50) turn far from the other points.
        far = 2 * math.ceil(max((abs(part.value) for part in parts if part.kind == "num"), default=1)) + 41
        for name, sign in product(names[:3], (1, -1) if calls.isdisjoint(_STEPWISE) else (1,)):
            yield {other: Fraction(place + 2) for place, other in enumerate(names)} | {
                name: Fraction(sign * far)
            }
    if not calls.isdisjoint(_STEPWISE) or any(base.kind == "num" and base.value < 0 for base in bases):
        for turn in range(len(_INTEGERS)):
            yield {
                name: _INTEGERS[(turn * (place + 1) + 3 * place) % len(_INTEGERS)]
                + Fraction(turn % 4 * 3, 11) * (name in "xyzt")
                for place, name in enumerate(names)
            }
        return
    signs_matter = len(names) == 1 or not calls.isdisjoint(_PIECEWISE)
    for turn in range(10 if signs_matter else 5):
        yield {
            name: (_MAGNITUDES[(turn + place * (1 + turn % 4)) % 5] + Fraction((place + 1) ** 3 % 101, 1009))
            * (-1 if turn >= 5 and (turn + 1) >> place % 3 & 1 | (len(names) == 1) else 1)
            for place, name in enumerate(names)
        }


def _sampled(calculator: Calculator, a: Node, b: Node) -> Iterator[tuple[Value, Value]]:
    """Both values, at each sample point where both are defined."""
    for point in sample_points(a, b):
        try:
            yield calculator.value(a, point), calculator.value(b, point)
        except (Undefined, OutOfReach):
            continue


def same_value(calculator: Calculator, a: Node, b: Node) -> bool:
    a, b = bare(a), bare(b)
    if symbols(a) or symbols(b):
        agreed = 0
        for x, y in _sampled(calculator, a, b):
            if not close(x, y):
                return False
            agreed += 1
        if agreed >= 2:
            return True
    else:
        try:
            return close(calculator.value(a, {}), calculator.value(b, {}))
        except (Undefined, OutOfReach):
            pass
    # A power tower or an integral is not computed, but it equals one of equal parts.
    if (a.kind, a.value, len(a.args)) != (b.kind, b.value, len(b.args)):
        return False
    orders = (b.args, b.args[::-1]) if a.kind in ("add", "mul") else (b.args,)
    return any(
        all(same_value(calculator, x, y) for x, y in zip(a.args, order, strict=True)) for order in orders
    )


def proportion(calculator: Calculator, a: Node, b: Node) -> Value | None:
    """The constant c, not zero, for which a = c b everywhere."""
    ratios = []
    for x, y in _sampled(calculator, a, b):
        if bool(x) != bool(y):
            return None
        if y:
            ratios.append(inexact(x) / inexact(y))
    return ratios[0] if len(ratios) >= 3 and all(close(ratios[0], ratio) for ratio in ratios) else None


def decimal_of(node: Node) -> Node | None:
    """The number whose digits say how precise a value is: itself, or the 1.24 of 1.24 × 10^8."""
    node = bare(node)
    if node.kind == "mul" and len(node.args) == 2:
        factor = node.args[1]
        if (factor.kind == "pow" and factor.args[0].value == 10) or (
            factor.kind == "num" and not factor.written
        ):
            return decimal_of(node.args[0])
    if node.kind in ("percent", "degrees"):
        return decimal_of(node.args[0])
    return node if node.kind == "num" and node.written else None


def rounds_to(calculator: Calculator, exact: Node, rounded: Node) -> bool:
    """Whether `exact` is within half a unit of the last digit that `rounded` shows."""
    decimal = decimal_of(rounded)
    if decimal is None or not decimal.value:
        return False
    try:
        x, y = calculator.value(exact, {}), calculator.value(rounded, {})
    except (Undefined, OutOfReach):
        return False
    units = int(decimal.written.replace(".", ""))
    return is_real(x) and bool(
        abs(inexact(x) - inexact(y)) * 2 * units <= abs(inexact(y)) * (1 + inexact(Fraction(1, 10**30)))
    )


def same_when_rounded(calculator: Calculator, answer: Node, gold: Node, prompt: str) -> bool:
    """The rule for rounding: a decimal with two or more places stands for the values that round to it.

    A gold needs three significant digits, and must not be a round fraction such as 2.25 or 0.125. An answer needs
    four, a gold that no decimal can write, and a prompt that does not ask for an exact form.
    """
    if (written := _long_decimal(gold, 3)) and (Fraction(written) * 80).denominator > 1:
        return rounds_to(calculator, answer, gold)
    if not _long_decimal(answer, 4) or not rounds_to(calculator, gold, answer):
        return False
    value = calculator.value(gold, {})
    finite = isinstance(value, Fraction) and pow(10, value.denominator.bit_length(), value.denominator) == 0
    return not finite and not _ASKS_FOR_EXACT.search(prompt)


def _long_decimal(node: Node, significant: int) -> str:
    written = decimal.written if (decimal := decimal_of(node)) else ""
    long = len(written.partition(".")[2]) >= 2 and len(written.replace(".", "").lstrip("0")) >= significant
    return written if long else ""
