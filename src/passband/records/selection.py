"""The folder that `select --out` writes: its record, and opening it as a prompt set."""

import os
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from passband._support.files import sha256_of
from passband.errors import PassbandError, refuse_newer
from passband.pools import source_sha256
from passband.recipe import Source
from passband.records import provenance
from passband.records.folder import ARCHIVE, SELECTION, Folder, file_of, home_of
from passband.records.ledger import Ledger
from passband.records.provenance import Output, Record
from passband.records.relocation import nearest
from passband.types import Bucket

FILE, PROMPTS, RANKING = SELECTION, file_of("prompts"), "ranking.jsonl"
OUTPUTS = (PROMPTS, RANKING)
VERSION = 2
"""The same as that of the rows' format."""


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
    settings: dict[str, Any]
    method: dict[str, Any]
    log: LogFacts | None
    source: PoolFacts
    prompts: int
    """How many there were to choose from."""
    outputs: dict[str, Output]


def is_selection(path: str | os.PathLike[str]) -> bool:
    return Path(path, FILE).is_file()


def record_of(folder: Path) -> SelectionRecord:
    try:
        document = orjson.loads((folder / FILE).read_bytes())
        refuse_newer(folder / FILE, document["version"], VERSION)
        return SelectionRecord.model_validate(document)
    except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError):
        raise PassbandError(
            f"{folder / FILE} is damaged. Run `passband select` again, into a new folder."
        ) from None


def _build_of(folder: Path, source: PoolFacts) -> Path:
    """The build as it was when the selection was made. If it has been run again since, that is in its archive."""

    def version_in(home: Path) -> Path | None:
        files = (place / provenance.FILE for place in (home, *sorted((home / ARCHIVE).glob("*"))))
        return next((f.parent for f in files if f.is_file() and sha256_of(f) == source.sha256), None)

    home = nearest(source.location or "", folder, lambda place: version_in(place) is not None)
    if found := version_in(home):
        return found
    raise PassbandError(
        f"{folder} was selected from a build that is no longer at {home}. Put it back, or select again."
    )


def source_of(folder: Path) -> Path | Source | None:
    """The build or the pool that a selection was taken from. None for rows that were passed in memory."""
    source = record_of(folder).source
    if source.kind == "build":
        return _build_of(folder, source)
    if (path := source.location) is None:
        return None
    if Path(path).is_absolute():
        path = str(nearest(path, folder, lambda place: source_sha256(str(place)) == source.sha256))
    return Source.of(path=path, **source.options or {})


def log_files(folder: Path, log: LogFacts) -> dict[Path, str]:
    """Where the files of a selection's log are now, each with its recorded hash."""

    def find(path: str, digest: str) -> Path:
        return nearest(path, folder, lambda place: place.is_file() and sha256_of(place) == digest)

    return {find(path, digest): digest for path, digest in log.files.items()}


class _SelectedBuild(Folder):
    """A build whose training set is a selection, and which has no other bucket."""

    def __init__(self, folder: Path, record: SelectionRecord) -> None:
        super().__init__(_build_of(folder, record.source))
        self._build, self.path = self.path, folder
        own = {"outputs": {PROMPTS: record.outputs[PROMPTS]}, "schema_version": record.version}
        self.provenance = self.provenance.model_copy(update=own)

    @cached_property
    def ledger(self) -> Ledger:
        return self._open.enter_context(Ledger.open(home_of(self._build)))

    def intact(self, bucket: Bucket) -> bool:
        return bucket != "prompts" or super().intact(bucket)


def open_set(path: str | os.PathLike[str]) -> Folder:
    """A build, or a selection from one with that build's provenance. A selection's rollouts are the build's."""
    if not is_selection(path):
        return Folder(path)
    record = record_of(Path(path))
    if record.source.kind != "build":
        raise PassbandError(
            f"{path} was selected from a pool, so it has no policy, sampling settings or verifier. Train on "
            f"{Path(path, PROMPTS)} as it is, or measure it first with `passband build`."
        )
    return _SelectedBuild(Path(path), record)
