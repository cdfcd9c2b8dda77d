"""Imputations that agree with regressions which have curves or products.

Chained equations draw as if every regression were straight, and so leave confounding through a
curve or a product partly unadjusted. Here each of their draws is a candidate, and is weighed by how
much likelier the curved regressions make its row than the straight ones do. That gives imputation
compatible with the analysis (Bartlett, Seaman, White & Carpenter 2015).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.numerics.arrays import Column, Floats, Ints, gram
from chaingraph.numerics.basis import Basis
from chaingraph.numerics.solvers.newton import solve
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables

_RIDGE = 1e-6
_LOGISTIC_STEPS = 3  # from the last sweep's estimate


class Curved(NamedTuple):
    """The regression of one response on lines alone, and with its curves and products."""

    response: str
    straight: ModelMatrix
    curved: ModelMatrix


class Weighed(NamedTuple):
    """Figures by candidate and row."""

    log_weights: Floats
    predicted: Sequence[Floats]  # by the straight regression and by the curved one


@dataclass
class Tilt:
    """A `Curved` regression as it is now estimated. A number is normal, on an even scale.

    Attributes:
        outcomes: Gives the columns that the regression predicts, from values of the response.
    """

    regression: Curved
    outcomes: Callable[[Column], Floats]
    is_binary: bool
    _fits: list["_Fit"] = field(default_factory=list)

    @cached_property
    def variables(self) -> Variables:
        return self.regression.curved.variables | {self.regression.response}

    def refit(self, rows: Table, rng: np.random.Generator) -> None:
        """Draw both sets of coefficients, by the Bayesian bootstrap."""
        weights, outcomes = rng.gamma(rows.frequencies), self._outcomes(rows)
        earlier: Sequence[_Fit | None] = self._fits or [None, None]
        self._fits = [
            _Fit.of(matrix, rows, outcomes, weights, self.is_binary, before)
            for matrix, before in zip(self.regression[1:], earlier, strict=True)
        ]

    def weighed(self, people: Table, name: str, candidates: Column, rows: Ints) -> Weighed:
        """Weigh the candidates for one variable in some rows. Their present values come first."""
        count, total, by_fit = len(candidates), np.zeros(candidates.shape), []
        near = {other for fit in self._fits for other in fit.matrix.involving(name)[1].variables}
        tried = people.select(near | {self.regression.response}).take(np.tile(rows, count))
        tried = tried.with_columns({name: candidates.ravel()})
        outcomes = self._outcomes(tried)
        for sign, fit in zip((-1, 1), self._fits, strict=True):
            places, own = fit.matrix.involving(name)
            shares = (own.matrix(tried) @ fit.coefficients[places]).reshape(count, len(rows), -1)
            by_fit.append(predicted := fit.predicted[rows] + (shares - shares[0]))
            densities = fit.log_density(outcomes, predicted.reshape(len(tried), -1))
            total += sign * densities.reshape(count, -1)
        return Weighed(total, by_fit)

    def accept(self, weighed: Weighed, chosen: Ints, rows: Ints) -> None:
        """Keep the predictions in step with the candidate that each row has taken."""
        for fit, predicted in zip(self._fits, weighed.predicted, strict=True):
            fit.predicted[rows] = predicted[chosen, np.arange(len(rows))]

    def _outcomes(self, rows: Table) -> Floats:
        return self.outcomes(rows.columns[self.regression.response])


class _Fit(NamedTuple):
    matrix: ModelMatrix
    coefficients: Floats
    predicted: Floats  # for every row, as it is now completed
    variances: Floats | None  # None for a logistic regression

    @classmethod
    def of(
        cls,
        matrix: ModelMatrix,
        rows: Table,
        outcomes: Floats,
        weights: Floats,
        is_binary: bool,
        before: "_Fit | None",
    ) -> "_Fit":
        columns = matrix.matrix(rows)
        basis = Basis.of(columns, weights)
        if not is_binary:
            transform = basis.transform[:, : basis.rank]
            across = columns.T @ (outcomes * weights[:, None]) / weights.sum()
            coefficients = transform @ (transform.T @ across)
            predicted, floor = columns @ coefficients, _RIDGE * outcomes.var(axis=0) + 1e-300
            variances = np.average((outcomes - predicted) ** 2, 0, weights)
            return cls(matrix, coefficients, predicted, variances + floor)
        working = basis.working(columns)
        # Each row leans a little towards even odds, which keeps the estimate finite.
        lean = basis.rank / weights.sum()
        shares = (outcomes[:, 0] + lean / 2) / (1 + lean)
        odds = np.zeros(len(rows)) if before is None else before.predicted[:, 0]
        for _ in range(_LOGISTIC_STEPS * (1 if before else 2)):
            chances = expit(odds).clip(0.001, 0.999)
            slopes = chances * (1 - chances)
            targets = weights * (slopes * odds + shares - expit(odds))
            values = solve(gram(working, weights * slopes), targets @ working)
            odds = working @ values
        return cls(matrix, (basis.transform @ values)[:, None], odds[:, None], None)

    def log_density(self, outcomes: Floats, predicted: Floats) -> Floats:
        if self.variances is None:
            return np.asarray(log_expit((2 * outcomes - 1) * predicted)[:, 0])
        return np.asarray(-((outcomes - predicted) ** 2 / self.variances).sum(axis=1) / 2)
