"""Robust tests of many groups of columns at once, in a weighted least squares problem.

One pass over the rows gives the cross-products, and with them the estimates. A second gives their
variances (`variances.py`), to which Rubin's rule adds the variance between any imputed copies. A
statistic is divided by its mean design effect (Rao & Scott 1984). It is then put on the scale of
chi-squared, allowing for how few rows, clusters or copies that effect rests on.
"""

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from chaingraph.data.dataset import Data
from chaingraph.numerics.arrays import Floats, Ints, ratio
from chaingraph.numerics.solvers.summed import Blockwise
from chaingraph.numerics.tables.table import added
from chaingraph.search.adaptive.copies import Changes, Copies
from chaingraph.search.adaptive.terms import Segment
from chaingraph.search.adaptive.variances import Groups, LeastSquares, Weighted, variances_of
from chaingraph.search.adaptive.working import Channel, Linearised
from chaingraph.search.bootstrap import Resamples

_RIDGE, _ALIASED = 1e-11, 1e-7  # shares of a column's squared length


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
        return reduce(lambda first, second: cls._make(map(np.add, first, second)), listed)


class Projection:
    """One channel, regressed on a constant and the columns of some segments."""

    def __init__(
        self,
        part: Linearised,
        segments: Sequence[Segment],
        data: Data,
        copies: Blockwise[Copies] | None = None,
    ) -> None:
        self._part, self._segments, self._data, self._copies = part, segments, data, copies
        self.blocks = part.channels.then(partial(_weighted, segments))
        scatter, self._across, squares, people = self.blocks.fold(_cross_products)
        self._changes = self._changes_in(segments)
        if self._changes:
            further = self._changes.fold(Changes.cross_products)
            scatter, self._across, squares = added((scatter, self._across, squares), further)
        self._size = max(float(scatter[0, 0]), 1e-300)
        root, rank = _inverse_root(scatter, self._size)
        self._inverse, projected = root @ root.T, self._across @ root
        self.residual_squares = max(float(squares - np.vdot(projected, projected)), 0.0)
        residual_df = max(people - rank, 1.0)
        self.fit = LeastSquares(projected @ root.T, root.T, residual_df, part.is_discrete)

    def added(
        self, segments: Sequence[Segment], groups: Groups, resamples: Resamples | None
    ) -> Statistics:
        """Return the score test of adding each group of the columns of new segments by itself."""
        blocks = self.blocks.then(partial(_widened, segments))
        scatter, across = blocks.fold(_new_products)
        width = len(self._inverse)
        if changes := self._changes_in([*self._segments, *segments]):
            further, further_across, _ = changes.fold(Changes.cross_products)
            scatter, across = scatter + further[width:], across + further_across[:, width:]
        on_old = scatter[:, :width] @ self._inverse
        contrasts = np.hstack([-on_old, np.eye(len(scatter))])
        left = scatter[:, width:] - on_old @ scatter[:, :width].T
        across = np.hstack([self._across, across])
        rows = blocks, changes
        return self._tested(*rows, across, contrasts, left, groups, resamples, of_fitted=False)

    def dropped(self, groups: Groups, resamples: Resamples | None) -> Statistics:
        """Return Wald's test of dropping each group of the columns by itself."""
        rows, across, inverse = (self.blocks, self._changes), self._across, self._inverse
        return self._tested(*rows, across, inverse, inverse, groups, resamples, of_fitted=True)

    def _changes_in(self, segments: Sequence[Segment]) -> Blockwise[Changes] | None:
        return (
            self._copies.then(partial(Changes.of, self._part, segments)) if self._copies else None
        )

    def _tested(
        self,
        blocks: Blockwise[Weighted],
        changes: Blockwise[Changes] | None,
        across: Floats,
        contrasts: Floats,
        scatter: Floats,
        groups: Groups,
        resamples: Resamples | None,
        of_fitted: bool,
    ) -> Statistics:
        """Test groups of some contrasts of the columns, which have this scatter."""
        contrasts, information = self._orthonormal(contrasts, scatter, groups, of_fitted)
        scores = across @ contrasts.T
        df = groups.sums((information > 0) * len(scores))
        variances, variance_df, by_unit = variances_of(
            blocks, self.fit, contrasts, groups, df, self._data, of_fitted, resamples
        )
        if changes and (imputations := self._data.imputations):
            later = changes.fold(lambda own: own.scores(self.fit)) @ contrasts.T
            by_copy = np.concatenate([0 * later[:1], later]) / imputations.count
            deviations = imputations.deviations(by_copy, designed=False)
            between = groups.sums((deviations**2).sum(axis=(0, 1)))
            variance_df = imputations.df(variances, variance_df, between)
            variances = variances + between
        effects, factors = ratio(variances, df), np.maximum(variance_df + df / 2 - 1, 0.5)

        def on_scale(squares: Floats) -> Floats:
            return np.asarray(factors * np.log1p(ratio(squares, effects) / variance_df))

        resampled = np.empty((0, len(df)))
        if resamples:
            moved = np.array([resamples.moved(*each) for each in zip(scores, by_unit, strict=True)])
            resampled = on_scale(groups.sums((moved**2).sum(axis=0).T).T)
        squares = groups.sums((scores**2).sum(axis=0))
        variance = 1.0 if self.fit.is_discrete else self.residual_squares / self._data.table.total
        figures = on_scale(squares), df, groups.sums(information), squares / max(variance, 1e-14)
        return Statistics._make(each[..., groups.places] for each in (*figures, resampled))

    def _orthonormal(
        self, contrasts: Floats, scatter: Floats, groups: Groups, of_fitted: bool
    ) -> tuple[Floats, Floats]:
        """Return contrasts that are orthonormal within each group, and the information of each."""
        rotated, information = [contrasts[:0]], [np.empty(0)]
        for places in (run for run in groups.runs if run.size):
            own = scatter[places[:, :, None], places[:, None]]
            lengths, axes = (own[:, 0], None) if places.shape[1] == 1 else np.linalg.eigh(own)
            strengths = ratio(np.ones(1), lengths) if of_fitted else lengths
            is_kept = strengths > _ALIASED * self._size
            turned = contrasts[places] if axes is None else axes.mT @ contrasts[places]
            turned *= (is_kept / np.sqrt(np.where(is_kept, lengths, 1)))[:, :, None]
            rotated.append(turned.reshape(places.size, -1))
            information.append((strengths * is_kept).ravel())
        return np.concatenate(rotated), np.concatenate(information)


