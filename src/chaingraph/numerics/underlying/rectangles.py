"""Probabilities of rectangles under standard multivariate normal distributions, by fixed rules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy.special import ndtr, owens_t

from chaingraph.numerics.arrays import Bools, Floats, Ints
from chaingraph.numerics.groups import sums

TINY = 1e-8  # below this, a probability found by subtraction has too few digits
_ROWS_AT_ONCE = 2000


@cache
def legendre(count: int) -> tuple[Floats, Floats]:
    nodes, node_weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, node_weights / 2


_PATH, _TAIL = legendre(24), legendre(40)


def density(z: Floats) -> Floats:
    return np.asarray(np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def interval(low: Floats, high: Floats) -> Floats:
    """The probability of an interval, taken in the lower tail, where it is accurate."""
    flip = low > -high
    return np.asarray(ndtr(np.where(flip, -low, high)) - ndtr(np.where(flip, -high, low)))


@dataclass(frozen=True)
class Rectangles:
    """For each row, bounds that may be infinite, and a correlation matrix."""

    low: Floats
    high: Floats
    correlation: Floats

    @classmethod
    def sharing(cls, low: Floats, high: Floats, correlation: Floats) -> "Rectangles":
        return cls(low, high, np.broadcast_to(correlation, (len(low), *correlation.shape)))

    def __len__(self) -> int:
        return len(self.low)

    @property
    def size(self) -> int:
        return len(self.low.T)

    def take(self, rows: Ints | Bools) -> "Rectangles":
        return Rectangles(self.low[rows], self.high[rows], self.correlation[rows])

    def probabilities(self) -> Floats:
        """Return the probability of each rectangle, accurately however small it is."""
        probabilities = quick(self)
        if (tiny := probabilities < TINY).any():
            probabilities[tiny] = careful(self.take(tiny))
        return probabilities

    def gradient(self, rule: "Rule") -> Floats:
        """The derivatives in the lower bounds, the upper bounds, and each correlation."""
        columns = []
        for sign, bounds in [(-1, self.low), (1, self.high)]:
            for axis in range(self.size):
                rows = np.flatnonzero(np.isfinite(bounds[:, axis]))
                points = bounds[rows, axis]
                values = sign * density(points) * rule(self.take(rows).given(axis, points))
                columns.append(sums(rows, values, len(self)))
        columns += [self.slope(*pair, rule) for pair in combinations(range(self.size), 2)]
        return np.column_stack(columns)

    def slope(self, first: int, second: int, rule: "Rule") -> Floats:
        """The derivative in one correlation (Plackett 1954)."""
        rows, signs, x, y = self.corners(first, second)
        finite = np.isfinite(x) & np.isfinite(y)
        rows, signs, x, y = rows[finite], signs[finite], x[finite], y[finite]
        rho = self.correlation[rows, first, second]
        spread = np.sqrt(1 - rho**2)
        z = (y - rho * x) / spread
        values = signs * density(x) * density(z) / spread
        if self.size > 2:
            values *= rule(self.take(rows).given(first, x).given(second - 1, z))
        return sums(rows, values, len(self))

    def corners(self, first: int, second: int) -> tuple[Ints, Floats, Floats, Floats]:
        """The four corners of each row in a plane: the row, the sign and the two coordinates."""
        x, y = (np.array([self.low[:, axis], self.high[:, axis]]) for axis in (first, second))
        rows, signs = np.tile(np.arange(len(self)), 4), np.repeat([1.0, -1, -1, 1], len(self))
        return rows, signs, x[[0, 0, 1, 1]].ravel(), y[[0, 1, 0, 1]].ravel()

    def given(self, axis: int, points: Floats) -> "Rectangles":
        """The other variables, standardised given this one."""
        rest = [other for other in range(self.size) if other != axis]
        slopes = self.correlation[:, rest, axis]
        spreads, centres = np.sqrt(1 - slopes**2), slopes * points[:, None]
        covariance = self.correlation[:, rest][:, :, rest] - slopes[:, :, None] * slopes[:, None]
        low, high = ((bound[:, rest] - centres) / spreads for bound in (self.low, self.high))
        return Rectangles(low, high, covariance / (spreads[:, :, None] * spreads[:, None]))


Rule = Callable[[Rectangles], Floats]


def quick(boxes: Rectangles) -> Floats:
    """Return probabilities with a small absolute error, by a path integral from independence."""
    if boxes.size == 2:
        return _bivariate(boxes)
    independent = np.asarray(interval(boxes.low, boxes.high).prod(axis=1))
    if boxes.size < 2:
        return independent

    def along(rows: Ints, nodes: Floats) -> Floats:
        copies = boxes.take(rows)
        # The sine crowds the nodes towards the end, where the matrix may be nearly singular.
        share = np.sin(np.pi * nodes / 2)[:, None, None]
        partway = share * copies.correlation + (1 - share) * np.eye(boxes.size)
        there = Rectangles(copies.low, copies.high, partway)
        pairs = combinations(range(boxes.size), 2)
        rise = sum(copies.correlation[:, i, j] * there.slope(i, j, quick) for i, j in pairs)
        return np.asarray(np.pi / 2 * np.cos(np.pi * nodes / 2) * rise)

    return np.asarray(independent + _at_nodes(len(boxes), along, _PATH[0]) @ _PATH[1])


def careful(boxes: Rectangles) -> Floats:
    """Return probabilities with a small relative error, integrating one variable at a time."""
    if boxes.size < 2:
        return quick(boxes)

    low, high, nodes = boxes.low[:, 0], boxes.high[:, 0], _TAIL[0]

    def heights(start: Floats, end: Floats) -> Floats:
        def across(rows: Ints, nodes: Floats) -> Floats:
            points = start[rows] + (end - start)[rows] * nodes
            return np.asarray(density(points) * careful(boxes.take(rows).given(0, points)))

        return _at_nodes(len(boxes), across, nodes)

    # The integrand is log-concave, so a first look finds the stretch that holds its mass.
    start, end = np.maximum(low, np.minimum(high, 0) - 9), np.minimum(high, np.maximum(low, 0) + 9)
    rough, fence = heights(start, end), np.concatenate([[0], nodes, [1]])
    holds = rough >= 1e-13 * rough.max(axis=1, keepdims=True)
    first, last = fence[holds.argmax(axis=1)], fence[-1 - holds[:, ::-1].argmax(axis=1)]
    start, end = start + (end - start) * first, start + (end - start) * last
    return np.asarray((end - start) * (heights(start, end) @ _TAIL[1]))


def _at_nodes(count: int, integrand: Callable[[Ints, Floats], Floats], nodes: Floats) -> Floats:
    """The integrand of each row at each node."""
    values = np.empty((count, len(nodes)))
    for start in range(0, count, _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, count))
        heights = integrand(rows.repeat(len(nodes)), np.tile(nodes, len(rows)))
        values[rows] = heights.reshape(-1, len(nodes))
    return values


def _bivariate(boxes: Rectangles) -> Floats:
    """Return probabilities by Owen's (1956) formula, with each interval put in the lower tail."""
    flip = boxes.low > -boxes.high
    low, high = np.where(flip, -boxes.high, boxes.low), np.where(flip, -boxes.low, boxes.high)
    rows, signs, x, y = Rectangles(low, np.minimum(high, 40), boxes.correlation).corners(0, 1)
    finite = np.isfinite(x) & np.isfinite(y)
    rows = rows[finite]
    rho = (np.where(flip[:, 0] != flip[:, 1], -1, 1) * boxes.correlation[:, 0, 1])[rows]
    # At 0 the formula is taken as its limit from above.
    x, y = (np.where(z[finite] == 0, 1e-100, z[finite]) for z in (x, y))
    spread = np.sqrt(1 - rho**2)
    wedges = owens_t(x, (y - rho * x) / (x * spread)) + owens_t(y, (x - rho * y) / (y * spread))
    quadrants = (ndtr(x) + ndtr(y) - ((x < 0) != (y < 0))) / 2 - wedges
    return sums(rows, signs[finite] * quadrants, len(boxes))
