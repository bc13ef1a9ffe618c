"""A build's result, and what it means."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from passband._support.wording import duration, spoken, text_table
from passband.building.screening import COPIES
from passband.contamination.record import LAYERS
from passband.errors import FAILURES, PassbandError
from passband.records.folder import Folder, file_of
from passband.records.imports import sentence
from passband.records.measuring import Estimate, Projection
from passband.records.provenance import Cost, Counts, Provenance
from passband.reporting import domains, movement
from passband.reporting.interpretation import fixed_cost, interpretation
from passband.reporting.sources import Sources
from passband.types import Bucket

_LABELS = {
    "prompts": "kept",
    "always_solved": "always solved",
    "never_solved": "never solved",
    "reserve": "reserve",
}


@dataclass(frozen=True, repr=False)
class Built:
    """What `build` returns. Printing it gives the closing summary."""

    path: Path
    provenance: Provenance
    cost: Cost
    """What this call paid. Rollouts found in the ledger are free."""
    projection: Projection | None = None
    """Under `sample`, the full build as the sample predicts it. No prompt set is written then."""
    sources: Sources = field(kw_only=True, compare=False)
    """Counts by pool and by verifier."""

    @property
    def counts(self) -> Counts:
        """The number of rows after each stage, and in each bucket."""
        return self.provenance.counts

    @property
    def prompts(self) -> list[dict[str, Any]]:
        """The training set's rows, in training order."""
        return list(self.rows("prompts"))

    def rows(self, bucket: Bucket) -> Iterator[dict[str, Any]]:
        if self.projection:
            raise PassbandError(
                "A sample writes no prompt set. Build again without `sample`; its rollouts are reused."
            )
        return Folder(self.path).rows(bucket)

    def __repr__(self) -> str:
        record, kept = self.provenance, self.counts.buckets["prompts"]
        lines = [
            *_funnel(self.counts),
            "",
            *text_table(self.sources.head, self.sources.lines(), left=(0,)),
            "",
        ]
        if mixed := domains.lines(record):
            lines += [*text_table(domains.HEAD, mixed, left=(0,)), ""]
        lines += [*_spending(record, self.cost), *interpretation(record, self.sources)]
        if record.imports:
            lines.append(sentence(record.imports))
        if record.movement:
            lines += movement.lines(record.movement)
        if self.projection:
            lines += ["", *_forecast(self.projection, self.cost)]
        elif kept:
            lines += [
                "",
                f"The set: {self.path / file_of('prompts')}",
                f"The report: {self.path / 'report.html'}",
            ]
        return "\n".join(lines)


class EmptySet(PassbandError):
    """No prompt was kept. The other buckets, the provenance and the ledger were written."""

    def __init__(self, built: Built) -> None:
        super().__init__(f"No prompt was kept, so no prompt set was written.\n\n{built}")
        self.built = built


def _funnel(counts: Counts) -> Iterator[str]:
    removed = counts.reasons["removed"]
    late = counts.deduplicated - sum(
        counts.buckets[bucket] for bucket in counts.buckets if bucket != "removed"
    )
    failures = {name: removed.get(name, 0) for name in FAILURES}
    failures["too_long"] = late - sum(failures.values())
    screening = {n: count - failures.get(n, 0) for n, count in removed.items() if n not in (*LAYERS, *COPIES)}

    def line(label: str, count: int, parts: dict[str, int], verb: str = "less ") -> str:
        listed = ", ".join(f"{n:,} {spoken(name)}" for name, n in parts.items() if n)
        return f"{label:<16}{count:>10,}" + (f"   {verb}{listed}" if listed else "")

    yield line("read", counts.read, {})
    yield line("screened", counts.screened, screening)
    yield line("decontaminated", counts.decontaminated, {name: removed.get(name, 0) for name in LAYERS})
    yield line("deduplicated", counts.deduplicated, {name: removed.get(name, 0) for name in COPIES})
    yield line(
        "measured",
        counts.measured,
        failures | {"not_measured": counts.reasons["reserve"].get("not_measured", 0)},
    )
    for bucket, count in counts.buckets.items():
        if bucket != "removed":
            yield line(
                f"  {_LABELS[bucket]}", count, counts.reasons[bucket] if bucket == "reserve" else {}, ""
            )


def _spending(record: Provenance, cost: Cost) -> Iterator[str]:
    counts, measuring = record.counts, record.measuring.value
    if counts.measured and measuring:
        fixed = fixed_cost(record)
        saving = f", where {fixed[0]} fixed would take {fixed[1]:,}" if fixed else ""
        yield f"{counts.rollouts:,} rollouts, {counts.rollouts / counts.measured:.1f} per prompt{saving}."
        if counts.tokens:
            yield f"They hold {counts.tokens:,} tokens, {counts.tokens / counts.measured:,.0f} per prompt."
        if reuse := record.reuse:
            yield (
                f"Begun under another token limit: {reuse.whole:,} that stand as they were, {reuse.cut:,} cut off "
                f"and {reuse.continued:,} continued."
            )
        paid = f"This run drew {cost.rollouts:,} ({cost.tokens:,} tokens in {duration(cost.seconds)})"
        yield (
            f"{paid} and {cost.probes} short probes."
            if cost.rollouts
            else "All of them came from the ledger."
        )


def _forecast(projection: Projection, cost: Cost) -> Iterator[str]:
    def spread(estimate: Estimate) -> str:
        return f"{estimate.value:,.0f} ({estimate.low:,.0f} to {estimate.high:,.0f})"

    yield f"From {projection.sampled:,} of {projection.prompts:,} prompts, the full build should give (90% ranges):"
    yield f"  kept prompts  {spread(projection.kept)}"
    yield f"  rollouts      {spread(projection.rollouts)}"
    yield f"  tokens        {spread(projection.tokens)}"
    if cost.rollouts:
        rollouts, pace = projection.rollouts, cost.seconds / cost.rollouts
        usual, least, most = (
            duration(count * pace) for count in (rollouts.value, rollouts.low, rollouts.high)
        )
        hours = f"{rollouts.value * pace / 3600:.2f}"
        yield f"  hours         {hours}: {usual} ({least} to {most}) at this sample's pace"
    yield "No prompt set was written. Run the command without --sample; these rollouts are reused."
