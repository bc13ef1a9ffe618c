"""Reading tests that are written in Python: what they take from the solution, and how they must be run."""

import ast
import builtins
import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from passband.verifiers.code.nodes import NODES
from passband.verifiers.code.sandbox import PACKAGES
from passband.verifiers.code.sources import LEETCODE_MODULES, exported_by, parsed

_MODULES = {name: name for name in (*sys.stdlib_module_names, *PACKAGES)} | {"np": "numpy"}
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_XUNIT_HOOKS = re.compile(r"(?:setup|teardown)_(?:module|function)")
_CROSSING_PATCHES = ("builtins.input", "sys.stdout")
_BRANCHES = (ast.If, ast.Try, ast.With, ast.For, ast.While, ast.Return, ast.Match)


class BadTests(Exception):
    """The gold is not a usable set of tests."""


class Script(NamedTuple):
    source: str
    free: list[str]
    """The names that the tests leave to the solution."""
    modules: dict[str, str]
    """Modules that the tests use without importing them. They get the real ones."""
    aliases: list[str]
    """The module names under which the tests import the solution."""
    uncalled: list[str]
    """Test functions and classes that the source leaves to a framework. `unittest` finds its own."""
    framework: str | None
    shared: dict[str, str]
    """The source of each class, such as `ListNode`, that the tests define for the solution to use."""
    leetcode: bool
    """Whether the tests begin with LeetCode's imports, which the solution may then rely on."""
    exact: bool
    """Whether each check compares a call with a literal, so that only one answer passes."""
    surely_checks: bool
    """Whether the source alone shows that a solution that does nothing fails."""
    patched: str | None
    """What the tests replace with a mock, which a solution in another process would not see."""


@lru_cache(maxsize=64)
def read_script(gold: str) -> Script:
    tree = parsed(gold)
    if tree is None:
        raise BadTests("the tests are not Python")
    nodes = list(ast.walk(tree))
    examples = _doctest_examples(nodes) if "doctest" in gold else []
    nodes += examples
    if not (examples or any(map(_is_check, nodes))):
        raise BadTests("the tests assert nothing")
    used = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    attributes = {
        (node.value.id, node.attr)
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    }
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    stars = {
        node.module for node in imports if isinstance(node, ast.ImportFrom) and node.names[0].name == "*"
    }
    undefined = {name for name in used - _defined(tree, nodes) if not name.startswith("__")}
    modules = {name: _MODULES[name] for name, _ in attributes if name in undefined and name in _MODULES}
    undefined -= modules.keys()
    given = set(vars(builtins)).union(*(exported_by(name) for name in LEETCODE_MODULES if name in stars))
    aliases, imported = _solution_imports(tree, imports, attributes, alone=not undefined - given)
    # A built-in's name goes to the solution only if the tests call nothing else, as when the task is to write `sum`.
    free = (undefined - given) | imported or undefined
    if not free:
        raise BadTests("the tests use nothing of the solution")
    shared = {
        node.name: ast.unparse(node) for node in tree.body if _is_shared(node) and hasattr(node, "name")
    }
    if "Solution" in free:
        supplied = {name: NODES[name] for name in free & NODES.keys() - imported}
        free, shared = free - supplied.keys(), shared | supplied
    uncalled = _uncalled(tree, used)
    framework = _framework(tree, uncalled, gold)
    asked = free | {"candidate"}
    return Script(
        gold,
        sorted(free),
        modules,
        sorted(aliases),
        [node.name for node in uncalled],
        framework,
        shared,
        leetcode=not stars.isdisjoint(LEETCODE_MODULES),
        exact=not examples and all(_compares_with_literal(node, asked) for node in nodes if _is_check(node)),
        surely_checks=framework != "pytest"
        and any(_needs_a_result(node, asked) for node in _run(tree, uncalled)),
        patched=next(filter(None, map(_patched, nodes)), None),
    )


