"""Checks that need only the provenance and the output files."""

from collections.abc import Iterator

from passband.auditing.findings import unequal
from passband.building.facts import declared_facts, declared_policy_facts
from passband.building.outputs import RowCounter
from passband.building.screening import COPIES
from passband.contamination.record import LAYERS
from passband.records.folder import Folder, changed_outputs, file_of
from passband.records.gate import is_placeholder
from passband.types import BUCKETS


def check_provenance(folder: Folder) -> Iterator[str]:
    record = folder.provenance
    recipe, policy, dumped = record.recipe, record.policy, record.model_dump()
    required = {"the model": policy.model, "the checkpoint": policy.checkpoint}
    for source in record.sources:
        required[f"the licence of {source.name}"] = source.license
    for source in (*record.sources, *record.suites):
        required[f"the revision of {source.name}"] = source.revision
    for what, fact in required.items():
        if is_placeholder(fact.value) or fact.status == "not_measurable":
            yield f"{what} is missing or a placeholder: {fact.value!r}"
    terms = {recipe.license, *(pool.license for pool in recipe.pools)}
    for source in record.sources:
        if source.license.status == "declared" and source.license.value not in terms:
            yield f"the licence of {source.name} is {source.license.value!r}, which its recipe does not state"
    if record.no_eval == bool(record.suites):
        yield "it must name eval suites, or else declare that there are none"
    yield from unequal(dumped, declared_facts(recipe), "against its recipe")
    declared = declared_policy_facts(recipe)
    # Only the settings that the build's release had, in the shape that they had.
    stored = folder.document["recipe"]
    for fact in (declared["sampling"], declared["prompt_template"]):
        fact["value"] = {name: stored[name] for name in fact["value"] if name in stored}
    yield from unequal(dumped["policy"], declared, "against its recipe")
    if recipe.verifies_by_pool:
        stored = stored | recipe.for_judging().model_dump(mode="json", include={"verifier", "row_verifiers"})
    yield from unequal(stored, (record.verifier.value or {})["settings"], "against its verifier's settings")
    stated = policy.checkpoint.status == "observed" or policy.checkpoint.value == recipe.checkpoint
    if not stated or policy.key != record.derived_key():
        yield "the checkpoint, template or sampling settings are not those that the rollouts were drawn with"


def check_hashes(folder: Folder) -> Iterator[str]:
    return changed_outputs(folder.path, folder.provenance.outputs, map(file_of, BUCKETS))


def check_counts(folder: Folder) -> Iterator[str]:
    record, tally, seen = folder.provenance, RowCounter(), set()
    for bucket in BUCKETS:
        for row in tally.over(bucket, folder.rows(bucket)):
            if row["id"] in seen:
                yield f"{file_of(bucket)}: the id {row['id']} is there twice"
            seen.add(row["id"])
    counts = tally.counts()
    yield from unequal(record.counts.model_dump(), counts, "counts")
    stated = {name: output.rows for name, output in record.outputs.items()}
    yield from unequal(
        stated, {file_of(b): n for b, n in counts["buckets"].items() if n or file_of(b) in stated}, "rows"
    )
    if (raw := sum(source.rows.value or 0 for source in record.sources)) != counts["read"]:
        yield f"the pools had {raw:,} rows, but the outputs hold {counts['read']:,}"
    removed = counts["reasons"]["removed"]
    stages = {"deduplicated": len(folder.decisions.ids)}
    stages["decontaminated"] = stages["deduplicated"] + sum(removed.get(reason, 0) for reason in COPIES)
    stages["screened"] = stages["decontaminated"] + sum(removed.get(layer, 0) for layer in LAYERS)
    yield from unequal(record.counts.model_dump(), stages, "counts")
    if leaks := record.decontamination.value:
        layers = {layer: removed.get(layer, 0) for layer in LAYERS}
        yield from unequal(dict.fromkeys(LAYERS, 0) | leaks.removals, dict(layers.items()), "removals")
