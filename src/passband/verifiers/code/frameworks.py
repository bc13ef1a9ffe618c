"""Running a gold's Python tests as pytest or unittest would. This runs in the sandbox.

The tests stay in memory, and pytest reads no configuration, because the solution can read and write /tmp.
"""

import os
import sys
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from types import CodeType, CoroutineType, ModuleType
from typing import Any

from passband.verifiers.code.remote import Remote
from passband.verifiers.code.unheeded import UnheededFailures


class Unusable(Exception):
    """The tests cannot judge any solution."""


def run_script(tests: dict[str, Any], names: dict[str, Any]) -> None:
    """Run the source and then the tests that it only defines. The first failure is raised."""
    unheeded = UnheededFailures(tests["source"])
    _run_all(tests, names)
    unheeded.raise_first()


def _run_all(tests: dict[str, Any], names: dict[str, Any]) -> None:
    suite = _UnittestWatch() if "unittest" in tests["source"] else None
    if "pytest" in tests["source"] or tests["framework"] == "pytest":
        pytest = vars(import_module("pytest"))
        pytest_main, pytest["main"] = pytest["main"], lambda *_, **__: 0
    try:
        exec(_compiled(tests, names), names)
    except SystemExit as stop:
        if stop.code not in (None, 0):
            raise AssertionError("the tests exit with an error") from None
        if not names.keys() >= set(tests["uncalled"]):
            raise Unusable("the tests exit before they are all defined") from None
    if suite:
        suite.raise_failure()
    uncalled = {name: names[name] for name in tests["uncalled"] if name in names}
    if tests["framework"] == "pytest":
        return _run_pytest(pytest_main, names, set(uncalled), tests.get("to_the_end", False))
    for test in uncalled.values():
        if not isinstance(test, type):
            _to_its_end(test)()
    return suite.run_the_rest() if suite else None


def _compiled(tests: dict[str, Any], names: dict[str, Any]) -> CodeType:
    """With the tolerance or freedom of order that the problem states in each `assert call(...) == expected`."""
    if not tests["leniency"]:
        return compile(tests["source"], "tests", "exec")
    import ast

    from passband.verifiers.code.comparing import Leniency, same_result

    names["__same_result__"] = partial(same_result, leniency=Leniency(*tests["leniency"]))
    tree = ast.parse(tests["source"])
    for node in ast.walk(tree):
        match node:
            case ast.Assert(test=ast.Compare(left=ast.Call() as call, ops=[ast.Eq()], comparators=[wanted])):
                node.test = ast.Call(ast.Name("__same_result__", ast.Load()), [call, wanted], [])
    return compile(ast.fix_missing_locations(tree), "tests", "exec")


def _to_its_end(test: Callable[..., Any]) -> Callable[..., None]:
    """The test, awaited if it is asynchronous, and failing if it returns False."""

    @wraps(test)
    def run(*positional: Any, **named: Any) -> None:
        result = test(*positional, **named)
        if isinstance(result, CoroutineType):
            result = import_module("asyncio").run(result)
        if result is False:
            raise AssertionError("it returns False")

    return run


class _UnittestWatch:
    """Sees the result of each `TestCase`, whichever runner the source starts and whatever it does with the result."""

    def __init__(self) -> None:
        self.unittest: Any = import_module("unittest")
        self.results: list[Any] = []
        self.ran: set[str] = set()
        run, main = self.unittest.TestCase.run, self.unittest.main

        def watched(case: Any, result: Any = None) -> Any:
            if not hasattr(case, "asyncSetUp"):
                setattr(case, case._testMethodName, _to_its_end(getattr(case, case._testMethodName)))
            self.ran.add(case.id())
            self.results.append(result := run(case, result) or result)
            return result

        self.unittest.TestCase.run = watched
        vars(self.unittest)["main"] = lambda *positional, **named: main(
            *positional, **named | {"exit": False}
        )

    def run_the_rest(self) -> None:
        module = sys.modules["__main__"]
        waiting, cases = [self.unittest.defaultTestLoader.loadTestsFromModule(module)], []
        for each in waiting:
            if isinstance(each, self.unittest.TestSuite):
                waiting += each
            elif each.id() not in self.ran:
                cases.append(each)
        self.results.append(result := self.unittest.TestResult())
        result.failfast = True
        self.unittest.TestSuite(cases).run(result)
        self.raise_failure()

    def raise_failure(self) -> None:
        for result in set(self.results):
            for case, trace in result.errors + result.failures:
                raise AssertionError(f"in {case.id().removeprefix('__main__.')}: {trace.splitlines()[-1]}")
            if result.unexpectedSuccesses:
                raise AssertionError("a test that should fail passes")


def _run_pytest(main: Callable[..., int], names: dict[str, Any], tests: set[str], to_the_end: bool) -> None:
    import pytest

    # pytest inspects all that a module holds, and must not take the solution's word for anything.
    module = ModuleType("__main__")
    vars(module).update({name: value for name, value in names.items() if type(value) is not Remote})
    module.__file__ = __file__
    failures: list[BaseException] = []

    class InMemory(pytest.Module):
        def _getobj(self) -> ModuleType:
            return module

        def istestfunction(self, obj: object, name: str) -> bool:
            return name in tests

        def istestclass(self, obj: object, name: str) -> bool:
            return name in tests

    class Plugin:
        def pytest_pycollect_makemodule(self, module_path: Any, parent: Any) -> Any:
            return InMemory.from_parent(parent, path=module_path)

        @pytest.hookimpl(tryfirst=True)
        def pytest_pyfunc_call(self, pyfuncitem: Any) -> None:
            pyfuncitem.obj = _to_its_end(pyfuncitem.obj)

        def pytest_internalerror(self, excinfo: Any) -> None:
            failures.append(Unusable(f"pytest cannot run the tests: {excinfo.value!r}"))

        def pytest_exception_interact(self, call: Any) -> None:
            error = call.excinfo.value
            # pytest's own complaint, before a test runs, is about the tests.
            unusable = isinstance(error, pytest.FixtureLookupError) or call.when == "collect"
            unusable |= call.when == "setup" and "async fixture" in str(error)
            missing = getattr(error, "argname", None) if unusable else None
            cause = f"it has no fixture {missing}" if missing else str(error)[:200].partition("\n")[0]
            failures.append(Unusable(f"pytest cannot run the tests: {cause}") if unusable else error)

    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    folder = os.path.dirname(__file__)  # noqa: PTH120
    options = [
        f"--maxfail={not to_the_end:d}",
        "-c",
        os.devnull,
        "--rootdir",
        folder,
        "--noconftest",
        "--assert=plain",
        "--capture=sys",
    ]
    unwanted = (
        "cacheprovider",
        "faulthandler",
        "junitxml",
        "doctest",
        "pastebin",
        "stepwise",
        "threadexception",
    )
    status = main([*options, "--tb=no", *(f"-pno:{name}" for name in unwanted), __file__], plugins=[Plugin()])
    if failures:
        raise next((error for error in failures if isinstance(error, Unusable)), failures[0])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise AssertionError(f"pytest ends with status {int(status)}")
