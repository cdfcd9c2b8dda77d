"""Probabilities of rectangles under standard multivariate normal distributions, by fixed rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, product

import numpy as np
from scipy.special import ndtr, owens_t

from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.groups import sums

TINY = 1e-8  # below this, a probability found by subtraction has too few digits
_ROWS_AT_ONCE = 500
STEP = 1e-7  # of a finite difference
# Up to each correlation, so many nodes give a quadrant's probability to 1e-15 (Genz 2004).
_NODES = {0.3: 6, 0.75: 12, 0.925: 20}
MODERATE = max(_NODES)
_MOST_NODES = 32
_FAR = 30.0  # a bound beyond which no probability is left


@cache
def legendre(count: int) -> tuple[Floats, Floats]:
    nodes, node_weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, node_weights / 2


_TAIL = legendre(40)


def correlation_matrix(entries: Floats, size: int) -> Floats:
    """Return the matrix with these entries above its diagonal, row by row."""
    matrix = np.zeros((size, size))
    matrix[np.triu_indices(size, 1)] = entries
    return matrix + matrix.T + np.eye(size)


def density(z: Floats) -> Floats:
    return np.asarray(np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def interval(low: Floats, high: Floats) -> Floats:
    """Return the probability of an interval, taken in the lower tail, where it is accurate."""
    flip = low > -high
    return np.asarray(ndtr(np.where(flip, -low, high)) - ndtr(np.where(flip, -high, low)))


@dataclass(frozen=True)
class Rectangles:
    """For each row, bounds that may be infinite, and which of the correlation matrices it has."""

    low: Floats
    high: Floats
    matrices: Floats
    which: Ints

    @classmethod
    def sharing(cls, low: Floats, high: Floats, correlation: Floats) -> "Rectangles":
        return cls(low, high, correlation[None], np.zeros(len(low), np.intp))

    def __len__(self) -> int:
        return len(self.low)

    @property
    def size(self) -> int:
        return len(self.low.T)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.size), 2))

    def correlation(self, first: int, second: int) -> Floats:
        return self.matrices[:, first, second][self.which]

    def take(self, rows: Ints) -> "Rectangles":
        low, high = self.low.take(rows, axis=0), self.high.take(rows, axis=0)
        return Rectangles(low, high, self.matrices, self.which[rows])

    def probabilities(self) -> Floats:
        """Return the probability of each rectangle, accurately however small it is."""
        probabilities = quick(self)
        if len(tiny := np.flatnonzero(probabilities < TINY)):
            probabilities[tiny] = careful(self.take(tiny))
        return probabilities

    def gradient(self, rule: "Rule") -> Floats:
        """Return the derivatives in the lower bounds, the upper bounds, and each correlation."""
        columns = []
        for sign, bounds in [(-1, self.low), (1, self.high)]:
            for axis in range(self.size):
                rows = np.flatnonzero(np.isfinite(bounds[:, axis]))
                points = bounds[rows, axis]
                values = sign * density(points) * rule(self.take(rows).given(axis, points))
                columns.append(sums(rows, values, len(self)))
        return np.column_stack([*columns, self._slopes(rule)])

    def hessian(self, gradient: Floats, rule: "Rule") -> Floats:
        """Return the second derivatives in the same arguments, given the first.

        All come from integrals with two variables held at a corner, which are far cheaper than the
        gradient's. Those in two bounds are exact, and the rest are differences of the slopes.
        """
        size, width = self.size, gradient.shape[1]
        hessian, bounds = np.zeros((len(self), width, width)), np.hstack([self.low, self.high])
        own = -np.where(np.isfinite(bounds), bounds, 0) * gradient[:, : 2 * size]
        for first, second in self.pairs:
            corners, rho = self._at_corners(first, second, rule), self.correlation(first, second)
            ends = product([first, size + first], [second, size + second])
            for (one, other), corner in zip(ends, corners, strict=True):
                hessian[:, one, other] = hessian[:, other, one] = corner
                own[:, [one, other]] -= (rho * corner)[:, None]
        hessian[:, range(2 * size), range(2 * size)] = own
        for index, shift in enumerate(STEP * np.eye(width) if self.pairs else ()):
            change = self._shifted(shift)._slopes(rule) - gradient[:, 2 * size :]
            hessian[:, index, 2 * size :] = hessian[:, 2 * size :, index] = change / STEP
        return hessian

    def _shifted(self, shift: Floats) -> "Rectangles":
        low, high, entries = np.split(shift, [self.size, 2 * self.size])
        change = correlation_matrix(entries, self.size) - np.eye(self.size)
        return Rectangles(self.low + low, self.high + high, self.matrices + change, self.which)

    def _slopes(self, rule: "Rule") -> Floats:
        slopes = [self.slope(*pair, rule) for pair in self.pairs]
        return np.reshape(slopes, (len(slopes), len(self))).T

    def slope(self, first: int, second: int, rule: "Rule") -> Floats:
        """Return the derivative in one correlation (Plackett 1954)."""
        return np.asarray(self._at_corners(first, second, rule).sum(axis=0))

    def _at_corners(self, first: int, second: int, rule: "Rule") -> Floats:
        """Return the derivative in a bound of each of two variables, by corner and row."""
        rows, signs, x, y = self.corners(first, second)
        finite, values = np.flatnonzero(np.isfinite(x) & np.isfinite(y)), np.zeros(len(rows))
        rows, signs, x, y = rows[finite], signs[finite], x[finite], y[finite]
        rho = self.correlation(first, second)[rows]
        spread = np.sqrt(1 - rho**2)
        z = (y - rho * x) / spread
        rest = rule(self.take(rows).given(first, x).given(second - 1, z)) if self.size > 2 else 1
        values[finite] = signs * density(x) * density(z) / spread * rest
        return values.reshape(4, len(self))

    def corners(self, first: int, second: int) -> tuple[Ints, Floats, Floats, Floats]:
        """Return each row's four corners in a plane: the row, the sign and the two coordinates."""
        x, y = (np.array([self.low[:, axis], self.high[:, axis]]) for axis in (first, second))
        rows, signs = np.tile(np.arange(len(self)), 4), np.repeat([1.0, -1, -1, 1], len(self))
        return rows, signs, x[[0, 0, 1, 1]].ravel(), y[[0, 1, 0, 1]].ravel()

    def given(self, axis: int, points: Floats) -> "Rectangles":
        """Return the other variables, standardised given this one."""
        rest = [other for other in range(self.size) if other != axis]
        slopes = self.matrices[:, rest, axis]
        spreads = np.sqrt(1 - slopes**2)
        covariance = self.matrices[:, rest][:, :, rest] - slopes[:, :, None] * slopes[:, None]
        centres = slopes.take(self.which, axis=0) * points[:, None]
        scales = spreads.take(self.which, axis=0)
        low, high = ((bound[:, rest] - centres) / scales for bound in (self.low, self.high))
        matrices = covariance / (spreads[:, :, None] * spreads[:, None])
        return Rectangles(low, high, matrices, self.which)


