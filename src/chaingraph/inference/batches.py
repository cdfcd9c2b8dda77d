"""Many simulated data sets in one table, so that a small test does not pay for each in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.families.effects import locations
from chaingraph.families.interaction import Coding, LinesLayout
from chaingraph.families.protocol import Component
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.groups import group_means, sums
from chaingraph.numerics.sampling import Grouping
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece

DRAW = ""  # the column that numbers the data sets, under a name that no variable can have
_ROWS_AT_ONCE = 20_000
_FIRST_BATCH, _LARGEST_BATCH = 64, 256
_NEARLY_SINGULAR = 1e-6  # an eigenvalue below which cross-products have lost too many digits


def batch_sizes(rows: float) -> Iterator[int]:
    """Yield how many data sets of this size to draw next. They grow, as most tests stop early."""
    size, most = _FIRST_BATCH, min(_LARGEST_BATCH, max(1, int(_ROWS_AT_ONCE / rows)))
    while True:
        yield min(size, most)
        size = min(2 * size, _LARGEST_BATCH)


def copies(table: Table, count: int) -> Table:
    """Return the table's rows once for each data set."""
    draws = np.arange(count)
    repeated = table.take(np.tile(np.arange(len(table)), count))
    return repeated.with_columns({DRAW: draws.repeat(len(table))})


@dataclass(frozen=True)
class Batch:
    """The rows of `count` data sets, which the column `DRAW` tells apart."""

    rows: Table
    count: int

    def table(self, draw: int) -> Table:
        rows = self.rows.take(self.rows.columns[DRAW] == draw)
        return rows.select(rows.columns.keys() - {DRAW})

    def logliks(self, components: Sequence[Component], data: Data) -> Floats:
        """Return each data set's supremum, or NaN if it has no closed form and must be fitted."""
        total = np.zeros(self.count)
        for piece in components:
            if isinstance(piece, Piece) and piece.is_saturated and not piece.normals:
                total += self._count_logs(piece.variables) - self._count_logs(piece.parents)
            elif isinstance(piece, Piece) and piece.normals and (layout := LinesLayout.of(piece)):
                total += self._normal_logliks(piece, layout, data)
            else:
                return np.full(self.count, np.nan)
        return total

    def _count_logs(self, names: Variables) -> Floats:
        """Return Σ n log n over the occupied cells of a margin."""
        cells = self.rows.margin(names | {DRAW})
        counts = cells.frequencies
        return sums(cells.columns[DRAW], counts * np.log(counts), self.count)

    def _normal_logliks(self, piece: Piece, layout: LinesLayout, data: Data) -> Floats:
        """Return the suprema of multivariate regressions, from determinants of cross-products."""
        rows, counts = self.rows, self.rows.frequencies
        coding = Coding.of(layout.terms, data.sizes, locations(data, piece.parents))
        values = np.hstack([coding.matrix(rows, 0), rows.matrix(piece.normals)])
        width, responses = len(coding.columns), len(piece.normals)
        values -= values[0].copy()
        scales = np.maximum(np.sqrt(counts @ values**2 / rows.total), np.finfo(float).tiny)
        cell = rows.grouped(layout.absorbed | {DRAW})[1]
        values = (values - group_means(values, cell, counts)[cell]) / scales
        classes, place = rows.grouped(layout.split | {DRAW})
        products = Grouping.of(place, len(classes)).crossed(values * counts[:, None], values).dense
        covariances = products / classes.frequencies[:, None, None]
        eigenvalues = np.linalg.eigvalsh(covariances)
        eigenvalues[eigenvalues < _NEARLY_SINGULAR] = np.nan
        log_determinants = (
            np.log(eigenvalues).sum(axis=1)
            - np.linalg.slogdet(covariances[:, :width, :width]).logabsdet
            + 2 * np.log(scales[width:]).sum()
        )
        per_person = -(log_determinants + responses * np.log(2 * np.pi * np.e)) / 2
        return sums(classes.columns[DRAW], classes.frequencies * per_person, self.count)
