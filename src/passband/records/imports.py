"""What the ledger and the provenance say about rollouts that were made elsewhere."""

from collections.abc import Sequence

from passband._support.wording import counted
from passband.records.ledger import Ledger
from passband.records.provenance import ImportedFile

NO_SEED = -(2**40)
"""The base seed stored with an imported rollout. No rollout that was drawn here has a negative one."""


def imported_files(ledger: Ledger, policy_key: str | None = None) -> list[ImportedFile]:
    """Those of one policy, or of all, oldest first."""
    files = map(ImportedFile.model_validate_json, ledger.files())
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
