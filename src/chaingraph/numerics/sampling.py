"""The variance of totals in a sample of clusters, drawn with replacement within strata."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from chaingraph.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Clusters:
    """Every cluster of a sample, including any that a subset of the rows leaves empty."""

    strata: Ints  # of each cluster, numbered from 0
    resampled: bool = False  # by `multipliers`, whose mean square is about 2

    def __len__(self) -> int:
        return len(self.strata)

    @cached_property
    def per_stratum(self) -> Ints:
        return np.bincount(self.strata)

    def totals(self, values: Floats, cluster: Ints) -> Floats:
        """Add up the rows of `values` within each cluster."""
        return _totals(values, cluster, len(self))

    def multipliers(self, rng: np.random.Generator) -> Floats:
        """Draw one cluster fewer than each stratum has, and return each one's factor in weight.

        Clusters that are alone in their strata are drawn as if they made one.
        """
        merged = np.where(self.per_stratum[self.strata] > 1, self.strata, -1)
        _, strata, sizes = np.unique(merged, return_inverse=True, return_counts=True)
        draws = np.maximum(sizes - 1, 1)
        stratum = np.arange(len(sizes)).repeat(draws)
        places = (sizes.cumsum() - sizes)[stratum] + rng.integers(sizes[stratum])
        drawn = np.argsort(strata, kind="stable")[places]
        return np.asarray(np.bincount(drawn, minlength=len(self)) * (sizes / draws)[strata])

    def deviations(self, totals: Floats) -> Floats:
        """Return rows whose cross-products are the covariance of the grand totals.

        A cluster that is alone in its stratum is measured from 0, the mean of all scores. That
        overstates the variance, where leaving it out would understate it.
        """
        sizes = self.per_stratum[:, None]
        means = _totals(totals, self.strata, len(sizes)) / sizes * (sizes > 1)
        scales = np.sqrt(sizes / np.maximum(sizes - 1, 1) / (2 if self.resampled else 1))
        return np.asarray((totals - means[self.strata]) * scales[self.strata])


def _totals(values: Floats, group: Ints, groups: int) -> Floats:
    rows = len(group)
    members = sparse.csc_array((np.ones(rows), group, np.arange(rows + 1)), (groups, rows))
    return np.asarray(members @ values)
