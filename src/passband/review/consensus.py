"""How strongly rollouts that agree on another answer speak against the gold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import lgamma, log

import numpy as np
from scipy.special import betaln

WRONG_GOLDS = 0.03
"""The share of wrong golds that is assumed before any rollout is seen."""

# A policy's mistakes on one prompt either mostly repeat or mostly differ: Ewens's theta for each case.
_REPEATING, _SCATTERED = 0.4, 4.0
# A wrong gold is often a natural mistake, which the policy then makes too.
_GOLD_IS_A_LIKELY_MISTAKE = 0.5


@dataclass(frozen=True)
class Ability:
    """Pass rates over the pool are taken to follow Beta(a, b)."""

    a: float = 0.4
    b: float = 0.4

    @classmethod
    def fit(cls, counts: Mapping[tuple[int, int], int]) -> "Ability":
        """Maximum likelihood on a grid, from how many prompts had each (successes, failures).

        The likelihood is the same under any rule for stopping early. Four imaginary prompts steady a small pool.
        """
        pairs = [*counts, (0, 8), (8, 0), (4, 4)]
        wins, losses = np.array(pairs, float).T
        grid = np.geomspace(0.03, 8, 25)
        a, b = (axis.reshape(-1, 1) for axis in np.meshgrid(grid, grid))
        best = ((betaln(a + wins, b + losses) - betaln(a, b)) @ [*counts.values(), 1, 1, 2]).argmax()
        return cls(float(a[best, 0]), float(b[best, 0]))

    def log_odds(self, on_gold: int, others: Sequence[int], *, few_options: bool = False) -> float:
        """That the gold is wrong, given how many rollouts gave it and how many gave each other answer.

        If an answer with k of the n rollouts is the true one, the counts have likelihood B(a + k, b + n - k) times
        Ewens's formula for the split of the rest. The true answer is the gold, or another that was given, or one
        that no rollout found. It assumes that rollouts are independent given the prompt.
        """
        thetas = (_REPEATING,) if few_options else (_REPEATING, _SCATTERED)
        total = on_gold + sum(others)

        def likelihood(true: int, mistakes: Sequence[int], gold_wrong: bool) -> float:
            missed, terms = total - true, []
            for theta in thetas:
                term = sum(log(theta) + lgamma(n) for n in mistakes) + lgamma(theta) - lgamma(theta + missed)
                if gold_wrong:
                    # The chance that the gold falls on this very mistake, or on none that was made.
                    per_rollout = _GOLD_IS_A_LIKELY_MISTAKE / (missed + theta)
                    term += log(on_gold * per_rollout if on_gold else 1 - missed * per_rollout)
                terms.append(term)
            return _log_sum(terms) + lgamma(self.a + true) + lgamma(self.b + missed)

        gold = [on_gold] if on_gold else []
        commonest = sorted(others, reverse=True)
        wrong = [likelihood(0, [*gold, *others], True)]
        wrong += [
            likelihood(true, [*gold, *commonest[:at], *commonest[at + 1 :]], True)
            for at, true in enumerate(commonest[:3])
        ]
        return log(WRONG_GOLDS / (1 - WRONG_GOLDS)) + _log_sum(wrong) - likelihood(on_gold, others, False)


def _log_sum(terms: Sequence[float]) -> float:
    return float(np.logaddexp.reduce(terms))
