"""Conditional Gaussian densities as an exponential family.

Parameter j multiplies design[row, j] · u_a · u_b, where a row is a stratum with a cell of the
discrete responses, (a, b) is the parameter's pair, and u is 1 followed by the continuous responses.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from chaingraph.numerics.arrays import Bools, Floats, Ints, gram
from chaingraph.numerics.basis import triangular
from chaingraph.numerics.limits import Estimate, null_space, separate, vanishing
from chaingraph.numerics.multinomial import Solution
from chaingraph.numerics.newton import Expansion, maximise
from chaingraph.numerics.table import Table, examples, group_means, members, stacked, sums

_SMALL = 1e-3  # variances are standardised
_COLLAPSED = 1e-6  # if still shrinking, this is on its way to 0
_LOST = 1e-8  # and below this, further steps only wander in rounding error
_MOST_ROOT_ENTRIES = 10_000_000


@dataclass(frozen=True)
class Cells:
    """The distribution in each row: its weight, its means, and its class of covariance."""

    design: Floats
    pairs: Ints
    stratum: Ints
    weights: Floats
    means: Floats
    which: Ints
    covariances: Floats

    @cached_property
    def statistics(self) -> Floats:
        """The expectation of each parameter's statistic in each row."""
        (a, b), (means, covariances) = self.pairs, self.padded
        return np.asarray(
            self.design * (means[:, a] * means[:, b] + covariances[:, a, b][self.which])
        )

    @cached_property
    def scores(self) -> Floats:
        """The gradient of the log probability of each row within its stratum."""
        return (
            self.statistics - group_means(self.statistics, self.stratum, self.weights)[self.stratum]
        )

    @cached_property
    def padded(self) -> tuple[Floats, Floats]:
        """The means and covariances of u."""
        covariances = np.zeros(np.add(self.covariances.shape, (0, 1, 1)))
        covariances[:, 1:, 1:] = self.covariances
        return np.hstack([np.ones((len(self.means), 1)), self.means]), covariances

    def information(self) -> Floats:
        """The covariance of the statistics, between cells and then within each (Isserlis 1918)."""
        total = gram(self.scores, self.weights)
        (a, b), (means, covariances) = self.pairs, self.padded
        for rows in filter(len, members(self.which)):
            design, weights, sigma = (
                self.design[rows],
                self.weights[rows],
                covariances[self.which[rows[0]]],
            )
            aa, ab, bb = sigma[a][:, a], sigma[a][:, b], sigma[b][:, b]
            left, right = design * means[rows][:, a], design * means[rows][:, b]
            cross = ((left.T * weights) @ right) * ab.T
            total += gram(design, weights) * (aa * bb + ab * ab.T)
            total += gram(left, weights) * bb + gram(right, weights) * aa + cross + cross.T
        return total

    def inverse_root(self) -> Floats | None:
        """A root of the inverse information, if some variance is so small that it is needed.

        The information has the fourth power of the spreads, and its root only the second.
        """
        (a, b), (means, _), size = self.pairs, self.padded, self.means.shape[1]
        if not size or self.design.size * size**2 > _MOST_ROOT_ENTRIES:
            return None
        values, vectors = np.linalg.eigh(self.covariances)
        if values.min() > _SMALL:
            return None
        roots = np.pad(vectors * np.sqrt(values.clip(0))[:, None], ((0, 0), (1, 0), (0, 0)))
        left, right = (roots[self.which][:, index].transpose(2, 0, 1) for index in (a, b))
        linear = left * means[:, b] + right * means[:, a]
        quadratic = (left[:, None] * right + right[:, None] * left) / np.sqrt(2)
        parts = np.concatenate([linear, quadratic.reshape(-1, *self.design.shape)]) * self.design
        rows = np.concatenate([self.scores[None], parts]).reshape(-1, len(a))
        _, lengths, directions = np.linalg.svd(
            triangular(rows, np.tile(self.weights, len(parts) + 1))
        )
        kept = lengths > 1e-14 * lengths[0]
        return np.asarray(directions[kept].T / lengths[kept])

    def unidentified(self, live: Bools) -> Floats:
        """The null space of the information on these rows, which no choice of moments affects."""
        plain = Cells(
            self.design[live],
            self.pairs,
            self.stratum[live],
            np.ones(live.sum()),
            np.zeros_like(self.means[live]),
            np.zeros(live.sum(), dtype=np.intp),
            np.eye(self.means.shape[1])[None],
        )
        return null_space(plain.information(), live.sum())

    def estimate(self, separated: Floats) -> Estimate:
        """The parameters of this distribution: its log density regressed on the statistics."""
        (a, b), (_, covariances) = self.pairs, self.padded
        entropy = np.linalg.slogdet(self.covariances).logabsdet[self.which] / 2
        between = (self.weights * (np.log(self.weights) - entropy)) @ self.scores
        within = self.weights @ (self.design * covariances[:, a, b][self.which])
        live = np.ones(len(self.weights), dtype=bool)
        estimate = Estimate.of(between, self.information(), self.unidentified(live), separated)
        if (root := self.inverse_root()) is None:
            return replace(estimate, values=estimate.covariance @ (between - within))
        return replace(estimate, values=root @ ((between - within) @ root), root=root)


