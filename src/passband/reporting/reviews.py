"""The section of a build's report about its review."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from passband._support.wording import counted, moment, of_all, percent, shortened, spoken
from passband.records.folder import Folder
from passband.records.provenance import Provenance
from passband.records.reviews import Reviews
from passband.reporting import charts
from passband.reporting.charts import stacked
from passband.reporting.page import MOST_ROWS, Bars, Block, Paragraph, Series, Table

if TYPE_CHECKING:
    from passband.estimating import SampleEstimate

_INTERVAL = (
    Series("at least", charts.PLUM),
    Series("up to the estimate", "#b98cbc"),
    Series("up to the interval's end", "#e8d9e9"),
)


def review(folder: Folder) -> Iterator[Block]:
    # Most builds have no review, and are spared the estimator's imports.
    if Reviews(folder.path).path.exists():
        yield from _estimates(folder)
    yield from _corrections(folder.provenance)


def _estimates(folder: Folder) -> Iterator[Block]:
    from passband.estimating import estimates_of, label

    if (found := estimates_of(folder)) is None:
        return
    reviewed = counted(sum(found.verdicts.values()), "prompt")
    verdicts = ", ".join(f"{n:,} {label(finding).lower()}" for finding, n in found.verdicts.items() if n)
    yield Paragraph(
        f"{counted(len(found.reviewers), 'reviewer')} gave verdicts on {reviewed}: "
        f"{verdicts}. Suspect prompts are reviewed first, so these counts are no estimate of the pool."
        + " For one, review a random sample with `passband review --sample N`."
        * (not found.samples)
    )
    yield from map(_sample, found.samples)


def _sample(sample: "SampleEstimate") -> Block:
    from passband.estimating import BUCKET_NAMES, label

    if not sample.shares:
        return Paragraph(str(sample))
    rows = [
        stacked(
            *(label(finding, sample.bucket), _INTERVAL, (low, share - low, high - share), 1),
            *(percent(share), f"{percent(low)} to {percent(high)}"),
        )
        for finding, (share, low, high) in sample.shares.items()
    ]
    more = "".join(
        f" About {n:,} more reviews would narrow them to ±{100 * m:.0f} points." for m, n in sample.more
    )
    return Bars(
        f"Estimated make-up of the {sample.population:,} {BUCKET_NAMES[sample.bucket]} prompts of the build of "
        f"{moment(sample.built)}, from {sample.reviewed:,} verdicts on a seeded, stratified random sample. The "
        f"intervals are Korn and Graubard's, and assume that the verdicts are right.{more}",
        ("Verdict", "", "Share", "95% interval"),
        rows,
        _INTERVAL,
    )


def _corrections(record: Provenance) -> Iterator[Block]:
    if shown := record.corrections[:MOST_ROWS]:
        yield Table(
            f"Verdicts of the review that changed a row of this build.{of_all(len(shown), len(record.corrections))}",
            ("Prompt", "Verdict", "Gold", "Now", "Reviewer"),
            [
                [
                    shortened(cell, 80)
                    for cell in (c.id, spoken(c.verdict), c.gold, c.corrected_gold or "set aside", c.reviewer)
                ]
                for c in shown
            ],
            5,
        )
