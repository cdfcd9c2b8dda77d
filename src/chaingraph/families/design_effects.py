"""How far a design multiplies the variances of the shares that residuals and plots show."""

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.design import Design
from chaingraph.numerics.arrays import Floats, Ints, ratio
from chaingraph.numerics.groups import group_means, members, sums

_CELLS_AVERAGED = 100


def effective_sizes(events: Floats, group: Ints, design: Design) -> Floats:
    """Return the simple sample whose share of events would be as precise as each group's.

    It is at most what unequal weights alone leave (Kish), since few clusters may agree by chance.
    """
    weights, clusters = design.frequencies, design.clusters
    people, shares = sums(group, weights, 0), group_means(events, group, weights)
    influence = (weights * (events - shares[group]) / people[group])[:, None]
    totals = (clusters.totals(influence[rows], design.cluster[rows]) for rows in members(group))
    variances = np.array([(clusters.deviations(total) ** 2).sum() for total in totals])
    kish, simple = people**2 / sums(group, weights**2, 0), shares * (1 - shares)
    effects, varies = ratio(variances * kish, simple), simple > 1e-12
    # A group whose people are all alike shows no effect of its own.
    effects[~varies] = np.median(effects[varies]) if varies.any() else 1
    return np.asarray(kish / effects.clip(1))


def mean_cell_effect(data: Data, given: frozenset[str]) -> float:
    """Return the mean design effect of the cells' shares, within those of the `given` variables."""
    if not (design := data.design):
        return 1.0
    weights, (cells, cell) = design.frequencies, data.table.grouped(data.variables)
    within = data.table.grouped(given)[1]
    effects = []
    for index in range(0, len(cells), -(-len(cells) // _CELLS_AVERAGED)):
        events = 1.0 * (cell == index)
        gaps = events - group_means(events, within, weights)[within]
        if simple := weights @ gaps**2:
            totals = design.clusters.totals((weights * gaps)[:, None], design.cluster)
            effects.append((design.clusters.deviations(totals) ** 2).sum() / simple)
    return float(np.mean(effects)) if any(effects) else 1.0
