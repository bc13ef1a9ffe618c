"""Opening the ledger's SQLite file, and saying what is wrong when it cannot be used."""

import os
import sqlite3
from pathlib import Path

import zstandard

from passband.errors import PassbandError, refuse_newer
from passband.records.ledger_schema import VERSION, upgrade, view_as_current


class ExplainedErrors:
    """Turns the storage libraries' errors into ones that name the cause and the fix."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error and isinstance(error, sqlite3.Error | zstandard.ZstdError):
            raise PassbandError(_explain(self._path, error)) from error


def connect(path: Path, write: bool) -> sqlite3.Connection:
    mode = "rwc" if write else "rw"
    # A reader must be able to replay the log that a killed build left. An archived, read-only folder has none.
    if not write and not os.access(path.parent, os.W_OK) and not path.with_name(f"{path.name}-wal").exists():
        mode = "ro&immutable=1"
    db = sqlite3.connect(
        f"{path.resolve().as_uri()}?mode={mode}", uri=True, check_same_thread=False, timeout=30
    )
    try:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        refuse_newer(path, version, VERSION)
        db.execute("PRAGMA cache_size = -16000")
        if write:
            db.execute("PRAGMA journal_mode = WAL")
            # In WAL mode this survives a killed process whole, and a power cut without corruption.
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA wal_autocheckpoint = 8000")
            upgrade(db, version)
        else:
            view_as_current(db)
            db.execute("PRAGMA query_only = ON")
    except BaseException:
        db.close()
        raise
    return db


def _explain(path: Path, error: Exception) -> str:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return (
            f"Cannot write {path}: {error}. The disk may be full. What was stored is safe: "
            "free some space, then run the same command again."
        )
    if code.startswith(("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
        return f"Cannot use {path}: {error}. Check its permissions, and that no other program has it open."
    return (
        f"{path} is damaged ({error}), and was left as it is. Restore it from a copy, or save what can be read with "
        f"`sqlite3 {path.name} .recover | sqlite3 recovered.sqlite`, or move it away to measure afresh."
    )
