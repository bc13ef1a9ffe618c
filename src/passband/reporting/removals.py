"""The sections of a build's report about rows that were set aside. They quote no row and no eval item."""

from collections.abc import Iterator

from passband._support.wording import counted, of_all, percent, shortened, spoken
from passband.contamination.record import LeakRecord
from passband.pools.values import Row
from passband.records.provenance import Provenance
from passband.records.publishing import LEAK_PAGE
from passband.reporting.page import MOST_ROWS, Block, Paragraph, Table

COPY_RULE = (
    "A copy holds a whole eval item, apart from formatting. A variant is any other removed row: a rewording, a "
    "translation, or the same problem with other numbers or another question. Variants are removed as a "
    "precaution, and one with another gold does not give the item's answer away."
)
_NEAR_MISSES_SHOWN = 4


def reasons(first: dict[str, Row], record: Provenance) -> Iterator[Block]:
    """`first` has each reason's first row in `removed.jsonl`."""
    counts = sorted(record.counts.reasons["removed"].items(), key=lambda item: -item[1])
    if counts:
        rows = [(spoken(name), _example(first.get(name)), f"{n:,}") for name, n in counts[:MOST_ROWS]]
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


def leaks(record: Provenance, with_images: int) -> Iterator[Block]:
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
        f"{thresholds}. "
        + (f"It removed {total:,}: {layers}." if total else "It found no leak.")
        + f" Only text is compared, so the images of {counted(with_images, 'row')} were not."
        * bool(with_images)
    )
    yield Paragraph(
        f"{COPY_RULE} This report quotes no eval item. The build sets the rows beside their items in `{LEAK_PAGE}`."
    )
    yield from leak_counts(found)
    if nearest := found.nearest_kept[:_NEAR_MISSES_SHOWN]:
        yield Table(
            "The rows that came closest to an eval item without being removed as leaks.",
            ("Row", "Eval item", "Its SHA-256", "Layer", "Score"),
            [
                (
                    shortened(n.id),
                    shortened(f"{n.suite}, {n.item}"),
                    (n.item_sha256 or "–")[:12],
                    n.layer,
                    f"{n.score:.2f}",
                )
                for n in nearest
            ],
            4,
        )


def leak_counts(found: LeakRecord) -> Iterator[Block]:
    suites = sorted(found.suites, key=lambda suite: -suite.removed)[:MOST_ROWS]
    rows = []
    for s in suites:
        if s.copied is None or s.copies is None:
            cells = ["–", f"{s.leaked:,}", f"{s.removed:,}", "–", "–", "–"]
        else:
            counts = s.leaked, s.removed, s.copies, s.removed - s.copies, s.same_answer or 0
            cells = [f"{s.copied:,} ({percent(s.copied, s.items)})", *(f"{count:,}" for count in counts)]
        rows.append((shortened(s.name), f"{s.items:,}", *cells))
    yield Table(
        "How much of each eval suite was in the pools. An item is copied if a removed row holds it whole, and matched "
        "if it has a copy or a variant." + of_all(len(suites), len(found.suites)),
        (
            "Suite",
            "Items",
            "Copied",
            "Matched",
            "Rows removed",
            "Copies",
            "Variants",
            "Variants with the item's gold",
        ),
        rows,
    )
