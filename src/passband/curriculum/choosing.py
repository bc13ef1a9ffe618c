"""Which prompts go in the next batch.

By default each prompt has the score

    promise * min(steps since its last draw / rest, 1) / (1 + breadth * draws so far)

Half of the batch is the highest scores, and half is a lottery with chances in proportion to them. The lottery is there
because a policy that trains only on the most promising prompts gets worse at the others, and nobody sees that until
they are drawn. This design and the defaults were chosen on the validation prompts of benchmarks/training.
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
_TAKEN = -2
"""The rank of a candidate that already has a place."""
_TIE_BREAK = 1e-6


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
        candidates, fair, stands_for = self._candidates(count, free, in_use)
        spread = self.beliefs(candidates, of_spread=bool(evidence.graded.any()))
        mixed = chance_mixed(self.group_size) @ spread
        counted = mixed[fair & in_use[candidates]]
        supply = float(counted.mean() * in_use.sum()) if len(counted) else 0.0

        shuffled = self.rng.random(len(candidates))
        # Those not free come last, but they do come: a batch is always filled.
        rank = 2 * free[candidates] + in_use[candidates].astype(int) - np.isin(candidates, in_flight)
        replayed = self._replays(free, round(self.rules.replay * count))
        reserved = np.concatenate([replayed, self._retries(free, count - len(replayed), replayed)])
        rank[np.isin(candidates, reserved)] = _TAKEN
        places = count - len(reserved)
        if self.rules.order == "shuffle":
            best = _first(rank, shuffled - evidence.last_pass[candidates], places)
        else:
            scores = np.log(self._scores(candidates, spread), dtype=float)
            highest = _first(rank, scores + _TIE_BREAK * shuffled, int(places + self.rng.integers(2)) // 2)
            rank[highest] = _TAKEN
            # The highest of log weight + Gumbel noise are a sample by weight, without replacement.
            tickets = scores + np.log(stands_for) + self.rng.gumbel(size=len(candidates))
            best = np.concatenate([highest, _first(rank, tickets, places - len(highest))])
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

    def _candidates(self, count: int, free: Flags, in_use: Flags) -> tuple[Positions, Flags, Floats]:
        """The prompts to weigh, which of them are a fair sample of those in use, and for how many each stands."""
        size = max(self._sample_size, 8 * count)
        if len(free) <= 2 * size:
            return np.arange(len(free)), in_use, np.ones(len(free))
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
        among, whole = likely[candidates], np.count_nonzero(likely)
        stands_for = np.where(
            among, whole / max(among.sum(), 1), (np.count_nonzero(in_use) - whole) / max((~among).sum(), 1)
        )
        return candidates, np.isin(candidates, fair), np.maximum(stands_for, 1)

    def _some(self, among: Flags, size: int) -> Positions:
        positions = np.flatnonzero(among)
        return positions if len(positions) <= size else self.rng.choice(positions, size, replace=False)

    def _promise(self, candidates: Positions, spread: Floats) -> Floats:
        """The chance of a mixed group, once the policy has gained `lean` in log-odds.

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

    def _scores(self, candidates: Positions, spread: Floats) -> Floats:
        rules, evidence = self.rules, self.evidence
        waited = np.maximum(self.step - evidence.drawn_at[candidates], 1)
        rested = np.minimum(waited / max(rules.rest, 1), 1)
        used = 1 + rules.breadth * evidence.visits[candidates]
        return np.asarray(self._promise(candidates, spread) * rested / used)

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


def _first(rank: Positions, priority: Floats, count: int) -> Positions:
    """The first `count` places in order of rank, and within a rank of priority."""
    lifted = rank * (np.ptp(priority) + 1) + priority
    best = np.argpartition(-lifted, max(count - 1, 0))[:count]
    return best[np.argsort(-lifted[best])]


def _lowest(positions: Positions, keys: Floats, most: int) -> Positions:
    return positions if len(positions) <= most else positions[np.argpartition(keys, most)[:most]]
