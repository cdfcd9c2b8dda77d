"""Conditional Gaussian densities as an exponential family.

Parameter j multiplies model_matrix[row, j] · u_a · u_b, where a row is a cell of the given
variables with a cell of the discrete responses, (a, b) is the parameter's pair, and u is 1 followed
by the continuous responses.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from chaingraph.numerics.arrays import Bools, Floats, Ints, gram, ratio
from chaingraph.numerics.basis import triangular
from chaingraph.numerics.groups import by_class, examples, group_means, sums
from chaingraph.numerics.solvers.limits import Estimate, null_space, vanishing
from chaingraph.numerics.solvers.newton import Expansion, maximise
from chaingraph.numerics.solvers.summed import Blockwise, Likelihood, Solution, Summed, stack_rows
from chaingraph.numerics.tables.table import Table, added, stacked

_SMALL = 1e-3  # variances are standardised
_COLLAPSED = 1e-6  # if still shrinking, this is on its way to 0
_LOST = 1e-8  # and below this, further steps only wander in rounding error
_MOST_ROOT_ENTRIES = 10_000_000
_ROWS_AT_ONCE = 8192  # whose arrays stay in the processor's cache


@dataclass(frozen=True)
class Cells:
    """The distribution in each row: its frequency, its means, and its class of covariance.

    The rows are sorted by given cell.
    """

    model_matrix: Floats
    pairs: Ints
    given_cell: Ints
    frequencies: Floats
    means: Floats
    which: Ints
    covariances: Floats

    @cached_property
    def statistics(self) -> Floats:
        """The expectation of each parameter's statistic in each row."""
        products, pair = self._products
        statistics = products[pair].T
        statistics *= self.model_matrix
        return statistics

    @property
    def totals(self) -> Floats:
        """The expectation of each statistic's sum over everyone."""
        products, pair = self._products
        return np.asarray(
            ((products * self.frequencies) @ self.model_matrix)[pair, np.arange(len(pair))]
        )

    @cached_property
    def _products(self) -> tuple[Floats, Ints]:
        """The expectation of u_a · u_b by distinct pair and row, and each parameter's pair."""
        (means, covariances), size = self.bordered, self.means.shape[1] + 1
        distinct, pair = np.unique(self.pairs[0] * size + self.pairs[1], return_inverse=True)
        a, b = np.divmod(distinct, size)
        return means.T[a] * means.T[b] + covariances[:, a, b].T.take(self.which, axis=1), pair

    @cached_property
    def scores(self) -> Floats:
        """The gradient of the log probability of each row within its given cell."""
        first = np.flatnonzero(np.diff(self.given_cell, prepend=-1))
        people = np.add.reduceat(self.frequencies, first)
        totals = np.add.reduceat(self.statistics.T * self.frequencies, first, axis=1)
        centres = ratio(totals, people).repeat(np.diff(first, append=len(self.given_cell)), axis=1)
        return np.subtract(self.statistics.T, centres, out=centres).T

    @cached_property
    def bordered(self) -> tuple[Floats, Floats]:
        """The means and covariances of u."""
        covariances = np.zeros(np.add(self.covariances.shape, (0, 1, 1)))
        covariances[:, 1:, 1:] = self.covariances
        return np.vstack([np.ones(len(self.means)), self.means.T]).T, covariances

    def information(self) -> Floats:
        """The covariance of the statistics, between cells and then within each (Isserlis 1918)."""
        (a, b), (means, covariances) = self.pairs, self.bordered
        varying, both = np.flatnonzero(b), np.flatnonzero(a)
        # A statistic has a slope along each of its continuous factors.
        column, along = np.r_[varying, both], np.r_[b[varying], a[both]]
        times = np.r_[a[varying], b[both]]
        total, within = np.zeros((len(a), len(a))), np.zeros((len(column), len(column)))
        for part in self._portions():
            total += gram(part.scores, part.frequencies)
            slopes = part.model_matrix.T[column]
            slopes *= part.bordered[0].T[times]
            for axis in range(1, means.shape[1]):
                own, sigma = along == axis, covariances[:, axis].T.take(part.which, axis=1)
                weighted = (sigma * part.frequencies)[along]
                weighted *= slopes
                within[own] += slopes[own] @ weighted.T
        np.add.at(total, np.ix_(column, column), within)
        # Products of two responses have the same multipliers throughout a class.
        multipliers = self.model_matrix[examples(self.which, len(covariances))][:, both]
        people = sums(self.which, self.frequencies, len(covariances))
        for axis in range(1, means.shape[1]):
            own, sigma = a[both] == axis, covariances[:, axis]
            other = covariances[:, b[both[own]]]
            moments = sigma[:, None, a[both]] * other[:, :, b[both]]
            moments += sigma[:, None, b[both]] * other[:, :, a[both]]
            total[np.ix_(both[own], both)] += np.einsum(
                "cp,cpq,cq->pq", multipliers[:, own] * people[:, None], moments, multipliers
            )
        return total

    def _portions(self) -> Iterator["Cells"]:
        """Yield a few whole given cells at a time."""
        starts = np.unique(np.searchsorted(self.given_cell, self.given_cell[::_ROWS_AT_ONCE]))
        if len(starts) == 1:
            yield self
            return
        for start, end in pairwise([*starts.tolist(), len(self.given_cell)]):
            by_row = "model_matrix", "given_cell", "frequencies", "means", "which"
            yield replace(self, **{name: getattr(self, name)[start:end] for name in by_row})

    def inverse_root(self) -> Floats | None:
        """A root of the inverse information, if some variance is so small that it is needed.

        The information has the fourth power of the spreads, and its root only the second.
        """
        (a, b), (means, _), size = self.pairs, self.bordered, self.means.shape[1]
        if not size or self.model_matrix.size * size**2 > _MOST_ROOT_ENTRIES:
            return None
        values, vectors = np.linalg.eigh(self.covariances)
        if values.min() > _SMALL:
            return None
        roots = np.pad(vectors * np.sqrt(values.clip(0))[:, None], ((0, 0), (1, 0), (0, 0)))
        left, right = (roots[self.which][:, index].transpose(2, 0, 1) for index in (a, b))
        linear = left * means[:, b] + right * means[:, a]
        quadratic = (left[:, None] * right + right[:, None] * left) / np.sqrt(2)
        parts = (
            np.concatenate([linear, quadratic.reshape(-1, *self.model_matrix.shape)])
            * self.model_matrix
        )
        rows = np.concatenate([self.scores[None], parts]).reshape(-1, len(a))
        _, lengths, directions = np.linalg.svd(
            triangular(rows, np.tile(self.frequencies, len(parts) + 1))
        )
        kept = lengths > 1e-14 * lengths[0]
        return np.asarray(directions[kept].T / lengths[kept])

    def certain(self, live: Bools) -> tuple[Floats, float]:
        """Return an information on these rows whose null space no choice of moments affects."""
        plain = replace(
            self,
            frequencies=live.astype(np.float64),
            means=np.zeros_like(self.means),
            covariances=np.broadcast_to(np.eye(self.means.shape[1]), self.covariances.shape),
        )
        return plain.information(), live.sum()

    def regressed(self, separated: Floats) -> "Regressed":
        (a, b), (_, covariances) = self.pairs, self.bordered
        entropy = np.linalg.slogdet(self.covariances).logabsdet[self.which] / 2
        between = (self.frequencies * (np.log(self.frequencies) - entropy)) @ self.scores
        within = self.frequencies @ (self.model_matrix * covariances[:, a, b][self.which])
        certain = self.certain(np.ones(len(self.frequencies), dtype=bool))
        return Regressed(
            between - within, self.information(), certain, separated, self.inverse_root()
        )


