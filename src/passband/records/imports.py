"""What the ledger and the provenance say about rollouts that were made elsewhere."""

from collections.abc import Sequence
from typing import NamedTuple

from passband._support.wording import counted
from passband.records.ledger import Ledger
from passband.records.provenance import ImportedFile

NO_SEED = -(2**40)
"""The base seed stored with an imported rollout. No rollout that was drawn here has a negative one."""
OWN_RESULTS = "results of this build's requests"
"""The layout of what comes back for the requests of `--offline`."""


class StoredImport(NamedTuple):
    """What one file gave one prompt: the samples that end at `stop`, or else bare counts."""

    prompt: int
    run: int
    stop: int | None
    rollouts: int
    tokens: int
    successes: int | None = None
    judge: int | None = None
    """For counts, which cannot be judged again: the gold and the verifier that they were said to be for."""


def add_imports(ledger: Ledger, imports: Sequence[StoredImport]) -> None:
    ledger.insert("INSERT INTO imports VALUES (?, ?, ?, ?, ?, ?, ?)", imports)


def imports_of(ledger: Ledger, key: bytes) -> list[StoredImport]:
    query = "SELECT i.* FROM imports i JOIN prompts ON id = prompt WHERE key = ? ORDER BY run"
    return list(map(StoredImport._make, ledger.query(query, (key,))))


def add_file(ledger: Ledger, run: int, file: ImportedFile) -> None:
    ledger.query("UPDATE runs SET file = ? WHERE id = ?", (file.model_dump_json(), run))


def imported_files(ledger: Ledger, policy_key: str | None = None) -> list[ImportedFile]:
    """Those of one policy, or of all, oldest first."""
    records = ledger.query("SELECT file FROM runs WHERE file IS NOT NULL ORDER BY id")
    files = (ImportedFile.model_validate_json(record) for (record,) in records)
    return [file for file in files if policy_key in (None, file.policy_key)]


def sentence(files: Sequence[ImportedFile]) -> str:
    """What the files gave, and what became of their other rows."""
    source = files[0].location if len(files) == 1 else counted(len(files), "file")
    rollouts, bare, failed, removed, unmatched = (
        sum(getattr(file, name) for file in files)
        for name in ("rollouts", "counted", "failed", "removed", "unmatched")
    )
    parts = [f"Imported {counted(rollouts, 'rollout')} from {source}{f' ({bare:,} as counts)' * bool(bare)}."]
    if failed:
        parts.append(f"Another {failed:,} had failed.")
    if removed:
        parts.append(f"Rows about removed prompts: {removed:,}.")
    if unmatched:
        first = next(file for file in files if file.unmatched)
        where = f" of {first.location}" * (len(files) > 1)
        parts.append(f"Unmatched rows: {unmatched:,}, such as {', '.join(first.examples)}{where}.")
    return " ".join(parts)
