"""What a verifier is."""

import re
from collections.abc import Awaitable
from typing import Protocol, TypeAlias, runtime_checkable

from passband.errors import PassbandError
from passband.types import Prompt, Verdict

Result: TypeAlias = Verdict | bool | float
"""A verdict, whether the response is solved, or a reward from 0 to 1."""


@runtime_checkable
class Verifier(Protocol):
    """Decides whether a response solves a prompt. It may be called from several threads at once.

        class Palindrome:
            def check(self, response: str, prompt: Prompt) -> bool:
                return response == response[::-1]

    `check` may be `async`.
    An optional `objection(prompt) -> str | None` says why a row cannot be checked, which sets the row aside.
    """

    def check(self, response: str, prompt: Prompt) -> Result | Awaitable[Result]: ...


UNFINISHED = Verdict("no_answer", None, "the reasoning block is unfinished")
_ROUNDING = 1e-6
"""Weights that should add up to 1 may miss it by this much in 32 bits."""
_TESTS = re.compile(
    r"^[ \t]*assert\b|^check\(\w+\)|\w\.assert\w+\(|\bpytest\.raises\(|^(?:async )?def test\w*\("
    r"|^[ \t]*\{\s*\"(?:inputs|outputs|fn_name|checker|wrapped|interactive)\"",
    re.MULTILINE,
)
_TEST_WORDS = ("assert", "check(", '"inputs"', "test")


def scored(score: float, solved_at: float | None, reason: str = "") -> Verdict:
    """From `solved_at` a score is solved, and below it earns nothing. Without it, it is the reward, and -1 is 0.

    A score on another scale is passed on, perhaps from a worker, for `in_range` to refuse.
    """
    if solved_at is not None:
        reached = score >= solved_at
        said = f"the score {score:g} {'reaches' if reached else 'is below'} {solved_at:g}"
        return Verdict("solved" if reached else "wrong", None, reason or said, float(score))
    end = next((end for end in (1, 0, -1) if abs(score - end) <= _ROUNDING), None)
    partial = float(score) if end is None else 0.0
    return Verdict(
        "solved" if end == 1 else "wrong", None, reason or f"the reward is {score:g}", float(score), partial
    )


def in_range(verdict: Verdict, source: str) -> Verdict:
    """Stops a run, since setting the prompt aside would drop just those that earn such a reward."""
    if not 0 <= verdict.partial < 1:
        raise PassbandError(
            f"{source} gave a reward of {verdict.partial:g}, but a reward must be from 0 to 1, or -1. Scale it to "
            "that range, or give the least reward of a solved rollout with --solved-at."
        )
    return verdict


def looks_like_tests(gold: str) -> bool:
    return any(word in gold for word in _TEST_WORDS) and bool(_TESTS.search(gold))
