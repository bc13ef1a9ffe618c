"""Which of a code task's tests its attempts fail. A broken test stops every good program at the same place."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from passband._support.wording import shortened
from passband.triage.evidence import AnswerGroup

# The code verifier's reasons. The reason is all that the ledger keeps of a failure.
_AT_LINE = re.compile(r"a test fails at line (\d+):")
_ON_CASE = re.compile(r"the (?:output differs|checker rejects the output) on case (\d+)$")
_CHECK = re.compile(r"\s*(?:assert\b|\w+\.assert\w+\()")
_LONGEST_QUOTE = 300
_cases_in = lru_cache(1)(json.loads)
"""A gold may run to many megabytes, and each group of attempts asks about the same one."""


class FailedTest(NamedTuple):
    place: str
    """Such as "line 2" or "case 7"."""
    quote: str
    is_first: bool


def failed_test(reason: str, gold: str) -> FailedTest | None:
    """The test that a verdict's reason points to, if it points to one."""
    if (found := _AT_LINE.match(reason)) and 0 < (line := int(found[1])) <= len(lines := gold.split("\n")):
        is_first = not any(map(_CHECK.match, lines[: line - 1]))
        return FailedTest(f"line {line}", shortened(lines[line - 1].strip(), _LONGEST_QUOTE), is_first)
    if found := _ON_CASE.match(reason):
        cases, number = _cases_in(gold), int(found[1])
        given, expected = (
            shortened(json.dumps(cases[side][number - 1], ensure_ascii=False), _LONGEST_QUOTE)
            for side in ("inputs", "outputs")
        )
        return FailedTest(f"case {number}", f"{given} → {expected}", number == 1)
    return None


def commonest_later_failure(groups: Sequence[AnswerGroup], gold: str) -> tuple[FailedTest, int] | None:
    """The test that most attempts fail after passing the first, and how many do. Any bad program fails the first."""
    counts: Counter[FailedTest] = Counter()
    for group in groups:
        if (test := failed_test(group.reason, gold)) and not test.is_first:
            counts[test] += len(group)
    return counts.most_common(1)[0] if counts else None
