"""What to make of the requests that batch jobs failed."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from passband.policies.batch import BatchEngine
from passband.policies.server.wire import shows_too_long
from passband.records.failures import ONE_CHOICE, StoredFailure, count_answered, stored_failures
from passband.records.ledger import Ledger
from passband.types import PolicyInput, Removal

_MORE_FAILURES = 4
"""A prompt is given up once it has failed this many times more than any request that was answered in the end. A
judgement: it is the number of rounds, so a prompt that always fails delays nothing."""
_NOT_TRIED = re.compile(r"^HTTP (40[13]|429)\b|batch_(expired|cancell?ed)|rate[ _-]?limit", re.IGNORECASE)
"""These say nothing about the prompt."""
_REJECTED = re.compile(r"HTTP 4(00|22)\b")


class Failures:
    """A failure is a missing observation, and is asked for again, unless the prompt itself is at fault."""

    def __init__(self, ledger: Ledger, keys: Sequence[bytes], engine: BatchEngine) -> None:
        ours = set(keys)
        stored = [failure for failure in stored_failures(ledger) if failure.key in ours]
        self.one_choice = any(failure.why == ONE_CHOICE for failure in stored)
        """Whether the jobs give only one rollout for a request."""
        stored = [failure for failure in stored if failure.why != ONE_CHOICE]
        heeded = engine.reword(
            dict.fromkeys(failure.why for failure in stored if _REJECTED.match(failure.why))
        )
        self._open: dict[bytes, list[StoredFailure]] = defaultdict(list)
        recovered: Counter[tuple[bytes, int]] = Counter()
        for failure in stored:
            if not failure.answered:
                self._open[failure.key].append(failure)
            elif failure.why not in heeded and not _NOT_TRIED.search(failure.why):
                recovered[failure.key, failure.start] += 1
        self._heeded, self._limit = heeded, _MORE_FAILURES + max(recovered.values(), default=0)
        self._answered = count_answered(ledger, keys) if stored else 0

    def reasons(self, key: bytes, sample: int) -> list[str]:
        """Why each request for this sample failed."""
        return [failure.why for failure in self._open.get(key, ()) if failure.start <= sample < failure.stop]

    def removal(self, key: bytes, sample: int, prompt: PolicyInput, max_tokens: int | None) -> Removal | None:
        """Where most prompts fail, or all are too long, the fault is the job's, and none is set aside."""
        own = [
            why for why in self.reasons(key, sample) if why not in self._heeded and not _NOT_TRIED.search(why)
        ]
        for why in own:
            if self._answered and shows_too_long(why, prompt, max_tokens, None):
                return Removal("too_long", why)
        if len(own) >= self._limit and self._answered >= len(self._open):
            return Removal(
                "policy_error", f"{len(own)} batch jobs failed it: {Counter(own).most_common(1)[0][0]}"
            )
        return None
