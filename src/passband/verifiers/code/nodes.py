"""LeetCode's linked lists and trees, and the lists that stand for them in JSON cases. This also runs in the sandbox."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

NODES = {
    "ListNode": "class ListNode:\n    def __init__(self, val=0, next=None):\n        self.val, self.next = val, next",
    "TreeNode": "class TreeNode:\n    def __init__(self, val=0, left=None, right=None):\n"
    "        self.val, self.left, self.right = val, left, right",
}
_LINKS = {"ListNode": ("next",), "TreeNode": ("left", "right")}


def taking_lists(function: Callable[..., Any], classes: Mapping[str, Any]) -> Callable[..., Any]:
    """The function, with a list in place of each node that its annotations name."""
    hints = {name: str(hint) for name, hint in getattr(function, "__annotations__", {}).items()}
    if not any(kind in hint for hint in hints.values() for kind in NODES):
        return function
    code = function.__code__
    parameters = code.co_varnames[hasattr(function, "__self__") : code.co_argcount]

    def converted(value: Any, hint: str, convert: Callable[[Any, str], Any]) -> Any:
        kind = next((kind for kind in NODES if kind in hint), None)
        if kind is None:
            return value
        return [convert(item, kind) for item in value] if "list[" in hint.lower() else convert(value, kind)

    def call(*arguments: Any) -> Any:
        nodes = [
            converted(value, hints.get(name, ""), lambda values, kind: _built(values, classes[kind], kind))
            for name, value in zip(parameters, arguments, strict=False)
        ]
        return converted(function(*nodes), hints.get("return", ""), _listed)

    return call


def _built(values: list[Any] | None, node: Any, kind: str) -> Any:
    """The values are in level order, with null for a missing child."""
    if not values:
        return None
    root = node(values[0])
    vacancies = deque((root, link) for link in _LINKS[kind])
    for value in values[1:]:
        parent, link = vacancies.popleft()
        if value is not None:
            setattr(parent, link, child := node(value))
            vacancies.extend((child, link) for link in _LINKS[kind])
    return root


def _listed(root: Any, kind: str) -> list[Any]:
    values, waiting = [], deque([root])
    while waiting:
        node = waiting.popleft()
        values.append(None if node is None else node.val)
        waiting.extend(() if node is None else (getattr(node, link) for link in _LINKS[kind]))
    while values and values[-1] is None:
        values.pop()
    return values
