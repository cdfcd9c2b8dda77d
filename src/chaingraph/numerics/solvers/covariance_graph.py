"""Maximum likelihood for normal regressions whose residual covariance has zeros.

The likelihood can have several maxima (Drton & Richardson 2004), so Newton's method is run from
several starts. All is in units of the separate least-squares fits: their columns are orthonormal,
their residuals have variance 1, and a coefficient is a shift from theirs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.lapack import dpotrf

from chaingraph.numerics.arrays import Bools, Floats, Ints
from chaingraph.numerics.solvers.newton import Expansion, Maximum, maximise

_OTHER_STARTS = 10
_MOST_RESTARTED = 150  # parameters, past which only the two natural starts are tried
_SAME_MAXIMUM = 1e-4
SINGULAR = 1e-10  # the least eigenvalue of a correlation matrix that is more than rounding


@dataclass(frozen=True)
class Entries:
    """The free entries of a covariance matrix: the diagonal, and then the joined pairs."""

    first: Ints
    second: Ints

    @classmethod
    def of(cls, size: int, pairs: list[tuple[int, int]]) -> "Entries":
        return cls(*np.array([*((j, j) for j in range(size)), *pairs], np.intp).T)

    @cached_property
    def halves(self) -> Floats:
        """Half the number of places that each entry has in the matrix."""
        return np.where(self.first == self.second, 0.5, 1.0)

    def matrix(self, values: Floats) -> Floats:
        matrix = np.zeros((int((self.first == self.second).sum()),) * 2)
        matrix[self.first, self.second] = matrix[self.second, self.first] = values
        return matrix

    def traces(self, a: Floats, b: Floats) -> Floats:
        """Return tr(D a E b) for the derivatives D and E of the matrix by each two entries."""
        i, j = self.first[:, None], self.second[:, None]
        total = a[j, i.T] * b[i, j.T] + a[j, j.T] * b[i, i.T]
        total += a[i, i.T] * b[j, j.T] + a[i, j.T] * b[j, i.T]
        return np.asarray(total * np.outer(self.halves, self.halves))


@dataclass(frozen=True)
class Unrelated:
    """Seemingly unrelated regressions. The parameters are the shifts, and then the entries."""

    moments: Floats  # of the columns of each regression in turn, and then of their residuals
    owner: Ints  # the response of each column
    entries: Entries
    n: float

    def maxima(self) -> list[Maximum]:
        """Return the distinct maxima that the starts reach, the highest first."""
        found = []
        for start in self._starts():
            found.append(maximise(self.expand, start))
            if self.tied(found[-1].values).any():  # the likelihood has no bound
                return found[-1:]
        found.sort(key=lambda maximum: -maximum.at.loglik)
        distinct = [found[0]]
        for maximum in (maximum for maximum in found[1:] if maximum.converged):
            if distinct[-1].at.loglik - maximum.at.loglik > _SAME_MAXIMUM:
                distinct.append(maximum)
            elif not distinct[-1].converged:
                distinct[-1] = maximum
        return distinct

    def tied(self, values: Floats) -> Bools:
        """Return the responses whose residuals determine one another."""
        covariance = self.entries.matrix(values[len(self.owner) :])
        spreads = np.sqrt(covariance.diagonal())
        variances, axes = np.linalg.eigh(covariance / np.outer(spreads, spreads))
        return np.asarray((variances[0] < SINGULAR) & (np.abs(axes[:, 0]) > 1e-3))

    def expand(self, values: Floats) -> Expansion | None:
        """Expand the gain over the separate fits, by the expected information if need be."""
        width, entries, n = len(self.owner), self.entries, self.n
        root, failed = dpotrf(covariance := entries.matrix(values[width:]))
        if failed or (root.diagonal() ** 2 / covariance.diagonal()).min() < 1e-13:
            return None
        precision = np.asarray(np.linalg.inv(covariance), np.float64)
        crossed, scatter = self._residual_moments(values[:width])
        middle, pulled = precision @ scatter @ precision, crossed @ precision
        i, j, owner = entries.first, entries.second, self.owner
        score = np.append(
            pulled[np.arange(width), owner], entries.halves * (middle - precision)[i, j]
        )
        between = entries.halves * (
            pulled[:, i] * precision[owner][:, j] + pulled[:, j] * precision[owner][:, i]
        )
        slopes, spreads = self._expected(precision)
        information = np.block(
            [[slopes, between], [between.T, entries.traces(precision, middle) - spreads]]
        )
        if dpotrf(information)[1]:
            information = block_diag(slopes, spreads)
        misfit = float((precision * scatter).sum()) - len(precision)
        gain = -float(np.log(root.diagonal()).sum()) - misfit / 2
        noise = 1e-14 * n * float(np.abs(precision).sum())
        return Expansion(n * gain, n * score, n * information, noise=noise)

    def covariance(self, values: Floats) -> Floats:
        """Return the inverse of the expected information."""
        matrix = self.entries.matrix(values[len(self.owner) :])
        precision = np.asarray(np.linalg.inv(matrix), np.float64)
        return np.asarray(block_diag(*map(np.linalg.inv, self._expected(precision))) / self.n)

    def _expected(self, precision: Floats) -> tuple[Floats, Floats]:
        width, owner = len(self.owner), self.owner
        slopes = self.moments[:width, :width] * precision[np.ix_(owner, owner)]
        return slopes, self.entries.traces(precision, precision) / 2

    def _residual_moments(self, shifts: Floats) -> tuple[Floats, Floats]:
        """Return the residuals' mean products with the columns, and with one another."""
        width = len(shifts)
        weights = np.eye(len(self.moments))[:, width:]
        weights[np.arange(width), self.owner] = -shifts
        products = self.moments @ weights
        return products[:width], weights.T @ products

    def _starts(self) -> Iterator[Floats]:
        width, entries, rng = len(self.owner), self.entries, np.random.default_rng(0)

        def start(shifts: Floats, shares: Floats | float) -> Floats:
            values = self._residual_moments(shifts)[1][entries.first, entries.second]
            while True:
                shrunk = values * np.where(entries.halves < 1, 1, shares)
                if self.expand(whole := np.append(shifts, shrunk)):
                    return whole
                shares = shares * 0.8

        yield start(np.zeros(width), 1.0)
        count, size = len(entries.halves), len(self.moments) - width
        if count == size:  # no lines
            return
        yield start(np.zeros(width), 0.0)
        if width + count > _MOST_RESTARTED:
            return
        # At a rival maximum the shifts make some sum of two joined residuals nearly constant.
        lines = np.resize(rng.permutation(np.arange(size, count)), _OTHER_STARTS)
        for place, line in enumerate(lines):
            angle, weights = np.pi * (place + 0.5) / _OTHER_STARTS, np.zeros(size)
            weights[[entries.first[line], entries.second[line]]] = np.cos(angle), np.sin(angle)
            own = weights[self.owner]
            scatter = self.moments[:width, :width] * np.outer(own, own)
            pulls = own * (self.moments[:width, width:] @ weights)
            shifts = np.asarray(np.linalg.lstsq(scatter, pulls, 1e-8)[0], np.float64)
            others = rng.choice([0.0, 1.0], count)
            yield start(shifts, np.where(np.arange(count) == line, 1.0, others))
