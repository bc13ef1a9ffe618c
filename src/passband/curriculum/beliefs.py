"""What each prompt's pass rate may be, given its own rollouts and those of prompts like it."""

import numpy as np

from passband.curriculum.evidence import Floats

RATES = np.array([0.002, 0.02, 0.06, 0.13, 0.22, 0.35, 0.5, 0.65, 0.78, 0.87, 0.94, 0.98, 0.998])
"""The pass rates over which a belief is spread. A belief is a column of weights, one for each."""

_LOGS = np.log([RATES, 1 - RATES]).T.astype(np.float32)
_EVEN = np.full((len(RATES), 1), 1 / len(RATES), np.float32)
_EVEN_WEIGHT = 4
_RIDGE = 30.0
_FLOOR = 0.02
_ROUNDS = 3


def chance_mixed(group_size: int) -> Floats:
    """1 - p^G - (1 - p)^G at each rate, for G independent rollouts."""
    chance: Floats = 1 - RATES**group_size - (1 - RATES) ** group_size
    return chance


def likelihood(successes: Floats, failures: Floats) -> Floats:
    """p^successes (1 - p)^failures, a column for each prompt, scaled so that its largest entry is 1."""
    logs = _LOGS @ np.array([successes, failures], np.float32)
    scaled: Floats = np.exp(np.maximum(logs - logs.max(axis=0), -30))
    return scaled


def _normalized(weights: Floats) -> Floats:
    scaled: Floats = weights / weights.sum(axis=0)
    return scaled


class Prior:
    """The distribution of pass rates among prompts with given features, fitted by a few rounds of EM.

    E step: belief = prior * likelihood, normalized. M step: the prior is the weighted mean belief, plus a
    ridge regression of the beliefs on the features. Fitting likelihoods, not observed rates, keeps it fair
    although the prompts that did well were rolled out more. Assumes features of about unit variance.
    """

    def __init__(self, likelihoods: Floats, weights: Floats, features: Floats | None) -> None:
        weights = weights.astype(np.float32)
        self._mean: Floats = _EVEN
        self._slopes: Floats | None = None
        for _ in range(_ROUNDS):
            total = _normalized(self._mean * likelihoods) @ weights[:, None]
            self._mean = (total + _EVEN_WEIGHT * _EVEN) / (weights.sum() + _EVEN_WEIGHT)
        if features is None or not len(weights):
            return
        self._centre = weights @ features / weights.sum()
        centred = features - self._centre
        weighted = centred * weights[:, None]
        inverse = np.linalg.inv(weighted.T @ centred + _RIDGE * np.eye(features.shape[1], dtype=np.float32))
        for _ in range(_ROUNDS):
            self._slopes = self.beliefs(likelihoods, features) @ weighted @ inverse

    def beliefs(self, likelihoods: Floats, features: Floats | None) -> Floats:
        prior = self._mean
        if self._slopes is not None and features is not None:
            shift = self._slopes @ features.T - self._slopes @ self._centre[:, None]
            prior = np.maximum(prior + shift, _FLOOR * prior)
        return _normalized(prior * likelihoods)
