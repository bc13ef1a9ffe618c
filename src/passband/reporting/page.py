"""What a report is made of. Blocks hold plain text, and only the template turns it into HTML."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from passband._support.files import replacing

MOST_ROWS = 40
"""No table is longer, so that a report's size does not grow with its build."""


class Series(NamedTuple):
    label: str
    colour: str


class Element(NamedTuple):
    """An SVG element. `text` is a label's words, and any other shape's tooltip."""

    tag: str
    attributes: dict[str, str | float]
    text: str = ""


@dataclass(frozen=True)
class Paragraph:
    """Here and in captions, `backticks` mark code."""

    text: str


@dataclass(frozen=True)
class Table:
    caption: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """The first so many columns hold text, and the rest numbers."""


class Bar(NamedTuple):
    label: str
    parts: Sequence[tuple[str, float]]
    """Each part's colour, and its length as a share of the full width."""
    cells: Sequence[str]
    note: str = ""
    """Shown under the bar."""


@dataclass(frozen=True)
class Bars:
    """A table with a stacked bar in each row. Unlike an axis, it has room for labels of any length."""

    caption: str
    head: Sequence[str]
    rows: Sequence[Bar]
    legend: Sequence[Series] = ()


@dataclass(frozen=True)
class Plot:
    caption: str
    height: int
    margins: tuple[int, int]
    """Pixels to the left and the right, for labels."""
    shapes: Sequence[Element]
    """These stretch with the page: x runs from 0 to 100."""
    marks: Sequence[Element]
    """Labels and points, which keep their size."""
    legend: Sequence[Series] = ()


class Side(NamedTuple):
    title: str
    spans: Sequence[tuple[str, bool]]
    """Pieces of the text, and whether each is highlighted."""


@dataclass(frozen=True)
class Pairs:
    caption: str
    head: Sequence[str]
    rows: Sequence[tuple[str, Side, Side]]


Block: TypeAlias = Paragraph | Table | Bars | Plot | Pairs


@dataclass(frozen=True)
class Page:
    kind: str
    title: str
    subtitle: str
    headlines: Sequence[tuple[str, str]]
    """A figure and what it is."""
    abstract: str
    sections: dict[str, Iterable[Block]]
    """By title. One with no blocks is left out."""


def write_page(page: Page, path: Path) -> None:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    here = Path(__file__).parent
    environment = Environment(
        loader=FileSystemLoader(here),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Every build pays for compiling the template, and would gain nothing from optimising it.
        optimized=False,
    )
    sections = {title: blocks for title, made in page.sections.items() if (blocks := list(made))}
    style = (here / "report.css").read_text(encoding="utf-8")
    html = environment.get_template("report.html.jinja").render(page=page, sections=sections, style=style)
    with replacing(path) as file:
        file.write(html.encode(errors="replace"))
