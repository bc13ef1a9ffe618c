"""The review as a spreadsheet, for experts elsewhere."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from passband._support.files import replacing
from passband._support.logging import log
from passband._support.wording import one_line
from passband.errors import PassbandError
from passband.estimating import label
from passband.pools import read_rows
from passband.pools.images import urls_in
from passband.pools.names import folded
from passband.recipe import Source
from passband.records.reviews import FINDINGS, Finding, Review, text_key
from passband.reviewing.desk import LONGEST_ENTRY, Desk
from passband.reviewing.queue import Item
from passband.reviewing.wording import marked, said, telling
from passband.triage.evidence import AnswerGroup
from passband.triage.suspicion import majority

# Each column's width, and what the workbook tells a reviewer about it.
_COLUMNS = {
    "id": (14, ""),
    "problem": (70, ""),
    "reference": (16, "The answer that the problem's source gives."),
    "model answers": (30, "How many attempts gave each answer."),
    "suspicion": (36, "A program's guess, and no more than that."),
    "verdict": (
        24,
        "Genuinely hard (or Sound): the problem and its reference are right. Wrong reference. Ambiguous or "
        "incomplete. Verifier failure: a right answer was marked wrong, or the reverse. Leave it empty to skip.",
    ),
    "corrected answer": (
        18,
        "With a wrong reference: the right final answer. Leave it empty if you do not know it.",
    ),
    "note": (30, "Anything that others should know."),
    "reviewer": (16, "Your name."),
    "check": (20, "Ties the row to its problem. Leave it as it is."),
    "domain": (16, ""),
}
_CHOICES = (label("hard"), label("hard", "prompts"), *map(label, FINDINGS[1:]))
_SPELLINGS: dict[str, Finding] = {
    folded(spelling): finding
    for number, (finding, short) in enumerate(
        zip(FINDINGS, ("sound", "wrong", "incomplete", "verifier"), strict=True), 1
    )
    for spelling in (finding, label(finding), short, str(number))
}
_ANSWERS_LISTED = 8
_PROBLEMS_LISTED = 10
# What a spreadsheet would run, or turn into a number, a date or a truth value that reads differently.
_NOT_PLAIN_TEXT = re.compile(
    r"\s*[=+\-@'＝＋－＠].*|[\t\r].*|(?![1-9]\d{0,10}\Z|0\Z)[\s$€£(]*[\d.][\d\s.,:/%()eE+-]*(?:[ap]m)?|true|false"
    r"|[\d\s/,-]*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\s/-]*\d[\d\s/,-]*|\d+[\s/-][a-z]{3,9}",
    re.IGNORECASE | re.DOTALL,
)
# What a spreadsheet leaves in a CSV file of a typed fraction, or of a long number.
_RETYPED = re.compile(
    r"\d{1,2}[-. ]+[A-Z][a-z]{2}\.?|[A-Z][a-z]{2}[-. ]+\d\d|\d{1,4}([-/.])\d{1,2}\1\d{2,4}(?: [\d:]+)?"
    r"|-?\d(?:[.,]\d+)?E\+\d\d+"
)
_UNSAFE_IN_XML = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)|[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise PassbandError(f"{path}: a review sheet is .xlsx, which is safer from retyping, or .csv.")
    if path.exists():
        raise PassbandError(
            f"{path} exists, and may hold someone's verdicts. Choose another name, or delete it."
        )


def export_sheet(desk: Desk, items: Sequence[Item], path: Path) -> None:
    """Write these prompts with empty columns for a verdict. Every cell is text."""
    check_destination(path)
    rows = (_cells(desk, item) for item in items)
    with replacing(path) as file:
        (_write_csv if path.suffix.lower() == ".csv" else _write_workbook)(file, rows)


def import_sheet(desk: Desk, path: Path) -> list[Review]:
    """Save a sheet's verdicts, all or none. Returns those that are new, so importing twice changes nothing."""
    source = Source(path=str(path), prompt="verdict", gold="corrected answer", id="check")
    rows = [{_column(name): _text(cell) for name, cell in row.items()} for row in read_rows(source)]
    if not rows or "verdict" not in rows[0] or not {"id", "check"} & rows[0].keys():
        raise PassbandError(
            f"{path} is no review sheet: it needs rows under the columns `id` and `verdict`. --export writes one."
        )
    filled = {n: row for n, row in enumerate(rows, 1) if row.get("verdict") or row.get("correctedanswer")}
    items = _items(desk, list(filled.values()))
    reviews: dict[str, Review] = {}
    new: dict[str, Review] = {}
    problems = []
    for (number, row), item in zip(filled.items(), items, strict=True):
        try:
            review, is_new = _review(desk, row, item, typed_as_text=path.suffix.lower() == ".xlsx")
            if is_new:
                new[review.id] = review
            if _content(reviews.setdefault(review.id, review)) != _content(review):
                raise PassbandError("An earlier row gives this problem another verdict. Keep one.")
        except PassbandError as error:
            problems.append(f"  row {number} under the header ({_unquoted(row.get('id', ''))[:40]}): {error}")
    if problems:
        more = [f"  and {len(problems) - _PROBLEMS_LISTED:,} more"] * (len(problems) > _PROBLEMS_LISTED)
        raise PassbandError(
            "\n".join([f"Nothing was imported from {path}:", *problems[:_PROBLEMS_LISTED], *more])
        )
    desk.save(new.values())
    return list(new.values())


