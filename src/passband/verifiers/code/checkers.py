"""A row's own checker, as a program that reads one case as JSON and prints whether it accepts the output."""

import json
from typing import Any

ACCEPTED = "accepted"

# A checker may raise on an output that it cannot read, which rejects that output.
_DRIVER = """
import contextlib, io, json, sys
case = json.load(sys.stdin)
sys.argv = ["checker.py", "input.txt", "expected.txt", "output.txt"]
printed, names = io.StringIO(), {"__name__": "checker" if IS_FUNCTION else "__main__"}
with contextlib.suppress(Exception):
    with contextlib.redirect_stdout(printed):
        if IS_FUNCTION:
            exec(SOURCE, names)
            print(int(names["check"](*case) == 1))
        else:
            for name, content in zip(sys.argv[1:], case):
                with open(name, "w", newline="") as file:
                    file.write(content if isinstance(content, str) else json.dumps(content))
            try:
                exec(SOURCE, names)
            except SystemExit as stop:
                assert not stop.code
    if float(printed.getvalue().split()[-1]) in (1, 100):
        print(ACCEPTED, end="")
"""


def checker_program(checker: str) -> list[str]:
    """The checker is a script that takes three file names, or it defines `check(input, expected, output)`.

    A script accepts by printing 1 or 100, as in open-r1's Codeforces set. If the checker raises, the output is wrong.
    """
    is_function = "def check(" in checker and "argv" not in checker
    return [f"SOURCE, IS_FUNCTION, ACCEPTED = {checker!r}, {is_function}, {ACCEPTED!r}", _DRIVER]


def checker_input(given: Any, expected: Any, output: Any) -> str:
    return json.dumps([given, expected, output])
