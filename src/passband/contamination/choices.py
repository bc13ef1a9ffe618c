"""Multiple choice. A letter says nothing across prompts, and nor does the order of the options."""

import re
from string import ascii_uppercase

from passband.contamination.normalization import normalized_form, word_set
from passband.text.options import lettered_options

_NUMBERING = re.compile(r"(?<!\S)(?:(?:Statement|Scenario) ?\d ?[|:]|(?:I{1,3}|IV)[.)](?=\s))")
_BY_PLACE = re.compile(r"\b[A-E]\)? (?:and|or|nor|&) \(?[A-E]\b")
_STOCK = word_set(
    "true false yes no not wrong right correct incorrect all none both neither either each any only of the these "
    "them above other options answers are is and or nor but i ii iii iv v a b c d e"
)


def with_sorted_options(text: str, gold: str) -> tuple[str, str]:
    """The text and gold that every order of a question's options has in common."""
    choices = lettered_options(text)
    if not choices or any(map(_BY_PLACE.search, choices.options.values())):
        return text, gold
    options = sorted(choices.options.values(), key=lambda option: (normalized_form(option), option))
    lines = "".join(f"\n{letter}) {option}" for letter, option in zip(ascii_uppercase, options, strict=False))
    chosen = choices.chosen(gold)
    text = f"{text[: choices.place.start]}{lines}\n{text[choices.place.stop :]}"
    return text, gold if chosen is None else ascii_uppercase[options.index(chosen)]


def without_numbering(stem: str) -> str:
    """Less the labels of a list of statements, whose numbers would pass for shared facts."""
    return _NUMBERING.sub("\n", stem)


def is_stock(option: str) -> bool:
    """Whether any question could have this option, as with "All of the above" or "True, False"."""
    return _STOCK.issuperset(option.split())
