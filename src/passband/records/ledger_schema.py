"""The ledger's tables, and how a ledger of an earlier format comes to have them."""

import sqlite3

VERSION = 2
_FORMAT_1 = """
CREATE TABLE runs (id INTEGER PRIMARY KEY, started TEXT NOT NULL, asked TEXT NOT NULL, policy TEXT NOT NULL);
CREATE TABLE prompts (id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, refusal TEXT, refused_context INTEGER);
CREATE TABLE rollouts (
    prompt INTEGER NOT NULL, sample INTEGER NOT NULL, run INTEGER NOT NULL, seed INTEGER NOT NULL,
    tokens INTEGER NOT NULL, truncated INTEGER NOT NULL, text BLOB NOT NULL, UNIQUE (prompt, sample)
);
CREATE TABLE verdicts (
    prompt INTEGER, judge INTEGER, sample INTEGER, outcome TEXT NOT NULL, answer TEXT,
    PRIMARY KEY (prompt, judge, sample)
) WITHOUT ROWID;
CREATE TABLE top_ups (prompt INTEGER PRIMARY KEY, rollouts INTEGER NOT NULL);
CREATE TABLE decisions (sha256 TEXT PRIMARY KEY, record BLOB NOT NULL);
"""
_ADDED: dict[str, dict[str, str]] = {
    "runs": {
        "format": "INTEGER",  # The format at which the run began.
        "doubted": "INTEGER",  # How many of its last rollouts may come from a server that had gone bad.
        "file": "TEXT",  # For a run that imported rollouts: the record of their file, as JSON.
    },
    "rollouts": {
        "reward": "REAL",  # What an environment gave. It outlasts a change of --solved-at.
        "stop": "TEXT",  # Why an episode ended. For one completion, `truncated` tells.
        "transcript": "BLOB",  # The messages of a rollout that is more than text, as compressed JSON.
    },
    "verdicts": {
        "reward": "REAL",  # Partial credit. Without it the reward is 1 if the outcome is solved, else 0.
        "reason": "TEXT",  # Why the verifier rejected a finished rollout.
    },
}
"""By table, the columns that format 2 adds, with their types. They are NULL in the rows of format 1."""
_NEW_TABLES = {
    "imports": """(
        prompt INTEGER, run INTEGER, stop INTEGER, rollouts INTEGER NOT NULL, tokens INTEGER NOT NULL,
        successes INTEGER, judge INTEGER, PRIMARY KEY (prompt, run)
    ) WITHOUT ROWID""",
    "limits": "(max_tokens INTEGER PRIMARY KEY)",
    "reused": """(
        prompt INTEGER, sample INTEGER, source INTEGER NOT NULL, how TEXT NOT NULL, kept INTEGER,
        tokens INTEGER NOT NULL, PRIMARY KEY (prompt, sample)
    ) WITHOUT ROWID""",
    "failures": """(
        prompt INTEGER, start INTEGER, source TEXT, stop INTEGER NOT NULL, why TEXT NOT NULL,
        PRIMARY KEY (prompt, start, source)
    )""",
}
"""The tables that format 2 adds."""


def upgrade(db: sqlite3.Connection, version: int) -> None:
    """Create or complete the tables, in one transaction. No stored row is rewritten."""
    missing = {table: _missing(db, table) for table in _ADDED}
    added = "".join(
        f"ALTER TABLE {table} ADD COLUMN {name} {_ADDED[table][name]};"
        for table, names in missing.items()
        for name in names
    )
    added += "".join(f"CREATE TABLE {table} {_NEW_TABLES[table]};" for table in _absent(db))
    if version < VERSION or added:
        tables = "" if version else _FORMAT_1
        db.executescript(f"BEGIN; {tables} {added} PRAGMA user_version = {VERSION}; COMMIT;")


def view_as_current(db: sqlite3.Connection) -> None:
    """Let a reader use today's queries on an earlier format, and leave the file as it is."""
    db.execute("PRAGMA temp_store = MEMORY")
    for table in _ADDED:
        if nulls := "".join(f", NULL AS {name}" for name in _missing(db, table)):
            db.execute(f"CREATE TEMP VIEW {table} AS SELECT *{nulls} FROM main.{table}")
    for table in _absent(db):
        db.execute(f"CREATE TEMP TABLE {table} {_NEW_TABLES[table]}")


def _absent(db: sqlite3.Connection) -> list[str]:
    present = {name for (name,) in db.execute("SELECT name FROM main.sqlite_master")}
    return [table for table in _NEW_TABLES if table not in present]


def _missing(db: sqlite3.Connection, table: str) -> list[str]:
    present = {name for _, name, *_ in db.execute(f"PRAGMA table_info({table})")}
    return [name for name in _ADDED[table] if name not in present]
