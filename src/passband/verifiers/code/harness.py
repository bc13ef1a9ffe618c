"""The first process in the sandbox. It forks the solution, and it alone reports to passband.

The solution is forked before the tests are read, and expected outputs never enter the sandbox, so there is
nothing in its memory to find. It cannot signal or inspect this process, which is the namespace's init and is
not dumpable. Of passband, only this folder and `frames` are in view here.
"""

import builtins
import ctypes
import math
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

from passband._support import frames
from passband.verifiers.code import frameworks, nodes, remote, runtime

MAX_PROCESSES = 8
MAX_FILES = 64
MAX_OUTPUT = 16 << 20
_PR_SET_DUMPABLE = 4
_REPORTS = 63


def finish(**report: Any) -> NoReturn:
    frames.write(_REPORTS, report)
    os._exit(0)


def limit(kind: int, value: int) -> None:
    ceiling = resource.getrlimit(kind)[1]
    value = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
    resource.setrlimit(kind, (value, value))


def start_solution(job: dict[str, Any], run: Callable[[], None], keep: dict[int, int]) -> int:
    """Fork a limited process whose only open files are `keep`: each by the number that it gets there."""
    if pid := os.fork():
        return pid
    status = 1
    try:
        for number, descriptor in keep.items():
            os.dup2(descriptor, number)
        os.closerange(max(2, *keep) + 1, 1024)
        limit(resource.RLIMIT_CPU, math.ceil(job["seconds"]))
        limit(resource.RLIMIT_AS, job["memory"] << 20)
        limit(resource.RLIMIT_NPROC, MAX_PROCESSES)
        limit(resource.RLIMIT_NOFILE, MAX_FILES)
        limit(resource.RLIMIT_FSIZE, MAX_OUTPUT)
        runtime.open_streams_by_name()
        try:
            run()
        except SystemExit as stop:
            if stop.code not in (None, 0):
                raise
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread():
                thread.join()
        import_module("atexit")._run_exitfuncs()
        runtime.flush_files()
        status = 0
    finally:
        os._exit(status)


def new_module(name: str, *sources: str, given: dict[str, Any] | None = None) -> dict[str, Any]:
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(given or {})
    for source in sources:
        exec(compile(source, name, "exec"), vars(module))
    return vars(module)


def define(classes: dict[str, str], names: dict[str, Any]) -> dict[str, Any]:
    """The classes that both sides have. One that needs more of the tests than its own source is left out."""
    for source in classes.values():
        with suppress(Exception):
            imports = "from dataclasses import dataclass, field\nimport dataclasses\n" * source.startswith(
                "@"
            )
            exec(f"from __future__ import annotations\n{imports}{source}", names)
    return {name: names[name] for name in classes if name in names}


def why_it_ended(pid: int) -> str:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
    return "ran out of time" if os.waitpid(pid, 0)[1] == signal.SIGKILL else "exited early"


def connect(job: dict[str, Any]) -> tuple[remote.Link, Any]:
    """Start the solution as a module. Returns the link, and a function that fetches or calls its globals by name."""
    shared = job.get("shared", {})
    (from_solution, to_tests), (from_tests, to_solution) = os.pipe(), os.pipe()

    def run() -> None:
        link = remote.Link(3, 4, lambda: os._exit(1), guarded=False)
        sys.stdout = link.printed
        classes = define(nodes.NODES | shared, new_module("shared"))
        try:
            names = new_module("solution", *job["sources"], given=classes)
        except Exception as error:
            link.send("raised", f"{type(error).__name__}: {error}"[:200])
            return
        link.shared, link.names = shared, names
        link.printed.truncate(link.printed.seek(0))
        vars(builtins)["input"] = lambda prompt="": link.ask("input", prompt)

        def fetch(wanted: list[str]) -> dict[str, Any]:
            # If the tests need nothing but a node's class, the task is to write it.
            written = (
                wanted if set(wanted) - set(classes) else [n for n in wanted if names[n] is not classes[n]]
            )
            return {
                name: names[name]
                for name in written
                if name in names and not isinstance(names[name], ModuleType)
            }

        def call(name: str, arguments: list[Any]) -> Any:
            method = hasattr(names.get("Solution"), name)
            function = getattr(names["Solution"](), name) if method else names[name]
            return nodes.taking_lists(function, names)(*arguments)

        link.send("returned", call if job["kind"] == "calls" else fetch)
        link.serve()

    # The pipes have the lowest free numbers, which the solution's own would overwrite.
    source, sink = os.dup2(from_tests, 20), os.dup2(to_tests, 21)
    pid = start_solution(job, run, {0: 1, 3: source, 4: sink})
    for descriptor in (from_tests, to_tests, source, sink):
        os.close(descriptor)
    link = remote.Link(
        from_solution, to_solution, lambda: finish(failed=f"the solution {why_it_ended(pid)}"), guarded=True
    )
    link.shared = shared
    try:
        outcome, fetch = link.serve()
    except (frames.Broken, Exception):
        link.on_break()
    if outcome == "raised":
        finish(failed=f"the solution does not load: {str(fetch)[:200]}")
    return link, fetch


