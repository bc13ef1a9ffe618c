"""Bounded evaluation: exact while numbers are rational, and to 60 digits otherwise."""

import math
import threading
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, TypeAlias

from mpmath import MPContext

from passband.verifiers.math.notation.tree import Node

Value: TypeAlias = Any
"""A `Fraction`, or one of mpmath's real or complex numbers."""

DIGITS = 60
MAX_BITS = 100_000
MAX_STEPS = 20_000
"""Steps for one comparison. A step is a few microseconds; dearer operations cost more steps. Set by judgement."""

_MAX_TERMS = 30
_ROUNDING_ERROR = 1e-48
"""The relative difference that is put down to rounding: it leaves 12 of the 60 digits spare. Set by judgement."""
_SMALLEST_RATIO = 1e-40
"""A term smaller than this beside another could be lost in that error. Set by judgement."""
_CIRCULAR = ("sin", "cos", "tan", "cot", "sec", "csc")
_ANALYTIC = {f"arc{name}": f"a{name}" for name in (*_CIRCULAR, "sinh", "cosh", "tanh")}
_ANALYTIC |= {name: name for name in (*_CIRCULAR, *(f"{name}h" for name in _CIRCULAR), "exp")}

# mpmath's functions change their context's precision while they work, so each thread has its own.
_threads = threading.local()


class Undefined(Exception):
    """The expression has no value here."""


class OutOfReach(Exception):
    """The value is too large or too fine to compute faithfully."""


class OutOfFuel(Exception):
    """The comparison has taken all the steps that it may."""


def _context() -> Any:
    if not hasattr(_threads, "context"):
        _threads.context = MPContext()
        _threads.context.dps = DIGITS
    return _threads.context


_context()  # Making one takes as long as a thousand verdicts, so the importing thread does it now.


def inexact(value: Value) -> Value:
    return _context().mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else value


def is_real(value: Value) -> bool:
    return isinstance(value, Fraction) or not value.imag


def close(a: Value, b: Value) -> bool:
    """Equal but for the noise of 60-digit arithmetic. The tolerance is relative, so tiny values stay apart."""
    if isinstance(a, Fraction) and isinstance(b, Fraction):
        return a == b
    a, b = inexact(a), inexact(b)
    return bool(a == b or abs(a - b) < _ROUNDING_ERROR * min(abs(a), abs(b)))


def _bits(value: Fraction) -> int:
    return value.numerator.bit_length() + value.denominator.bit_length()


