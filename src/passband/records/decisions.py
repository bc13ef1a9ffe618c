"""What a build's schedule was given, so that its decisions can be replayed."""

import io
from dataclasses import dataclass, fields

import numpy as np
import orjson
import zstandard
from numpy.typing import NDArray

from passband.errors import PassbandError
from passband.records.ledger import FILE, Ledger


@dataclass(frozen=True)
class Decisions:
    """Arrays are by position among the prompts that reached measuring. The ledger's version covers this record."""

    ids: list[str]
    keys: NDArray[np.void]
    """Each prompt's key in the ledger."""
    judges: NDArray[np.int64]
    """The key of each prompt's verdicts."""
    used: NDArray[np.int32]
    """How many rollouts each placement rests on."""
    dropped: NDArray[np.int32]
    """For a prompt that turned out not to be measurable, the end of the ask that failed; else 0."""
    floors: NDArray[np.int32]
    settled: NDArray[np.int32]
    earlier: NDArray[np.float64]
    """Four rows: an earlier build's successes, rollouts, bucket and p_hat. Empty without `--from`."""
    priors: bytes

    def key(self, position: int) -> bytes:
        return self.keys[position : position + 1].tobytes()

    def save(self, ledger: Ledger) -> str:
        """Store the record, and return the hash that the provenance cites it by."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays["ids"] = np.frombuffer(orjson.dumps(self.ids), np.uint8)
        arrays["priors"] = np.frombuffer(self.priors, np.uint8)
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
        arrays = dict(np.load(io.BytesIO(zstandard.decompress(record))))
        ids, priors = arrays.pop("ids").tobytes(), arrays.pop("priors").tobytes()
        return cls(ids=orjson.loads(ids), priors=priors, **arrays)


def by_position(counts: NDArray[np.int32]) -> dict[int, int]:
    """The counts that are not zero."""
    positions = np.flatnonzero(counts)
    return dict(zip(positions.tolist(), counts[positions].tolist(), strict=True))
