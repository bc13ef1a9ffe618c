"""Telling a solution that takes too long from one that a busy machine keeps waiting."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from passband.errors import VerifierFailed

_TESTS_SECONDS = 2
"""Processor time to start pytest and import numpy and scipy, with room to spare."""
_PATIENCE = 10
"""A run that gets less than about a tenth of a processor is given up. Set by judgement."""


class Activity(NamedTuple):
    processor_seconds: float
    runnable: bool
    """Whether a thread is running, or waits for a processor or a disk."""


class Clock:
    """The time of one step in a sandbox. It is asked every `interval` seconds whether to go on waiting.

    The kernel limits each of the solution's processes. This limits them together with the tests, and limits sleep.
    It counts its own looks and not the time of day, so a pause of the whole machine costs the solution nothing.
    """

    def __init__(self, pid: int, seconds: float) -> None:
        self.interval = min(1.0, seconds / 4)
        self._pid, self._limit = pid, 2 * seconds
        self._waited = self._slept = 0.0
        self._first: float | None = None

    def has_time(self) -> bool:
        now = activity(self._pid)
        self._first = now.processor_seconds if self._first is None else self._first
        self._waited += self.interval
        self._slept += 0 if now.runnable else self.interval
        budget = self._limit + _TESTS_SECONDS
        if self._slept >= self._limit or now.processor_seconds - self._first > budget:
            return False
        if self._waited > _PATIENCE * budget:
            raise VerifierFailed(
                f"The machine is too busy to run code: after {self._waited:.0f} s a solution has not had its "
                "processor time."
            )
        return True


def activity(root: int) -> Activity:
    """Of a process and all that descend from it. The fields are those of proc_pid_stat(5)."""
    processes = dict(_statuses(Path("/proc")))
    children = defaultdict(list)
    for pid, fields in processes.items():
        children[int(fields[1])].append(pid)
    family = [root] if root in processes else []
    for pid in family:
        family += children.pop(pid, [])
    ticks = sum(int(field) for pid in family for field in processes[pid][11:15])
    states = {fields[0] for pid in family for _, fields in _statuses(Path(f"/proc/{pid}/task"))}
    return Activity(ticks / os.sysconf("SC_CLK_TCK"), not states.isdisjoint((b"R", b"D")))


def _statuses(folder: Path) -> Iterator[tuple[int, list[bytes]]]:
    # A process may end at any moment.
    with suppress(OSError):
        for entry in folder.iterdir():
            with suppress(OSError):
                if entry.name.isdigit() and (status := (entry / "stat").read_bytes()):
                    yield int(entry.name), status.rpartition(b")")[2].split()
