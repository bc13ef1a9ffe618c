"""What a verifier is."""

import re
from collections.abc import Awaitable
from typing import Protocol, TypeAlias, runtime_checkable

from passband.types import Prompt, Verdict

Result: TypeAlias = Verdict | bool | float
"""A verdict, whether the response is solved, or a score that `solved_at` turns into a verdict."""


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
_TESTS = re.compile(
    r"^[ \t]*assert\b|^check\(\w+\)|\w\.assert\w+\(|\bpytest\.raises\(|^(?:async )?def test\w*\("
    r"|^[ \t]*\{\s*\"(?:inputs|outputs|fn_name|checker|wrapped|interactive)\"",
    re.MULTILINE,
)
_TEST_WORDS = ("assert", "check(", '"inputs"', "test")


def looks_like_tests(gold: str) -> bool:
    return any(word in gold for word in _TEST_WORDS) and bool(_TESTS.search(gold))
