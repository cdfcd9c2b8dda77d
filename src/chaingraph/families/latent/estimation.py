"""Estimating an underlying normal model, by full likelihood or pair by pair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from math import prod

import numpy as np
from scipy.special import ndtri

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, ModelError, PerfectFitError, listing
from chaingraph.families.design import Design
from chaingraph.numerics import pairwise
from chaingraph.numerics.arrays import MOST_ENTRIES, Floats, check_size, gram
from chaingraph.numerics.association import pair_products
from chaingraph.numerics.basis import Basis, triangular
from chaingraph.numerics.cumulative import LINKS, Ordinal, check_cuts
from chaingraph.numerics.limits import Estimate
from chaingraph.numerics.linear import least_squares, with_covariance
from chaingraph.numerics.newton import maximise
from chaingraph.numerics.polychoric import polychorics
from chaingraph.numerics.probits import JointProbits, correlation_matrix
from chaingraph.numerics.rectangles import density, interval
from chaingraph.numerics.summed import Solution
from chaingraph.numerics.table import Table, sums
from chaingraph.structure.expressions import Expression
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.regression import Regression

MOST_JOINT = 5  # discrete variables in a full likelihood
_ROWS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Parameters:
    """In the order of `Setting.names`, in working coordinates, and with latent variances 1.

    A variable's `means` are its coefficients; a discrete one has thresholds for an intercept.
    """

    correlation: Floats
    thresholds: list[Floats]
    means: Floats
    spreads: Floats


@dataclass(frozen=True)
class LatentEstimate:
    parameters: Parameters
    covariance: Floats | None  # of the correlations above the diagonal
    margin_covariances: list[Floats] | None  # of each variable's thresholds and coefficients
    loglik: float | None
    converged: bool
    separated: dict[str, Estimate]  # the probits that predict some people perfectly
    singular: bool = False  # the likelihood rises all the way to a singular matrix


@dataclass(frozen=True)
class Setting:
    """The rows, with the design of the given variables in working coordinates."""

    names: list[str]  # the discrete responses, then the continuous
    discrete: int
    design: Design
    basis: Basis
    rows: Table
    working: Floats

    @classmethod
    def of(cls, model: LatentNormal, data: Data) -> "Setting":
        for name in model.names:
            _check_ordered(name, data)
        names = sorted(model.names, key=lambda name: name not in data.sizes)
        covariates = [(Expression.of(name),) for name in data.variables if name in model.given]
        design = Design.of(
            Regression.from_terms(Expression.of(names[0]), [(), *covariates]), data.variables
        )
        few = prod(data.sizes.get(name, len(data.table)) for name in model.variables) < 10**9
        rows = data.table.margin(model.variables) if few else data.table.select(model.variables)
        matrix = design.matrix(rows)
        basis = Basis.of(matrix, rows.weights)
        for columns in basis.dependencies:
            raise DataError(
                f"{listing(design.names[column] for column in columns)} are linearly dependent. "
                "Leave one of them out."
            )
        return cls(
            names,
            len(model.responses & data.sizes.keys()),
            design,
            basis,
            rows,
            basis.working(matrix),
        )

    @cached_property
    def regressions(self) -> tuple[Floats, Floats]:
        """The coefficients and residuals of the continuous responses."""
        values = self.rows.matrix(self.names[self.discrete :])
        coefficients, residuals = least_squares(self.working, values, self.rows.weights)
        floor = np.maximum(1e-13 * np.abs(values).max(axis=0), 1e-9 * values.std(axis=0))
        for column in np.flatnonzero(np.abs(residuals).max(axis=0) <= floor):
            raise PerfectFitError(
                f"{self.names[self.discrete + column]} is constant, or an exact function of the "
                "given variables. Leave it out."
            )
        return coefficients, residuals

    def check_not_determined(self) -> None:
        """A variable that the covariates predict for everyone has no residual to correlate."""
        for name, probit in zip(self.names, self.probits(self.working[:, :0]), strict=False):
            if probit.alone.solve().loglik > -1e-6:
                raise DataError(
                    f"The given variables predict {name} perfectly, so its correlations have no "
                    "estimate. Leave it out."
                )

    def probits(self, extra: Floats) -> list[Ordinal]:
        design, rows = np.hstack([self.working[:, 1:], extra]), self.rows
        return [
            Ordinal(
                design, rows.columns[n], rows.weights, LINKS["probit"], int(rows.columns[n].max())
            )
            for n in self.names[: self.discrete]
        ]


def full_likelihood(setting: Setting, se: bool) -> LatentEstimate:
    """The continuous responses by least squares, and the discrete ones by probits given them."""
    from scipy.linalg import block_diag

    k, n, width = setting.discrete, setting.rows.total, setting.working.shape[1]
    if k > MOST_JOINT:
        raise ModelError(
            f"The full likelihood takes at most {MOST_JOINT} discrete variables, not {k}. Use "
            "method='pairwise'."
        )
    coefficients, residuals = setting.regressions
    q = residuals.shape[1]
    root = _residual_root(setting, residuals)
    margins = setting.probits(np.asarray(np.linalg.solve(root.T, residuals.T).T, np.float64))
    alone = [margin.alone.solve() for margin in margins]
    values = np.concatenate([*(s.estimate.values for s in alone), np.zeros(k * (k - 1) // 2)])
    loglik = -n * float(np.log(np.sqrt(2 * np.pi * np.e) * np.abs(root.diagonal())).sum())
    joint, information, converged = JointProbits(margins), np.empty((0, 0)), True
    if k:
        maximum = maximise(joint.expand, values, most_steps=100)
        values, information, converged = maximum.values, maximum.at.information, maximum.converged
        loglik += maximum.at.loglik
    upper = np.triu_indices(q)

    def parameters(point: Floats) -> Parameters:
        """`point` ends with the coefficients and covariance of the whitened residuals."""
        *own, entries, shifts, scatter = np.split(
            point, [*joint.starts[1:], len(values), len(values) + width * q]
        )
        shifts, inner = shifts.reshape(width, q), np.zeros((q, q))
        inner[upper] = inner.T[upper] = scatter
        loadings = np.vstack([*(v[len(v) - q :] for v in own), root.T]).reshape(k + q, q)
        covariance = loadings @ inner @ loadings.T
        covariance[:k, :k] += correlation_matrix(entries, k)
        spreads = np.sqrt(covariance.diagonal())
        means, cuts = shifts @ loadings.T, []
        means[:, k:] += coefficients
        for index, v in enumerate(own):
            cut, slopes = np.split(v[: len(v) - q], [len(v) - q - width + 1])
            cuts.append((cut - means[0, index]) / spreads[index])
            means[:, index] = np.append(0, means[1:, index] + slopes) / spreads[index]
        scales = np.append(np.ones(k), spreads[k:])
        return Parameters(covariance / np.outer(spreads, spreads), cuts, means, scales)

    point = np.concatenate([values, np.zeros(width * q), np.eye(q)[upper]])
    separated = _separated(setting, alone)
    roots, vectors = np.linalg.eigh(information)
    inverse = (vectors / np.maximum(roots, 1e-12)) @ vectors.T
    entries = slice(joint.starts[-1], None)
    # On the way to a boundary the likelihood goes flat, or the matrix goes singular first.
    least = np.linalg.eigvalsh(correlation_matrix(values[entries], k)).min(initial=1)
    singular = bool(least < 1e-4 or (inverse.diagonal()[entries] > 25).any())
    result = LatentEstimate(parameters(point), None, None, loglik, converged, separated, singular)
    if not se or singular:
        return result
    variances = np.concatenate([np.ones(width * q), 1 + np.eye(q)[upper]]) / n
    check_size(
        len(point) ** 2, "The covariance of the estimates", "Pass se=False.", MOST_ENTRIES // 8
    )
    slopes = _jacobian(lambda at: np.concatenate(_blocks(parameters(at))), point)
    covariance = slopes @ block_diag(inverse, np.diag(variances)) @ slopes.T
    ends = np.cumsum([len(block) for block in _blocks(result.parameters)])
    first, *rest = (covariance[a:b, a:b] for a, b in zip([0, *ends], ends, strict=False))
    return LatentEstimate(result.parameters, first, rest, loglik, converged, separated)


def pair_by_pair(setting: Setting, se: bool) -> LatentEstimate:
    """Each margin alone, and then each correlation, with sandwich errors for both stages."""
    k, counts, size = setting.discrete, setting.rows.weights, len(setting.names)
    coefficients, residuals = setting.regressions
    spreads = np.sqrt(np.average(residuals**2, axis=0, weights=counts))
    probits = setting.probits(residuals[:, :0])
    plain = setting.working.shape[1] == 1
    alone = [_thresholds(probit) if plain else probit.alone.solve() for probit in probits]

    @cache
    def margin(index: int) -> pairwise.Margin:
        if index >= k:
            return _normal_margin(residuals[:, index - k] / spreads[index - k], setting)
        return _probit_margin(probits[index], alone[index].estimate)

    places = list(combinations(range(size), 2))
    if se:
        remedy = "Pass se=False."
        check_size(
            len(places) * max(len(places), len(counts)),
            "The sandwich covariance",
            remedy,
            MOST_ENTRIES,
        )
    quick = np.full((size, size), np.nan)
    if plain and k > 1:
        quick[:k, :k] = _polychorics(setting)
    entries = quick[np.triu_indices(size, 1)]
    influence = np.zeros((len(counts), len(places) * se), order="F")
    for index, (i, j) in enumerate(places):
        if i >= k:
            x, y = margin(i).low, margin(j).low
            entries[index] = rho = np.clip(np.average(x * y, weights=counts), -1, 1)
            if se:
                influence[:, index] = (x * y - rho * (x**2 + y**2) / 2) / counts.sum()
    for serial in (False, True):
        wanted = np.flatnonzero(np.isnan(entries) | se).tolist()
        own = [at for at in wanted if places[at][0] < k and (places[at][1] >= k) == serial]
        step = max(1, _ROWS_AT_ONCE // len(counts))
        for batch in (own[start : start + step] for start in range(0, len(own), step)):
            pairs = [
                pairwise.Pair.of(margin(places[b][0]), margin(places[b][1]), counts) for b in batch
            ]
            if left := {
                b: pair for b, pair in zip(batch, pairs, strict=True) if np.isnan(entries[b])
            }:
                entries[list(left)] = pairwise.correlations(list(left.values()))
            for index, pair in zip(batch, pairs, strict=True) if se else ():
                inside = abs(entries[index]) < 1 - 1e-5
                influence[:, index] = pair.influence(entries[index], counts) if inside else np.nan

    slopes = setting.working.shape[1] - 1
    split = [np.split(s.estimate.values, [len(s.estimate.values) - slopes]) for s in alone]
    means = np.column_stack([*(np.append(0, own) for _, own in split), coefficients])
    found = Parameters(
        correlation_matrix(entries, size),
        [cuts for cuts, _ in split],
        means,
        np.append(np.ones(k), spreads),
    )
    separated = _separated(setting, alone)
    converged = all(solution.converged for solution in alone)
    if not se:
        return LatentEstimate(found, None, None, None, converged, separated)
    by_margin = [
        m.influence[:, :-1] * s if m.continuous else m.influence
        for m, s in zip(map(margin, range(size)), found.spreads, strict=True)
    ]
    return LatentEstimate(
        found,
        gram(influence, counts),
        [gram(part, counts) for part in by_margin],
        None,
        converged,
        separated,
    )


def _separated(setting: Setting, alone: Sequence[Solution]) -> dict[str, Estimate]:
    estimates = zip(setting.names, (solution.estimate for solution in alone), strict=False)
    return {name: estimate for name, estimate in estimates if len(estimate.cone)}


def _thresholds(probit: Ordinal) -> Solution:
    """Without covariates the thresholds are quantiles, and their covariance is that of shares."""
    check_cuts(probit.cuts, len(probit.codes))
    people = sums(probit.codes, probit.counts, 0)
    n, below = people.sum(), people.cumsum()[:-1] / people.sum()
    values = ndtri(below)
    covariance = np.minimum.outer(below, below) * (1 - np.maximum.outer(below, below))
    covariance /= n * np.outer(density(values), density(values))
    estimate = with_covariance(values, covariance, len(values))
    return Solution(estimate, float(people @ np.log(people / n)), True)


def _polychorics(setting: Setting) -> Floats:
    """Those of the discrete responses that `polychorics` finds, above the diagonal."""
    names = setting.names[: setting.discrete]
    sizes = np.array([len(setting.rows.profile(name).counts) for name in names])
    products = pair_products(setting.rows, names, dict(zip(names, sizes.tolist(), strict=True)))
    starts, found = np.cumsum(sizes) - sizes, np.full((len(names), len(names)), np.nan)
    first, second = np.triu_indices(len(names), 1)
    for rows, columns in set(zip(sizes[first].tolist(), sizes[second].tolist(), strict=True)):
        alike = (sizes[first] == rows) & (sizes[second] == columns)
        i, j = first[alike], second[alike]
        across, down = starts[j, None] + np.arange(columns), starts[i, None] + np.arange(rows)
        found[i, j] = polychorics(products[down[:, :, None], across[:, None]])
    return found


def _probit_margin(probit: Ordinal, estimate: Estimate) -> pairwise.Margin:
    (low, high), (upper, lower) = probit.bounds(estimate.values), probit.rows
    scores = (upper * density(high)[:, None] - lower * density(low)[:, None]) / interval(low, high)[
        :, None
    ]
    codes = None if probit.design.shape[1] else probit.codes
    return pairwise.Margin(low, high, lower, upper, scores @ estimate.covariance, codes, False)


def _normal_margin(z: Floats, setting: Setting) -> pairwise.Margin:
    """The parameters are the standardised coefficients and the log of the spread."""
    gradient = -np.column_stack([setting.working, z])
    influence = np.column_stack([setting.working * z[:, None], (z**2 - 1) / 2]) / setting.rows.total
    return pairwise.Margin(z, z, gradient, gradient, influence, None, True)


def _blocks(parameters: Parameters) -> list[Floats]:
    """The correlations, and then each variable's thresholds and coefficients."""
    cuts, means = parameters.thresholds, parameters.means.T
    own = [
        np.append(cuts[i], means[i, 1:]) if i < len(cuts) else means[i] for i in range(len(means))
    ]
    return [parameters.correlation[np.triu_indices(len(means), 1)], *own]


