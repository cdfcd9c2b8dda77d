"""Robust tests of many groups of columns at once, in a weighted least squares problem.

A statistic is divided by its mean design effect (Rao & Scott 1984), which comes from a sandwich
over rows or clusters and from the variance between imputations. It is then put on the scale of
chi-squared, allowing for how few rows or clusters that effect rests on.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtri

from chaingraph.data.dataset import Data
from chaingraph.numerics.arrays import Column, Floats, Ints, ratio
from chaingraph.search.adaptive.working import Channel

_RIDGE, _ALIASED = 1e-11, 1e-7  # shares of a column's squared length
_PRIOR_DF = 2  # at the model's own variance, which steadies a sandwich of few rows
_ALONE = 0.99  # a leverage past this leaves no residual


@dataclass(frozen=True, eq=False)
class Rows:
    """How the rows of one regression were sampled. `multipliers` has a row for each resample."""

    data: Data
    multipliers: Floats | None = None
    under_null: bool = False  # resampled statistics are then drawn about 0, not about their own

    @cached_property
    def people(self) -> Floats:
        """The number of people that each row stands for, whatever their weights."""
        data = self.data
        if data.design is None:
            return data.table.frequencies
        return data.imputations.shares if data.imputations else np.ones(len(data.table))

    @cached_property
    def is_clustered(self) -> bool:
        design = self.data.design
        return design is not None and "cluster" in design.columns

    def by_cluster(self, values: Floats) -> Floats:
        """Return a row of totals for each cluster, from a row for each figure."""
        assert self.data.design
        return self.data.design.clusters.totals(values.T, self.data.design.cluster)


class Statistics(NamedTuple):
    """The test of each group of columns.

    Attributes:
        explained: What the group explains, over the residual variance. It ignores any design.
        resampled: A row of `values` for each resample, if any.
    """

    values: Floats
    df: Ints
    information: Floats
    explained: Floats
    resampled: Floats

    @classmethod
    def total(cls, listed: Iterable["Statistics"]) -> "Statistics":
        return cls._make(reduce(np.add, figures) for figures in zip(*listed, strict=True))

    def over_price(self, alpha: float) -> Floats:
        """Return each statistic as a multiple of its price."""
        return ratio(self.values, price(self.df, alpha))


def price(df: Ints, alpha: float) -> Floats:
    """Return the statistic that a term must pass. Each further parameter costs a little more."""
    return np.where(df > 0, chdtri(np.maximum(df, 1), alpha) + df - 1, 0)


@dataclass(frozen=True)
class _Members:
    """Adds up consecutive rows into groups of these sizes, as a matrix on their left would."""

    sizes: Ints

    @cached_property
    def starts(self) -> Ints:
        return np.asarray(self.sizes.cumsum() - self.sizes)

    @cached_property
    def count(self) -> int:
        return int(self.sizes.sum())

    def __matmul__(self, values: Column) -> Floats:
        if (self.sizes == 1).all():
            return np.asarray(values, np.float64)
        ends = np.append(self.starts, self.count)
        entries = np.ones(self.count), np.arange(self.count), ends
        return np.asarray(sparse.csr_array(entries, (len(self.sizes), self.count)) @ values)


class Projection:
    """One channel, regressed on some columns. These are rows here, the constant first."""

    def __init__(self, channel: Channel, columns: Floats, rows: Rows) -> None:
        self._channel, self._rows = channel, rows
        self._weighted = columns * channel.root
        scatter = self._weighted @ self._weighted.T
        self._size = max(float(scatter[0, 0]), 1e-300)
        values, vectors = np.linalg.eigh(scatter)
        self._inverse = (vectors / np.maximum(values, _RIDGE * self._size)) @ vectors.T
        self._rank = int((values > _ALIASED * self._size).sum())
        self._target = channel.residuals + channel.predictors
        self.coefficients = self._target @ self._weighted.T @ self._inverse
        self.residuals = self._target - self.coefficients @ self._weighted

    def added(self, columns: Floats, groups: Sequence[Ints]) -> Statistics:
        """Return the score test of adding each group of these new columns by itself."""
        new = columns * self._channel.root
        new -= (new @ self._weighted.T @ self._inverse) @ self._weighted
        return self._tested(new, groups, None)

    def dropped(self, groups: Sequence[Ints]) -> Statistics:
        """Return Wald's test of dropping each group of the columns by itself."""
        return self._tested(self._loadings, groups, self._inverse)

    @cached_property
    def _loadings(self) -> Floats:
        return np.asarray(self._inverse @ self._weighted)

    def _tested(
        self, vectors: Floats, groups: Sequence[Ints], inverse: Floats | None
    ) -> Statistics:
        """Make each group's vectors orthonormal. `inverse` is their scatter, if they are fitted."""
        members = _Members(np.array(list(map(len, groups)), np.intp))
        basis, information = np.empty((members.count, vectors.shape[1])), np.zeros(members.count)
        for size in np.unique(members.sizes[members.sizes > 0]):
            which = np.flatnonzero(members.sizes == size)
            places = np.array([groups[index] for index in which.tolist()])
            own, to = vectors[places], members.starts[which, None] + np.arange(size)
            if inverse is None:
                strengths, axes = np.linalg.eigh(own @ own.transpose(0, 2, 1))
            else:
                variances, axes = np.linalg.eigh(inverse[places[:, :, None], places[:, None]])
                strengths = ratio(np.ones(1), variances)
            information[to] = strengths = strengths * (strengths > _ALIASED * self._size)
            scales = (
                ratio(np.ones(1), np.sqrt(strengths)) if inverse is None else np.sqrt(strengths)
            )
            rotations = (axes * scales[:, None]).transpose(0, 2, 1)
            basis[to] = np.multiply(own, rotations, out=own) if size == 1 else rotations @ own
        return self._statistics(basis, members, information, of_fitted=inverse is not None)

    def _statistics(
        self, basis: Floats, members: _Members, information: Floats, of_fitted: bool
    ) -> Statistics:
        """Test orthonormal vectors, which `members` adds up into groups."""
        rows, channel = self._rows, self._channel
        scores = basis @ self._target.T
        df = (members @ (information > 0) * len(self._target)).round().astype(np.intp)
        # Residuals that a rare level has not been allowed to shrink keep its test honest.
        errors = channel.residuals if channel.is_discrete else self.residuals
        variances, variance_df = self._variances(basis, members, errors, df, of_fitted)
        effects = ratio(variances, df.astype(np.float64))

        def on_scale(squares: Floats) -> Floats:
            statistics = ratio((members @ squares.T).T, effects)
            return np.asarray(
                (variance_df + df / 2 - 1).clip(0.5) * np.log1p(statistics / variance_df)
            )

        resampled = np.empty((0, len(df)))
        if rows.multipliers is not None:
            moved = (
                (not rows.under_null) * score
                + rows.multipliers @ (basis * error).T.astype(np.float32)
                for score, error in zip(scores.T, errors, strict=True)
            )
            resampled = on_scale(np.asarray(sum(each**2 for each in moved)))
        squares = (scores**2).sum(axis=1)
        variance = 1.0 if channel.is_discrete else (errors**2).sum() / rows.data.table.total
        explained = members @ squares / max(variance, 1e-14)
        return Statistics(on_scale(squares), df, members @ information, explained, resampled)

    def _variances(
        self, basis: Floats, members: _Members, errors: Floats, df: Ints, of_fitted: bool
    ) -> tuple[Floats, Floats]:
        """Return the summed variance of each group's scores, and the df of that."""
        rows, data, is_discrete = self._rows, self._rows.data, self._channel.is_discrete
        shares = members @ basis**2
        squares = (errors**2).sum(axis=0) / rows.people
        used = self._channel.root > 0
        count = max(float(rows.people @ used) - self._rank, 1.0)
        weights = data.table.frequencies / rows.people
        dispersion = len(errors) * weights
        if not is_discrete:
            dispersion = weights * max(squares @ (rows.people / weights) / count, 1e-14)
            leverage = (
                np.einsum("ij,ij->j", self._loadings, self._weighted) / data.table.frequencies
            )
            squares = np.where(
                leverage > _ALONE, dispersion, squares / (1 - leverage.clip(0, _ALONE))
            )
        robust, modelled = shares @ squares, shares @ dispersion
        variance_df = np.full(len(df), 1e9)
        if is_discrete:
            variances = np.maximum(robust, modelled)
        else:
            weighted = shares * weights
            own_df = ratio(weighted.sum(axis=1) ** 2, weighted**2 @ (1 / rows.people)).clip(
                1, count
            )
            variances = (own_df * robust + _PRIOR_DF * modelled) / (own_df + _PRIOR_DF)
            # Under the hypothesis, residuals that hold the effect make a test cautious enough.
            variance_df = np.minimum(own_df + _PRIOR_DF, count) if of_fitted else variance_df
        if data.design and rows.is_clustered:
            clustered, cluster_df = self._of_clusters(basis, members, errors, shares)
            variances = np.maximum(clustered, variances / 2)
            variance_df = np.minimum(variance_df, cluster_df * np.maximum(df, 1) ** 0.5)
        if data.imputations and (copied := data.imputations.copy >= 0).any():
            imputations, of_copies = data.imputations, basis[:, copied].T
            totals = ((imputations.members * error[copied]) @ of_copies for error in errors)
            deviations = np.vstack([imputations.deviations(t, rows.is_clustered) for t in totals])
            between = members @ (deviations**2).sum(axis=0)
            variance_df = imputations.df(variances, variance_df, between)
            variances = variances + between
        return variances, variance_df

    def _of_clusters(
        self, basis: Floats, members: _Members, errors: Floats, shares: Floats
    ) -> tuple[Floats, Floats]:
        """Return the variances from the clusters' totals, which the fit has made too small."""
        rows, design = self._rows, self._rows.data.design
        assert design
        root = np.sqrt(rows.data.table.frequencies)
        sums, sizes = rows.by_cluster(self._weighted * root), rows.by_cluster(root[None] ** 2)[:, 0]
        leverage = ratio(np.einsum("ij,ij->i", sums @ self._inverse, sums), sizes).clip(0, 0.9)
        by_cluster = rows.by_cluster(shares)
        taken_up = ratio(leverage @ by_cluster, by_cluster.sum(axis=0)) - 1 / design.size.clusters
        deviations = (
            design.clusters.deviations(rows.by_cluster(basis * error)) for error in errors
        )
        variances = members @ reduce(np.add, ((each**2).sum(axis=0) for each in deviations))
        left = 1 - taken_up.clip(0)
        return variances / left, (design.df(by_cluster) * left).clip(1)
