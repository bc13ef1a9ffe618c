"""The first process in the sandbox. It forks the solution, and it alone reports to passband.

The solution is forked before the tests are read, and expected outputs never enter the sandbox, so there is
nothing in its memory to find. It cannot signal or inspect this process, which is the namespace's init and is
not dumpable. This file imports nothing of passband, which is out of view here.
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

if __package__:
    from passband._support import frames
    from passband.verifiers.code import remote
else:
    frames, remote = import_module("frames"), import_module("remote")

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
    signal.setitimer(signal.ITIMER_REAL, 2 * job["seconds"])
    if pid := os.fork():
        return pid
    status = 1
    try:
        for number, descriptor in keep.items():
            os.dup2(descriptor, number)
        os.closerange(max(2, *keep) + 1, 1024)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        limit(resource.RLIMIT_CPU, math.ceil(job["seconds"]))
        limit(resource.RLIMIT_AS, job["memory"] << 20)
        limit(resource.RLIMIT_NPROC, MAX_PROCESSES)
        limit(resource.RLIMIT_NOFILE, MAX_FILES)
        limit(resource.RLIMIT_FSIZE, MAX_OUTPUT)
        try:
            run()
        except SystemExit as stop:
            if stop.code not in (None, 0):
                raise
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread():
                thread.join()
        import_module("atexit")._run_exitfuncs()
        if not sys.stdout.closed:
            sys.stdout.flush()
        status = 0
    finally:
        os._exit(status)


def new_module(name: str, *sources: str) -> dict[str, Any]:
    sys.modules[name] = module = ModuleType(name)
    for source in sources:
        exec(compile(source, name, "exec"), vars(module))
    return vars(module)


def why_it_ended(pid: int) -> str:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
    _, status, usage = os.wait4(pid, 0)
    return (
        "ran out of time"
        if status == signal.SIGKILL and usage.ru_utime + usage.ru_stime > 0.9
        else "exited early"
    )


def connect(job: dict[str, Any]) -> tuple[remote.Link, Any]:
    """Start the solution as a module. Returns the link, and a function that fetches its globals by name."""
    (from_solution, to_tests), (from_tests, to_solution) = os.pipe(), os.pipe()

    def run() -> None:
        link = remote.Link(3, 4, lambda: os._exit(1), guarded=False)
        try:
            names = new_module("solution", *job["sources"])
        except Exception as error:
            frames.write(4, ["raised", f"{type(error).__name__}: {error}"[:200]])
            return

        def fetch(wanted: list[str]) -> dict[str, Any]:
            return {
                name: names[name]
                for name in wanted
                if name in names and not isinstance(names[name], ModuleType)
            }

        frames.write(4, ["returned", link.encode(fetch)])
        link.serve()

    # The pipes have the lowest free numbers, which the solution's own would overwrite.
    source, sink = os.dup2(from_tests, 20), os.dup2(to_tests, 21)
    pid = start_solution(job, run, {0: 1, 3: source, 4: sink})
    for descriptor in (from_tests, to_tests, source, sink):
        os.close(descriptor)
    link = remote.Link(
        from_solution, to_solution, lambda: finish(failed=f"the solution {why_it_ended(pid)}"), guarded=True
    )
    try:
        outcome, fetch = link.serve()
    except (frames.Broken, Exception):
        link.on_break()
    if outcome == "raised":
        finish(failed=f"the solution does not load: {str(fetch)[:200]}")
    return link, fetch


def run_tests(job: dict[str, Any]) -> None:
    link, fetch = connect(job)
    tests = frames.read(0)
    names = new_module("__main__")
    with suppress(Exception):
        exec(tests["helpers"], names)
    wanted = [name for name in tests["free"] if name not in names]
    found = fetch(wanted)
    sys.modules["solution"] = solution = ModuleType("solution")
    for name in wanted:
        if name in tests["modules"]:
            names[name] = import_module(tests["modules"][name])
        elif name in found:
            names[name] = vars(solution)[name] = found[name]
    before = link.requests
    try:
        exec(compile(tests["source"], "tests", "exec"), names)
    except SystemExit as stop:
        if stop.code not in (None, 0):
            finish(failed="a test fails")
    only_functions = all(isinstance(value, remote.Remote) for value in found.values())
    if link.requests == before and only_functions:
        finish(failed="the tests never use the solution")
    finish(passed=True)


def run_calls(job: dict[str, Any]) -> None:
    _, fetch = connect(job)
    found = fetch([job["function"], "Solution"])
    for arguments in job["inputs"]:
        signal.setitimer(signal.ITIMER_REAL, 2 * job["seconds"])
        function = (
            found[job["function"]]
            if job["function"] in found
            else getattr(found["Solution"](), job["function"])
        )
        frames.write(_REPORTS, {"output": as_json(function(*arguments))})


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
            _, status, usage = os.wait4(pid, 0)
            with suppress(ProcessLookupError):
                os.kill(-1, signal.SIGKILL)
            with suppress(ChildProcessError):
                while True:
                    os.wait()
            if status:
                late = usage.ru_utime + usage.ru_stime > 0.9 * job["seconds"]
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
    signal.signal(signal.SIGALRM, lambda *_: finish(failed="the solution ran out of time"))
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
    sys.setrecursionlimit(10_000)
    sys.set_int_max_str_digits(0)
    vars(builtins).update(exit=sys.exit, quit=sys.exit)
    try:
        {"tests": run_tests, "calls": run_calls, "programs": run_programs}[job["kind"]](job)
    except Exception as error:
        trace, line = error.__traceback__, ""
        while trace:
            line = f" at line {trace.tb_lineno}" if trace.tb_frame.f_code.co_filename == "tests" else line
            trace = trace.tb_next
        finish(failed=f"a test fails{line}: {type(error).__name__} {str(error)[:200]}".strip())


if __name__ == "__main__":
    main()
