"""Natural cubic splines, in the basis whose coefficients are the heights at the knots."""

from functools import lru_cache
from typing import Any

import numpy as np

from chaingraph.numerics.arrays import Column


def natural_splines(values: Column, knots: tuple[float, ...]) -> Column:
    """Return, for each knot, the spline that is 1 there, 0 at the others and straight at the ends.

    The imaginary part of the values is carried by the derivative, as a complex step needs.
    """
    curves, inside = _cardinal(knots), np.clip(values.real, knots[0], knots[-1])
    heights, beyond = np.asarray(curves(inside)), values - inside
    return heights + beyond[:, None] * curves(inside, 1) if beyond.any() else heights


@lru_cache(maxsize=1024)
def _cardinal(knots: tuple[float, ...]) -> Any:
    from scipy.interpolate import CubicSpline

    return CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
