"""A source's values as JSON, and as the text that the source wrote."""

import ast
import base64
import io
import json
import math
import numbers
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from typing import Any, TypeAlias

import orjson

from passband.errors import PassbandError
from passband.pools import names

Row: TypeAlias = dict[str, Any]

MAX_ROW_BYTES = 128 * 2**20
MAX_DEPTH = 64
TOO_LARGE = f"the row is larger than the limit of {MAX_ROW_BYTES >> 20} MiB. Shorten or remove it."
TOO_DEEP = f"the row is nested deeper than the limit of {MAX_DEPTH} levels. Flatten or remove it."

_AS_LINE = orjson.OPT_APPEND_NEWLINE | orjson.OPT_PASSTHROUGH_DATACLASS
_BOXES = (dict, list, tuple, Mapping)


class BadRow(PassbandError):
    """A row that cannot be read. Whoever knows the file and the row's number adds them."""


@dataclass(frozen=True, slots=True)
class SpelledNumber:
    """A number that a float would write differently, such as `3.10` or `1e3`."""

    text: str


def _float(text: str) -> float | SpelledNumber:
    value = float(text)
    return value if repr(value) == text else SpelledNumber(text)


def _integer(text: str) -> int | SpelledNumber:
    return int(text) if len(text) < 19 and text != "-0" else SpelledNumber(text)


def _constant(text: str) -> SpelledNumber | None:
    # pandas writes a missing value as NaN.
    return None if text == "NaN" else SpelledNumber(text)


DECODER = json.JSONDecoder(parse_float=_float, parse_int=_integer, parse_constant=_constant)


def parsed(value: Any) -> Any:
    """The list or object that a cell holds as JSON text. Any other value is returned as it is."""
    if not isinstance(value, str) or not value.startswith(("[", "{")):
        return value
    try:
        inner = DECODER.decode(value)
    except (ValueError, RecursionError):
        return value
    check_depth(inner)
    return inner


def listed(value: Any) -> Any:
    """The list or object in a cell, written as JSON or, as pandas does, as Python."""
    value = parsed(value)
    if not isinstance(value, str) or not value.startswith(("['", '["', "[{", "{'")) or len(value) > 2**20:
        return value
    # NumPy prints no commas, and Python would join the neighbouring strings into one.
    if re.search(r"""['"]\s+['"]""", value) and not re.search(r"""['"],\s+['"]""", value):
        return value
    try:
        with warnings.catch_warnings(action="ignore"):  # about LaTeX's backslashes
            return plain(ast.literal_eval(value.replace("}\n {", "}, {")))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value


def check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        items = (item for box in level for item in (box.values() if type(box) is dict else box))
        level = [item for item in items if type(item) in (dict, list)]
        if not level:
            return
    raise BadRow(TOO_DEEP)


def spelling(value: Any) -> str:
    """A value as text, with every number as its source spelled it. A missing value is empty."""
    if isinstance(value, str):
        return value
    return "" if value is None else _json_text(value)


def _json_text(value: Any) -> str:
    if isinstance(value, SpelledNumber):
        return value.text
    if isinstance(value, list):
        return f"[{', '.join(map(_json_text, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_json_text(key)}: {_json_text(item)}' for key, item in value.items())}}}"
    return repr(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)


def plain(value: Any, key: str = "", depth: int = 0) -> Any:
    """Any Python value as JSON that orjson can write.

    A number that JSON readers would round becomes its digits as text. So does one whose spelling a float
    would lose, if its `key` names an answer. NaN is a missing value.
    """
    if (type(value) is str and value.isascii()) or value is None or value is True or value is False:
        return value
    if isinstance(value, str):
        # Half of a surrogate pair is no character, and no tokenizer or UTF-8 file takes it.
        return _whole_characters(value)
    if isinstance(value, int):
        return int(value) if -(2**63) <= value < 2**64 else str(Decimal(value))
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else plain(_constant(json.dumps(value)))
    if isinstance(value, _BOXES):
        if depth >= MAX_DEPTH:
            raise BadRow(TOO_DEEP)
        if isinstance(value, (list, tuple)):
            return [plain(item, key, depth + 1) for item in value]
        return {plain(str(name)): plain(item, str(name), depth + 1) for name, item in value.items()}
    return _plain_object(value, key, depth)


def _plain_object(value: Any, key: str, depth: int) -> Any:
    if isinstance(value, SpelledNumber):
        return _number(value.text, key)
    if isinstance(value, Decimal):
        return None if value.is_nan() else str(value)
    if isinstance(value, bytes | bytearray):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return f"data:application/octet-stream;base64,{base64.b64encode(value).decode()}"
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, set | frozenset):
        return plain(sorted(value, key=str), key, depth)
    if hasattr(value, "getpixel"):  # PIL
        buffer = io.BytesIO()
        (value if value.mode in ("1", "L", "LA", "P", "RGB", "RGBA") else value.convert("RGB")).save(
            buffer, "PNG"
        )
        return plain(buffer.getvalue())
    if hasattr(value, "tolist"):
        # NumPy's shortest text for a float32 is what was typed; its value as a double is not.
        is_float = isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral)
        return plain(float(str(value)) if is_float else value.tolist(), key, depth)
    return plain(str(value))


def _number(text: str, key: str) -> Any:
    if names.folded(key) in names.ANSWERS or len(text) > 24:
        return text
    if text.lstrip("-").isdigit():
        return plain(int(text))
    value = float(text)
    return value if value == 0 == float(text.lower().partition("e")[0]) or _holds(value, text) else text


def _holds(value: float, text: str) -> bool:
    # 17 significant digits are a double written in full; more would be rounded.
    digits = text.lower().partition("e")[0].replace(".", "").strip("-0")
    return math.isfinite(value) and value != 0 and len(digits) <= 17


def _whole_characters(text: str) -> str:
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def encoded(value: Any) -> bytes:
    """A value from a reader as one line of JSON. Few need `plain`, so orjson tries first."""
    try:
        line = orjson.dumps(value, option=_AS_LINE)
    except TypeError:
        # The levels that passband wraps around a row do not count against its limit.
        line = orjson.dumps(plain(value, depth=-2), option=_AS_LINE)
    if len(line) > MAX_ROW_BYTES:
        raise BadRow(TOO_LARGE)
    return line
