"""From a response to the program that it offers. Nothing here runs that program.

A bare function body completes the prompt's starter code. LeetCode's imports are supplied only in its kinds of task:
the tests call a class or import those modules with `*`, the gold has `fn_name`, or the code uses nodes. Tests may
call the methods of `Solution` as plain functions.
"""

import ast
import builtins
import re
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache

from passband.verifiers.code.nodes import NODES
from passband.verifiers.code.sources import LEETCODE_MODULES, MAX_SOURCE, exported_by, fenced_blocks, parsed

_MAX_BLOCKS = 20
_CODE_LIKE = re.compile(r"[=(]|\b(?:return|pass|raise|import)\b")
_READS_INPUT = re.compile(r"\b(?:input|open|read)\(|\bstdin\b|= ?input\b")
_AMID_PROSE = re.compile(r"^(?:(?:def|class|import|from) \w.*\n?(?:[ \t].*\n?|\n)*)+", re.MULTILINE)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_PRINTS = re.compile(r"\bprint\b|\bstdout\b|\.write")
_IDLE_CLASS = """class {}:
    def __init__(self, *_, **__): pass
    def __getattr__(self, _): return lambda *_, **__: None"""


def solution_in(text: str, wanted: list[str], starter: str) -> str | None:
    """The last block that defines what the tests call, or that reads and prints; without fences, the whole text."""
    blocks = _code_blocks(text)
    names = "|".join(map(re.escape, wanted))
    sign = (
        re.compile(rf"\b(?:def|class) +(?:{names})\b|^(?:{names}) *=", re.MULTILINE)
        if wanted
        else _READS_INPUT
    )
    # A lone line that is not Python only quotes a signature.
    candidates = [
        block for block in blocks if sign.search(block) and ("\n" in block or parsed(block.strip()))
    ]
    if not wanted:
        candidates = list(filter(_PRINTS.search, candidates)) or candidates
    code = (candidates or blocks or [""])[-1]
    if not code.strip() or len(code) > MAX_SOURCE:
        return None
    code = textwrap.dedent(code)
    # A starter that has a body already must not earn the response a pass.
    if starter.rstrip().endswith(('"""', "'''", "pass", "...")) and not sign.search(code):
        return f"{starter.rstrip()}\n{textwrap.indent(code, _indentation(starter))}"
    return code


def sources_of(code: str, text: str, wanted: list[str], helpers: str, *, leetcode: bool) -> list[str]:
    """What to run in order: the prompt's helpers, what the code takes from the response's other blocks, the code."""
    tree = parsed(code)
    if tree is None:
        return [code]
    if wanted:
        code, tree = _without_examples(code, tree)
    others = [block for block in map(textwrap.dedent, _code_blocks(text)) if code not in block]
    missing = (_used(tree) | set(wanted)) - _bound(tree.body)
    sources = [helpers, *_definitions_for(missing, others), code]
    classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
    leetcode |= not classes.keys().isdisjoint(["Solution", *wanted]) or any(name in code for name in NODES)
    if not wanted or not leetcode:
        return sources
    # LeetCode, where this style comes from, imports these for a solution, and calls its methods as functions.
    methods = _bound(classes["Solution"].body if "Solution" in classes else []) & set(wanted) - _bound(
        tree.body
    )
    return [
        _leetcode_imports(tree, wanted),
        *sources,
        *(f"{name} = lambda *a, **k: Solution().{name}(*a, **k)" for name in sorted(methods)),
    ]


def doing_nothing(wanted: list[str]) -> list[str]:
    """A solution in which each of these names is a function that returns None, or a class of such methods."""
    return [(_IDLE_CLASS if name[0].isupper() else "def {}(*_, **__): pass").format(name) for name in wanted]


