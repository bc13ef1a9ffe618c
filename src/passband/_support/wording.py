"""Numbers and users' text, in the form that a reader sees."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime


def percent(part: float, whole: float = 1) -> str:
    """Never rounded to 0% or 100% unless it is that."""
    if not whole or math.isnan(part):
        return "–"
    share = part / whole
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def shortened(text: str, most: int = 120) -> str:
    """Both ends of a long text, since what tells it from others may be at either."""
    return text if len(text) <= most else f"{text[: most * 2 // 3]} […] {text[-(most // 3) :]}"


def one_line(text: str, most: int) -> str:
    """With no line break, and nothing that a terminal would act on."""
    return " ".join("".join(c if c.isprintable() else " " for c in shortened(text, most)).split())


def did_you_mean(typed: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence that offers the nearest known name, after a space; or nothing, if none has 60% of its letters."""
    from rapidfuzz import fuzz, process

    nearest = process.extractOne(typed, list(known), scorer=fuzz.ratio, score_cutoff=60)
    return f" Did you mean {prefix}{nearest[0]}?" if nearest else ""


def spoken(name: str) -> str:
    return name.replace("_", " ")


def moment(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC" if time else "unknown"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def of_all(shown: int, total: int) -> str:
    """The end of a caption, where a table is cut short."""
    return f" {shown:,} of {total:,} are shown." if shown < total else ""


def text_table(
    head: Sequence[str], rows: Iterable[Sequence[str]], *, left: Sequence[int] = ()
) -> Iterator[str]:
    """Lines of aligned columns. Those numbered in `left` hold text, and the others numbers."""
    lines = [head, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell.ljust(widths[at]) if at in left else cell.rjust(widths[at]) for at, cell in enumerate(line)
        )
        yield "  ".join(cells).rstrip()
