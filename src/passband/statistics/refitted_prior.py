"""The prior fitted again with more freedom, for statements that must cover what the counts cannot show.

The prior that plans a build is stiff, so that a few rollouts serve. Where most prompts were stopped early or never
measured, it is too sure of its strata. They are also no longer all that matters: which of a stratum's prompts were
measured depends on their subject.
"""

from typing import NamedTuple

import numpy as np

from passband._support.arrays import Floats, Ints
from passband.statistics.grid import ANGLES, normalized
from passband.statistics.prior import CountTable, softmax

_POOL_DOUBT, _TREND_DOUBT, _SUBJECT_DOUBT = 2.0, 1.5, 1.2
"""Standard deviations, before any rollout, of the error in a log weight: in all strata alike, in neighbouring strata,
and in one subject. They and `_BLURRED_SHARE` were tuned for 90% coverage in `benchmarks/pool_shares.py` with seed 0."""
_BLURRED_SHARE = 0.3
"""The share of the refitted prior that is blurred before it judges one prompt, in place of its own error."""
_CONVERGED = 0.1
"""Twice the gain in log likelihood that a Newton step must promise. Far below what the data can tell."""


def _curves(points: Floats, centres: Floats, width: float) -> Floats:
    return np.asarray(np.exp(-0.5 * (np.subtract.outer(points, centres) / width) ** 2))


def _bumps(points: Floats, count: int) -> Floats:
    """Overlapping Gaussian curves over 0 to 1, whose squares add up to 1 at each point."""
    curves = _curves(points, np.linspace(0, 1, count), 1 / count)
    return np.asarray(curves / np.linalg.norm(curves, axis=1, keepdims=True))


_SHAPES = _bumps(ANGLES, 10)
_BLUR = normalized(_curves(ANGLES, ANGLES, 0.12), 1)
"""Spreads a pass rate by about the standard error of 7 rollouts. A judgement."""


class RefittedPrior(NamedTuple):
    cells: CountTable
    """Their strata are the groups of equal stratum and subject."""
    weights: Floats
    """By group and grid cell."""
    effects: Floats
    """By cell, how strongly each error acts on it."""
    curvature: Floats
    """The inverse of the errors' posterior covariance."""

    @property
    def cautious(self) -> Floats:
        """The weights by which to judge a single prompt."""
        return np.asarray((1 - _BLURRED_SHARE) * self.weights + _BLURRED_SHARE * self.weights @ _BLUR)

    def mean(self, values: Floats, population: float) -> tuple[float, float]:
        """The mean of a function of the pass rate, whose `values` are given on the grid, and its standard error.

        The estimate is the mean of the prompts' posterior means. Its variance has three parts: each prompt's own
        posterior variance; sampling, if the prompts are a random part of `population`; and the prior's error,
        g' H^-1 g, where g is the estimate's gradient in the errors and H the curvature.
        So the error is large where prompts were stopped early or never measured.
        """
        prompts, posterior = self.cells.counts.sum(), self.cells.posterior(self.weights)
        shares, means, squares = self.cells.counts / prompts, posterior @ values, posterior @ values**2
        gradient = ((self.effects.T * shares) @ ((posterior * (values - means[:, None])) @ _SHAPES)).ravel()
        own = shares @ (squares - means**2) / prompts
        sampling = (shares @ squares - (shares @ means) ** 2) * (1 / prompts - 1 / population)
        variance = own + sampling + gradient @ np.linalg.solve(self.curvature, gradient)
        return float(shares @ means), float(np.sqrt(max(variance, 0)))


def refit(cells: CountTable, weights: Floats, subjects: Ints | int = 0) -> RefittedPrior:
    """Blur the strata's `weights`, and let the counts sharpen them again. `subjects` are by cell.

    A group's log weights are moved by z C B', where z holds its effects, B the shapes, and C ~ N(0, I) the errors.
    C is set to its posterior mode by Newton's steps, with the outer product of the scores as the curvature.
    """
    keys, groups = np.unique(cells.strata + len(weights) * np.asarray(subjects, int), return_inverse=True)
    subject, stratum = np.divmod(keys, len(weights))
    effects = np.full((len(keys), 1), _POOL_DOUBT)
    if len(weights) > 1:
        effects = np.hstack([effects, _TREND_DOUBT * _bumps((stratum + 0.5) / len(weights), 4)])
    if np.ptp(subject):
        effects = np.hstack([effects, _SUBJECT_DOUBT * (subject[:, None] == np.unique(subject))])
    start, likelihood = np.log(weights @ _BLUR)[stratum], softmax(cells.log_likelihood())
    by_group = [np.flatnonzero(groups == group) for group in range(len(keys))]

    def evaluate(errors: Floats) -> tuple[float, Floats, Floats]:
        moved = softmax(start + effects @ errors @ _SHAPES.T)
        joint = moved[groups] * likelihood
        value = cells.counts @ np.log(joint.sum(axis=1)) - (errors**2).sum() / 2
        return float(value), moved, (normalized(joint, 1) - moved[groups]) @ _SHAPES

    errors = np.zeros((effects.shape[1], _SHAPES.shape[1]))
    value, moved, scores = evaluate(errors)
    for _ in range(40):
        gradient = ((effects[groups].T * cells.counts) @ scores - errors).ravel()
        outer = np.array([(scores[rows].T * cells.counts[rows]) @ scores[rows] for rows in by_group])
        blocks = np.tensordot(effects[:, :, None] * effects[:, None], outer, (0, 0))
        curvature = np.eye(errors.size) + blocks.swapaxes(1, 2).reshape(errors.size, -1)
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < _CONVERGED:
            break
        for scale in 0.4 ** np.arange(10):
            tried = evaluate(further := errors + scale * step.reshape(errors.shape))
            if tried[0] > value:
                errors, (value, moved, scores) = further, tried
                break
        else:
            break
    # Single precision hides the last digits, which differ from one machine to another.
    moved = moved.astype(np.float32).astype(float).clip(1e-30)
    return RefittedPrior(cells._replace(strata=groups), moved, effects[groups], curvature)
