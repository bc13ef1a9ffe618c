"""A prompt's stored rollouts, grouped by their final answers."""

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
    """Rollouts with one outcome and, however it is written, one answer."""

    outcome: Outcome
    answer: str | None
    samples: list[int]
    tokens: int
    """Their total."""
    accepted: str | None = None
    """Why another reading takes these rejected rollouts for right, if one does."""

    def __len__(self) -> int:
        return len(self.samples)


def grouped(samples: Sequence[StoredSample], *, answers: bool) -> list[AnswerGroup]:
    """Largest first. Without `answers`, as for programs, only outcomes are told apart."""
    spellings: dict[tuple[Outcome, str | None], AnswerGroup] = {}
    for sample, tokens, outcome, answer, _ in samples:
        if outcome is not None:
            key = outcome, answer if answers and outcome in ("solved", "wrong") else None
            group = spellings.setdefault(key, AnswerGroup(*key, [], 0))
            group.samples.append(sample)
            group.tokens += tokens
    groups: dict[Outcome, list[AnswerGroup]] = {}
    for group in sorted(spellings.values(), key=len, reverse=True):
        peers = groups.setdefault(group.outcome, [])
        home = next((peer for peer in peers[:_ANSWERS_COMPARED] if _alike(peer, group)), None)
        if home is None:
            peers.append(group)
        else:
            home.samples += group.samples
            home.tokens += group.tokens
    return sorted((group for peers in groups.values() for group in peers), key=len, reverse=True)


def count(groups: Sequence[AnswerGroup], outcome: Outcome) -> int:
    return sum(len(group) for group in groups if group.outcome == outcome)


def _alike(first: AnswerGroup, second: AnswerGroup) -> bool:
    return first.outcome == "solved" or bool(
        first.answer and second.answer and _same(first.answer, second.answer)
    )
