"""Reading a code task's tests from its gold, which is Python source or a JSON object of cases."""

import json
from typing import Any, NamedTuple

from passband.verifiers.code.scripts import BadTests, Script, read_script
from passband.verifiers.code.sources import parsed
from passband.verifiers.code.statements import asks_for_a_list

INTERACTIVE = "the problem is interactive, so it needs a program that answers the solution's queries"


class Cases(NamedTuple):
    inputs: list[Any]
    outputs: list[Any]
    function: str | None
    """What to call with each input. Without one, an input is the program's standard input."""
    checker: str | None
    """The source of the row's own judge of outputs."""
    wrapped: bool = False
    """Each expected result is in a list of one, as APPS writes them."""


def read_tests(gold: str, question: str) -> Cases | Script:
    try:
        return _cases(gold, question) if gold.lstrip().startswith("{") else read_script(gold)
    except RecursionError:
        raise BadTests("the tests are nested too deeply") from None


def _cases(gold: str, question: str) -> Cases:
    try:
        data = json.loads(gold)
    except ValueError as error:
        raise BadTests(f"the cases are not JSON: {error}") from None
    if data.get("interactive"):
        raise BadTests(INTERACTIVE)
    inputs, outputs, checker = data.get("inputs"), data.get("outputs"), data.get("checker") or None
    if not (isinstance(inputs, list) and isinstance(outputs, list) and 0 < len(inputs) == len(outputs)):
        raise BadTests("the cases need `inputs` and `outputs`, as lists of one length and not empty")
    if checker and not (isinstance(checker, str) and parsed(checker)):
        raise BadTests("the row's checker is not Python")
    if data.get("fn_name"):
        return _calls(Cases(inputs, outputs, str(data["fn_name"]), checker), data.get("wrapped"), question)
    inputs, outputs = (
        ["\n".join(map(str, each)) if isinstance(each, list) else str(each) for each in side]
        for side in (inputs, outputs)
    )
    if not checker and not any(output.strip() for output in outputs):
        raise BadTests("every expected output is empty, so an empty program would pass")
    return Cases(inputs, outputs, None, checker)


def _calls(cases: Cases, wrapped: Any, question: str) -> Cases:
    inputs, outputs = [], []
    try:
        for given, wanted in zip(cases.inputs, cases.outputs, strict=True):
            if isinstance(given, str):
                # LiveCodeBench writes a call's arguments as lines of JSON, and its result as JSON.
                given, wanted = [json.loads(line) for line in given.splitlines()], json.loads(wanted)
                wrapped = wrapped or False
            if not isinstance(given, list):
                raise TypeError
            inputs.append(given)
            outputs.append(wanted)
    except (ValueError, TypeError):
        raise BadTests("with `fn_name`, each input must be a list of arguments") from None
    if wrapped is None:
        wrapped = all(isinstance(output, list) and len(output) == 1 for output in outputs) and (
            any(isinstance(output[0], list) for output in outputs) or not asks_for_a_list(question)
        )
    if not cases.checker and all(output is None or (wrapped and output == [None]) for output in outputs):
        raise BadTests("every expected result is null, so a function that does nothing would pass")
    return cases._replace(inputs=inputs, outputs=outputs, wrapped=bool(wrapped))
