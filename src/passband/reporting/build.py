"""The report of a build."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from passband._support.wording import counted, moment, percent, shortened
from passband.errors import PassbandError
from passband.pools.values import Row
from passband.records.folder import Folder, changed_outputs
from passband.records.provenance import Provenance
from passband.reporting import charts, composition, domains, facts, measurements, movement, removals, reviews
from passband.reporting.charts import stacked
from passband.reporting.interpretation import fixed_cost, interpretation
from passband.reporting.page import Bars, Block, Page, Series
from passband.reporting.row_statistics import RowStatistics
from passband.reporting.sources import Sources
from passband.verifiers import Judge

_HEADLINE_GROUP_SIZE = 8


def build_page(path: Path) -> Page:
    folder = Folder(path)
    record = folder.provenance
    if changed := next(changed_outputs(path, record.outputs, record.outputs), None):
        raise PassbandError(
            f"{path}: {changed}, so a report would not describe it. Run the build again to rewrite it."
        )
    sources = Sources(Judge(record.recipe), record.verifier_object)
    stats, first_removed = RowStatistics(folder, sources), dict[str, Row]()
    for row in folder.rows("removed"):
        sources.add("removed", row)
        first_removed.setdefault(row["reason"], row)
    model, checkpoint = (
        shortened(fact.value or "", 72) for fact in (record.policy.model, record.policy.checkpoint)
    )
    played = f", in episodes of {shortened(record.environment.name, 72)}" if record.environment else ""
    return Page(
        "prompt set report",
        shortened(record.name.value or path.name),
        f"Measured with {model}, checkpoint {checkpoint}{played} · {moment(record.finished.value)}",
        list(_headlines(stats, record)),
        " ".join(interpretation(record, sources)),
        {
            "From raw to kept": chain(_funnel(stats, record), removals.reasons(first_removed, record)),
            "Domains": domains.section(record),
            "Pass rates": measurements.pass_rates(stats, record),
            "Rollouts spent and saved": measurements.spending(stats, record),
            "Silent groups": measurements.silent_groups(stats, record),
            "Truncation": measurements.truncation(stats, record),
            "Sources and subjects": composition.section(stats, sources),
            "Leaks": removals.leaks(record, sources.images["all"]),
            "Movement": movement.section(record),
            "Review": reviews.review(folder),
            "Provenance": facts.provenance_of(folder),
        },
    )


def _headlines(stats: RowStatistics, record: Provenance) -> Iterator[tuple[str, str]]:
    counts, measuring, found = record.counts, record.measuring.value, record.decontamination.value
    yield f"{counts.buckets['prompts']:,}", f"kept, of {counted(counts.read, 'row')} read"
    if counts.measured and measuring:
        fixed = fixed_cost(record)
        saving = f", {1 - counts.rollouts / fixed[1]:.0%} fewer than a fixed {fixed[0]}" if fixed else ""
        yield (
            f"{counts.rollouts / counts.measured:.1f}",
            f"{'episodes' if record.environment else 'rollouts'} per prompt{saving}",
        )
    if counts.buckets["prompts"]:
        before, after = measurements.silent_before_and_after(stats, _HEADLINE_GROUP_SIZE)
        yield (
            f"{before:.0%} → {after:.0%}",
            f"expected silent groups of {_HEADLINE_GROUP_SIZE}, "
            + ("before and after" if counts.measured == len(stats) else "among measured and kept prompts"),
        )
    if found:
        yield f"{sum(found.removals.values()):,}", "rows removed for matching an eval item"
    else:
        yield "Unchecked", "for leaks: no eval suite was given"


def _funnel(stats: RowStatistics, record: Provenance) -> Iterator[Block]:
    counts = record.counts
    stages = {
        "Read": counts.read,
        "Screened": counts.screened,
        "Decontaminated" if record.decontamination.value else "Not decontaminated": counts.decontaminated,
        "Deduplicated": counts.deduplicated,
        "Measured": counts.measured,
        "Kept": counts.buckets["prompts"],
    }
    places = [
        (s, n) for s, n in zip(measurements.PLACE_SERIES[:-1], stats.total().tolist(), strict=False) if n
    ]
    rows, before = [], counts.read
    for label, left in stages.items():
        whole = [(Series(label, charts.TEAL if label == "Kept" else charts.GREY), left)]
        parts = dict(places if label == "Measured" else whole)
        cells = f"{left:,}", percent(left, counts.read), f"−{before - left:,}" if left < before else ""
        rows.append(stacked(label, parts, parts.values(), counts.read, *cells))
        before = left
    yield Bars(
        "Rows left after each stage. Screening sets aside rows that cannot be verified, are too long for the policy, "
        "or were found broken in review. Only measuring costs rollouts; its bar shows where the prompts were placed.",
        ("Stage", "", "Rows", "Of read", "Change"),
        rows,
        [Series(f"{series.label} ({n:,})", series.colour) for series, n in places],
    )
