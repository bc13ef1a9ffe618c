"""The rows of the five output files."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from passband.building.framing import with_columns
from passband.building.measuring import Placed
from passband.building.screening import Screening
from passband.building.training_order import training_order
from passband.recipe import Recipe
from passband.records.decisions import Conclusions
from passband.records.ledger import Ledger
from passband.records.rows import row_of
from passband.types import BUCKETS, CONFIRMED_AT, Bucket, Prompt, Removal

Row = dict[str, Any]


def conclusions_of(placed: Placed, recipe: Recipe, ledger: Ledger) -> Conclusions:
    """All that measuring says about each row. A field that is added here is written, recorded and audited."""
    found, decisions = placed.placements, placed.decisions
    placement, digests = np.full(len(decisions.ids), -1, np.int32), np.zeros(len(decisions.ids), np.int64)
    names = ["mean_tokens", *(("mean_reward", "reward_std") if found.record.graded else ())]
    means = np.full((len(decisions.ids), len(names)), np.nan)
    distinct: dict[bytes, int] = {}
    for at in np.flatnonzero(decisions.dropped == 0).tolist():
        bucket, rollouts = BUCKETS[found.bucket.item(at)], found.rollouts.item(at)
        basis = decisions.basis(at, ledger)
        fields: Row = {"reason": found.reason(at)}
        if rollouts:
            fields |= {
                "successes": found.successes.item(at),
                "rollouts": rollouts,
                "p_hat": found.p_hat.item(at),
                "interval": [round(found.low.item(at), 4), round(found.high.item(at), 4)],
                "truncated": basis.counts["truncated"],
                "no_answer": basis.counts["no_answer"],
            }
            if "counted" in basis.counts:
                fields["counted"] = basis.counts["counted"]
            means[at] = list(basis.means(found.record.graded).values())
        if bucket in ("always_solved", "never_solved"):
            fields["confirmed"] = rollouts >= CONFIRMED_AT
        placement[at] = distinct.setdefault(orjson.dumps([bucket, fields]), len(distinct))
        digests[at] = basis.digest
    kept = np.flatnonzero(found.bucket == BUCKETS.index("prompts")).astype(np.int32)
    order = training_order(
        placed.prompts.view(kept.tolist()),
        found.p_hat[kept].tolist(),
        recipe,
        recipe.seed,
        mixed=bool(recipe.mix),
    )
    measuring = found.record.model_dump(mode="json")
    placements = list(map(orjson.loads, distinct))
    return Conclusions(placements, measuring, placement, digests, kept[order], names, means)


def placed_rows(bucket: Bucket, placed: Placed, concluded: Conclusions) -> Iterator[Row]:
    positions = concluded.positions(bucket)
    for at, prompt in zip(positions, placed.prompts.view(positions), strict=True):
        yield row_of(prompt, **concluded.fields(at))


def removed_rows(screening: Screening, placed: Placed, recipe: Recipe) -> Iterator[Row]:
    for position in sorted(screening.removed):
        yield _removed_row(with_columns(screening.pool[position], recipe), screening.removed[position])
    for position in sorted(placed.dropped):
        yield _removed_row(placed.prompts[position], placed.dropped[position])


def _removed_row(prompt: Prompt, removal: Removal) -> Row:
    if removal.reason == "duplicate":
        # Some pools hold each prompt a hundred times, and the text is in the row that was kept.
        return {"id": prompt.id, "pool": prompt.source, "reason": removal.reason, "match": removal.match}
    return row_of(prompt, reason=removal.reason, detail=removal.detail or None, match=removal.match)


class RowCounter:
    """Counts rows as they pass on their way to or from a file."""

    def __init__(self) -> None:
        self._reasons: dict[Bucket, Counter[str]] = {bucket: Counter() for bucket in BUCKETS}
        self._sums = Counter[str]()

    def over(self, bucket: Bucket, rows: Iterator[Row]) -> Iterator[Row]:
        reasons, sums = self._reasons[bucket], self._sums
        for row in rows:
            reasons[row["reason"]] += 1
            if "rollouts" in row:
                sums["measured"] += 1
                for name in ("rollouts", "successes", "truncated", "no_answer"):
                    sums[name] += row[name]
            yield row

    def counts(self) -> Row:
        """The fields of `Counts` that the files alone determine."""
        sums, buckets = self._sums, {bucket: reasons.total() for bucket, reasons in self._reasons.items()}
        wrong = sums["rollouts"] - sums["successes"] - sums["truncated"] - sums["no_answer"]
        return {
            "read": sum(buckets.values()),
            "measured": sums["measured"],
            "buckets": buckets,
            "reasons": {bucket: dict(sorted(reasons.items())) for bucket, reasons in self._reasons.items()},
            "rollouts": sums["rollouts"],
            "outcomes": {"solved": sums["successes"], "wrong": wrong}
            | {k: sums[k] for k in ("no_answer", "truncated")},
        }
