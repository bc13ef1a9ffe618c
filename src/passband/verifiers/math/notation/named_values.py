"""The names that an answer gives its values: `x = 5`, `f(x) = 2x`, `minimum: 3`."""

import re
from collections.abc import Sequence
from itertools import permutations

from passband.verifiers.math.notation.regions import names_region
from passband.verifiers.math.notation.tree import Node, bare, number, symbols, walk


def _subject(node: Node) -> set[str]:
    return symbols(node.args[0]) if node.kind == "relation" and is_name(node.args[0]) else set()


def is_name(node: Node) -> bool:
    """`x`, `f(x)`, `AB`, `dy/dx` or `(a, b)`: what an equation gives the value of."""
    if node.kind == "bracket":
        return all(map(is_name, node.args))
    if node.kind == "paren":
        return is_name(node.args[0])
    if node.kind == "div":
        return all(part.kind == "mul" and part.args[0].value == "d" for part in node.args)
    if node.kind == "mul" and node.args[0].kind == "pow" and node.args[0].args[1].value == -1:
        return is_name(node._replace(args=(node.args[0].args[0], *node.args[1:])))
    if node.kind == "mul" and node.args[0].kind == "symbol":
        applied = len(node.args) == 2 and node.args[1].kind in ("paren", "bracket")
        plain = applied and all(part.kind in ("symbol", "num") for part in node.args[1].args)
        return plain or all(part.kind == "symbol" and part.value.isupper() for part in node.args)
    return node.kind == "symbol" or (node.kind == "constant" and node.value in "ei")


def name_and_value(node: Node) -> tuple[str, Node]:
    """What a part is called, if anything, and its value. A function's own variables get standard names."""
    if node.kind == "label":
        return node.value, name_and_value(node.args[0])[1]
    if (
        node.kind == "mul"
        and len(node.args) == 2
        and node.args[1].kind == "bracket"
        and node.args[0].kind == "symbol"
        and node.args[0].value.isupper()
    ):
        return node.args[0].value, node.args[1]  # the point P(1, 2)
    if node.kind != "relation" or not {"=", "≈"}.issuperset(node.value):
        return "", node
    sides, signs = node.args, node.value
    if len(sides) == 2 and sides[1].kind == "symbol" and not symbols(sides[0]):
        sides = sides[::-1]
    if not is_name(sides[0]) or (sides[0].kind == "symbol" and sides[0].value in symbols(sides[-1])):
        return "", node
    value = sides[1] if len(sides) == 2 else Node("relation", sides[1:], signs[1:])
    applied = sides[0].kind == "mul" and sides[0].args[1].kind != "symbol"
    return _text_of(sides[0].args[0] if applied and symbols(sides[0].args[1]) else sides[0]), value


def _text_of(node: Node) -> str:
    if node.kind == "num":
        return f"{node.value.numerator:#x}/{node.value.denominator:#x}"  # Python limits decimal digits.
    return ",".join(map(_text_of, node.args)) if node.args else str(node.value)


def bound_variables(node: Node) -> list[str]:
    """The x of `f(x) = ...`."""
    if node.kind == "relation" and (head := node.args[0]).kind == "mul" and is_name(head):
        return [part.value for part in head.args[1].args if part.kind == "symbol"]
    return []


def same_name(a: str, b: str) -> bool:
    """Names in words match by their start, `min` and `minimum value`. A word and a symbol cannot be compared."""
    if not a or not b or a == b:
        return True
    worded = [bool(re.fullmatch("[a-z]{3}[a-z0-9 ']*", name)) for name in (a, b)]
    if all(worded):
        first, second = ({word[:3] for word in name.split()} for name in (a, b))
        return first <= second or second <= first
    return any(worded) or ("," in a) != ("," in b) or {a, b} == {"y", "f"}


def by_name(items: Sequence[Node]) -> tuple[Node, ...]:
    return tuple(sorted(items, key=lambda item: name_and_value(item)[0]))


def renamings(answer: Node, gold: Node, prompt: str) -> list[dict[str, str]]:
    """A free parameter may have any name: kπ is nπ. A variable that the prompt names may not.

    Without a prompt, only the usual names of a constant and of a period's count are known to be free.
    """
    given, wanted = symbols(answer), symbols(gold)
    ours, theirs = sorted(given - wanted - _subject(answer)), sorted(wanted - given - _subject(gold))
    if not 0 < len(ours) == len(theirs) <= 2 or bare(gold).kind == "symbol" or names_region(gold):
        return []
    if _are_named(ours + theirs, prompt):
        return []
    periodic = any(part.value == "π" or part.kind == "degrees" for part in walk(gold))
    usual = set(ours + theirs) <= set("cCK") or (periodic and set(ours + theirs) <= set("kmn"))
    if usual or (prompt and gold.kind in ("bracket", "relation", "list")):
        return [dict(zip(ours, order, strict=True)) for order in permutations(theirs)]
    return []


def other_periods(answer: Node, gold: Node, prompt: str) -> list[Node]:
    """As k runs over the integers, so do k + 1 and -k: the solutions `kπ - π/4` are also `kπ + 3π/4`."""
    counts = symbols(gold) - _subject(gold)
    if not prompt or counts not in ({"k"}, {"n"}) or not counts <= symbols(answer):
        return []
    (name,) = counts
    if _are_named([name], prompt):
        return []
    k = Node("symbol", (), name)
    others = (Node("add", (k, number(1))), Node("add", (k, number(-1))), Node("neg", (k,)))
    return [_replaced(answer, k, Node("paren", (other,))) for other in others]


def _replaced(node: Node, old: Node, new: Node) -> Node:
    return new if node == old else node._replace(args=tuple(_replaced(part, old, new) for part in node.args))


def _are_named(names: list[str], prompt: str) -> bool:
    letters = "|".join(map(re.escape, names))
    return bool(re.search(rf"(?<![A-Za-z\\'])(?![aA] [a-z]{{2}})(?:{letters})(?![A-Za-z])", prompt))
