"""Multiple choice: options become lines of the prompt, and the gold becomes a letter."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from string import ascii_uppercase as LETTERS
from typing import Any

from passband.pools import names
from passband.pools.columns import Column, RowSample
from passband.pools.golds import bare
from passband.pools.values import BadRow, Row, listed, spelling
from passband.recipe import Source
from passband.text.options import KNOWN_LABEL, LABEL, letter_in, lettered_options, split_at

Options = list[tuple[str, str]]
"""Each option's own label, or an empty one, and its text."""

_SPREAD = ("{}", "option{}", "choice{}", "answer{}", "op{}")


@dataclass(frozen=True, slots=True)
class OptionColumns:
    label: str
    keys: tuple[str, ...]
    options: Callable[[Row], Options]
    base: int | None = None
    """The number of the first option, if golds are numbers of options."""
    by_text: bool = False
    """Whether golds are the texts of options."""

    def pose(self, row: Row, question: str, gold: str) -> tuple[str, str] | None:
        """The question with its options, and the gold's letter. None if this row has no options."""
        options = self.options(row)
        if len(options) < 2:
            return None
        if len(options) > len(LETTERS):
            raise BadRow(f"it has {len(options)} options, and there are letters for {len(LETTERS)}.")
        lines = [f"{letter}) {text}" for letter, (_, text) in zip(LETTERS, options, strict=False)]
        cell = spelling(row.get(self.keys[0])) if len(self.keys) == 1 else ""
        if cell.startswith(("[", "{")) and cell in question:  # a template put the bare list there
            question = question.replace(cell, "\n".join(lines))
        elif question and not _already_lists(question, options):
            question = "\n".join([question.rstrip(), *lines])
        return question, self._letter(gold, options)

    def _letter(self, gold: str, options: Options) -> str:
        if self.base is not None and (number := _whole(gold)) is not None:
            if number < 0:  # how a hidden test set says that it has no answer
                return ""
            if not 0 <= number - self.base < len(options):
                raise BadRow(
                    f"the gold {gold} is not one of {len(options)} options counted from {self.base}. "
                    f"Correct it, or add ::index_base={1 - self.base} to the source."
                )
            return LETTERS[number - self.base]
        labels = [(label or letter).upper() for letter, (label, _) in zip(LETTERS, options, strict=False)]
        texts = [text for _, text in options]
        short = gold.strip("(). ").upper()
        if gold in texts and (self.by_text or short not in labels):
            return LETTERS[texts.index(gold)]
        if short in labels:
            return LETTERS[labels.index(short)]
        if (several := _several(gold)) and set(several) <= set(labels):
            return ", ".join(sorted({LETTERS[labels.index(label)] for label in several}))
        if (found := KNOWN_LABEL.match(gold)) and gold[found.end() :] in texts:
            return LETTERS[texts.index(gold[found.end() :])]
        return gold


def find_choices(sample: RowSample, source: Source, gold: Column | None) -> OptionColumns | None:
    choices = _listed_in(sample, source) or _spread_over(sample) or _right_and_wrong(sample, gold)
    if not choices or not gold:
        return choices
    answered = [row for row in sample.rows if bare(gold.get(row))]
    if not source.choices and not _fits(choices, answered, gold):
        return None
    cases = [(gold.get(row), options) for row in answered if (options := choices.options(row))]
    in_texts = sum(bare(value) in [text for _, text in options] for value, options in cases)
    in_labels = all(bare(value) in [label for label, _ in options] for value, options in cases)
    numbers = [(n, len(options)) for value, options in cases if (n := _whole(bare(value))) is not None]
    counting = len(numbers) == len(cases) and all(n <= size for n, size in numbers) and not in_labels
    by_text = in_texts == len(cases)
    if source.index_base is not None:
        return replace(choices, base=source.index_base)
    # Where a gold could be an option's number or its text, an integer beside strings is the number.
    cells = (listed(row.get(key)) for row in answered[:1] for key in choices.keys[:1])
    worded = all(
        isinstance(cell[0] if isinstance(cell, list) and cell else cell, str | dict) for cell in cells
    )
    if counting and (not by_text or (worded and all(type(value) is int for value, _ in cases))):
        from_one = all(n != 0 for n, _ in numbers) and any(n == size for n, size in numbers)
        return replace(choices, base=int(from_one))
    return replace(choices, by_text=by_text)


def _fits(choices: OptionColumns, rows: list[Row], gold: Column) -> bool:
    """Whether most golds could name an option. A column called `options` may hold something else."""
    fitting = []
    for row in rows:
        answer = bare(gold.get(row))
        is_letter = re.match(r"\(?[A-Za-z](?:[).:]|$)", answer) is not None or bool(_several(answer))
        try:
            texts = [text for _, text in choices.options(row)]
        except BadRow:
            fitting.append(is_letter)
            continue
        number = _whole(answer)
        if texts:
            fitting.append(is_letter or answer in texts or (number is not None and number <= len(texts)))
    return 2 * sum(fitting) >= len(fitting)


def _several(gold: str) -> list[str]:
    """The letters of `["A", "C"]`, `A C` or `AC`: options that are right together."""
    letters = re.sub(r"""[\s,;，、'"()\[\]]""", "", gold[:200])
    is_list = len(letters) > 1 and letters.isascii() and letters.isalpha() and letters.isupper()
    # Letters that run together must be in order, as those of a word seldom are.
    in_order = letters != gold or list(letters) == sorted(letters)
    return list(letters) if is_list and in_order and len(set(letters)) == len(letters) else []