def _code_blocks(text: str) -> list[str]:
    text = text[-2 * MAX_SOURCE :]
    if "<answer>" in text:
        text = text.rpartition("<answer>")[2].partition("</answer>")[0]
    if "```" in text and (blocks := list(fenced_blocks(text))):
        return blocks[-_MAX_BLOCKS:]
    # A base model goes on from inside the prompt's fence, and closes it.
    bare, fence, rest = text.partition("```")
    if not _CODE_LIKE.search(bare) or (fence and (rest[:1].isalpha() or not bare.strip())):
        return []
    if bare.lstrip("\r\n")[0] in " \t" or parsed(bare):
        return [bare]
    return _AMID_PROSE.findall(bare)[-_MAX_BLOCKS:] or [bare]


def _indentation(starter: str) -> str:
    last = starter.rstrip().rpartition("\n")[2]
    return last[: len(last) - len(last.lstrip())] or "    "


def _without_examples(code: str, tree: ast.Module) -> tuple[str, ast.Module]:
    """Drop the examples after the last definition, which may wait for input or assert something false."""
    last = max((place for place, node in enumerate(tree.body) if isinstance(node, _DEFINITIONS)), default=-1)
    for place, node in enumerate(tree.body):
        if place > last >= 0 and _is_example(node) and node.col_offset == 0:
            kept = ast.Module(tree.body[:place], [])
            if _used(kept).isdisjoint(_bound(tree.body[place:]) - _bound(kept.body)):
                return "\n".join(code.split("\n")[: node.lineno - 1]).rstrip(), kept
            break
    return code, tree


def _definitions_for(missing: set[str], blocks: list[str]) -> list[str]:
    """The latest definition of each missing name, and of the names that those use, in the order written."""
    statements = [statement for block in blocks for statement in _statements(block)]
    latest = {
        name: place
        for place, (node, _) in enumerate(statements)
        if isinstance(node, _DEFINITIONS) or not _is_example(node)
        for name in _bound([node])
    }
    chosen: set[int] = set()
    while missing:
        if (place := latest.get(missing.pop())) is not None and place not in chosen:
            chosen.add(place)
            missing |= _used(statements[place][0])
    return list(dict.fromkeys(statements[place][1] for place in sorted(chosen)))


def _statements(block: str) -> Iterator[tuple[ast.stmt, str]]:
    """Each statement that starts a line, and its text."""
    lines = block.split("\n")
    for node in tree.body if (tree := parsed(block)) else ():
        if node.col_offset == 0:
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            yield node, "\n".join(lines[first - 1 : node.end_lineno])


def _is_example(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assert) or not _used(node).isdisjoint({"input", "print"})


def _used(node: ast.AST) -> set[str]:
    """The names that must come from outside: those that are read, and are no parameter or variable within."""
    read = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    return read - _assigned_within(node)


def _assigned_within(node: ast.AST) -> set[str]:
    parts = list(ast.walk(node))
    stored = {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
    return stored | {part.arg for part in parts if isinstance(part, ast.arg)}


def _bound(statements: Iterable[ast.stmt]) -> set[str]:
    names = set()
    for node in statements:
        if isinstance(node, _DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names |= {alias.asname or alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names |= _assigned_within(node)
    return names


def _leetcode_imports(tree: ast.Module, wanted: list[str]) -> str:
    """Only of the names that the code has, because to import all would slow every run."""
    nodes = list(ast.walk(tree))
    names = {node.id for node in nodes if isinstance(node, ast.Name)} - {*wanted, *vars(builtins)}
    called = {getattr(node.func, "id", None) for node in nodes if isinstance(node, ast.Call)}
    homes = _leetcode_homes()
    # `bisect`, `copy` and `random` are each a module and a function in it.
    modules = names & set(LEETCODE_MODULES) - called
    return "\n".join(
        f"import {name}" if name in modules else f"from {homes[name]} import {name}"
        for name in sorted(modules | names & homes.keys())
    )


@cache
def _leetcode_homes() -> dict[str, str]:
    return {name: module for module in LEETCODE_MODULES for name in exported_by(module)}