def _content(review: Review) -> tuple[object, ...]:
    return review.verdict, review.corrected_gold, review.note


def _check(desk: Desk, item: Item) -> str:
    """Names the id in a form that no spreadsheet retypes, and the problem and gold that the row showed."""
    prompt = desk.queue.prompt(item)
    shown = text_key(f"{desk.queue.question(prompt)}\0{desk.source_gold(item)}")
    return f"{_id_key(item.id)}x{shown[:8]}"


def _id_key(id: str) -> str:
    return f"k{text_key(id)[:14]}"


def _cells(desk: Desk, item: Item) -> list[str]:
    prompt = desk.queue.prompt(item)
    answers = [_answer(group, desk.queue.verifier(prompt)) for group in item.groups[:_ANSWERS_LISTED]]
    if rest := item.groups[_ANSWERS_LISTED:]:
        answers.append(f"{sum(map(len, rest))} × others")
    answers.insert(0, f"Of {item.rollouts} attempts:" if item.rollouts else "No attempts")
    why = item.suspicion.why
    if item.opinion:
        answer = majority(item.opinion.answers) or "nothing consistent"
        why += f"\nModel-labelled: {item.opinion.model} answers {answer}"
    cells = [
        item.id,
        "\n".join([desk.queue.question(prompt), *(f"[Image: {url}]" for url in urls_in(prompt.prompt))]),
        prompt.gold,
        "\n".join(answers),
        why.strip(),
        "",
        "",
        "",
        "",
    ]
    cut = "\n[Cut here: the rest does not fit in a cell.]"
    return [
        *(c if len(c) <= LONGEST_ENTRY else c[: LONGEST_ENTRY - 100] + cut for c in cells),
        _check(desk, item),
        item.domain[:LONGEST_ENTRY],
    ]


def _answer(group: AnswerGroup, verifier: str) -> str:
    outcome = marked(group, verifier)
    remarks = "; ".join(filter(None, [outcome * bool(group.reward and group.answer), telling(group.reason)]))
    return f"{len(group)} × {group.answer or outcome}" + f" ({remarks})" * bool(remarks)


def _write_csv(file: IO[bytes], rows: Iterator[list[str]]) -> None:
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(_COLUMNS)
    writer.writerows(["'" * bool(_NOT_PLAIN_TEXT.fullmatch(cell)) + cell for cell in row] for row in rows)
    text.detach()


