"""Each verdict's share of a whole bucket, from the reviewed part of a random sample."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from passband._support.arrays import Floats
from passband.records.folder import Folder
from passband.records.reviews import FINDINGS, Draw, Finding, Review, Reviews
from passband.statistics.stratified import Stratum, interval
from passband.types import Bucket

ROUND = 10
"""A sample counts in whole rounds of this many prompts."""

BUCKET_NAMES = {"never_solved": "never-solved", "prompts": "kept"}
_LABELS = {
    "hard": "Genuinely hard",
    "wrong_gold": "Wrong reference",
    "ambiguous": "Ambiguous or incomplete",
    "verifier_failure": "Verifier failure",
}
_OFFERED_MARGINS = (0.15, 0.10, 0.05, 0.02)


def label(finding: Finding, bucket: Bucket | None = None) -> str:
    """A verdict in a reviewer's words. A prompt that is often solved, or was never tried, is not "hard"."""
    return (
        "Sound" if finding == "hard" and bucket not in (None, "never_solved", "reserve") else _LABELS[finding]
    )


class VerdictShare(NamedTuple):
    share: float
    low: float
    high: float
    """With `low`, a 95% interval."""


class FurtherReviews(NamedTuple):
    margin: float
    """Half the width of the widest interval."""
    reviews: int
    """How many more reviews of the sample would bring it there."""


@dataclass(frozen=True)
class SampleEstimate:
    bucket: Bucket
    population: int
    """The bucket's size when the sample was drawn, from the build that finished at `built`."""
    built: datetime | None
    drawn: int
    reviewed: int
    """The verdicts that the shares rest on."""
    shares: dict[Finding, VerdictShare]
    """Empty until the sample's first round is reviewed."""
    more: list[FurtherReviews]

    def __str__(self) -> str:
        whole = f"{self.population:,} {BUCKET_NAMES[self.bucket]} prompts"
        if not self.shares:
            return (
                f"No estimate yet for the {whole}: review the first {min(ROUND, self.drawn)} of their sample."
            )
        lines = [f"Of the {whole}, from {self.reviewed:,} reviewed at random (95% intervals):"]
        for finding, (share, low, high) in self.shares.items():
            lines.append(f"  {label(finding, self.bucket):<24}{share:>6.1%}  ({low:.1%} to {high:.1%})")
        lines += [
            f"  About {n:,} more reviews would narrow these to within {100 * m:.0f} points."
            for m, n in self.more
        ]
        return "\n".join(lines)


@dataclass(frozen=True)
class ReviewEstimates:
    verdicts: dict[Finding, int]
    """All reviewed prompts. They are no random sample, so shares of these counts would mislead."""
    reviewers: list[str]
    samples: list[SampleEstimate]

    def __str__(self) -> str:
        counts = ", ".join(f"{n:,} {label(finding).lower()}" for finding, n in self.verdicts.items() if n)
        hint = "For shares of a whole bucket, review its random sample: --sample N."
        return "\n".join([f"Reviewed: {counts}.", *(map(str, self.samples) if self.samples else [hint])])


def estimates_of(folder: Folder) -> ReviewEstimates | None:
    """What the review of a build has found. None while there are no verdicts."""
    store = Reviews(folder.path)
    reviews = store.by_id()
    if not reviews:
        return None
    counts = Counter(listed[0].verdict for listed in reviews.values())
    draws = draws_of(store, folder).values()
    return ReviewEstimates(
        {finding: counts[finding] for finding in FINDINGS},
        sorted({review.reviewer for listed in reviews.values() for review in listed}),
        [estimate(draw, findings_of(draw, reviews)) for draw in draws],
    )


def draws_of(store: Reviews, folder: Folder) -> dict[Bucket, Draw]:
    """The newest sample of each bucket of this build's policy."""
    return {draw.bucket: draw for draw in store.of(Draw) if draw.policy == folder.provenance.policy.key}


def findings_of(draw: Draw, reviews: Mapping[str, Sequence[Review]]) -> list[Finding | None]:
    """What was found about each of the sample's prompts, as it was when it was drawn."""
    lapsed = set(draw.lapsed)

    def finding(id: str) -> Finding | None:
        review = next((r for r in reviews.get(id, ()) if r.serial not in lapsed), None)
        if review is None:
            return None
        if review.corrected_gold is None:
            return review.verdict
        if review.corrected_gold != draw.corrected.get(id, review.gold):
            return "wrong_gold"
        return "hard" if review.verdict == "wrong_gold" else review.verdict

    return [finding(id) for id in draw.ids]


