"""`--from`: the earlier build that is re-banded, and the chain of builds behind it."""

import re
from pathlib import Path
from typing import Any

from passband._support.files import sha256_of
from passband.building.recipes import builds_among
from passband.errors import PassbandError
from passband.measurement.connection import Connection, last_identity
from passband.recipe import Framing, Recipe, Sampling
from passband.records import provenance
from passband.records.folder import ARCHIVE, Folder, file_of, home_of
from passband.records.provenance import Measurement
from passband.records.publishing import archive_name
from passband.types import BUCKETS

_NAMES_A_STEP = re.compile(r"(step|checkpoint|ckpt|epoch|iter)[a-z]*[-_=]?\d", re.IGNORECASE)
"""A path that trainers write once. Others, such as `latest`, are overwritten, and so show nothing."""


def earlier_build(recipe: Recipe, policy: Connection) -> Folder | None:
    """The build to re-band: what has moved is told against it, and its reviews are inherited."""
    if not (builds := builds_among(recipe.from_, recipe.out)):
        return None
    record = Folder(builds[-1]).provenance
    if builds[-1] == recipe.out and recipe.out in record.recipe.from_ and record.policy.key == policy.key:
        # This re-banding in place has already finished. Its prior is the build that it replaced.
        return Folder(record.chain[-1].location)
    folder = intact_build(builds[-1])
    _require_a_change(folder, recipe, policy)
    return folder


def intact_build(path: str) -> Folder:
    folder = Folder(path)
    for bucket in BUCKETS:
        if not folder.intact(bucket):
            raise PassbandError(
                f"--from {folder.path}: {file_of(bucket)} is not the file that its provenance describes. "
                "Run that build again to rewrite it."
            )
    return folder


def _require_a_change(earlier: Folder, recipe: Recipe, policy: Connection) -> None:
    """Measuring the same policy again would report noise as movement, under the name of a new checkpoint.

    The same policy, under its old name, may still be a prior for a build that differs in something else.
    """
    then, now = earlier.provenance, policy.identity
    before = last_identity(home_of(earlier.path), then.recipe)
    if then.policy.checkpoint.status == "observed":
        seen = then.policy.checkpoint.value == f"sha256:{now.weights_sha256}" and "their hash"
    elif now.revision:
        seen = then.policy.revision.value == now.revision and "their revision"
    else:
        same_path = before and before.loaded == now.loaded and _NAMES_A_STEP.search(now.loaded or "")
        seen = bool(same_path) and f"the server's path, {now.loaded}"
    changed = {change.partition(":")[0] for change in recipe.changes_from(then.recipe)}
    other_policy = (
        changed & {*Sampling.model_fields, *Framing.model_fields}
        or _own_settings(recipe) != _own_settings(then.recipe)
        or (recipe.api == "chat" and now.chat_template != then.policy.chat_template.value)
        or policy.environment != then.environment
        or (not recipe.max_tokens and now.context != then.policy.context.value)
    )
    renamed = "model" in changed or recipe.checkpoint not in (None, then.recipe.checkpoint)
    other_build = changed - {"from_", "from", "checkpoint", "name", "out"}
    if seen and not other_policy and (renamed or not other_build):
        raise PassbandError(
            f"--from {earlier.path} measured these very weights (by {seen}), with the same sampling and prompts. "
            "Give the new checkpoint to --model, or restart the server with it. To build again on the old one, "
            f"use --config {earlier.path}."
        )


def _own_settings(recipe: Recipe) -> list[dict[str, Any]]:
    names = {*Framing.model_fields, "max_tokens"}
    return list(filter(None, (pool.model_dump(include=names, exclude_none=True) for pool in recipe.pools)))


def chain_of(earlier: Folder | None, out: Path) -> list[Measurement]:
    if earlier is None:
        return []
    record, digest = earlier.provenance, sha256_of(earlier.path / provenance.FILE)
    # Re-banding in place moves the earlier build to the history.
    moved = out / ARCHIVE / archive_name(record.finished.value, digest)
    link = Measurement.model_validate(
        {
            "name": record.name.value,
            "location": str(moved if earlier.path == out else earlier.path),
            "provenance_sha256": digest,
            "model": record.policy.model.value,
            "checkpoint": record.policy.checkpoint.value,
            "sampling": record.policy.sampling.value,
            "band": record.band.value,
            "finished": record.finished.value,
            "buckets": record.counts.buckets,
            "rollouts": record.counts.rollouts,
        }
    )
    return [*record.chain, link]
