"""A fitted regression under the protocol of parts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chaingraph.families.model_matrix import evaluate, indicators
from chaingraph.families.parts import EstimandKey, Estimands, Gradient, Part, Regressors, Role
from chaingraph.families.regression.equation import Equation
from chaingraph.numerics.arrays import Column, Floats, ratio
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.expressions import Expression


@dataclass(frozen=True, eq=False)
class RegressionPart(Part):
    equation: Equation
    response: Expression
    n: float
    by_least_squares: bool = False  # a linear probability that no score equation gave

    @cached_property
    def estimate(self) -> Estimate:
        return self.equation.response.of_all_parameters(self.equation.estimate, self.n)

    def scores(self, rows: Table) -> Floats:
        working, values = self._working(rows), self.equation.estimate.values
        if self.by_least_squares:
            return np.asarray(working * (self.observed(rows) - working @ values)[:, None])
        offsets = self.equation.model_matrix.offsets(rows)
        return self.equation.response.scores(values, working, self.observed(rows), offsets)

    @property
    def is_steadied(self) -> bool:
        return self.equation.response.steadied

    def bread(self, gradients: Floats) -> Floats:
        return gradients.T / self.n if self.by_least_squares else super().bread(gradients)

    def loadings(self, response: str) -> Floats | None:
        values, width = self.equation.estimate.values, len(self.equation.model_matrix.columns)
        nobody = np.empty((0, width)), np.empty(0), np.empty(0)
        if self.equation.response.working_weights(values, *nobody) is None:
            return None
        return self.estimate.covariance[:, :width]

    def regressors(self, rows: Table, response: str) -> Regressors:
        model_matrix, kind = self.equation.model_matrix, self.equation.response
        columns, values = model_matrix.matrix(rows), self.equation.estimate.values
        working = self.equation.basis.working(columns)
        at = self.observed(rows), model_matrix.offsets(rows)
        working_weights = kind.working_weights(values, working, *at)
        assert working_weights is not None
        scales = np.sqrt(working_weights)
        if kind.variable.is_discrete:
            return Regressors(working * scales[:, None])
        residuals = ratio(kind.first_scores(values, working, *at), scales)
        groups = columns[:, indicators(model_matrix.columns)]
        return Regressors(working * scales[:, None], residuals, groups)

    def estimands(self, key: EstimandKey, contrasts: Floats) -> Estimands:
        """Return contrasts of the coefficients, in working coordinates."""
        estimate, [name] = self.equation.estimate, self.response.variables
        dispersion = len(self.estimate.values) - len(estimate.values)
        gradient = Gradient.of(self, np.pad(contrasts, ((0, 0), (0, dispersion))))
        plain = Estimands(key, estimate.at(contrasts), [gradient], response=name)
        if not (response := self.equation.response).variable.is_discrete:
            if response.dispersion is None:
                return replace(plain, role=Role.MEAN)
            df = max(self.n - self.equation.basis.rank, 1)
            inflation = self.n / max(self.n - estimate.rank, 1) if response.is_normal else 1.0
            return replace(plain, role=Role.MEAN, df=df, inflation=inflation)
        if self.equation.response.link != "identity":
            return plain
        # A contrast of probabilities that are all 0 or 1 has no Wald interval.
        least = 1e-14 * (contrasts**2).sum(axis=1) / self.n
        return replace(plain, undefined=plain.model_variances < least)

    def _working(self, rows: Table) -> Floats:
        return self.equation.basis.working(self.equation.model_matrix.matrix(rows))

    def observed(self, rows: Table) -> Column:
        """Return the response, on the scale on which it is modelled."""
        if self.response.variable:
            return rows.columns[self.response.variable]
        return evaluate(self.response, rows)