def run_tests(job: dict[str, Any]) -> None:
    link, fetch = connect(job)
    tests = frames.read(0, 1 << 30)
    os.dup2(1, 0)
    link.names = names = new_module("__main__", given={"__file__": "tests.py"})
    link.asks_membership = "not in" in tests["source"] or "NotIn" in tests["source"]
    define(tests["shared"], names)
    with suppress(Exception):
        exec(tests["helpers"], names)
    names |= {name: import_module(module) for name, module in tests["modules"].items()}
    wanted = [name for name in tests["free"] if name not in names]
    found = {name: value for name, value in fetch(wanted).items() if name in wanted}
    names |= found
    for alias in tests["aliases"]:
        new_module(alias, given={name: names[name] for name in tests["free"] if name in names})
    before = link.requests
    try:
        frameworks.run_script(tests, names)
    except frameworks.Unusable as problem:
        finish(unusable=str(problem))
    only_functions = all(isinstance(value, remote.Remote | type) for value in found.values())
    if link.requests == before and only_functions:
        finish(unused=True)
    finish(passed=True)


def run_calls(job: dict[str, Any]) -> None:
    _, call = connect(job)
    os.dup2(1, 0)
    for arguments in job["inputs"]:
        frames.write(_REPORTS, {"output": as_json(call(job["function"], arguments))})


def as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if value is None or isinstance(value, int | float | str):
        return value
    if type(value).__module__ == "numpy":
        return as_json(value.tolist())
    raise TypeError(f"the solution returns a {type(value).__name__}")


def run_programs(job: dict[str, Any]) -> None:
    def run() -> None:
        sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
        vars(sys).update(__stdin__=sys.stdin, __stdout__=sys.stdout)
        new_module("__main__", *job["sources"])

    for text in job["inputs"]:
        with (
            os.fdopen(os.memfd_create("in"), "w+") as source,
            os.fdopen(os.memfd_create("out"), "rb") as sink,
        ):
            source.write(text)
            source.seek(0)
            pid = start_solution(job, run, {0: source.fileno(), 1: sink.fileno()})
            _, status = os.waitpid(pid, 0)
            with suppress(ProcessLookupError):
                os.kill(-1, signal.SIGKILL)
            with suppress(ChildProcessError):
                while True:
                    os.wait()
            if status:
                late = status == signal.SIGKILL  # as the kernel ends a process at its limit
                finish(failed="the solution " + ("ran out of time" if late else "ends with an error"))
            sink.seek(0)
            frames.write(_REPORTS, {"output": sink.read(MAX_OUTPUT).decode(errors="replace")})


def main() -> None:
    # Run anywhere but as a namespace's init, the kill(-1) above would reach the user's own processes.
    if os.getpid() != 1:
        sys.exit("the harness runs only in its sandbox")
    if os.getuid() == 0:
        user = int(sys.argv[1])
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0):
        sys.exit("the harness cannot hide its memory")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.dup2(1, _REPORTS)
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 1)
    job = frames.read(0, 1 << 30)
    frames.write(_REPORTS, {"ready": True})
    if job["kind"] == "probe":
        return
    os.dup2(null, 2)
    limit(resource.RLIMIT_CORE, 0)
    limit(resource.RLIMIT_AS, (job["memory"] + 1024) << 20)
    sys.argv = ["solution.py"]
    runtime.allow_deep_recursion(job["memory"])
    if sys.version_info >= (3, 12) and any("cache" in source for source in job["sources"]):
        runtime.cache_in_python()
    sys.set_int_max_str_digits(0)
    vars(builtins).update(exit=sys.exit, quit=sys.exit)
    try:
        {"tests": run_tests, "calls": run_calls, "programs": run_programs}[job["kind"]](job)
    except BaseException as error:  # pytest's failures are no `Exception`.
        trace, line = error.__traceback__, ""
        while trace:
            line = f" at line {trace.tb_lineno}" if trace.tb_frame.f_code.co_filename == "tests" else line
            trace = trace.tb_next
        finish(failed=f"a test fails{line}: {type(error).__name__} {str(error)[:200]}".strip())


if __name__ == "__main__":
    main()
