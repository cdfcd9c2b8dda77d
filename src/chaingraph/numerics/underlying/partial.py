"""Partial correlations, and their gradients."""

import numpy as np

from chaingraph.numerics.arrays import Floats, Ints


def partial_correlations(correlation: Floats) -> Floats:
    precision = np.linalg.inv(correlation)
    scales = np.sqrt(precision.diagonal())
    return np.asarray(2 * np.eye(len(scales)) - precision / np.outer(scales, scales))


def partial_gradients(correlation: Floats, rows: Ints, columns: Ints) -> Floats:
    """Return the gradients of these partial correlations in the correlations above the diagonal."""
    precision = np.linalg.inv(correlation)
    unit = precision / np.sqrt(precision.diagonal())[:, None]
    a, b = np.triu_indices(len(precision), 1)
    first = unit[rows]
    second = unit[columns]
    partials = partial_correlations(correlation)[rows, columns, None]
    cross = first[:, a] * second[:, b] + first[:, b] * second[:, a]
    return np.asarray(cross + partials * (first[:, a] * first[:, b] + second[:, a] * second[:, b]))
