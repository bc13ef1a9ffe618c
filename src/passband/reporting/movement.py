"""What became of an earlier build's prompts, for the closing summary and the report."""

from collections import Counter
from collections.abc import Iterator, Mapping

from passband._support.wording import counted, moment, of_all, shortened, spoken
from passband.records.decisions import PASSED_OVER
from passband.records.provenance import Movement, Provenance
from passband.reporting import charts
from passband.reporting.charts import stacked
from passband.reporting.measurements import PLACE_SERIES
from passband.reporting.page import MOST_ROWS, Bars, Block, Paragraph, Series, Table
from passband.reporting.row_statistics import PLACES, SPARE
from passband.statistics.changes import CERTAINTY, LEAST_CHANGE

_SERIES = {
    **{
        "prompts" if name == "in_band" else name: each
        for name, each in zip(PLACES, PLACE_SERIES, strict=True)
    },
    "over_mix": PLACE_SERIES[SPARE],
    "reserve": Series("reserve", charts.GREY),  # Format 1 does not say where in the reserve.
    "removed": Series("removed", charts.INK),
    "absent": Series("no longer in the pools", charts.PINK),
    "new": Series("new, or removed before", charts.PALE_GREY),
}
_REGRESSIONS_LISTED = 10


def _by_series(counts: Mapping[str, int]) -> Counter[Series]:
    """In the order from hard to easy."""
    merged = Counter[Series]()
    for name, series in _SERIES.items():
        merged[series] += counts.get(name, 0)
    return +merged


def _flows(moved: Movement) -> dict[Series, Counter[Series]]:
    flows = {series: Counter[str]() for series in _SERIES.values()}
    for before, after in moved.moves.items():
        flows[_SERIES[before]].update(after)
    return {before: _by_series(after) for before, after in flows.items() if after}


def _listed(counts: Mapping[Series, int]) -> str:
    return "; ".join(f"{count:,} {series.label}" for series, count in counts.items())


def _totals(moved: Movement) -> Iterator[str]:
    kept = moved.moves.get("prompts", {})
    joined = sum(after.get("prompts", 0) for before, after in moved.moves.items() if before != "prompts")
    stayed, passed_over = kept.get("prompts", 0), sum(kept.get(reason, 0) for reason in PASSED_OVER)
    yield (
        f"Since the earlier build, {counted(stayed, 'prompt')} stayed in the set, "
        f"{sum(kept.values()) - stayed - passed_over:,} left it and {joined:,} joined."
    )
    if passed_over:
        yield f"Another {passed_over:,} of the earlier set were not needed or not placed, and may still be in the band."
    if moved.removed:
        why = ", ".join(f"{count:,} {spoken(reason)}" for reason, count in moved.removed.items())
        yield f"This build removed {sum(moved.removed.values()):,} of the earlier build's prompts: {why}."


def _changes(moved: Movement) -> Iterator[str]:
    if moved.compared is None:
        yield (
            "passband 0.1.0 did not record which pass rates changed beyond chance, nor the prompts that it removed. "
            "Run the build again to learn that."
        )
    elif moved.compared:
        yield (
            f"Of {counted(moved.compared, 'prompt')} that both builds measured, {sum(moved.easier.values()):,} are "
            f"shown to be easier and {sum(moved.harder.values()):,} harder. "
            "The others held, or had too few rollouts to tell."
        )
        if moved.rechecked:
            again = counted(moved.rechecked, "always-solved prompt")
            yield f"Regressions among the {again} measured again: {moved.regressed:,}."


def lines(moved: Movement) -> Iterator[str]:
    yield from _totals(moved)
    for before, after in _flows(moved).items():
        yield f"  {after.total():,} {before.label} -> {_listed(after)}"
    yield from _changes(moved)


def section(record: Provenance) -> Iterator[Block]:
    if (moved := record.movement) is None:
        return
    yield Paragraph(" ".join([*_totals(moved), *_changes(moved)]))
    yield _figure(moved, record)
    if moved.compared and (worst := moved.regressions[:_REGRESSIONS_LISTED]):
        rows = [
            (
                shortened(each["id"]),
                "{0} of {0}".format(each["earlier_rollouts"]),
                f"{each['successes']} of {each['rollouts']}"
                + (f", mean reward {each['mean_reward']:.2f}" if "mean_reward" in each else ""),
            )
            for each in worst
        ]
        yield Table(
            "The worst regressions: always-solved prompts that are shown to be harder, with their successes out of "
            f"rollouts.{of_all(len(worst), moved.regressed)}",
            ("Prompt", "Earlier", "Now"),
            rows,
        )
    yield _chain(record)


def _figure(moved: Movement, record: Provenance) -> Bars:
    flows, rows = _flows(moved), []
    changed = (
        {"Easier": _by_series(moved.easier), "Harder": _by_series(moved.harder)} if moved.compared else {}
    )
    for before, after in flows.items():
        comparable = before not in (_SERIES["new"], _SERIES["not_measured"])
        cells = (f"{counts[before]:,}" if comparable else "–" for counts in changed.values())
        bar = stacked(before.label, after, after.values(), after.total(), f"{after.total():,}", *cells)
        rows.append(bar._replace(note=_listed(after)))
    caption = (
        "Where each of the earlier build's prompts is now. Prompts are matched by id and gold, else by their "
        "question. Both placements rest on few rollouts, so some prompts move even under the same policy."
    )
    if record.chain[-1].band != record.recipe.band:
        caption += " The band has changed too, which moves prompts by itself."
    if changed:
        caption += (
            f" A prompt counts as easier or harder only if its pass rate moved by {LEAST_CHANGE:g} or more with a "
            f"probability of {CERTAINTY:.0%}, given its rollouts and how the rest of the pool moved. Few rollouts "
            "can hide a real change, so the true counts may be higher."
        )
    legend = [
        series for series in dict.fromkeys(_SERIES.values()) if any(series in each for each in flows.values())
    ]
    return Bars(caption, ("Earlier", "Now", "Prompts", *changed), rows, legend)


def _chain(record: Provenance) -> Table:
    links = [(m.checkpoint, m.finished, m.band, m.buckets, m.rollouts) for m in record.chain[-MOST_ROWS:]]
    counts_now = record.counts.buckets, record.counts.rollouts
    now = record.policy.checkpoint.value or "", record.finished.value, record.recipe.band, *counts_now
    return Table(
        "The builds that this one descends from, oldest first, and then this one. Counts of builds under "
        "`--keep` or a budget cover only the prompts that they placed, and do not compare.",
        ("Checkpoint", "Finished", "Band", "Never solved", "Kept", "Always solved", "Rollouts"),
        [
            (
                *(shortened(checkpoint, 30), moment(finished), f"{low:g} to {high:g}"),
                *(f"{buckets[name]:,}" for name in ("never_solved", "prompts", "always_solved")),
                f"{rollouts:,}",
            )
            for checkpoint, finished, (low, high), buckets, rollouts in [*links, now]
        ],
        2,
    )
