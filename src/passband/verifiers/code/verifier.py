"""Deciding whether a response's code passes."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import lru_cache
from typing import Any

from passband.errors import VerifierFailed
from passband.recipe.verifying import Verifying
from passband.types import Prompt, Verdict, question_of
from passband.verifiers.base import UNFINISHED
from passband.verifiers.code.checkers import ACCEPTED, checker_input, checker_program
from passband.verifiers.code.comparing import Leniency, same_output, same_result
from passband.verifiers.code.golds import INTERACTIVE, Cases, read_tests
from passband.verifiers.code.nodes import NODES
from passband.verifiers.code.sandbox import Failed, Limits, reports, working_launch
from passband.verifiers.code.scripts import BadTests, Script, read_script
from passband.verifiers.code.solutions import doing_nothing, solution_in, sources_of
from passband.verifiers.code.sources import helpers_of, starter_code
from passband.verifiers.code.statements import allows_any_answer, is_interactive, leniency_of
from passband.verifiers.reasoning import after_reasoning

_CHECKER_BATCH = 32 << 20
"""The most characters of cases that wait for a row's checker."""
_UNUSED = "the tests never use the solution"
_TRIAL_CASES = 20
"""On how many cases a checker is tried before it is trusted."""


class CodeVerifier:
    def __init__(self, settings: Verifying) -> None:
        self.settings = settings
        self._limits = Limits(settings.verifier_timeout, settings.code_memory)
        working_launch()

    def objection(self, prompt: Prompt) -> str | None:
        question = question_of(prompt.prompt)
        if is_interactive(question):
            return INTERACTIVE
        try:
            tests = read_tests(prompt.gold, question)
            if isinstance(tests, Script) and tests.patched:
                return f"the tests replace {tests.patched} with a mock, which a solution's own process would not see"
            one_answer = tests.exact if isinstance(tests, Script) else not tests.checker
            if one_answer and (words := allows_any_answer(question)):
                return f'the problem has several valid outputs ("{words}"), and the row has no checker'
            _try_out(tests, question, self._limits)
        except (BadTests, VerifierFailed) as problem:
            return str(problem)
        return None

    def check(self, response: str, prompt: Prompt) -> Verdict:
        text = after_reasoning(response, required=self.settings.thinking)
        if text is None:
            return UNFINISHED
        try:
            return self._verdict(text, prompt.gold, question_of(prompt.prompt))
        except BadTests as problem:
            raise VerifierFailed(f"The gold cannot check code: {problem}.") from None

    def _verdict(self, text: str, gold: str, question: str) -> Verdict:
        tests = read_tests(gold, question)
        wanted = tests.free if isinstance(tests, Script) else [tests.function] if tests.function else []
        starter = starter_code(question) if wanted else ""
        code = solution_in(text, wanted, starter)
        if code is None:
            return Verdict("no_answer", None, "the response holds no finished code")
        helpers, leniency = helpers_of(starter), leniency_of(question)
        leetcode = tests.leetcode if isinstance(tests, Script) else bool(tests.function)
        sources = sources_of(code, text, wanted, helpers, leetcode=leetcode)
        try:
            if isinstance(tests, Script):
                _run_script(tests, sources, helpers, leniency, self._limits)
            else:
                _run_cases(tests, sources, leniency, self._limits)
        except Failed as failure:
            return Verdict("wrong", code, str(failure))
        # A trainer's rows may never have been screened.
        _try_out(tests, question, self._limits)
        return Verdict("solved", code, "every test passes")


def _run_script(
    tests: Script,
    sources: list[str],
    helpers: str,
    leniency: Leniency,
    limits: Limits,
    *,
    to_the_end: bool = False,
) -> None:
    """`to_the_end` has pytest go on after a failure, to find a later test that it cannot run."""
    code = "\n".join(sources)
    shared = {name: source for name, source in tests.shared.items() if name in NODES or name in code}
    job = {"kind": "tests", "sources": sources, "shared": shared}
    lenient = leniency.tolerance or leniency.any_order or leniency.any_case
    hidden = tests._asdict() | {
        "helpers": helpers,
        "leniency": leniency if lenient else None,
        "to_the_end": to_the_end,
    }
    for report in reports(job, limits, 1, hidden):
        if "unusable" in report:
            raise BadTests(report["unusable"])
        if "unused" in report:
            raise Failed(_UNUSED)


