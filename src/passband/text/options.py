r"""The lettered options in a text: `A)`, `(A)`, `A.`, `A:`, `a)`, `a.` and `\textbf{(A)}`."""

import re
from collections.abc import Iterable
from string import ascii_uppercase
from typing import NamedTuple

_IN_LATEX = r"\\\w+\s*\{\s*\(([A-Z])\)[\\ ]*\}"
LABEL = re.compile(
    rf"{_IN_LATEX}|(?:(?<![\w(|])|(?<=quad))\(?([A-Z])\)|^[ \t]*([A-Z]): "
    r"|(?:(?<![^\s,;$~])|(?<=quad))\(?([A-Za-z]) ?[).](?=[\s$~]|\\[ ,;q])",
    re.MULTILINE,
)
"""A label in running text, where P(A) and "plan B:" are none."""
KNOWN_LABEL = re.compile(rf"(?:{_IN_LATEX}(?:\\ |~)?|\(?\b([A-Za-z]) ?[).:])\s*")
"""A label where an option is known to follow."""
_SECOND_LABEL = re.compile(r"[).:](?<=[Bb ].)(?:(?<=\bB.)|(?<=\b[Bb] .)\s|(?<=b.)(?<![^\s(,;]..)\s)")
_SPACING = re.compile(r"\\q?quad|\\[ ,;]|[$~]")
_LETTER = re.compile(r"\W*([A-Z])\W*")


class LetteredOptions(NamedTuple):
    stem: str
    """The text without any list of options."""
    options: dict[str, str]
    """The question's own options, by capital letter."""
    place: slice
    """Where they stand in the text."""

    def chosen(self, gold: str) -> str | None:
        """The option that a gold's letter names."""
        letter = _LETTER.fullmatch(gold.upper())
        return self.options.get(letter[1]) if letter else None


def letter_in(label: re.Match[str]) -> str:
    return label[label.lastindex or 0]


def lettered_options(text: str, *, expected: bool = False) -> LetteredOptions | None:
    """The options of the last list in a text, since worked examples come first. The last ends with its line.

    `expected` says that the answer is a letter, so the text should have a list. Then any two capitals make one,
    the longest list is taken, and each option runs to a blank line at most.
    """
    if not _SECOND_LABEL.search(text):
        return None
    labels = list(LABEL.finditer(text))
    capitals = [label for label in labels if letter_in(label).isupper()]
    # Labels that start lines are surer than those within one, which may be "both (A) and (B)".
    leading = [label for label in capitals if _starts_line(label)]
    for kind in (leading, capitals, [label for label in labels if letter_in(label).islower()]):
        if lists := [run for run in _runs(kind) if _is_list(run, kind is leading, expected)]:
            break
    else:
        return None
    stem, done = [], 0
    for run in [max(reversed(lists), key=len)] if expected else lists:
        stem.append(text[done : run[0].start()])
        done = len(text) if expected else text.find("\n", run[-1].end() + 1) + 1 or len(text)
    texts = split_at(run, done, in_formula=expected and kind is not leading)
    if expected:
        texts = [option.partition("\n\n")[0] for option in texts]
    options = {letter: option.strip(" ,;") for letter, option in zip(ascii_uppercase, texts, strict=False)}
    return LetteredOptions("".join([*stem, text[done:]]), options, slice(run[0].start(), done))


def split_at(labels: list[re.Match[str]], end: int, *, in_formula: bool = False) -> list[str]:
    """The text after each label. Options that share a formula lose its dollar signs and spacing."""
    ends = [*(label.start() for label in labels[1:]), end]
    texts = [label.string[label.end() : stop] for label, stop in zip(labels, ends, strict=True)]
    if in_formula or labels[0][0].startswith("\\"):
        texts = [_SPACING.sub(" ", text) for text in texts]
    return [text.strip() for text in texts]


def _starts_line(label: re.Match[str]) -> bool:
    before = label.string[max(0, label.start() - 40) : label.start()].rstrip(" \t")
    return not before or before.endswith("\n")


def _runs(labels: Iterable[re.Match[str]]) -> list[list[re.Match[str]]]:
    """Labels in alphabetical order from A."""
    runs: list[list[re.Match[str]]] = []
    for label in labels:
        place = ascii_uppercase.index(letter_in(label).upper())
        if place == 0:
            runs.append([label])
        elif runs and place == len(runs[-1]):
            runs[-1].append(label)
    return runs


def _is_list(run: list[re.Match[str]], start_lines: bool, expected: bool) -> bool:
    if expected and letter_in(run[0]).isupper():
        return len(run) >= 2
    if start_lines:
        return len(run) >= (3 if ":" in run[0][0] else 2)  # "A:" and "B:" may be speakers
    # Small letters may be the parts of a problem, and capitals within a line points that end sentences.
    return len(run) >= 4 and all(map(_is_bracketed, run))


def _is_bracketed(label: re.Match[str]) -> bool:
    """`(A)`, or `A)` after a space. The end of `draw(P--A)` is neither."""
    return "(" in label[0] or (
        ")" in label[0] and not label.string[label.start() - 1 : label.start()].strip()
    )
