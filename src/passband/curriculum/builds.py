"""A build as the start of a curriculum."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from passband.curriculum.evidence import Id, Measured
from passband.errors import PassbandError
from passband.files import sha256_of
from passband.records import provenance
from passband.records.folder import Folder
from passband.types import BUCKETS, Bucket, Content

DEFAULT_BUCKETS: tuple[Bucket, ...] = ("prompts", "reserve")
"""Never-solved prompts are not among them: until reviewed, they are where the wrong golds are."""


class Start(NamedTuple):
    ids: list[Id]
    texts: list[Content]
    measured: dict[Id, Measured]
    band: tuple[float, float]
    source: dict[str, Any]


def training_rows(folder: Folder, buckets: Sequence[Bucket] | None) -> Iterator[dict[str, Any]]:
    """The rows of the buckets that a curriculum may draw from."""
    allowed = [bucket for bucket in BUCKETS if bucket != "removed"]
    if buckets is not None and (not buckets or not set(buckets) <= set(allowed)):
        raise PassbandError(f"buckets must be a list of some of {', '.join(allowed)}, not {buckets!r}.")
    for bucket in dict.fromkeys(buckets or DEFAULT_BUCKETS):
        yield from folder.rows(bucket)


def read_build(path: str | os.PathLike[str], buckets: Sequence[Bucket] | None) -> Start:
    folder = Folder(path)
    start = Start([], [], {}, folder.provenance.recipe.band, {})
    for row in training_rows(folder, buckets):
        start.ids.append(row["id"])
        start.texts.append(row["prompt"])
        if row.get("rollouts"):
            start.measured[row["id"]] = Measured(row["successes"], row["rollouts"], row.get("p_hat"))
    chosen = list(buckets or DEFAULT_BUCKETS)
    if not start.ids:
        raise PassbandError(
            f"{path} has no rows in {' or '.join(chosen)}. Name other buckets with buckets=[...]."
        )
    start.source.update(
        name=folder.provenance.name.value,
        location=str(folder.path.resolve()),
        provenance_sha256=sha256_of(folder.path / provenance.FILE),
        buckets=chosen,
    )
    return start
