"""Whether a solution's output or result is the expected one. This also runs in the sandbox."""

import re
from decimal import Decimal
from typing import Any, NamedTuple

_FLOAT_NOISE = 1e-13
"""The relative error that some hundreds of operations on doubles can leave."""
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,300})(?:\.\d{0,400})?(?:[eE][-+]?\d{1,3})?", re.ASCII)


class Leniency(NamedTuple):
    """How an answer may differ from the expected one, as its problem states."""

    tolerance: float | None = None
    relative: bool = False
    """Whether the tolerance is a share of the expected number, where that is above 1."""
    any_case: bool = False
    any_order: bool = False
    several_cases: bool = False
    """One output answers several test cases, so its lines keep their order."""
    drawing: bool = False
    """The output is a figure, so its spaces count."""

    def allowance(self, wanted: float) -> float:
        # Where none is stated, 1e-6 is the tolerance that most judges use.
        absolute = self.tolerance or 1e-6
        return max(absolute, abs(wanted) * (absolute if self.relative else _FLOAT_NOISE))


def same_output(output: str, expected: str, leniency: Leniency) -> bool:
    if leniency.any_case:
        output, expected = output.lower(), expected.lower()
    if _is_laid_out(expected, leniency):
        # Some pools have stripped their outputs, and with that the first line's indentation.
        indented = expected.lstrip("\r\n").startswith(" ")
        return _lines(output if indented else output.lstrip()) == _lines(expected)
    if _same_tokens(output.split(), expected.split(), leniency):
        return True
    if not leniency.any_order:
        return False
    given, wanted = (
        [line.split() for line in text.splitlines() if line.strip()] for text in (output, expected)
    )
    if leniency.several_cases:
        given, wanted = ([sorted(row) for row in rows] for rows in (given, wanted))
    else:
        # A first line that counts the items stays first.
        counted = len(wanted) > 1 and wanted[0] in ([str(len(wanted) - 1)], [str(sum(map(len, wanted[1:])))])
        given, wanted = (rows[:counted] + _sorted_items(rows[counted:]) for rows in (given, wanted))
    return len(given) == len(wanted) and all(
        _same_tokens(ours, theirs, leniency) for ours, theirs in zip(given, wanted, strict=True)
    )


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.rstrip().lstrip("\r\n").split("\n")]


def _is_laid_out(expected: str, leniency: Leniency) -> bool:
    """Whether spaces place things in the output. A stray one before a number or a word does not."""
    if not (expected.startswith(" ") or "\n " in expected or "  " in expected):
        return False
    lines = _lines(expected)
    spaced = any(line.startswith(" ") or "  " in line for line in lines)
    symbols = any(not any(map(str.isalnum, token)) for token in expected.split())
    return spaced and (leniency.drawing or (symbols and len(lines) > 1))


def _sorted_items(rows: list[list[str]]) -> list[list[str]]:
    """An item is a line, or a token if all are on one line."""
    return sorted([[token] for token in rows[0]] if len(rows) == 1 else rows)


def _same_tokens(given: list[str], wanted: list[str], leniency: Leniency) -> bool:
    return len(given) == len(wanted) and all(
        ours == theirs or _same_number(ours, theirs, leniency)
        for ours, theirs in zip(given, wanted, strict=True)
    )


def _same_number(given: str, wanted: str, leniency: Leniency) -> bool:
    if not (_NUMBER.fullmatch(given) and _NUMBER.fullmatch(wanted)):
        return False
    difference = abs(Decimal(given) - Decimal(wanted))
    if "." in wanted or (leniency.tolerance and not (given + wanted).replace("-", "").isdigit()):
        return abs(float(wanted)) < 1e300 and float(difference) <= leniency.allowance(float(wanted))
    # Without a point, two spellings of a number are two strings, such as hashes or digits in a row.
    return "." in given and not difference


def same_result(given: Any, wanted: Any, leniency: Leniency) -> bool:
    """Only the outermost list may be in any order: the order within an item is often the answer."""
    if _same_value(given, wanted, leniency):
        return True
    if not (leniency.any_order and isinstance(given, list) and isinstance(wanted, list)):
        return False
    return _same_value(sorted(given, key=_rank), sorted(wanted, key=_rank), leniency)


def _rank(value: Any) -> tuple[int, Any]:
    if isinstance(value, int | float):
        return 0, value
    if isinstance(value, list | tuple):
        return 1, [_rank(item) for item in value]
    return 2, repr(sorted(value.items(), key=repr) if isinstance(value, dict) else value)


def _same_value(given: Any, wanted: Any, leniency: Leniency) -> bool:
    if isinstance(wanted, list | tuple) and type(given) is type(wanted):
        return len(given) == len(wanted) and all(
            _same_value(ours, theirs, leniency) for ours, theirs in zip(given, wanted, strict=True)
        )
    if isinstance(given, dict) and isinstance(wanted, dict):
        return given.keys() == wanted.keys() and all(
            _same_value(given[key], wanted[key], leniency) for key in wanted
        )
    if isinstance(given, str) and isinstance(wanted, str) and leniency.any_case:
        return given.lower() == wanted.lower()
    numbers = all(type(value) in (int, float) and abs(value) < 1e300 for value in (given, wanted))
    if numbers and (isinstance(wanted, float) or (leniency.tolerance and isinstance(given, float))):
        return bool(abs(given - wanted) <= leniency.allowance(wanted))
    return bool(given == wanted)
