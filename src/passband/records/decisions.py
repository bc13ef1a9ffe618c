"""What a build measured and decided, so that it can be checked without the code that decided it."""

import io
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson
import zstandard
from numpy.typing import NDArray

from passband.errors import PassbandError, refuse_newer
from passband.records.basis import Basis, basis_of
from passband.records.ledger import FILE, Ledger
from passband.types import Bucket

VERSION = 2

BUCKET_OF: dict[str, Bucket] = {
    "not_measured": "reserve",
    "in_band": "prompts",
    "over_keep": "reserve",
    "never_solved": "never_solved",
    "always_solved": "always_solved",
    "too_hard": "reserve",
    "too_easy": "reserve",
    "uncertain": "reserve",
    "given_up": "reserve",
    "constant_reward": "reserve",
    "over_mix": "reserve",
}
"""Each reason that measuring gives a row, and its file. Stored builds use them, so none may go."""
PASSED_OVER = ("not_measured", "given_up", "over_keep", "over_mix")
"""The reasons that say where a build stopped, and not that a prompt is outside the band."""


@dataclass(frozen=True)
class Conclusions:
    """What the planner and the ordering made of the rollouts. It names no field or reason, so any can be added."""

    placements: list[tuple[Bucket, dict[str, Any]]]
    """Each distinct bucket, with the fields that measuring gave a row there."""
    measuring: dict[str, Any]
    """The provenance's `measuring`."""
    placement: NDArray[np.int32]
    """Index into `placements`; -1 for a dropped prompt."""
    digests: NDArray[np.int64]
    """A hash of the rollouts and verdicts that each placement rests on."""
    order: NDArray[np.int32]
    """The positions of the training set, in training order."""
    mean_names: list[str]
    means: NDArray[np.float64]
    """By position, the fields that `mean_names` names; NaN without rollouts. Few rows share them."""

    def positions(self, bucket: Bucket) -> list[int]:
        """The training set in training order; the other buckets in the pool's order."""
        here = [index for index, (name, _) in enumerate(self.placements) if name == bucket]
        found = self.order if bucket == "prompts" else np.flatnonzero(np.isin(self.placement, here))
        return list(found.tolist())

    def fields(self, position: int) -> dict[str, Any]:
        fields = self.placements[self.placement.item(position)][1]
        if "rollouts" not in fields:
            return fields
        means = zip(self.mean_names, self.means[position].tolist(), strict=True)
        return fields | {name: None if math.isnan(mean) else mean for name, mean in means}


@dataclass(frozen=True)
class Decisions:
    """Arrays are by position among the prompts that reached measuring."""

    ids: list[str]
    keys: NDArray[np.void]
    """Each prompt's key in the ledger."""
    judges: NDArray[np.int64]
    """The key of each prompt's verdicts."""
    used: NDArray[np.int32]
    """How many of the ledger's rollouts each placement rests on."""
    dropped: NDArray[np.int32]
    """Not 0 for a prompt that turned out not to be measurable."""
    floors: NDArray[np.int32]
    """The rollouts that a review asked for."""
    settled: NDArray[np.int32]
    """The rollouts that stood from the folder's last build."""
    earlier: NDArray[np.float64]
    """Four rows: an earlier build's total reward, rollouts, bucket and p_hat. Empty without `--from`."""
    conclusions: Conclusions | None = None
    """Format 1 has none."""
    imported: NDArray[np.int64] = field(default_factory=lambda: np.zeros((5, 0), np.int64))
    """Five rows, or empty: the sample after the last imported rollout, their number and their tokens; and the
    successes and rollouts that came as bare counts."""
    counted: NDArray[np.int64] = field(default_factory=lambda: np.zeros((2, 0), np.int64))
    """Two rows, or empty: the successes and rollouts of bare counts that each placement rests on."""
    files: list[str] = field(default_factory=list)
    """The hashes of the files that had been imported."""

    @property
    def rollouts(self) -> NDArray[np.int32]:
        """How many each placement rests on in all."""
        return (self.used + self.counted[1]).astype(np.int32) if self.counted.size else self.used

    @property
    def imported_used(self) -> int:
        """How many of all the placements' rollouts were made elsewhere."""
        if not self.imported.size:
            return 0
        stop, rollouts = self.imported[:2]
        return int(np.clip(self.used - stop + rollouts, 0, rollouts).sum() + self.counted[1].sum())

    def basis(self, position: int, ledger: Ledger) -> Basis:
        stored = basis_of(ledger, self.key(position), self.judges.item(position), self.used.item(position))
        return stored.with_counts(*self.counted[:, position].tolist()) if self.counted.size else stored

    def key(self, position: int) -> bytes:
        return self.keys[position : position + 1].tobytes()

    def save(self, ledger: Ledger) -> str:
        """Store the record, and return the hash that the provenance cites it by."""
        parts = vars(self) | vars(self.conclusions) | {"version": np.array(VERSION)}
        del parts["conclusions"]
        arrays: dict[str, Any] = {
            name: part if isinstance(part, np.ndarray) else np.frombuffer(orjson.dumps(part), np.uint8)
            for name, part in parts.items()
        }
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        return ledger.add_decisions(zstandard.compress(buffer.getvalue()))

    @classmethod
    def load(cls, ledger: Ledger, digest: str) -> "Decisions":
        record = ledger.decisions(digest)
        if record is None:
            raise PassbandError(
                f"{FILE} lacks the record of this build's decisions: it was changed or replaced."
            )
        stored = np.load(io.BytesIO(zstandard.decompress(record)))
        version = int(stored.get("version", 1))
        refuse_newer(ledger.path, version, VERSION)

        def parts(kind: Any) -> dict[str, Any]:
            arrays = {name: stored[name] for name in kind.__dataclass_fields__ if name in stored}
            return {n: orjson.loads(a.tobytes()) if a.dtype == np.uint8 else a for n, a in arrays.items()}

        return cls(**parts(cls), conclusions=Conclusions(**parts(Conclusions)) if version > 1 else None)


def by_position(counts: NDArray[np.int32]) -> dict[int, int]:
    """The counts that are not zero."""
    positions = np.flatnonzero(counts)
    return dict(zip(positions.tolist(), counts[positions].tolist(), strict=True))
