"""The fit of a regression: its coefficients, effects and predictions."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_frame
from chaingraph.display.numbers import number
from chaingraph.display.summary import Facts
from chaingraph.errors import ModelError
from chaingraph.families.base import Fit, given_margin
from chaingraph.families.design import evaluate
from chaingraph.families.effects import (
    Limits,
    Settings,
    about,
    critical_value,
    effect_rows,
    locations,
)
from chaingraph.families.goodness import is_small_table, table_test
from chaingraph.families.padding import padding_remark
from chaingraph.families.predictions import predicted_rows, prediction_table, row_residuals
from chaingraph.families.regression.equation import Equation, Solved
from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.remarks import regression_remarks
from chaingraph.families.regression.responses import Identity, Ordinal, Response, response_location
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.distributions.propagation import discrete_only
from chaingraph.numerics.solvers.information import Measure, by_leverages
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.names import Names
from chaingraph.structure.regression import Regression


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionFit(Fit[Regression]):
    """A fitted regression. A coefficient with no finite estimate is ±inf, or else NaN."""

    equation: Equation
    places: Mapping[str, Location]
    variance: float | None  # of a continuous response about its mean, with divisor n
    r_squared: float | None
    padded: Estimate | None  # what widens the intervals, where people are few

    @property
    def kind(self) -> str:
        by_least_squares = self.model.method == "ls" and self.variance is None
        return self.equation.response.kind + " by least squares" * by_least_squares

    @property
    def locations(self) -> Mapping[str, Location]:
        return self.places

    @property
    def params(self) -> "pd.Series[float]":
        """The coefficients. For a nominal response they are indexed by its level too."""
        index, contrasts = self._coefficients
        return pd.Series(self.equation.estimate.at(contrasts), index, name="estimate")

    @property
    def se(self) -> "pd.Series[float]":
        """The standard errors of `params`."""
        index, contrasts = self._coefficients
        return pd.Series(self._errors(contrasts), index, name="se")

    @property
    def thresholds(self) -> "pd.Series[float] | None":
        """For an ordinal response, θ in P(Y ≤ k) = F(θ_k − xβ)."""
        return self._at_thresholds(self.equation.estimate.at, "threshold")

    @property
    def thresholds_se(self) -> "pd.Series[float] | None":
        """Their standard errors."""
        return self._at_thresholds(self._errors, "se")

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the coefficients."""
        index, contrasts = self._coefficients
        known = np.where(self.se.isna(), np.nan, 1)
        covariance = contrasts @ self.equation.estimate.covariance @ contrasts.T
        return pd.DataFrame(covariance * np.outer(known, known), index, index)

    def signed_params(self) -> pd.DataFrame:
        """The coefficients with binary predictors coded −1 and +1, and their standard errors."""
        design, response = self.equation.design, self.equation.response
        keys = [frozenset(column) for column in design.columns]
        binary = {
            key
            for column in keys
            for key in column
            if key[1] and len(self.variables[min(key[0].variables)].labels) == 2
        }
        if (
            any(column - {key} not in keys for column in keys for key in column & binary)
            or len(response.variable.labels) > 2
        ):
            raise ModelError(
                "Codes of −1 and +1 need a continuous or binary response, and each term with all "
                "those below it."
            )
        # An indicator is half of one plus the code.
        shares = np.array(
            [
                [0.5 ** len(old & binary) * (new <= old and old - new <= binary) for old in keys]
                for new in keys
            ]
        )
        contrasts = shares @ self.equation.basis.transform
        names = list(design.names)
        for factor, _ in binary:
            level = self.variables[min(factor.variables)].labels[1]
            names = [name.replace(f"{factor.label}[T.{level}]", factor.label) for name in names]
        return pd.DataFrame(
            {"estimate": self.equation.estimate.at(contrasts), "se": self._errors(contrasts)}, names
        )

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Intervals for the coefficients, found as those of `effects` are."""
        index, contrasts = self._coefficients
        lower, upper = self._limits(contrasts, level)
        return pd.DataFrame({"lower": lower, "upper": upper}, index)

    def predict(
        self, frame: Source, target: str | None = None
    ) -> "pd.Series[float] | pd.DataFrame":
        """Means or event probabilities, or a column for each level if there are three or more.

        A row gives NaN if it lacks a predictor, or if the data do not determine its prediction.
        """
        if target is not None:
            self._response(target)
        frame = as_frame(frame)
        predictors = [self.variables[name] for name in sorted(self.model.predictors)]
        labels = self.equation.response.variable.labels
        values = predicted_rows(frame, predictors, self.equation.predict, len(labels) or 1)
        return prediction_table(values, frame.index, labels, self.model.response.label)

    def residuals(self, data: Source, variables: Names | None = None) -> pd.DataFrame:
        """Residuals for each row used, or for the cells of a margin if `variables` names one.

        With three levels or more, a row is judged as a success in predicting its own level.
        """
        if variables is not None:
            return super().residuals(data, variables)
        rows, index = self.rows(data)
        observed = rows.columns[self.equation.response.variable.name]
        if self.variance is not None:
            observed = evaluate(self.model.response, rows)
        return row_residuals(
            observed, self.equation.predict(rows), self.variance, rows.weights, index
        )

    def effects_by_edge(self, level: float) -> Iterator[pd.DataFrame]:
        response, estimate = self.equation.response, self.equation.estimate
        changes = [self._change(name) for name in self.variables if name in self.model.predictors]
        for index, outcome in enumerate(response.outcomes):
            for name, settings, change in changes:
                contrasts = response.lift(change @ self.equation.basis.transform, index)
                measure = response.measure(per_unit=not self.variables[name].is_discrete)
                labels = (
                    self.model.response.label,
                    outcome,
                    name,
                    settings.contrast(name),
                    settings.where,
                )
                limits = self._limits(contrasts, level)
                yield effect_rows([*labels, measure], estimate.at(contrasts), limits)

    def facts(self) -> Facts:
        items = dict(super().facts().items)
        if self.variance is not None and self.r_squared is not None:
            unbiased = self.variance * self.n / self._spare
            items["Explained"] = (
                f"{self.r_squared:.1%} of the variance; residual sd {number(math.sqrt(unbiased))}"
            )
        return Facts(items)

    def to_dict(self) -> dict[str, Any]:
        names = ("params", "se", "thresholds", "thresholds_se", "variance", "r_squared")
        return super().to_dict() | self._plain(*names)

    def _change(self, name: str) -> tuple[str, Settings, Floats]:
        """How the design changes with one predictor, at each setting of those it interacts with."""
        design = self.equation.design
        terms = [term for term in self.model.terms if any(name in f.variables for f in term)]
        modifiers = frozenset().union(*(f.variables for term in terms for f in term))
        if all([f.is_affine for f in term if name in f.variables] == [True] for term in terms):
            modifiers -= {name}
        settings = Settings.of([name], modifiers, self.variables, self.places)
        others = {
            n: self.places[n].quartiles[0] if n in self.places else 0 for n in self.model.predictors
        }
        columns = {n: np.full(len(settings.points), value) for n, value in others.items()}
        points = Table(columns | dict(settings.points.columns), settings.points.weights)
        if name in self.places:
            return name, settings, design.slope(points, name)
        reference = Table({**points.columns, name: columns[name]}, points.weights)
        return name, settings, design.matrix(points) - design.matrix(reference)

    def _at_thresholds(
        self, figures: Callable[[Floats], Floats], name: str
    ) -> "pd.Series[float] | None":
        response = self.equation.response
        if not isinstance(response, Ordinal):
            return None
        origin, labels = self.equation.basis.transform[:1], response.variable.labels
        contrasts = np.vstack([response.threshold(origin, cut) for cut in range(response.cuts)])
        index = [f"{labels[cut]}|{labels[cut + 1]}" for cut in range(response.cuts)]
        return pd.Series(figures(contrasts), index, name=name)

    def _errors(self, contrasts: Floats) -> Floats:
        errors = np.sqrt(self.equation.estimate.variance(contrasts))
        if isinstance(self.equation.response, Identity):
            # A contrast of probabilities that are all 0 or 1 has no Wald interval.
            errors[errors < 1e-7 * np.linalg.norm(contrasts, axis=1) / math.sqrt(self.n)] = np.nan
        return errors

    @property
    def _spare(self) -> int:
        return max(1, self.n - self.equation.basis.rank)

    def _limits(self, contrasts: Floats, level: float) -> Limits:
        quantile = critical_value(level, None if self.variance is None else self._spare)
        values = self.equation.estimate.at(contrasts)
        lower, upper = about(values, quantile * self._errors(contrasts))
        if self.padded is None:
            return lower, upper
        errors = np.sqrt(self.padded.variance(contrasts))
        low, high = about(self.padded.at(contrasts), quantile * errors)
        return np.fmin.reduce([lower, low, values]), np.fmax.reduce([upper, high, values])

    @cached_property
    def _coefficients(self) -> "tuple[pd.Index[Any], Floats]":
        response = self.equation.response
        first = int(isinstance(response, Ordinal))
        names, rows = self.equation.design.names[first:], self.equation.basis.transform[first:]
        contrasts = np.vstack([response.lift(rows, k) for k in range(len(response.outcomes))])
        if len(response.outcomes) == 1:
            return pd.Index(names), contrasts
        return pd.MultiIndex.from_product([response.variable.labels[1:], names]), contrasts


def fit_regression(model: Regression, data: Data, solved: Solved | None = None) -> RegressionFit:
    """Fit a regression to data that are complete and hold only its variables.

    EM passes the one that it has `solved` on completed rows.
    """
    completed, solved = solved is not None, solved or Solved.of(model, data)
    problem, solution, equation = solved.problem, solved.solution, solved.equation
    response, variance, factors = equation.response, solved.variance, solved.factors
    loglik = None if math.isnan(solution.loglik) else solution.loglik
    n_params = response.dimension(len(problem.design.names))
    padded = None if completed or len(solution.estimate.cone) else response.padded(problem)
    remarks = [*data.losses, *model.remarks, *regression_remarks(response, problem, solution)]
    if padded is not None and not isinstance(response, Identity):
        remarks.append(padding_remark([model.response]))
    r_squared, test = None, None
    if variance is not None:
        mean, spread = response_location(problem)
        constant = any(all(code is not None for _, code in keys) for keys in problem.design.columns)
        r_squared = max(0.0, 1 - variance / (spread**2 + mean**2 * (not constant)))
    if loglik is not None and is_small_table(data):
        rank = solution.estimate.rank - _active_constraints(equation, problem)
        test = table_test(
            data,
            model.given,
            discrete_only(factors),
            loglik,
            (rank, n_params),
            lambda fitted: measure(response, problem, fitted)[1],
        )
    return RegressionFit(
        model=model,
        variables=data.variables,
        n=data.n,
        loglik=loglik,
        n_params=n_params,
        converged=solution.converged and not len(solution.estimate.cone),
        test=test,
        strata=given_margin(data, model.given, factors),
        factors=factors,
        data_notes=data.reading_notes,
        remarks=remarks,
        equation=equation,
        places=locations(data, model.predictors),
        variance=variance,
        r_squared=r_squared,
        padded=padded,
    )


def measure(response: Response, problem: Problem, fitted: Table) -> Measure:
    """The rank and roughness of a regression of a discrete response, on these fitted cells."""
    model, design, basis = problem.model, problem.design, problem.basis

    def scores(cells: Table) -> Floats:
        working = basis.working(design.matrix(cells))
        return response.scores(working, cells.columns[response.variable.name])

    cells = fitted.margin(model.responses | model.predictors)
    return by_leverages(cells, model.predictors, scores, response.dimension(basis.rank))


def _active_constraints(equation: Equation, problem: Problem) -> int:
    """The parameters that go to holding probabilities at 0 or 1."""
    if not isinstance(equation.response, Identity):
        return 0
    held = problem.working[equation.predict(problem.rows).min(axis=1) == 0]
    return int(np.linalg.matrix_rank(held, tol=1e-8)) if len(held) else 0
