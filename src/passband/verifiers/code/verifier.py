"""Deciding whether a response's code passes."""

import math
import re
from typing import Any

from passband.errors import VerifierFailed
from passband.recipe.verifying import Verifying
from passband.types import Prompt, Verdict, question_of
from passband.verifiers.base import UNFINISHED
from passband.verifiers.code.golds import Asserts, BadTests, read_tests
from passband.verifiers.code.sandbox import sandboxed, working_launch
from passband.verifiers.code.solutions import solution_in, sources_of
from passband.verifiers.code.sources import helpers_of, starter_code
from passband.verifiers.reasoning import after_reasoning

TOLERANCE = 1e-6
"""The relative or absolute difference within which two printed numbers are equal. Set by judgement."""
_STARTUP_SECONDS = 30
_DECIMAL = re.compile(r"-?\d{1,300}(?:\.\d*)?(?:[eE][-+]?\d+)?", re.ASCII)


class CodeVerifier:
    def __init__(self, settings: Verifying) -> None:
        self.settings = settings
        working_launch()

    def objection(self, prompt: Prompt) -> str | None:
        try:
            read_tests(prompt.gold)
        except BadTests as problem:
            return str(problem)
        return None

    def check(self, response: str, prompt: Prompt) -> Verdict:
        text = after_reasoning(response, required=self.settings.thinking)
        if text is None:
            return UNFINISHED
        try:
            tests = read_tests(prompt.gold)
        except BadTests as problem:
            raise VerifierFailed(f"The gold cannot check code: {problem}.") from None
        wanted = tests.free if isinstance(tests, Asserts) else [tests.function] if tests.function else []
        starter = starter_code(question_of(prompt.prompt)) if wanted else ""
        code = solution_in(text, wanted, starter)
        if code is None:
            return Verdict("no_answer", None, "the response holds no finished code")
        helpers = helpers_of(starter)
        sources = sources_of(code, text, wanted, helpers)
        job = {
            "sources": sources,
            "seconds": self.settings.verifier_timeout,
            "memory": self.settings.code_memory,
        }
        if isinstance(tests, Asserts):
            failure = self._run([job | {"kind": "tests"}, tests._asdict() | {"helpers": helpers}], [None])
        else:
            # Signatures in these tasks use List and the like without importing them.
            job |= {"sources": ["from typing import *", *sources]} if tests.function else {}
            job |= {
                "kind": "calls" if tests.function else "programs",
                "inputs": tests.inputs,
                "function": tests.function,
            }
            failure = self._run([job], tests.outputs)
        return Verdict("wrong", code, failure) if failure else Verdict("solved", code, "every test passes")

    def _run(self, messages: list[dict[str, Any]], outputs: list[Any]) -> str | None:
        """Why the solution fails, if it does."""
        agrees = _same_output if messages[0]["kind"] == "programs" else _same_result
        with sandboxed(*messages) as harness:
            if harness.receive(_STARTUP_SECONDS) != {"ready": True}:
                raise VerifierFailed(f"The code sandbox did not start: {harness.last_words()}")
            for number, expected in enumerate(outputs, 1):
                report = harness.receive(2 * self.settings.verifier_timeout + 2)
                if report is None:
                    return (
                        "the solution ran out of time"
                        if harness.timed_out
                        else "the tests end without a result"
                    )
                if "failed" in report:
                    return str(report["failed"])
                if "output" in report and not agrees(report["output"], expected):
                    return f"the output differs on case {number}"
        return None


def _same_output(output: str, expected: str) -> bool:
    """Token by token. Where a decimal is expected, it may differ by one part in a million."""
    given, wanted = output.split(), expected.split()
    return given == wanted or (len(given) == len(wanted) and all(map(_same_token, given, wanted)))


def _same_token(given: str, wanted: str) -> bool:
    if given == wanted or "." not in wanted or not (_DECIMAL.fullmatch(given) and _DECIMAL.fullmatch(wanted)):
        return given == wanted
    return _same_json(float(given), float(wanted))


def _same_result(result: Any, expected: Any) -> bool:
    # APPS wraps most expected results in a list of one.
    return _same_json(result, expected) or _same_json([result], expected)


def _same_json(given: Any, wanted: Any) -> bool:
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(_same_json, given, wanted))
    if isinstance(wanted, float) and isinstance(given, int | float) and abs(given) < 1e300:
        return math.isclose(given, wanted, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return bool(given == wanted)
