"""A build as the start of a curriculum."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from passband._support.files import sha256_of
from passband.curriculum.evidence import Id, Measured
from passband.errors import PassbandError
from passband.pools import read_rows
from passband.recipe import Measuring
from passband.records import provenance, selection
from passband.records.folder import Folder, file_of
from passband.types import USABLE, Bucket, Content

DEFAULT_BUCKETS: tuple[Bucket, ...] = ("prompts", "reserve")
"""Never-solved prompts are not among them: until reviewed, they are where the wrong golds are."""


class BuildPrompts(NamedTuple):
    ids: list[Id]
    texts: list[Content]
    measured: dict[Id, Measured]
    band: tuple[float, float]
    source: dict[str, Any]


def filled_buckets(folder: Folder, buckets: Sequence[Bucket] | None) -> list[Bucket]:
    """Those of the buckets asked for that have rows."""
    asked = DEFAULT_BUCKETS if buckets is None else buckets
    if not asked or not set(asked) <= set(USABLE):
        raise PassbandError(f"buckets must be a list of some of {', '.join(USABLE)}, not {buckets!r}.")
    sizes = {name: output.rows for name, output in folder.provenance.outputs.items()}
    filled = [bucket for bucket in USABLE if bucket in asked and sizes.get(file_of(bucket))]
    if not filled:
        raise PassbandError(
            f"{folder.path} has no rows in {' or '.join(asked)}. Name others with buckets=[...]."
        )
    return filled


def read_build(path: str | os.PathLike[str], buckets: Sequence[Bucket] | None) -> BuildPrompts:
    """A build, or a selection. One that was taken from a pool has no rollouts, and the usual band."""
    path, selected = Path(path), selection.is_selection(path)
    filled: list[Bucket] = ["prompts"]
    if selected and selection.record_of(path).source.kind != "build":
        if buckets is not None and "prompts" not in buckets:
            raise PassbandError(
                f"{path} was selected from a pool, so it has only prompts. Leave out buckets."
            )
        name, band = path.name, Measuring().band
        rows = read_rows(path / selection.PROMPTS)
    else:
        folder = selection.open_set(path)
        name, band = folder.provenance.name.value or path.name, folder.provenance.recipe.band
        filled = filled_buckets(folder, buckets)
        rows = chain.from_iterable(map(folder.rows, filled))
    digest = sha256_of(path / (selection.FILE if selected else provenance.FILE))
    source = {"name": name, "location": str(path.resolve()), "provenance_sha256": digest, "buckets": filled}
    start = BuildPrompts([], [], {}, band, source)
    for row in rows:
        start.ids.append(row["id"])
        start.texts.append(row["prompt"])
        if row.get("rollouts"):
            # A posterior median is never 0 or 1, which is what retries and Skywork's rule look for.
            p_hat = None if row["reason"] in ("never_solved", "always_solved") else row.get("p_hat")
            start.measured[row["id"]] = Measured(row["successes"], row["rollouts"], p_hat)
    return start
