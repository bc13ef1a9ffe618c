"""Reading the three texts of a code task: the prompt's starter code, the gold's tests, and the response's code."""

import ast
import builtins
import json
import re
import sys
import textwrap
import threading
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from passband.verifiers.code.sandbox import PACKAGES

MAX_SOURCE = 200_000
"""Characters of a solution."""

_FENCE = re.compile(
    r"^[ \t]{0,20}```[ \t]*([\w+#]*)[^\n`]*$|```[ \t]*(python3?|py)[ \t]*$|```[ \t]*$",
    re.MULTILINE | re.IGNORECASE,
)
_STARTER = re.compile(r"^(?:from \S+ import |import |def |class ).*(?:\"\"\"|''')", re.MULTILINE | re.DOTALL)
_CODE_LIKE = re.compile(r"[=(]|\b(?:return|pass|raise|import)\b")
_FILTERS = threading.Lock()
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


def _parsed(source: str) -> ast.Module | None:
    try:
        with _FILTERS, warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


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
    tree = _parsed(gold)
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


def _blocks(text: str) -> Iterator[str]:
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
    candidates = [*_blocks(question), question, unfenced[0] if unfenced else ""]
    return next((code for code in candidates if "def " in code and _parsed(code)), "")


def helpers_of(starter: str) -> str:
    """The starter's imports and finished definitions. The tests get these, and not the solution's copies."""
    body = (_parsed(starter) or ast.Module([], [])).body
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


def solution_in(text: str, wanted: list[str], starter: str) -> str | None:
    """The last block that defines what the tests call, or that reads input; without fences, the whole text."""
    text = text[-2 * MAX_SOURCE :]
    if "<answer>" in text:
        text = text.rpartition("<answer>")[2].partition("</answer>")[0]
    blocks = list(_blocks(text)) if "```" in text else []
    if not blocks:
        # A base model goes on from inside the prompt's fence, and closes it.
        bare, fence, rest = text.partition("```")
        if not _CODE_LIKE.search(bare) or (fence and (rest[:1].isalpha() or not bare.strip())):
            return None
        blocks = [bare]
    names = "|".join(map(re.escape, wanted))
    sign = re.compile(
        rf"\b(?:def|class) +(?:{names})\b|^(?:{names}) *=" if wanted else r"\b(?:input|stdin|open|read)\b",
        re.MULTILINE,
    )
    code = next((block for block in reversed(blocks) if sign.search(block)), blocks[-1] if blocks else "")
    if not code.strip() or len(code) > MAX_SOURCE:
        return None
    if code.lstrip("\r\n")[0] not in " \t":
        return code
    return f"{starter.rstrip()}\n{code}" if starter and not sign.search(code) else textwrap.dedent(code)
