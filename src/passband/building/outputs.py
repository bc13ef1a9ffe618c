"""The rows of the five output files. `audit` derives them again with this same code."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from passband.building.framing import with_columns
from passband.building.measuring import Placed
from passband.building.screening import Screening
from passband.building.training_order import training_order
from passband.recipe import Recipe
from passband.records.ledger import Ledger
from passband.records.rows import row_of
from passband.types import BUCKETS, CONFIRMED_AT, Bucket, Prompt, Removal

Row = dict[str, Any]


def placed_rows(bucket: Bucket, placed: Placed, recipe: Recipe, ledger: Ledger) -> Iterator[Row]:
    """The training set in training order; the other buckets in the pool's order."""
    found, decisions = placed.placements, placed.decisions
    positions = [
        at
        for at in np.flatnonzero(found.bucket == BUCKETS.index(bucket)).tolist()
        if at not in placed.dropped
    ]
    if bucket == "prompts":
        order = training_order(
            placed.prompts.view(positions), found.p_hat[positions].tolist(), recipe, recipe.seed
        )
        positions = [positions[i] for i in order]
    for at, prompt in zip(positions, placed.prompts.view(positions), strict=True):
        fields: Row = {"reason": found.reason(at)}
        if rollouts := found.rollouts.item(at):
            outcomes = list(ledger.outcomes(decisions.key(at), decisions.judges.item(at), rollouts).values())
            fields |= {
                "successes": int(found.successes[at]),
                "rollouts": rollouts,
                "p_hat": float(found.p_hat[at]),
                "interval": [round(float(found.low[at]), 4), round(float(found.high[at]), 4)],
                "truncated": outcomes.count("truncated"),
                "no_answer": outcomes.count("no_answer"),
                "confirmed": rollouts >= CONFIRMED_AT
                if bucket in ("always_solved", "never_solved")
                else None,
            }
        yield row_of(prompt, **fields)


def removed_rows(sieve: Screening, placed: Placed, recipe: Recipe) -> Iterator[Row]:
    for position in sorted(sieve.removed):
        yield _removed_row(with_columns(sieve.pool[position], recipe), sieve.removed[position])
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
