"""Writing a build or a selection: one writer at a time, whole files only, and nothing overwritten unsaved."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from passband._support.files import json_line, replacing, sha256_of
from passband.errors import PassbandError
from passband.records import provenance
from passband.records.folder import ARCHIVE, Folder, file_of
from passband.records.provenance import Output, Provenance, Record
from passband.types import BUCKETS, Bucket

REPORT = "report.html"
LEAK_PAGE = "leaks-not-for-sharing.html"
OUTPUTS = (*map(file_of, BUCKETS), REPORT, LEAK_PAGE, provenance.FILE)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock when the process ends, however it ends."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise PassbandError(
            f"Another build is writing {folder}, or a review is topping it up. Wait, or choose another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


def archive_name(finished: datetime | None, provenance_sha256: str) -> str:
    return f"{finished:%Y%m%dT%H%M%SZ}-{provenance_sha256[:8]}" if finished else provenance_sha256[:8]


class Draft:
    """New outputs, written beside the old ones until all of them are complete."""

    def __init__(self, folder: Path, scratch: Path | None = None) -> None:
        """A writer that does not hold the folder's lock names a `scratch` folder of its own."""
        self._folder = folder
        self._draft = scratch or folder / ".draft"
        self.outputs: dict[str, Output] = {}

    def __enter__(self) -> "Draft":
        shutil.rmtree(self._draft, ignore_errors=True)
        return self

    def __exit__(self, *error: object) -> None:
        shutil.rmtree(self._draft, ignore_errors=True)

    def write(self, stem: Bucket | Literal["ranking"], rows: Iterable[Mapping[str, Any]]) -> None:
        name, digest, count = f"{stem}.jsonl", hashlib.sha256(), 0
        with replacing(self._draft / name) as file:
            for line in map(json_line, rows):
                digest.update(line)
                file.write(line)
                count += 1
        self.outputs[name] = Output(sha256=digest.hexdigest(), rows=count)

    def discard(self, bucket: Bucket) -> None:
        (self._draft / file_of(bucket)).unlink()
        del self.outputs[file_of(bucket)]

    def publish(self, record: Provenance, previous: Folder | None) -> Path | None:
        """Put a build's draft in place, and return where the earlier outputs went."""
        self.write_record(provenance.FILE, record)
        archive = self._archive(previous)
        self.move_in(OUTPUTS)
        return archive

    def write_record(self, name: str, record: Record) -> None:
        with replacing(self._draft / name) as file:
            file.write(record.model_dump_json(indent=2).encode() + b"\n")

    def move_in(self, names: Iterable[str]) -> None:
        """Name the record last: until it moves, `audit` sees that the files are not the ones that it describes."""
        self._folder.mkdir(exist_ok=True)
        for name in names:
            if (self._draft / name).exists():
                shutil.move(self._draft / name, self._folder / name)
            else:
                (self._folder / name).unlink(missing_ok=True)

    def _archive(self, previous: Folder | None) -> Path | None:
        present = {
            name: sha256_of(self._folder / name) for name in OUTPUTS if (self._folder / name).is_file()
        }
        # What an interrupted publication of this same draft left behind is no earlier output.
        ours = {name: output.sha256 for name, output in self.outputs.items()}
        if present.items() <= ours.items():
            return None
        finished = previous.provenance.finished.value if previous else None
        whole = hashlib.sha256(repr(present).encode()).hexdigest()
        name = archive_name(finished, present.get(provenance.FILE, whole))
        archive = self._folder / ARCHIVE / name
        if archive.exists():
            saved = {path.name: sha256_of(path) for path in archive.iterdir() if path.is_file()}
            if all(digest in (saved.get(file), ours.get(file)) for file, digest in present.items()):
                return archive
            archive = archive.with_name(f"{name}-{whole[:8]}")
        if not archive.exists():
            copy = self._draft / ARCHIVE
            copy.mkdir()
            for file in present:
                shutil.copy2(self._folder / file, copy)
            archive.parent.mkdir(exist_ok=True)
            copy.rename(archive)
        return archive
