"""Keeping a scorer from running a response as a program.

Several of reasoning-gym's scorers pass the answer to `eval`, or to sympy's `parse_expr`, which calls `eval`. Compiled
code reaches a variable, a module or an attribute only through a name, so code whose names are all mathematics can
do nothing but calculate. Any other is stopped before it starts.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import CodeType
from typing import Any

_EVALUATORS = ("reasoning_gym", "sympy.parsing")
_MATHEMATICS = frozenset(
    {
        *(
            "Symbol",
            "Function",
            "Integer",
            "Float",
            "Rational",
            "Abs",
            "abs",
            "pi",
            "sqrt",
            "cbrt",
            "exp",
            "log",
            "ln",
        ),
        *(
            f"{a}{f}{h}"
            for f in ("sin", "cos", "tan", "cot", "sec", "csc")
            for a in ("", "a")
            for h in ("", "h")
        ),
        *("x", "y", "z", "X", "C", "E", "I"),
    }
)
_IMPORT = compile("from sympy import *", "<string>", "exec")
_PARSERS_OWN = _IMPORT.co_code, _IMPORT.co_names, _IMPORT.co_consts
"""What `parse_expr` runs before it looks at its text."""
_guarding = ContextVar("guarding", default=False)


class NotMathematics(Exception):
    pass


@contextmanager
def only_mathematics() -> Iterator[None]:
    token = _guarding.set(True)
    try:
        yield
    finally:
        _guarding.reset(token)


def _watch(event: str, arguments: tuple[Any, ...]) -> None:
    if (
        event == "exec"
        and _guarding.get()
        and sys._getframe(1).f_globals.get("__name__", "").startswith(_EVALUATORS)
    ):
        code: CodeType = arguments[0]
        if (code.co_code, code.co_names, code.co_consts) == _PARSERS_OWN:
            return
        # A lambda or a comprehension keeps its names in a code object of its own.
        if not _MATHEMATICS.issuperset(code.co_names) or any(
            isinstance(each, CodeType) for each in code.co_consts
        ):
            raise NotMathematics("the answer is a program")


sys.addaudithook(_watch)
