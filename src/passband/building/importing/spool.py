"""A file's rollouts by prompt, on disk, so that memory does not grow with their number."""

import marshal
import os
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from passband.types import Rollout


class PromptRollouts(NamedTuple):
    """All that one file has for one prompt."""

    position: int
    rollouts: list[Rollout]
    successes: int | None
    """How many of them the file itself calls correct, if it says so of all."""
    counts: tuple[int, int]
    """The successes and rollouts that came as bare counts."""


class Spool:
    """Each record points to its prompt's previous one."""

    def __init__(self, prompts: int) -> None:
        self._file = tempfile.TemporaryFile(buffering=2**18)  # noqa: SIM115
        self._starts, self._sizes, self._end = array("q", [0]) * prompts, array("q", [0]) * prompts, 0

    def add(self, at: int, rollouts: Sequence[Rollout], successes: int | None, counted: int) -> None:
        record = self._starts[at], self._sizes[at], list(map(tuple, rollouts)), successes, counted
        size = self._file.write(marshal.dumps(record))
        self._starts[at], self._sizes[at] = self._end, size
        self._end += size

    def positions(self) -> Iterator[int]:
        """Of the prompts that have anything."""
        self._file.flush()
        return (at for at, size in enumerate(self._sizes) if size)

    def group(self, at: int) -> PromptRollouts:
        rollouts: list[Rollout] = []
        labelled: int | None = 0
        start, size, solved, total = self._starts[at], self._sizes[at], 0, 0
        while size:
            start, size, parts, successes, counted = marshal.loads(os.pread(self._file.fileno(), size, start))
            rollouts += map(Rollout._make, parts)
            if counted:
                solved, total = solved + successes, total + counted
            else:
                labelled = None if successes is None or labelled is None else labelled + successes
        return PromptRollouts(at, rollouts, labelled, (solved, total))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
