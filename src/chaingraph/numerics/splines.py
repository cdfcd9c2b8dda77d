"""Natural cubic splines, in the basis whose coefficients are the heights at the knots."""

from functools import lru_cache

import numpy as np

from chaingraph.numerics.arrays import Column, Floats, Ints

_ALL = slice(None)


def natural_splines(
    values: Column, knots: tuple[float, ...], wanted: Ints | slice = _ALL
) -> Column:
    """Return, for each knot, the spline that is 1 there, 0 at the others and straight at the ends.

    The imaginary part of the values is carried by the derivative, as a complex step needs.
    Only the splines of some knots may be `wanted`.
    """
    starts, pieces = _cardinal(knots)
    # Among so few knots, counting is quicker than searching.
    piece = (values.real > starts[1:, None]).sum(axis=0, dtype=np.int16).astype(np.intp)
    pieces = pieces[:, wanted]
    gaps = values - starts.take(piece)
    heights = pieces[0].take(piece, axis=1) * gaps
    for coefficients in pieces[1:-1]:
        heights += coefficients.take(piece, axis=1)
        heights *= gaps
    heights += pieces[-1].take(piece, axis=1)
    return np.asarray(heights.T)


@lru_cache(maxsize=1024)
def _cardinal(knots: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Return where each piece starts, and its coefficients by falling power, spline and piece.

    The first piece and the last are the lines beyond the knots.
    """
    count, places = len(knots), np.array([knots[0], *knots])
    steps, heights = places[2:] - places[1:-1], np.eye(count)
    chords = (heights[:, 1:] - heights[:, :-1]) / steps
    # The slopes agree at each inner knot, which fixes the second derivatives there.
    system = np.zeros((count - 2, count - 2))
    system.flat[:: count - 1] = 2 * (steps[:-1] + steps[1:])
    system.flat[1 :: count - 1] = system.flat[count - 2 :: count - 1] = steps[1:-1]
    bends, pieces = np.zeros((count, count)), np.zeros((4, count, count + 1))
    bends[:, 1:-1] = np.linalg.solve(system, 6 * (chords[:, 1:] - chords[:, :-1]).T).T
    left, right = bends[:, :-1], bends[:, 1:]
    cubic, square, slope, height = pieces
    cubic[:, 1:-1], square[:, 1:-1] = (right - left) / (6 * steps), left / 2
    slope[:, 1:-1] = chords - steps * (2 * left + right) / 6
    slope[:, 0], slope[:, -1] = slope[:, 1], chords[:, -1] + steps[-1] * left[:, -1] / 6
    height[0, 0], height[:, 1:] = 1, heights
    return places, pieces
