"""Sets of real numbers, however they are written: intervals, unions, inequalities, set-builder form.

A region is a test of membership that changes only at its ends. Two regions are equal if they agree at every
end of either, between neighbouring ends, and beyond the outermost.
"""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from itertools import islice, pairwise
from typing import TypeAlias

from passband.verifiers.math.notation.arithmetic import (
    Calculator,
    OutOfReach,
    Undefined,
    Value,
    close,
    inexact,
    is_real,
)
from passband.verifiers.math.notation.scalars import sample_points
from passband.verifiers.math.notation.tree import Node, bare, symbols, walk

Test: TypeAlias = Callable[[Value], bool]

_TESTS = {
    "<": operator.lt,
    "≤": operator.le,
    ">": operator.gt,
    "≥": operator.ge,
    "=": operator.eq,
    "≠": operator.ne,
}
MIRRORED = {"<": ">", "≤": "≥", ">": "<", "≥": "≤", "=": "=", "≠": "≠"}
_INFINITY = float("inf")


def names_region(node: Node) -> bool:
    """Whether this can only be a region. `(1, 2)` may be a point, and `1, 2` a list."""
    return any(
        part.kind in ("union", "intersection", "without", "builder", "domain")
        or (part.kind == "relation" and not {"=", "≈"}.issuperset(part.value))
        for part in walk(node)
    )


def same_region(calculator: Calculator, a: Node, b: Node) -> bool:
    """Raises `Undefined` if either is not a region of one variable."""
    try:
        for point in islice(sample_points(a, b), 2 if symbols(a) or symbols(b) else 1):
            line = _Line(calculator, point)
            in_a, in_b = line.test(a), line.test(b)
            probes = line.probes()
            calculator.spend(len(probes) * len(line.ends))
            if any(in_a(x) != in_b(x) for x in probes):
                return False
    except OutOfReach:
        raise Undefined from None
    return True


def _without_bars(node: Node) -> Node | None:
    """`|x - c| < r` is `c - r < x < c + r`, and `|x - c| > r` is `x < c - r or x > c + r`."""
    distance, radius, sign = node.args[0], node.args[-1], node.value[0]
    if (radius.kind, radius.value) == ("call", "abs") and sign in MIRRORED:
        distance, radius, sign = radius, distance, MIRRORED[sign]
    if len(node.args) > 2 or (distance.kind, distance.value) != ("call", "abs") or sign not in "<≤>≥":
        return None
    inner = distance.args[0]
    x, *offset = inner.args if inner.kind == "add" else (inner,)
    if x.kind != "symbol":
        return None
    low, high = (Node("neg", (Node("add", (end, *offset)),)) for end in (radius, Node("neg", (radius,))))
    sides = Node("relation", (low, x), (sign,)), Node("relation", (x, high), (sign,))
    return Node("intersection" if sign in "<≤" else "union", sides)


class _Line:
    def __init__(self, calculator: Calculator, point: Mapping[str, Fraction]) -> None:
        self.calculator = calculator
        self.point = point
        self.variable: str | None = None
        self.ends: list[Value] = []

    def probes(self) -> list[Value]:
        ends = sorted(end for end in self.ends if abs(end) != _INFINITY) or [0]
        beyond = 1 + 2 * max(-ends[0], ends[-1])
        return [-beyond, beyond, *ends, *((low + high) / 2 for low, high in pairwise(ends))]

    def end(self, node: Node) -> Value:
        if self.variable in symbols(node):
            raise Undefined
        # An angle's bound is taken at face value: 0° < x < 90° is (0, 90).
        exact = self.calculator.value(node.args[0] if node.kind in ("unit", "degrees") else node, self.point)
        value = inexact(exact)
        if not is_real(value):
            raise Undefined
        self.calculator.spend(2 * len(self.ends))
        for known in self.ends:
            if close(known, value):
                if isinstance(exact, Fraction) and max(abs(exact.numerator), exact.denominator) > 10**40:
                    raise OutOfReach
                return known
        self.ends.append(value)
        return value

    def test(self, node: Node) -> Test:
        node = bare(node)
        kind, parts = node.kind, node.args
        if kind == "bracket" and len(parts) == 2:
            low, high = self.end(parts[0]), self.end(parts[1])
            if low >= high:
                raise Undefined
            above, below = (
                _TESTS["≥" if node.value[0] == "[" else ">"],
                _TESTS["≤" if node.value[1] == "]" else "<"],
            )
            return lambda x: above(x, low) and below(x, high)
        if kind == "set":
            members = [self.end(part) for part in parts]
            return lambda x: x in members
        if node.value == "R" and kind in ("domain", "symbol"):
            return lambda _: True
        if kind in ("builder", "label"):
            return self.test(parts[0])
        if kind == "relation":
            return self._relation(node)
        if kind == "add" and len(parts) == 2 and parts[1].kind == "neg":
            kind, parts = "without", (parts[0], parts[1].args[0])
        if kind not in ("list", "union", "intersection", "without"):
            raise Undefined
        tests = [self.test(part) for part in parts]
        if kind == "without":
            return lambda x: tests[0](x) and not tests[1](x)
        # "x > 1, x ≠ 2" asks for both. "x < 1, x > 3" cannot, so it means either.
        conditions = kind == "list" and node.value != "or" and all(part.kind == "relation" for part in parts)
        self.calculator.spend(len(tests) * len(self.ends))
        if kind == "intersection" or (
            conditions and any(all(test(x) for test in tests) for x in self.probes())
        ):
            return lambda x: all(test(x) for test in tests)
        return lambda x: any(test(x) for test in tests)

    def _relation(self, node: Node) -> Test:
        if opened := _without_bars(node):
            return self.test(opened)
        sides, signs = node.args, node.value
        order = (1,) if len(sides) == 3 else (0, 1) if len(sides) == 2 else ()
        place = next((i for i in order if sides[i].kind == "symbol"), None)
        if place is None:
            raise Undefined
        if signs == ("=",) and sides[1].kind in ("bracket", "union", "builder", "set", "without", "domain"):
            return self.test(sides[1])
        if self.variable not in (None, sides[place].value):
            raise Undefined
        self.variable = sides[place].value
        if signs in (("∈",), ("∉",)) and place == 0:
            inside = self.test(sides[1])
            return inside if signs == ("∈",) else lambda x: not inside(x)
        if not all(sign in _TESTS for sign in signs):
            raise Undefined
        bounds = [(_TESTS[MIRRORED[signs[0]]], self.end(sides[0]))] if place else []
        if place < len(signs):
            bounds.append((_TESTS[signs[place]], self.end(sides[place + 1])))

        def holds(x: Value) -> bool:
            return all(compare(x, bound) for compare, bound in bounds)

        if not any(map(holds, self.probes())):
            raise Undefined
        return holds
