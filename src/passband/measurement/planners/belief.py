"""What the rollouts so far say about the pool."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from passband._support.arrays import Floats, Ints
from passband.measurement.planners.prediction import DifficultyRegression
from passband.measurement.planners.steps import RolloutCounts
from passband.measurement.planners.stopping import StoppingPoints, stop_counts
from passband.measurement.planners.subjects import subjects_of
from passband.statistics.graded_rewards import GradedRewards
from passband.statistics.grid import RATES
from passband.statistics.prior import UNFITTED, CountTable, PriorFit, fit_prior
from passband.statistics.reward_models import BINARY
from passband.statistics.reward_sums import RewardSums
from passband.types import Prompt

HEAD = 16_384
"""The prompts, first in measuring order, whose features stay in memory and teach the regression. A judgement."""

STRATA = 16
"""Equal shares of the prompts, by predicted difficulty. A judgement."""
SOURCES = ("text", "column", "earlier")
_MOST_SUBJECTS = 32


class Belief:
    """Strata of predicted difficulty, and the distribution of pass rates in each.

    A score only sorts prompts into strata. What a stratum means is fitted to this policy's own
    rollouts, so a useless score gives equal strata and a misleading one is turned round.
    """

    def __init__(
        self,
        prompts: Sequence[Prompt],
        order: Ints,
        hints: dict[str, list[Floats]],
        tally: RolloutCounts,
        matched: int,
    ) -> None:
        self._prompts, self._order, self._hints, self._tally = prompts, order, hints, tally
        self.head = self.reach = min(HEAD, len(order))
        """Prompts before `reach` have their stratum."""
        self.strata: Ints = np.zeros(len(order), np.int8)
        self.prior = UNFITTED
        self.stops = StoppingPoints(matched)
        """With the model of the rewards, which is binary until a rollout earns partial credit."""
        self.trust: dict[str, float] = {}
        self._signal = 0.0
        self._cuts: Floats = np.empty(0)
        self._fitted_on = self._scored_on = 0

    @property
    def weights(self) -> Floats:
        return self.prior.weights

    @cached_property
    def _regression(self) -> DifficultyRegression:
        return DifficultyRegression(self._prompts, self._order, self._hints, self.head)

    def cells(self, members: Ints | slice, *apart: Ints, sums: RewardSums | None = None) -> CountTable:
        """From the tally, unless other `sums` are given."""
        own, rewards = (sums or self._tally.sums).at(members), self.stops.rewards
        return CountTable.group(
            self.strata[members], rewards.codes(own), own.rollouts, *apart, rewards=rewards
        )

    def update(self, growth: float = 1.1) -> None:
        """Fit again if the rollouts have grown by this factor; the scores, which cost more, less often."""
        tally = self._tally
        # Imported rollouts are many but shallow. Counted in full, they would hide what the deeper ones have shown.
        paid = tally.paid["rollouts"]
        spent = paid + int(np.ceil(np.sqrt(tally.spent["rollouts"] - paid)))
        newly_graded = self.stops.rewards is BINARY and tally.graded
        if spent <= growth * max(self._fitted_on, 1e-9) and not newly_graded:
            return
        self._fitted_on = spent
        if newly_graded:
            self._fit_rewards()
            self._refit()
        if self.stops.rewards is not BINARY:
            self._fit_rewards()
        measured = tally.measured
        if self.reach == self.head and measured >= 50 and spent > 1.25 * self._scored_on:
            if not self._scored_on:
                self._refit()
            self._scored_on = spent
            self._rescore(measured)
        self._refit()

    def _fit_rewards(self) -> None:
        """The shapes of the rewards and the prior of their means are fitted in turn, each under the other."""
        tally, matched = self._tally, self.stops.matched
        rewards, measured = GradedRewards(tally.levels, stop_counts(matched), matched), tally.rollouts > 0
        sums = tally.sums.at(np.flatnonzero(measured))
        cells = CountTable.group(0 * sums.rollouts, rewards.codes(sums), sums.rollouts)
        weights = np.bincount(self.strata[measured], minlength=len(self.weights)) @ self.weights
        rewards.fit(cells.codes, cells.rollouts, cells.counts, weights)
        self.stops = StoppingPoints(matched, rewards)

    def _refit(self) -> None:
        self.prior = self.fit(self.cells(np.flatnonzero(self._tally.rollouts[: self.reach])))

    def fit(self, cells: CountTable) -> PriorFit:
        return fit_prior(cells, STRATA if self._signal else 1, self._signal, self.prior.coefficients)

    def _rescore(self, measured: int) -> None:
        scores, signal = self._regression.fit(self._targets(), self._tally.rollouts[: self.head] > 0)
        self._cuts = np.quantile(scores, np.arange(1, STRATA) / STRATA)
        fitted = [signal, *(self._regression.trust.get(source, np.nan) for source in SOURCES)]
        signal, *shares = np.array(fitted, np.float32).tolist()
        # Below three standard errors a correlation may be chance, and strata would only add noise.
        self._signal = signal if signal > 3 / np.sqrt(measured) else 0.0
        self.trust = {
            source: round(max(share, 0.0), 3) if self._signal else 0.0
            for source, share in zip(SOURCES, shares, strict=True)
            if not np.isnan(share)
        }
        self._sort(0, self.head, lambda: scores)

    def _targets(self) -> Floats:
        """What the regression predicts: m + (posterior mean - m) / reliability, with m the stratum's mean.

        Successes over rollouts is biased by early stopping. The posterior mean is not, but it leans
        towards m, and a score fitted to it would confirm itself. Dividing undoes the lean.
        """
        cells = self.cells(slice(self.head))
        means = (self.weights @ RATES)[cells.strata]
        variances = (self.weights @ RATES**2)[cells.strata] - means**2
        moves = cells.posterior(self.weights) @ RATES - means
        reliability = cells.counts @ moves**2 / (cells.counts * (cells.rollouts > 0) @ variances)
        return np.asarray(means + moves / np.clip(reliability, 0.3, 1))[cells.of]

    def _sort(self, start: int, stop: int, scores: Callable[[], Floats]) -> None:
        self.strata[start:stop] = np.searchsorted(self._cuts, scores()) if self._signal else 0

    def extend(self, count: int) -> None:
        """Give more prompts their stratum. From then on the scores stay as they are."""
        start, self.reach = self.reach, min(self.reach + count, len(self._order))
        if start == self.reach:
            return
        self._sort(start, self.reach, lambda: self._regression.score(start, self.reach))

    def subjects(self, seed: int) -> Ints:
        """Each prompt's subject as a small number. Beyond the commonest, subjects share a number."""
        names = subjects_of(self._prompts, seed)
        codes = {name: code for code, name in enumerate(sorted(set(names)))}
        labels = np.array([codes[name] for name in names], np.int32)[self._order]
        ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        return np.asarray(ranks[labels] % _MOST_SUBJECTS, np.int8)
