"""The model of rewards with partial credit.

Each prompt has a mean reward p and one of the shapes in `reward_shapes`. Its code holds the mean of its rewards and
how widely they are spread. The likelihood of p is the sum over the shapes d of

    share(d | p) * r(d, code) * q(p | d, mean of the rewards),

where q is the shape's likelihood, normalized over the grid, and r is how often simulated prompts of the shape had
such a code. The shares are fitted to the pool. So rewards that lie close together settle a prompt sooner, as far as
the pool's other prompts show that a narrow spread can be trusted.

Other prompts always earn the same partial credit. They gather at a few rewards, which no smooth prior of p can
follow. So their share of the pool is fitted for each reward, and is added to the likelihood at every p alike.
"""

from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from passband._support.arrays import Flags, Floats, Ints
from passband.statistics.grid import ANGLES, CELLS, RATES, normalized
from passband.statistics.reward_models import Likelihood, RewardModel, StateChain
from passband.statistics.reward_shapes import STEPS, RewardShape, shape_of, shape_weights
from passband.statistics.reward_sums import RewardSums
from passband.types import Band

_DISPERSIONS = (0.06, 0.2, 0.5, 0.999)
"""The ends of the classes of spread. Equal rewards have a class below these, and rewards of 0 and 1 one above."""
_SPREADS = len(_DISPERSIONS) + 2
_MEAN_STEPS, _STATE_STEPS = 150, 30
"""A code has the mean in 150ths, and a state of a stopping rule in 30ths. The rule's cost is quadratic in its steps."""
_STATES = (_STATE_STEPS + 1) * _SPREADS
_CODES = np.arange((_MEAN_STEPS + 1) * _SPREADS)
_MEAN_OF = np.rint(_CODES // _SPREADS * _STATE_STEPS / _MEAN_STEPS).astype(int)
_STATE_OF = _MEAN_OF * _SPREADS + _CODES % _SPREADS * (_MEAN_OF % _STATE_STEPS > 0)
"""At either end the spread is ignored: rewards of 1 and 0.99 make a 0 no less likely than two rewards of 1 do."""
_CODE_OF = (
    np.arange(_STATES) // _SPREADS * (_MEAN_STEPS // _STATE_STEPS) * _SPREADS + np.arange(_STATES) % _SPREADS
)
_STATE_DISTANCE = np.subtract.outer(np.arange(_STATES), np.arange(_STATES)) / _SPREADS
_NEIGHBOURS = normalized(np.exp(-0.5 * (_STATE_DISTANCE / 1.5) ** 2) * (_STATE_DISTANCE % 1 == 0), 0)
"""Blurs a state into those with the same spread and nearly the same mean."""
_MAY_BE_CONSTANT = np.isin(np.arange(_STATES), np.arange(1, _STATE_STEPS) * _SPREADS)
"""Rewards that are all 0 or all 1 are left to the prior's piles."""
_UNSEEN = 1e-4
"""The weight of what the simulation did not show, so that no code is impossible. About its resolution."""
_SIDE = np.digitize(RATES, [1 / STEPS, 1 - 1 / STEPS])
_SHARE_SMOOTHING = np.exp(-0.5 * (np.subtract.outer(ANGLES, ANGLES) / 0.08) ** 2) * (_SIDE[:, None] == _SIDE)
"""The shares of the shapes change slowly with the mean. A width of 0.2 did a little worse on the tuning pools. The
piles at 0 and 1 are kept apart: their many prompts show no shape, and would drown out their neighbours."""
_SHOWN_CONSTANT_AT = 8
"""Only prompts with this many rollouts, or half the fixed number, count towards the constants' share. Two equal rewards
for the format would otherwise pass for a constant, and no prompt be followed far enough to show the mistake."""
_FITTING_ROUNDS = 100
_POOL_WEIGHT = 1000
"""How many prompts the whole pool's shares count for at each mean. Without them, a mean that the prior underrates
learns no shape, so it fits badly and stays underrated. Of 100, 300 and 1,000, the steadiest on the tuning pools."""


def _codes(sums: RewardSums) -> Ints:
    spreads = sums.mixed * (1 + np.searchsorted(_DISPERSIONS, sums.dispersions, side="right"))
    return np.asarray(np.rint(sums.means * _MEAN_STEPS).astype(np.int32) * _SPREADS + spreads)


class _Simulated(NamedTuple):
    shape: RewardShape
    states: Ints
    """By count of rollouts, grid cell and made-up prompt."""
    frequencies: Floats
    """By count and state: the chance of the state, summed over the grid."""
    ends: Floats
    """By count, end and grid cell: the chance that the mean of the rewards is at 0, and that it is at 1."""
    means: Floats
    """By grid cell and made-up prompt, after the fixed number of rollouts. NaN where the rewards are equal."""


@lru_cache(48)
def _simulated(weights: tuple[float, ...], counts: tuple[int, ...], matched: int) -> _Simulated:
    shape, every = shape_of(weights), tuple(sorted({*counts, matched}))
    sums = shape.simulate(every)
    states = _STATE_OF[_codes(sums)][[every.index(count) for count in counts]].astype(np.int16)
    frequencies = [np.bincount(at[shape.possible].ravel(), minlength=_STATES) for at in states]
    ends = np.stack([(states == state).mean(axis=2) for state in _STATE_OF[[0, -1]]], axis=1)
    fixed = sums.at(np.array(every.index(matched)))
    return _Simulated(
        shape,
        states,
        np.array(frequencies) / states.shape[2],
        ends,
        np.where(fixed.mixed, fixed.means, np.nan),
    )


class GradedRewards(RewardModel):
    def __init__(self, seen: Ints, counts: Sequence[int], matched: int) -> None:
        """`seen` counts the pool's rewards by level. It is simulated at `counts` and at `matched` rollouts."""
        self._counts, self._matched = np.array([count for count in counts if count]), matched
        self._shapes = [
            _simulated(weights, tuple(self._counts.tolist()), matched) for weights in shape_weights(seen)
        ]
        self._possible = np.array([each.shape.possible for each in self._shapes])
        self.shares = normalized(self._possible.astype(float), 0)
        """By shape and grid cell. With `constants`, they add up to 1 in each cell."""
        self.constants = _MAY_BE_CONSTANT * _UNSEEN
        """By state, the share of the pool that has a constant reward and so stays in it."""
        self.shares *= 1 - self.constants.sum()
        self._known: dict[int, Floats] = {}

    def fit(self, codes: Ints, rollouts: Ints, prompts: Floats, weights: Floats) -> None:
        """Fit the shares by EM, to so many `prompts` with each code, under the prior `weights` of the mean."""
        by_shape = self._by_shape(codes, rollouts).reshape(len(codes), -1)
        followed = rollouts >= min(_SHOWN_CONSTANT_AT, self._matched / 2)
        for _ in range(_FITTING_ROUNDS):
            prior, constant = (self.shares * weights / weights.sum()).ravel(), self._constant(codes, rollouts)
            scale = prompts / (by_shape @ prior + constant)
            expected = (prior * (scale @ by_shape)).reshape(self.shares.shape)
            stuck = (
                np.bincount(_STATE_OF[codes], scale * constant * followed, _STATES)
                + _MAY_BE_CONSTANT / _STATE_STEPS
            )
            self.constants = stuck / (prompts.sum() + 2)
            self.shares = self._smoothed_shares(expected) * (1 - self.constants.sum())
        # Single precision hides the last digits, which differ from one machine to another.
        self.shares, self.constants = (
            x.astype(np.float32).astype(float) for x in (self.shares, self.constants)
        )
        self._known = {}

    def _smoothed_shares(self, expected: Floats) -> Floats:
        """From the expected prompts by shape and grid cell: smoothed, and shrunk towards the whole pool's shares.

        A shape's share of the pool is taken among the prompts between the piles whose mean it can have. A tenth of
        all is added to those, so that a shape with a narrow range cannot claim much. No shape is ever ruled out.
        """
        inner, least = expected[:, _SIDE == 1], 1 / len(expected)
        within_reach = self._possible[:, _SIDE == 1] @ inner.sum(axis=0) + inner.sum() / 10
        usual = (inner.sum(axis=1) + least) / (within_reach + 1)
        prompts = expected @ _SHARE_SMOOTHING + _POOL_WEIGHT * usual[:, None] + least
        return normalized(prompts * self._possible, 0)

    def _by_shape(self, codes: Ints, rollouts: Ints) -> Floats:
        """r q, by prompt, shape and grid cell. Between two counts, r is that of the lower, blurred."""
        at = np.maximum(np.searchsorted(self._counts, rollouts, side="right") - 1, 0)
        blur, means = np.where(self._counts[at] == rollouts, _UNSEEN, 1), self.means(codes, rollouts)
        chances = np.empty((len(codes), len(self._shapes), CELLS))
        for index, (shape, _, frequencies, ends, _) in enumerate(self._shapes):
            exact, near = (table[at, _STATE_OF[codes]] for table in (frequencies, frequencies @ _NEIGHBOURS))
            logs = shape.log_likelihood(means, rollouts)
            likelihood = normalized(np.exp(logs - logs.max(axis=1, keepdims=True)), 1)
            chances[:, index] = ((1 - blur) * exact + blur * near + _UNSEEN**2)[:, None] * likelihood
            # A state at an end spans several cells of the grid, which no single mean can stand for.
            for end, rows in enumerate(_STATE_OF[codes] == _STATE_OF[[0, -1], None]):
                simulated = ends[at[rows], end] ** (rollouts / self._counts[at])[rows, None]
                chances[rows, index] = simulated + _UNSEEN * likelihood[rows]
        chances[rollouts == 0] = 1
        return np.asarray(chances)

    def _constant(self, codes: Ints, rollouts: Ints) -> Floats:
        """By prompt, the chance of a constant reward that gives this code."""
        return np.asarray(np.where(rollouts > 0, self.constants[_STATE_OF[codes]], self.constants.sum()))

    def codes(self, sums: RewardSums) -> Ints:
        return _codes(sums)

    def code(self, rollouts: int, total: int, squares: int) -> int:
        return int(_codes(RewardSums(*np.array([rollouts, total, squares]))))

    def means(self, codes: Ints, rollouts: Ints) -> Floats:
        return np.asarray(codes // _SPREADS / _MEAN_STEPS)

    def mixed(self, codes: Ints, rollouts: Ints) -> Flags:
        return np.asarray(codes % _SPREADS > 0)

    def _chances(self, codes: Ints, rollouts: Ints) -> Floats:
        """The likelihood, by prompt and grid cell. Each is worked out once."""
        keys, of = np.unique(rollouts.astype(np.int64) * len(_CODES) + codes, return_inverse=True)
        if new := [key for key in keys.tolist() if key not in self._known]:
            rollouts, codes = np.divmod(new, len(_CODES))
            varying = (self._by_shape(codes, rollouts) * self.shares).sum(axis=1) + 1e-100
            self._known.update(zip(new, varying + self._constant(codes, rollouts)[:, None], strict=True))
        return np.asarray(np.reshape([self._known[key] for key in keys.tolist()], (-1, CELLS))[of])

    def log_likelihood(self, codes: Ints, rollouts: Ints) -> Floats:
        return np.asarray(np.log(self._chances(codes, rollouts)))

    def varying(self, codes: Ints, rollouts: Ints) -> Floats:
        return np.asarray(1 - self._constant(codes, rollouts)[:, None] / self._chances(codes, rollouts))

    def silent_chance(self, codes: Ints, rollouts: Ints, weights: Floats, group_size: int) -> Floats:
        """The sum over rewards x of P(x)^G, averaged over each prompt's posterior of its shape and mean."""
        silent = np.array([(each.shape.chances**group_size).sum(axis=1) for each in self._shapes])
        joint = (self._by_shape(codes, rollouts) * self.shares * weights).reshape(len(codes), -1)
        constant = self._constant(codes, rollouts)
        return np.asarray((joint @ silent.ravel() + constant) / (joint.sum(axis=1) + constant))

    def likelihood(self, codes: Ints, rollouts: Ints) -> Likelihood:
        """The log likelihood is taken as linear between the grid's cells."""
        logs = self.log_likelihood(codes, rollouts)
        slopes = np.diff(logs) / np.diff(RATES)

        def at(rates: Floats) -> tuple[Floats, Floats]:
            cell = np.clip(np.searchsorted(RATES, rates) - 1, 0, CELLS - 2)
            return logs[:, cell] + slopes[:, cell] * (rates - RATES[cell]), slopes[:, cell]

        return at

    def chain(self, counts: Sequence[int]) -> StateChain:
        """A path's weight is the chance of the earlier state given the later, in the simulated prompts.

        That is taken not to depend on the mean reward, which is exact for a single shape and finer states.
        """
        if list(counts) != [0, *self._counts.tolist()]:
            raise ValueError(f"The model was not simulated at {counts}.")
        states = np.array([each.states for each in self._shapes]).swapaxes(0, 1)
        weights = np.broadcast_to(self.shares[:, :, None], states.shape[1:]).ravel()
        staying = np.diag(self.constants * states[0, 0].size + _UNSEEN)
        steps: list[Floats] = [np.ones((_STATES, 1))]
        for earlier, later in pairwise(states):
            pairs = np.bincount((later.astype(np.int32) * _STATES + earlier).ravel(), weights, _STATES**2)
            steps.append(normalized(pairs.reshape(_STATES, _STATES) + staying, 1))
        used = np.isin(np.arange(_STATES), _STATE_OF)[:, None]
        chances = [normalized(used * self._chances(_CODE_OF, np.full(_STATES, counts[-1])) + 1e-100, 0)]
        for step in reversed(steps):
            chances.insert(0, step.T @ chances[0] + 1e-100)
        state = np.zeros((counts[-1] + 1, len(_CODES)), np.int32)
        state[self._counts] = 1 + _STATES * np.arange(len(self._counts))[:, None] + _STATE_OF
        rollouts = np.concatenate([[0], np.repeat(self._counts, _STATES)])
        mixed = self.mixed(np.concatenate([[0], np.tile(_CODE_OF, len(self._counts))]), rollouts)

        @lru_cache(None)
        def paths(start: int, stop: int) -> Floats:
            return reduce(np.matmul, steps[counts.index(start) : counts.index(stop)][::-1])

        return StateChain(rollouts, mixed, state, np.concatenate(chances), paths)

    def fixed_chance(self, band: Band, size: int) -> Floats:
        if size != self._matched:
            raise ValueError(f"The model was not simulated at {size} rollouts.")
        return np.asarray(
            (self.shares * [band.holds(each.means).mean(axis=1) for each in self._shapes]).sum(0)
        )
