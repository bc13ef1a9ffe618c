"""Reading a code task's tests from its gold."""

import ast
import builtins
import json
import sys
from typing import Any, NamedTuple

from passband.verifiers.code.sandbox import PACKAGES
from passband.verifiers.code.sources import parsed

_MODULES = {name: name for name in (*sys.stdlib_module_names, *PACKAGES)} | {"np": "numpy"}


class BadTests(Exception):
    """The gold is not a usable set of tests."""


class Cases(NamedTuple):
    inputs: list[Any]
    outputs: list[Any]
    function: str | None
    """What to call with each input. Without one, an input is the program's standard input."""


class Asserts(NamedTuple):
    source: str
    free: list[str]
    """The names that the tests leave to the solution."""
    modules: dict[str, str]
    """Modules that the tests use without importing them. They get the real ones."""


def read_tests(gold: str) -> Cases | Asserts:
    return _cases(gold) if gold.lstrip().startswith("{") else _asserts(gold)


def _cases(gold: str) -> Cases:
    try:
        data = json.loads(gold)
    except (ValueError, RecursionError) as error:
        raise BadTests(f"the cases are not JSON: {error}") from None
    inputs, outputs = data.get("inputs"), data.get("outputs")
    if not (isinstance(inputs, list) and isinstance(outputs, list) and 0 < len(inputs) == len(outputs)):
        raise BadTests("the cases need `inputs` and `outputs`, as lists of one length and not empty")
    if function := data.get("fn_name"):
        try:
            # LiveCodeBench writes a call's arguments as lines of JSON, and its result as JSON.
            pairs = [
                ([json.loads(line) for line in given.splitlines()], json.loads(wanted))
                if isinstance(given, str)
                else (given, wanted)
                for given, wanted in zip(inputs, outputs, strict=True)
            ]
        except (ValueError, TypeError):
            raise BadTests("with `fn_name`, each input must be a list of arguments") from None
        return Cases([given for given, _ in pairs], [wanted for _, wanted in pairs], str(function))
    inputs, outputs = (
        ["\n".join(map(str, each)) if isinstance(each, list) else str(each) for each in side]
        for side in (inputs, outputs)
    )
    if not any(output.strip() for output in outputs):
        raise BadTests("every expected output is empty, so an empty program would pass")
    return Cases(inputs, outputs, None)


def _asserts(gold: str) -> Asserts:
    tree = parsed(gold)
    if tree is None:
        raise BadTests("the tests are not Python")
    nodes = list(ast.walk(tree))
    checks = (ast.Assert, ast.Raise)
    if not any(isinstance(node, checks) or "assert" in getattr(node, "attr", "") for node in nodes):
        raise BadTests("the tests assert nothing")
    used = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    defined |= {node.arg for node in nodes if isinstance(node, ast.arg)} - _entry_points(tree)
    defined |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    defined |= {
        alias.asname or alias.name
        for node in imports
        if getattr(node, "module", "") != "solution"
        for alias in node.names
    }
    owners = {
        node.value.id
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    }
    modules = {name: _MODULES[name] for name in owners - defined if name in _MODULES}
    free = {name for name in used - defined - modules.keys() if not name.startswith("__")}
    # A built-in's name goes to the solution only if the tests call nothing else, as when the task is to write `sum`.
    free = free - vars(builtins).keys() or free
    if not free:
        raise BadTests("the tests use nothing of the solution")
    uncalled = [
        node.name
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
        and node.name.startswith("test")
        and node.name not in used
        and not node.args.args
    ]
    if "TestCase" in gold and "main(" not in gold:
        uncalled.append('__import__("unittest").main')
    return Asserts(gold + "".join(f"\n{name}()" for name in uncalled), sorted(free | modules.keys()), modules)


def _entry_points(tree: ast.Module) -> set[str]:
    """The f of a closing `check(f)`."""
    calls = [
        node.value for node in tree.body if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    ]
    return {argument.id for call in calls for argument in call.args if isinstance(argument, ast.Name)}
