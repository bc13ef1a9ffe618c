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
from passband.verifiers.math.notation.requests import Precision, asks_for_estimate, precision_asked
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
_FLOAT_PLACES, _FLOAT_ERROR = 13, 1e-14
"""A decimal of so many places was printed from a double, whose last two digits may be off by rounding."""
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
    """The rule for rounding: a decimal stands for the values that round to it, if it is as long as the prompt asks.

    Unasked, it needs two places. A gold then needs three significant digits, and must not be a round fraction such
    as 2.25 or 0.125. An answer needs four, a gold that no decimal can write, and a prompt that does not ask for an
    exact form.

    A gold may also be cut off rather than rounded, so 20/3 solves 6.66. Where the prompt asks for an estimate, an
    answer needs only three significant digits.
    """
    ours, theirs = decimal_of(answer), decimal_of(gold)
    if not any(each and (each.value.denominator > 1 or prompt) for each in (ours, theirs)):
        return False
    try:
        x, y = calculator.value(answer, {}), calculator.value(gold, {})
    except (Undefined, OutOfReach):
        return False
    if not (is_real(x) and is_real(y)):
        return False
    is_double = any(each and _places(each) >= _FLOAT_PLACES for each in (ours, theirs))
    if is_double and abs(inexact(x) - inexact(y)) <= _FLOAT_ERROR * abs(inexact(y)):
        return True
    if asked := precision_asked(prompt):
        # To round to a whole number is itself the work, so there only the gold may be the finer one.
        if theirs and asked.digits and _rounds_as_asked(x, y, asked):
            return True
        if ours and _rounds_as_asked(y, x, asked):
            return True
    if ours and _figures(ours) >= 3 and asks_for_estimate(prompt) and rounds_to(calculator, gold, answer):
        return True
    if theirs and _figures(theirs) >= 3 and (Fraction(theirs.written) * 80).denominator > 1:
        if _places(theirs) >= 2 and rounds_to(calculator, answer, gold):
            return True
        # Data sets also cut digits off, which shows only beside a value that no decimal can write.
        return not ours and _places(theirs) >= 2 and not _is_finite(x) and _cuts_to(x, y, theirs)
    if not ours or _places(ours) < 2 or _figures(ours) < 4 or not rounds_to(calculator, gold, answer):
        return False
    return not _is_finite(y) and not _ASKS_FOR_EXACT.search(prompt)


def _places(decimal: Node) -> int:
    return len(decimal.written.partition(".")[2])


def _figures(decimal: Node) -> int:
    return len(decimal.written.replace(".", "").lstrip("0"))


def _is_finite(value: Value) -> bool:
    return isinstance(value, Fraction) and pow(10, value.denominator.bit_length(), value.denominator) == 0


def _cuts_to(exact: Value, cut: Value, decimal: Node) -> bool:
    return bool(0 < (inexact(exact) / inexact(cut) - 1) * int(decimal.written.replace(".", "")) < 1)


def _rounds_as_asked(exact: Value, rounded: Value, asked: Precision) -> bool:
    """Whether `rounded` has no digit beyond the precision asked, and is the nearest such number to `exact`."""
    if not isinstance(rounded, Fraction) or not rounded:
        return False
    size = math.log10(abs(rounded.numerator)) - math.log10(rounded.denominator)
    step = Fraction(10) ** (
        math.floor(size + 1e-12) + 1 - asked.digits if asked.significant else -asked.digits
    )
    low, high = abs(rounded) - step / 2, abs(rounded) + step / 2
    size_of_exact = exact if rounded > 0 else -exact
    if not isinstance(exact, Fraction):
        low, high = inexact(low), inexact(high)
    return rounded % step == 0 and bool(low <= size_of_exact < high)
