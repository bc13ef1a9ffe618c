"""Files that were imported in this folder under another token limit.

The user's word was about that limit. Under a new one a file is read again, if it tells what each rollout would be.
"""

import hashlib
import math
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from passband._support.files import sha256_of
from passband._support.logging import log
from passband.measurement.connection import Connection
from passband.measurement.limits import limits_by_key
from passband.measurement.prompts import KeyedPrompts
from passband.records.imports import OWN_RESULTS, imported_files
from passband.records.keys import task_key
from passband.records.ledger import Ledger
from passband.types import Rollout


class UnfitForLimit(Exception):
    """Says why a file cannot serve under this build's limit."""


def pool_digest(keys: Iterable[bytes], ids: Iterable[str]) -> str:
    return hashlib.sha256(b"".join(keys) + "\0".join(ids).encode()).hexdigest()


class OtherLimits:
    def __init__(self, policy: Connection, ledger: Ledger) -> None:
        files = imported_files(ledger)
        self._policy, self._limits = policy, limits_by_key(policy, ledger) if files else {}
        self.files = [file for file in files if file.policy_key in self._limits]
        """This policy's imports under every limit, oldest first."""

    def first_limit(self, digest: str) -> float | None:
        """The limit that a file's rollouts were said to have been made under, if that is not this build's."""
        first = next((file for file in self.files if file.sha256.value == digest), None)
        limit = self._limits[first.policy_key] if first else None
        return None if limit == (self._policy.settings.max_tokens or math.inf) else limit

    def to_read_again(self, keyed: KeyedPrompts, named: Iterable[Path]) -> Iterator[Path]:
        """The files that this limit lacks, if neither they nor the prompts have changed."""
        policy = self._policy

        @cache
        def pool_under(key: str) -> str:
            keys = (
                task_key(key, prompt, policy.environment) if prompt.max_tokens is None else keyed.key(at)
                for at, prompt in enumerate(keyed.prompts)
            )
            return pool_digest(keys, keyed.ids)

        here = [file for file in self.files if file.policy_key == policy.key]
        have = {name for file in here for name in (file.location, file.sha256.value)} | set(map(str, named))
        latest = {file.location: file for file in self.files}
        for location, file in latest.items():
            # A build's own results are rollouts like those of a server, and are reused from the ledger.
            if OWN_RESULTS in file.layout or have & {location, file.sha256.value}:
                continue
            path = Path(location)
            unchanged = path.is_file() and sha256_of(path) == file.sha256.value
            if unchanged and pool_under(file.policy_key) == file.pool_sha256:
                yield path
            else:
                log.warning(
                    "%s was imported under another token limit, and it or the prompts have changed since. To use "
                    "it under this limit, name it with --rollouts-from.",
                    path,
                )


def require_fit(rollouts: Iterable[Rollout], bare: int, then: float, now: int | None) -> None:
    """`tokens` is 0 where the file gives no length."""
    if bare:
        raise UnfitForLimit("counts do not tell how long their rollouts were")
    limit = now or math.inf
    if limit > then and any(rollout.truncated and rollout.tokens < limit for rollout in rollouts):
        raise UnfitForLimit("that limit cut some of its rollouts off, and the others alone would be biased")
