"""The options that a question lists, and the letters that name them."""

import re
from collections.abc import Mapping
from functools import lru_cache

from passband.text.options import lettered_options
from passband.verifiers.math.notation.compare import equivalent

USUAL_LETTERS = frozenset("ABCDE")
"""The golds that are read as an option's letter even where no options can be seen."""

_DRESSING = re.compile(r"\\(?:text\w{0,2}|math\w\w|mbox|boxed|q?quad)\b|\\[ ,;()\[\]]|[{}$*`~]")
LETTER = re.compile(r"(?:option |choice )?[(\[]?([A-Z])[)\].]{0,2}", re.IGNORECASE)
_WITH_VALUE = re.compile(
    r"\$?(?:\\\w+\s*\{\s*)?\(?([A-E])\)(?:\\?[ ,;:]|[}~$])*+(?!\.?$|[*^=]|.*\b[A-E]\))(.+)"
)


def undressed(text: str) -> str:
    return " ".join(_DRESSING.sub(" ", text).split()).replace("( ", "(").replace(" )", ")").replace(" .", ".")


def letter_of(gold: str) -> str | None:
    r"""`B`, `(B)` and `\text{(B)}` are B. A small letter is a variable unless it has brackets."""
    if len(gold) > 30 or not (match := LETTER.fullmatch(text := undressed(gold))):
        return None
    return match[1].upper() if match[1].isupper() or ")" in text else None


@lru_cache(maxsize=256)
def _options(question: str) -> Mapping[str, str]:
    found = lettered_options(question, expected=True)
    return found.options if found else {}


def options_in(question: str) -> Mapping[str, str]:
    """Each option's text by its letter; empty if the question lists none.

    Small letters, as in `a) ...`, are options only if there are four or more.
    """
    return _options(question[-8000:]) if "B" in question or ")" in question else {}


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
    letters = re.sub(r"[ ,.，、()]|and", "", undressed(text[:100]))
    return set(letters) if len(letters) > 1 and set(letters) <= options_in(question).keys() else set()
