"""Checks against the pools and suites, where this machine has them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, count
from pathlib import Path

from passband.auditing.findings import Unchecked
from passband.auditing.rows import Audited
from passband.building.episodes import reading_for
from passband.building.framing import PoolRecipes, as_trained
from passband.contamination import copies_of
from passband.pools import read_pools, read_suites, source_sha256
from passband.records.provenance import SourceFacts


def check_pools(folder: Audited) -> Iterator[str]:
    record = folder.provenance
    if problems := list(_changed_or_absent(record.sources)):
        yield from problems
        return
    rows, placed, positions = folder.contents
    unseen = bytearray([True]) * len(placed)
    golds = {fix.id: fix.corrected_gold for fix in record.corrections if fix.corrected_gold}
    recipes = PoolRecipes(record.recipe, record.sources)
    with read_pools(record.recipe.pools, record.recipe, **reading_for(record.environment)) as pool:
        for prompt in pool:
            if prompt.id not in positions:
                yield f"{prompt.id} of {prompt.source} is in no output file"
            elif (at := positions[prompt.id]) is not None and at < len(placed):
                unseen[at] = False
                mended = replace(prompt, gold=golds[prompt.id]) if prompt.id in golds else prompt
                if as_trained(mended, recipes[prompt.source]) != rows[at]:
                    yield f"{prompt.id} differs from its row in {prompt.source}"
    yield from (f"{rows[at].id} is in none of the pools" for at in compress(count(), unseen))


def check_suites(folder: Audited) -> Iterator[str]:
    record = folder.provenance
    if record.no_eval:
        yield Unchecked("the build declares no eval suite")
    elif problems := list(_changed_or_absent(record.suites)):
        yield from problems
    else:
        suites, prompts = read_suites(record.recipe.eval, record.recipe), folder.contents.placed
        for position, removal in copies_of(prompts, suites).items():
            match = removal.match or {}
            yield f"{prompts[position].id} is a copy of {match.get('id')} in {match.get('suite')}"


def _changed_or_absent(sources: Sequence[SourceFacts]) -> Iterator[str]:
    for source in sources:
        if source.location is None:
            yield Unchecked(f"{source.name} was passed in memory, so it cannot be read again")
        elif source.location.startswith("hf:"):
            yield Unchecked(f"{source.name} is on the Hub at {source.revision.value}, and was not downloaded")
        elif not Path(source.location).exists():
            yield Unchecked(f"{source.name} is not at {source.location} on this machine")
        elif source_sha256(source.location) != source.sha256.value:
            yield f"{source.location} has changed since the build"
