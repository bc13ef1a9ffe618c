"""How a build held its mix, and what to add where a domain ran short."""

import math
from collections.abc import Iterator

from passband._support.wording import counted, one_line, percent
from passband.recipe.mixing import quotas_of
from passband.records.measuring import DomainRecord
from passband.records.provenance import Provenance
from passband.reporting.page import MOST_ROWS, Block, Table

HEAD = ("domain", "share", "prompts", "measured", "rollouts", "in band", "kept", "short by")


def _domains(record: Provenance) -> dict[str, DomainRecord]:
    measuring = record.measuring.value
    return measuring.domains if measuring and not record.recipe.sample else {}


def lines(record: Provenance) -> list[list[str]]:
    """The rows of a table under `HEAD`. Of too many, those that ran short and the largest are shown."""
    domains = sorted(_domains(record).items(), key=lambda each: (not each[1].short, -each[1].share))
    return [
        [
            one_line(name, 40),
            percent(domain.share),
            *(
                f"{n:,}"
                for n in (domain.prompts, domain.measured, domain.rollouts, domain.in_band, domain.kept)
            ),
            f"{domain.short:,}" if domain.short else "",
        ]
        for name, domain in domains[:MOST_ROWS]
    ]


def section(record: Provenance) -> Iterator[Block]:
    if rows := lines(record):
        caption = "Each domain was measured only as far as its share of the set could use it."
        yield Table(" ".join([caption, *shortfalls(record)]), [name.capitalize() for name in HEAD], rows)


def shortfalls(record: Provenance) -> Iterator[str]:
    """Which domains ran short, what that did to the set, and how many rows would make it good."""
    domains, recipe, kept = _domains(record), record.recipe, record.counts.buckets["prompts"]
    short = {one_line(name, 40): domain for name, domain in domains.items() if domain.short}
    aim = f"for --keep {recipe.keep}" if recipe.keep else "to match the other domains"
    for name, domain in list(short.items())[:MOST_ROWS]:
        fix = "Add prompts in its band, or change the mix."
        if domain.in_band:
            rows = math.ceil(domain.short * domain.prompts / domain.in_band)
            fix = f"Add about {counted(rows, 'row')} like its own, or lower its share."
        yield (
            f"The domain {name} ran short: it has {counted(domain.in_band, 'prompt')} in the band, and needs "
            f"{domain.short:,} more {aim}. {fix}"
        )
    if not short:
        return
    quotas = quotas_of(recipe.mix or {}, recipe.keep or 0)
    doubtful = [
        one_line(name, 40)
        for name, domain in domains.items()
        if not domain.short
        and domain.in_band_share
        and max(domain.in_band_share.value * domain.prompts, domain.in_band) < quotas[name]
    ]
    if doubtful:
        yield f"Once that is mended, {', '.join(doubtful[:MOST_ROWS])} will probably run short too."
    less = f", {recipe.keep - kept:,} short of --keep" if recipe.keep else ""
    yield f"The shares were held, so the set has {counted(kept, 'prompt')}{less}."