def _jacobian(function: Callable[[Floats], Floats], point: Floats) -> Floats:
    shifts = (1e-6 * (np.arange(len(point)) == index) for index in range(len(point)))
    return np.column_stack([(function(point + s) - function(point - s)) / 2e-6 for s in shifts])


def _residual_root(setting: Setting, residuals: Floats) -> Floats:
    counts, names = setting.rows.weights, setting.names[setting.discrete :]
    for columns in Basis.of(residuals, counts).dependencies:
        raise PerfectFitError(
            f"{listing(names[column] for column in columns)} are exact functions of one another, "
            "or too many for so few people. Leave one of them out."
        )
    return triangular(residuals, counts / counts.sum())


def _check_ordered(name: str, data: Data) -> None:
    variable = data.variables[name]
    labels: Sequence[object] = variable.labels
    if len(labels) == 1:
        raise DataError(
            f"{name} is {labels[0]} in every row used, so it has no correlations. Leave it out."
        )
    if not variable.is_ordered:
        raise ModelError(
            f"{name} has the levels {listing(labels, 6)}, in no known order. Give their order in "
            f"`ordinal` (--ordinal {name}=...), or condition on it."
        )
    if any(name in scope for scope in data.zeros.scopes):
        raise ModelError(
            f"A latent normal model cannot obey the structural zeros of {name}. Use an interaction "
            "model."
        )
