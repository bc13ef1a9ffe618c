"""The distribution of pass rates in each stratum, fitted to counts that were stopped early.

A prompt's rollouts are assumed to be independent, and its pass rate, or mean reward, is one of `grid.RATES`.

Real pools pile up at 0 and 1 and are smooth in between. Guessing and a verifier's false positives lift the lower
pile to a floor, and false negatives press the upper one down to a ceiling. A smooth curve blurs such a pile
across the end of the band, and short runs of rollouts hardly tell the two apart. So four models are fitted, with
and without each bound, and all are kept with their probabilities.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.statistics.grid import ANGLES, CELLS, RATES, normalized, squeezed
from passband.statistics.reward_models import BINARY, RewardModel

FLAT_PRIOR = np.full((1, CELLS), 1 / CELLS)
"""Jeffreys' prior, which holds until something is measured."""

_BOUNDS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
"""For each model, whether it has a floor and whether it has a ceiling. All four start out equally likely."""
_GAP_LOGIT_MEAN, _GAP_LOGIT_SPREAD = -1.1, 0.8
"""The normal prior of logit(2 g), for the gap g from 0 to a floor or from a ceiling to 1. A judgement: it puts
g between 0.03 and 0.31, which covers noisy verifiers and guessing among four or more options."""
_PILES = np.exp(-np.column_stack([ANGLES, 1 - ANGLES]) / 0.06)
"""Log density of a pile at each end, which reaches about 0.01 into the pass rates. The width is a judgement."""
_USUAL_PILE = 1.5
"""The height of each pile before any evidence, in logs. Of 0 and 1.5, it gave the truer recorded estimates."""
_LEAST_PROBABILITY = 0.01
"""A less probable model is left out of the prior, which saves work. A round number."""
_BOUND_BLUR = 0.018
"""Each fitted bound is averaged over this much either way, since counts cannot tell on which side of the band's
end a pile that close lies. Less failed on pools piled on the end, and more overstated the errors beside it."""
_LEAST_UNBOUNDED = 0.05
"""The least probability of the model without bounds. A narrow hump fits none of the four, and would pass for a
pile. Of 0.05 to 0.25, the least that placed such pools about as well as fixed rollouts."""
_CAUTION = 1.25
"""Standard deviations. Of 1 to 2, about the least that kept the promise on the benchmark's tuning pools."""
_STRONG_SIGNAL, _STRONG_SIGNAL_MARGIN = 0.6, 0.1
"""Strata this telling, as from an earlier build, let most prompts stop before they show where a pile lies, and
all models err alike. The margin offsets the excess seen on one tuning pool. Text seldom tells as much."""
_OWN_TILT = 1.0
"""How far a stratum of a large pool is expected to lean away from its neighbours, in log density at either end.
Larger tilts, or a curve as well, let the model without bounds pass for a pile on the tuning pools."""
_CONVERGED = 0.02
"""Twice the gain in log likelihood that a Newton step must promise. Far below what the data can tell."""


def softmax(logs: Floats) -> Floats:
    return normalized(np.exp(logs - logs.max(axis=-1, keepdims=True)), -1)


class CountTable(NamedTuple):
    """How many prompts are in each cell of equal stratum and outcomes, so that work does not grow with the pool."""

    strata: Ints
    codes: Ints
    """The rewards, as `rewards` sums them up. For rewards of 0 and 1, the successes."""
    rollouts: Ints
    counts: Floats
    of: Ints
    """Each prompt's cell."""
    rewards: RewardModel = BINARY

    @classmethod
    def group(
        cls, strata: Ints, codes: Ints, rollouts: Ints, *apart: Ints, rewards: RewardModel = BINARY
    ) -> "CountTable":
        keys = rollouts.astype(np.int64) << 17 | codes
        for labels in (strata, *apart):
            keys = keys << 7 | labels
        _, first, of, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        return cls(strata[first], codes[first], rollouts[first], counts.astype(float), of, rewards)

    @property
    def mixed(self) -> Flags:
        return self.rewards.mixed(self.codes, self.rollouts)

    @property
    def means(self) -> Floats:
        return self.rewards.means(self.codes, self.rollouts)

    def unmeasured(self) -> "CountTable":
        """The same prompts before their first rollout."""
        return self._replace(codes=0 * self.codes, rollouts=0 * self.rollouts)

    def log_likelihood(self) -> Floats:
        return self.rewards.log_likelihood(self.codes, self.rollouts)

    def posterior(self, weights: Floats) -> Floats:
        """A row for each cell: its stratum's prior `weights` times its likelihood, normalized."""
        return softmax(np.log(weights[self.strata]) + self.log_likelihood())

    def varying(self, weights: Floats) -> Floats:
        """The posterior without the chance that the reward is constant, in which case no band holds the prompt."""
        return self.posterior(weights) * self.rewards.varying(self.codes, self.rollouts)

    def mean_rewards(self, weights: Floats) -> Floats:
        """The posterior, with the chance of a constant reward moved to the reward that was seen."""
        posterior, varying = self.posterior(weights), self.varying(weights)
        seen = np.eye(CELLS)[abs(self.means[:, None] - RATES).argmin(axis=1)]
        moved = varying + (posterior - varying).sum(axis=1, keepdims=True) * seen
        return np.where(self.rollouts[:, None] > 0, moved, posterior)


