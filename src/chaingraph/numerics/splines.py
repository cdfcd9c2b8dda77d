"""Natural cubic splines, in the basis whose coefficients are the heights at the knots."""

from functools import lru_cache

import numpy as np

from chaingraph.numerics.arrays import Column, Floats


def natural_splines(values: Column, knots: tuple[float, ...], which: int | slice) -> Column:
    """Return splines that are each 1 at one knot, 0 at the others, and straight beyond the ends.

    The imaginary part of the values is carried by the derivative, as a complex step needs.
    """
    from scipy.interpolate import PPoly

    curves = PPoly.construct_fast(np.array(_cardinal(knots)[:, :, which]), np.array(knots))
    inside = np.clip(values.real, knots[0], knots[-1])
    heights, beyond = np.asarray(curves(inside)), values - inside
    return heights + (beyond * curves(inside, 1).T).T if beyond.any() else heights


@lru_cache(maxsize=1024)
def _cardinal(knots: tuple[float, ...]) -> Floats:
    """Return the coefficients of the cubics, by power, interval and knot."""
    from scipy.interpolate import CubicSpline

    return np.asarray(CubicSpline(knots, np.eye(len(knots)), bc_type="natural").c)
