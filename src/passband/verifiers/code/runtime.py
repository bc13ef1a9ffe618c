"""What a solution finds on an ordinary judge and would miss in the sandbox. This runs in the sandbox."""

import builtins
import functools
import io
import os
import resource
import sys
from importlib.util import module_from_spec
from typing import Any
from weakref import WeakSet

RECURSION_LIMIT = 600_000
"""About LeetCode's. Memory is the real limit."""
_STREAMS = {"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2}
_STREAMS |= {f"{folder}/{number}": number for folder in ("/dev/fd", "/proc/self/fd") for number in range(3)}
_opened: WeakSet[Any] = WeakSet()


def allow_deep_recursion(megabytes: int) -> None:
    """A call through C, as to a cached function, takes room on the stack, which may grow as far as memory."""
    ceiling = resource.getrlimit(resource.RLIMIT_STACK)[1]
    size = megabytes << 20 if ceiling == resource.RLIM_INFINITY else min(megabytes << 20, ceiling)
    resource.setrlimit(resource.RLIMIT_STACK, (size, ceiling))
    sys.setrecursionlimit(RECURSION_LIMIT)


def cache_in_python() -> None:
    """From 3.12, Python bounds calls through C whatever the recursion limit. functools has a cache without them."""
    spec: Any = functools.__spec__
    plain, accelerator = module_from_spec(spec), sys.modules["_functools"]
    sys.modules["_functools"] = None  # type: ignore[assignment]
    spec.loader.exec_module(plain)
    sys.modules["_functools"] = accelerator
    vars(functools).update(lru_cache=plain.lru_cache, cache=plain.cache)


def open_streams_by_name() -> None:
    """/dev/stdin and its like are links into /proc, which the sandbox does not have."""
    open_file, open_descriptor = io.open, os.open

    def stream(path: Any) -> int | None:
        return _STREAMS.get(os.fsdecode(path)) if isinstance(path, str | bytes | os.PathLike) else None

    def opened(file: Any, *positional: Any, **named: Any) -> Any:
        number = stream(file)
        _opened.add(result := open_file(file if number is None else os.dup(number), *positional, **named))
        return result

    def descriptor(path: Any, *positional: Any, **named: Any) -> int:
        number = stream(path)
        return open_descriptor(path, *positional, **named) if number is None else os.dup(number)

    vars(builtins)["open"] = vars(io)["open"] = opened
    vars(os)["open"] = descriptor


def flush_files() -> None:
    """As Python does when it exits, which a forked process skips."""
    for file in (sys.stdout, sys.__stdout__, *_opened):
        try:
            file.flush()  # type: ignore[union-attr]
        except (ValueError, OSError, AttributeError):
            if file is sys.stdout and not getattr(file, "closed", True):
                raise