def _run_cases(cases: Cases, sources: list[str], leniency: Leniency, limits: Limits) -> None:
    """Raises `Failed` at the first output that is wrong."""
    waiting: dict[int, str] = {}
    batch = 1
    with closing(_outputs(sources, cases.inputs, cases.function, limits)) as outputs:
        for number, (output, given, expected) in enumerate(
            zip(outputs, cases.inputs, cases.outputs, strict=True), 1
        ):
            if not cases.checker:
                if not _agrees(output, expected, cases, leniency):
                    raise Failed(f"the output differs on case {number}")
                continue
            waiting[number] = checker_input(given, expected, output)
            # Batches grow, so that a wrong solution ends early and a right one starts few sandboxes.
            if number in (batch, len(cases.inputs)) or sum(map(len, waiting.values())) > _CHECKER_BATCH:
                verdicts = list(_checked(cases.checker, list(waiting.values()), limits))
                if not all(verdicts):
                    raise Failed(
                        f"the checker rejects the output on case {list(waiting)[verdicts.index(False)]}"
                    )
                waiting, batch = {}, 8 * number


def _agrees(output: Any, expected: Any, cases: Cases, leniency: Leniency) -> bool:
    if not cases.function:
        return same_output(output, expected, leniency)
    wrapped = cases.wrapped and isinstance(expected, list) and len(expected) == 1
    return same_result(output, expected, leniency) or (wrapped and same_result(output, expected[0], leniency))


def _outputs(
    sources: list[str], inputs: list[Any], function: str | None, limits: Limits
) -> Generator[Any, None, None]:
    job = {
        "kind": "calls" if function else "programs",
        "sources": sources,
        "inputs": inputs,
        "function": function,
    }
    with closing(reports(job, limits, len(inputs))) as each:
        yield from (report["output"] for report in each)


def _checked(checker: str, cases: list[str], limits: Limits) -> Iterator[bool]:
    """In a sandbox of its own, because it sees the expected outputs."""
    try:
        yield from (output == ACCEPTED for output in _outputs(checker_program(checker), cases, None, limits))
    except Failed as failure:
        raise Failed(str(failure).replace("the solution", "the checker")) from None


def _try_out(tests: Cases | Script, question: str, limits: Limits) -> None:
    """Raises `BadTests` if the tests cannot tell a right solution from none."""
    problem = None
    if isinstance(tests, Script) and not tests.surely_checks:
        problem = _script_problem(tests.source, helpers_of(starter_code(question)), limits)
    elif isinstance(tests, Cases) and tests.checker:
        problem = _checker_problem(tests, tests.checker, limits)
    if problem:
        raise BadTests(problem)


@lru_cache(maxsize=256)
def _script_problem(gold: str, helpers: str, limits: Limits) -> str | None:
    tests = read_script(gold)
    try:
        _run_script(tests, doing_nothing(tests.free), helpers, Leniency(), limits, to_the_end=True)
    except Failed as failure:
        return _UNUSED if str(failure) == _UNUSED else None
    except BadTests as problem:
        return str(problem)
    return "a solution that does nothing passes the tests"


def _checker_problem(cases: Cases, checker: str, limits: Limits) -> str | None:
    pairs = list(zip(cases.inputs[:_TRIAL_CASES], cases.outputs, strict=False))
    given, expected = pairs[0]
    trials = [checker_input(given, expected, expected)]
    trials += [checker_input(*pair, None if cases.function else "") for pair in pairs]
    verdicts = _checked(checker, trials, limits)
    try:
        # Where any output may be right, a row may give none.
        if not next(verdicts) and expected not in ("", None):
            return "the row's checker rejects the row's own expected output"
        return "the row's checker accepts a solution that does nothing" if all(verdicts) else None
    except Failed as failure:
        return str(failure)
