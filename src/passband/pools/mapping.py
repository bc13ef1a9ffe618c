"""Turning a source's rows into the parts of prompts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Literal

from passband.errors import PassbandError
from passband.pools.columns import NoColumn, RowSample
from passband.pools.layout import Layout, Parts
from passband.pools.recognition import UnclearColumn, recognise
from passband.pools.values import BadRow, Row
from passband.recipe import Source

Role = Literal["pool", "suite"]

SAMPLE_ROWS = 256
"""How many rows the columns are recognised from. Set by judgement."""


def _some(rows: Iterator[Row]) -> list[Row]:
    """A sample's worth of rows, or fewer if they are very long."""
    taken, size = [], 0
    for row in islice(rows, SAMPLE_ROWS):
        taken.append(row)
        size += len(str(row))
        if size > 2**23:
            break
    return taken


def _parts_of(layout: Layout) -> tuple[object, ...]:
    present = map(bool, (layout.id, layout.verifier, layout.rules))
    choices = layout.choices and layout.choices.label
    return layout.published, layout.prompt.label, choices, len(layout.tests), *present


class RowMapper:
    """Maps one source. Rows with other keys than the first ones, as in joined files, are recognised anew."""

    def __init__(self, source: Source, role: Role, need_gold: bool, stateful: bool = False) -> None:
        self.source, self.role, self.need_gold, self.stateful = source, role, need_gold, stateful
        self.mapping: dict[str, str] = {}

    def parts(self, rows: Iterator[Row]) -> Iterator[Parts]:
        head = _some(rows)
        if not head:
            return
        sample = RowSample(head)
        main = self._recognised(sample)
        usual_keys = {key for row in head if main.prompt.get(row) for key in row}
        layouts: dict[tuple[str, ...], Layout] = {}
        rows = chain(head, rows)
        for row in rows:
            if layout := layouts.get(tuple(row)):
                yield layout.parts(row)
                continue
            ahead = [row, *_some(rows)]
            shapes = defaultdict(list)
            for each in ahead:
                shapes[tuple(each)].append(each)
            if len(layouts) > 4096:
                layouts.clear()
            for each in ahead:
                if (keys := tuple(each)) not in layouts:
                    layouts[keys] = self._for_shape(RowSample(shapes[keys]), main, usual_keys)
                    self._note(layouts[keys])
                yield layouts[keys].parts(each)

    def _for_shape(self, alike: RowSample, main: Layout, usual_keys: set[str]) -> Layout:
        familiar = usual_keys.issuperset(alike.keys)
        has_prompt = bool(alike.values(main.prompt))
        has_gold = not main.gold or bool(alike.values(main.gold))
        if familiar and has_prompt and (has_gold or (main.gold and main.gold.key in alike.keys)):
            return main
        try:
            own = self._layout(alike)
        except (UnclearColumn, NoColumn):
            # A row that merely lacks a value is kept, and screening says what it lacks.
            return main if familiar or has_prompt else self._recognised(alike)
        same_parts = _parts_of(own) == _parts_of(main)
        return main if has_prompt and has_gold and same_parts else own

    def _layout(self, sample: RowSample) -> Layout:
        """An environment finds a task's columns as the source wrote them, whatever else they are taken for."""
        layout = recognise(sample, self.source)
        if not self.stateful:
            return layout
        if "prompt" in sample.keys and layout.prompt.key != "prompt" and not self.source.prompt:
            layout = recognise(sample, self.source.model_copy(update={"prompt": "prompt"}))
        state = {column.key for column in (layout.gold, layout.id, layout.subject, *layout.tests) if column}
        state |= set(layout.choices.keys if layout.choices else ())
        layout = replace(layout, used=layout.used - (state - {"id", "gold", "subject"}))
        if self.need_gold:
            return layout
        return replace(layout, kind="verbatim", choices=None, tests=(), rules=None, checked_by=None)

    def _note(self, layout: Layout) -> None:
        for part, label in layout.mapping().items():
            known = self.mapping.setdefault(part, label)
            if label not in known.split(" or "):
                self.mapping[part] = f"{known} or {label}"

    def _recognised(self, sample: RowSample) -> Layout:
        try:
            layout = self._layout(sample)
        except NoColumn as error:
            hint = "Name one of them. A dot reaches into a nested column, and a template has {braces}."
            raise self._refusal(f"there is no column {str(error)!r}", sample, hint) from None
        except BadRow as error:
            raise PassbandError(f"{self.source.path}, in one of the first rows: {error}") from None
        except UnclearColumn as error:
            raise self._refusal(str(error), sample, self._hint(error.part)) from None
        if self.need_gold and not layout.has_gold:
            cause = "cannot tell which column holds the gold (the reference answer)"
            raise self._refusal(cause, sample, self._hint("gold"))
        return layout

    def _hint(self, part: str) -> str:
        flag = f"--{'eval-' if self.role == 'suite' else ''}{part}-column"
        alone = f"'{self.source.path}::{part}=COLUMN'"
        return f"Name it with {flag} COLUMN, or for this {self.role} alone as {alone}."

    def _refusal(self, cause: str, sample: RowSample, fix: str) -> PassbandError:
        return PassbandError(f"{self.source.path}: {cause}. Its columns are:\n{sample.describe()}\n{fix}")
