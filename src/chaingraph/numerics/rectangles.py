"""Probabilities of rectangles under a standard multivariate normal distribution, by fixed rules.

Bounds have the variables on their last axis, and may be infinite.
"""

from collections.abc import Callable, Iterator
from itertools import combinations, product

import numpy as np
from scipy.special import ndtr, owens_t

from chaingraph.numerics.arrays import Floats

Rule = Callable[[Floats, Floats, Floats], Floats]
TINY = 1e-8  # below this, a probability found by subtraction has too few digits
_FAR = 40.0  # as good as infinite, and safe in arithmetic


def _legendre(count: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


_PATH, _TAIL = _legendre(24), _legendre(48)


def density(z: Floats) -> Floats:
    return np.asarray(np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def interval(low: Floats, high: Floats) -> Floats:
    """The probability of an interval, taken in the lower tail, where it is accurate."""
    low, high = _lowered(low, high)[:2]
    return np.asarray(ndtr(high) - ndtr(low))


def rectangle(low: Floats, high: Floats, correlation: Floats) -> Floats:
    """The probability of each row's rectangle, accurate however small it is."""
    found = quick(low, high, correlation)
    if (tiny := found < TINY).any():
        found[tiny] = careful(low[tiny], high[tiny], correlation)
    return found


def quick(low: Floats, high: Floats, correlation: Floats) -> Floats:
    """To a small absolute error, by integrating from independence along Plackett's (1954) path."""
    size = low.shape[-1]
    if size == 2:
        return _bivariate(low, high, correlation[0, 1])
    total = np.asarray(interval(low, high).prod(axis=-1))
    for node, weight in zip(*_PATH, strict=True) if size > 2 else ():
        # The sine crowds the nodes towards the end, where the matrix may be nearly singular.
        share, speed = np.sin(np.pi * node / 2), np.pi / 2 * np.cos(np.pi * node / 2)
        partway = share * correlation + (1 - share) * np.eye(size)
        for pair in combinations(range(size), 2):
            total += weight * speed * correlation[pair] * _edges(low, high, partway, pair, quick)
    return total


def careful(low: Floats, high: Floats, correlation: Floats) -> Floats:
    """To a small relative error, by integrating one variable at a time. Nothing is subtracted."""
    if low.shape[-1] < 2:
        return np.asarray(interval(low, high).prod(axis=-1))
    start, end = _window(low[:, 0], high[:, 0])
    total = np.zeros(len(low))
    for rows in np.array_split(np.arange(len(low)), len(low) // 2000 + 1):
        points = (start[rows, None] + (end - start)[rows, None] * _TAIL[0]).reshape(-1, 1)
        copies = rows.repeat(len(_TAIL[0]))
        rest = careful(*_given(low[copies], high[copies], correlation, (0,), points))
        total[rows] = (density(points[:, 0]) * rest).reshape(-1, len(_TAIL[0])) @ _TAIL[1]
    return np.asarray(total * (end - start))


def gradient(low: Floats, high: Floats, correlation: Floats, rule: Rule) -> Floats:
    """The derivatives of each probability in the lower bounds, the upper, and each correlation."""
    size, columns = low.shape[-1], []
    for sign, bounds in [(-1, low), (1, high)]:
        for axis in range(size):
            column, rows = np.zeros(len(low)), np.isfinite(bounds[:, axis])
            points = bounds[rows][:, [axis]]
            rest = rule(*_given(low[rows], high[rows], correlation, (axis,), points))
            column[rows] = sign * density(points[:, 0]) * rest
            columns.append(column)
    columns += [_edges(low, high, correlation, pair, rule) for pair in combinations(range(size), 2)]
    return np.column_stack(columns)


def pair_probability(low: Floats, high: Floats, rho: Floats) -> tuple[Floats, Floats]:
    """Bivariate probabilities with a correlation for each row, and their derivatives in it."""
    found = _bivariate(low, high, rho)
    if len(tiny := np.flatnonzero(found < TINY)):
        start, end = _window(low[tiny, 0], high[tiny, 0])
        points = start[:, None] + (end - start)[:, None] * _TAIL[0]
        centre, spread = rho[tiny, None] * points, np.sqrt(1 - rho[tiny, None] ** 2)
        rest = interval(*((bound[tiny, 1:] - centre) / spread for bound in (low, high)))
        found[tiny] = (end - start) * ((density(points) * rest) @ _TAIL[1])
    slopes = sum(sign * _pair_density(x, y, rho) for sign, x, y in _corners(low, high, (0, 1)))
    return found, np.asarray(slopes)


def _window(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The part of an interval that holds all its mass that matters."""
    return np.maximum(low, np.minimum(high, 0) - 9), np.minimum(high, np.maximum(low, 0) + 9)


def _corners(
    low: Floats, high: Floats, pair: tuple[int, int]
) -> Iterator[tuple[int, Floats, Floats]]:
    for (first, x), (second, y) in product([(-1, low), (1, high)], repeat=2):
        yield first * second, x[:, pair[0]].clip(-_FAR, _FAR), y[:, pair[1]].clip(-_FAR, _FAR)


def _edges(
    low: Floats, high: Floats, correlation: Floats, pair: tuple[int, int], rule: Rule
) -> Floats:
    """The derivative of the probability in one correlation."""
    total = np.zeros(len(low))
    for sign, x, y in _corners(low, high, pair):
        rows = np.flatnonzero((np.abs(x) < _FAR) & (np.abs(y) < _FAR))
        if len(rows):
            points = np.column_stack([x[rows], y[rows]])
            rest = rule(*_given(low[rows], high[rows], correlation, pair, points))
            total[rows] += sign * _pair_density(x[rows], y[rows], correlation[pair]) * rest
    return total


def _given(
    low: Floats, high: Floats, correlation: Floats, axes: tuple[int, ...], points: Floats
) -> tuple[Floats, Floats, Floats]:
    """The other variables' bounds and correlations, standardised given these at the points."""
    known, rest = list(axes), [axis for axis in range(len(correlation)) if axis not in axes]
    slopes = np.linalg.solve(correlation[known][:, known], correlation[known][:, rest])
    covariance = correlation[rest][:, rest] - correlation[rest][:, known] @ slopes
    spreads, centres = np.sqrt(covariance.diagonal()), points @ slopes
    standard = covariance / np.outer(spreads, spreads)
    return (low[:, rest] - centres) / spreads, (high[:, rest] - centres) / spreads, standard


def _pair_density(x: Floats, y: Floats, rho: Floats) -> Floats:
    spread = np.sqrt(1 - rho**2)
    return np.asarray(density(x) * density((y - rho * x) / spread) / spread)


def _lowered(low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
    """Intervals reflected to lie more below 0 than above, and the sign of each reflection."""
    flip = low > -high
    return np.where(flip, -high, low), np.where(flip, -low, high), np.where(flip, -1.0, 1.0)


def _bivariate(low: Floats, high: Floats, rho: Floats) -> Floats:
    low, high, signs = _lowered(low, high)
    rho, total = rho * signs.prod(axis=1), np.zeros(len(low))
    for sign, x, y in _corners(low, high, (0, 1)):
        rows = (x > -_FAR) & (y > -_FAR)
        total[rows] += sign * _quadrant(x[rows], y[rows], rho[rows])
    return total


def _quadrant(x: Floats, y: Floats, rho: Floats) -> Floats:
    """P(X ≤ x, Y ≤ y), by Owen's (1956) formula. Its limit at 0 is taken from above."""
    x, y, spread = np.where(x == 0, 1e-100, x), np.where(y == 0, 1e-100, y), np.sqrt(1 - rho**2)
    wedges = owens_t(x, (y - rho * x) / (x * spread)) + owens_t(y, (x - rho * y) / (y * spread))
    return np.asarray((ndtr(x) + ndtr(y) - ((x < 0) != (y < 0))) / 2 - wedges)