def _whole(text: str) -> int | None:
    return int(float(text)) if re.fullmatch(r"-?[0-9]{1,2}(\.0)?", text) else None


def _already_lists(question: str, options: Options) -> bool:
    if (own := lettered_options(question)) and list(own.options.values()) == [text for _, text in options]:
        return True
    at = 0
    for letter, (_, text) in zip(LETTERS, options, strict=False):
        ends = (label.end() for label in KNOWN_LABEL.finditer(question, at) if letter_in(label) == letter)
        at = next((end for end in ends if question.startswith(text, end)), -1)
        if at < 0:
            return False
    return True


def _listed_in(sample: RowSample, source: Source) -> OptionColumns | None:
    column = sample.named(source.choices) if source.choices else sample.first(names.CHOICES)
    if not column:
        return None
    return OptionColumns(
        column.label, (column.key,) if column.key else (), lambda row: _options(column.get(row))
    )


def _options(value: Any) -> Options:
    value = listed(value)
    if isinstance(value, str) and value:
        return _split(value)
    if isinstance(value, dict):
        if isinstance(value.get("text"), list):
            labels = value.get("label") or [""] * len(value["text"])
            return list(zip(map(spelling, labels), map(spelling, value["text"]), strict=False))
        return [(spelling(label), spelling(text)) for label, text in value.items() if text is not None]
    if not isinstance(value, list):
        return []
    if value and isinstance(value[0], dict) and all(isinstance(item, dict) for item in value):
        if all("text" in item for item in value):
            return [(spelling(item.get("label")), spelling(item["text"])) for item in value]
        if all(len(label) == 1 for item in value for label in item):
            return [option for item in value for option in _options(item)]
    texts = [spelling(item).strip() for item in value]
    while len(texts) > 1 and _lettered(
        [letter_in(found) if (found := KNOWN_LABEL.match(t)) else "" for t in texts]
    ):
        texts = [KNOWN_LABEL.sub("", text, count=1) for text in texts]
    return [("", text) for text in texts]


def _lettered(labels: list[str]) -> bool:
    return [label.upper() for label in labels] == list(LETTERS[: len(labels)])


def _split(cell: str) -> Options:
    """Options typed into one cell: `a) 1, b) 2`, one a line, or with bars or semicolons between."""
    labels = list(LABEL.finditer(cell))
    if (
        len(labels) > 1
        and _lettered(list(map(letter_in, labels)))
        and (texts := split_at(labels, len(cell)))[-1]
    ):
        return [("", text.strip(" ,;")) for text in texts]
    if cell.startswith(("['", '["')):
        return _options([one or other for one, other in re.findall(r"'([^']*)'|\"([^\"]*)\"", cell)])
    separator = next((mark for mark in "\n|;" if mark in cell), None)
    if not separator:
        raise BadRow(
            f"cannot tell the options apart in {cell[:60]!r}. Write them as a JSON list or one a line, "
            "or put the cell in the prompt with a template such as {question}\\n{options}."
        )
    return _options(cell.strip().split(separator))


def _spread_over(sample: RowSample) -> OptionColumns | None:
    """One column for each option: `A`, `B`, ... or `option_1`, `option_2`, ..."""
    numbers = [str(number) for number in range(1, 11)]
    for pattern in _SPREAD:
        for marks in (list(LETTERS[:10]), numbers):
            columns: dict[str, Column] = {}
            for mark in marks:
                if not (column := sample.find(pattern.format(mark))):
                    break
                columns[mark] = column
            if pattern == "{}" and not _answered_by_letter(sample):
                continue  # `a` and `b` may as well be a problem's operands
            if len(columns) > 1 and not (pattern == "answer{}" and marks is numbers):
                keys = tuple(column.label for column in columns.values())
                return OptionColumns(", ".join(keys), keys, _cells(columns))
    return None


def _answered_by_letter(sample: RowSample) -> bool:
    gold = sample.first(names.GOLD)
    return "D" in sample.keys or (
        gold is not None and all(len(text := bare(v)) == 1 and text.isalpha() for v in sample.values(gold))
    )


def _cells(columns: dict[str, Column]) -> Callable[[Row], Options]:
    def options(row: Row) -> Options:
        return [(mark, text) for mark, column in columns.items() if (text := bare(column.get(row)))]

    return options


def _right_and_wrong(sample: RowSample, gold: Column | None) -> OptionColumns | None:
    """The right answer in one column and wrong ones in others, as in GPQA and SciQ."""
    patterns = ("incorrect_answer{}", "distractor{}", "wrong_answer{}")
    wrong = list(sample.each(pattern.format(number) for pattern in patterns for number in range(1, 10)))
    if not wrong or not gold:
        return None

    def options(row: Row) -> Options:
        texts = {bare(column.get(row)) for column in (gold, *wrong)} - {""}
        salt = "\n".join(sorted(texts))
        # The order depends on the options alone, so it neither shows the gold nor changes with it.
        return [
            ("", t) for t in sorted(texts, key=lambda t: hashlib.sha256(ascii((salt, t)).encode()).digest())
        ]

    keys = tuple(column.label for column in wrong)
    return OptionColumns(", ".join((gold.label, *keys)), keys, options)
