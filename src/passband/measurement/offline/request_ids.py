"""The `custom_id` of a batch request. It says all that is needed to store the result."""

import hashlib
import re
from typing import NamedTuple, Self

_FORM = re.compile(r"pb-([0-9a-f]{8})-([0-9a-f]{32})-([0-9]{1,5})-([1-9][0-9]{0,2})-([0-9a-f]{8})")


def build_tag(policy_key: str, seed: int) -> str:
    """Shared by the requests of all builds with one policy, sampling and `--seed`."""
    return hashlib.sha256(f"{policy_key} {seed}".encode()).hexdigest()[:8]


class RequestId(NamedTuple):
    """Written out, it fits the 64 characters that hosted APIs allow. A request that is made again keeps it."""

    build: str
    """See `build_tag`."""
    key: bytes
    """The prompt's key in the ledger."""
    start: int
    stop: int
    """Choice i of the answer is sample `start + i`."""
    seed: int
    """The prompt's base: sample i is drawn with `seed + i`."""

    def __str__(self) -> str:
        return f"pb-{self.build}-{self.key.hex()}-{self.start}-{self.stop - self.start}-{self.seed:08x}"

    @classmethod
    def parse(cls, custom_id: str) -> Self | None:
        """None for an id that passband did not make."""
        if not (found := _FORM.fullmatch(custom_id)):
            return None
        build, key, start, count, seed = found.groups()
        return cls(build, bytes.fromhex(key), int(start), int(start) + int(count), int(seed, 16))
