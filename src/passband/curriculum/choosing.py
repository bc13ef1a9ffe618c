"""Which prompts go in the next batch.

The constants were set by hand, some of them on trial training runs like those of docs/benchmarks.md.
"""

from typing import NamedTuple

import numpy as np

from passband._support.arrays import Flags, Floats
from passband.curriculum.beliefs import FeaturePrior, chance_mixed, likelihood
from passband.curriculum.evidence import NEVER, UNKNOWN, Evidence, Positions
from passband.curriculum.rules import Rules
from passband.statistics.grid import COARSE_RATES
from passband.types import CONFIRMED_AT, Band

CANDIDATES = 8192
"""A draw weighs a random sample of about this many prompts, so its cost hardly grows with the pool."""
_LEAST_CANDIDATES = 256
"""Domains divide the candidates by their shares, but each weighs this many."""
_RESTED_BATCHES = 4
"""Rest is cut short so that about this many batches of promising prompts are left to choose from."""
_BROAD_SUPPLY = 500
"""With fewer mixed prompts than this, drawing only the most promising would have the policy memorize them."""
_LONG_RUN_VISITS = 12
"""Typical visits from which a run counts as long."""
_UNSEEN_BONUS = 0.3
"""An unseen prompt's promise is raised by this share, for what its first group will reveal."""
_MOST_JITTER = 0.2
"""The most that random jitter adds to a promise, while there are enough promising prompts for a full rest."""


class BatchChoice(NamedTuple):
    positions: Positions
    replayed: Positions
    in_use: int
    """Prompts that are neither retired nor left out."""
    supply: float
    """How many of those would be expected to give a mixed group."""
    expected: float
    """The share of this batch that is expected to."""


