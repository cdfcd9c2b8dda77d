"""Normal responses at the maximum of their joint likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, pairwise, starmap

import numpy as np
from scipy.linalg import block_diag

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError, listing
from chaingraph.families.dashed.copula import normal_factors
from chaingraph.families.goodness import FitTest
from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.families.parts import EstimandKey, Estimands, Gradient, Part, Regressors
from chaingraph.families.protocol import Fitted
from chaingraph.families.regression import FittedRegression, RegressionPart
from chaingraph.families.workspace import Workspace
from chaingraph.numerics.arrays import MOST_ENTRIES, Floats, check_size, gram
from chaingraph.numerics.basis import Basis, triangular, triangular_of_both
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.solvers.covariance_graph import SINGULAR, Entries, Unrelated
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.ratios import Cumulants, Regressions
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.dashed import CovarianceGraph
from chaingraph.structure.names import Variables


@dataclass(frozen=True, eq=False)
class NormalPart(Part):
    """The coefficients of each regression in turn, and then the free entries of the covariance."""

    model: CovarianceGraph
    regressions: Mapping[str, RegressionPart]  # with their shares of the joint estimate
    joint: Estimate
    # The inverse of the observed information, which a sandwich needs if a zero is wrong.
    observed: Floats | None = None

    @property
    def estimate(self) -> Estimate:
        return self.joint

    @cached_property
    def entries(self) -> Entries:
        return entries_of(self.model)

    @cached_property
    def places(self) -> dict[str, slice]:
        return _places(self.regressions)

    @cached_property
    def covariance(self) -> Floats:
        return self.entries.matrix(self.joint.values[-len(self.entries.first) :])

    def scores(self, rows: Table) -> Floats:
        parts, entries = self.regressions.values(), self.entries
        columns = [_working(part, rows) for part in parts]
        precision = np.linalg.inv(self.covariance)
        weighted = _residuals(list(parts), columns, rows) @ precision
        i, j = entries.first, entries.second
        slopes = (x * residual[:, None] for x, residual in zip(columns, weighted.T, strict=True))
        return np.hstack(
            [*slopes, entries.halves * (weighted[:, i] * weighted[:, j] - precision[i, j])]
        )

    def bread(self, gradients: Floats) -> Floats:
        return super().bread(gradients) if self.observed is None else self.observed @ gradients.T

    def loadings(self, response: str) -> Floats:
        """Return those of the response's own regression, whose leverages correct the sandwich."""
        part, own = self.regressions[response], self.places[response]
        loadings = np.zeros((len(self.joint.values), width := own.stop - own.start))
        loadings[own] = np.eye(width) * (part.equation.response.dispersion or 0.0) / part.n
        return loadings

    def regressors(self, rows: Table, response: str) -> Regressors:
        return self.regressions[response].regressors(rows, response)

    def correlation(self, first: str, second: str) -> tuple[float, Gradient]:
        i, j = map(self.model.names.index, (first, second))
        variances = self.covariance.diagonal()[[i, j]]
        rho, slopes = (
            self.covariance[i, j] / np.sqrt(variances.prod()),
            np.zeros(len(self.joint.values)),
        )
        own = slopes[-len(self.entries.first) :]
        own[[i, j]] = -rho / 2 / variances
        own[len(self.covariance) + self.model.pairs.index((first, second))] = (
            variances.prod() ** -0.5
        )
        return float(rho), Gradient.of(self, slopes[None])

    def member(self, name: str) -> "Member":
        own = self.regressions[name]
        return Member(own.equation, own.response, own.n, whole=self)


@dataclass(frozen=True, eq=False)
class Member(RegressionPart):
    """One of the regressions, whose estimands are functions of the joint estimate."""

    whole: NormalPart = field(kw_only=True)

    def estimands(self, key: EstimandKey, contrasts: Floats) -> Estimands:
        matrix = np.zeros((len(contrasts), len(self.whole.joint.values)))
        matrix[:, self.whole.places[min(self.response.variables)]] = contrasts
        gradients = [Gradient.of(self.whole, matrix)]
        return replace(super().estimands(key, contrasts), gradients=gradients)


@dataclass(frozen=True, eq=False)
class FittedNormals(Fitted):
    """A block of normal responses at the highest maximum that was found."""

    part: NormalPart
    continuous: Variables
    loglik: float
    converged: bool
    kernel: float  # the log likelihood without its constants
    lower_maxima: Sequence[float]  # by how far their log likelihoods fall short

    @classmethod
    def of(cls, model: CovarianceGraph, workspace: Workspace) -> "FittedNormals":
        key = "covariance graph", model.regressions, model.lines
        return workspace.once(key, lambda: _maximised(model, workspace))

    @cached_property
    def factors(self) -> Sequence[AnyFactor]:
        model, parts = self.part.model, self.part.regressions
        own = {
            n: p.equation.factor(model.regression_of(n), self.continuous) for n, p in parts.items()
        }
        return normal_factors(model, own, self.part.covariance)

    @property
    def rank(self) -> int:
        return self.part.joint.rank

    def normal_regressions(self) -> Regressions:
        """Count each line as a coefficient of its later response, as is exact with every line."""
        later = [second for _, second in self.part.model.pairs]
        parts = self.part.regressions.items()
        return [(part.n, part.equation.basis.rank + later.count(name)) for name, part in parts]


def entries_of(model: CovarianceGraph) -> Entries:
    place = {name: index for index, name in enumerate(model.names)}
    return Entries.of(len(place), [(place[u], place[v]) for u, v in model.pairs])


