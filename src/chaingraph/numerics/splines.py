"""Natural cubic splines, in the basis whose coefficients are the heights at the knots."""

from functools import lru_cache
from typing import Any

import numpy as np

from chaingraph.numerics.arrays import Column


def natural_spline(values: Column, knots: tuple[float, ...], knot: int) -> Column:
    """Return the spline that is 1 at one knot and 0 at the others, and straight beyond the ends.

    The imaginary part of the values is carried by the derivative, as a complex step needs.
    """
    curve, inside = _cardinal(knots, knot), np.clip(values.real, knots[0], knots[-1])
    heights, beyond = np.asarray(curve(inside)), values - inside
    return heights + beyond * curve(inside, 1) if beyond.any() else heights


@lru_cache(maxsize=1024)
def _cardinal(knots: tuple[float, ...], knot: int) -> Any:
    from scipy.interpolate import CubicSpline

    return CubicSpline(knots, np.eye(len(knots))[knot], bc_type="natural")
