"""What `audit` checks of a selection."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from passband._support.files import sha256_of
from passband.errors import PassbandError
from passband.pools import read_rows
from passband.records.folder import changed_outputs
from passband.records.rows import upgraded
from passband.records.selection import OUTPUTS, PROMPTS, RANKING, log_files, record_of, source_of
from passband.selecting.ranking import select
from passband.selecting.settings import Selecting


def checks_of(path: str | os.PathLike[str]) -> dict[str, Callable[[], Iterator[str]]]:
    """Each check yields what differs, or raises `PassbandError`."""
    folder = Path(path)
    return {
        "the outputs have their recorded hashes": lambda: changed_outputs(
            folder, record_of(folder).outputs, OUTPUTS
        ),
        "the selection follows from its log and its source": lambda: _replayed(folder),
    }


def _replayed(folder: Path) -> Iterator[str]:
    record = record_of(folder)
    settings, source, pool = Selecting.of(**record.settings), record.source, source_of(folder)
    if pool is None or (record.log and not record.log.files):
        raise PassbandError("The selection was made from rows in memory, so it cannot be made again.")
    if record.log is None:
        again = select(str(pool), **settings.model_dump())
    else:
        files = log_files(folder, record.log)
        if gone := [
            file for file, digest in files.items() if not file.is_file() or sha256_of(file) != digest
        ]:
            yield f"the log {gone[0]} is missing or has changed"
            return
        again = select(list(files), pool=pool, **settings.model_dump())
    if again.pool and again.pool.facts["sha256"] != source.sha256:
        yield f"the pool {source.location} has changed"
    chosen, written = list(again.rows()), list(read_rows(folder / PROMPTS))
    if record.version == 1:  # Its rows had no domain.
        chosen = [{name: value for name, value in row.items() if name != "domain"} for row in chosen]
        written = list(map(upgraded, written))
    for name, same in (
        (RANKING, list(again) == list(read_rows(folder / RANKING))),
        (PROMPTS, chosen == written),
    ):
        if not same:
            yield f"{name} is not what the recorded settings select"
