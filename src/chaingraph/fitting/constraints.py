"""The combinations of some constraints that the data can test."""

import numpy as np
from scipy.linalg import orth

from chaingraph.families.parts import Estimands
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.basis import whitening
from chaingraph.numerics.solvers.limits import complement


def whitened(constraints: Estimands, covariance: Floats) -> tuple[Floats, Floats]:
    """Return their values, and the map to testable combinations with unit covariance."""
    values, testable = _testable(constraints)
    covariance = testable.T @ covariance @ testable
    return values, testable @ whitening(covariance, covariance.diagonal().clip(0))


def _testable(estimands: Estimands) -> tuple[Floats, Floats]:
    """Return the values at the last iterate, and a basis of the combinations that the data fix."""
    values, count = estimands.values.copy(), len(estimands)
    if np.isfinite(values).all():
        return values, np.eye(count)
    open_values = ~np.isfinite(values)
    values[open_values], loose = 0, []
    for gradient in estimands.gradients:
        estimate, matrix = gradient.part.estimate, gradient.dense
        values[gradient.places] += open_values[gradient.places] * (matrix @ estimate.values)
        moves = np.zeros((count, estimate.null.shape[1]))
        moves[gradient.places] = matrix @ estimate.null
        loose.append(moves)
    lengths = np.linalg.norm(moves := np.hstack(loose), axis=1, keepdims=True)
    unexplained = open_values & (lengths[:, 0] == 0)  # as where a saturated table has an empty cell
    moves = np.hstack([moves * open_values[:, None], np.eye(count)[:, unexplained]])
    return values, complement(orth(moves, 1e-7))