def _inverse_root(scatter: Floats, size: float) -> tuple[Floats, int]:
    """Return a root of the inverse, which is huge along any aliased direction, and the rank."""
    factor, failed = dpotrf(scatter)
    if not failed and np.vdot(root := dtrtri(factor)[0], root) * _ALIASED * size < 1:
        return np.asarray(root, np.float64), len(root)
    values, vectors = np.linalg.eigh(scatter)
    rank = int(np.count_nonzero(values > _ALIASED * size))
    return vectors / np.sqrt(np.maximum(values, _RIDGE * size)), rank


def _weighted(segments: Sequence[Segment], channel: Channel) -> Weighted:
    columns = channel.block.matrix(segments)
    columns *= channel.root
    return Weighted(channel, columns, columns[:0])


def _widened(segments: Sequence[Segment], rows: Weighted) -> Weighted:
    new = rows.channel.block.matrix(segments, constant=False)
    new *= rows.channel.root
    return rows._replace(new=new)


def _cross_products(rows: Weighted) -> tuple[Floats, Floats, float, float]:
    channel, columns, _ = rows
    target, people = channel.target, channel.block.people @ (channel.root > 0)
    return columns @ columns.T, target @ columns.T, float(np.vdot(target, target)), float(people)


def _new_products(rows: Weighted) -> tuple[Floats, Floats]:
    channel, columns, new = rows
    return np.hstack([new @ columns.T, new @ new.T]), channel.target @ new.T
