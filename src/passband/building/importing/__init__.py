"""`--rollouts-from`: rollouts, counts and batch results that were made elsewhere."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from passband._support.logging import log
from passband._support.wording import counted
from passband.building.framing import PoolRecipes
from passband.building.importing.other_limits import OtherLimits
from passband.building.importing.reading import Importer, holds_own_results
from passband.building.importing.storing import counted_for
from passband.errors import PassbandError
from passband.measurement.connection import Connection
from passband.measurement.prompts import KeyedPrompts
from passband.pools import folders, formats
from passband.pools.sources import local_path
from passband.recipe import Recipe, Source
from passband.records import provenance
from passband.records.imports import imported_files, imports_of
from passband.records.ledger import Ledger
from passband.types import Origin, Prompt
from passband.verifiers import Judge


def files_to_import(recipe: Recipe, policy: Connection, ledger: Ledger) -> list[Path]:
    """A file that the ledger has taken in may be deleted."""
    taken = [Path(file.location) for file in OtherLimits(policy, ledger).files]
    return [
        file
        for path in recipe.rollouts_from
        if Path(path).exists() or not any(file.is_relative_to(path) for file in taken)
        for file in _files_at(path, recipe.offline)
    ]


def _files_at(location: str, may_be_empty: bool) -> Iterator[Path]:
    if location.startswith("hf:"):
        raise PassbandError(f"--rollouts-from reads local files. Fetch {location} with `hf download` first.")
    path = local_path(Source(path=location))
    if not path.is_dir():
        yield path
    elif (path / provenance.FILE).exists():
        raise PassbandError(f"--rollouts-from {path} is a build. To use it as a prior, name it with --from.")
    elif files := folders.data_files(path):
        yield from [file for file in files if file.name == "traces.jsonl"] or files
    elif not may_be_empty:
        raise PassbandError(f"--rollouts-from {path} holds no data files ({', '.join(formats.SUFFIXES)}).")


def import_files(
    files: Sequence[Path], keyed: KeyedPrompts, removed: Sequence[Prompt], origins: Sequence[Origin],
    recipes: PoolRecipes, policy: Connection, judge: Judge, ledger: Ledger,
) -> None:  # fmt: skip
    """Store what is new in the files. If one of them is refused, nothing is stored."""

    def take(paths: Iterable[Path]) -> None:
        importer = Importer(keyed, removed, origins, recipes, policy, judge, ledger)
        with ledger.all_or_nothing():
            notes = [note for path in paths for note in importer.take(path)]
        for note in notes:
            log.info("%s", note)

    if files:
        # Results must have the samples that they were asked for. Other rollouts take whichever follow.
        take(sorted(files, key=holds_own_results, reverse=True))
    for file in OtherLimits(policy, ledger).to_read_again(keyed, files):
        try:
            take([file])
        except PassbandError as error:  # Nobody named it this time, so it must not stop the build.
            log.warning("A file that was imported under another token limit is not used. %s", error)


def imported_by_prompt(keyed: KeyedPrompts, judge: Judge, ledger: Ledger) -> NDArray[np.int64]:
    """The table that `Decisions.imported` describes."""
    if not imported_files(ledger):
        return np.zeros((5, 0), np.int64)
    table, bound_to, stale = np.zeros((len(keyed), 5), np.int64), counted_for(judge), 0
    for at in range(len(keyed)):
        stop = rollouts = tokens = successes = bare = 0
        for note in imports_of(ledger, keyed.key(at)):
            if note.stop is not None:
                stop, rollouts, tokens = note.stop, rollouts + note.rollouts, tokens + note.tokens
            elif note.judge == bound_to(keyed.prompts[at]):
                successes, bare = successes + (note.successes or 0), bare + note.rollouts
            else:
                stale += note.rollouts
        table[at] = stop, rollouts, tokens, successes, bare
    if stale:
        log.warning(
            "The imported counts of %s are not used: the gold or the verifier has changed since, and they have "
            "no text to judge again.",
            counted(stale, "rollout"),
        )
    return table.T if table.any() else np.zeros((5, 0), np.int64)