def _doctest_examples(nodes: list[ast.AST]) -> list[ast.AST]:
    """The nodes of the code in docstrings, if the script runs it."""
    import doctest

    called = {getattr(node, "attr", "") or getattr(node, "id", "") for node in nodes}
    if called.isdisjoint({"testmod", "run_docstring_examples", "DocTestSuite"}):
        return []
    texts = (
        ast.get_docstring(node) for node in nodes if isinstance(node, ast.Module | ast.ClassDef | _FUNCTIONS)
    )
    try:
        examples = [each for text in texts for each in doctest.DocTestParser().get_examples(text or "")]
    except ValueError as error:
        raise BadTests(f"a doctest cannot be read: {error}") from None
    return [node for each in examples if (tree := parsed(each.source)) for node in ast.walk(tree)]


def _is_check(node: ast.AST) -> bool:
    name = getattr(node, "attr", "") or getattr(node, "id", "")
    return isinstance(node, ast.Assert | ast.Raise) or "assert" in name or name in ("raises", "fail")


def _defined(tree: ast.Module, nodes: list[ast.AST]) -> set[str]:
    # The f of a closing `check(f)` is the solution's, even if a parameter has that name.
    entry_points = {
        argument.id for call in _calls(tree.body) for argument in call.args if isinstance(argument, ast.Name)
    }
    names = {node.arg for node in nodes if isinstance(node, ast.arg)} - entry_points
    methods = {part for node in nodes if isinstance(node, ast.ClassDef) for part in node.body}
    for node in set(nodes) - methods:
        if isinstance(node, _FUNCTIONS | ast.ClassDef | ast.ExceptHandler) and node.name:
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
    return names


def _solution_imports(
    tree: ast.Module,
    imports: list[ast.Import | ast.ImportFrom],
    attributes: set[tuple[str, str]],
    alone: bool,
) -> tuple[set[str], set[str]]:
    """The names under which the tests import the solution, and what they take from it."""
    taken: dict[str, set[str]] = {}
    for node in imports:
        for alias in node.names:
            module = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
            if module == "solution" or (
                module.partition(".")[0] not in _MODULES.values() and node in tree.body
            ):
                own = {name for owner, name in attributes if owner == (alias.asname or alias.name)}
                taken.setdefault(module, set()).update(own if isinstance(node, ast.Import) else {alias.name})
    # Tests that call nothing else import the solution under a name of their author's choice.
    starred = any("*" in names for names in taken.values())
    if (unknown := sorted(taken.keys() - {"solution"})) and (len(taken) > 1 or not (alone or starred)):
        raise BadTests(f"the tests import {', '.join(unknown)}, which the sandbox does not have")
    return set(taken), set().union(*taken.values()) - {"*"}


def _is_shared(node: ast.stmt) -> bool:
    """A class that only holds data, or an exception. Any other might be a reference solution."""
    if not isinstance(node, ast.ClassDef):
        return False
    if not all(re.search(r"^object$|(?:Error|Exception)$", ast.unparse(base)) for base in node.bases):
        return False
    return node.name in NODES or all(
        isinstance(part, ast.Pass | ast.Expr | ast.AnnAssign)
        or getattr(part, "name", "") in ("__init__", "__repr__", "__str__", "__eq__", "__hash__", "__lt__")
        for part in node.body
    )


def _calls(statements: list[ast.stmt]) -> list[ast.Call]:
    return [
        node.value for node in statements if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    ]


def _main_statements(tree: ast.Module) -> Iterator[ast.stmt]:
    for node in tree.body:
        is_main = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
        yield from node.body if is_main and isinstance(node, ast.If) else [node]


def _called(tree: ast.Module) -> set[str]:
    return {call.func.id for call in _calls(list(_main_statements(tree))) if isinstance(call.func, ast.Name)}


