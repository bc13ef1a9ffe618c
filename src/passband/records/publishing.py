"""Writing a build folder: one writer at a time, whole files only, and nothing overwritten unsaved."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from passband._support.files import json_line, replacing, sha256_of
from passband.errors import PassbandError
from passband.records import provenance
from passband.records.folder import HISTORY, Folder, file_of
from passband.records.provenance import Output, Provenance
from passband.types import BUCKETS, Bucket

REPORT = "report.html"
OUTPUTS = (*map(file_of, BUCKETS), REPORT, provenance.FILE)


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


def history_name(finished: datetime | None, provenance_sha256: str) -> str:
    return f"{finished:%Y%m%dT%H%M%SZ}-{provenance_sha256[:8]}" if finished else provenance_sha256[:8]


class Draft:
    """New outputs, written beside the old ones until all of them are complete."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._draft = folder / ".draft"
        self.outputs: dict[str, Output] = {}

    def __enter__(self) -> "Draft":
        shutil.rmtree(self._draft, ignore_errors=True)
        return self

    def __exit__(self, *error: object) -> None:
        shutil.rmtree(self._draft, ignore_errors=True)

    def write(self, bucket: Bucket, rows: Iterable[Mapping[str, Any]]) -> None:
        digest, count = hashlib.sha256(), 0
        with replacing(self._draft / file_of(bucket)) as file:
            for line in map(json_line, rows):
                digest.update(line)
                file.write(line)
                count += 1
        self.outputs[file_of(bucket)] = Output(sha256=digest.hexdigest(), rows=count)

    def discard(self, bucket: Bucket) -> None:
        (self._draft / file_of(bucket)).unlink()
        del self.outputs[file_of(bucket)]

    def publish(self, record: Provenance, previous: Folder | None) -> Path | None:
        """Put the draft in place, and return where the earlier outputs went."""
        with replacing(self._draft / provenance.FILE) as file:
            file.write(record.model_dump_json(indent=2).encode() + b"\n")
        archive = self._archive(previous)
        # The provenance goes last: until it does, `audit` sees that the files are not the ones that it describes.
        for name in OUTPUTS:
            if (self._draft / name).exists():
                (self._draft / name).replace(self._folder / name)
            else:
                (self._folder / name).unlink(missing_ok=True)
        return archive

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
        name = history_name(finished, present.get(provenance.FILE, whole))
        archive = self._folder / HISTORY / name
        if archive.exists():
            saved = {path.name: sha256_of(path) for path in archive.iterdir() if path.is_file()}
            if all(digest in (saved.get(file), ours.get(file)) for file, digest in present.items()):
                return archive
            archive = archive.with_name(f"{name}-{whole[:8]}")
        if not archive.exists():
            copy = self._draft / HISTORY
            copy.mkdir()
            for file in present:
                shutil.copy2(self._folder / file, copy)
            archive.parent.mkdir(exist_ok=True)
            copy.rename(archive)
        return archive
