"""Showing the library's notes and warnings on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("passband")


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar swaps sys.stderr to keep notes above itself.
        print(f"{'Warning: ' * (record.levelno >= logging.WARNING)}{record.getMessage()}", file=sys.stderr)


@contextmanager
def printed_notes(wanted: bool = True) -> Iterator[None]:
    """Print notes for the length of the block, unless the program has set up logging for itself."""
    if not wanted or log.hasHandlers():
        yield
        return
    printer, level = _Printer(), log.level
    log.addHandler(printer)
    log.setLevel(logging.INFO)
    # A library that configures the root logger meanwhile would have each note printed twice.
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(printer)
        log.setLevel(level)
        log.propagate = True
