"""Embeddings and scores that earlier runs computed. Losing them costs time and changes no result."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path

import orjson

from passband._support.files import cache_folder
from passband._support.logging import log
from passband.text import options
from passband.types import Prompt

VERSION = 1
"""Part of each file's name, so that a release never reads another format."""


class Cache:
    """Bytes by key in one SQLite file, which any number of processes may share."""

    def __init__(self, name: str, most: int) -> None:
        folder = cache_folder()
        self.path = folder / f"{name}-v{VERSION}.sqlite"
        self.most = most
        self.usable = True

    def get(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._forgiving(), closing(self._connect()) as db:
            for key in keys:
                found.update(db.execute("SELECT key, value FROM entries WHERE key = ?", (key,)))
        return found

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        """Store entries, and forget the oldest beyond `most`."""
        with self._forgiving(), closing(self._connect()) as db, db:
            db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries.items())
            db.execute("DELETE FROM entries WHERE rowid <= (SELECT max(rowid) FROM entries) - ?", [self.most])

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        db = sqlite3.connect(self.path, timeout=60)
        db.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
        return db

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if self.usable:
                log.warning(
                    "Going on without the cache %s (%s). Delete it, or set PASSBAND_CACHE to another folder.",
                    self.path,
                    error,
                )
            self.usable = False


def results() -> Cache:
    """The scores of whole runs, before any threshold."""
    return Cache("matches", most=64)


def key_of(job: Iterable[str], *groups: Iterable[Prompt]) -> bytes:
    """Names a result by all that it depends on: this package's code, the job, and every prompt and gold."""
    state = sha256(_code() + orjson.dumps(list(job)))
    for prompts in groups:
        for prompt in prompts:
            state.update(orjson.dumps([prompt.prompt, prompt.gold]))
        state.update(b"\n")
    return state.digest()


@cache
def _code() -> bytes:
    files = sorted(path for path in Path(__file__).parent.iterdir() if path.suffix in (".py", ".json"))
    return sha256(b"".join(path.read_bytes() for path in (*files, Path(options.__file__)))).digest()