Rule = Callable[[Rectangles], Floats]


def quick(boxes: Rectangles) -> Floats:
    """Return probabilities with a small absolute error.

    They are integrals along a path that starts with the first variable independent of the rest.
    """
    if boxes.size < 2 or not len(boxes):
        return np.asarray(interval(boxes.low, boxes.high).prod(axis=1))
    if boxes.size == 2:
        return _bivariate(boxes)
    ties, rest = boxes.matrices[:, 1:, :1], boxes.matrices[:, 1:, 1:]
    apart = interval(boxes.low[:, 0], boxes.high[:, 0]) * quick(
        Rectangles(boxes.low[:, 1:], boxes.high[:, 1:], rest, boxes.which)
    )
    # The matrix would turn singular where the first variable's multiple correlation reached 1.
    # Steps in its angle crowd towards that point, and few will do if it is far off.
    multiple = np.sqrt((ties * np.linalg.solve(rest, ties)).sum(axis=(1, 2)).clip(1e-16, 1))
    count = next((n for most, n in _NODES.items() if multiple.max() < most), _MOST_NODES)
    (nodes, node_weights), ends = legendre(count), np.arcsin(multiple)[:, None]
    shares = np.sin(ends * nodes) / multiple[:, None]
    partway = boxes.matrices.repeat(count, axis=0)
    partway[:, 0, 1:] = partway[:, 1:, 0] = partway[:, 0, 1:] * shares.reshape(-1, 1)

    def along(rows: Ints, places: Ints) -> Floats:
        copies = boxes.take(rows)
        there = replace(copies, matrices=partway, which=copies.which * count + places)
        others = range(1, boxes.size)
        return np.asarray(sum(copies.correlation(0, j) * there.slope(0, j, quick) for j in others))

    weights = np.cos(ends * nodes) * ends / multiple[:, None] * node_weights
    rises = _at_nodes(len(boxes), along, count) * weights[boxes.which]
    return np.asarray(apart + rises.sum(axis=1))


