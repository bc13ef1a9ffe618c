"""Rechecking a prompt set against its provenance, its ledger and its sources."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from passband import selecting
from passband.auditing import files, replay, sources
from passband.auditing.findings import Unchecked
from passband.auditing.rows import Audited
from passband.errors import PassbandError
from passband.records.selection import is_selection

_LISTED = 10


@dataclass(repr=False)
class Audit:
    """Truthy when nothing differs. Printing it gives the findings."""

    differences: dict[str, list[str]] = field(default_factory=dict)
    """For each check that ran, what differs: the first few things."""
    unchecked: list[str] = field(default_factory=list)
    """What this machine could not check."""

    def __bool__(self) -> bool:
        return not any(self.differences.values())

    def __repr__(self) -> str:
        lines = []
        for check, differences in self.differences.items():
            lines.append(f"{'DIFFERS' if differences else 'ok':<9}{check}")
            lines += [f"           {difference}" for difference in differences]
        lines += [f"skipped  {note}" for note in self.unchecked]
        return "\n".join([*lines, "The audit passes." if self else "The audit fails."])


def audit(path: str | os.PathLike[str], *, verifier: str | None = None, quick: bool = False) -> Audit:
    """Derive a build's hashes, counts and placements again. No policy is needed.

    A verifier of the user's own is code, so it runs only if `verifier` names it. `quick` trusts the stored verdicts.
    """
    if is_selection(path):
        return _run(selecting.checks_of(path))
    with Audited(path) as folder:
        checks: dict[str, Callable[[], Iterator[str]]] = {
            "the provenance is complete and consistent": partial(files.check_provenance, folder),
            "the outputs have their recorded hashes": partial(files.check_hashes, folder),
            "every row is accounted for once": partial(files.check_counts, folder),
            "placements and order follow from the ledger": partial(replay.check_placements, folder),
            "stored rollouts earn their verdicts": partial(replay.check_verdicts, folder, verifier, quick),
            "the rows are those of the pools": partial(sources.check_pools, folder),
            "no eval item is among the prompts": partial(sources.check_suites, folder),
        }
        return _run(checks)


def _run(checks: Mapping[str, Callable[[], Iterator[str]]]) -> Audit:
    result = Audit()
    for name, check in checks.items():
        try:
            found = list(islice(check(), _LISTED + 1))
        except PassbandError as error:
            found = [str(error)]
        except (OSError, KeyError, TypeError, ValueError, AttributeError) as error:
            found = [f"a file is missing or not as passband wrote it ({error!r})"]
        result.unchecked += [note for note in found if isinstance(note, Unchecked)]
        differences = [note for note in found if not isinstance(note, Unchecked)]
        if differences or not found:
            result.differences[name] = differences[:_LISTED] + ["and more"] * (len(differences) > _LISTED)
    return result