class Chooser(NamedTuple):
    """One draw's view of one domain."""

    evidence: Evidence
    features: Floats | None
    rules: Rules
    group_size: int
    band: Band | None
    step: int
    rng: np.random.Generator
    share: float = 1.0
    """The domain's share of the mix."""

    @property
    def _sample_size(self) -> int:
        return max(round(CANDIDATES * self.share), _LEAST_CANDIDATES)

    def choose(self, count: int, in_flight: Positions) -> BatchChoice:
        evidence = self.evidence
        in_use = self._in_use()
        free = in_use & (evidence.drawn_at < self.step)
        free[in_flight] = False
        candidates, fair = self._candidates(count, free, in_use)
        spread = self.beliefs(candidates, of_spread=bool(evidence.graded.any()))
        mixed = chance_mixed(self.group_size) @ spread
        counted = mixed[fair & in_use[candidates]]
        supply = float(counted.mean() * in_use.sum()) if len(counted) else 0.0

        priority: Floats
        if self.rules.order == "shuffle":
            priority = self.rng.random(len(candidates)) - evidence.last_pass[candidates]
        else:
            priority = self._priority(candidates, self._promise(candidates, spread), supply, count)
        # Those not free come last, but they do come: a batch is always filled.
        rank = 2 * free[candidates] + in_use[candidates].astype(int) - np.isin(candidates, in_flight)
        replayed = self._replays(free, round(self.rules.replay * count))
        reserved = np.concatenate([replayed, self._retries(free, count - len(replayed), replayed)])
        rank[np.isin(candidates, reserved)] = -2
        lifted = rank * (np.ptp(priority) + 1) + priority
        best = np.argpartition(-lifted, count - 1)[:count]
        best = best[np.argsort(-lifted[best])][: count - len(reserved)]
        chosen = np.concatenate([candidates[best], reserved])
        return BatchChoice(
            chosen, replayed, int(in_use.sum()), supply, float(mixed[best].sum() / max(len(best), 1))
        )

    def beliefs(self, positions: Positions, *, of_spread: bool = False) -> Floats:
        """These prompts' beliefs, under a prior fitted to the prompts seen last. See `Evidence.counts`."""
        seen, most = np.flatnonzero(self.evidence.seen_at != NEVER), self._sample_size
        if len(seen) > most:
            # Evenly spaced among ties, so that a build's order does not skew the prior.
            when = self.evidence.seen_at[seen]
            cut = np.sort(when)[-most]
            tied = seen[when == cut]
            seen = np.concatenate([seen[when > cut], tied[:: -(-len(tied) // most)]])
        weights = self.evidence.fading(seen, self.step, self.rules)
        prior = FeaturePrior(self._likelihood(seen, of_spread), weights, self._features(seen))
        return prior.beliefs(self._likelihood(positions, of_spread), self._features(positions))

    def _likelihood(self, positions: Positions, of_spread: bool) -> Floats:
        kept = self.evidence.fading(positions, self.step, self.rules)
        successes, failures = self.evidence.counts(positions, of_spread=of_spread)
        return likelihood(kept * successes, kept * failures)

    def _features(self, positions: Positions) -> Floats | None:
        return None if self.features is None else self.features.take(positions, axis=0)

    def _in_use(self) -> Flags:
        evidence = self.evidence
        in_use = evidence.retired_until <= self.step
        if self.rules.keep:
            # A prompt that was never measured stays only where stages will go on to measure and prune it.
            unmeasured = (evidence.first_rate == UNKNOWN) & self.rules.prune
            in_use &= Band(*self.rules.keep).holds(evidence.first_rate) & ~evidence.first_flat | unmeasured
        if self.band:
            # One unsolved group says too little: at a pass rate of 0.1, two groups of 8 in five are.
            untried = (evidence.first_rate == UNKNOWN) & (evidence.visits * self.group_size < CONFIRMED_AT)
            in_use &= evidence.ever_solved | untried | (evidence.seen_at == NEVER)
        return in_use

    def _candidates(self, count: int, free: Flags, in_use: Flags) -> tuple[Positions, Flags]:
        """The prompts to weigh, and which of them are a fair sample of those in use."""
        size = max(self._sample_size, 8 * count)
        if len(free) <= 2 * size:
            return np.arange(len(free)), in_use
        evidence = self.evidence
        fair = self._some(in_use, size)
        if self.rules.order == "shuffle":
            likely = free & (evidence.last_pass == evidence.last_pass.min(where=free, initial=2**30))
        else:
            likely = free & (evidence.last_rate > 0) & (evidence.last_rate < 1) & ~evidence.last_flat
        parts = [fair, self._some(likely, size)]
        if free[fair].sum() < count:
            parts += [self._some(free, count), self._some(~free, size)]
        merged = np.sort(np.concatenate(parts))
        candidates = merged[np.diff(merged, prepend=-1) > 0]
        return candidates, np.isin(candidates, fair)

    def _some(self, among: Flags, size: int) -> Positions:
        positions = np.flatnonzero(among)
        return positions if len(positions) <= size else self.rng.choice(positions, size, replace=False)

    def _promise(self, candidates: Positions, spread: Floats) -> Floats:
        """The chance of a mixed group.

        With graded rewards it is the lesser of that chance and of a solved-or-not prompt's with the same mean. A prompt
        must give rewards that differ, and have room both to gain and to lose.
        """
        mixed = worth = chance_mixed(self.group_size, self.rules.lean)
        if self.band:
            worth = worth * np.exp(-20 * np.abs(COARSE_RATES - np.clip(COARSE_RATES, *self.band)))
        if not self.evidence.graded.any():
            return np.asarray(worth / worth.max() @ spread)
        by_mean = worth / worth.max() @ self.beliefs(candidates)
        return np.asarray(np.minimum(by_mean, mixed / mixed.max() @ spread))

    def _priority(self, candidates: Positions, promise: Floats, supply: float, count: int) -> Floats:
        """The promise, times how rested the prompt is, less a cost for each earlier use."""
        rules, evidence = self.rules, self.evidence
        rest = max(min(rules.rest, supply / count - _RESTED_BATCHES), 1)
        waited = self.step - evidence.drawn_at[candidates]
        # Steep, so that most of the promise comes back only near the end of the rest.
        rested = np.minimum(waited / rest, 1) ** 4
        visits = evidence.visits[candidates].astype(np.float32)
        typical = float(visits @ visits) / max(float(visits.sum()), 1)
        # Once a narrow band has been much used, the wait goes on counting. At the limit, visits are in
        # proportion to promise, so easy prompts keep coming up and what the policy forgets is trained back.
        drilled = max(1 - supply / max(_BROAD_SUPPLY * self.share, 1), 0) * min(typical / _LONG_RUN_VISITS, 1)
        rested *= np.maximum(np.minimum(waited, rules.half_life) / rest, 1) ** drilled
        # The cost is counted from a typical draw's visits, and flattens as they grow. Otherwise a long run
        # would come to prefer silent prompts merely for having been used less. Unseen ones do gain that way.
        cost = rules.breadth * (visits - typical)
        unseen = evidence.seen_at[candidates] == NEVER
        cost = np.where(unseen, cost - _UNSEEN_BONUS * promise, cost / max(typical / _LONG_RUN_VISITS, 1))
        jitter = _MOST_JITTER * min(rest / max(rules.rest, 1), 1) * self.rng.random(len(candidates))
        scored: Floats = promise * rested - cost + jitter
        return scored

    def _retries(self, free: Flags, places: int, taken: Positions) -> Positions:
        """The prompts that have waited longest since a silent group that was not solved."""
        most = self.rng.binomial(places, self.rules.retry) if self.rules.retry else 0
        if not most:
            return np.empty(0, np.intp)
        evidence = self.evidence
        waiting = np.flatnonzero(free & ((evidence.last_rate == 0) | evidence.last_flat))
        since = np.maximum(evidence.seen_at[waiting], evidence.drawn_at[waiting])
        due = (since <= self.step - self.rules.retry_after) & ~np.isin(waiting, taken)
        return _lowest(waiting[due], since[due] + self.rng.random(due.sum()), most)

    def _replays(self, free: Flags, most: int) -> Positions:
        """The rested prompts whose last group was nearest 0.5."""
        if not most:
            return np.empty(0, np.intp)
        rules, evidence = self.rules, self.evidence
        due = free & (evidence.drawn_at < self.step - rules.rest) & (evidence.replays < rules.replay_cap)
        due &= ~evidence.last_flat
        near = self._some(
            due & Band(*rules.replay_band).holds(evidence.last_rate), max(self._sample_size, most)
        )
        distance = np.abs(evidence.last_rate[near] - 0.5) + 1e-6 * self.rng.random(len(near))
        return _lowest(near, distance, most)


def _lowest(positions: Positions, keys: Floats, most: int) -> Positions:
    return positions if len(positions) <= most else positions[np.argpartition(keys, most)[:most]]
