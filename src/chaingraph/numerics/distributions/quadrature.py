"""Fixed rules for averaging over independent standard normal variables."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from chaingraph.numerics.arrays import Floats

# For each dimension, the points on an axis and how far they reach. Even spacing converges
# geometrically, and follows a steep logistic curve far better than Gauss-Hermite nodes do.
_GRIDS = {1: (201, 8.0), 2: (81, 7.0), 3: (33, 6.0)}
_SOBOL_POWER = 15
_FEWEST_POINTS = (12, 8, 6, 5)  # on an axis, in each dimension from 1


@lru_cache(maxsize=4)
def normal_rule(dimension: int, refinements: int = 0) -> tuple[Floats, Floats]:
    """The nodes, and the logarithms of their weights. A refinement has about 8 times as many."""
    if dimension not in _GRIDS:
        from scipy.stats import qmc

        uniform = qmc.Sobol(dimension, rng=0).random_base2(_SOBOL_POWER + 3 * refinements)
        return ndtri(uniform + 2.0**-31), np.full(len(uniform), -np.log(len(uniform)))
    count, half_width = _GRIDS[dimension]
    count = round(count * 8 ** (refinements / dimension))
    axes = np.meshgrid(*[np.linspace(-half_width, half_width, count)] * dimension)
    nodes = np.column_stack([axis.ravel() for axis in axes])
    log_density = -(nodes**2).sum(axis=1) / 2
    return nodes, log_density - np.logaddexp.reduce(log_density)


@lru_cache(maxsize=32)
def economical_rule(dimension: int, refinements: int) -> tuple[Floats, Floats]:
    """Return a rule like `normal_rule` with far fewer nodes, and exact second moments."""
    if not dimension:
        return np.zeros((1, 0)), np.zeros(1)
    if dimension > len(_FEWEST_POINTS):
        from scipy.stats import qmc

        half = ndtri(qmc.Sobol(dimension, rng=0).random_base2(7 + 2 * refinements) + 2.0**-31)
        half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
        return np.vstack([half, -half]), np.full(2 * len(half), -np.log(2 * len(half)))
    count = round(_FEWEST_POINTS[dimension - 1] * 2 ** (refinements / dimension**0.5))
    if count < 32:
        axis, node_weights = np.polynomial.hermite_e.hermegauss(count)
    else:
        axis = np.linspace(-7, 7, count)
        node_weights = np.exp(-(axis**2) / 2)
    places = np.indices([count] * dimension).reshape(dimension, -1).T
    log_weights = np.log(node_weights / node_weights.sum())[places].sum(axis=1)
    return axis[places[log_weights > -30]], log_weights[log_weights > -30]


@lru_cache(maxsize=64)
def polynomial_rule(dimension: int, degree: int) -> tuple[Floats, Floats]:
    """Nodes and weights that are exact up to degree 2, or with some negative weights up to 5."""
    if degree <= 2 or not dimension:
        corners = np.linalg.qr(np.ones((dimension + 1, 1)), mode="complete").Q[:, 1:]
        return corners * np.sqrt(dimension + 1), np.full(dimension + 1, 1 / (dimension + 1))
    axes, (first, second) = np.sqrt(3) * np.eye(dimension), np.triu_indices(dimension, 1)
    half = np.vstack([axes, axes[first] + axes[second], axes[first] - axes[second]])
    node_weights = np.where(np.arange(len(half)) < dimension, (4 - dimension) / 18, 1 / 36)
    nodes = np.vstack([np.zeros((1, dimension)), half, -half])
    return nodes, np.concatenate([[1 - 2 * node_weights.sum()], node_weights, node_weights])
