"""CSV, and what it shares with workbooks: a header, and cells below it."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from passband._support.logging import log
from passband._support.wording import counted
from passband.errors import PassbandError
from passband.pools import names
from passband.pools.values import MAX_ROW_BYTES, TOO_LARGE, Row
from passband.recipe import Source

HEAD_ROWS = 30
"""The header is among this many rows. Set by judgement."""
_LOCALE_ROWS = 256
"""How many rows the decimal sign is told from. Set by judgement."""
_EXCEL_SEPARATOR = re.compile(r'"?sep=([^"\n])"?\n?', re.IGNORECASE)
_WHOLE_PART = r"[-+]?(?:\d+|[1-9]\d{0,2}(?:[.\s']\d{3})+)"
_UNIT = r"(?P<unit>\s?[^\d\s,.;][^\d,.;]{0,11})?"
_COMMA_NUMBER = re.compile(rf"(?P<number>{_WHOLE_PART}(?:,\d+)?){_UNIT}")
# Three digits after one separator may be thousands or decimals.
_SURELY_COMMA = re.compile(rf"(?![-+]?[1-9]\d{{0,2}},\d{{3}}(?!\d))(?P<number>{_WHOLE_PART},\d+){_UNIT}")
_SURELY_POINT = re.compile(r"(?![-+]?[1-9]\d{0,2}\.\d{3}\Z)[-+]?[\d,]*\.\d+")


def asked_for(*options: str | None) -> set[str]:
    """The columns that these options may name."""
    texts = [option for option in options if option]
    texts += [name for text in texts for name in re.findall(r"\{([^{}]+)\}", text)]
    return {names.folded(part) for text in texts for part in (text, text.partition(".")[0])}


def known_columns(source: Source) -> frozenset[str]:
    """The columns that may hold a part of a prompt."""
    return names.KNOWN | asked_for(source.prompt, source.gold, source.id, source.subject, source.choices)


def find_header(head: Sequence[Sequence[Any]], source: Source) -> tuple[int, int]:
    """The header's position, and how many known columns it names.

    It is the first row to name a prompt and another known column, or else the row that names the most.
    """
    known = known_columns(source)
    prompts = asked_for(source.prompt) or set(names.PROMPT)
    best, most, widest = 0, 0, 0
    for position, cells in enumerate(head):
        filled = [names.folded(str(cell)) for cell in cells if cell not in (None, "")]
        count = len(known.intersection(filled))
        if count > most and (len(filled) > widest or count > 1):
            best, most = position, count
        if most > 1 and not prompts.isdisjoint(filled):
            break
        widest = max(widest, len(filled))
    return best, most


def column_names(cells: Sequence[Any], where: str) -> list[str]:
    """A distinct name for each cell of the header. A cell without one gives an empty name."""
    columns: list[str] = []
    seen: dict[str, int] = {}
    for cell in cells:
        name = "" if cell is None else str(cell).strip()
        key = names.folded(name)
        seen[key] = seen.get(key, 0) + 1
        if name and seen[key] > 1:
            if key in names.KNOWN:
                raise PassbandError(f"{where}: two columns are named {name!r}. Rename one.")
            name = f"{name} ({seen[key]})"
        columns.append(name)
    return columns


def row_from(columns: Sequence[str], cells: Sequence[Any]) -> Row:
    row = {name: cells[at] if at < len(cells) else None for at, name in enumerate(columns) if name}
    for at, cell in enumerate(cells):
        if cell not in (None, "") and not (at < len(columns) and columns[at]):
            row[f"Unnamed: {at}"] = cell
    return row


def note_title(count: int, where: str) -> None:
    if count:
        log.warning("%s: skipped %s above the header.", where, counted(count, "row"))


def delimited_rows(file: IO[str], path: Path, source: Source, *, tabs: bool) -> Iterator[Row]:
    """Every cell is text. A row that does not fit the header is refused, since its gold may have moved."""
    csv.field_size_limit(MAX_ROW_BYTES)
    lines = _lines(file, path)
    sample = _sample(lines)
    if sample and (declared := _EXCEL_SEPARATOR.fullmatch(sample[0])):
        delimiter, sample[0] = declared[1], "\n"
    else:
        delimiter = "\t" if tabs else max(",;\t|", key=lambda each: _fit(sample, each, source))
    rows = _rows(chain(sample, lines), delimiter, path, source)
    return _with_decimal_points(rows, source) if delimiter == ";" else rows


def _rows(lines: Iterator[str], delimiter: str, path: Path, source: Source) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    stripped = ([cell.strip(" ") for cell in cells] for cells in reader)
    records = ((reader.line_num, cells) for cells in stripped if any(cells))
    try:
        head = list(islice(records, HEAD_ROWS))
        if not head:
            return
        start, _ = find_header([cells for _, cells in head], source)
        columns = column_names(head[start][1], str(path))
        note_title(start, str(path))
        width, named = len(columns), all(columns)
        for line, cells in chain(head[start + 1 :], records):
            if named and len(cells) == width:
                yield dict(zip(columns, cells, strict=True))
            elif any(cells[width:]) or any(columns[len(cells) :]):
                raise PassbandError(
                    f"{path}, line {line}: cells do not line up: {len(cells)} here, {width} in the header "
                    f"({', '.join(columns)[:200]}). Put double quotes around a cell that holds {delimiter!r} "
                    "or a line break, and remove a title or other lines that are not rows."
                )
            else:
                yield row_from(columns, cells)
    except csv.Error as error:
        fix = 'A cell that starts with " must end with it, and a " inside it is written twice.'
        cause = TOO_LARGE if "limit" in str(error) else f"the quotes do not match ({error}). {fix}"
        raise PassbandError(f"{path}, line {reader.line_num}: {cause}") from None


def _with_decimal_points(rows: Iterator[Row], source: Source) -> Iterator[Row]:
    """Spreadsheets separate with semicolons where the comma is the decimal sign. There the gold `2,5` is 2.5.

    That does not hold if one of the first golds has a decimal point. `1,250` and `1.250` could be either, and
    follow the other golds.
    """
    head = list(islice(rows, _LOCALE_ROWS))
    wanted = asked_for(source.gold) or names.ANSWERS
    keys = [key for row in head[:1] for key in row if names.folded(key) in wanted]
    cells = [row[key] or "" for row in head for key in keys]
    keys = [] if any(map(_SURELY_POINT.fullmatch, cells)) else keys
    number = _COMMA_NUMBER if any(map(_SURELY_COMMA.fullmatch, cells)) else _SURELY_COMMA
    for row in chain(head, rows):
        for key in keys:
            if found := number.fullmatch(row[key] or ""):
                row[key] = re.sub(r"[.\s']", "", found["number"]).replace(",", ".") + (found["unit"] or "")
        yield row


def _lines(file: IO[str], path: Path) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, MAX_ROW_BYTES + 1), ""), 1):
        if len(line) > MAX_ROW_BYTES:
            raise PassbandError(f"{path}, line {number}: {TOO_LARGE}")
        yield line


def _sample(lines: Iterator[str]) -> list[str]:
    """The first lines, ending outside quotes where that is possible."""
    sample, size, quotes = [], 0, 0
    for line in lines:
        sample.append(line)
        size += len(line)
        quotes += line.count('"')
        if size > 2**20 or (size > 2**16 and quotes % 2 == 0):
            break
    return sample


def _fit(sample: list[str], delimiter: str, source: Source) -> tuple[int, float]:
    """How well a separator fits: the known columns in the header, and the share of rows that line up with it.

    `csv.Sniffer` counts characters instead, and is misled by title rows and by the commas in prompts.
    """
    rows = [
        cells for cells in csv.reader(sample, delimiter=delimiter, skipinitialspace=True) if any(cells)
    ] or [[]]
    start, known = find_header(rows[:HEAD_ROWS], source)
    widths = [len(cells) for cells in rows[start:]]
    return known, widths.count(widths[0]) / len(widths) if widths[0] > 1 else 0
