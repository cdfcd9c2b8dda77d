"""Fixed rules for averaging over independent standard normal variables."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from chaingraph.numerics.arrays import Floats

# For each dimension, the points on an axis and how far they reach. Even spacing converges
# geometrically, and follows a steep logistic curve far better than Gauss-Hermite nodes do.
_GRIDS = {1: (201, 8.0), 2: (81, 7.0), 3: (33, 6.0)}
_SOBOL_POWER = 15


@lru_cache(maxsize=4)
def normal_rule(dimension: int, refinements: int = 0) -> tuple[Floats, Floats]:
    """The nodes, and the logarithms of their weights. A refinement has about 8 times as many."""
    if dimension not in _GRIDS:
        from scipy.stats import qmc

        uniform = qmc.Sobol(dimension, rng=0).random_base2(_SOBOL_POWER + 3 * refinements)
        return ndtri(uniform + 2.0**-31), np.full(len(uniform), -np.log(len(uniform)))
    count, reach = _GRIDS[dimension]
    count = round(count * 8 ** (refinements / dimension))
    axes = np.meshgrid(*[np.linspace(-reach, reach, count)] * dimension)
    nodes = np.column_stack([axis.ravel() for axis in axes])
    log_density = -(nodes**2).sum(axis=1) / 2
    return nodes, log_density - np.logaddexp.reduce(log_density)
