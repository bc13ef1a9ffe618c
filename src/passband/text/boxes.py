r"""What a `\boxed{}` holds."""

import re
import sys

_OPENING = re.compile(r"\s{0,9}\{")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)


def box_content(text: str, at: int, limit: int = sys.maxsize) -> tuple[str | None, int]:
    """What the braces after a command that ends at `at` hold, and where they end.

    The content is empty if no brace opens there, and None if it is not closed before `limit`.
    """
    if not (opening := _OPENING.match(text, at)):
        return "", at
    depth = 0
    for brace in _BRACE.finditer(text, at, limit):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return text[opening.end() : brace.start()].strip(), brace.end()
    return None, at
