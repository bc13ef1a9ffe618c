"""Turning a build's placements into its folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from passband._support.logging import log
from passband.building.facts import policy_reasons
from passband.building.measuring import Placed
from passband.building.outputs import RowCounter, conclusions_of, placed_rows, removed_rows
from passband.building.screening import Screening
from passband.recipe import Recipe
from passband.records import provenance
from passband.records.folder import Folder, file_of
from passband.records.ledger import Ledger
from passband.records.provenance import Provenance
from passband.records.publishing import Draft
from passband.records.reuse import reuse_in
from passband.reporting.sources import Sources
from passband.types import BUCKETS

# What may differ between two runs that made the same set from the same things.
_INCIDENTAL: dict[str, Any] = {
    **dict.fromkeys(
        ("cost", "started", "finished", "machine", "packages", "recipe", "decisions_sha256"), True
    ),
    "policy": {"endpoints", "gpu_driver", "server_version"},
}


def previous_build(out: Path, recipe: Recipe) -> Folder | None:
    """The folder's last finished build. Says what the recipe changes."""
    if not (out / provenance.FILE).exists():
        return None
    previous = Folder(out)
    if changes := recipe.changes_from(previous.provenance.recipe):
        log.info("The recipe differs from this folder's last build:\n  %s", "\n  ".join(changes))
    return previous


def write(
    out: Path,
    screening: Screening,
    placed: Placed,
    facts: dict[str, Any],
    ledger: Ledger,
    previous: Folder | None,
    sources: Sources,
) -> Provenance:
    """Write the outputs, unless the folder already holds just these. Someone may have cited their hashes."""
    recipe: Recipe = facts["recipe"]
    tally = RowCounter()
    ledger.hold()
    policy = facts["policy"]
    policy["reasons"] = policy_reasons(placed.decisions, ledger, policy["chat_template"]["value"])
    concluded = conclusions_of(placed, recipe, ledger)
    with Draft(out) as draft:
        for bucket in BUCKETS:
            rows = (
                removed_rows(screening, placed, recipe)
                if bucket == "removed"
                else placed_rows(bucket, placed, concluded)
            )
            draft.write(bucket, tally.over(bucket, sources.over(bucket, rows)))
        if not draft.outputs[file_of("prompts")].rows:
            draft.discard("prompts")
        counts = facts["counts"] | tally.counts() | {"tokens": placed.placements.record.tokens}
        facts = facts | {"reuse": reuse_in(ledger, placed.decisions)}
        digest = replace(placed.decisions, conclusions=concluded).save(ledger)
        ledger.commit()
        record = Provenance.model_validate(
            facts | {"counts": counts, "outputs": draft.outputs, "decisions_sha256": digest}
        )
        if recipe.sample:
            return record
        if previous and _same(previous, record, ledger):
            return previous.provenance
        if archive := draft.publish(record, previous):
            log.info("The earlier outputs are now in %s", archive)
    return record


def _same(previous: Folder, record: Provenance, ledger: Ledger) -> bool:
    old = previous.provenance
    return (
        old.model_dump(mode="json", exclude=_INCIDENTAL)
        == record.model_dump(mode="json", exclude=_INCIDENTAL)
        and not record.recipe.changes_from(old.recipe)
        and ledger.decisions(old.decisions_sha256) is not None
        and all(map(previous.intact, BUCKETS))
    )