class Calculator:
    """Evaluates expressions until its fuel is gone. Fuel counts steps, so a verdict never depends on a clock."""

    def __init__(self, fuel: int = MAX_STEPS) -> None:
        self.fuel = fuel
        self.natural_log = False
        """Whether a `log` without a base is to base e, or to base 10."""

    def spend(self, steps: int) -> None:
        self.fuel -= steps
        if self.fuel < 0:
            raise OutOfFuel

    def value(self, node: Node, point: Mapping[str, Fraction]) -> Value:
        self.spend(1)
        kind = node.kind
        if kind == "num":
            return self._checked(node.value)
        if kind == "symbol" and node.value in point:
            return point[node.value]
        if kind == "constant":
            context = _context()
            return +{"π": context.pi, "e": context.e, "i": context.j, "∞": context.inf}[node.value]
        if kind == "series":
            return self._series(node, point)
        if kind not in ("add", "mul", "div", "neg", "paren", "pow", "call", "percent", "degrees", "ratio"):
            raise Undefined
        values = [self.value(part, point) for part in node.args]
        if kind in ("neg", "paren"):
            return -values[0] if kind == "neg" else values[0]
        if not all(isinstance(value, Fraction) or _context().isfinite(value) for value in values):
            raise Undefined
        try:
            result = self._apply(node, values)
        except (ZeroDivisionError, ValueError):
            raise Undefined from None
        # An expression in variables is real wherever it is meant to hold: sqrt(x)sqrt(y) says nothing at x < 0.
        if point and kind in ("pow", "call") and not is_real(result) and all(map(is_real, values)):
            raise Undefined
        return self._checked(result)

    def _series(self, node: Node, point: Mapping[str, Fraction]) -> Value:
        """A finite sum or product, term by term."""
        variable, *limits, term = node.args
        low, high = (self.value(limit, point) for limit in limits)
        if node.value == "int" or not all(
            isinstance(end, Fraction) and end.denominator == 1 for end in (low, high)
        ):
            raise Undefined
        if not 0 <= high - low <= _MAX_TERMS:
            raise OutOfReach
        terms = [
            self.value(term, {**point, variable.value: low + step}) for step in range(int(high - low) + 1)
        ]
        return self._apply(Node("add" if node.value == "sum" else "mul"), list(map(self._checked, terms)))

    def _checked(self, value: Value) -> Value:
        if isinstance(value, Fraction):
            bits = _bits(value)
            if bits > 1000:
                # Reducing a fraction takes time quadratic in its length.
                self.spend((bits // 1000) ** 2 // 4)
                if bits > MAX_BITS:
                    raise OutOfReach
            return value
        self.spend(4)
        context = _context()
        if not context.isfinite(value):
            raise Undefined
        if value and abs(context.mag(value)) > MAX_BITS:
            raise OutOfReach
        return value.real if abs(value.imag) <= _ROUNDING_ERROR * abs(value.real) else value

    def _apply(self, node: Node, values: list[Value]) -> Value:
        kind, first = node.kind, values[0]
        if kind == "add":
            for term in values[1:]:
                first = self._checked(self.add(first, term))
            return first
        if node.value == "applied":
            # The unknown f of f(x) stands for a function with no symmetry, not for a factor.
            name, argument = _alike(*values)
            return name + 1 / (3 + (argument + name) ** 2)
        if kind == "mul":
            for factor in values[1:]:
                a, b = _alike(first, factor)
                first = self._checked(a * b)
            return first
        if kind in ("div", "ratio"):
            a, b = _alike(*values) if len(values) == 2 else (1, 0)
            return a / b
        if kind == "percent":
            return first / 100
        if kind == "degrees":
            return inexact(first) * _context().pi / 180
        return self._power(*values) if kind == "pow" else self._call(node.value, values)

    @staticmethod
    def add(a: Value, b: Value) -> Value:
        a, b = _alike(a, b)
        if isinstance(a, Fraction):
            return a + b
        smaller, larger = sorted((abs(a), abs(b)))
        if 0 < smaller < _SMALLEST_RATIO * larger:
            raise OutOfReach  # The smaller term would vanish, and π + 10^-100 would pass for π.
        return Fraction(0) if abs(a + b) <= _ROUNDING_ERROR * larger else a + b

    def _power(self, base: Value, exponent: Value) -> Value:
        rational = isinstance(exponent, Fraction)
        if rational and exponent.denominator == 1 and isinstance(base, Fraction):
            if (_bits(base) - 2) * abs(exponent) > MAX_BITS:
                raise OutOfReach
            return base ** int(exponent)
        if abs(exponent) > MAX_BITS or 0 < abs(exponent) < _SMALLEST_RATIO:
            raise OutOfReach
        self.spend(25)
        if rational and exponent.denominator % 2 and is_real(base) and base < 0:
            return (-1) ** (exponent.numerator % 2) * inexact(-base) ** inexact(exponent)
        return inexact(base) ** inexact(exponent)

    def _call(self, name: str, values: list[Value]) -> Value:
        context, first = _context(), values[0]
        self.spend(5)
        if name in ("ln", "lg", "log") and len(values) <= 1 + (name == "log"):
            self.spend(40)
            natural = name == "ln" or (name == "log" and self.natural_log)
            base = inexact(values[1]) if len(values) == 2 else context.e if natural else 10
            return context.log(inexact(first), base)
        if name in _ANALYTIC and len(values) == 1:
            self.spend(40)
            if (
                abs(first) > (100 if name in ("tanh", "coth", "sech", "csch") else 10**5)
                or 0 < abs(first) < 1e-20
            ):
                raise OutOfReach
            result = getattr(context, _ANALYTIC[name])(inexact(first))
            if name in _CIRCULAR and abs(result) > 1 / _ROUNDING_ERROR:
                raise Undefined
            return Fraction(0) if name != "exp" and abs(result) < _ROUNDING_ERROR else result
        if name == "abs" and len(values) == 1:
            return abs(first)
        if not all(map(is_real, values)):
            raise Undefined
        if name in ("min", "max"):
            return (min if name == "min" else max)(values, key=inexact)
        if name in ("floor", "ceil") and len(values) == 1:
            if (whole := _integer(first)) is not None:
                return Fraction(whole)
            below = math.floor(first) if isinstance(first, Fraction) else int(context.floor(first))
            return Fraction(below + (name == "ceil"))
        integers = [whole for value in values if (whole := _integer(value)) is not None]
        if len(integers) < len(values):
            raise Undefined
        return Fraction(self._count(name, integers))

    def _count(self, name: str, integers: list[int]) -> int:
        if name in ("gcd", "lcm"):
            if sum(each.bit_length() for each in integers) > MAX_BITS // 10:
                raise OutOfReach
            return math.gcd(*integers) if name == "gcd" else math.lcm(*integers)
        if name == "mod":
            return integers[0] % integers[1]
        if name not in ("binom", "factorial", "double factorial"):
            raise Undefined
        n = integers[0]
        factors = min(integers[1], max(n - integers[1], 0)) if name == "binom" else n
        if n < 0:
            raise Undefined
        if factors * n.bit_length() > MAX_BITS:
            raise OutOfReach
        self.spend(max(factors, 0) // 4)
        if name == "binom":
            return math.comb(n, integers[1])
        return math.factorial(n) if name == "factorial" else math.prod(range(n, 0, -2))


def _alike(a: Value, b: Value) -> tuple[Value, Value]:
    return (a, b) if isinstance(a, Fraction) and isinstance(b, Fraction) else (inexact(a), inexact(b))


def _integer(value: Value) -> int | None:
    if isinstance(value, Fraction):
        return value.numerator if value.denominator == 1 else None
    if abs(value) > 1 / _SMALLEST_RATIO:
        raise OutOfReach
    nearest = _context().nint(value)
    return int(nearest) if close(value, nearest) else None
