"""Stopping a training run in which no completion can be rewarded, while one odd row or reply stops nothing."""

from passband.errors import VerifierUnavailable
from passband.types import Verdict
from passband.verifiers.base import UNFINISHED

MOST_IN_A_ROW = 512
"""A judgement: several of the largest groups, and less than a usual step."""


class StallWatch:
    """Counts for one process. Threads may lose a count, which only delays the stop."""

    def __init__(self) -> None:
        self.failures = 0
        self.unfinished = 0
        self.has_seen_answer = False

    def failed(self, failure: Exception) -> None:
        self.failures += 1
        if self.failures >= MOST_IN_A_ROW:
            raise VerifierUnavailable(f"{self.failures} completions in a row got no verdict. {failure}")

    def judged(self, verdict: Verdict) -> None:
        self.failures = 0
        if verdict != UNFINISHED:
            self.has_seen_answer = True
        elif not self.has_seen_answer:
            self.unfinished += 1
            if self.unfinished >= MOST_IN_A_ROW:
                raise VerifierUnavailable(
                    f"None of the first {self.unfinished} completions closes its reasoning, so none is rewarded. If "
                    "the model closes it with a special token, which the trainer drops, give the reward function "
                    "thinking=False. Otherwise raise the token limit."
                )
