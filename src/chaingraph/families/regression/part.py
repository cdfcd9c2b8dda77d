"""A fitted regression under the protocol of parts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chaingraph.families.model_matrix import evaluate, indicators
from chaingraph.families.parts import EstimandKey, Estimands, Gradient, Part, Regressors, Role
from chaingraph.families.regression.equation import Equation
from chaingraph.numerics.arrays import Column, Floats
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.expressions import Expression


@dataclass(frozen=True, eq=False)
class RegressionPart(Part):
    equation: Equation
    response: Expression
    variance: float | None  # of a continuous response about its mean, with divisor n
    n: float
    by_least_squares: bool = False  # a linear probability that no score equation gave

    @cached_property
    def estimate(self) -> Estimate:
        return self.equation.response.of_all_parameters(self.equation.estimate, self.n)

    def scores(self, rows: Table) -> Floats:
        working, values = self._working(rows), self.equation.estimate.values
        if self.by_least_squares:
            return np.asarray(working * (self._observed(rows) - working @ values)[:, None])
        return self.equation.response.scores(values, working, self._observed(rows), self.variance)

    def bread(self, gradients: Floats) -> Floats:
        return gradients.T / self.n if self.by_least_squares else super().bread(gradients)

    def loadings(self, response: str) -> Floats | None:
        estimate = self.equation.estimate
        width = len(self.equation.model_matrix.columns)
        if self.equation.response.working_weights(estimate, np.empty((0, width))) is None:
            return None
        return self.estimate.covariance[:, :width]

    def regressors(self, rows: Table, response: str) -> Regressors:
        columns, estimate = self.equation.model_matrix.matrix(rows), self.equation.estimate
        working = self.equation.basis.working(columns)
        working_weights = self.equation.response.working_weights(estimate, working)
        assert working_weights is not None
        if self.variance is None:
            return Regressors(working * np.sqrt(working_weights)[:, None])
        scales = np.sqrt(working_weights / self.variance)
        residuals = self._observed(rows) - working @ estimate.values
        groups = columns[:, indicators(self.equation.model_matrix.columns)]
        return Regressors(working * scales[:, None], residuals * scales, groups)

    def estimands(self, key: EstimandKey, contrasts: Floats) -> Estimands:
        """Return contrasts of the coefficients, in working coordinates."""
        estimate, [name] = self.equation.estimate, self.response.variables
        dispersion = len(self.estimate.values) - len(estimate.values)
        gradient = Gradient.of(self, np.pad(contrasts, ((0, 0), (0, dispersion))))
        plain = Estimands(key, estimate.at(contrasts), [gradient], response=name)
        if self.variance is not None:
            df = max(self.n - self.equation.basis.rank, 1)
            inflation = self.n / max(self.n - estimate.rank, 1)
            return replace(plain, role=Role.MEAN, df=df, inflation=inflation)
        if self.equation.response.link != "identity":
            return plain
        # A contrast of probabilities that are all 0 or 1 has no Wald interval.
        least = 1e-14 * (contrasts**2).sum(axis=1) / self.n
        return replace(plain, undefined=plain.model_variances < least)

    def _working(self, rows: Table) -> Floats:
        return self.equation.basis.working(self.equation.model_matrix.matrix(rows))

    def _observed(self, rows: Table) -> Column:
        if self.variance is None:
            return rows.columns[self.equation.response.variable.name]
        return evaluate(self.response, rows)
