"""A version for code that declares none, so that its episodes are reused until it is edited."""

import ast
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from types import CodeType, ModuleType
from typing import Any

from passband.verifiers.dependencies import is_own

_SCALARS = (str, int, float, bytes, type(None))
_NAME = re.compile(r"[^\W\d]\w*")


def version_of(target: Any) -> str:
    """Its `version`. Otherwise a hash of its source, and of the user's definitions that this names, in turn.

    The rest of a script is left out, so that changing a build's other settings there draws nothing again.
    """
    if (declared := getattr(target, "version", None)) is not None:
        return str(declared)
    return (
        "code " + hashlib.sha256("\0".join(_texts(target, set())).encode(errors="replace")).hexdigest()[:16]
    )


def _texts(target: Any, seen: set[object]) -> Iterator[str]:
    if isinstance(target, _SCALARS):
        yield repr(target)
    elif isinstance(target, partial):
        for part in (target.func, *target.args, *sum(target.keywords.items(), ())):
            yield repr(part) if isinstance(part, list | tuple | dict) else "".join(_texts(part, seen))
    elif inspect.ismethod(target):
        yield from _texts(target.__self__, seen)
    elif not (inspect.isroutine(target) or isinstance(target, type | ModuleType)):
        attributes = getattr(target, "__dict__", {})
        yield repr({name: value for name, value in attributes.items() if isinstance(value, _SCALARS)})
        yield from _texts(type(target), seen)
        # Other attributes may be a cache or a log, so they count only if the object was given them.
        given = inspect.signature(type(target).__init__).parameters
        for name, value in attributes.items():
            if name.lstrip("_") in given and not isinstance(value, _SCALARS):
                yield from _argument(value, seen)
    elif target not in seen:
        top = not seen
        seen.add(target := inspect.unwrap(target) if callable(target) else target)
        module = target if isinstance(target, ModuleType) else sys.modules.get(target.__module__ or "")
        if top or module is None or module.__name__ == "__main__" or is_own(vars(module).get("__file__")):
            yield from _definition(target, module, seen)


def _argument(value: Any, seen: set[object]) -> Iterator[str]:
    """Plain data and definitions. Any other object, such as a client, is left out."""
    if isinstance(value, dict | list | tuple | set | frozenset):
        if id(value) not in seen:
            seen.add(id(value))
            items = map(list, value.items()) if isinstance(value, dict) else value
            texts = ["\0".join(_argument(item, seen)) for item in list(items)]
            yield repr(sorted(texts) if isinstance(value, set | frozenset) else texts)
            seen.remove(id(value))
    elif isinstance(value, (*_SCALARS, type, partial)) or inspect.isfunction(value):
        yield from _texts(value, seen)
    elif isinstance(value, PurePath):
        yield str(value)


def _definition(target: Any, module: ModuleType | None, seen: set[object]) -> Iterator[str]:
    members = vars(target).values() if isinstance(target, type) else [target]
    functions = [member for member in members if inspect.isfunction(member)]
    try:
        source = inspect.getsource(target)
    except (OSError, TypeError):  # It was typed at a prompt.
        source = " ".join(_compiled(function.__code__) for function in functions)
    yield source
    enclosed = []
    for cell in (cell for function in functions for cell in function.__closure__ or ()):
        with suppress(ValueError):  # Its variable is not set yet.
            enclosed.append(cell.cell_contents)
    for value in (*getattr(target, "__bases__", ()), *enclosed):
        if isinstance(value, _SCALARS) or inspect.isfunction(value) or isinstance(value, type):
            yield from _texts(value, seen)
    if module and module is not target:
        yield from _named(source, vars(module), _assignments(module), seen)


def _named(
    source: str, names: Mapping[str, Any], assignments: dict[str, str], seen: set[object]
) -> Iterator[str]:
    """A variable counts by the statements that set it, since its value may be a cache or a counter."""
    for name in sorted(set(_NAME.findall(source)) & names.keys()):
        if inspect.isfunction(names[name]) or isinstance(names[name], type | ModuleType):
            yield from _texts(names[name], seen)
        elif statements := assignments.pop(name, None):
            yield statements
            yield from _named(statements, names, assignments, seen)


def _assignments(module: ModuleType) -> dict[str, str]:
    found: dict[str, str] = {}
    with suppress(OSError, TypeError, SyntaxError):
        for statement in ast.parse(inspect.getsource(module)).body:
            for node in ast.walk(statement) if isinstance(statement, ast.Assign | ast.AnnAssign) else ():
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    found[node.id] = found.get(node.id, "") + ast.unparse(statement)
    return found


def _compiled(code: CodeType) -> str:
    constants = (_compiled(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts)
    return " ".join([code.co_code.hex(), *code.co_names, *constants])