def careful(boxes: Rectangles) -> Floats:
    """Return probabilities with a small relative error, integrating one variable at a time."""
    if boxes.size < 2:
        return quick(boxes)

    low, high, nodes = boxes.low[:, 0], boxes.high[:, 0], _TAIL[0]

    def heights(start: Floats, end: Floats) -> Floats:
        def across(rows: Ints, places: Ints) -> Floats:
            points = start[rows] + (end - start)[rows] * nodes[places]
            return np.asarray(density(points) * careful(boxes.take(rows).given(0, points)))

        return _at_nodes(len(boxes), across, len(nodes))

    # The integrand is log-concave, so a first look finds the stretch that holds its mass.
    start, end = np.maximum(low, np.minimum(high, 0) - 9), np.minimum(high, np.maximum(low, 0) + 9)
    rough, fence = heights(start, end), np.concatenate([[0], nodes, [1]])
    holds = rough >= 1e-13 * rough.max(axis=1, keepdims=True)
    first, last = fence[holds.argmax(axis=1)], fence[-1 - holds[:, ::-1].argmax(axis=1)]
    start, end = start + (end - start) * first, start + (end - start) * last
    return np.asarray((end - start) * (heights(start, end) @ _TAIL[1]))


def _at_nodes(count: int, integrand: Callable[[Ints, Ints], Floats], nodes: int) -> Floats:
    """Return the integrand of each row at each node, both of which it is given by number."""
    values = np.empty((count, nodes))
    for start in range(0, count, _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, count))
        heights = integrand(rows.repeat(nodes), np.tile(np.arange(nodes), len(rows)))
        values[rows] = heights.reshape(-1, nodes)
    return values


def quadrant_excess(squares: Floats, products: Floats, rho: Floats) -> Floats:
    """Return the probability of each quadrant, less what it is under independence.

    Its corner (h, k) has `squares` (h² + k²) / 2 and `products` hk. Their last axis is that of the
    correlations, which must be within `MODERATE` of 0.
    """
    total, rule = np.zeros_like(squares), np.searchsorted(list(_NODES), np.abs(rho))
    for index, count in enumerate(_NODES.values()):
        if (chosen := rule == index).any():
            # Unlike an index, `compress` keeps the pairs adjacent in memory.
            a, b = squares.compress(chosen, -1), products.compress(chosen, -1)
            angle = np.arcsin(rho[chosen])
            nodes, node_weights = legendre(count)
            sines = np.sin(nodes[:, None] * angle)[:, None, None]
            heights = sines * b
            heights -= a
            heights *= 1 / (1 - sines**2)
            total[..., chosen] = (
                np.tensordot(node_weights, np.exp(heights, out=heights), 1) * angle / (2 * np.pi)
            )
    return total


def _bivariate(boxes: Rectangles) -> Floats:
    rho = boxes.correlation(0, 1)
    if np.abs(rho).max() >= MODERATE:
        return _by_owen(boxes)
    x, y = np.array([boxes.low, boxes.high]).clip(-_FAR, _FAR).transpose(2, 0, 1)
    excess = quadrant_excess((x[:, None] ** 2 + y**2) / 2, x[:, None] * y, rho)
    independent = interval(boxes.low, boxes.high).prod(axis=1)
    return np.asarray(independent + ((excess[0, 0] - excess[0, 1]) - (excess[1, 0] - excess[1, 1])))


def _by_owen(boxes: Rectangles) -> Floats:
    """Return probabilities by Owen's (1956) formula, with each interval put in the lower tail."""
    flip = boxes.low > -boxes.high
    low, high = np.where(flip, -boxes.high, boxes.low), np.where(flip, -boxes.low, boxes.high)
    rows, signs, x, y = replace(boxes, low=low, high=np.minimum(high, 40)).corners(0, 1)
    finite = np.isfinite(x) & np.isfinite(y)
    rows = rows[finite]
    rho = (np.where(flip[:, 0] != flip[:, 1], -1, 1) * boxes.correlation(0, 1))[rows]
    # At 0 the formula is taken as its limit from above.
    x, y = (np.where(z[finite] == 0, 1e-100, z[finite]) for z in (x, y))
    spread = np.sqrt(1 - rho**2)
    wedges = owens_t(x, (y - rho * x) / (x * spread)) + owens_t(y, (x - rho * y) / (y * spread))
    quadrants = (ndtr(x) + ndtr(y) - ((x < 0) != (y < 0))) / 2 - wedges
    return sums(rows, signs[finite] * quadrants, len(boxes))