def _write_workbook(file: IO[bytes], rows: Iterator[list[str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.comments import Comment
    from openpyxl.styles import Alignment, Font, NamedStyle, PatternFill
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Review")
    sheet.freeze_panes = "C2"
    as_text: dict[str, Any] = {"number_format": "@", "alignment": Alignment(wrap_text=True, vertical="top")}
    font = Font(name="Calibri", size=11)
    book.add_named_style(NamedStyle("heading", font=Font(name="Calibri", size=11, bold=True), **as_text))
    book.add_named_style(NamedStyle("given", font=font, **as_text))
    book.add_named_style(
        NamedStyle("asked", font=font, fill=PatternFill("solid", fgColor="FFF8DC"), **as_text)
    )

    def cell(text: str, style: str, comment: str = "") -> Any:
        made = WriteOnlyCell(sheet, _UNSAFE_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text) or None)
        made.style = style
        if text:
            # openpyxl takes text that starts with "=" for a formula, and "#N/A" for an error.
            made.data_type = "s"
        if comment:
            made.comment = Comment(comment, "passband", height=140, width=320)
        return made

    for number, (name, (width, advice)) in enumerate(_COLUMNS.items(), 1):
        letter = get_column_letter(number)
        sheet.column_dimensions[letter].width = width
        if name in ("verdict", "corrected answer"):
            listed = {"type": "list", "formula1": f'"{",".join(_CHOICES)}"'} if name == "verdict" else {}
            rule = DataValidation(allow_blank=True, prompt=advice, showInputMessage=True, **listed)
            rule.add(f"{letter}2:{letter}1048576")
            sheet.data_validations.append(rule)
    sheet.append([cell(name, "heading", advice) for name, (_, advice) in _COLUMNS.items()])
    styles = [
        "asked" if name in ("verdict", "corrected answer", "note", "reviewer") else "given"
        for name in _COLUMNS
    ]
    for row in rows:
        sheet.append(list(map(cell, row, styles)))
    book.save(file)


def _column(name: str) -> str:
    return "correctedanswer" if folded(name).startswith("correct") else folded(name)


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _unquoted(cell: str) -> str:
    """A leading apostrophe is how a spreadsheet's user says "this is text"."""
    return cell[1:] if cell.startswith("'") and not (len(cell) > 1 and cell.endswith("'")) else cell


def _items(desk: Desk, rows: Sequence[Mapping[str, str]]) -> list[Item | None]:
    keys = {row.get("check", "").lower().partition("x")[0] for row in rows}
    by_key = {
        key: id for id in {*desk.folder.decisions.ids, *desk.queue.items} if (key := _id_key(id)) in keys
    }
    ids = [
        by_key.get(row.get("check", "").lower().partition("x")[0]) or _unquoted(row.get("id", ""))
        for row in rows
    ]
    desk.queue.fetch(ids)
    return [desk.queue.items.get(id) for id in ids]


def _review(
    desk: Desk, row: Mapping[str, str], item: Item | None, *, typed_as_text: bool
) -> tuple[Review, bool]:
    """The row's verdict, and whether it is new. Who imports a row is no part of what it says."""
    if item is None:
        raise PassbandError("This build has no such prompt. Import into the build that the sheet came from.")
    if row.get("check") and row["check"].lower() != _check(desk, item):
        raise PassbandError(
            "The problem or its reference has changed since the export. Clear this row's verdict."
        )
    named = _unquoted(row.get("id", ""))
    if named != item.id and named in desk.queue.items:
        raise PassbandError(
            "Its `id` and `check` name different problems, as if only some columns had been sorted."
        )
    finding = _SPELLINGS.get(folded(row.get("verdict", "")))
    if finding is None:
        raise PassbandError(
            f"{row.get('verdict', '')[:40]!r} is no verdict. Write one of: {', '.join(_CHOICES)}."
        )
    if finding == "wrong_gold" and "correctedanswer" not in row:
        raise PassbandError(
            "The column `corrected answer` is missing, so its correction would be lost. Restore it."
        )
    gold = row.get("correctedanswer", "")
    if not typed_as_text and _RETYPED.fullmatch(gold):
        raise PassbandError(
            f"The spreadsheet seems to have retyped the corrected answer as {gold}. "
            "Type it again with an apostrophe in front, as in '1/2."
        )
    gold, note, reviewer = _unquoted(gold), row.get("note", "").replace("\r\n", "\n"), row.get("reviewer", "")
    standing = desk.reviews_of(item)
    for known in standing:
        # With any other verdict, a correction is one that a build had applied, and no cell holds it.
        correction = known.corrected_gold if known.verdict == "wrong_gold" else None
        same = (known.verdict, correction or "", known.note) == (finding, gold.replace("\r\n", "\n"), note)
        if same and reviewer in ("", known.reviewer):
            if not standing[0].agrees_with(known):
                log.warning(
                    "%s: this verdict was given before, and %s's “%s” has replaced it. "
                    "To give it again, change the row's note.",
                    one_line(item.id, 60), one_line(standing[0].reviewer, 40), said(standing[0], item.bucket),
                )  # fmt: skip
            return known, False
    # `check` outlasts a correction, so that a sheet can be imported again after the build that applied it.
    source, shown = desk.source_gold(item), _unquoted(row.get("reference", ""))
    if (
        finding in ("hard", "verifier_failure")
        and shown == source.strip() != desk.queue.prompt(item).gold.strip()
    ):
        raise PassbandError(
            "The reference has been corrected since the export, so this verdict would approve one that the row does "
            "not show. Clear it, or choose “Wrong reference” with the answer that you hold to be right."
        )
    return desk.verdict(item, finding, gold, note, reviewer), True
