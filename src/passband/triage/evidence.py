"""A prompt's stored rollouts, grouped by their final answers, or else by the verifier's reasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from passband.records.ledger import StoredSample
from passband.types import Outcome
from passband.verifiers import same_answer

# Each answer is compared with this many commoner ones, which bounds the work where every answer differs.
_ANSWERS_COMPARED = 4
_same = lru_cache(2**14)(same_answer)


@dataclass(slots=True)
class AnswerGroup:
    """Rollouts with one outcome, one reward and, however it is written, one answer. Without an answer, one reason."""

    outcome: Outcome
    answer: str | None
    samples: list[int]
    tokens: int
    """Their total."""
    partial: float = 0.0
    """The partial credit of each."""
    reason: str = ""
    """Why the verifier rejected the first of them."""
    accepted: str | None = None
    """Why another reading takes these rejected rollouts for right, if one does."""

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def reward(self) -> float:
        return 1.0 if self.outcome == "solved" else self.partial

    @property
    def counts_as(self) -> Outcome:
        """For triage, most of the credit is as good as solved: the verifier has accepted the answer."""
        return "solved" if self.reward > 0.5 else self.outcome


def grouped(samples: Sequence[StoredSample], *, answers: bool, reasons: bool = True) -> list[AnswerGroup]:
    """Largest first. Programs have no `answers` to compare, and a model as judge words no two `reasons` alike."""
    spellings: dict[tuple[Outcome, str | None, float, str], AnswerGroup] = {}
    for sample, tokens, outcome, answer, reward, reason in samples:
        if outcome is not None:
            answer = answer if answers and outcome in ("solved", "wrong") else None
            reason = reason if reasons and outcome != "solved" else ""
            group = spellings.setdefault(
                (outcome, answer, reward, "" if answer else reason),
                AnswerGroup(outcome, answer, [], 0, reward % 1, reason),
            )
            group.samples.append(sample)
            group.tokens += tokens
    groups: dict[tuple[Outcome, float], list[AnswerGroup]] = {}
    for group in sorted(spellings.values(), key=len, reverse=True):
        peers = groups.setdefault((group.outcome, group.partial), [])
        home = next((peer for peer in peers[:_ANSWERS_COMPARED] if _alike(peer, group)), None)
        if home is None:
            peers.append(group)
        else:
            home.samples += group.samples
            home.tokens += group.tokens
    found = [group for peers in groups.values() for group in peers]
    return sorted(found, key=lambda group: (len(group), group.partial), reverse=True)


def count(groups: Sequence[AnswerGroup], outcome: Outcome) -> int:
    return sum(len(group) for group in groups if group.counts_as == outcome)


def _alike(first: AnswerGroup, second: AnswerGroup) -> bool:
    return first.outcome == "solved" or bool(
        first.answer and second.answer and _same(first.answer, second.answer)
    )
