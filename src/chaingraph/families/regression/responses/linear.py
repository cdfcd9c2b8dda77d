"""A continuous response with normal errors."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from chaingraph.errors import DataError, PerfectFitError, listing
from chaingraph.families.effects import EffectMeasure
from chaingraph.families.model_matrix import derivative, evaluate, invert
from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.responses.base import Predicting, Response
from chaingraph.numerics.arrays import Column, Floats
from chaingraph.numerics.distributions.factors import Curves
from chaingraph.numerics.distributions.mixture import Law, Normal
from chaingraph.numerics.solvers import linear
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.links import identity
from chaingraph.numerics.solvers.newton import Maximum
from chaingraph.numerics.solvers.summed import Solution
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.expressions import Expression
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression


class Linear(Response):
    is_normal = takes_offset = True

    @property
    def kind(self) -> str:
        return "linear regression"

    @property
    def outcomes(self) -> list[None]:
        return [None]

    def dimension(self, columns: int) -> int:
        return columns + 1

    def measure(self, per_unit: bool, outcome: int) -> EffectMeasure:
        return EffectMeasure.on_mean(per_unit)

    def fitted(self, problem: Problem, start: Floats | None = None) -> tuple[Self, None]:
        return replace(self, dispersion=self.moments(problem)[1]), None

    @property
    def variance(self) -> float:
        """The variance about the mean, with divisor n."""
        assert self.dispersion is not None
        return self.dispersion

    def r_squared(self, problem: Problem) -> float:
        mean, spread = response_location(problem)
        shift = 0 if problem.model_matrix.has_constant else mean
        return max(0.0, 1 - self.variance / (spread**2 + shift**2))

    def scores(self, values: Floats, working: Floats, observed: Column, offset: Floats) -> Floats:
        """Return each row's scores. The last column is by the logarithm of the variance."""
        gaps, variance = observed - offset - working @ values, self.variance
        return np.column_stack([working * (gaps / variance)[:, None], (gaps**2 / variance - 1) / 2])

    def of_all_parameters(self, estimate: Estimate, n: float) -> Estimate:
        unbiased = n / max(n - estimate.rank, 1)
        slopes = replace(estimate, covariance=estimate.covariance / unbiased, root=None)
        dispersion = linear.with_covariance(np.zeros(1), np.full((1, 1), 2 / n), 1)
        return replace(Estimate.joined([slopes, dispersion]), negligible=estimate.negligible)

    def working_weights(
        self, values: Floats, working: Floats, observed: Column, offset: Floats
    ) -> Floats:
        return np.full(len(working), 1 / self.variance)

    def first_scores(
        self, values: Floats, working: Floats, observed: Column, offset: Floats
    ) -> Floats:
        return np.asarray((observed - offset - working @ values) / self.variance)

    inverse_link = staticmethod(identity)

    def factor(
        self, predictors: Variables, curves: Curves, equation: Predicting, response: Expression
    ) -> Normal:
        scale = None if response.variable else Scale(response)
        return Normal(
            predictors, (self.variable.name,), Line(equation, self.variance), curves, scale
        )

    def solve(self, problem: Problem, maximum: Maximum | None = None) -> Solution:
        (values, variance), n, rank = self.moments(problem), problem.rows.total, problem.basis.rank
        covariance = np.diag(np.arange(len(values)) < rank) * variance / (n - rank)
        estimate = linear.with_covariance(values, covariance, rank)
        return Solution(estimate, _normal_loglik(problem, variance), True)

    def supremum(self, problem: Problem, start: Floats | None = None) -> float:
        return _normal_loglik(problem, self.moments(problem)[1])

    def moments(self, problem: Problem) -> tuple[Floats, float]:
        """Return the coefficients, and the residual variance with divisor n."""
        model, n = problem.model, problem.rows.total
        working, response = problem.basis.working(problem.triangle[:, :-1]), problem.triangle[:, -1]
        values, residuals = linear.least_squares(
            working * np.sqrt(len(response)), response, np.ones(len(response))
        )
        values *= np.sqrt(len(response))
        variance, size = float(residuals @ residuals), float(np.linalg.norm(response))
        if round(n) <= problem.basis.rank:
            raise DataError(
                f"{model} has a coefficient for each person, which leaves nothing to estimate the "
                "variance from. Use fewer terms."
            )
        if np.sqrt(variance) > 1e-4 * size:
            return values, variance
        for _ in range(3):  # the triangle has lost digits, which the rows still have
            shift, variance = problem.blocks.fold(partial(_residual_sums, values))
            values, variance = values + shift / n, variance / n
        problem.release()
        if np.sqrt(variance) <= max(1e-13 * size, 1e-9 * response_location(problem)[1]):
            sizes = np.abs(problem.basis.transform @ values * problem.basis.scales)
            used = np.flatnonzero(sizes > 1e-7 * sizes.max())
            terms = dict.fromkeys(
                problem.model_matrix.terms[j] for j in used if problem.model_matrix.columns[j]
            )
            cause = f"an exact function of {listing(terms)}" if terms else "constant"
            raise PerfectFitError(
                f"{model.response} is {cause}, so its variance is 0 and the likelihood has no "
                "maximum.",
                f"Leave {'one of them' if terms else 'it'} out.",
                model.responses.union(
                    *(f.variables for j in used for f, _ in problem.model_matrix.columns[j])
                ),
            )
        return values, variance

    def predict(self, estimate: Estimate, working: Floats, offset: Floats) -> Floats:
        return self.indices(estimate, working, offset)