@dataclass(frozen=True)
class Likelihood:
    """Rows in order of stratum, with their counts and the observed sums of the statistics."""

    design: Floats
    pairs: Ints
    stratum: Ints
    which: Ints
    counts: Floats
    observed: Floats

    def solve(self) -> tuple[Solution, Cells]:
        """The estimate and the fitted rows. The log likelihood is infinite without a maximum."""
        (a, b), constant = self.pairs, (self.design == 1).all(axis=0)
        start = np.zeros(len(a))
        squares = np.flatnonzero((a == b) & (a > 0) & constant)
        start[squares[np.unique(a[squares], return_index=True)[1]]] = -0.5
        for steps in (60, 240):
            maximum = maximise(self.expand, start, steps)
            fitted = self._fitted(start := maximum.values)
            assert fitted is not None
            cells = fitted[0]
            least = np.linalg.eigvalsh(cells.covariances).min()
            if maximum.converged or least < _LOST:
                break
        unbounded = least < (_COLLAPSED**2 if maximum.converged else _COLLAPSED)
        suspect = (self.counts == 0) & (cells.weights < vanishing(maximum))

        def odds_against_suspects() -> Floats:
            centres = group_means(cells.statistics, self.stratum, self.counts)
            return np.asarray(centres[self.stratum[suspect]] - cells.statistics[suspect])

        null, rows, separated = separate(
            maximum, cells.unidentified(~suspect), odds_against_suspects
        )
        weights = cells.weights.copy()
        if separated is not None:
            weights[np.flatnonzero(suspect)[separated]] = 0
        estimate = Estimate.of(maximum.values, maximum.at.information, null, rows)
        loglik = np.inf if unbounded else maximum.at.loglik
        return Solution(estimate, loglik, maximum.converged and not unbounded), replace(
            cells, weights=weights
        )

    def expand(self, values: Floats) -> Expansion | None:
        if (fitted := self._fitted(values)) is None:
            return None
        cells, normaliser = fitted
        score = self.observed - cells.weights @ cells.statistics
        root, noise = cells.inverse_root(), 1e-15 * float(np.abs(values) @ np.abs(self.observed))
        step = None if root is None else root @ (score @ root)
        return Expansion(
            float(values @ self.observed - normaliser), score, cells.information(), step, noise
        )

    def _fitted(self, values: Floats) -> tuple[Cells, float] | None:
        log_mass, means, covariances = integrate(values, self.design, self.pairs, self.which)
        if not np.isfinite(log_mass).all():
            return None
        first = np.searchsorted(self.stratum, np.arange(self.stratum[-1] + 1))
        log_total = np.logaddexp.reduceat(log_mass, first)
        totals = sums(self.stratum, self.counts, 0)
        weights = totals[self.stratum] * np.exp(log_mass - log_total[self.stratum])
        cells = Cells(
            self.design, self.pairs, self.stratum, weights, means, self.which, covariances
        )
        return cells, float(totals @ log_total)


def integrate(
    values: Floats, design: Floats, pairs: Ints, which: Ints
) -> tuple[Floats, Floats, Floats]:
    """Each row's log mass and means, and each class's covariance, from canonical parameters.

    Mass and means are NaN where the precision is not positive definite.
    """
    (a, b), size = pairs, pairs.max() + 1
    flat = np.flatnonzero(a == 0)
    linear = np.asarray(
        design @ sparse.csr_array((values[flat], (flat, b[flat])), (len(values), size))
    )
    example = examples(which, which.max() + 1)
    half = np.zeros((len(example), size, size))
    np.add.at(half, (np.arange(len(example))[:, None], a, b), design[example] * values)
    roots, vectors = np.linalg.eigh(-(half + half.transpose(0, 2, 1))[:, 1:, 1:])
    proper = roots[:, 0] > 0
    roots[~proper] = 1
    covariances = (vectors / roots[:, None, :]) @ vectors.transpose(0, 2, 1)
    means = np.where(proper[which, None], by_class(covariances, which, linear[:, 1:]), np.nan)
    volume = np.log(2 * np.pi / roots).sum(axis=1)[which]
    return linear[:, 0] + ((means * linear[:, 1:]).sum(axis=1) + volume) / 2, means, covariances


def by_class(matrices: Floats, which: Ints, vectors: Floats) -> Floats:
    """Each row of `vectors` times its class's matrix."""
    if matrices[0].size <= 16:
        return np.asarray(np.einsum("nij,nj->ni", matrices[which], vectors))
    result = np.empty((len(vectors), matrices.shape[1]))
    for matrix, rows in zip(matrices, members(which), strict=False):
        result[rows] = vectors[rows] @ matrix.T
    return result


def condensed(table: Table, continuous: frozenset[str]) -> Table:
    """Fewer rows with the same counts, means and covariances in each discrete cell."""
    names = sorted(continuous & table.columns.keys())
    if not names:
        return table.margin(table.columns)
    parts = []
    for rows in members(table.grouped(table.columns.keys() - continuous)[1]):
        part = table.take(rows)
        if len(rows) > 2 * len(names):
            values, shares = part.matrix(names), part.weights / part.total
            mean = shares @ values
            spokes = np.sqrt(len(names)) * triangular(values - mean, shares)
            points = dict(zip(names, (mean + np.vstack([spokes, -spokes])).T, strict=True))
            weights = np.full(2 * len(names), part.total / (2 * len(names)))
            part = part.take(np.arange(len(weights))).with_columns(points).weighted(weights)
        parts.append(part)
    return stacked(parts)