def interval_levels(means: Floats) -> Floats:
    """The levels of the median and a 90% interval, which is central unless the rewards' mean is at an end.

    At 0 it is the lowest 90%, from 0; at 1, the highest, to 1.
    """
    below = np.select([means == 0, means == 1], [0.0, 0.1], 0.05)
    return np.array([np.full_like(below, 0.5), below, below + 0.9])


def _smooth(points: Floats, width: float, size: int) -> Floats:
    """The leading components of a Gaussian process with a squared-exponential kernel, without its mean."""
    centring = np.eye(len(points)) - 1 / len(points)
    kernel = centring @ np.exp(-0.5 * (np.subtract.outer(points, points) / width) ** 2) @ centring
    values, vectors = np.linalg.eigh(kernel)
    return np.asarray((vectors * np.sqrt(np.maximum(values, 0)))[:, -size:])


@cache
def _basis(strata: int) -> tuple[Floats, Floats]:
    """Functions of u that all strata share, and functions of stratum and u by which they differ.

    Each is scaled by how large its coefficient is expected to be. The scales and widths are judgements.
    """
    x = 2 * ANGLES - 1
    shared = np.column_stack([3 * x, 4 * x**2, 2 * _PILES, _smooth(ANGLES, 0.1, 12)])
    if strata == 1:
        return shared[None], np.zeros((1, CELLS, 0))
    rank = (np.arange(strata) + 0.5) / strata
    shapes = np.column_stack([4 * x, 2 * x**2, 1.4 * _smooth(ANGLES, 0.2, 5)])
    trends = np.column_stack([np.log(rank / (1 - rank)) / 1.8, 0.8 * _smooth(rank, 0.25, 3)])
    varying = np.einsum("ka,jb->kjab", trends, shapes).reshape(strata, CELLS, -1)
    return np.broadcast_to(shared, (strata, *shared.shape)), varying


class PriorFit(NamedTuple):
    weights: Floats
    """The models' average, by stratum and grid cell. Each row sums to 1."""
    models: Floats
    """The weights of each model that the counts leave plausible."""
    probabilities: Floats
    """Of those models."""
    coefficients: Floats | None = None
    """Of all four models, for the next fit to start from."""
    least_margin: float = 0.0

    def margin(self, by_model: Floats) -> Floats:
        """What to allow for error in a ratio near 1, given a row for each model: least margin + `_CAUTION` * sd."""
        variance = self.probabilities @ (by_model - self.probabilities @ by_model) ** 2
        return np.asarray(self.least_margin + _CAUTION * np.sqrt(variance))


UNFITTED = PriorFit(FLAT_PRIOR, FLAT_PRIOR[None], np.ones(1))