def _residual_sums(values: Floats, problem: Problem) -> tuple[Floats, float]:
    residuals = evaluate(problem.net_response, problem.rows) - problem.working @ values
    weighted = problem.rows.frequencies * residuals
    return weighted @ problem.working, float(weighted @ residuals)


def _normal_loglik(problem: Problem, variance: float) -> float:
    model, rows = problem.model, problem.rows
    stretch = 0.0 if model.response.variable else _log_jacobian(model, rows)
    return float(stretch - rows.total * (np.log(2 * np.pi * variance) + 1) / 2)


def response_location(problem: Problem) -> tuple[float, float]:
    """Return the mean and the spread of a continuous response."""
    response, rows = problem.net_response, problem.rows
    if response.variable:
        return rows.mean_and_spread(response.variable)
    mean = rows.fold(lambda block: block.frequencies @ evaluate(response, block)) / rows.total
    squares = rows.fold(lambda block: block.frequencies @ (evaluate(response, block) - mean) ** 2)
    return float(mean), float(np.sqrt(squares / rows.total))


def _log_jacobian(model: Regression, rows: Table) -> float:
    """Return the log Jacobian, which puts the likelihood on the scale of the response itself."""
    response = model.response

    def sums(block: Table) -> tuple[float, int, int, int]:
        slopes = np.nan_to_num(derivative(response, block))
        sizes = np.abs(slopes)
        singular = int(((sizes == 0) | (sizes > 1e40)).sum())
        logs = 0.0 if singular else float(block.frequencies @ np.log(sizes))
        return logs, singular, int((slopes > 0).sum()), int((slopes < 0).sum())

    total, singular, rising, falling = rows.fold(sums)
    if singular or (rising and falling):
        raise DataError(
            f"{response} does not rise or fall smoothly over all values of "
            f"{listing(response.variables)}, so it has no likelihood on that scale. Use another "
            "transformation, or make it a column."
        )
    return total


@dataclass(frozen=True)
class Line:
    """The law of a continuous response."""

    equation: Predicting
    variance: float

    def __call__(self, rows: Table) -> Law:
        classes = np.zeros(len(rows), dtype=np.intp)
        return self.equation.indices(rows), classes, np.full((1, 1, 1), self.variance)


@dataclass(frozen=True)
class Scale:
    """The transformation under which a response is normal."""

    response: Expression

    def forward(self, values: Column) -> Column:
        rows = Table(dict.fromkeys(self.response.variables, values[:, 0]), values[:, 0])
        return evaluate(self.response, rows)[:, None]

    def back(self, values: Floats) -> Floats:
        return invert(self.response, values)
