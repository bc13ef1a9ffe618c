"""What each prompt's pass rate may be, given its own rollouts and those of prompts like it.

A belief is a column of weights, one for each of `COARSE_RATES`.
"""

import numpy as np

from passband._support.arrays import Floats
from passband.statistics.grid import COARSE_RATES, log_likelihood, normalized
from passband.statistics.silent_groups import silent_chance

_LOG_ODDS = np.log(COARSE_RATES / (1 - COARSE_RATES)).astype(np.float32)
_EVEN = np.full((len(COARSE_RATES), 1), 1 / len(COARSE_RATES), np.float32)
# These are judgements, with no measurement of their own on record.
_EVEN_PRIOR_PROMPTS = 4  # The even prior counts as this many prompts.
_RIDGE_PENALTY = 30.0  # In prompts too, since features have unit variance.
_LEAST_SHARE_OF_MEAN = 0.02  # No features rule a pass rate out.
_EM_ROUNDS = 3
_KNOTS = np.linspace(-2, 2, 7, dtype=np.float32)  # In standard deviations of the predicted log odds.


def chance_mixed(group_size: int, gain: float = 0) -> Floats:
    """1 - p^G - (1 - p)^G at each rate, for G independent rollouts, once the log-odds rise by `gain`."""
    return 1 - silent_chance(COARSE_RATES / (COARSE_RATES + (1 - COARSE_RATES) * np.exp(-gain)), group_size)


def likelihood(successes: Floats, failures: Floats) -> Floats:
    """p^successes (1 - p)^failures, a column for each prompt, scaled so that its largest entry is 1."""
    logs = log_likelihood(COARSE_RATES[:, None], successes, failures, np.float32)
    return np.asarray(np.exp(np.maximum(logs - logs.max(axis=0), -30)))


class _Ridge:
    """Minimises sum w (y - a - x b)^2 + penalty |b|^2. Assumes features of about unit variance."""

    def __init__(self, features: Floats, weights: Floats) -> None:
        self.centre = weights @ features / weights.sum()
        self.centred = features - self.centre
        weighted = self.centred * weights[:, None]
        penalty = _RIDGE_PENALTY * np.eye(features.shape[1], dtype=np.float32)
        self.solver = weighted @ np.linalg.inv(weighted.T @ self.centred + penalty)
        """Targets, one for each prompt, times this are the slopes."""


class _LogOddsBasis:
    """Adds to the features a piecewise-linear basis in a prompt's predicted log odds of being solved.

    Mixed groups come from the middle of that scale, which no linear function of the features can single out.
    """

    def __init__(self, features: Floats, weights: Floats, log_odds: Floats) -> None:
        ridge = _Ridge(features, weights)
        log_odds = log_odds - weights @ log_odds / weights.sum()
        self._centre, self._slopes = ridge.centre, log_odds @ ridge.solver
        # Each prompt's score as if it had been left out of the fit, since an unseen prompt's will be.
        leverage = np.einsum("ij,ij->i", ridge.solver, ridge.centred)
        scores = (ridge.centred @ self._slopes - leverage * log_odds) / (1 - np.minimum(leverage, 0.9))
        self._spread = max(float(np.sqrt(weights @ scores**2 / weights.sum())), 1e-6)
        self.fitted = self._joined(features, scores)

    def added_to(self, features: Floats) -> Floats:
        return self._joined(features, features @ self._slopes - self._centre @ self._slopes)

    def _joined(self, features: Floats, scores: Floats) -> Floats:
        places = np.clip(scores / self._spread, _KNOTS[0], _KNOTS[-1])
        nearness = np.maximum(1 - np.abs(places - _KNOTS[:, None]) / (_KNOTS[1] - _KNOTS[0]), 0)
        return np.hstack([features, 4 * nearness.T])


class FeaturePrior:
    """The distribution of pass rates among prompts with given features, fitted by a few rounds of EM.

    E step: belief = prior * likelihood, normalized. M step: the prior is the weighted mean belief, plus a
    ridge regression of the beliefs on the features. Assumes that prompts were chosen on what had been seen
    of them, which leaves their likelihoods as they are.
    """

    def __init__(self, likelihoods: Floats, weights: Floats, features: Floats | None) -> None:
        weights = weights.astype(np.float32)
        self._mean: Floats = _EVEN
        self._basis: _LogOddsBasis | None = None
        for _ in range(_EM_ROUNDS):
            beliefs = normalized(self._mean * likelihoods, 0)
            self._mean = (beliefs @ weights[:, None] + _EVEN_PRIOR_PROMPTS * _EVEN) / (
                weights.sum() + _EVEN_PRIOR_PROMPTS
            )
        if features is None or not len(weights):
            return
        self._basis = _LogOddsBasis(features, weights, _LOG_ODDS @ beliefs)
        ridge = _Ridge(self._basis.fitted, weights)
        self._centre, self._slopes = ridge.centre, beliefs @ ridge.solver
        for _ in range(_EM_ROUNDS - 1):
            self._slopes = normalized(self._prior(ridge.centred) * likelihoods, 0) @ ridge.solver

    def beliefs(self, likelihoods: Floats, features: Floats | None) -> Floats:
        if self._basis is None or features is None:
            return normalized(self._mean * likelihoods, 0)
        return normalized(self._prior(self._basis.added_to(features) - self._centre) * likelihoods, 0)

    def _prior(self, centred: Floats) -> Floats:
        prior: Floats = np.maximum(self._mean + self._slopes @ centred.T, _LEAST_SHARE_OF_MEAN * self._mean)
        return prior
