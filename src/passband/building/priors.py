"""`--from`: training logs, and builds beside the one that is re-banded, as hints at each prompt's pass rate."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from passband._support.arrays import Floats
from passband._support.files import sha256_of
from passband._support.logging import log
from passband.building.movement import Alignment
from passband.building.rebanding import intact_build
from passband.building.recipes import builds_among
from passband.errors import PassbandError
from passband.history.joining import join
from passband.history.reading import History, read_history
from passband.measurement.prompts import KeyedPrompts
from passband.pools import Pool
from passband.pools.folders import sha256_of_files
from passband.recipe import Recipe
from passband.records import provenance
from passband.records.folder import Folder
from passband.records.provenance import Prior
from passband.records.rows import row_of

_OPTIONS = ("solved_by", "solved_at")
_WEIGHT_OF_PREVIOUS_VISIT = 0.5
"""A judgement. The plain mean is a hint too, and the build's own rollouts decide between the two."""


class _Log(NamedTuple):
    location: str
    history: History
    ids: list[str | None]
    """The pool's id for each of the log's prompts."""


class Priors:
    """Reads its sources at once, so that a bad one is refused before any slow work."""

    def __init__(self, recipe: Recipe, pool: Pool) -> None:
        builds = builds_among(recipe.from_, recipe.out)
        self._builds: list[Folder] = [intact_build(path) for path in builds[:-1]]
        self._logs = [_joined(source, recipe, pool) for source in recipe.from_ if source not in builds]
        self.records: list[Prior] = []

    def hints(self, keyed: KeyedPrompts) -> list[Floats]:
        """Pass rates by position, NaN where a source knows none."""
        rows = []
        for build in self._builds:
            rows.append(Alignment(build, keyed.prompts).table[3])
            self._note(str(build.path), "build", sha256_of(build.path / provenance.FILE), rows[-1])
        positions = {id: at for at, id in enumerate(keyed.ids)} if self._logs else {}
        for location, history, ids in self._logs:
            places = np.array([positions.get(id or "", -1) for id in ids])
            rows += pass_rates(history, places, len(keyed))
            self._note(
                location, history.format, sha256_of_files((f.name, f) for f in history.files), rows[-1]
            )
        return rows

    def _note(self, location: str, format: str, sha256: str, rates: Floats) -> None:
        known = int(np.isfinite(rates).sum())
        self.records.append(Prior(location=location, format=format, sha256=sha256, prompts=known))
        log.info("--from %s tells of %s of the %s prompts.", location, f"{known:,}", f"{len(rates):,}")


def pass_rates(history: History, places: Any, size: int) -> list[Floats]:
    """By place, (reward + 1/2) / (rollouts + 1): over all visits, and with each visit outweighing the one before.

    `places` has each of the log's prompts' place, or -1.
    """
    at = places[history.prompt]
    order = np.lexsort((history.step, at))
    order = order[at[order] >= 0]
    at, visits = at[order], np.bincount(at[order], minlength=size)
    later_visits = np.cumsum(visits)[at] - 1 - np.arange(len(at))
    rates = []
    for weights in (1.0, _WEIGHT_OF_PREVIOUS_VISIT**later_visits):
        reward, rollouts = (
            np.bincount(at, weights * x[order], size) for x in (history.reward, history.rollouts)
        )
        rates.append(np.where(visits > 0, (reward + 0.5) / (rollouts + 1), np.nan))
    return rates


def _joined(source: str, recipe: Recipe, pool: Pool) -> _Log:
    path, *written = source.split("::")
    options: dict[str, Any] = {
        n.replace("-", "_"): v for n, _, v in (part.partition("=") for part in written)
    }
    if options.keys() - set(_OPTIONS):
        raise PassbandError(
            f"--from {source}: a log's options are {' and '.join(_OPTIONS)}, as in LOG::solved_at=1."
        )
    options.setdefault("solved_at", recipe.solved_at)
    try:
        history = read_history(Path(path), **options)
    except PassbandError as error:
        told = str(error).replace("--solved-by", f"{path}::solved_by=NAME")
        told = told.replace("--solved-at", f"{path}::solved_at=REWARD")
        raise PassbandError(f"--from takes a finished build or a training log. {told}") from None
    candidates = _PoolsToJoin(pool)
    history, positions, _ = join(history, candidates)
    return _Log(path, history, [None if at is None else candidates.ids[at] for at in positions])


class _PoolsToJoin:
    """The pools, as a log is joined to them."""

    build = None

    def __init__(self, pool: Pool) -> None:
        self._pool, self.name = pool, ", ".join(origin.name for origin in pool.origins)
        self.ids: Sequence[str] = [prompt.id for prompt in pool]
        self.has_ids = any(origin.mapping.get("id") != "hash of the prompt" for origin in pool.origins)

    def row(self, position: int) -> dict[str, Any]:
        return row_of(self._pool[position])

    def rows(self) -> Iterator[dict[str, Any]]:
        return map(row_of, self._pool)