def _uncalled(tree: ast.Module, used: set[str]) -> list[_FUNCTIONS | ast.ClassDef]:
    called = _called(tree)
    tests: list[_FUNCTIONS | ast.ClassDef] = []
    branches = [part for node in tree.body if isinstance(node, ast.If) for part in node.body + node.orelse]
    for node in tree.body + branches:
        if isinstance(node, ast.ClassDef):
            methods = [part.name for part in ast.walk(node) if isinstance(part, _FUNCTIONS)]
            named = node.name.startswith("Test") and "__init__" not in methods
            if named or (node.name not in used and any(name.startswith("test") for name in methods)):
                if "__init__" in methods and not node.bases:
                    raise BadTests(f"pytest would not run {node.name}, which has an __init__")
                tests.append(node)
        elif isinstance(node, _FUNCTIONS) and _is_uncalled_test(node, used, called):
            tests.append(node)
    return tests


def _is_uncalled_test(node: _FUNCTIONS, used: set[str], called: set[str]) -> bool:
    if any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list):
        return False
    # A bare call does not run an `async` function.
    if node.name in called and isinstance(node, ast.FunctionDef):
        return False
    needs_arguments = len(node.args.args) > len(node.args.defaults)
    if node.name.startswith("test"):
        return not (needs_arguments and node.name in used and not node.decorator_list)
    checks = list(filter(_is_check, ast.walk(node))) if node.name not in used - called else []
    parameters = {parameter.arg for parameter in node.args.args}
    if needs_arguments and any(_is_call_of(part, parameters) for check in checks for part in ast.walk(check)):
        raise BadTests(f"the tests never call {node.name}, which needs the function to test")
    return bool(checks) and not needs_arguments


def _framework(tree: ast.Module, uncalled: list[_FUNCTIONS | ast.ClassDef], gold: str) -> str | None:
    """pytest is slow to start, so it runs only the tests that need more than a call."""

    def needs_pytest(node: _FUNCTIONS | ast.ClassDef) -> bool:
        if isinstance(node, ast.ClassDef):
            return not any("TestCase" in ast.unparse(base) for base in node.bases)
        yields = any(isinstance(part, ast.Yield | ast.YieldFrom) for part in ast.walk(node))
        return bool(node.decorator_list or node.args.args or node.args.kwonlyargs or yields)

    hooks = any(_XUNIT_HOOKS.fullmatch(getattr(node, "name", "")) for node in tree.body)
    if uncalled and (hooks or "pytest" in gold or any(map(needs_pytest, uncalled))):
        return "pytest"
    return "unittest" if "unittest" in gold else None


def _run(tree: ast.Module, uncalled: list[_FUNCTIONS | ast.ClassDef]) -> Iterator[ast.stmt]:
    """Statements that are sure to run, unless an earlier one fails."""
    called = _called(tree)
    functions = [
        node
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and (node.name in called or node in uncalled)
    ]
    for body in (tree.body, *(node.body for node in functions if not node.decorator_list)):
        for node in body:
            if isinstance(node, _BRANCHES):
                break
            yield node


def _is_call_of(node: ast.AST, names: set[str]) -> bool:
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        node = node.func.value
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in names


def _compares_with_literal(node: ast.AST, names: set[str]) -> bool:
    match node:
        case ast.Assert(test=ast.Compare(left=call, ops=[ast.Eq() | ast.Is()], comparators=[expected])):
            literal = not any(isinstance(part, ast.Name) for part in ast.walk(expected))
            return literal and _is_call_of(call, names)
    return False


def _needs_a_result(node: ast.stmt, names: set[str]) -> bool:
    if not isinstance(node, ast.Assert):
        return False
    if isinstance(node.test, ast.Compare):
        return (
            _compares_with_literal(node, names) and getattr(node.test.comparators[0], "value", 0) is not None
        )
    return _is_call_of(node.test, names)


def _patched(node: ast.AST) -> str | None:
    if not (isinstance(node, ast.Call) and node.args and isinstance(target := node.args[0], ast.Constant)):
        return None
    patches = ast.unparse(node.func).endswith(("mock.patch", "mocker.patch", "monkeypatch.setattr"))
    patches |= getattr(node.func, "id", "") == "patch"
    name = str(target.value)
    return name if patches and "." in name and name not in _CROSSING_PATCHES else None
