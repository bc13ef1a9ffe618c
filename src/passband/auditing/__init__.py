"""Rechecking a prompt set against its provenance, its ledger and its sources."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from passband import selecting
from passband.auditing import episodes, files, imports, placements, sources, verdicts
from passband.auditing.findings import Unchecked
from passband.auditing.rows import Audited
from passband.errors import PassbandError
from passband.recipe.signatures import checks_keywords
from passband.records.selection import is_selection

_LISTED = 10
"""Differences shown for each check: few enough to read."""


@dataclass(repr=False)
class Audit:
    """Truthy when nothing differs. Printing it gives the findings."""

    differences: dict[str, list[str]] = field(default_factory=dict)
    """For each check that ran, what differs: the first few things."""
    unchecked: list[str] = field(default_factory=list)
    """What could not be checked, on this machine or with this release."""

    def __bool__(self) -> bool:
        return not any(self.differences.values())

    def __repr__(self) -> str:
        lines = []
        for check, differences in self.differences.items():
            lines.append(f"{'DIFFERS' if differences else 'ok':<9}{check}")
            lines += [f"           {difference}" for difference in differences]
        lines += [f"skipped  {note}" for note in self.unchecked]
        return "\n".join([*lines, "The audit passes." if self else "The audit fails."])


@checks_keywords
def audit(
    path: str | os.PathLike[str], *, verifier: str | None = None, environment: Any = None,
    environment_options: Mapping[str, Any] | None = None, quick: bool = False,
) -> Audit:  # fmt: skip
    """Check a build's hashes, counts, placements and verdicts, without the policy. The result is truthy if all hold.

    For safety, the build's own code runs only if you name it in `verifier` or `environment`, and a taskset
    needs its `environment_options` too. `quick` trusts the stored verdicts and episodes.
    """
    if not isinstance(verifier, str | None):
        raise PassbandError(
            "audit takes a verifier by name, as module:function. The verdicts of one that the build was given as "
            "an object are taken from the ledger, so leave it out."
        )
    if is_selection(path):
        return _run(selecting.checks_of(path))
    with Audited(path) as folder:
        checks: dict[str, Callable[[], Iterator[str]]] = {
            "the provenance is complete and consistent": partial(files.check_provenance, folder),
            "the outputs have their recorded hashes": partial(files.check_hashes, folder),
            "every row is accounted for once": partial(files.check_counts, folder),
            "each row's counts are those of the ledger": partial(placements.check_ledger, folder),
            "placements agree with the counts and the recipe": partial(placements.check_rules, folder),
            "placements and order are those that were recorded": partial(placements.check_record, folder),
            "the golds are those that were judged": partial(verdicts.check_golds, folder),
            "stored rollouts earn their verdicts": partial(verdicts.check_verdicts, folder, verifier, quick),
            **episodes.checks_of(folder, environment, environment_options or {}, quick),
            **imports.checks_of(folder),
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
