"""Score tests of terms that a regression lacks. One fit serves any number of them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri

from chaingraph.data.dataset import Data
from chaingraph.families.design import evaluate
from chaingraph.families.regression.fit import Equation
from chaingraph.families.regression.responses import Linear, Nominal, Problem, response_of
from chaingraph.inference.conditionals import Monomial
from chaingraph.numerics.arrays import Floats, check_size, ratio
from chaingraph.numerics.basis import Basis
from chaingraph.numerics.table import group_means
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression

_ALIASED = 1e-10  # the share of a column's squared length that rounding may leave


class Added(NamedTuple):
    statistic: float
    df: int


class ScoreTests:
    """A regression fitted to complete data, as a least squares problem about its estimate.

    A row has a standardised residual for each level of the response, or one if it is continuous.
    The statistic is the part of their squared length that new columns explain.
    """

    def __init__(self, model: Regression, data: Data, groups: Variables = frozenset()) -> None:
        """A continuous response has a variance for each cell of `groups`."""
        self.model, self.data, self.rows = model, data, data.table
        self.response, self._problem = response_of(model, data), Problem.of(model, data)
        self._solution = self.response.solve(self._problem)
        design, basis = self._problem.design, self._problem.basis
        equation = Equation(self.response, design, basis, self._solution.estimate)
        self.design = equation.working(self.rows)[:, : basis.rank]
        fitted, counts = equation.predict(self.rows), self.rows.weights
        if self.is_linear:
            gaps = evaluate(model.response, self.rows)[:, None] - fitted
            _, cell = self.rows.grouped(groups)
            scales = ratio(np.ones_like(gaps), np.sqrt(group_means(gaps**2, cell, counts))[cell])
            slopes = cuts = np.ones((len(gaps), 1, 1))
        else:
            fitted = np.clip(np.nan_to_num(fitted), 0, 1)
            codes = self.rows.columns[self.response.variable.name]
            gaps = np.eye(fitted.shape[1])[codes] - fitted
            scales = ratio((fitted > 1e-12).astype(np.float64), np.sqrt(fitted))
            slopes, cuts = self._derivatives(fitted)
        self.fitted, self.residuals = fitted, gaps * scales
        weights = np.sqrt(counts)[:, None] * scales
        self._target = (gaps * weights).ravel()
        self._slopes, self._cuts = (d * weights[:, :, None] for d in (slopes, cuts))
        own = self._expanded(self.design, self._slopes)
        if cuts.shape != slopes.shape:
            own = np.hstack([own, self._expanded(np.ones((len(gaps), 1)), self._cuts)])
        self._span = own @ _whitening(own.T @ own, (own**2).sum(axis=0))
        self._target -= self._span @ (self._span.T @ self._target)
        self._factors: dict[str, Floats] = {}

    @cached_property
    def is_linear(self) -> bool:
        return isinstance(self.response, Linear)

    def columns(self, monomials: Iterable[Monomial]) -> Floats:
        """The columns of these terms, which span them if the terms below are there too."""
        ones = np.ones((len(self.rows), 1))
        return np.hstack([reduce(_crossed, map(self._factor, m), ones) for m in monomials])

    def added(self, columns: Floats, by_cut: bool = False) -> Added:
        """The test of new columns. `by_cut` gives them a slope at each ordinal threshold."""
        new = self._expanded(columns, self._cuts if by_cut else self._slopes)
        shared, gram = self._span.T @ new, new.T @ new
        whitening = _whitening(gram - shared.T @ shared, gram.diagonal())
        return Added(float(((self._target @ new @ whitening) ** 2).sum()), whitening.shape[1])

    def as_ratio(self, test: Added) -> float:
        """The statistic on the scale of the likelihood ratio, which it is for least squares."""
        n = self.data.n
        if not self.is_linear:
            return test.statistic
        return -n * float(np.log(max(1 - test.statistic / n, 1e-300)))

    def p_value(self, test: Added) -> float:
        if not self.is_linear:
            return float(chdtrc(test.df, test.statistic))
        spare = self.data.n - self.design.shape[1] - test.df
        gain = np.expm1(self.as_ratio(test) / self.data.n)
        return float(fdtrc(test.df, spare, gain * spare / test.df)) if spare > 0 else 1.0

    def likelihood_ratio(self, columns: Floats) -> float:
        """The statistic from a fit with the new columns."""
        matrix = np.hstack([self._problem.design.matrix(self.rows), columns])
        basis = Basis.of(matrix, self.rows.weights)
        larger = replace(self._problem, basis=basis, rows=self.rows, working=basis.working(matrix))
        return max(0.0, 2 * (self.response.supremum(larger) - self._solution.loglik))

    def _factor(self, name: str) -> Floats:
        if name not in self._factors:
            values = self.rows.columns[name][:, None]
            if name in self.data.sizes:
                self._factors[name] = 1.0 * (values == np.arange(1, self.data.sizes[name]))
            else:
                centred = values - np.average(values, axis=0, weights=self.rows.weights)
                self._factors[name] = centred / (np.abs(centred).max() or 1)
        return self._factors[name]

    def _derivatives(self, fitted: Floats) -> tuple[Floats, Floats]:
        """Of each level's probability: by each linear predictor, and by each threshold."""
        levels = np.eye(fitted.shape[1])
        if isinstance(self.response, Nominal):
            slopes = fitted[:, :, None] * (levels[:, 1:] - fitted[:, None, 1:])
            return slopes, slopes
        below = fitted.cumsum(axis=1)[:, :-1]
        above = fitted[:, ::-1].cumsum(axis=1)[:, -2::-1]
        if self.response.link == "probit":
            density = np.exp(-(ndtri(np.minimum(below, above)) ** 2) / 2)
        else:
            density = below * above if self.response.link == "logit" else np.ones_like(below)
        cuts = density[:, None, :] * (levels[:, :-1] - levels[:, 1:])
        return cuts.sum(axis=2, keepdims=True), cuts

    def _expanded(self, columns: Floats, derivatives: Floats) -> Floats:
        what = f"Checking the regression of {self.model.response}"
        check_size(derivatives.size * columns.shape[1], what, "Merge some levels.", 10**8)
        product = derivatives[:, :, :, None] * columns[:, None, None, :]
        return product.reshape(len(self._target), -1)


def _crossed(left: Floats, right: Floats) -> Floats:
    check_size(left.size * right.shape[1], "A product of variables", "Merge some levels.", 10**8)
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _whitening(gram: Floats, squares: Floats) -> Floats:
    """The map to orthonormal columns, without those that are aliased."""
    scales = ratio(np.ones(len(squares)), np.sqrt(squares))
    values, vectors = np.linalg.eigh(gram * np.outer(scales, scales))
    kept = values > _ALIASED
    return np.asarray(scales[:, None] * vectors[:, kept] / np.sqrt(values[kept]))
