"""The score test of a table under a design, which needs only the smaller model's fit.

Against the saturated model, its statistic is Pearson's.
"""

from collections.abc import Callable

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.numerics.arrays import Floats, check_size, gram
from chaingraph.numerics.basis import whitening
from chaingraph.numerics.groups import group_means
from chaingraph.numerics.solvers.ratios import DesignedPart
from chaingraph.numerics.tables.clustered import Block
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables

_MOST_ENTRIES = 4_000_000  # so a saturated table may have 2,000 cells
_MOST_TOTALS = 20_000_000


def check_table(cells: int, columns: int) -> None:
    what, remedy = "A test of this table under the design", "Test a margin, or merge levels."
    check_size(max(cells, columns) * columns, what, remedy, _MOST_ENTRIES)


def indicators(model: Model, cells: Table) -> Floats:
    """Return a column for each cell of each margin that a log-linear model fits."""
    margins = sorted(sorted(t.discrete) for t in model.terms if t.discrete & model.responses)
    grouped = [cells.grouped(names) for names in margins]
    check_table(len(cells), sum(len(margin) for margin, _ in grouped))
    columns = (place[:, None] == np.arange(len(margin)) for margin, place in grouped)
    return np.hstack([np.empty((len(cells), 0)), *columns])


def by_cells(
    data: Data, fitted: Table, given: Variables, known: Floats, new: Floats
) -> DesignedPart | None:
    """Test the `new` columns of the fitted cells beside the `known`, unless they add nothing."""
    counts, place = fitted.frequencies, fitted.grouped(given)[1]

    def orthonormal(columns: Floats, basis: Floats) -> Floats:
        apart = columns - group_means(columns, place, counts)[place]
        apart -= basis @ (basis.T @ (apart * counts[:, None]))
        return apart @ whitening(gram(apart, counts), counts @ columns**2)

    scores = orthonormal(new, orthonormal(known, known[:, :0]))
    if not scores.size:
        return None
    expected = group_means((scores**2).sum(axis=1), place, counts)[place]

    def of_rows(rows: Table) -> tuple[Floats, Floats]:
        cell = fitted.find(rows)
        return scores[cell], expected[cell]

    return by_rows(data, of_rows, scores.shape[1])


def by_rows(data: Data, scores: Callable[[Table], tuple[Floats, Floats]], df: int) -> DesignedPart:
    """Return the part from each row's orthonormal scores, and their expected squared length."""
    assert data.design
    sample = data.design.sample(data.table)
    held = len(sample.clusters or sample.strata.sizes)
    check_size(held * df, "The design's covariance", "Test a margin.", _MOST_TOTALS)

    def weighted(rows: Table) -> Floats:
        return np.asarray(scores(rows)[0] * rows.frequencies[:, None])

    def kernel(block: Block) -> tuple[Floats, object, object]:
        (values, expected), weights = scores(block.rows), block.rows.frequencies
        shares = block.shares((weights**2 * expected)[:, None])
        return weights @ values, block.totals(values * weights[:, None]), shares

    total, totals, shares = sample.fold(kernel, df)
    design_df = float(data.design.size.satterthwaite(*sample.shares(shares))[0])
    by_row = sample.by_row(weighted, df)
    return DesignedPart(float(total @ total), sample.deviations(totals), design_df, True, by_row)
