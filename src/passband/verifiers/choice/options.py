"""The options that a question lists, and the letters that name them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from string import ascii_uppercase

from passband.verifiers.math.notation.compare import equivalent

USUAL_LETTERS = frozenset("ABCDE")
"""The golds that are read as an option's letter even where no options can be seen."""

_DRESSING = re.compile(r"\\(?:text\w{0,2}|math\w\w|mbox|boxed|q?quad)\b|\\[ ,;()\[\]]|[{}$*`~]")
LETTER = re.compile(r"(?:option |choice )?[(\[]?([A-Z])[)\].]{0,2}", re.IGNORECASE)
_LINE_OPTION = re.compile(r"^[ \t]*(?:\(?([A-Z])\)|([A-Z])[.:] )", re.MULTILINE)
_INLINE_OPTION = re.compile(r"(?<![\w(|])\(?([A-Z])\)|(?<=\s)([A-Z])\. ")
_DRESSED_LABEL = re.compile(r"\\\w+\s*\{\s*(\([A-Z]\))[\\ ]*\}")
_WITH_VALUE = re.compile(
    r"\$?(?:\\\w+\s*\{\s*)?\(?([A-E])\)(?:\\?[ ,;:]|[}~$])*+(?!\.?$|[*^=]|.*\b[A-E]\))(.+)"
)
_SPACING = re.compile(r"\\q?quad|\\[ ,;]|[$~]")


def undressed(text: str) -> str:
    return " ".join(_DRESSING.sub(" ", text).split()).replace("( ", "(").replace(" )", ")").replace(" .", ".")


def letter_of(gold: str) -> str | None:
    r"""`B`, `(B)` and `\text{(B)}` are B. A small letter is a variable unless it has brackets."""
    if len(gold) > 30 or not (match := LETTER.fullmatch(text := undressed(gold))):
        return None
    return match[1].upper() if match[1].isupper() or ")" in text else None


def _longest_run(labels: Iterable[re.Match[str]]) -> list[re.Match[str]]:
    """A, B, C in order. Of equal runs the last is taken, since worked examples come first."""
    runs: list[list[re.Match[str]]] = []
    for label in labels:
        letter = label[label.lastindex or 0]
        if letter == "A":
            runs.append([label])
        elif runs and letter == ascii_uppercase[len(runs[-1]) % 26]:
            runs[-1].append(label)
    return max(reversed(runs), key=len, default=[])


@lru_cache(maxsize=256)
def _options(question: str) -> Mapping[str, str]:
    text = _DRESSED_LABEL.sub(r" \1 ", question)
    # Labels that start lines are surer than those within one, which may be P(A) or "both (A) and (B)".
    if len(run := _longest_run(_LINE_OPTION.finditer(text))) < 2:
        run = _longest_run(_INLINE_OPTION.finditer(text := _SPACING.sub(" ", text)))
    ends = [label.start() for label in run[1:]] + [len(text)]
    found = (
        text[label.end() : end].strip().partition("\n\n")[0] for label, end in zip(run, ends, strict=False)
    )
    return (
        dict(zip(ascii_uppercase, (each.strip(" ,;") for each in found), strict=False))
        if len(run) > 1
        else {}
    )


def options_in(question: str) -> Mapping[str, str]:
    """Each option's text by its letter; empty if the question lists none."""
    return _options(question[-8000:]) if "B" in question else {}


def value_chosen(answer: str, question: str) -> str | None:
    """For a gold that is a value: the value that `(B) 12` gives, or that `B` has in the question."""
    if len(answer) > 200 or not any(letter in answer for letter in USUAL_LETTERS):
        return None
    options = options_in(question)
    if letter := letter_of(answer):
        return options.get(letter)
    letter, value = letter_and_value(answer)
    return value if letter and (letter not in options or equivalent(value, options[letter])) else None


def letter_and_value(text: str) -> tuple[str | None, str]:
    r"""`\textbf{(B)}\ 12` is B and 12. Text with no label is all value."""
    label = _WITH_VALUE.match(text)
    return (label[1], label[2]) if label else (None, text)


def letters_in(text: str, question: str) -> set[str]:
    """The options that `AC` or `A, C` names, where more than one may be right."""
    letters = re.sub(r"[ ,，、()]|and", "", undressed(text[:100]))
    return set(letters) if len(letters) > 1 and set(letters) <= options_in(question).keys() else set()
