"""A solved regression as a function of its predictors, and as a factor of a distribution."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from chaingraph.families.model_matrix import ModelMatrix, evaluate, invert
from chaingraph.families.regression.responses.base import Response
from chaingraph.numerics.arrays import Column, Floats
from chaingraph.numerics.basis import Basis
from chaingraph.numerics.distributions.factors import Curves, Modelled
from chaingraph.numerics.distributions.mixture import Law, Normal
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.expressions import Expression
from chaingraph.structure.regression import Regression


@dataclass(frozen=True)
class Equation:
    """All that is needed to evaluate a fitted regression anywhere."""

    response: Response
    model_matrix: ModelMatrix
    basis: Basis
    estimate: Estimate

    def working(self, rows: Table) -> Floats:
        return (self.basis.transform.T @ self.model_matrix.matrix(rows).T).T

    def predict(self, rows: Table) -> Floats:
        return self.response.predict(self.estimate, self.working(rows))

    def probabilities(self, rows: Table) -> Floats:
        """Predict as `predict` does, with NaN where a linear predictor is not a probability."""
        values = self.predict(rows)
        return np.where((values < 0).any(axis=1, keepdims=True), np.nan, values)

    def factor(
        self, model: Regression, continuous: frozenset[str], variance: float | None
    ) -> AnyFactor:
        """Return the distribution of the response, which has a `variance` if it is continuous."""
        variable = self.response.variable
        response = model.response
        curves = _curves(model, continuous)
        if variance is None:
            cells = Table.full([variable.name], {variable.name: len(variable.labels)})
            return Modelled(
                cells, model.predictors, self.probabilities, len(self.response.outcomes), curves
            )
        scale = None if response.variable else Scale(response)
        return Normal(model.predictors, (variable.name,), Line(self, variance), curves, scale)


@dataclass(frozen=True)
class Line:
    """The law of a continuous response."""

    equation: Equation
    variance: float

    def __call__(self, rows: Table) -> Law:
        classes = np.zeros(len(rows), dtype=np.intp)
        return self.equation.predict(rows), classes, np.full((1, 1, 1), self.variance)


@dataclass(frozen=True)
class Scale:
    """The transformation under which a response is normal."""

    response: Expression

    def forward(self, values: Column) -> Column:
        rows = Table(dict.fromkeys(self.response.variables, values[:, 0]), values[:, 0])
        return evaluate(self.response, rows)[:, None]

    def back(self, values: Floats) -> Floats:
        return invert(self.response, values)


def _curves(model: Regression, continuous: frozenset[str]) -> Curves:
    curves = set[frozenset[str]]()
    for term in model.terms:
        numeric = [factor for factor in term if factor.variables & continuous]
        curves.update(frozenset([n]) for f in numeric if not f.is_affine for n in f.variables)
        for first, second in combinations(numeric, 2):
            curves.update(map(frozenset, product(first.variables, second.variables)))
    return tuple(sorted(curves, key=sorted))
