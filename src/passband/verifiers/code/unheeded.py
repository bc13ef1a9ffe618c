"""Failures that a test script would only print or drop: those of its threads and doctests. This runs in the sandbox."""

import threading
from importlib import import_module
from typing import Any


class UnheededFailures:
    """Made before the script runs. A module is watched only if the source names it, since importing takes time."""

    def __init__(self, source: str) -> None:
        self._errors: dict[object, BaseException] = {}
        threading.excepthook = self._thread_failed
        self._has_pools = "concurrent" in source
        if self._has_pools:
            self._watch_futures()
        if "doctest" in source:
            self._watch_doctests()

    def raise_first(self) -> None:
        """Waits for the threads that Python would wait for."""
        if self._has_pools:
            import_module("concurrent.futures.thread")._python_exit()
        while running := [
            t for t in threading.enumerate() if not t.daemon and t is not threading.main_thread()
        ]:
            running[0].join()
        for error in list(self._errors.values()):
            raise error

    def _thread_failed(self, failure: Any) -> None:
        if not (isinstance(failure.exc_value, SystemExit) and failure.exc_value.code in (None, 0)):
            self._errors[object()] = failure.exc_value

    def _watch_futures(self) -> None:
        """A future's error is the script's to handle once it has asked for it."""
        future = import_module("concurrent.futures").Future
        set_exception, result, exception = future.set_exception, future.result, future.exception

        def failed(task: Any, error: BaseException) -> None:
            self._errors[task] = error
            set_exception(task, error)

        def asked(task: Any, method: Any, timeout: float | None) -> Any:
            try:
                return method(task, timeout)
            finally:
                self._errors.pop(task, None)

        future.set_exception = failed
        future.result = lambda task, timeout=None: asked(task, result, timeout)
        future.exception = lambda task, timeout=None: asked(task, exception, timeout)

    def _watch_doctests(self) -> None:
        runner = import_module("doctest").DocTestRunner
        run = runner.run

        def watched(each: Any, test: Any, *positional: Any, **named: Any) -> Any:
            if (results := run(each, test, *positional, **named)).failed:
                self._errors[object()] = AssertionError(f"a doctest of {test.name} fails")
            return results

        runner.run = watched
