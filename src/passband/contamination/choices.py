"""Multiple choice. A letter says nothing across prompts, and nor does the order of the options."""

import re
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from passband.contamination.text import normalized_form, word_set

_LABEL = re.compile(r"(?<!\S)\(?([A-Ja-j])[).][ \t]")
_SECOND = re.compile(r"[).](?<=[Bb].)(?<![^\s(]..)[ \t]")
_NUMBERING = re.compile(r"(?<!\S)(?:(?:Statement|Scenario) ?\d ?[|:]|(?:I{1,3}|IV)[.)](?=\s))")
_LETTER = re.compile(r"\W*([a-j])\W*")
_BY_PLACE = re.compile(r"\b[A-E]\)? (?:and|or|nor|&) \(?[A-E]\b")
_STOCK = word_set(
    "true false yes no not wrong right correct incorrect all none both neither either each any only of the these "
    "them above other options answers are is and or nor but i ii iii iv v a b c d e"
)


class Choices(NamedTuple):
    stem: str
    """The text without its options."""
    options: dict[str, str]
    """The last list's options as typed, by lower-case letter."""
    place: slice
    """Where that list stands in the text."""

    def chosen(self, gold: str) -> str | None:
        """The option that a gold's letter names, as typed."""
        letter = _LETTER.fullmatch(gold.lower())
        return self.options.get(letter[1]) if letter else None


def choices_of(text: str) -> Choices | None:
    """The options of a text that lists some, lettered from A. Each ends at the next one, or with its line."""
    if not _SECOND.search(text):
        return None
    lists = [labels for labels in _lettered(text) if _are_options(labels, text)]
    if not lists:
        return None
    stem, options, done = [], [], 0
    for labels in lists:
        stem.append(text[done : labels[0].start()])
        done = text.find("\n", labels[-1].end()) + 1 or len(text)
        ends = [*(label.start() for label in labels[1:]), done]
        options = [text[label.end() : end].strip() for label, end in zip(labels, ends, strict=True)]
    lettered = dict(zip(ascii_lowercase, options, strict=False))
    return Choices("".join([*stem, text[done:]]), lettered, slice(lists[-1][0].start(), done))


def with_sorted_options(text: str, gold: str) -> tuple[str, str]:
    """The text and gold that every order of a question's options has in common."""
    choices = choices_of(text)
    if not choices or any(map(_BY_PLACE.search, choices.options.values())):
        return text, gold
    options = sorted(choices.options.values(), key=normalized_form)
    lines = "".join(f"\n{letter}) {option}" for letter, option in zip(ascii_uppercase, options, strict=False))
    chosen = choices.chosen(gold)
    text = f"{text[: choices.place.start]}{lines}\n{text[choices.place.stop :]}"
    return text, gold if chosen is None else ascii_uppercase[options.index(chosen)]


def without_numbering(stem: str) -> str:
    """Less the labels of a list of statements, whose numbers would pass for shared facts."""
    return _NUMBERING.sub("\n", stem)


def _lettered(text: str) -> list[list[re.Match[str]]]:
    lists: list[list[re.Match[str]]] = []
    for label in _LABEL.finditer(text):
        if lists and ord(label[1]) == ord(lists[-1][-1][1]) + 1:
            lists[-1].append(label)
        elif label[1] in "Aa":
            lists.append([label])
    return lists


def _are_options(labels: list[re.Match[str]], text: str) -> bool:
    # Small letters may be the parts of a problem, and capitals within a line points that end sentences.
    if all(label[1].isupper() and text[label.start() - 1] == "\n" for label in labels):
        return len(labels) >= 2
    return len(labels) >= 4 and all(")" in label[0] for label in labels)


def is_stock(option: str) -> bool:
    """Whether any question could have this option, as with "All of the above" or "True, False"."""
    return _STOCK.issuperset(option.split())
