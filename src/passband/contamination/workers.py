"""Running one function over a pool's chunks, on every core."""

import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, Protocol, TypeAlias, TypeVar

from passband.types import Content, Prompt

T = TypeVar("T")
R = TypeVar("R")

MatchedRow: TypeAlias = tuple[Content, str]
"""All that a matcher reads of a prompt: its text and its gold."""

CHUNK_ROWS = 1000
CHUNK_CHARACTERS = 1_000_000
MAX_CHUNKS_IN_PROCESS = 25
"""Up to this many chunks, starting workers costs about as much as it saves. Set by judgement."""


class ChunkMapper(Protocol):
    """Like `map`, with results in order. `function` and the chunks can be pickled, and `function` is pure."""

    def __call__(self, function: Callable[[T], R], chunks: Iterable[T], /) -> Iterator[R]: ...


def over_rows(
    function: Callable[[list[MatchedRow]], R], prompts: Sequence[Prompt], mapper: ChunkMapper | None
) -> Iterator[tuple[int, R]]:
    """Each chunk's first position, and the function's result on it."""
    starts: deque[int] = deque()

    def chunks() -> Iterator[list[MatchedRow]]:
        chunk: list[MatchedRow] = []
        start = size = 0
        for prompt in prompts:
            chunk.append((prompt.prompt, prompt.gold))
            size += len(prompt.text) + len(prompt.gold)
            if len(chunk) == CHUNK_ROWS or size > CHUNK_CHARACTERS:
                starts.append(start)
                yield chunk
                chunk, start, size = [], start + len(chunk), 0
        if chunk:
            starts.append(start)
            yield chunk

    return ((starts.popleft(), result) for result in (mapper or mapper_for(prompts))(function, chunks()))


def mapper_for(prompts: Sized) -> ChunkMapper:
    return in_processes if len(prompts) > MAX_CHUNKS_IN_PROCESS * CHUNK_ROWS else _in_this_process


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the cycle collector. Reading prompts makes millions of tuples and no cycles, so it only costs time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def in_processes(function: Callable[[T], R], chunks: Iterable[T], /) -> Iterator[R]:
    """Send the function to each worker once, and read only a few chunks ahead."""
    # Unlike multiprocessing, loky neither forks a process with threads nor reruns the user's script.
    from loky import ProcessPoolExecutor, cpu_count  # type: ignore[import-untyped, unused-ignore]

    # Each worker holds the suites' index, and one process reads the pool for all of them.
    workers = min(cpu_count(), 16)
    if workers == 1:
        yield from map(function, chunks)
        return
    with ProcessPoolExecutor(workers, timeout=60, initializer=_hold, initargs=(function,)) as executor:
        waiting: deque[Future[R]] = deque()
        for chunk in chunks:
            waiting.append(executor.submit(_call, chunk))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        for future in waiting:
            yield future.result()


def _in_this_process(function: Callable[[T], R], chunks: Iterable[T], /) -> Iterator[R]:
    return map(function, chunks)


_held: list[Callable[[Any], Any]] = []


def _hold(function: Callable[[Any], Any]) -> None:
    _held.append(function)
    gc.disable()  # as in `uncollected`, for the worker's whole life


def _call(chunk: Any) -> Any:
    return _held[0](chunk)
