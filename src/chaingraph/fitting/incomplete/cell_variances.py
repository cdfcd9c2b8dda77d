"""Normal factors whose covariance is set free in each cell of their discrete parents.

EM fills in values by the model's variances. If those are wrong the estimates are biased, and one
step with the freed factors shows by how much.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from chaingraph.numerics.arrays import Floats, gram
from chaingraph.numerics.distributions.mixture import Law, Normal, factorised
from chaingraph.numerics.distributions.propagation import AnyFactor, whitened
from chaingraph.numerics.groups import members
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables

_PRIOR_PEOPLE = 4  # for each response, at the model's covariance, which steadies a small cell


@dataclass(frozen=True)
class CellLaw:
    """A law whose standardised residuals have a covariance for each cell, and last for others."""

    law: Callable[[Table], Law]
    cells: Table
    standardised: Floats

    def __call__(self, rows: Table) -> Law:
        means, which, covariances = self.law(rows)
        keys = Table({"cell": self.cells.find(rows) + 1, "class": which}, np.ones(len(rows)))
        pairs, place = keys.grouped(keys.columns)
        roots = factorised(covariances)[0][pairs.columns["class"]]
        freed = roots @ self.standardised[pairs.columns["cell"] - 1] @ roots.transpose(0, 2, 1)
        return means, place, freed


def with_cell_variances(factor: AnyFactor, completed: Table, discrete: Variables) -> AnyFactor:
    """Return the factor with the covariances that the completed rows show in each cell."""
    if not (isinstance(factor, Normal) and (groups := factor.parents & discrete)):
        return factor
    noise, size = whitened(factor, completed)[0], len(factor.names)
    usable = np.isfinite(noise).all(axis=1) & (completed.frequencies > 0)
    rows, noise = completed.take(usable), noise[usable]
    cells, place = rows.grouped(groups)
    scatters = np.array([gram(noise[cell], rows.frequencies[cell]) for cell in members(place)])
    # Only differences between cells count, since the graph may rightly constrain what they share.
    whiten = factorised(scatters.sum(axis=0)[None] / rows.total)[1][0]
    prior = _PRIOR_PEOPLE * size
    relative = whiten @ scatters @ whiten.T + prior * np.eye(size)
    relative /= (cells.frequencies + prior)[:, None, None]
    standardised = np.concatenate([relative, np.eye(size)[None]])
    return replace(factor, law=CellLaw(factor.law, cells, standardised))
