"""How a value is written, as opposed to what it is: its notation, its factors, and the arithmetic left undone in it."""

import math
from collections import Counter
from fractions import Fraction

from passband.verifiers.math.notation.tree import Node, bare, symbols, walk

_COMMUTATIVE = ("add", "mul", "list", "set")
_PROCEDURES = ("gcd", "lcm", "mod", "min", "max", "floor", "ceil")
_LARGEST_ROOT_TRIED, _MAX_FACTORS = 100, 10
"""How far a radicand is searched for powers, and a fraction for common factors. Bounds, set by judgement."""


def unsigned(node: Node) -> Node:
    while node.kind in ("paren", "neg", "unit"):
        node = node.args[0]
    return node


def is_rational(node: Node) -> bool:
    """Whether it is written as a number, or as a fraction of two."""
    node = unsigned(node)
    return node.kind == "num" or (
        node.kind in ("div", "ratio") and all(unsigned(part).kind == "num" for part in node.args)
    )


def notation(node: Node) -> str:
    """`fraction`, `mixed`, `decimal`, `scientific` or `percent`, or else empty."""
    node = unsigned(node)
    if node.kind == "percent":
        return "percent"
    if node.kind == "num":
        if node.written and Fraction(node.written) != abs(node.value):
            return "scientific"
        return "decimal" if node.value.denominator > 1 else ""
    if is_rational(node):
        # The parser computes a mixed number's parts, so they have no written digits.
        return "fraction" if unsigned(node.args[0]).written else "mixed"
    if node.kind == "mul" and len(node.args) == 2 and node.args[0].kind == "num":
        is_power = node.args[1].kind == "pow" and node.args[1].args[0].value == 10
        return "scientific" if is_power and 1 <= abs(node.args[0].value) < 10 else ""
    return ""


def outline(node: Node) -> str:
    """The same for two expressions that differ only in brackets, or in the order of terms and factors."""
    node = bare(node)
    if node.kind == "num":
        return f"{node.value.numerator:x}/{node.value.denominator:x}"  # Python limits decimal digits.
    parts = [outline(part) for part in node.args]
    return f"{node.kind}{node.value}({','.join(sorted(parts) if node.kind in _COMMUTATIVE else parts)})"


def leaves(node: Node) -> Counter[object]:
    """Its variables, constants, root signs and numbers. Signs and ones come and go as a formula is rearranged."""
    if _is_root(node):
        return leaves(node.args[0]) + Counter(["√"])
    if node.args:
        return sum(map(leaves, node.args), Counter())
    return Counter({abs(node.value) if node.kind == "num" else node.value} - {1})


def _is_root(node: Node) -> bool:
    return node.kind == "pow" and unsigned(node.args[1]).kind == "div" and is_rational(node.args[1])


def factor_count(node: Node, *, constants: bool) -> int:
    """With multiplicity. An expression that divides by a variable is one factor, as x(1 + 1/x) is no factoring."""
    node = unsigned(node)
    if any(part.kind == "div" and symbols(part.args[1]) for part in walk(node)):
        return 1
    if node.kind == "mul":
        return sum(factor_count(part, constants=constants) for part in node.args)
    if node.kind == "pow" and node.args[1].kind == "num":
        return factor_count(node.args[0], constants=constants) * int(node.args[1].value)
    return bool(symbols(node)) or (constants and (node.kind != "num" or abs(node.value) != 1))


def is_expanded(node: Node) -> bool:
    products = (part for part in walk(node) if part.kind in ("mul", "pow", "neg"))
    return all(
        bare(factor).kind != "add"
        for part in products
        for factor in (part.args[:1] if part.kind == "pow" else part.args)
    )


def procedures(node: Node) -> set[str]:
    """Its operations that only name a search among known values, as `gcd(84, 126)` and `A ∩ B` do."""
    return {
        part.value or part.kind
        for part in walk(node)
        if (part.kind == "intersection" or (part.kind == "call" and part.value in _PROCEDURES))
        and not symbols(part)
    }


def term_count(node: Node) -> int:
    return len(_operands(node))


def squared_sums(node: Node) -> int:
    return sum(part.kind == "pow" and bare(part.args[0]).kind == "add" for part in walk(node))


def roots_in_denominators(node: Node) -> int:
    below = [part.args[1] for part in walk(node) if part.kind == "div"]
    below += [part for part in walk(node) if part.kind == "pow" and _is_negative(part.args[1])]
    return sum(_is_root(each) for part in below for each in walk(part))


def _is_negative(node: Node) -> bool:
    return any(part.kind == "neg" or (part.kind == "num" and part.value < 0) for part in walk(node))


def steps_left(node: Node) -> int:
    """How many of its operations mere arithmetic would remove: `2 + 3`, `x + 2x`, `1x`, `6/8`, `2^3`, `√12`."""
    return 0 if notation(node) == "scientific" else _steps_at(node) + sum(map(steps_left, node.args))


def _steps_at(node: Node) -> int:
    parts = [unsigned(part) for part in node.args]
    numbers = [abs(part.value) for part in parts if part.kind == "num"]
    if node.kind == "add":
        terms = _operands(node)
        return len(terms) - len(set(map(_without_coefficient, terms))) + numbers.count(0)
    if node.kind == "mul":
        # Two like roots of numbers make one.
        others = [
            outline(part.args[1] if _is_root(part) and is_rational(part.args[0]) else part)
            for part in parts
            if not is_rational(part)
        ]
        repeats = len(others) - len(set(others))
        return max(0, len(parts) - len(others) - 1) + repeats + numbers.count(0) + numbers.count(1)
    if node.kind in ("div", "ratio"):
        if len(numbers) == len(parts):
            whole = all(number.denominator == 1 for number in numbers)
            return not whole or math.gcd(*map(int, numbers)) > 1 or (node.kind == "div" and numbers[1] == 1)
        return all(map(is_rational, parts)) or _cancels(parts[0], parts[1]) or parts[1].value == 1
    if node.kind == "pow":
        base, exponent = parts
        if exponent.kind == "num":
            return is_rational(base) or exponent.value in (0, 1)
        return base.kind == "num" and is_rational(exponent) and _holds_power(base.value, exponent.args[1])
    if node.kind == "neg":
        inner = bare(node.args[0])
        return inner.kind == "neg" or (inner.kind == "num" and inner.value < 0)
    return node.kind == "call" and node.value not in ("ln", "log", "lg") and all(map(is_rational, parts))


def _cancels(top: Node, bottom: Node) -> bool:
    above, below = (
        [unsigned(part) for part in side.args] if side.kind == "mul" else [side] for side in (top, bottom)
    )
    return any(
        math.gcd(a.value.numerator, b.value.numerator) > 1
        if a.kind == b.kind == "num"
        else outline(a) == outline(b)
        for a in above[:_MAX_FACTORS]
        for b in below[:_MAX_FACTORS]
    )


def _operands(node: Node) -> list[Node]:
    """The terms of a sum, with those of the sums inside it."""
    node = unsigned(node)
    return [term for part in node.args for term in _operands(part)] if node.kind == "add" else [node]


def _without_coefficient(term: Node) -> str:
    factors = term.args if term.kind == "mul" else (term,)
    return ",".join(sorted(outline(unsigned(factor)) for factor in factors if not is_rational(factor)))


def _holds_power(radicand: Fraction, index: Node) -> bool:
    return index.value in (2, 3) and any(
        radicand % root ** int(index.value) == 0 for root in range(2, _LARGEST_ROOT_TRIED)
    )
