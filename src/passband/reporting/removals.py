"""The sections of a build's report about rows that were set aside."""

import heapq
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from passband._support.wording import counted, of_all, percent, shortened, spoken
from passband.contamination.record import LAYERS
from passband.records.folder import Folder
from passband.records.provenance import Provenance
from passband.reporting.page import MOST_ROWS, Block, Pairs, Paragraph, Side, Table
from passband.types import question_of

_EXAMPLES_PER_LAYER = 4
_NEAR_MISSES_SHOWN = 4
_CHARACTERS_SHOWN = 480
_TOKEN = re.compile(r"(?:[^\W\u2e80-\u9fff]+|.)\s*", re.DOTALL)

Row = dict[str, Any]


class Removed:
    """From one pass over `removed.jsonl`: each reason's first row, and each layer's weakest matches."""

    def __init__(self, folder: Folder) -> None:
        self.first: dict[str, Row] = {}
        heaps: dict[str, list[tuple[float, int, Row]]] = {layer: [] for layer in LAYERS}
        for number, row in enumerate(folder.rows("removed")):
            self.first.setdefault(row["reason"], row)
            if (heap := heaps.get(row["reason"])) is not None:
                add = heapq.heappush if len(heap) < _EXAMPLES_PER_LAYER else heapq.heappushpop
                add(heap, (-row["match"]["score"], -number, row))
        self.leaks = [row for heap in heaps.values() for *_, row in sorted(heap)]


def reasons(removed: Removed, record: Provenance) -> Iterator[Block]:
    counts = sorted(record.counts.reasons["removed"].items(), key=lambda item: -item[1])
    if counts:
        rows = [(spoken(name), _example(removed.first.get(name)), f"{n:,}") for name, n in counts[:MOST_ROWS]]
        yield Table(
            "Why rows were set aside. `removed.jsonl` holds each one.",
            ("Reason", "First case", "Rows"),
            rows,
            2,
        )


def _example(row: Row | None) -> str:
    if row is None:
        return ""
    match = row.get("match") or {}
    why = row.get("detail") or (f"matches {match['id']}" if "id" in match else "")
    return shortened(f"{row['id']}: {why}" if why else row["id"], 160)


def leaks(removed: Removed, record: Provenance) -> Iterator[Block]:
    found = record.decontamination.value
    if found is None:
        yield Paragraph(
            "No eval suite was given, so nothing was decontaminated. The set may hold any benchmark's items."
        )
        return
    total = sum(found.removals.values())
    layers = ", ".join(f"{n:,} {layer}" for layer, n in found.removals.items() if n)
    items = counted(sum(suite.items for suite in found.suites), "eval item")
    thresholds = " and ".join(f"{value:g} ({layer})" for layer, value in found.thresholds.items())
    yield Paragraph(
        f"The build compared {counted(found.rows, 'row')} with {items} "
        f"by the `{found.method}` matcher, which removes exact and normalized copies, and rows that score from "
        f"{thresholds}. " + (f"It removed {total:,}: {layers}." if total else "It found no leak.")
    )
    suites = sorted(found.suites, key=lambda suite: -suite.removed)[:MOST_ROWS]
    yield Table(
        "How much of each eval suite was in the pools. An item has leaked if a removed row matches it."
        + of_all(len(suites), len(found.suites)),
        ("Suite", "Items", "Leaked", "Share", "Rows removed"),
        [
            (shortened(s.name), f"{s.items:,}", f"{s.leaked:,}", percent(s.leaked, s.items), f"{s.removed:,}")
            for s in suites
        ],
    )
    head = ("Match", "Row of the pool", "Eval item")
    if removed.leaks:
        yield Pairs(
            "Removed rows beside the items that they matched: for each layer, those with the lowest scores, where a "
            f"mistake is likeliest. What differs is highlighted.{of_all(len(removed.leaks), total)}",
            head,
            [_leak(row) for row in removed.leaks],
        )
    if nearest := found.nearest_kept[:_NEAR_MISSES_SHOWN]:
        yield Pairs(
            "The rows that came closest to an eval item without being removed as leaks.",
            head,
            [_pair(n.layer, n.score, n.id, n.prompt, f"{n.suite}, {n.item}", n.item_prompt) for n in nearest],
        )


def _leak(row: Row) -> tuple[str, Side, Side]:
    match = row["match"]
    ours = f"{row.get('pool', '')}, {row['id']}", question_of(row["prompt"])
    theirs = f"{match['suite']}, {match['id']}", question_of(match["prompt"])
    return _pair(row["reason"], match["score"], *ours, *theirs)


def _pair(
    layer: str, score: float, name: str, text: str, item: str, item_text: str
) -> tuple[str, Side, Side]:
    ours, theirs = (_TOKEN.findall(shortened(each.strip(), _CHARACTERS_SHOWN)) for each in (text, item_text))
    changes = SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    return (
        f"{layer}\n{score:.2f}",
        Side(
            shortened(name), [("".join(ours[i:j]), kind != "equal") for kind, i, j, _, _ in changes if i < j]
        ),
        Side(
            shortened(item),
            [("".join(theirs[i:j]), kind != "equal") for kind, _, _, i, j in changes if i < j],
        ),
    )
