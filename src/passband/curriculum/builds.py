"""A build as the start of a curriculum."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from passband._support.files import sha256_of
from passband._support.logging import log
from passband.curriculum.evidence import Id, Measured
from passband.errors import PassbandError
from passband.pools import read_rows
from passband.recipe import Measuring, Sampling
from passband.records import provenance, selection
from passband.records.folder import Folder, file_of
from passband.records.rows import total_reward
from passband.triage.unfit import Unfit
from passband.types import USABLE, Bucket, Content


@dataclass
class BuildPrompts:
    band: tuple[float, float]
    source: dict[str, Any]
    mix: dict[str, float] = field(default_factory=dict)
    ids: list[Id] = field(default_factory=list)
    texts: list[Content] = field(default_factory=list)
    domains: dict[Id, str] = field(default_factory=dict)
    measured: dict[Id, Measured] = field(default_factory=dict)
    left_out: dict[Id, str] = field(default_factory=dict)
    """The rows of its buckets that are unfit for training, and why."""

    def add(self, row: dict[str, Any]) -> None:
        self.ids.append(id := row["id"])
        self.texts.append(row["prompt"])
        self.domains[id] = row.get("domain") or row.get("pool", "")
        if rollouts := row.get("rollouts"):
            # A posterior median is never 0 or 1, which is what retries and Skywork's rule look for.
            p_hat = None if row["reason"] in ("never_solved", "always_solved") else row.get("p_hat")
            self.measured[id] = Measured(total_reward(row), rollouts, p_hat, row.get("reward_std"))

    def mix_of(self, ids: Iterable[Id]) -> dict[str, float] | None:
        """The build's mix, over the domains that these prompts have."""
        if not self.mix:
            return None
        present = dict.fromkeys(self.domains[id] for id in ids)
        for name in sorted(name for name, share in self.mix.items() if share and name not in present):
            log.warning("The domain %r runs short: it has no prompts, so the others take its share.", name)
        return {name: self.mix.get(name, 0) for name in present}


def filled_buckets(folder: Folder, buckets: Sequence[Bucket] | None) -> list[Bucket]:
    """Those of the buckets asked for that have rows."""
    asked = USABLE if buckets is None else buckets
    if not asked or not set(asked) <= set(USABLE):
        raise PassbandError(f"buckets must be a list of some of {', '.join(USABLE)}, not {buckets!r}.")
    sizes = {name: output.rows for name, output in folder.provenance.outputs.items()}
    filled = [bucket for bucket in USABLE if bucket in asked and sizes.get(file_of(bucket))]
    if not filled:
        raise PassbandError(
            f"{folder.path} has no rows in {' or '.join(asked)}. Name others with buckets=[...]."
        )
    return filled


def rows_with_faults(
    folder: Folder, buckets: Sequence[Bucket] | None
) -> Iterator[tuple[dict[str, Any], str | None]]:
    """Each row, and why it is unfit for training if it is. Suspicion counts only in what the user did not name."""
    with folder:
        unfit, filled = Unfit(folder), filled_buckets(folder, buckets)
        suspects = unfit.suspects(filled) if buckets is None else set()
        for bucket in filled:
            for row in folder.rows(bucket):
                if unfit.rejected(row):
                    yield row, "rejected in review"
                else:
                    yield row, "likely wrong golds" if row["id"] in suspects else None


def read_build(path: str | os.PathLike[str], buckets: Sequence[Bucket] | None) -> BuildPrompts:
    """A build, or a selection. One that was taken from a pool has no rollouts, and the usual band."""
    path, selected = Path(path), selection.is_selection(path)
    if selected and selection.record_of(path).source.kind != "build":
        if buckets is not None and "prompts" not in buckets:
            raise PassbandError(
                f"{path} was selected from a pool, so it has only prompts. Leave out buckets."
            )
        start = BuildPrompts(Measuring().band, _source(path, path.name, ["prompts"]))
        for row in read_rows(path / selection.PROMPTS):
            start.add(row)
        return start

    folder = selection.open_set(path)
    record = folder.provenance
    source = _source(path, record.name.value or path.name, filled_buckets(folder, buckets))
    source["band"] = list(record.recipe.band)
    source["sampling"] = record.recipe.model_dump(mode="json", include=set(Sampling.model_fields))
    if record.finished.value:
        names = (record.policy.model.value, record.policy.checkpoint.value)
        source["measured"] = {
            "weights": _weights(record),
            "model": " ".join(filter(None, names)),
            "finished": record.finished.value.isoformat(),
        }
    start = BuildPrompts(record.recipe.band, source, record.recipe.mix or {})
    limits = set()
    for row, fault in rows_with_faults(folder, buckets):
        if fault:
            start.left_out[row["id"]] = fault
        else:
            start.add(row)
            limits.add(record.recipe.token_limit(row.get("max_tokens")))
    # A trainer has one limit, which must be the longest of the pools' own.
    source["sampling"]["max_tokens"] = None if None in limits else max(filter(None, limits), default=None)
    if start.left_out:
        source["left_out"] = dict(Counter(start.left_out.values()))
        told = ", ".join(f"{count:,} {fault}" for fault, count in source["left_out"].items())
        log.info("Left out of training: %s. `passband review %s` shows them.", told, path)
    return start


def _weights(record: provenance.Provenance) -> list[str | None]:
    """What tells the measured weights from others. Where nothing names them, each `--from` stands for new ones."""
    policy = record.policy
    if policy.checkpoint.status == "observed":
        return [policy.checkpoint.value]
    names = [policy.checkpoint.value, policy.revision.value]
    return [policy.model.value, *(names if any(names) else (each.provenance_sha256 for each in record.chain))]


def _source(path: Path, name: str, buckets: list[Bucket]) -> dict[str, Any]:
    digest = sha256_of(path / (selection.FILE if selection.is_selection(path) else provenance.FILE))
    return {"name": name, "location": str(path.resolve()), "provenance_sha256": digest, "buckets": buckets}
