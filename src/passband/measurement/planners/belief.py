"""What the rollouts so far say about the pool, and the stored copy of it that an audit replays."""

import io
import zipfile
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from passband._support.arrays import Floats, Ints
from passband.errors import PassbandError
from passband.measurement.planners.prediction import DifficultyRegression
from passband.measurement.planners.steps import RolloutCounts
from passband.measurement.planners.subjects import subjects_of
from passband.statistics.prior import FLAT, RATES, Cells, Fit, fit_prior
from passband.types import Prompt

HEAD = 16_384
"""The prompts, first in measuring order, whose features stay in memory and teach the regression."""

STRATA = 16
SOURCES = ("text", "column", "earlier")
_VERSION = 1
_GROUPS = 32
_MISMATCH = "The stored priors do not fit this pool and ledger. Run the build again to rewrite them."


class Memo:
    """Keeps each fitted array, in order. A replay reads them back and fits nothing."""

    def __init__(self, replay: bytes | None) -> None:
        self._arrays: list[NDArray[np.generic]] = []
        self._stored = None if replay is None else iter(self._load(replay))

    @staticmethod
    def _load(state: bytes) -> list[NDArray[np.generic]]:
        try:
            with np.load(io.BytesIO(state), allow_pickle=False) as stored:
                if stored["version"] > _VERSION:
                    raise PassbandError("The stored priors come from a newer passband. Upgrade passband.")
                return [stored[f"arr_{index}"] for index in range(len(stored) - 1)]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise PassbandError(
                "The stored priors are damaged. Run the build again to rewrite them."
            ) from None

    def recall(self, compute: Callable[[], Floats | Ints], dtype: type, length: int) -> NDArray[np.generic]:
        array = compute().astype(dtype) if self._stored is None else next(self._stored, None)
        if array is None or array.dtype != dtype or len(array) != length:
            raise PassbandError(_MISMATCH)
        self._arrays.append(array)
        return array

    def state(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, *self._arrays, version=_VERSION)
        return buffer.getvalue()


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
        memo: Memo,
    ) -> None:
        self._prompts, self._order, self._hints, self._tally, self.memo = prompts, order, hints, tally, memo
        self.head = self.reach = min(HEAD, len(order))
        """Prompts before `reach` have their stratum."""
        self.strata: Ints = np.zeros(len(order), np.int8)
        self.weights: Floats = FLAT
        self.trust: dict[str, float] = {}
        self._signal = 0.0
        self._cuts: Floats = np.empty(0)
        self._coefficients: Floats | None = None
        self._fitted_on = self._scored_on = 0

    @cached_property
    def _scorer(self) -> DifficultyRegression:
        return DifficultyRegression(self._prompts, self._order, self._hints, self.head)

    def cells(self, members: Ints | slice) -> Cells:
        return Cells.group(
            self.strata[members], self._tally.successes[members], self._tally.rollouts[members]
        )

    def update(self, growth: float = 1.1) -> None:
        """Fit again if the rollouts have grown by this factor; the scores, which cost more, less often."""
        tally = self._tally
        spent = tally.spent["rollouts"]
        if spent <= growth * self._fitted_on:
            return
        self._fitted_on = spent
        measured = tally.measured
        if self.reach == self.head and measured >= 50 and spent > 1.25 * self._scored_on:
            if not self._scored_on:
                self._refit()
            self._scored_on = spent
            self._rescore(measured)
        self._refit()

    def _refit(self) -> None:
        def fit() -> Floats:
            cells = self.cells(np.flatnonzero(self._tally.rollouts))
            weights, self._coefficients = self.fit(cells)
            return weights

        self.weights = self.memo.recall(fit, np.float32, STRATA if self._signal else 1).astype(float)

    def fit(self, cells: Cells) -> Fit:
        return fit_prior(cells, STRATA if self._signal else 1, self._signal, self._coefficients)

    def _rescore(self, measured: int) -> None:
        scores: Floats = np.empty(0)

        def regress() -> Floats:
            nonlocal scores
            scores, signal = self._scorer.fit(self._targets(), self._tally.rollouts[: self.head] > 0)
            self._cuts = np.quantile(scores, np.arange(1, STRATA) / STRATA)
            return np.array([signal, *(self._scorer.trust.get(source, np.nan) for source in SOURCES)])

        signal, *shares = self.memo.recall(regress, np.float32, 1 + len(SOURCES)).tolist()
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
        self.strata[start:stop] = (
            self.memo.recall(lambda: np.searchsorted(self._cuts, scores()), np.int8, stop - start)
            if self._signal
            else 0
        )

    def extend(self, count: int) -> None:
        """Give more prompts their stratum. From then on the scores stay as they are."""
        start, self.reach = self.reach, min(self.reach + count, len(self._order))
        self._sort(start, self.reach, lambda: self._scorer.score(start, self.reach))

    def subjects(self, seed: int) -> Ints:
        """Each prompt's subject as a small number. Beyond the commonest, subjects share a number."""

        def number() -> Ints:
            names = subjects_of(self._prompts, seed)
            codes = {name: code for code, name in enumerate(sorted(set(names)))}
            labels = np.array([codes[name] for name in names], np.int32)[self._order]
            ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
            return np.asarray(ranks[labels] % _GROUPS)

        return self.memo.recall(number, np.int8, len(self._order)).astype(np.int8)
