"""What the responses that are counts or amounts share: a log link, and a dispersion."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import ClassVar, Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts1
from numpy.polynomial.polynomial import polyval

from chaingraph.errors import DataError, PerfectFitError
from chaingraph.families.effects import Outcome
from chaingraph.families.predictions import Residuals
from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.responses.base import Iterated, Predicting
from chaingraph.numerics.arrays import Bools, Column, Floats, ratio
from chaingraph.numerics.distributions.amounts import Amount, Distribution
from chaingraph.numerics.distributions.factors import Curves
from chaingraph.numerics.solvers.indexed import Indexed, RowTerms, indices_at
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.newton import Maximum
from chaingraph.numerics.solvers.summed import Blockwise, Solution, Summed
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.expressions import Expression
from chaingraph.structure.names import Variables

Slope = Callable[[float], float]
_MOST_ROUNDS = 100
_LOG_DISPERSIONS = -25.0, 20.0  # between which one is sought
_UNMOVED = 1e-8  # a change in the coefficients that leaves the dispersion as it is
_WIDE, _NARROW = 0.1, 1e-3  # half-widths, in the log dispersion, of the search about a guess
_LEAST_GUESSED = 1e-3  # a smaller dispersion is too rough a guess to search about
_NODES = {True: chebpts1(3), False: chebpts1(7)}  # within a narrow span, and a wide one
_LARGEST_INDEX = 700.0  # whose exponential neither overflows nor underflows


class Amounts(Iterated):
    """A number with a log link. A subclass gives its distribution and the derivatives of that.

    The dispersion is orthogonal to the coefficients, so the two are maximised in turn.
    """

    takes_offset = True
    allowed: ClassVar[str]  # the values that the response may take, in words
    has_dispersion: ClassVar[bool] = True

    @abstractmethod
    def is_allowed(self, observed: Floats) -> Bools: ...

    @abstractmethod
    def distribution(self, indices: Floats) -> Distribution:
        """Return the distribution of each row, from a column for each linear predictor."""

    @abstractmethod
    def derivatives(self, observed: Floats, indices: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each row's scores by each index, and its observed and expected information."""

    def dispersion_slope(self, observed: Floats, indices: Floats, counts: Floats) -> Slope:
        """Return a function of the dispersion that has the sign of the likelihood's slope in it."""
        raise AssertionError(f"{self.kind} has no dispersion")

    def directions(self, observed: Floats) -> Floats:
        """Return the way in which each index could run to infinity, by row. See `Indexed`."""
        return np.where(observed[:, None] == 0, -1.0, 0.0)

    def saturated(self, observed: Floats) -> Floats:
        """Return the indices that fit each row best."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(observed).clip(-_LARGEST_INDEX)[:, None])

    def constants(self, rows: Table) -> Floats:
        """Return the estimate of each linear predictor where nothing predicts the response."""
        return np.log([rows.mean_and_spread(self.variable.name)[0]])

    @property
    def outcomes(self) -> Sequence[Outcome]:
        return [None]

    def dimension(self, columns: int) -> int:
        return columns * len(self.outcomes) + self.has_dispersion

    def predict(self, estimate: Estimate, working: Floats, offset: Floats) -> Floats:
        return self.distribution(self.indices(estimate, working, offset)).mean[:, None]

    def inverse_link(self, predictors: Floats, readout: Floats) -> tuple[Floats, Floats]:
        means = np.exp(predictors)
        return means, means[:, :, None]

    def factor(
        self, predictors: Variables, curves: Curves, equation: Predicting, response: Expression
    ) -> Amount:
        return Amount(predictors, self.variable.name, partial(self._law, equation))

    def _law(self, equation: Predicting, rows: Table) -> Distribution:
        return self.distribution(equation.indices(rows))

    def likelihood(
        self, working: Floats, observed: Column, counts: Floats, offset: Floats
    ) -> Indexed:
        terms = partial(self._terms, observed)
        return Indexed(working, offset, counts, terms, self.directions(observed))

    def _terms(self, observed: Floats, indices: Floats) -> RowTerms:
        scores, curvatures, _ = self.derivatives(observed, indices)
        return RowTerms(self.distribution(indices).log_density(observed), scores, curvatures)

    def derivatives_at(
        self, values: Floats, working: Floats, observed: Column, offset: Floats
    ) -> tuple[Floats, Floats, Floats]:
        return self.derivatives(observed, indices_at(values, working, offset))

    def working_weights(
        self, values: Floats, working: Floats, observed: Column, offset: Floats
    ) -> Floats:
        return self.derivatives_at(values, working, observed, offset)[2][:, 0]

    def first_scores(
        self, values: Floats, working: Floats, observed: Column, offset: Floats
    ) -> Floats:
        return self.derivatives_at(values, working, observed, offset)[0][:, 0]

    def residuals(
        self, estimate: Estimate, working: Floats, observed: Column, offset: Floats
    ) -> Residuals:
        law = self.distribution(self.indices(estimate, working, offset))
        best, gaps = self.distribution(self.saturated(observed)), observed - law.mean
        squares = 2 * (best.log_density(observed) - law.log_density(observed)).clip(0)
        pearson = ratio(gaps, np.sqrt(law.variance))
        return Residuals(observed, law.mean, pearson, np.sign(gaps) * np.sqrt(squares))

    def fitted(self, problem: Problem, start: Floats | None = None) -> tuple[Self, Maximum]:
        response, maximum = Iterated.fitted(self._starting(problem), problem, start)
        return response._continued(problem, maximum)

    def _starting(self, problem: Problem) -> Self:
        """Check the values, and return the response with a first guess at its dispersion."""
        self.check_values(problem.rows)
        problem.likelihoods.clear()
        response = replace(self, dispersion=1.0 if self.has_dispersion else None)
        if self.has_dispersion and problem.near is not None:
            blocks = problem.blocks
            with suppress(PerfectFitError):  # which only the maximum on all the rows can show
                best = response._best_dispersion(blocks.thinned or blocks, problem.near, False)
                return replace(self, dispersion=best)
        return response

    def _continued(self, problem: Problem, maximum: Maximum) -> tuple[Self, Maximum]:
        if not self.has_dispersion:
            return self, maximum
        response, blocks = self, problem.blocks
        is_near = problem.near is not None and not blocks.thinned
        for count in range(_MOST_ROUNDS):
            before = response.dispersion or 0.0
            dispersion = response._best_dispersion(blocks, maximum.values, is_near or count > 0)
            if abs(dispersion - before) <= 1e-8 * before:
                return response, maximum
            response = replace(response, dispersion=dispersion)
            problem.likelihoods.clear()
            values = maximum.values
            maximum = Summed(response._blocks(problem), values).maximum_from_start()
            if np.abs(maximum.values - values).max() < _UNMOVED:
                return response, maximum
        return response, replace(maximum, converged=False)

    def fitted_finite(self, problem: Problem, start: Floats | None) -> tuple[Self, Maximum]:
        if problem.rows.profile(self.variable.name).low > 0:
            return self.fitted(problem, start)
        return Iterated.fitted_finite(self._starting(problem), problem, start)

    def pseudo_values(self, problem: Problem) -> Sequence[tuple[float, float]]:
        mean, _ = problem.rows.mean_and_spread(self.variable.name)
        return [(mean, 0.5 / max(mean, 1))]

    def solve(self, problem: Problem, maximum: Maximum | None = None) -> Solution:
        response, maximum = (self, maximum) if maximum else self.fitted(problem)
        return Iterated.solve(response, problem, maximum)

    def _best_dispersion(self, blocks: Blockwise[Problem], values: Floats, is_near: bool) -> float:
        """Return where the likelihood's slope is 0, or else 0, the end of the range.

        `is_near` says that the present dispersion was the best for much the same values.
        """
        from scipy.optimize import brentq

        def slope_of(block: Problem) -> Slope:
            indices = indices_at(values, block.working, block.offsets)
            return self.dispersion_slope(self._codes(block), indices, block.rows.frequencies)

        rows, near_by = blocks.then(slope_of), self.dispersion if is_near else None
        if blocks.thinned and not is_near:
            with suppress(PerfectFitError):
                near_by = self._best_dispersion(blocks.thinned, values, is_near=False)

        def slopes(logarithms: Floats) -> Floats:
            return rows.fold(lambda own: np.array(list(map(own, np.exp(logarithms).tolist()))))

        # The slope is so smooth that a few points, found in one pass, fix it near a good guess.
        if near_by and near_by > _LEAST_GUESSED:
            width, nodes = _NARROW if is_near else _WIDE, _NODES[is_near]
            if (found := slopes(math.log(near_by) + width * nodes))[0] > 0 > found[-1]:
                curve = partial(
                    polyval, c=np.linalg.solve(np.vander(nodes, increasing=True), found)
                )
                return near_by * math.exp(width * brentq(curve, nodes[0], nodes[-1], xtol=1e-11))

        @cache
        def slope(logarithm: float) -> float:
            return float(slopes(np.array([logarithm]))[0])

        least, most = _LOG_DISPERSIONS
        near = math.log(self.dispersion) if self.dispersion else least
        step = math.copysign(0.01 if is_near else 1.0, slope(near))
        while slope(far := min(max(near + step, least), most)) * step > 0:
            if far in (least, most):
                return self._at_end(0.0 if far == least else math.inf)
            near, step = far, 8 * step
        return math.exp(brentq(slope, near, far, xtol=1e-10))

    def _at_end(self, dispersion: float) -> float:
        """Return the dispersion at an end of its range, if the distribution has a limit there."""
        raise PerfectFitError(
            f"The {self.kind} fits {self.variable.name} exactly, so its likelihood has no maximum.",
            "Use fewer terms.",
            frozenset([self.variable.name]),
        )

    def _expected_information(self, problem: Problem, maximum: Maximum) -> Floats:
        def information(block: Problem) -> Floats:
            observed, counts = self._codes(block), block.rows.frequencies
            likelihood = self.likelihood(block.working, observed, counts, block.offsets)
            at = maximum.values, block.working, observed, block.offsets
            return likelihood.information(self.derivatives_at(*at)[2])

        return problem.blocks.fold(information)

    def pseudo_estimate(self, problem: Problem) -> None:
        return None

    def _start(self, problem: Problem) -> Floats:
        """Return the least squares fit of log((y + mean) / 2), which is finite where y is 0."""
        mean, _ = problem.rows.mean_and_spread(self.variable.name)

        def sums(block: Problem) -> Floats:
            targets = np.log((self._codes(block) + mean) / 2) - block.offsets
            return np.asarray((block.rows.frequencies * targets) @ block.working)

        first = problem.blocks.fold(sums) / problem.rows.total
        return np.pad(first, (0, len(first) * (len(self.outcomes) - 1)))

    def check_values(self, rows: Table) -> None:
        name = self.variable.name

        def wrong(rows: Table) -> Floats:
            return rows.columns[name][~self.is_allowed(rows.columns[name])][:1]

        ends = np.array([*rows.profile(name)[2:], 0.5])
        low_is_fine, high_is_fine, may_be_fractional = self.is_allowed(ends)
        is_fine = low_is_fine and high_is_fine and (may_be_fractional or rows.is_whole(name))
        if not is_fine and len(found := rows.fold(wrong, np.append)):
            raise DataError(
                f"{name} holds {found[0]:g}, but a {self.kind} is for {self.allowed}.",
                "Correct that value, or use another `family`.",
            )
        if not rows.profile(name).high > 0:
            raise DataError(
                f"{name} is 0 in every row used, so there is nothing to explain.", "Leave it out."
            )