def _places(parts: Mapping[str, RegressionPart]) -> dict[str, slice]:
    ends = np.cumsum([0, *(len(part.equation.estimate.values) for part in parts.values())])
    return dict(zip(parts, starmap(slice, pairwise(ends.tolist())), strict=True))


def _working(part: RegressionPart, rows: Table) -> Floats:
    return part.equation.basis.working(part.equation.model_matrix.matrix(rows))


def _residuals(parts: Sequence[RegressionPart], columns: Sequence[Floats], rows: Table) -> Floats:
    return np.column_stack(
        [
            part.observed(rows)
            - part.equation.model_matrix.offsets(rows)
            - own @ part.equation.estimate.values
            for part, own in zip(parts, columns, strict=True)
        ]
    )


def _maximised(model: CovarianceGraph, workspace: Workspace) -> FittedNormals:
    data, entries = workspace.data, entries_of(model)
    separate = [FittedRegression.of(r, workspace.on(r.variables)) for r in model.regressions]
    parts = [fit.part(fit.solution.estimate) for fit in separate]
    spreads, ranks = np.sqrt([fit.variance or 0.0 for fit in separate]), [f.rank for f in separate]
    count = sum(ranks) + len(entries.first)
    check_size(8 * count**2, "The information matrix", "Use fewer terms or lines.", MOST_ENTRIES)

    def products(rows: Table) -> Floats:
        columns = [_working(part, rows) for part in parts]
        used = (own[:, :rank] for own, rank in zip(columns, ranks, strict=True))
        return gram(
            np.hstack([*used, _residuals(parts, columns, rows) / spreads]), rows.frequencies
        )

    owner, n = np.repeat(np.arange(len(parts)), ranks), data.table.total
    problem = Unrelated(data.table.fold(products) / n, owner, entries, n)
    best, *others = problem.maxima()
    if tied := list(compress(model.names, problem.tied(best.values))):
        raise DataError(
            f"The residuals of {listing(tied)} determine one another, so the likelihood has no "
            "maximum.",
            "Leave one of them out, or use fewer terms and dashed lines.",
        )

    # Back to the units of the responses, with a place for each aliased column.
    old = [part.equation.estimate for part in parts]
    is_free = np.concatenate(
        [*(np.arange(len(e.values)) < e.rank for e in old), entries.first >= 0]
    )
    units = np.append(spreads[owner], spreads[entries.first] * spreads[entries.second])
    values = np.concatenate([*(estimate.values for estimate in old), np.zeros(len(entries.first))])
    values[is_free] += units * best.values
    covariance, observed = np.zeros((2, len(values), len(values)))
    covariance[np.ix_(is_free, is_free)] = problem.covariance(best.values) * np.outer(units, units)
    observed[np.ix_(is_free, is_free)] = np.linalg.inv(best.at.information) * np.outer(units, units)
    null = block_diag(*(estimate.null for estimate in old), np.zeros((len(entries.first), 0)))
    joint = Estimate(values, covariance, null, np.empty((0, null.shape[1])))

    named, shares = dict(zip(model.names, parts, strict=True)), {}
    variances = values[-len(entries.first) :]
    for (name, own), variance in zip(_places(named).items(), variances, strict=False):
        equation = named[name].equation
        unbiased = covariance[own, own] * n / (n - equation.basis.rank)
        equation = replace(
            equation,
            response=replace(equation.response, dispersion=float(variance)),
            estimate=replace(equation.estimate, values=values[own], covariance=unbiased),
        )
        shares[name] = replace(named[name], equation=equation)
    return FittedNormals(
        NormalPart(model, shares, joint, observed),
        frozenset(data.continuous),
        sum(fit.loglik for fit in separate) + best.at.loglik,
        best.converged,
        best.at.loglik - n * float(np.log(spreads).sum()),
        [best.at.loglik - other.at.loglik for other in others],
    )


def test_of_fit(model: CovarianceGraph, fitted: FittedNormals, data: Data) -> FitTest | None:
    """Test against the regression of all responses on all earlier variables, if that has a fit."""
    parts, n, size = list(fitted.part.regressions.values()), data.table.total, len(model.names)
    try:
        model_matrix = ModelMatrix.of(model.saturated().regressions[0], data.variables)
    except TooLargeError:
        return None

    def products(rows: Table) -> Floats:
        residuals = _residuals(parts, [_working(part, rows) for part in parts], rows)
        return triangular(np.hstack([model_matrix.matrix(rows), residuals]), rows.frequencies / n)

    triangle, width = data.table.fold(products, triangular_of_both), len(model_matrix.names)
    basis, spreads = Basis.of_triangle(triangle[:width, :width]), fitted.part.covariance.diagonal()
    columns, left = basis.working(triangle[:, :width]), triangle[:, width:] / np.sqrt(spreads)
    left = left - columns @ (columns.T @ left)
    variances = np.linalg.eigvalsh(left.T @ left)
    if variances[0] < SINGULAR or n <= basis.rank + size:
        return None
    largest = -n * float(np.log(variances).sum() + np.log(spreads).sum()) / 2
    entries = size * (size + 1) // 2
    df, nominal = size * basis.rank + entries - fitted.rank, size * width + entries
    sizes = [(n, basis.rank + earlier) for earlier in range(size)]
    bias = Cumulants.between(fitted.normal_regressions(), sizes).bias
    deviance = max(0.0, 2 * (largest - fitted.kernel)) if df else 0.0
    return FitTest(deviance, df, nominal - len(fitted.part.joint.values), None, 0.0, abs(bias))
