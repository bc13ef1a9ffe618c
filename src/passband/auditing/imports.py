"""Checks of the rollouts that were made elsewhere."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from passband._support.wording import counted
from passband.auditing.findings import Unchecked
from passband.auditing.rows import Audited
from passband.errors import PassbandError
from passband.records.imports import imported_files, imports_of


def checks_of(folder: Audited) -> dict[str, Callable[[], Iterator[str]]]:
    """None for a build that imported nothing."""
    with suppress(PassbandError):  # The checks of the ledger say what is wrong with it.
        if folder.provenance.imports or folder.provenance.counts.imported or folder.decisions.files:
            return {
                "the imports are those of the ledger": partial(_check_files, folder),
                "the imports are this policy's": partial(_check_origin, folder),
            }
    return {}


def _check_files(folder: Audited) -> Iterator[str]:
    record, decisions = folder.provenance, folder.decisions
    # Later builds in the folder may have imported more.
    stored = imported_files(folder.ledger, record.policy.key)[: len(decisions.files)]
    if record.imports != stored or [file.sha256.value for file in stored] != decisions.files:
        yield "the provenance does not list the files whose rollouts the ledger holds"
    if record.counts.imported != decisions.imported_used:
        yield f"counts: imported is {record.counts.imported}, but the ledger gives {decisions.imported_used}"
    for at in decisions.counted[1].nonzero()[0].tolist():
        notes = [note for note in imports_of(folder.ledger, decisions.key(at)) if note.stop is None]
        successes, rollouts = decisions.counted[:, at].tolist()
        solved, total = sum(note.successes or 0 for note in notes), sum(note.rollouts for note in notes)
        if successes > solved or rollouts - successes > total - solved:
            yield f"{decisions.ids[at]}: the ledger lacks the counts that it rests on"


def _check_origin(folder: Audited) -> Iterator[str]:
    files = counted(len(folder.provenance.imports), "imported file")
    yield Unchecked(f"that the rollouts of {files} are this policy's is the builder's word")
    if bare := int(folder.decisions.counted[1].sum()):
        yield Unchecked(f"{counted(bare, 'rollout')} came as counts, with no text to judge again")
