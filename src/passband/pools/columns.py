"""Finding a column by its name, its dotted path or a template."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from passband.pools import names
from passband.pools.values import Row, listed, spelling

_NAME = r"[^\W\d][\w. -]*"
# A LaTeX command's arguments are text; so is a subscript or a power, unless it names a column.
_PLACE = re.compile(rf"\\[A-Za-z]+(?:\{{[^{{}}]*\}})+|(?P<script>[_^])?\{{(?P<name>{_NAME})\}}")
# A shell passes \n as two characters. Before a small letter it is LaTeX, as in \neq.
_LINE_BREAK = re.compile(r"\\n(?![a-z])")


@dataclass(frozen=True, slots=True)
class Column:
    """A way to take one value from a row."""

    label: str
    get: Callable[[Row], Any]
    key: str | None = None
    """The row's key, if the value is exactly that key's."""


class NoColumn(Exception):
    """An option names a column that the rows do not have."""


class RowSample:
    """Some rows of one source, from which its columns are recognised."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.keys = list(dict.fromkeys(key for row in rows for key in row))
        self._folded = {names.folded(key): key for key in reversed(self.keys)}

    def find(self, name: str) -> Column | None:
        """The column of this name or dotted path, in any letter case."""
        if (key := name if name in self.keys else self._folded.get(names.folded(name))) is not None:
            return Column(key, lambda row: row.get(key), key)
        first, *rest = name.split(".")
        if not rest or not (root := self.find(first)):
            return None
        column = Column(name, lambda row: _descend(root.get(row), rest))
        return column if any(column.get(row) is not None for row in self.rows) else None

    def each(self, candidates: Iterable[str]) -> Iterator[Column]:
        return filter(None, map(self.find, candidates))

    def first(self, candidates: Iterable[str]) -> Column | None:
        """The first of these columns that has a value, or else the first that exists."""
        found = list(self.each(candidates))
        return next(filter(self.values, found), found[0] if found else None)

    def values(self, column: Column) -> list[Any]:
        return [value for value in map(column.get, self.rows) if value not in (None, "", [])]

    def named(self, option: str) -> Column:
        """The column or the template that a user gave."""
        if column := self.find(option):
            return column
        template = _LINE_BREAK.sub("\n", option)
        pieces: list[str | Column] = []
        end = 0
        for place in _PLACE.finditer(template):
            if place["name"] and (column := self.find(place["name"])):
                pieces += [template[end : place.start("name") - 1], column]
                end = place.end()
            elif place["name"] and not place["script"]:
                raise NoColumn(place["name"])
        if not pieces:
            raise NoColumn(option)

        def fill(row: Row) -> str:
            texts = [piece if isinstance(piece, str) else spelling(piece.get(row)) for piece in pieces]
            # The template's own words do not make a prompt of an empty row.
            return "".join(texts) + template[end:] if any(texts[1::2]) else ""

        return Column(option, fill)

    def describe(self) -> str:
        """Each column with an example, for a message."""
        examples: dict[str, Any] = {}
        for row in self.rows[:20]:
            for key, value in row.items():
                inner = value if isinstance(value, dict) and value else {None: value}
                for name, item in inner.items():
                    path = key if name is None else f"{key}.{name}"
                    examples[path] = examples.get(path) or spelling(item)[:60]
        shown = list(examples.items())[:40]
        width = min(max((len(name) for name, _ in shown), default=0), 40)
        return "\n".join(f"  {name[:60]:<{width}}  {example!r}" for name, example in shown)


def _descend(value: Any, path: Sequence[str]) -> Any:
    for step in path:
        value = listed(value)
        if isinstance(value, dict):
            alike = (item for key, item in value.items() if names.folded(key) == names.folded(step))
            value = value[step] if step in value else next(alike, None)
        elif (
            isinstance(value, list) and re.fullmatch(r"-?\d+", step) and -len(value) <= int(step) < len(value)
        ):
            value = value[int(step)]
        else:
            return None
    return value
