"""The variance of totals in a sample of clusters, drawn with replacement within strata."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from chaingraph.numerics.arrays import Floats, Ints

_WORTH_A_PRODUCT = 5000  # multiplications in one group, past which it pays to call BLAS for each
_LONG = 20_000  # rows, past which it pays to sum each column alone


@dataclass(frozen=True, eq=False)
class Strata:
    """How the clusters of each stratum enter a variance.

    A cluster that is alone in its stratum is measured from 0, the mean of all scores. That
    overstates the variance, where leaving it out would understate it.
    """

    sizes: Ints  # in clusters
    resampled: bool = False

    @cached_property
    def factors(self) -> Floats:
        """What each stratum's sum of squares is multiplied by."""
        return np.asarray(self.sizes / np.maximum(self.sizes - 1, 1) / (1 + self.resampled))

    @cached_property
    def centring(self) -> Floats:
        """What turns each stratum's total into the point that its clusters are measured from."""
        return np.asarray((self.sizes > 1) / self.sizes)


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

    @cached_property
    def layout(self) -> Strata:
        return Strata(self.per_stratum, self.resampled)

    def totals(self, values: Floats, cluster: Ints) -> Floats:
        """Add up the rows of `values` within each cluster."""
        return Grouping(cluster, None, len(self)).sums(values).dense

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
        """Return rows whose cross-products are the covariance of the grand totals."""
        means = self._by_stratum.sums(totals).dense * self.layout.centring[:, None]
        scales = np.sqrt(self.layout.factors)[self.strata, None]
        return np.asarray((totals - (means[self.strata] if len(means) > 1 else means)) * scales)

    @cached_property
    def _by_stratum(self) -> "Grouping":
        return Grouping(self.strata, None, len(self.per_stratum))


@dataclass(eq=False)
class Sums:
    """An array for each of some groups. Adding others to it changes it, which saves a copy."""

    values: Floats
    occupied: Ints | None  # the group of each array, or None if all the groups have one
    groups: int

    @property
    def dense(self) -> Floats:
        if self.occupied is not None:
            values = np.zeros((self.groups, *self.values.shape[1:]))
            values[self.occupied] = self.values
            self.values, self.occupied = values, None
        return self.values

    def __add__(self, other: "Sums") -> "Sums":
        self.dense[slice(None) if other.occupied is None else other.occupied] += other.values
        return self


@dataclass(frozen=True, eq=False)
class Grouping:
    """The group of each of some rows, numbered among those `occupied` if that is far fewer."""

    place: Ints
    occupied: Ints | None
    groups: int

    @classmethod
    def of(cls, group: Ints, groups: int) -> "Grouping":
        if groups <= 2 * len(group):
            return cls(group, None, groups)
        occupied, place = np.unique(group, return_inverse=True)
        return cls(place, occupied, groups)

    def sums(self, values: Floats) -> Sums:
        members = self._single_members if values.dtype == np.float32 else self._members
        if values.ndim == 2 and values.flags.f_contiguous and values.size and len(values) > _LONG:
            totals = np.column_stack([members @ column for column in values.T])  # spares a copy
        else:
            totals = members @ values
        return Sums(np.asarray(totals, np.float64), self.occupied, self.groups)

    def crossed(self, left: Floats, right: Floats) -> Sums:
        """Return the cross-products of two sets of columns within each group."""
        (rows, width), count = left.shape, self._count
        if left.size * right.shape[1] > _WORTH_A_PRODUCT * count:
            order = np.argsort(self.place, kind="stable")
            ends = np.bincount(self.place, minlength=count).cumsum()
            left, right = left[order], right[order]
            values = np.array([left[a:b].T @ right[a:b] for a, b in pairwise([0, *ends.tolist()])])
        else:
            places = (self.place[:, None] * width + np.arange(width)).ravel()
            spread = (left.ravel(), places, np.arange(rows + 1) * width)
            values = np.asarray(sparse.csc_array(spread, (count * width, rows)) @ right)
        return Sums(values.reshape(count, width, right.shape[1]), self.occupied, self.groups)

    @property
    def _count(self) -> int:
        return self.groups if self.occupied is None else len(self.occupied)

    @cached_property
    def _single_members(self) -> Any:
        return self._members.astype(np.float32)

    @cached_property
    def _members(self) -> sparse.csc_array:
        rows = len(self.place)
        return sparse.csc_array(
            (np.ones(rows), self.place, np.arange(rows + 1)), (self._count, rows)
        )
