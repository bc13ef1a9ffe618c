"""The Python in a text: its fenced blocks, and the starter code of a prompt."""

import ast
import re
import threading
import warnings
from collections.abc import Iterator
from functools import cache
from importlib import import_module

MAX_SOURCE = 200_000
"""Characters of a solution."""

LEETCODE_MODULES = (
    *("sys", "io", "json", "re", "string", "datetime", "copy", "random", "statistics", "operator", "math"),
    *("itertools", "functools", "bisect", "heapq", "typing", "collections", "sortedcontainers"),
)
"""LeetCode imports these and all their names for a solution. Where two have one name, the later one's counts."""

_FENCE = re.compile(
    r"^[ \t]{0,20}```[ \t]*([\w+#]*)[^\n`]*$|```[ \t]*(python3?|py)[ \t]*$|```[ \t]*$",
    re.MULTILINE | re.IGNORECASE,
)
_STARTER = re.compile(r"^(?:from \S+ import |import |def |class ).*(?:\"\"\"|''')", re.MULTILINE | re.DOTALL)
_FILTERS = threading.Lock()


def parsed(source: str | bytes) -> ast.Module | None:
    try:
        with _FILTERS, warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@cache
def exported_by(module: str) -> frozenset[str]:
    """What `from module import *` binds."""
    names = vars(import_module(module))
    return frozenset(names.get("__all__") or (name for name in names if not name.startswith("_")))


def fenced_blocks(text: str) -> Iterator[str]:
    """Each fenced block of Python."""
    opening = None
    for fence in _FENCE.finditer(text):
        if opening is None:
            opening = fence
            continue
        if (opening[1] or opening[2] or "py").lower().startswith("py"):
            yield text[opening.end() : fence.start()].strip("\r\n")
        opening = None


def starter_code(question: str) -> str:
    """The code that a prompt gives to be completed, as HumanEval's do."""
    unfenced = _STARTER.search(question[:MAX_SOURCE]) if '"""' in question or "'''" in question else None
    candidates = [*fenced_blocks(question), question, unfenced[0] if unfenced else ""]
    return next((code for code in candidates if "def " in code and parsed(code)), "")


def helpers_of(starter: str) -> str:
    """The starter's imports and finished definitions. The tests get these, and not the solution's copies."""
    body = (parsed(starter) or ast.Module([], [])).body
    definitions = [node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    # The last definition is the task, even where it has a body to be repaired.
    finished = [
        node
        for node in definitions[:-1]
        if any(isinstance(part, ast.Return | ast.Assign) for part in ast.walk(node))
    ]
    return "\n".join(
        ast.unparse(node)
        for node in body
        if isinstance(node, ast.Import | ast.ImportFrom) or node in finished
    )
