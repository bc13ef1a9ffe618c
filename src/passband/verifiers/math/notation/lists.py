"""Writing out the lists that an answer abbreviates."""

from itertools import permutations, product

from passband.verifiers.math.notation.named_values import by_name, is_name, name_and_value
from passband.verifiers.math.notation.tree import Node, Unreadable, bare, number, symbols, walk

ELLIPSIS = Node("text", (), "…")
_MAX_ITEMS = 200
"""How long a list may become. A bound on the work, set by judgement."""


def continued(items: list[Node]) -> list[Node]:
    """`1, 3, …, 9` in full. The numbers before the dots must show the step, and a single one counts up by 1."""
    place = items.index(ELLIPSIS)
    shown = [name_and_value(item)[1] for item in (*items[:place], *items[place + 1 : place + 2])]
    if not 0 < place < len(items) - 1 or ELLIPSIS in items[place + 1 :] or {n.kind for n in shown} != {"num"}:
        raise Unreadable
    *start, end = (node.value for node in shown)
    step = start[1] - start[0] if place > 1 else 1
    if not step or (end - start[0]) % step or not place <= (count := (end - start[0]) // step) <= _MAX_ITEMS:
        raise Unreadable
    values = [start[0] + step * turn for turn in range(count)]
    if values[:place] != start:
        raise Unreadable
    return [*items[:place], *map(number, values[place:]), *items[place + 1 :]]


def permuted(node: Node) -> Node:
    """Each of these tuples in every order."""
    node = name_and_value(spread(node))[1]
    points = [name_and_value(item)[1] for item in (node.args if node.kind in ("list", "set") else (node,))]
    if len(points) > 8 or any(point.kind != "bracket" or len(point.args) > 4 for point in points):
        raise Unreadable
    orders = (point._replace(args=order) for point in points for order in permutations(point.args))
    return Node("list", tuple(dict.fromkeys(orders)), ",")


def spread(node: Node) -> Node:
    """`1 ± x` and `a = b = 1` are lists of two, and `x = 1, y = 2 or x = 3, y = 4` is a list of two points."""
    node = bare(node)
    if (
        node.kind == "relation"
        and node.value in (("=",), ("∈",))
        and node.args[1].kind == "set"
        and is_name(node.args[0])
    ):
        node = node.args[1]
    if node.kind in ("list", "set"):
        items = [each for item in node.args for part in _each_name(item) for each in _either_sign(part)]
        return _as_points(node._replace(args=tuple(items)))
    items = [each for part in _each_name(node) for each in _either_sign(part)]
    return node if len(items) == 1 else Node("list", tuple(items), ",")


def _each_name(node: Node) -> list[Node]:
    if node.kind != "relation" or len(node.args) < 3 or set(node.value) != {"="} or symbols(node.args[-1]):
        return [node]
    if any(side.kind != "symbol" for side in node.args[:-1]):
        return [node]
    return [Node("relation", (name, node.args[-1]), ("=",)) for name in node.args[:-1]]


def _as_points(listed: Node) -> Node:
    names = [name_and_value(item)[0] for item in listed.args]
    size = len(set(names))
    if not (1 < size < len(names) and all(names) and names == names[:size] * (len(names) // size)):
        return listed
    points = (
        Node("bracket", by_name(listed.args[at : at + size]), "()") for at in range(0, len(names), size)
    )
    return listed._replace(args=tuple(points))


def _either_sign(node: Node) -> list[Node]:
    signs = [part.value for part in walk(node) if part.kind == "pm"]
    if not signs or node.kind == "set":
        return [node]
    if node.kind == "bracket" and len(signs) < 5 and "∓" not in signs:
        # The signs of (±1, ±1) are independent.
        return [node._replace(args=parts) for parts in product(*map(_either_sign, node.args))]
    return [_signs(node, True), _signs(node, False)]


def _signs(node: Node, plus: bool) -> Node:
    if node.kind == "pm":
        inner = _signs(node.args[0], plus)
        return inner if plus == (node.value == "±") else Node("neg", (inner,))
    return node._replace(args=tuple(_signs(part, plus) for part in node.args)) if node.args else node
