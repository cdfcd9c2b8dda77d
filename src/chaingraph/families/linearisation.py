"""The covariance under a survey design, from each cluster's total influence (Binder 1983).

The variance is the usual one, which few clusters bias downwards: the fit has taken up part of each
cluster's total. So an interval is stretched by that bias, and has Satterthwaite's df
for the clusters' shares in the variance (Bell & McCaffrey 2002; Imbens & Kolesár 2016).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chaingraph.data.design import Design
from chaingraph.families.parts import Estimands
from chaingraph.families.sandwich import Observations, Sandwich
from chaingraph.numerics.arrays import MOST_ENTRIES, Floats, check_size, gram, ratio
from chaingraph.numerics.basis import whitening

_MOST_WORK = 1e8  # rows times parameters times estimands, past which no bias is found
# The correlation that is assumed between two errors in one cluster, to find the bias and the df.
_WORKING_CORRELATION = 0.25


class DesignErrors(NamedTuple):
    """A column for each estimand. The cross-products of `deviations` are their covariance."""

    deviations: Floats
    bias: Floats  # the ratio of each true variance to the mean of its estimate
    df: Floats

    @property
    def variances(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", self.deviations, self.deviations))


def linearised(groups: Sequence[Estimands], observations: Observations) -> DesignErrors:
    """Return the errors of several groups of estimands, of which each has one response or none."""
    sandwich, rows, design = Sandwich(groups, observations), observations.rows, observations.design
    assert design
    clusters, count = design.clusters, sum(map(len, groups))
    check_size(len(clusters) * count, "The design's covariance", "Fit a margin.", MOST_ENTRIES)
    totals = np.zeros((len(clusters), count))
    # Without a regression, everyone is taken to bear alike on each estimand.
    alike = _shares(rows.frequencies[:, None], design, _WORKING_CORRELATION)
    shares = alike.repeat(count, axis=1)
    for portion in sandwich.portions(len(rows)):
        influence = sandwich.influences(rows.take(portion)) * rows.frequencies[portion, None]
        totals += clusters.totals(influence, design.cluster[portion])

    bias = np.ones(count)
    for index, (group, columns) in enumerate(zip(groups, sandwich.columns, strict=True)):
        parts = [gradient.part for gradient in group.gradients if not gradient.shared]
        regression = sandwich.regressions.get(index)
        width = regression.rank if regression else sum(len(p.estimate.values) for p in parts)
        if not parts or len(rows) * width * len(group) > _MOST_WORK:
            continue
        if regression:
            block = sandwich.in_regression(rows, index)[0]
            bias[columns], shares[:, columns] = _bias_and_shares(
                block.sensitivity, block.orthonormal, design, _WORKING_CORRELATION
            )
        else:  # the scores stand in for the columns of a regression
            scores = np.hstack([part.scores(rows) for part in parts])
            scatter = gram(scores, rows.frequencies)
            orthonormal = scores @ whitening(scatter, scatter.diagonal())
            influence = Sandwich([group], observations).influences(rows)
            bias[columns] = _bias_and_shares(influence, orthonormal, design, 0.0)[0]
    return DesignErrors(clusters.deviations(totals), bias, (design.df(shares) / bias).clip(1))


def _bias_and_shares(
    sensitivity: Floats, orthonormal: Floats, design: Design, correlation: float
) -> tuple[Floats, Floats]:
    """Return each variance's bias and the clusters' shares in it, at this working correlation."""
    clusters, frequencies = design.clusters, design.frequencies[:, None]
    weighted = sensitivity * frequencies
    together = clusters.totals(weighted, design.cluster)
    columns = clusters.totals(orthonormal * frequencies, design.cluster)
    scatter, absorbed = columns.T @ columns, np.zeros((2, weighted.shape[1]))
    for j, column in enumerate(weighted.T):
        fitted = clusters.deviations(clusters.totals(orthonormal * column[:, None], design.cluster))
        moved = clusters.deviations(columns * together[:, j, None])
        absorbed[:, j] = (fitted**2).sum(), ((2 * moved - fitted @ scatter) * fitted).sum()
    mixture = np.array([1 - correlation, correlation])
    whole = np.array([(weighted * sensitivity).sum(axis=0), (together**2).sum(axis=0)])

    bias = 1 / (1 - ratio(mixture @ absorbed, mixture @ whole)).clip(1e-12, 1)
    return bias, _shares(weighted, design, correlation)


def _shares(weighted: Floats, design: Design, correlation: float) -> Floats:
    """Return the variance of each cluster's total of errors that have these multipliers."""
    apart, together = (design.clusters.totals(w, design.cluster) for w in (weighted**2, weighted))
    return (1 - correlation) * apart + correlation * together**2
