"""Programming problems: their tests become a gold that the code verifier runs."""

import ast
import base64
import binascii
import builtins
import pickletools
import re
import zlib
from collections.abc import Sequence
from typing import Any

from passband.pools.values import DECODER, MAX_ROW_BYTES, TOO_LARGE, BadRow, Row, listed, parsed, spelling

_CHECKS = re.compile(r"^[ \t]*assert\b|\.assert\w+\(|\bdef (?:check|test\w*)\(", re.MULTILINE)


def gold_from_tests(values: Sequence[Any], row: Row, question: str = "", prelude: str = "") -> str | None:
    """Python source or JSON cases from a row's columns of tests. None if they hold no tests."""
    sources: list[str] = []
    cases: list[dict[str, Any]] = []
    details = {**row, **(meta if isinstance(meta := parsed(row.get("metadata")), dict) else {})}
    for value in map(_unpacked, values):
        if isinstance(value, dict):
            details |= value
            keys = ("test_cases", "assert_case", "functional", "test_code", "pytest")
            value = next((value[key] for key in keys if value.get(key)), None) or _paired(value)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str):
                sources.append(item)
            elif isinstance(item, dict) and "input" in item and "output" in item:
                cases.append(item)
    if cases:
        return _cases(cases, details)
    tests = "\n".join(sources)
    return _script(tests, details, question, prelude) if _CHECKS.search(tests) else None


def completed(question: str, gold: str, row: Row) -> str:
    """The question, with the name that the tests call if it lacks it. Nobody could guess that name."""
    starter = spelling(row.get("starter_code")).rstrip()
    if starter and starter.strip() not in question:
        return f"{question.rstrip()}\n\n```python\n{starter}\n```"
    if gold.startswith("{"):
        name = re.search(r'"fn_name": "(\w+)"\}$', gold[-200:])
        return f"{question}\nName the function `{name[1]}`." if name and name[1] not in question else question
    # One test shows the name and the arguments. With all of them, a response could just list the results.
    if example := re.search(r"^assert\b.*", gold, re.MULTILINE):
        called = re.findall(r"\b(\w+) ?\(", example[0].removeprefix("assert"))
        own = "|".join([name for name in called if not hasattr(builtins, name)] or called)
        if not re.search(rf"\b(?:{own})[(`]|(?:function|named|called) ['\"]?(?:{own})\b", question):
            return f"{question.rstrip()}\nYour code should pass this test:\n{example[0].rstrip()}"
    return question


def _unpacked(value: Any) -> Any:
    """LiveCodeBench and Dolci pack tests as a pickled string. The pickle is read, never run."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        value = value[0]  # open-instruct lists one gold for each of the row's verifiers
    if not isinstance(value, str) or not re.match(r"eJ[A-Za-z0-9+/]{14}", value):
        return listed(value)
    try:
        inflater = zlib.decompressobj()
        pickled = inflater.decompress(base64.b64decode(value), MAX_ROW_BYTES)
        if inflater.unconsumed_tail:
            raise BadRow(TOO_LARGE)
        texts = [text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)]
    except (binascii.Error, zlib.error, ValueError) as error:
        raise BadRow(f"its packed tests are damaged ({error}). Correct or remove the row.") from None
    return parsed(texts[0]) if texts else None


def _paired(value: dict[str, Any]) -> list[dict[str, Any]]:
    inputs, outputs = (value.get(f"{key}s", value.get(key)) for key in ("input", "output"))
    if not isinstance(inputs, list) or not isinstance(outputs, list) or len(inputs) != len(outputs):
        return []
    return [{"input": i, "output": o} for i, o in zip(inputs, outputs, strict=True)]


def _cases(cases: list[dict[str, Any]], details: dict[str, Any]) -> str:
    function = details.get("fn_name") or details.get("func_name") or cases[0].get("fn_name")
    inputs, outputs = [], []
    for case in cases:
        given, wanted = case["input"], case["output"]
        if case.get("testtype") == "functional":  # one JSON argument a line
            try:
                given, wanted = list(map(DECODER.decode, given.strip().split("\n"))), DECODER.decode(wanted)
            except ValueError as error:
                raise BadRow(f"a test's arguments are not JSON ({error}). Correct the row.") from None
        elif not function and isinstance(wanted, list) and len(wanted) == 1:
            wanted = wanted[0]
        inputs.append(given)
        outputs.append(wanted)
    options = {
        "checker": details.get("generated_checker") or details.get("checker") or None,
        "interactive": bool(details.get("interaction_format") or details.get("interactive") is True) or None,
        "wrapped": False if cases[0].get("testtype") == "functional" else details.get("wrapped"),
        "fn_name": function or None,
    }
    given = {name: value for name, value in options.items() if value is not None}
    return spelling({"inputs": inputs, "outputs": outputs, **given})


def _script(tests: str, details: dict[str, Any], question: str, prelude: str) -> str:
    """Set-up code, the tests, and a call to `check` if it is only defined."""
    entry = spelling(details.get("entry_point"))
    imports = listed(details.get("test_imports")) or []
    setup = [prelude, *imports, details.get("import_prefix"), details.get("test_setup_code")]
    calls = []
    if re.search(r"^def check\(", tests, re.MULTILINE) and not re.search(r"^check\(", tests, re.MULTILINE):
        if not entry:
            return ""
        setup += _helpers(question, entry, tests)
        calls = [f"check({entry})"]
    parts = [*map(spelling, setup), tests, *calls]
    return "\n".join(filter(None, parts)).replace("\r\n", "\n").strip("\n")


def _helpers(question: str, entry: str, tests: str) -> list[str]:
    """The functions that the prompt supplies and the tests call. A response need not repeat them."""
    if not any(name != entry and f"{name}(" in tests for name in re.findall(r"\bdef (\w+)", question)):
        return []
    try:
        body = ast.parse(question).body
    except (SyntaxError, ValueError):
        return []
    return [
        ast.unparse(node)
        for node in body
        if isinstance(node, ast.Import | ast.ImportFrom)
        or (isinstance(node, ast.FunctionDef) and node.name != entry and f"{node.name}(" in tests)
    ]
