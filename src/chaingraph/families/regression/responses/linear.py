"""A continuous response with normal errors."""

from dataclasses import replace
from functools import partial

import numpy as np

from chaingraph.errors import DataError, PerfectFitError, listing
from chaingraph.families.effects import EffectMeasure
from chaingraph.families.model_matrix import derivative, evaluate
from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.responses.base import Response
from chaingraph.numerics.arrays import Column, Floats
from chaingraph.numerics.solvers import linear
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.newton import Maximum
from chaingraph.numerics.solvers.summed import Solution
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.regression import Regression


class Linear(Response):
    @property
    def kind(self) -> str:
        return "linear regression"

    @property
    def outcomes(self) -> list[None]:
        return [None]

    def dimension(self, columns: int) -> int:
        return columns + 1

    def measure(self, per_unit: bool) -> EffectMeasure:
        return EffectMeasure.on_mean(per_unit)

    def variance(self, problem: Problem) -> float:
        return self.moments(problem)[1]

    def r_squared(self, problem: Problem, variance: float | None) -> float:
        assert variance is not None
        mean, spread = response_location(problem)
        constant = any(
            all(code is not None for _, code in keys) for keys in problem.model_matrix.columns
        )
        return max(0.0, 1 - variance / (spread**2 + (0 if constant else mean**2)))

    def scores(
        self, values: Floats, working: Floats, observed: Column, variance: float | None
    ) -> Floats:
        """Return each row's scores. The last column is by the logarithm of the variance."""
        assert variance is not None
        gaps = observed - working @ values
        return np.column_stack([working * (gaps / variance)[:, None], (gaps**2 / variance - 1) / 2])

    def of_all_parameters(self, estimate: Estimate, n: float) -> Estimate:
        unbiased = n / max(n - estimate.rank, 1)
        slopes = replace(estimate, covariance=estimate.covariance / unbiased, root=None)
        dispersion = linear.with_covariance(np.zeros(1), np.full((1, 1), 2 / n), 1)
        return replace(Estimate.joined([slopes, dispersion]), negligible=estimate.negligible)

    def working_weights(self, estimate: Estimate, working: Floats) -> Floats:
        return np.ones(len(working))

    def solve(self, problem: Problem, maximum: Maximum | None = None) -> Solution:
        (values, variance), n, rank = self.moments(problem), problem.rows.total, problem.basis.rank
        covariance = np.diag(np.arange(len(values)) < rank) * variance / (n - rank)
        estimate = linear.with_covariance(values, covariance, rank)
        return Solution(estimate, _normal_loglik(problem, variance), True)

    def supremum(self, problem: Problem) -> float:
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
            shift, variance = problem.blockwise(partial(_residual_sums, values)).fold(
                lambda sums: sums
            )
            values, variance = values + shift / n, variance / n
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

    def predict(self, estimate: Estimate, working: Floats) -> Floats:
        return estimate.at(working)[:, None]


def _residual_sums(values: Floats, problem: Problem) -> tuple[Floats, float]:
    residuals = evaluate(problem.model.response, problem.rows) - problem.working @ values
    weighted = problem.rows.frequencies * residuals
    return weighted @ problem.working, float(weighted @ residuals)


def _normal_loglik(problem: Problem, variance: float) -> float:
    model, rows = problem.model, problem.rows
    stretch = 0.0 if model.response.variable else _log_jacobian(model, rows)
    return float(stretch - rows.total * (np.log(2 * np.pi * variance) + 1) / 2)


def response_location(problem: Problem) -> tuple[float, float]:
    """Return the mean and the spread of a continuous response."""
    response, rows = problem.model.response, problem.rows
    mean = rows.fold(lambda block: block.frequencies @ evaluate(response, block)) / rows.total
    squares = rows.fold(lambda block: block.frequencies @ (evaluate(response, block) - mean) ** 2)
    return float(mean), float(np.sqrt(squares / rows.total))


def _log_jacobian(model: Regression, rows: Table) -> float:
    """Return the log Jacobian, which puts the likelihood on the scale of the response itself."""
    response = model.response

    def sums(block: Table) -> tuple[float, int, int, int]:
        slopes = np.nan_to_num(derivative(response, block))
        sizes = np.abs(slopes)
        odd = int(((sizes == 0) | (sizes > 1e40)).sum())
        logs = 0.0 if odd else float(block.frequencies @ np.log(sizes))
        return logs, odd, int((slopes > 0).sum()), int((slopes < 0).sum())

    total, odd, rising, falling = rows.fold(sums)
    if odd or (rising and falling):
        raise DataError(
            f"{response} does not rise or fall smoothly over all values of "
            f"{listing(response.variables)}, so it has no likelihood on that scale. Use another "
            "transformation, or make it a column."
        )
    return total
