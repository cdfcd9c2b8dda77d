"""What both ways of estimating an underlying normal model start from, and what they give."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, ModelError, PerfectFitError, listing
from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.basis import Basis
from chaingraph.numerics.solvers.cumulative import LINKS, Ordinal
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.linear import least_squares
from chaingraph.numerics.solvers.summed import Solution
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.expressions import Expression
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.regression import Regression

MOST_JOINT = 5  # discrete variables in a full likelihood


@dataclass(frozen=True)
class Parameters:
    """The parameters, ordered as `Setting.names`, in working coordinates, latent variances 1.

    A variable's `means` are its coefficients; a discrete one has thresholds for an intercept.
    """

    correlation: Floats
    thresholds: list[Floats]
    means: Floats
    spreads: Floats

    @property
    def blocks(self) -> list[Floats]:
        """The correlations, and then each variable's thresholds and slopes, or means and spread."""
        cuts, means = self.thresholds, self.means.T
        discrete = [np.append(cuts[i], means[i, 1:]) for i in range(len(cuts))]
        numeric = [np.append(means[i], self.spreads[i]) for i in range(len(cuts), len(means))]
        return [self.correlation[np.triu_indices(len(means), 1)], *discrete, *numeric]

    @property
    def vector(self) -> Floats:
        return np.concatenate(self.blocks)


@dataclass(frozen=True)
class LatentEstimate:
    parameters: Parameters
    covariance: Floats | None  # of `parameters.vector`
    loglik: float | None
    converged: bool
    separated: dict[str, Estimate]  # the probits that predict some people perfectly
    singular: bool = False  # the likelihood rises all the way to a singular matrix
    scores: Callable[[Table], Floats] | None = None  # by row; a loaded fit has no use for them


@dataclass(frozen=True)
class Setting:
    """The rows, with the model matrix of the given variables in working coordinates."""

    names: list[str]  # the discrete responses, then the continuous
    discrete: int
    model_matrix: ModelMatrix
    basis: Basis
    rows: Table
    working: Floats
    sizes: Mapping[str, int]

    @classmethod
    def of(cls, model: LatentNormal, data: Data) -> "Setting":
        for name in model.names:
            _check_ordered(name, data)
        names = sorted(model.names, key=lambda name: name not in data.sizes)
        model_matrix = covariate_matrix(model, data)
        few = prod(data.sizes.get(name, len(data.table)) for name in model.variables) < 10**9
        rows = data.table.margin(model.variables) if few else data.table.select(model.variables)
        matrix = model_matrix.matrix(rows)
        basis = Basis.of(matrix, rows.frequencies)
        if basis.dependencies:
            columns = basis.dependencies[0]
            raise DataError(
                f"{listing(model_matrix.names[column] for column in columns)} are linearly "
                "dependent. Leave one of them out."
            )
        return cls(
            names,
            len(model.responses & data.sizes.keys()),
            model_matrix,
            basis,
            rows,
            basis.working(matrix),
            data.sizes,
        )

    def on(self, rows: Table) -> "Setting":
        """Return the same coordinates for other rows."""
        return replace(self, rows=rows, working=self.basis.working(self.model_matrix.matrix(rows)))

    @cached_property
    def regressions(self) -> tuple[Floats, Floats]:
        """The coefficients and residuals of the continuous responses."""
        values = self.rows.matrix(self.names[self.discrete :])
        coefficients, residuals = least_squares(self.working, values, self.rows.frequencies)
        floor = np.maximum(1e-13 * np.abs(values).max(axis=0), 1e-9 * values.std(axis=0))
        if exact := np.flatnonzero(np.abs(residuals).max(axis=0) <= floor).tolist():
            raise PerfectFitError(
                f"{self.names[self.discrete + exact[0]]} is constant, or an exact function of the "
                "given variables.",
                "Leave it out.",
            )
        return coefficients, residuals

    def check_not_determined(self) -> None:
        """Raise if the covariates predict a variable for everyone, which leaves no residual."""
        for name, probit in zip(self.names, self.probits(self.working[:, :0]), strict=False):
            if probit.alone.solve().loglik > -1e-6:
                raise DataError(
                    f"The given variables predict {name} perfectly, so its correlations have no "
                    "estimate. Leave it out."
                )

    def probits(self, extra: Floats) -> list[Ordinal]:
        model_matrix, rows = np.hstack([self.working[:, 1:], extra]), self.rows
        return [
            Ordinal(
                model_matrix, rows.columns[n], rows.frequencies, LINKS["probit"], self.sizes[n] - 1
            )
            for n in self.names[: self.discrete]
        ]


def covariate_matrix(model: LatentNormal, data: Data) -> ModelMatrix:
    covariates = [(Expression.of(name),) for name in data.variables if name in model.given]
    regression = Regression.from_terms(Expression.of(model.names[0]), [(), *covariates])
    return ModelMatrix.of(regression, data.variables)


def separated_probits(setting: Setting, alone: Sequence[Solution]) -> dict[str, Estimate]:
    estimates = zip(setting.names, (solution.estimate for solution in alone), strict=False)
    return {name: estimate for name, estimate in estimates if len(estimate.cone)}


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
