"""A build as the start of a curriculum."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from passband.curriculum.evidence import Id, Measured
from passband.errors import PassbandError
from passband.files import sha256_of
from passband.records import provenance
from passband.records.folder import Folder, file_of
from passband.types import BUCKETS, Bucket, Content

DEFAULT_BUCKETS: tuple[Bucket, ...] = ("prompts", "reserve")
"""Never-solved prompts are not among them: until reviewed, they are where the wrong golds are."""


class Start(NamedTuple):
    ids: list[Id]
    texts: list[Content]
    measured: dict[Id, Measured]
    band: tuple[float, float]
    source: dict[str, Any]


def filled_buckets(folder: Folder, buckets: Sequence[Bucket] | None) -> list[Bucket]:
    """Those of the buckets asked for that have rows."""
    allowed: list[Bucket] = [bucket for bucket in BUCKETS if bucket != "removed"]
    asked = DEFAULT_BUCKETS if buckets is None else buckets
    if not asked or not set(asked) <= set(allowed):
        raise PassbandError(f"buckets must be a list of some of {', '.join(allowed)}, not {buckets!r}.")
    sizes = {name: output.rows for name, output in folder.provenance.outputs.items()}
    filled = [bucket for bucket in allowed if bucket in asked and sizes.get(file_of(bucket))]
    if not filled:
        raise PassbandError(
            f"{folder.path} has no rows in {' or '.join(asked)}. Name others with buckets=[...]."
        )
    return filled


def read_build(path: str | os.PathLike[str], buckets: Sequence[Bucket] | None) -> Start:
    folder = Folder(path)
    source = {
        "name": folder.provenance.name.value,
        "location": str(folder.path.resolve()),
        "provenance_sha256": sha256_of(folder.path / provenance.FILE),
        "buckets": (filled := filled_buckets(folder, buckets)),
    }
    start = Start([], [], {}, folder.provenance.recipe.band, source)
    for bucket in filled:
        for row in folder.rows(bucket):
            start.ids.append(row["id"])
            start.texts.append(row["prompt"])
            if row.get("rollouts"):
                # A posterior median is never 0 or 1, which is what retries and Skywork's rule look for.
                p_hat = None if bucket in ("never_solved", "always_solved") else row.get("p_hat")
                start.measured[row["id"]] = Measured(row["successes"], row["rollouts"], p_hat)
    return start
