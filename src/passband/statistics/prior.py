"""The distribution of pass rates in each stratum, fitted to counts that were stopped early.

A prompt's rollouts are assumed to be independent draws at its pass rate, which is one of `grid.RATES`.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.statistics.grid import ANGLES, CELLS, RATES, log_likelihood, normalized

FLAT_PRIOR = np.full((1, CELLS), 1 / CELLS)
"""Jeffreys' prior, which holds until something is measured."""


def _softmax(logs: Floats) -> Floats:
    return normalized(np.exp(logs - logs.max(axis=-1, keepdims=True)), -1)


class CountTable(NamedTuple):
    """How many prompts are in each cell of equal stratum and outcomes, so that work does not grow with the pool."""

    strata: Ints
    successes: Ints
    rollouts: Ints
    counts: Floats
    of: Ints
    """Each prompt's cell."""

    @classmethod
    def group(cls, strata: Ints, successes: Ints, rollouts: Ints, *apart: Ints) -> "CountTable":
        keys = rollouts.astype(np.int64) << 17 | successes
        for labels in (strata, *apart):
            keys = keys << 7 | labels
        _, first, of, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        return cls(strata[first], successes[first], rollouts[first], counts.astype(float), of)

    @property
    def mixed(self) -> Flags:
        return (self.successes > 0) & (self.successes < self.rollouts)

    def unmeasured(self) -> "CountTable":
        """The same prompts before their first rollout."""
        return self._replace(successes=0 * self.successes, rollouts=0 * self.rollouts)

    def log_likelihood(self) -> Floats:
        return log_likelihood(RATES, self.successes[:, None], (self.rollouts - self.successes)[:, None])

    def posterior(self, weights: Floats) -> Floats:
        """A row for each cell: its stratum's prior `weights` times p^s (1 - p)^(n - s), normalized."""
        return _softmax(np.log(weights[self.strata]) + self.log_likelihood())


def interval_levels(successes: Ints, rollouts: Ints) -> Floats:
    """The levels of the median and a 90% interval, which is central unless an outcome was never seen.

    With no success it is the lowest 90%, from 0; with no failure, the highest, to 1.
    """
    below = np.select([successes == 0, successes == rollouts], [0.0, 0.1], 0.05)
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
    ends = np.exp(-np.column_stack([ANGLES, 1 - ANGLES]) / 0.06)
    shared = np.column_stack([3 * x, 4 * x**2, 2 * ends, _smooth(ANGLES, 0.1, 12)])
    if strata == 1:
        return shared[None], np.zeros((1, CELLS, 0))
    rank = (np.arange(strata) + 0.5) / strata
    shapes = np.column_stack([4 * x, 2 * x**2, 1.4 * _smooth(ANGLES, 0.2, 5)])
    trends = np.column_stack([np.log(rank / (1 - rank)) / 1.8, 0.8 * _smooth(rank, 0.25, 3)])
    varying = np.einsum("ka,jb->kjab", trends, shapes).reshape(strata, CELLS, -1)
    return np.broadcast_to(shared, (strata, *shared.shape)), varying


class PriorFit(NamedTuple):
    weights: Floats
    """By stratum and grid cell. Each row sums to 1."""
    coefficients: Floats


def fit_prior(cells: CountTable, strata: int, signal: float, start: Floats | None = None) -> PriorFit:
    """Maximise sum(log sum_j w[k, j] p_j^s (1 - p_j)^(n - s)) - |c|^2 / 2, where log w = basis @ c.

    The basis is smooth in the pass rate and across strata, so small strata borrow from their neighbours.
    `signal` is the out-of-sample correlation of the score behind the strata, and scales how far they
    may differ. The steps are Newton's, with the outer product of the scores as the curvature.
    """
    shared, varying = _basis(strata)
    basis = np.concatenate([shared, signal * varying], axis=2)
    size = basis.shape[2]
    chances = _softmax(cells.log_likelihood())
    by_stratum = [np.flatnonzero(cells.strata == stratum) for stratum in range(strata)]

    def evaluate(coefficients: Floats) -> tuple[float, Floats, Floats]:
        weights = _softmax(basis @ coefficients)
        joint = weights[cells.strata] * chances
        evidence = joint.sum(axis=1) + 1e-300
        value = cells.counts @ np.log(evidence) - coefficients @ coefficients / 2
        return float(value), weights, joint / evidence[:, None]

    coefficients = start if start is not None and len(start) == size else np.zeros(size)
    value, weights, posterior = evaluate(coefficients)
    scores = np.empty((len(chances), size))
    for _ in range(40):
        for stratum, rows in enumerate(by_stratum):
            scores[rows] = (posterior[rows] - weights[stratum]) @ basis[stratum]
        gradient = cells.counts @ scores - coefficients
        curvature = np.eye(size) + sum((scores[r].T * cells.counts[r]) @ scores[r] for r in by_stratum)
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < 0.02:
            break
        for scale in 0.4 ** np.arange(10):
            tried = evaluate(coefficients + scale * step)
            if tried[0] > value:
                coefficients, (value, weights, posterior) = coefficients + scale * step, tried
                break
        else:
            break
    # No pass rate is ever ruled out, so enough rollouts overcome any prior.
    doubt = 1 / (cells.counts.sum() + 2)
    return PriorFit((1 - doubt) * weights + doubt * FLAT_PRIOR, coefficients)
