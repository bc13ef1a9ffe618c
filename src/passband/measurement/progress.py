"""Rollouts, tokens per second, prompts kept and time left, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from passband._support.logging import log
from passband._support.wording import duration
from passband.measurement import Schedule
from passband.measurement.loop import Spent

_SECONDS_BETWEEN_LINES = 15.0
_QUIET_SECONDS = 10.0


def describe(spent: Spent, kept: int, remaining: float, quiet: float) -> str:
    parts = [f"{spent.rollouts:,} rollouts" + (f" and {spent.reused:,} stored" if spent.reused else "")]
    if spent.rollouts and spent.seconds:
        parts.append(f"{spent.tokens / spent.seconds:,.0f} tokens/s")
    parts.append(f"roughly {kept:,} kept")
    if spent.rollouts and remaining:
        parts.append(f"about {duration(remaining * spent.seconds / spent.rollouts)} left")
    if quiet >= _QUIET_SECONDS:
        parts.append(f"waiting for {duration(quiet)}")
    return ", ".join(parts)


@contextmanager
def progress(schedule: Schedule, wanted: bool) -> Iterator[Callable[[Spent], None]]:
    """A bar on a terminal; a line now and then in a log file."""
    live = wanted and sys.stderr.isatty()
    with _bar() if live else _lines() as show:
        pause = 0 if live else _SECONDS_BETWEEN_LINES
        heard = count_due = time.monotonic()
        due, done, kept = heard + pause, 0, 0

        def tick(spent: Spent) -> None:
            nonlocal heard, count_due, due, done, kept
            now = time.monotonic()
            if spent.rollouts + spent.reused > done:
                done, heard = spent.rollouts + spent.reused, now
            if now < due:
                return
            if now >= count_due:
                kept = schedule.kept_so_far()
                # Counting a large pool takes time, which must stay a small share of the whole.
                count_due = now + 100 * (time.monotonic() - now)
            due, remaining = now + pause, schedule.remaining()
            show(describe(spent, kept, remaining, now - heard), done / max(done + remaining, 1))

        yield tick


@contextmanager
def _lines() -> Iterator[Callable[[str, float], None]]:
    yield lambda text, share: log.info("%3.0f%%  %s", 100 * share, text)


@contextmanager
def _bar() -> Iterator[Callable[[str, float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = BarColumn(bar_width=16), TaskProgressColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("starting the policy", total=1.0)
        yield lambda text, share: bar.update(task, description=text, completed=share)
