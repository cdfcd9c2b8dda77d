"""The variance of the scores of groups of orthonormal columns, in one pass over the rows.

It comes from a sandwich over rows or clusters. Every imputed copy estimates the same variance
within copies, so the first stands for them all.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.numerics.arrays import Column, Floats, Ints, ratio
from chaingraph.numerics.sampling import Sums
from chaingraph.numerics.solvers.summed import Blockwise
from chaingraph.search.adaptive.working import Channel
from chaingraph.search.bootstrap import Resamples

_PRIOR_DF = 2  # at the model's own variance, which steadies a sandwich of few rows
_ALONE = 0.99  # a leverage past this leaves no residual
_ENDLESS_DF = 1e9


class Weighted(NamedTuple):
    """A block with its columns, and any that are tried beside them, scaled as its channel is."""

    channel: Channel
    columns: Floats
    new: Floats


class LeastSquares(NamedTuple):
    coefficients: Floats  # a row for each linear predictor
    whitening: Floats  # which makes the columns orthonormal
    residual_df: float
    is_discrete: bool

    def residuals(self, rows: Weighted) -> Floats:
        return np.asarray(rows.channel.target - self.coefficients @ rows.columns)


class Groups(NamedTuple):
    """Groups of columns, sorted into runs of one size so that each run is one array."""

    runs: Sequence[Ints]  # with a row of columns for each group
    places: Ints  # of each group as it was listed, among the sorted ones

    @classmethod
    def of(cls, groups: Sequence[Sequence[int]]) -> "Groups":
        by_size: dict[int, list[int]] = {}
        for index, group in enumerate(groups):
            by_size.setdefault(len(group), []).append(index)
        runs = [np.array([groups[index] for index in run], np.intp) for run in by_size.values()]
        return cls(runs, np.argsort([index for run in by_size.values() for index in run]))

    def sums(self, values: Column) -> Column:
        """Add up the values within each group, which has one or a row for each of its columns."""
        totals, end = [], 0
        for run in self.runs:
            own = values[end : (end := end + run.size)]
            totals.append(
                own if run.shape[1] == 1 else own.reshape(*run.shape, *own.shape[1:]).sum(axis=1)
            )
        return totals[0] if len(totals) == 1 else np.concatenate(totals)


class _Totals(NamedTuple):
    """What the blocks add up. Each sequence is empty unless the sampling calls for it."""

    by_row: Floats  # the sandwich, the weights, and for a number those of rows that are alone
    of_number: Sequence[Any]  # the residual squares, and the squares of each row's share
    by_cluster: Sequence[Sums]  # of the people, columns, shares and scores, side by side
    by_unit: Sequence[Sums]


def variances_of(
    blocks: Blockwise[Weighted],
    fit: LeastSquares,
    contrasts: Floats,
    groups: Groups,
    df: Ints,
    data: Data,
    of_fitted: bool,
    resamples: Resamples | None,
) -> tuple[Floats, Floats, list[Floats]]:
    """Return each group's summed variance, the df of that, and each resampled unit's scores."""
    totals = _Totals(*blocks.fold(partial(_totals, fit, contrasts, groups, resamples)))
    robust, weights, *alone = totals.by_row.T
    variance_df = np.full(len(df), _ENDLESS_DF)
    if fit.is_discrete:
        variances = np.maximum(robust, len(fit.coefficients) * weights)
    else:
        squares, squared_shares = totals.of_number
        dispersion = max(squares / fit.residual_df, 1e-14)
        own_df = ratio(weights**2, squared_shares).clip(1, fit.residual_df)
        robust = robust + dispersion * alone[0]
        variances = (own_df * robust + _PRIOR_DF * dispersion * weights) / (own_df + _PRIOR_DF)
        # Under the hypothesis, residuals that hold the effect make a test cautious enough.
        variance_df = np.minimum(own_df + _PRIOR_DF, fit.residual_df) if of_fitted else variance_df
    by_unit = [each.dense for each in totals.by_unit]
    if totals.by_cluster:
        figures, ends = totals.by_cluster[0].dense, np.cumsum([1, len(fit.whitening), len(df)])
        *others, scores = np.hsplit(figures, ends)
        by_unit = np.hsplit(scores, len(fit.coefficients))
        clustered, cluster_df = _of_clusters(others, scores, fit, groups, data)
        variances = np.maximum(clustered, variances / 2)
        variance_df = np.minimum(variance_df, cluster_df * np.maximum(df, 1) ** 0.5)
    return variances, variance_df, by_unit


def _totals(
    fit: LeastSquares,
    contrasts: Floats,
    groups: Groups,
    resamples: Resamples | None,
    rows: Weighted,
) -> _Totals:
    channel, columns, new = rows
    block, width = channel.block, len(columns)
    clusters, people, weights = block.sampling.clusters, block.people, block.weights
    # Residuals that a rare level has not been allowed to shrink keep its test honest.
    errors = channel.residuals if fit.is_discrete else fit.residuals(rows)
    # A variance needs few digits, and single precision halves the work.
    single, contrasts = columns.astype(np.float32), contrasts.astype(np.float32)
    basis = contrasts[:, :width] @ single
    if len(new):
        basis += contrasts[:, width:] @ new.astype(np.float32)
    scores = [basis * error for error in errors.astype(np.float32)] if clusters or resamples else []
    # Where there are clusters, they are what is resampled.
    by_unit = [block.by_unit(s, resamples) for s in scores] if resamples and not clusters else []
    shares, by_cluster = groups.sums(np.square(basis, out=basis)), []
    if clusters:
        moved = single * np.sqrt(block.counts, dtype=np.float32)
        figures = np.concatenate([block.counts[None], moved, shares, *scores], dtype=np.float32)
        by_cluster = [block.by_cluster(figures)]
    squares = np.einsum("ij,ij->j", errors, errors) / people
    if fit.is_discrete:
        return _Totals(_sums(shares, squares, weights), (), by_cluster, by_unit)
    orthonormal = fit.whitening.astype(np.float32) @ single
    leverage = np.einsum("ij,ij->j", orthonormal, orthonormal) / block.counts
    is_alone = leverage > _ALONE
    corrected = squares / np.where(is_alone, np.inf, 1 - leverage)
    by_row = _sums(shares, corrected, weights, weights * is_alone)
    squared_shares = _sums(np.square(shares, out=shares), weights**2 / people)[:, 0]
    return _Totals(by_row, (squares @ (people / weights), squared_shares), by_cluster, by_unit)


def _sums(shares: Column, *multipliers: Floats) -> Floats:
    """Return a column of totals for each row of multipliers."""
    return np.array([shares @ each.astype(shares.dtype) for each in multipliers], np.float64).T


def _of_clusters(
    totals: Sequence[Floats], scores: Floats, fit: LeastSquares, groups: Groups, data: Data
) -> tuple[Floats, Floats]:
    """Return the variances from the clusters' totals, which the fit has made too small."""
    design, (sizes, columns, shares) = data.design, totals
    assert design
    assert design.listed
    leverage = ratio(((columns @ fit.whitening.T) ** 2).sum(axis=1), sizes[:, 0]).clip(0, 0.9)
    taken_up = ratio(leverage @ shares, shares.sum(axis=0)) - 1 / design.size.clusters
    deviations = design.listed.deviations(scores)
    squares = np.einsum("ij,ij->j", deviations, deviations).reshape(len(fit.coefficients), -1)
    left = 1 - taken_up.clip(0)
    return groups.sums(squares.sum(axis=0)) / left, (design.df(shares) * left).clip(1)
