"""JSON Lines and JSON, streamed. A pool keeps its numbers as they are spelled."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from json import JSONDecodeError, JSONDecoder
from pathlib import Path
from typing import IO, Any

import orjson

from passband._support.logging import log
from passband.errors import PassbandError
from passband.pools import names
from passband.pools.values import (
    DECODER,
    MAX_DEPTH,
    MAX_ROW_BYTES,
    TOO_DEEP,
    TOO_LARGE,
    BadRow,
    Row,
    check_depth,
)

_BOXES = frozenset((dict, list))
_PLAIN_NUMBERS = JSONDecoder()
_CHUNK = 2**20
# Files joined with `cat` have byte-order marks between rows.
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")
_CONVERSATION = re.compile(r'\[\s*\{\s*"(?:role|from|content|value)"')


def _may_nest(value: Any) -> bool:
    return not _BOXES.isdisjoint(map(type, value.values())) if type(value) is dict else type(value) is list


class _Cursor:
    """A position in a text stream, of which only the part around the current value is in memory."""

    def __init__(self, file: IO[str], path: Path, decoder: JSONDecoder = DECODER, line: int = 1) -> None:
        self.file, self.path, self.decoder = file, path, decoder
        self.text, self.at, self.lines_before = "", 0, line - 1

    def _read_more(self) -> bool:
        held = len(self.text) - self.at
        if held > MAX_ROW_BYTES:
            raise self.error(TOO_LARGE)
        # Doubling keeps the work on a long row linear.
        more = self.file.read(max(_CHUNK, min(held, MAX_ROW_BYTES + 1 - held)))
        if more:
            self.lines_before += self.text.count("\n", 0, self.at)
            self.text, self.at = self.text[self.at :] + more, 0
        return bool(more)

    def peek(self) -> str:
        """Move to the next character that is not white space. Empty at the end."""
        while not (found := _NOT_SPACE.search(self.text, self.at)):
            self.at = len(self.text)
            if not self._read_more():
                return ""
        self.at = found.start()
        return found[0]

    def value(self) -> Any:
        while True:
            text, start = self.text, self.at
            try:
                value, end = self.decoder.raw_decode(text, start)
                if _may_nest(value) and text.count("{", start, end) + text.count("[", start, end) > MAX_DEPTH:
                    check_depth(value)
            except JSONDecodeError as error:
                cut_off = error.pos > len(text) - 16 or error.msg.startswith("Unterminated")
                if cut_off and self._read_more():
                    continue
                self.at = error.pos
                raise self.invalid(error.msg.removesuffix(" at")) from None
            except (RecursionError, BadRow):
                raise self.error(TOO_DEEP) from None
            except ValueError:
                raise self.invalid("A number has too many digits") from None
            self.at = end
            return value

    def error(self, cause: str) -> PassbandError:
        line = self.lines_before + self.text.count("\n", 0, self.at) + 1
        return PassbandError(f"{self.path}, line {line}: {cause}")

    def invalid(self, cause: str) -> PassbandError:
        near = self.text[self.at : self.at + 30]
        where = f"at {near!r}" if near.strip() else "at the end of the file"
        return self.error(f"this is not valid JSON ({cause} {where}). Correct or remove the line.")

    def row(self) -> Row:
        value = self.value()
        if type(value) is dict:
            return value
        if isinstance(value, str):
            return {"prompt": value}
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            return {"messages": value}
        raise self.error("a row must be a JSON object, a conversation or a string. Correct or remove it.")

    def array(self) -> Iterator[Row]:
        self.at += 1
        while self.peek() != "]":
            yield self.row()
            after = self.peek()
            if after == ",":
                self.at += 1
            elif after != "]":
                raise self.invalid("Expecting ',' or ']'")
        self.at += 1

    def rows(self, lines: bool) -> Iterator[Row]:
        while first := self.peek():
            if first == "[":
                if len(self.text) - self.at < 256:
                    self._read_more()
                if not (lines and _CONVERSATION.match(self.text, self.at)):
                    yield from self.array()
                    continue
            yield self.row()


def rows(file: IO[str], path: Path, *, lines: bool) -> Iterator[Row]:
    """Objects one after another or in an array, whichever the file's name promises."""
    stream = _Cursor(file, path).rows(lines)
    head = list(islice(stream, 2))
    return chain(unwrapped(head[0]) if len(head) == 1 and not lines else head, stream)


def log_lines(file: IO[bytes], path: Path) -> Iterator[tuple[int, Any]]:
    """Each value with its line's number. Unlike a pool, a log may still be growing, so it may end in half a line."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_BYTES + 1), b""), 1):
        if len(line) > MAX_ROW_BYTES:
            raise PassbandError(f"{path}, line {number}: {TOO_LARGE}")
        try:
            yield number, orjson.loads(line)
        except orjson.JSONDecodeError:
            # orjson is several times quicker, but refuses NaN, which is how trainers write a missing reward.
            try:
                cursor = _Cursor(io.StringIO(line.rstrip().decode()), path, _PLAIN_NUMBERS, number)
                while cursor.peek():
                    yield number, cursor.value()
            except (PassbandError, UnicodeDecodeError):
                if number == 1 or line.endswith(b"\n"):
                    raise
                log.warning("%s ends in half a line, which is left out.", path)


def unwrapped(document: Row) -> list[Row]:
    """The rows in an object that holds a whole table. Any other object is one row."""
    values = list(document.values())
    if not values:
        return []
    named = any(names.folded(key) in names.PROMPT for key in document)
    if named and all(isinstance(value, dict) for value in values) and all(map(str.isdigit, values[0])):
        labels = dict.fromkeys(chain.from_iterable(values))  # pandas writes {column: {row: value}}
        return [{key: column.get(label) for key, column in document.items()} for label in labels]
    columnar = named and all(isinstance(value, list) and len(value) == len(values[0]) for value in values)
    if columnar and (len(values) > 1 or not any(isinstance(item, dict) for item in values[0])):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    tables = [value for value in values if isinstance(value, list) and value and all(map(_is_row, value))]
    if len(tables) == 1:
        return tables[0]
    if not named and all(map(_is_row, values)):
        return [{"id": key, **row} for key, row in document.items()]
    objects = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(objects) == 1 and not any(names.folded(key) in names.KNOWN for key in document):
        return [item if isinstance(item, dict) else {"prompt": item} for item in objects[0]]
    return [document]


def _is_row(value: Any) -> bool:
    """Whether an object has a prompt, and is neither a chat message nor a test case."""
    if not isinstance(value, dict) or "role" in value or value.keys() == {"input", "output"}:
        return False
    return any(names.folded(key) in names.PROMPT for key in value)
