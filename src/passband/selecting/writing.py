"""Writing a selection as a prompt set, and checking one."""

import os
import shutil
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from passband._support.files import replacing, sha256_of, write_jsonl
from passband.errors import PassbandError
from passband.pools import read_rows
from passband.records.provenance import Output
from passband.records.selection import (
    FILE,
    PROMPTS,
    RANKING,
    LogFacts,
    PoolFacts,
    SelectionRecord,
    is_selection,
    record_of,
    source_of,
)
from passband.selecting.ranking import Selection, select
from passband.selecting.settings import Selecting


def write_set(selection: Selection, folder: Path) -> None:
    """Fill an empty or new folder. A set that is already there stays, since someone may have cited it."""
    draft = folder.absolute().with_name(f".{folder.absolute().name}.{os.getpid()}.part")
    if not selection.ids:
        raise PassbandError(
            "No prompt was selected, so there is no set to write. Loosen --min-score, if it is set."
        )
    try:
        write_jsonl(draft / PROMPTS, selection.rows())
        write_jsonl(draft / RANKING, selection)
        record = _describe(selection, draft)
        if is_selection(folder) and record_of(folder).outputs == record.outputs and not any(_changed(folder)):
            return
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise PassbandError(f"{folder} already holds something else. Choose a new folder for --out.")
        with replacing(draft / FILE) as file:
            file.write(record.model_dump_json(indent=2).encode() + b"\n")
        folder.mkdir(exist_ok=True)
        for name in (PROMPTS, RANKING, FILE):
            shutil.move(draft / name, folder / name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _describe(selection: Selection, draft: Path) -> SelectionRecord:
    history = selection.history
    return SelectionRecord(
        passband=version("passband"),
        written=datetime.now(UTC).replace(microsecond=0),
        settings=selection.settings.model_dump(),
        method=selection.method,
        log=history and LogFacts(
            format=history.format,
            files={str(file.resolve()): sha256_of(file) for file in history.files if file.is_file()},
            groups=len(history.step),
            solved_from=history.solved_from,
            leaves_out=history.leaves_out,
            curriculum={name: value for name, value in history.record.items() if name != "schedule"},
        ),
        source=PoolFacts(**selection.pool.facts if selection.pool else {}),
        prompts=selection.prompts,
        outputs={name: Output(sha256=sha256_of(draft / name), rows=len(selection)) for name in (PROMPTS, RANKING)},
    )  # fmt: skip


def checks_of(path: str | os.PathLike[str]) -> dict[str, Callable[[], Iterator[str]]]:
    """What `audit` checks of a selection. Each yields what differs, or raises `PassbandError`."""
    return {
        "the outputs have their recorded hashes": lambda: _changed(Path(path)),
        "the selection follows from its log and its source": lambda: _replayed(Path(path)),
    }


def _changed(folder: Path) -> Iterator[str]:
    outputs = record_of(folder).outputs
    for name in (PROMPTS, RANKING):
        if (
            not (folder / name).is_file()
            or name not in outputs
            or sha256_of(folder / name) != outputs[name].sha256
        ):
            yield f"{name} is missing or has changed"


def _replayed(folder: Path) -> Iterator[str]:
    record = record_of(folder)
    settings, source, pool = Selecting.of(**record.settings), record.source, source_of(folder)
    if pool is None or (record.log and not record.log.files):
        raise PassbandError("The selection was made from rows in memory, so it cannot be made again.")
    if record.log is None:
        again = select(str(pool), **settings.model_dump())
    else:
        files = [Path(file) for file in record.log.files]
        if gone := [
            file for file in files if not file.is_file() or sha256_of(file) != record.log.files[str(file)]
        ]:
            yield f"the log {gone[0]} is missing or has changed"
            return
        again = select(files, pool=pool, **settings.model_dump())
    if again.pool and again.pool.facts["sha256"] != source.sha256:
        yield f"the pool {source.location} has changed"
    for name, rows in ((RANKING, again), (PROMPTS, again.rows())):
        if list(rows) != list(read_rows(folder / name)):
            yield f"{name} is not what the recorded settings select"