def counted(findings: Sequence[Finding | None], size: int) -> int:
    """How much of the sample an estimate may use, whatever else has been reviewed.

    Using every verdict at hand would favour the prompts that were reviewed because they looked suspect. So a
    prefix counts only when it is whole rounds without a gap, or all that was asked for with nine tenths done.
    """
    done = next((at for at, finding in enumerate(findings) if finding is None), len(findings))
    whole = done if done == len(findings) else done - done % ROUND
    return max(whole, size) if 10 * findings[:size].count(None) <= size else whole


def estimate(draw: Draw, findings: Sequence[Finding | None]) -> SampleEstimate:
    length, shares = counted(findings, draw.size), verdict_shares(draw, findings)
    more, reviewed = [], 0
    if shares:
        table = _tabulate(draw, findings[:length])
        reviewed = int(table.hits.sum())
        widest = max(share.high - share.low for share in shares.values()) / 2
        for margin in [margin for margin in _OFFERED_MARGINS if margin < widest][:2]:
            needed = max(_sample_size_for(table.rates, table.sizes, margin), length)
            more.append(
                FurtherReviews(margin, max(1, findings[:needed].count(None) + max(0, needed - len(findings))))
            )
    population = sum(draw.population.values())
    return SampleEstimate(draw.bucket, population, draw.built, max(draw.size, length), reviewed, shares, more)


def verdict_shares(draw: Draw, findings: Sequence[Finding | None]) -> dict[Finding, VerdictShare]:
    """Each verdict's share, sum N_h x_h / n_h over N, from x_h hits among n_h reviewed of each stratum's N_h.

    Its interval is `passband.statistics.stratified.interval`. Both assume that the verdicts are right. It is empty
    until every stratum is in the part of the sample that counts.
    """
    table = _tabulate(draw, findings[: counted(findings, draw.size)])
    if not table.taken.all():
        return {}
    shares = {}
    for finding, hits, rate in zip(FINDINGS, table.hits, table.rates, strict=True):
        # A gap could be anything, so it counts against a verdict at one end and for it at the other.
        low = _interval(table.sizes, table.taken, hits)[0]
        high = _interval(table.sizes, table.taken, hits + table.gaps)[1]
        shares[finding] = VerdictShare(float(rate @ table.sizes / table.sizes.sum()), low, high)
    return shares


class _SampleTable(NamedTuple):
    """Counts by stratum. `hits` has a row for each verdict, and `gaps` are the prompts that have none."""

    sizes: Floats
    taken: Floats
    hits: Floats
    gaps: Floats

    @property
    def rates(self) -> Floats:
        """A stratum whose members are all gaps takes the rates of the whole sample."""
        seen = self.taken - self.gaps
        overall = self.hits.sum(1, keepdims=True) / seen.sum()
        return np.where(seen > 0, self.hits / np.maximum(seen, 1), overall)


def _tabulate(draw: Draw, findings: Sequence[Finding | None]) -> _SampleTable:
    names = list(draw.population)
    counts = np.zeros((len(FINDINGS) + 1, len(names)))
    for stratum, finding in zip(draw.strata, findings, strict=False):
        counts[FINDINGS.index(finding) if finding else -1, names.index(stratum)] += 1
    return _SampleTable(
        np.array(list(draw.population.values()), float), counts.sum(0), counts[:-1], counts[-1]
    )


def _interval(sizes: Floats, taken: Floats, hits: Floats) -> tuple[float, float]:
    low, high = interval([Stratum(*map(round, counts)) for counts in zip(sizes, taken, hits, strict=True)])
    return low / int(sizes.sum()), high / int(sizes.sum())


def _sample_size_for(rates: Floats, sizes: Floats, margin: float) -> int:
    """The sample's size at which every interval is within the margin, if the rates seen so far hold."""
    total = int(sizes.sum())

    def suffices(rounds: int) -> bool:
        taken = np.clip(np.round(sizes * rounds * ROUND / total), 1, sizes)
        return all(np.ptp(_interval(sizes, taken, rate * taken)) <= 2 * margin for rate in rates)

    # No share needs much more than 1 / margin^2 prompts, so the search's cost does not grow with the bucket.
    most = math.ceil(min(total, 2 / margin**2) / ROUND)
    return min(total, ROUND * bisect_left(range(most), True, lo=1, key=suffices))
