"""A regression at its maximum: what a search needs at once, and the rest when it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from chaingraph.families.protocol import Fitted
from chaingraph.families.regression.equation import Equation
from chaingraph.families.regression.part import RegressionPart
from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.responses.base import Response
from chaingraph.families.regression.responses.choice import response_of
from chaingraph.families.workspace import Workspace
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.newton import Maximum
from chaingraph.numerics.solvers.ratios import Regressions
from chaingraph.numerics.solvers.summed import Solution
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression

_FAR_OUT = 8  # an estimate beyond this is on its way to infinity, and a poor start


@dataclass(frozen=True, eq=False)
class FittedRegression(Fitted):
    response: Response
    problem: Problem
    continuous: Variables
    maximum: Maximum | None  # None if it was not found by iteration

    @classmethod
    def of(cls, model: Regression, workspace: Workspace) -> "FittedRegression":
        """Return the workspace's fit, which starts from its guess, or from one nested within it."""
        data, [name] = workspace.data, model.responses
        kind = model.response, model.link, model.method, model.family, data.variables[name].ordinal
        earlier: list[FittedRegression] = workspace.once(kind, list)

        def fitted() -> FittedRegression:
            response, problem = response_of(model, data), Problem.of(model, data)
            guess = workspace.guesses.get(name)
            near = guess(response, problem, data.variables) if guess else None
            start = warm_start(problem, earlier) if near is None else None
            problem = replace(problem, near=near)
            fitting = response.fitted_finite if model.method == "finite" else response.fitted
            response, maximum = fitting(problem, start)
            fit = cls(response, problem, frozenset(data.continuous), maximum)
            earlier.append(fit)
            # Only the newest fit keeps its blocks of the model matrix, for its `solution`.
            newest: list[Problem] = workspace.once("newest regression", list)
            if newest:
                newest.pop().release()
            newest.append(problem)
            return fit

        return workspace.once((kind, model.terms), fitted)

    @cached_property
    def loglik(self) -> float:
        if self.response.steadied:
            return self.solution.loglik
        return self.maximum.at.loglik if self.maximum else self.response.supremum(self.problem)

    @cached_property
    def solution(self) -> Solution:
        solution = self.response.solve(self.problem, self.maximum)
        self.problem.release()
        return solution

    @cached_property
    def converged(self) -> bool:
        return self.solution.converged

    @property
    def restarted(self) -> Problem:
        """The problem with this maximum as its start, for a fit to nearly the same rows."""
        return replace(self.problem, near=self.maximum.values) if self.maximum else self.problem

    @property
    def rank(self) -> int:
        """The rank of the model matrix."""
        return self.problem.basis.rank

    @cached_property
    def equation(self) -> Equation:
        problem = self.problem
        return Equation(self.response, problem.model_matrix, problem.basis, self.solution.estimate)

    @property
    def variance(self) -> float | None:
        """The variance of a normal response about its mean, with divisor n."""
        return self.response.dispersion if self.response.is_normal else None

    @cached_property
    def factors(self) -> Sequence[AnyFactor]:
        return [self.equation.factor(self.problem.model, self.continuous)]

    def finite_factors(self) -> Sequence[AnyFactor]:
        estimate = self.equation.estimate
        if self.variance is not None or not estimate.null.size:
            return self.factors
        equation = replace(self.equation, estimate=estimate.finite)
        return [equation.factor(self.problem.model, self.continuous)]

    def is_step_function(self) -> bool:
        estimate = self.solution.estimate
        return len(estimate.cone) > len(estimate.values)

    def normal_regressions(self) -> Regressions:
        return () if self.variance is None else [(self.problem.rows.total, self.rank)]

    def has_closed_form(self) -> bool:
        return self.variance is not None

    def columns(self, rows: Table) -> Floats:
        """Return the model matrix of any rows, in coordinates orthonormal on the fitted ones."""
        return self.problem.basis.working(self.problem.model_matrix.matrix(rows))

    def part(self, estimate: Estimate) -> RegressionPart:
        """Return the regression as a part, with this estimate of its coefficients."""
        problem, response = self.problem, self.response
        least_squares = response.link == "identity" and self.variance is None
        if least_squares and problem.model.method == "ml":
            least_squares = bool(response.on_boundary(estimate, problem.working).any())
        equation = replace(self.equation, estimate=estimate)
        n = problem.rows.total
        return RegressionPart(equation, problem.model.response, n, least_squares)


def warm_start(problem: Problem, earlier: Sequence[FittedRegression]) -> Floats | None:
    """Return the latest earlier fit that is nested in this problem, in its coordinates."""
    places = {column: place for place, column in enumerate(problem.model_matrix.columns)}
    if problem.basis.rank < len(places) or problem.model.offset:
        return None
    usable = (
        (fit.maximum, fit)
        for fit in reversed(earlier)
        if fit.maximum
        and fit.maximum.converged
        and not fit.problem.model.offset
        and fit.rank == len(fit.problem.model_matrix.columns) <= len(places)
        and all(column in places for column in fit.problem.model_matrix.columns)
        and np.abs(fit.maximum.values).max(initial=0) < _FAR_OUT
    )
    if (latest := next(usable, None)) is None:
        return None
    maximum, fit = latest
    coefficients = np.zeros((len(places), fit.rank))
    coefficients[[places[c] for c in fit.problem.model_matrix.columns]] = (
        fit.problem.basis.transform
    )
    change = solve_triangular(problem.basis.transform, coefficients)
    return fit.response.carried(maximum.values, change)
