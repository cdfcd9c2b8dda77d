"""The log density of an EM fit, whose sets of linked pieces are not estimated independently."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from chaingraph.errors import TooLargeError
from chaingraph.families.interaction.coding import Corners
from chaingraph.families.interaction.linked import LinkedPieces
from chaingraph.families.parts import Gradient, Part, Regressors
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables


@dataclass(frozen=True, eq=False)
class CoupledDensity(Part):
    """Parts conditional on their parents. `known` is their joint estimate, or why it is absent."""

    parts: Sequence[LinkedPieces]
    known: Estimate | str

    @cached_property
    def estimate(self) -> Estimate:
        if isinstance(self.known, str):
            raise TooLargeError(self.known)
        return self.known

    def scores(self, rows: Table) -> Floats:
        return np.hstack([linked.scores(rows) for linked in self.parts])

    def loadings(self, response: str) -> Floats | None:
        for linked, start in zip(self.parts, self._starts, strict=False):
            if response in linked.piece.normals:
                return self.estimate.covariance[:, start + np.array(linked.columns_with(response))]
        return None

    def regressors(self, rows: Table, response: str) -> Regressors:
        [linked] = (linked for linked in self.parts if response in linked.piece.normals)
        return linked.regressors(rows, response)

    def gradient(self, linked: LinkedPieces, matrix: Floats) -> Gradient:
        """Turn derivatives by the parameters of linked pieces into derivatives by the density's."""
        place = self.parts.index(linked)
        margins = self._starts[place], self._starts[-1] - self._starts[place + 1]
        return Gradient.of(self, np.pad(matrix, ((0, 0), margins)))

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(part.coding.columns) for part in self.parts), initial=0))

    def holders(self, names: Variables) -> list[LinkedPieces]:
        if isinstance(self.known, str):
            raise TooLargeError(self.known)
        return [part for part in self.parts if names <= part.piece.variables]

    def contrast(self, corners: Corners, changed: Variables) -> tuple[Floats, list[Gradient]]:
        """Return a difference in each of the changed variables, and its gradient."""
        holders, count = self.holders(changed), len(corners[0][1])

        gradients, offsets = [], np.zeros(count)
        for part in self.parts:
            gradient = np.zeros((count, len(part.coding.columns)))
            if any(part is holder for holder in holders):
                gradient = part.coding.contrast(corners)
                if changed <= part.piece.parents:
                    gradient, offset = _normalised(part, corners, gradient)
                    offsets += offset
            gradients.append(gradient)
        rows = np.hstack(gradients)
        return self.estimate.at(rows) + offsets, [Gradient.of(self, rows)]


def _normalised(part: LinkedPieces, corners: Corners, contrast: Floats) -> tuple[Floats, Floats]:
    """Return the contrast of the scores, and the offset that makes it one of log densities.

    A log density is the parameters times the score, plus its own expectation.
    """
    offsets = np.zeros(len(contrast))
    for multiplier, points in corners:
        references = {name: np.zeros(len(points), np.intp) for name in part.piece.parents}
        statistics, expected = part.expectations(
            Table(references, points.frequencies).with_columns(points.columns)
        )
        contrast, offsets = contrast - multiplier * statistics, offsets + multiplier * expected
    # Where the parents are impossible, an earlier part has already said so.
    return np.where(np.isnan(offsets)[:, None], 0, contrast), np.nan_to_num(offsets)
