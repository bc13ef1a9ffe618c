"""A selection as a prompt set on disk: writing it, opening it for export, and checking it."""

import os
import shutil
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from passband.errors import PassbandError, refuse_newer
from passband.files import replacing, sha256_of, write_jsonl
from passband.history.reading import read_history
from passband.history.selecting import Selection, select
from passband.history.settings import Selecting
from passband.pools import read_rows
from passband.recipe import Source
from passband.records import provenance
from passband.records.folder import HISTORY, Folder, file_of
from passband.records.provenance import Output, Record
from passband.types import Bucket

FILE, PROMPTS, RANKING = "selection.json", file_of("prompts"), "ranking.jsonl"
VERSION = 1


class LogFacts(Record):
    format: str
    files: dict[str, str]
    """Each file's path and SHA-256. Empty for rows that were passed in memory."""
    groups: int
    solved_from: list[str]
    leaves_out: str
    curriculum: dict[str, Any]
    """The curriculum's provenance, without its schedule."""


class PoolFacts(Record):
    kind: str
    """`build` or `pool`."""
    location: str | None
    sha256: str
    """Of the pool, or of the build's provenance."""
    options: dict[str, Any] | None = None
    """The columns and the split that the user named."""


class SelectionRecord(Record):
    """The schema of `selection.json`."""

    version: int = VERSION
    passband: str
    written: datetime
    settings: Selecting
    method: dict[str, Any]
    log: LogFacts | None
    source: PoolFacts
    prompts: int
    """How many there were to choose from."""
    outputs: dict[str, Output]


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
        if is_selection(folder) and _record(folder).outputs == record.outputs and not any(_changed(folder)):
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
        settings=selection.settings,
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


def is_selection(path: str | os.PathLike[str]) -> bool:
    return Path(path, FILE).is_file()


def _record(folder: Path) -> SelectionRecord:
    try:
        document = orjson.loads((folder / FILE).read_bytes())
        refuse_newer(folder / FILE, document["version"], VERSION)
        return SelectionRecord.model_validate(document)
    except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError):
        raise PassbandError(
            f"{folder / FILE} is damaged. Run `passband select` again, into a new folder."
        ) from None


def _build_of(folder: Path, source: PoolFacts) -> Path:
    """The build as it was when the selection was made. If it has been run again since, that is in its history."""
    home = Path(source.location or "")
    for place in (home, *sorted((home / HISTORY).glob("*"))):
        if (place / provenance.FILE).is_file() and sha256_of(place / provenance.FILE) == source.sha256:
            return place
    raise PassbandError(
        f"{folder} was selected from a build that is no longer at {home}. Put it back, or select again."
    )


class _SelectedBuild(Folder):
    """A build whose training set is a selection, and which has no other bucket."""

    def __init__(self, folder: Path, record: SelectionRecord) -> None:
        super().__init__(_build_of(folder, record.source))
        self.path = folder
        self.provenance = self.provenance.model_copy(update={"outputs": {PROMPTS: record.outputs[PROMPTS]}})

    def intact(self, bucket: Bucket) -> bool:
        return bucket != "prompts" or super().intact(bucket)


def open_set(path: str | os.PathLike[str]) -> Folder:
    """A build, or a selection from one with that build's provenance. A selection has rows, but no rollouts."""
    if not is_selection(path):
        return Folder(path)
    record = _record(Path(path))
    if record.source.kind != "build":
        raise PassbandError(
            f"{path} was selected from a pool, so it has no policy, sampling settings or verifier. Train on "
            f"{Path(path, PROMPTS)} as it is, or measure it first with `passband build`."
        )
    return _SelectedBuild(Path(path), record)


def checks_of(path: str | os.PathLike[str]) -> dict[str, Callable[[], Iterator[str]]]:
    """What `audit` checks of a selection. Each yields what differs, or raises `PassbandError`."""
    return {
        "the outputs have their recorded hashes": lambda: _changed(Path(path)),
        "the selection follows from its log and its source": lambda: _replayed(Path(path)),
    }


def _changed(folder: Path) -> Iterator[str]:
    outputs = _record(folder).outputs
    for name in (PROMPTS, RANKING):
        if (
            not (folder / name).is_file()
            or name not in outputs
            or sha256_of(folder / name) != outputs[name].sha256
        ):
            yield f"{name} is missing or has changed"


def _replayed(folder: Path) -> Iterator[str]:
    record = _record(folder)
    settings, source = record.settings, record.source
    if source.location is None or (record.log and not record.log.files):
        raise PassbandError("The selection was made from rows in memory, so it cannot be made again.")
    options = source.options or {}
    pool = _build_of(folder, source) if source.kind == "build" else Source.of(path=source.location, **options)
    if record.log is None:
        again = select(_build_of(folder, source), **settings.model_dump())
    else:
        files = [Path(file) for file in record.log.files]
        if gone := [
            file for file in files if not file.is_file() or sha256_of(file) != record.log.files[str(file)]
        ]:
            yield f"the log {gone[0]} is missing or has changed"
            return
        history = read_history(files, solved_by=settings.solved_by, solved_at=settings.solved_at)
        again = select(history, pool=pool, **settings.model_dump())
    if again.pool and again.pool.facts["sha256"] != source.sha256:
        yield f"the pool {source.location} has changed"
    for name, rows in ((RANKING, again), (PROMPTS, again.rows())):
        if list(rows) != list(read_rows(folder / name)):
            yield f"{name} is not what the recorded settings select"
