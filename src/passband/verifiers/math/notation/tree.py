"""What an answer is parsed into."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple


class Unreadable(Exception):
    """The text is not in the grammar."""


class Node(NamedTuple):
    """A parsed answer, or a part of one.

    Scalars: num, symbol, constant, add, mul, neg, div, pow, call, series, paren, percent, degrees, pm.
    Dressed scalars: unit, base, clock, ratio, label.
    Structures: list, bracket, set, matrix, relation, union, intersection, without, builder, domain, cases, text.
    """

    kind: str
    args: tuple["Node", ...] = ()
    value: Any = None
    written: str = ""
    """A number's digits as they were written, without any exponent."""


def number(value: int | Fraction, written: str = "") -> Node:
    return Node("num", (), Fraction(value), written)


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (part := pending.pop())
        pending += part.args


def symbols(node: Node) -> set[str]:
    return {part.value for part in walk(node) if part.kind == "symbol"}


def renamed(node: Node, names: dict[str, str]) -> Node:
    if node.kind == "symbol":
        return node._replace(value=names.get(node.value, node.value))
    return node._replace(args=tuple(renamed(part, names) for part in node.args))


def bare(node: Node) -> Node:
    """Without the parentheses around it."""
    while node.kind == "paren":
        node = node.args[0]
    return node
