"""The exact coverage of the stratified interval, from every sample that a design can give."""

import itertools

import numpy as np
from scipy.stats import hypergeom

from passband.statistics.stratified import Stratum, interval


class Design:
    """Each stratum's size and the number drawn from it. A truth is each stratum's number of hits."""

    def __init__(self, sizes, drawn):
        self.sizes, self.drawn = np.array(sizes), np.array(drawn)
        self.outcomes = np.array(list(itertools.product(*(range(n + 1) for n in drawn))))
        strata = (
            [Stratum(*map(int, row)) for row in zip(sizes, drawn, x, strict=True)] for x in self.outcomes
        )
        self.low, self.high = np.array([interval(each) for each in strata]).T

    def chances(self, truths):
        """Of each outcome, with a row for each truth."""
        joint = np.ones((len(truths), len(self.outcomes)))
        for size, n, counts, x in zip(self.sizes, self.drawn, truths.T, self.outcomes.T, strict=True):
            distinct, row = np.unique(counts, return_inverse=True)
            joint *= np.exp(hypergeom.logpmf(np.arange(n + 1), size, distinct[:, None], n))[row][:, x]
        return joint

    def coverage(self, truths):
        totals = truths.sum(1, keepdims=True)
        return (self.chances(truths) * ((self.low <= totals) & (totals <= self.high))).sum(1)

    def lowest_coverage_near(self, truth):
        """Changes one stratum's hits at a time, by small and large steps, towards a lower coverage."""
        for at in [*range(len(truth))] * 2:
            tried = np.r_[np.linspace(0, self.sizes[at], 30), truth[at] + np.arange(-15, 16)]
            truths = np.tile(truth, (len(tried), 1))
            truths[:, at] = np.clip(tried, 0, self.sizes[at])
            coverage = self.coverage(truths)
            truth = truths[coverage.argmin()]
        return coverage.min()
