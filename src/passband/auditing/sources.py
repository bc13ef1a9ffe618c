"""Checks against the pools and suites, where this machine has them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from passband.auditing.findings import Unchecked
from passband.contamination import copies_of
from passband.files import json_line
from passband.pipeline.framing import as_trained
from passband.pools import Pool, read_pools, read_suites, source_sha256
from passband.records.folder import Folder
from passband.records.provenance import SourceFacts
from passband.records.rows import prompt_of, row_of
from passband.types import BUCKETS, Prompt


def check_pools(folder: Folder) -> Iterator[str]:
    record = folder.provenance
    if problems := list(_changed_or_absent(record.sources)):
        yield from problems
        return
    unseen = {row["id"]: _digest(prompt_of(row)) for bucket in BUCKETS[:-1] for row in folder.rows(bucket)}
    removed = {row["id"] for row in folder.rows("removed")}
    golds = {fix.id: fix.corrected_gold for fix in record.corrections}
    with read_pools(record.recipe.pools, record.recipe) as pool:
        for prompt in pool:
            if prompt.id in unseen:
                trained = as_trained(replace(prompt, gold=golds.get(prompt.id) or prompt.gold), record.recipe)
                if unseen.pop(prompt.id) != _digest(trained):
                    yield f"{prompt.id} differs from its row in {prompt.source}"
            elif prompt.id not in removed:
                yield f"{prompt.id} of {prompt.source} is in no output file"
    yield from (f"{id} is in none of the pools" for id in unseen)


def check_suites(folder: Folder) -> Iterator[str]:
    record = folder.provenance
    if record.no_eval:
        yield Unchecked("the build declares no eval suite")
    elif problems := list(_changed_or_absent(record.suites)):
        yield from problems
    else:
        suites = read_suites(record.recipe.eval, record.recipe)
        with Pool.of(prompt_of(row) for bucket in BUCKETS[:-1] for row in folder.rows(bucket)) as prompts:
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


def _digest(prompt: Prompt) -> bytes:
    return hashlib.sha256(json_line(row_of(prompt))).digest()[:16]
