"""The log density of an EM fit, whose clusters are not estimated independently."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chaingraph.errors import TooLargeError
from chaingraph.families.interaction.cluster import Cluster
from chaingraph.families.interaction.coding import Corners
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables


@dataclass(frozen=True)
class CoupledDensity:
    """Each part is conditional on its parents. `estimate` is of them all, or why there is none."""

    parts: Sequence[Cluster]
    estimate: Estimate | str

    def holders(self, names: Variables) -> list[Cluster]:
        if isinstance(self.estimate, str):
            raise TooLargeError(self.estimate)
        return [part for part in self.parts if names <= part.piece.variables]

    def contrast(self, corners: Corners, changed: Variables) -> tuple[Floats, Floats]:
        """A difference in each of the changed variables, and its variance."""
        holders, count = self.holders(changed), len(corners[0][1])
        assert isinstance(self.estimate, Estimate)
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
        return self.estimate.at(rows) + offsets, self.estimate.variance(rows)


def _normalised(part: Cluster, corners: Corners, contrast: Floats) -> tuple[Floats, Floats]:
    """A log density is the parameters times the score, plus its own expectation."""
    offsets = np.zeros(len(contrast))
    for weight, points in corners:
        references = {name: np.zeros(len(points), np.intp) for name in part.piece.parents}
        statistics, expected = part.expectations(
            Table(references, points.weights).with_columns(points.columns)
        )
        contrast, offsets = contrast - weight * statistics, offsets + weight * expected
    # Where the parents are impossible, an earlier part has already said so.
    return np.where(np.isnan(offsets)[:, None], 0, contrast), np.nan_to_num(offsets)
