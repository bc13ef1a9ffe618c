"""The fitted part of the evidence matcher. `python -m benchmarks.contamination_fit` writes scorer.json."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from passband._support.arrays import Floats
from passband.contamination.evidence import LeakEvidence
from passband.errors import PassbandError

PATH = Path(__file__).with_name("scorer.json")
VERSION = 1

Tree: TypeAlias = "float | list[Any]"
"""A leaf's log-odds, or [feature, limit, tree for values up to the limit, tree for those above]."""


class SecondLook(NamedTuple):
    """The evidence on a pair that the words left open."""

    log_odds: float
    cosine: float


class Rewrite(NamedTuple):
    """The same for a documented function, where the cosine is between the two descriptions."""

    log_odds: float
    cosine: float
    described_order: float
    item_order: float
    shared_nats: float
    lead: float


def look_of(log_odds: float, cosine: float, evidence: LeakEvidence) -> SecondLook | Rewrite:
    if not evidence.described:
        return SecondLook(log_odds, cosine)
    return Rewrite(log_odds, cosine, *(getattr(evidence, name) for name in Rewrite._fields[2:]))


@dataclass(frozen=True)
class LogOddsModel:
    """Log-odds of a leak = bias + Σ weight · feature + Σ trees."""

    bias: float
    weights: Mapping[str, float]
    trees: Sequence[Tree]

    def __call__(self, pairs: Sequence[NamedTuple]) -> Floats:
        total = np.full(len(pairs), self.bias)
        if pairs:
            # Rounding hides the last digits of logarithms, which differ between machines.
            table = np.array(pairs, dtype=np.float64).round(6).T.copy()
            features = dict(zip(pairs[0]._fields, table, strict=True))
            for name, weight in self.weights.items():
                total += weight * features[name]
            if self.trees:
                total = self._forest.added_to(total, features)
        return total

    @cached_property
    def _forest(self) -> "_Forest":
        return _Forest(self.trees)


class _Forest:
    """Trees as arrays of nodes, so that all are walked at once. A leaf leads to itself."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        nodes = list(trees)
        self.roots = np.arange(len(nodes))
        self.names: dict[str, int] = {}
        rows = []
        for at, node in enumerate(nodes):
            if isinstance(node, list):
                rows.append((self.names.setdefault(node[0], len(self.names)), node[1], len(nodes), 0.0))
                nodes += node[2:]
            else:
                rows.append((0, np.inf, at, node))
        self.feature, self.limit, self.below, self.leaf = map(np.array, zip(*rows, strict=True))

    def added_to(self, total: Floats, features: Mapping[str, Floats]) -> Floats:
        table = np.array([features[name] for name in self.names])
        at = np.repeat(self.roots[:, None], len(total), axis=1)
        while np.isfinite(limits := self.limit[at]).any():
            at = self.below[at] + (np.take_along_axis(table, self.feature[at], axis=0) > limits)
        # Unlike a sum, this adds in the same order for any number of pairs.
        return np.asarray(np.vstack([total, self.leaf[at]]).cumsum(axis=0)[-1])


class LeakScorer(NamedTuple):
    words: LogOddsModel
    """On `LeakEvidence`."""
    translation: LogOddsModel
    """On `TranslationEvidence`."""
    second_look: LogOddsModel
    """On `SecondLook`."""
    rewrite: LogOddsModel
    """On `Rewrite`."""
    question: LogOddsModel
    """On `QuestionEvidence`."""

    def look_again(self, look: SecondLook | Rewrite) -> float:
        return float((self.rewrite if isinstance(look, Rewrite) else self.second_look)([look])[0])


@cache
def fitted_scorer() -> LeakScorer:
    stored = json.loads(PATH.read_bytes())
    if stored["version"] != VERSION:
        raise PassbandError(f"{PATH} is from another version of passband. Install passband again.")
    return LeakScorer(*(LogOddsModel(**stored[name]) for name in LeakScorer._fields))


def probability(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds.clip(-30, 30))))