@dataclass(frozen=True)
class Regressed:
    """The sums that regress a log density on the statistics, and so give its parameters."""

    products: Floats
    information: Floats
    certain: tuple[Floats, float]
    separated: Floats
    root: Floats | None = None

    def __add__(self, other: "Regressed") -> "Regressed":
        return Regressed(
            self.products + other.products,
            self.information + other.information,
            added(self.certain, other.certain),
            stack_rows(self.separated, other.separated),
        )

    @property
    def estimate(self) -> Estimate:
        null, root = null_space(*self.certain), self.root
        estimate = Estimate.of(self.products, self.information, null, self.separated)
        if root is None:
            return replace(estimate, values=estimate.covariance @ self.products)
        return replace(estimate, values=root @ (self.products @ root), root=root)


@dataclass(frozen=True)
class Canonical(Likelihood):
    """Rows sorted by given cell, with their counts and the observed sums of the statistics."""

    model_matrix: Floats
    pairs: Ints
    given_cell: Ints
    classes: Table  # the cells that have a covariance of their own
    which: Ints
    counts: Floats
    observed: Floats

    def certain(self, values: Floats, least: float) -> tuple[Floats, float]:
        cells = self.cells(values)
        return cells.certain(~self.suspect(cells, least))

    def suspects(self, values: Floats, least: float) -> Floats:
        cells = self.cells(values)
        suspect = self.suspect(cells, least)
        centres = group_means(cells.statistics, self.given_cell, self.counts)
        return np.asarray(centres[self.given_cell[suspect]] - cells.statistics[suspect])

    def suspect(self, cells: Cells, least: float) -> Bools:
        return np.asarray((self.counts == 0) & (cells.frequencies < least))

    def cells(self, values: Floats) -> Cells:
        fitted = self._fitted(values)
        assert fitted is not None
        return fitted[0]

    def narrowest(self, values: Floats) -> Table:
        """Return the classes, each with the least eigenvalue of its covariance as its frequency."""
        least = np.linalg.eigvalsh(self._by_class(values)[2])[:, 0]
        return self.classes.with_frequencies(np.asarray(least, np.float64))

    def is_proper(self, values: Floats) -> bool:
        """Say whether these values make the precision matrix positive definite in every class."""
        return bool(np.isfinite(self._by_class(values)[0]).all())

    def _by_class(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Return what `integrate` gives for one row of each class."""
        each = np.arange(len(self.classes))
        rows = self.model_matrix[examples(self.which, len(each))]
        return integrate(values, rows, self.pairs, each)

    def expand(self, values: Floats) -> Expansion | None:
        if (fitted := self._fitted(values)) is None:
            return None
        cells, loglik = fitted
        score = self.observed - cells.totals
        root, noise = cells.inverse_root(), 1e-15 * float(np.abs(values) @ np.abs(self.observed))
        step = None if root is None else root @ (score @ root)
        return Expansion(loglik, score, cells.information(), step, noise)

    def height(self, values: Floats) -> float | None:
        return (fitted := self._fitted(values)) and fitted[1]

    def slope(self, values: Floats) -> tuple[float, Floats] | None:
        return (fitted := self._fitted(values)) and (fitted[1], self.observed - fitted[0].totals)

    def _fitted(self, values: Floats) -> tuple[Cells, float] | None:
        """Return the distribution at these values and the log likelihood, if they are proper."""
        log_mass, means, covariances = integrate(values, self.model_matrix, self.pairs, self.which)
        if not np.isfinite(log_mass).all():
            return None
        first, people = self._given_cells
        highest = np.maximum.reduceat(log_mass, first)
        frequencies = np.exp(log_mass - highest[self.given_cell])
        mass = np.add.reduceat(frequencies, first)
        frequencies *= (people / mass)[self.given_cell]
        cells = Cells(
            self.model_matrix,
            self.pairs,
            self.given_cell,
            frequencies,
            means,
            self.which,
            covariances,
        )
        return cells, float(values @ self.observed - people @ (highest + np.log(mass)))

    @cached_property
    def _given_cells(self) -> tuple[Ints, Floats]:
        """The first row of each given cell, and its people."""
        first = np.searchsorted(self.given_cell, np.arange(self.given_cell[-1] + 1))
        return first, sums(self.given_cell, self.counts, 0)


class Solved(NamedTuple):
    """The result of `solve`. The log likelihood is infinite if it has no maximum."""

    solution: Solution
    information: Floats
    narrowest: Table
    # This gives the fitted count of each row, provided that all the rows are in one block.
    counts: Callable[[Canonical], Floats]


def solve(
    parts: Blockwise[Canonical], start: Floats, information: Floats | None, is_rough: bool
) -> Solved:
    """Maximise. `information` is that of a fit to nearly the same rows, which gave the start."""

    def narrowest_at(values: Floats) -> Table:
        return parts.fold(partial(Canonical.narrowest, values=values), lambda *both: stacked(both))

    summed = Summed(parts, start)
    exact = summed.maximum if information is None else summed.maximum_from_start
    maximum = summed.near_maximum(information, 60) if is_rough else exact(60)
    narrowest = narrowest_at(maximum.values)
    if not (maximum.converged or narrowest.frequencies.min() < _LOST):
        maximum = maximise(summed.expand, maximum.values, 240)
        narrowest = narrowest_at(maximum.values)
    unbounded = narrowest.frequencies.min() < (_COLLAPSED**2 if maximum.converged else _COLLAPSED)
    null, rows, separated = summed.separation(maximum)

    def counts(part: Canonical) -> Floats:
        cells = part.cells(maximum.values)
        if separated is not None:
            suspects = np.flatnonzero(part.suspect(cells, vanishing(maximum)))
            cells.frequencies[suspects[separated]] = 0
        return cells.frequencies

    estimate = Estimate.of(maximum.values, maximum.at.information, null, rows)
    loglik = np.inf if unbounded else maximum.at.loglik
    solution = Solution(estimate, loglik, maximum.converged and not unbounded)
    return Solved(solution, maximum.at.information, narrowest, counts)


def integrate(
    values: Floats, model_matrix: Floats, pairs: Ints, which: Ints
) -> tuple[Floats, Floats, Floats]:
    """Each row's log mass and means, and each class's covariance, from canonical parameters.

    Mass and means are NaN where the precision is not positive definite.
    """
    (a, b), size = pairs, pairs.max() + 1
    flat = np.flatnonzero(a == 0)
    slopes = np.zeros((size, len(values)))
    slopes[b[flat], flat] = values[flat]
    linear = (slopes @ model_matrix.T).T
    example = examples(which, which.max() + 1)
    half = np.zeros((len(example), size, size))
    np.add.at(half, (np.arange(len(example))[:, None], a, b), model_matrix[example] * values)
    roots, vectors = np.linalg.eigh(-(half + half.transpose(0, 2, 1))[:, 1:, 1:])
    proper = roots[:, 0] > 0
    roots[~proper] = 1
    covariances = (vectors / roots[:, None, :]) @ vectors.transpose(0, 2, 1)
    means = np.where(proper[which, None], by_class(covariances, which, linear[:, 1:]), np.nan)
    volume = np.log(2 * np.pi / roots).sum(axis=1)[which]
    return linear[:, 0] + ((means * linear[:, 1:]).sum(axis=1) + volume) / 2, means, covariances
