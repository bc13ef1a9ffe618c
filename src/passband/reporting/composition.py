"""The section of a build's report about its pools, domains and subjects."""

from collections.abc import Iterator

import numpy as np

from passband._support.wording import percent, shortened
from passband.reporting.charts import stacked
from passband.reporting.measurements import PLACE_SERIES
from passband.reporting.page import Bars, Block, Paragraph, Table
from passband.reporting.row_statistics import KEPT, Groups, RowStatistics
from passband.reporting.sources import Sources

_MOST_GROUPS = 20


def section(stats: RowStatistics, sources: Sources) -> Iterator[Block]:
    yield Table(
        "Each pool, domain and verifier. The last three columns are means over its rollouts. A line that is unlike the "
        "others may be a source that was misread.",
        [name.capitalize() for name in sources.head],
        sources.lines(),
    )
    if not len(stats):
        return
    for what, rows in (("images", sources.images), ("tools", sources.tools)):
        if rows["all"]:
            yield Paragraph(
                f"Rows with {what}: {rows['all']:,} reached measuring, and {rows['kept']:,} of them were kept."
            )
    pools, domains = stats.by_pool(), stats.by_domain()
    if len(pools.names) > 1:
        yield _composition("pool", pools, "")
    if len(domains.names) > 1 and not np.array_equal(domains.of_row, pools.of_row):
        yield _composition("domain", domains, "")
    subjects = stats.by_subject()
    note = ""
    if subjects.clustered:
        note = (
            " Prompts that have no subject are clustered by their words (spherical k-means on TF-IDF), and each "
            "cluster is named for its typical words."
        )
    if subjects.sampled:
        note += (
            f" The clusters' counts are estimates, scaled up from a random {subjects.clustered:,} prompts."
        )
    if (len(subjects.names) > 1 or not subjects.clustered) and (subjects.names != domains.names):
        yield _composition("subject", subjects, note)


def _composition(noun: str, groups: Groups, note: str) -> Bars:
    counts = groups.counts
    order = sorted(range(len(counts)), key=lambda at: (-counts[at].sum(), groups.names[at]))
    shown = order if len(order) <= _MOST_GROUPS else order[: _MOST_GROUPS - 1]
    lines = [(shortened(groups.names[at], 60), counts[at]) for at in shown]
    if rest := order[len(shown) :]:
        lines.append((f"{len(rest):,} smaller {noun}s", counts[rest].sum(axis=0)))
    everything = counts.sum(axis=0)
    rows = [
        stacked(
            *(name, PLACE_SERIES, row, row.sum()),
            *(f"{row.sum():,.0f}", percent(row.sum(), everything.sum())),
            *(f"{row[KEPT]:,.0f}", percent(row[KEPT], everything[KEPT])),
        )
        for name, row in lines
    ]
    return Bars(
        f"Where each {noun}'s prompts were placed, after deduplication. The two shares are the {noun}'s part of "
        f"all those prompts and of the kept set, so their difference shows how the build changed the mix.{note}",
        (noun.capitalize(), "", "Prompts", "Of\u00a0all", "Kept", "Of\u00a0kept"),
        rows,
        [series for series, count in zip(PLACE_SERIES, everything, strict=True) if count],
    )
