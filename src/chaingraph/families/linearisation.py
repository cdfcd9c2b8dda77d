"""The covariance under a survey design, from each cluster's total influence (Binder 1983).

The variance is the usual one, which few clusters bias downwards. So an interval is stretched by
that bias, as it would be in a regression with independent errors, and has Satterthwaite's degrees
of freedom for the clusters' shares in the variance (Bell & McCaffrey 2002).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chaingraph.families.parts import Estimands
from chaingraph.families.sandwich import Observations, Sandwich
from chaingraph.numerics.arrays import MOST_ENTRIES, Floats, check_size, ratio

_MOST_EXACT_WORK = 2e8  # rows times coefficients times estimands


class Linearised(NamedTuple):
    """A column for each estimand. The cross-products of `deviations` are their covariance."""

    deviations: Floats
    bias: Floats  # the ratio of each true variance to the mean of its estimate
    df: Floats

    @property
    def variances(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", self.deviations, self.deviations))


def linearised(groups: Sequence[Estimands], observations: Observations) -> Linearised:
    """Return the errors of several groups of estimands, of which each has one response or none."""
    sandwich, rows, design = Sandwich(groups, observations), observations.rows, observations.design
    assert design
    clusters, count = design.clusters, sum(map(len, groups))
    check_size(len(clusters) * count, "The design's covariance", "Fit a margin.", MOST_ENTRIES)
    totals, shares = np.zeros((2, len(clusters), count))
    for portion in sandwich.portions(len(rows)):
        influence = sandwich.influences(rows.take(portion)) * rows.frequencies[portion, None]
        totals += clusters.totals(influence, design.cluster[portion])
        shares += clusters.totals(influence**2, design.cluster[portion])
    bias = np.ones(count)
    for index, regression in sandwich.regressions.items():
        if len(rows) * regression.rank * len(groups[index]) > _MOST_EXACT_WORK:
            continue
        block, columns = sandwich.in_regression(rows, index)[0], sandwich.columns[index]
        weighted = block.sensitivity * block.counts[:, None]
        shares[:, columns] = clusters.totals(weighted**2, design.cluster)
        # Fitting takes this much of the clusters' totals out of the residuals.
        absorbed = [
            (
                clusters.deviations(
                    clusters.totals(block.orthonormal * column[:, None], design.cluster)
                )
                ** 2
            ).sum()
            for column in weighted.T
        ]
        whole = block.counts @ block.sensitivity**2
        bias[columns] = 1 / (1 - ratio(np.array(absorbed), whole)).clip(1e-12)
    return Linearised(clusters.deviations(totals), bias, (design.df(shares) / bias).clip(1))
