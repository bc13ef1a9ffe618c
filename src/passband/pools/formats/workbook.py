"""Excel workbooks, with numbers as their cells show them."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date, time, timedelta
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.escape import unescape

from passband._support.logging import log
from passband.errors import PassbandError
from passband.pools import names
from passband.pools.formats import tables
from passband.pools.values import Row, plain
from passband.recipe import Source


def rows(file: IO[bytes], path: Path, source: Source) -> Iterator[Row]:
    """The rows of the sheet that names the most known columns, and of every sheet with the same columns."""
    try:
        with closing(_opened(file, formulas=False)) as book:
            for sheet in _chosen(book.worksheets, path, source):
                where = f"{path}, sheet {sheet.title!r}"
                yield from _sheet_rows(sheet, where, source, _Uncomputed(file, sheet.title))
    except (BadZipFile, KeyError, SyntaxError, ValueError) as error:
        raise PassbandError(f"{path} is not a readable workbook ({error}). Save it again as .xlsx.") from None


def _opened(file: IO[bytes], *, formulas: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
        return openpyxl.load_workbook(file, read_only=True, data_only=not formulas)


def _cells(sheet: Any) -> Iterator[Any]:
    # Some writers declare a smaller sheet than they fill.
    sheet.reset_dimensions()
    yield from sheet.iter_rows()


def _filled_rows(
    sheet: Any, lacks_value: Callable[[Any], bool] = lambda _: False
) -> Iterator[tuple[Any, list[Any]]]:
    for cells in _cells(sheet):
        values = [_shown(cell) for cell in cells]
        if _is_filled(values) or any(map(lacks_value, cells)):
            yield cells, values


def _is_filled(values: list[Any]) -> bool:
    return any(value not in (None, "") for value in values)


class _Uncomputed:
    """Whether a cell of a sheet holds a formula that no spreadsheet has worked out.

    Libraries write such a formula with no value. XlsxWriter writes 0, and asks for a calculation on opening.
    """

    def __init__(self, file: IO[bytes], title: str) -> None:
        self._file, self._title = file, title

    def __call__(self, cell: Any) -> bool:
        if cell is EMPTY_CELL or cell.value or cell.data_type != "n":
            return False
        return (cell.value is None or self._stale) and (cell.row, cell.column) in self._formulas

    @cached_property
    def _stale(self) -> bool:
        with ZipFile(self._file) as archive:
            parts = [name for name in archive.namelist() if name.endswith("workbook.xml")]
            return any(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(name)) for name in parts)

    @cached_property
    def _formulas(self) -> set[tuple[int, int]]:
        # openpyxl gives values or formulas, so this reads the sheet a second time.
        with closing(_opened(self._file, formulas=True)) as book:
            cells = chain.from_iterable(_cells(book[self._title]))
            return {(cell.row, cell.column) for cell in cells if cell.data_type == "f"}


def _chosen(sheets: list[Any], path: Path, source: Source) -> list[Any]:
    if source.sheet:
        chosen = [sheet for sheet in sheets if sheet.title.casefold() == source.sheet.casefold()]
        if not chosen:
            titles = ", ".join(sheet.title for sheet in sheets)
            raise PassbandError(f"{path} has no sheet {source.sheet!r}. Its sheets are: {titles}.")
        return chosen
    headers = {}
    for sheet in sheets:
        if head := [values for _, values in islice(_filled_rows(sheet), tables.HEAD_ROWS)]:
            start, count = tables.find_header(head, source)
            headers[sheet] = count, {names.folded(str(cell)) for cell in head[start] if cell}
    if not headers:
        return []
    best = max(headers.values(), key=lambda header: header[0])
    for sheet, header in headers.items():
        if header != best and header[0] > 1:
            titles = ", ".join(sheet.title for sheet in headers)
            raise PassbandError(
                f"{path} has tables with different columns on its sheets ({titles}). "
                f"Name the one to read, as in {path.name}::sheet={sheet.title}"
            )
        if header != best:
            log.warning("%s: skipped the sheet %r, which has other columns.", path, sheet.title)
    return [sheet for sheet, header in headers.items() if header == best]


def _sheet_rows(sheet: Any, where: str, source: Source, uncomputed: _Uncomputed) -> Iterator[Row]:
    filled = _filled_rows(sheet, uncomputed)
    head = list(islice(filled, tables.HEAD_ROWS))
    if not head:
        return
    start, _ = tables.find_header([values for _, values in head], source)
    columns = tables.column_names(head[start][1], where)
    tables.note_title(start, where)
    gold_names = tables.asked_for(source.gold) or names.ANSWERS
    golds = [at for at, name in enumerate(columns) if names.folded(name) in gold_names]
    needed = tables.known_columns(source)
    unread = set()
    for cells, values in chain(head[start + 1 :], filled):
        for at, cell in enumerate(cells):
            if uncomputed(cell):
                cause = f"{where}, cell {cell.coordinate}: the file holds a formula but not its value."
                if at < len(columns) and names.folded(columns[at]) in needed:
                    raise PassbandError(
                        f"{cause} Open the workbook in a spreadsheet and save it, or write the cell as text."
                    )
                if at not in unread:
                    log.warning("%s Such cells of this column are read as empty.", cause)
                unread.add(at)
                values[at] = None
        for at in golds:
            if at < len(cells) and (damage := _damage(cells[at])):
                raise PassbandError(
                    f"{where}, cell {cells[at].coordinate}: the spreadsheet holds this answer as {damage} "
                    f"({values[at]}), so what was typed is lost. Format the column as Text and type it again."
                )
        if _is_filled(values):
            yield tables.row_from(columns, values)


def _damage(cell: Any) -> str | None:
    if isinstance(cell.value, date | time | timedelta):
        return "a date or a time"
    if isinstance(cell.value, int | float) and abs(cell.value) >= 1e15:
        return "a number rounded to 15 digits"
    return "an error" if cell.data_type == "e" and cell.value != "#N/A" else None


def _shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n").strip(" ")
    if type(value) in (int, float):
        return _formatted(value, cell.number_format.partition(";")[0])
    return plain(value)


def _formatted(value: float, pattern: str) -> float | str:
    """`007`, `3.10`, `50%` and `1/2` are numbers with a format. A format that rounds is ignored."""
    if isinstance(value, float):
        value = float(f"{value:.15g}")  # a spreadsheet's precision: 0.1 + 0.2 shows as 0.3
    if re.fullmatch(r"0(\.0+)?%", pattern):
        return f"{value * 100:.15g}%"
    if "?/" in pattern and abs((fraction := Fraction(value).limit_denominator(9999)) - value) < 1e-12:
        return str(fraction)
    if pattern != "0" and re.fullmatch(r"0+(\.0+)?", pattern):
        text = f"{value:0{len(pattern) + (value < 0)}.{len(pattern.partition('.')[2])}f}"
        return text if float(text) == value else value
    return value
