"""A response's mean as a function of its predictors, which is all that averaging needs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chaingraph.data.variable import Variable
from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.families.parts import EstimandKey, Estimands
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.limits import have_null_part
from chaingraph.numerics.solvers.links import InverseLink
from chaingraph.structure.names import Variables

_OPEN = 1e-6  # the share of a gradient, along what the data do not fix, that is more than rounding
_FAR_OUT = 30.0  # stands in for an infinite coefficient


@dataclass(frozen=True)
class MeanModel:
    """The mean of one response, through one or more linear predictors.

    Attributes:
        label: The response as its model transforms it.
        coefficients: Those of each column, for one linear predictor after another.
        on_boundary: Whether a bound on the probabilities holds the estimate in place.
    """

    variable: Variable
    label: str
    model_matrix: ModelMatrix
    coefficients: Estimands
    inverse_link: InverseLink
    on_boundary: bool = False

    @cached_property
    def matrix(self) -> Floats:
        """The coefficients, with a column for each linear predictor."""
        values = np.nan_to_num(self.coefficients.values, posinf=_FAR_OUT, neginf=-_FAR_OUT)
        return values.reshape(-1, len(self.model_matrix.columns)).T

    @property
    def predictors(self) -> Variables:
        offset = self.model_matrix.offset
        return self.model_matrix.variables | (offset.variables if offset else frozenset())

    def estimands(self, key: EstimandKey, values: Floats, jacobian: Floats) -> Estimands:
        """Return functions of the coefficients, which are NaN where the data leave them open."""
        estimands = self.coefficients.mapped(key, values, jacobian)
        infinite = np.eye(jacobian.shape[1])[:, ~np.isfinite(self.coefficients.values)]
        is_open = have_null_part(jacobian, infinite, _OPEN)
        for gradient in estimands.gradients:
            is_open |= have_null_part(gradient.dense, gradient.part.estimate.null, _OPEN)
        return replace(estimands, values=np.where(is_open, np.nan, values))
