"""The verifier of a gold that no other understands. It judges nothing, and says what would."""

import re

from passband.errors import VerifierFailed
from passband.recipe.verifying import Verifying
from passband.types import Prompt, Verdict
from passband.verifiers.golds import alternatives
from passband.verifiers.legible import is_maths_or_words

_OWN = "Check it with a function of your own: --verifier FILE.py:NAME"
_AS_POOL = "Read the file as a pool, and train on the export"
_QUOTED = r"""\\?["']"""
_FIELD = rf"{_QUOTED}[^\n\"']{{1,80}}{_QUOTED}\s*:"

_KINDS = [
    (re.compile(pattern, re.DOTALL), kind, remedy)
    for pattern, kind, remedy in (
        (
            rf"(?:\[\s*[\"']?)*\{{\s*{_QUOTED}(?:inputs?|outputs?|test\w*|functional|assert_case){_QUOTED}\s*:",
            "a program's tests in a spelling that the verifier `code` does not take",
            f'{_AS_POOL}, or write them as {{"inputs": [...], "outputs": [...]}}',
        ),
        (
            rf"(?:\[\s*[\"']?)*\{{\s*{_FIELD}|\[\s*(?:\{{\s*\}}|null|None)[\s,\]]|\"\w+\": ",
            "an object with fields, not an answer",
            f"If one field is the answer, name it: --gold-column COLUMN.FIELD. {_OWN}",
        ),
        (
            r"(?:\[[\"'])?(?=\S*[a-z])(?=\S*[A-Z])(?=\S*\d)(?:eJ|H4sI|gA[JNSW])[A-Za-z0-9+/]{30,}=*(?:[\"']\])?\s*\Z",
            "packed data in base64",
            f"If it holds a program's tests: {_AS_POOL.lower()}. {_OWN}",
        ),
        (
            r"\[?[a-zA-Z][\w.]{2,}\([a-z_]\w+ ?= ?.*\)\]?\s*\Z|<tool_call>",
            "a call to a tool, not an answer",
            _OWN,
        ),
        (
            r"(?:.*\n)?(?:```\w|def \w+\(|class \w+(?:\([\w., ]*\))?:\s*\n|from [\w.]+ import |import [\w.]+;?\n"
            r"|#include ?<|diff --git |(?:public|private) (?:static|class) |function \w+\("
            r"|(?:const|let|var) \w+ = [^\n]*(?:=>|;\s*$)|(?:theorem|lemma) \w+ [^\n]*:=)"
            r"|SELECT\b.*\bFROM\b|select [\w*(), .]+ from \w+ (?:where|join|order by|group by)\b",
            "a program, not its tests",
            f"If a column holds tests, name it with --gold-column, for the verifier `code`. {_OWN}",
        ),
    )
]
"""What a gold may be besides an answer: a pattern for its start, its name, and what would check it."""
_CHARACTERS_READ = 2000
_SENTENCE = re.compile(r"(?:\b[^\W\d]++,? ){6}|\\boxed|####")
"""Prose and worked solutions may hold any sign."""


def foreign_kind(gold: str) -> str | None:
    """What this gold looks like and what would check it, if it is not an answer."""
    start = gold[:_CHARACTERS_READ].lstrip()
    for pattern, kind, remedy in _KINDS:
        # A worked solution may quote a program, and still mark its answer.
        if pattern.match(start) and not (kind.startswith("a program,") and re.search(r"\\boxed|####", gold)):
            return f"the gold looks like {kind}. {remedy}"
    if _SENTENCE.search(start) or any(is_maths_or_words(each.strip()) for each in alternatives(start)):
        return None
    return (
        "the gold looks like neither mathematics nor words. To match it character for character, use "
        f"--verifier exact. {_OWN}"
    )


class NoVerifier:
    def __init__(self, settings: Verifying) -> None:
        pass

    def objection(self, prompt: Prompt) -> str:
        if checker := prompt.columns.get("verifier"):
            return f"its source checks this row with `{checker}`, which passband does not have. {_OWN}"
        return foreign_kind(prompt.gold) or f"the row asks for no verifier. {_OWN}"

    def check(self, response: str, prompt: Prompt) -> Verdict:
        raise VerifierFailed(f"No verifier understands this row: {self.objection(prompt)}.")