def fit_prior(cells: CountTable, strata: int, signal: float, start: Floats | None = None) -> PriorFit:
    """Fit each model, and weigh it by its marginal likelihood.

    The basis is smooth in the pass rate and across strata, so small strata borrow from their neighbours.
    `signal` is the out-of-sample correlation of the score behind the strata, and scales how far they may differ.

    Difficulty can also jump between neighbours, as when a word or a source tells it. A fit that cannot follow
    the jump bends the shapes and the bounds to make up for it. So each stratum has its own tilt.
    """
    shared, varying = _basis(strata)
    if strata > 1:
        tilts = _OWN_TILT * np.einsum("ka,j->kja", np.eye(strata), 2 * ANGLES - 1)
        varying = np.concatenate([varying, tilts], axis=2)
    basis = np.concatenate([shared, signal * varying], axis=2)
    shape = len(_BOUNDS), 2 + basis.shape[2]
    start = start if start is not None and start.shape == shape else np.zeros(shape)
    fits = [_fit_model(cells, basis, bounds, first) for bounds, first in zip(_BOUNDS, start, strict=True)]
    evidence, models, coefficients = map(np.array, zip(*fits, strict=True))
    probabilities = (1 - _LEAST_UNBOUNDED) * softmax(evidence)
    probabilities[0] += _LEAST_UNBOUNDED
    plausible = probabilities >= _LEAST_PROBABILITY
    # No pass rate is ever ruled out, so enough rollouts overcome any prior.
    doubt = 1 / (cells.counts.sum() + 2)
    # Single precision hides the last digits, which differ from one machine to another.
    models, probabilities = (
        values.astype(np.float32).astype(float)
        for values in (
            (1 - doubt) * models[plausible] + doubt * FLAT_PRIOR,
            normalized(probabilities[plausible], 0),
        )
    )
    weights = (probabilities[:, None, None] * models).sum(axis=0)
    margin = (1 - probabilities[0]) * np.clip(signal - _STRONG_SIGNAL, 0, _STRONG_SIGNAL_MARGIN)
    return PriorFit(weights, models, probabilities, coefficients, float(margin))


def _gaps(bounds: Ints, coefficients: Floats) -> Floats:
    """From 0 to the floor, and from the ceiling to 1: half the logistic function of the first two coefficients."""
    return np.asarray(
        bounds * (1 + np.tanh((_GAP_LOGIT_MEAN + _GAP_LOGIT_SPREAD * coefficients[:2]) / 2)) / 4
    )


def _fit_model(
    cells: CountTable, basis: Floats, bounds: Ints, coefficients: Floats
) -> tuple[float, Floats, Floats]:
    """One model's log marginal likelihood, weights and coefficients c.

    It maximises sum(log sum_j w[k, j] L(p_j)) - |c|^2 / 2, where L is the likelihood, log w = piles + basis @ c[2:],
    and p is the grid squeezed between the floor and the ceiling that c[:2] set. The steps are Newton's, with the
    outer product of the scores as the curvature H. The marginal likelihood is Laplace's: the maximum - log det(H) / 2.
    """
    # Strata share their outcomes, whose likelihood is worked out once.
    outcomes = CountTable.group(0 * cells.strata, cells.codes, cells.rollouts)
    likelihood = cells.rewards.likelihood(outcomes.codes, outcomes.rollouts)
    by_stratum = [np.flatnonzero(cells.strata == stratum) for stratum in range(len(basis))]
    rates_by_gap, piles = np.array([1 - RATES, -RATES]), _USUAL_PILE * _PILES.sum(axis=1)

    def evaluate(coefficients: Floats) -> tuple[float, Floats, Floats, Floats]:
        weights = softmax(piles + basis @ coefficients[2:])
        logs, slopes = likelihood(RATES + _gaps(bounds, coefficients) @ rates_by_gap)
        top = logs.max(axis=1)
        joint = weights[cells.strata] * np.exp(logs - top[:, None])[outcomes.of]
        evidence = joint.sum(axis=1) + 1e-300
        value = cells.counts @ (np.log(evidence) + top[outcomes.of]) - coefficients @ coefficients / 2
        return float(value), weights, slopes, joint / evidence[:, None]

    value, weights, slopes, posterior = evaluate(coefficients)
    scores = np.empty((len(cells.counts), len(coefficients)))
    for _ in range(40):
        gaps = _gaps(bounds, coefficients)
        scores[:, :2] = (
            (posterior * slopes[outcomes.of]) @ rates_by_gap.T * (_GAP_LOGIT_SPREAD * gaps * (1 - 2 * gaps))
        )
        for stratum, rows in enumerate(by_stratum):
            scores[rows, 2:] = (posterior[rows] - weights[stratum]) @ basis[stratum]
        gradient = cells.counts @ scores - coefficients
        curvature = np.eye(len(coefficients)) + (scores.T * cells.counts) @ scores
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < _CONVERGED:
            break
        for scale in 0.4 ** np.arange(10):
            tried = evaluate(coefficients + scale * step)
            if tried[0] > value:
                coefficients, (value, weights, slopes, posterior) = coefficients + scale * step, tried
                break
        else:
            break
    shifts = np.outer([-_BOUND_BLUR, _BOUND_BLUR], bounds)
    blurred = np.clip(_gaps(bounds, coefficients) + shifts, 0, 0.49)  # The bounds must not meet.
    weights = np.mean([squeezed(weights, below, 1 - above) for below, above in blurred], axis=0)
    return value - np.linalg.slogdet(curvature)[1] / 2, weights, coefficients
