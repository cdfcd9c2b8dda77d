"""A solved regression as a function of its predictors, and as a factor of a distribution."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.families.regression.responses.base import Response
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.basis import Basis
from chaingraph.numerics.distributions.factors import Curves
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Table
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
        return self.response.predict(*self._arguments(rows))

    def indices(self, rows: Table) -> Floats:
        return self.response.indices(*self._arguments(rows))

    def _arguments(self, rows: Table) -> tuple[Estimate, Floats, Floats]:
        return self.estimate, self.working(rows), self.model_matrix.offsets(rows)

    def probabilities(self, rows: Table) -> Floats:
        """Predict as `predict` does, with NaN where a linear predictor is not a probability."""
        values = self.predict(rows)
        return np.where((values < 0).any(axis=1, keepdims=True), np.nan, values)

    def factor(self, model: Regression, continuous: frozenset[str]) -> AnyFactor:
        """Return the distribution of the response."""
        curves = _curves(model, continuous)
        return self.response.factor(model.predictors, curves, self, model.response)


def _curves(model: Regression, continuous: frozenset[str]) -> Curves:
    """Return each continuous predictor that enters by a curve, and each pair in a product."""
    curves = set[frozenset[str]]()
    for term in model.terms:
        numeric = [factor for factor in term if factor.variables & continuous]
        curves.update(frozenset([n]) for f in numeric if not f.is_affine for n in f.variables)
        for first, second in combinations(numeric, 2):
            curves.update(map(frozenset, product(first.variables, second.variables)))
    return tuple(sorted(curves, key=sorted))
