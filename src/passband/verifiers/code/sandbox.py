"""Starting the harness under bubblewrap, with nothing of this machine in view but Python itself."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, NamedTuple

from passband._support import frames
from passband._support.child_process import Child
from passband.errors import PassbandError, VerifierFailed
from passband.verifiers.code.clock import Clock

PACKAGES = ("numpy", "scipy", "mpmath", "sortedcontainers", "pytest")
"""What a solution may import besides the standard library. passband depends on these, so every machine has them."""

_PYTEST_NEEDS = ("_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
_STARTUP_SECONDS = 60
SCRATCH_BYTES = 64 << 20
_CHILD_PID = re.compile(rb'"child-pid": (\d+)')
_HARNESS = "passband.verifiers.code.harness"
_NOBODY = 65534
_UNUSED_IDS = range(61184, 65520)
_ENVIRONMENT = {
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "PYTHONPATH": "/harness:/packages",
}
_ENVIRONMENT |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}


class _Launch(NamedTuple):
    command: tuple[str, ...]
    maps_ids: bool = False
    """Whether the sandbox has a user namespace whose ids we must map ourselves."""


class Limits(NamedTuple):
    seconds: float
    memory: int
    """Megabytes."""


class Failed(Exception):
    """The solution is wrong, for this reason."""


def reports(job: dict[str, Any], limits: Limits, count: int, *hidden: Any) -> Generator[Any, None, None]:
    """The harness's `count` reports on a job. It reads the `hidden` messages after it has forked the solution."""
    with sandboxed(job | limits._asdict(), *hidden) as harness:
        if harness.receive(_STARTUP_SECONDS) != {"ready": True}:
            raise VerifierFailed(f"The code sandbox did not start: {harness.last_words()}")
        for _ in range(count):
            clock = Clock(harness.process.pid, limits.seconds)
            try:
                report = harness.receive(clock.interval, again=clock.has_time)
            except (ValueError, RecursionError):
                raise Failed("the result is too large or too deeply nested") from None
            if report is None:
                raise Failed(
                    "the solution ran out of time" if harness.timed_out else "the tests end without a result"
                )
            if "failed" in report:
                raise Failed(report["failed"])
            yield report


@contextmanager
def sandboxed(*messages: Any, launch: _Launch | None = None) -> Iterator[Child]:
    """The running harness, which has been sent these messages. It ends with the block, with all it started."""
    (program, *arguments), maps_ids = launch or working_launch()
    # A process limit is counted by user, so each sandbox that root starts takes an id of its own.
    user = secrets.choice(_UNUSED_IDS)
    with ExitStack() as stack:
        (news, their_news), (their_signal, signal) = (
            [stack.enter_context(end) for end in _pipe()] for _ in range(2)
        )
        theirs = (their_news.fileno(), their_signal.fileno()) if maps_ids else ()
        options = (
            ["--unshare-user", "--info-fd", str(theirs[0]), "--userns-block-fd", str(theirs[1])]
            if theirs
            else []
        )
        child = stack.enter_context(
            Child([program, *options, *arguments, str(user)], env=_ENVIRONMENT, cwd="/", pass_fds=theirs)
        )
        their_news.close()
        if maps_ids and (pid := next(filter(None, map(_CHILD_PID.search, news)), None)):
            for table in ("uid_map", "gid_map"):
                Path("/proc", pid[1].decode(), table).write_text(f"0 0 1\n{user} {user} 1\n")
            signal.write(b"1")
        child.send(*messages)
        yield child


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    source, sink = os.pipe()
    return os.fdopen(source, "rb", 0), os.fdopen(sink, "wb", 0)


@cache
def working_launch() -> _Launch:
    """The first way of starting the sandbox that works on this machine."""
    program = shutil.which("bwrap")
    if program is None:
        raise PassbandError(
            "The code verifier runs responses in a sandbox, and bubblewrap is not installed. Install it "
            "(Debian and Ubuntu: apt install bubblewrap; Fedora: dnf install bubblewrap). It needs Linux."
        )
    # The sandbox cannot write bytecode, and would compile the harness at every start.
    import_module(_HARNESS)
    complaint = ""
    for launch in _launches(program):
        try:
            with sandboxed({"kind": "probe", "seconds": 30}, launch=launch) as child:
                if child.receive(30) == {"ready": True}:
                    return launch
                complaint = complaint or child.last_words()
        except OSError as error:
            complaint = complaint or str(error)
    raise PassbandError(
        f"The code verifier's sandbox, bubblewrap, does not work here: {complaint}\n"
        "Install a current bubblewrap and allow user namespaces. In Docker, start the container with "
        "--security-opt seccomp=unconfined --security-opt apparmor=unconfined."
    )


def _launches(program: str) -> list[_Launch]:
    options = subprocess.run([program, "--help"], capture_output=True, text=True, check=False).stdout
    scratch = (
        ["--perms", "1777", "--size", str(SCRATCH_BYTES), "--tmpfs"] if "--size" in options else ["--dir"]
    )
    common = [
        *("--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
        *("--die-with-parent", "--as-pid-1", "--hostname", "sandbox", "--cap-drop", "ALL"),
        *(*scratch, "/tmp", *_mounts(), "--dev", "/dev"),
        *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/tmp"),
    ]  # fmt: skip
    python = [str(_interpreter()), "-S", "-P", "-m", _HARNESS]
    own_namespace = ["--unshare-user", "--uid", str(_NOBODY), "--gid", str(_NOBODY)]
    own_namespace += ["--disable-userns"] * ("--disable-userns" in options)
    unprivileged = (program, *own_namespace, *common, *python)
    if os.getuid():
        return [_Launch(unprivileged)]
    # The kernel exempts root from the process limit, even in a user namespace. So the harness gives root up.
    # A container's root may not make namespaces outside a user namespace, which must then hold both ids.
    dropping = (program, *common, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", *python)
    return [_Launch(dropping), _Launch(dropping, maps_ids=True)]


def _interpreter() -> Path:
    """The interpreter behind a virtual environment, whose own packages stay out of view."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def _mounts() -> list[str]:
    libraries = ["/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives"]
    home = _interpreter().parent.parent
    libraries += [str(_interpreter()), str(home / "lib"), str(home / "lib64"), sysconfig.get_path("stdlib")]
    mounts = {path: path for path in libraries}
    mounts["/harness/passband/verifiers/code"] = str(Path(__file__).parent)
    mounts["/harness/passband/_support/frames.py"] = frames.__file__
    for name in (*PACKAGES, *_PYTEST_NEEDS):
        if (spec := find_spec(name)) and spec.origin:
            path = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
            # pluggy reads its version from its metadata.
            beside = f"{name}-*.dist-info" if name == "pluggy" else f"{name}.libs"
            parts = (path, *path.parent.glob(beside))
            mounts |= {f"/packages/{part.name}": str(part) for part in parts}
    arguments = []
    for inside, outside in mounts.items():
        # bubblewrap would make the folders above a mount private to root.
        for folder in reversed(Path(inside).parents[:-1]):
            if str(folder) not in arguments and not any(folder.is_relative_to(other) for other in mounts):
                arguments += ["--dir", str(folder)]
        arguments += ["--ro-bind-try", outside, inside]
    return arguments
