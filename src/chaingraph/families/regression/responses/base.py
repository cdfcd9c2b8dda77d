"""What every kind of response must say, and what those fitted by Newton's method share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from chaingraph.data.variable import Variable
from chaingraph.families.effects import EffectMeasure, Higher, Versus
from chaingraph.families.pseudo_observations import has_few_events, with_pseudo_observations
from chaingraph.families.regression.problem import Problem
from chaingraph.notes import Note, inform
from chaingraph.numerics.arrays import Bools, Column, Floats
from chaingraph.numerics.solvers import cumulative, multinomial
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.newton import Maximum
from chaingraph.numerics.solvers.summed import Blockwise, Solution, Summed


@dataclass(frozen=True)
class Response(ABC):
    """A distribution for one variable. Its coefficients are in the coordinates of a `Basis`."""

    variable: Variable
    link: str

    @property
    @abstractmethod
    def kind(self) -> str: ...

    @abstractmethod
    def solve(self, problem: Problem, maximum: Maximum | None = None) -> Solution:
        """Return the estimate with its model-based covariance, from any maximum that is known."""

    @abstractmethod
    def predict(self, estimate: Estimate, working: Floats) -> Floats:
        """Return a column of probabilities for each level, or one of means."""

    @abstractmethod
    def scores(
        self, values: Floats, working: Floats, observed: Column, variance: float | None
    ) -> Floats:
        """Return the gradient of each row's log density, with any dispersion last."""

    def maximise(self, problem: Problem, start: Floats | None = None) -> Maximum | None:
        """Return the maximum of the likelihood, if it is found by iteration."""
        return None

    def carried(self, values: Floats, change: Floats) -> Floats:
        """Return the same fit in other coordinates, where `change` maps the coefficients."""
        return np.asarray(values.reshape(len(self.outcomes), -1) @ change.T).ravel()

    def supremum(self, problem: Problem) -> float:
        """Return the log likelihood alone, where that is less work."""
        return self.solve(problem).loglik

    def variance(self, problem: Problem) -> float | None:
        """Return the residual variance with divisor n, if the response has one."""
        return None

    def r_squared(self, problem: Problem, variance: float | None) -> float | None:
        """Return the share of the response's variance that the regression explains."""
        return None

    def of_all_parameters(self, estimate: Estimate, n: float) -> Estimate:
        """Return the estimate with any dispersion, and the covariance of maximum likelihood."""
        return estimate

    def observed_information(self, problem: Problem, estimate: Estimate) -> Estimate:
        """Return the estimate with its covariance from the observed information, as EM needs."""
        return estimate

    def working_weights(self, estimate: Estimate, working: Floats) -> Floats | None:
        """Return the working weights whose leverages correct a sandwich, if any do."""
        return None

    def pseudo_estimate(self, problem: Problem) -> Estimate | None:
        """Return the estimate after a few people are added, if intervals need widening by it."""
        return None

    def pseudo_remarks(self) -> list[Note]:
        return [inform("few events", [self.variable.name])]

    def remarks(self, problem: Problem, estimate: Estimate) -> list[Note]:
        """Return what the reader must be told that is special to this kind of response."""
        return []

    def on_boundary(self, estimate: Estimate, working: Floats) -> Bools:
        """Return which rows are held at the end of the range, where the likelihood has no score."""
        return np.zeros(len(working), dtype=bool)

    def dimension(self, columns: int) -> int:
        return columns

    @property
    def cuts(self) -> int:
        """The number of thresholds, which take the place of the intercept."""
        return 0

    @property
    def outcomes(self) -> Sequence[Versus | Higher | None]:
        """What each set of coefficients is about."""
        return [Versus(level, self.variable.labels[0]) for level in self.variable.labels[1:]]

    def lift(self, working: Floats, outcome: int) -> Floats:
        """Return contrasts of the model matrix's columns as contrasts of the estimate."""
        return working

    def threshold(self, working: Floats, cut: int) -> Floats:
        """Return θ − xβ as contrasts of the estimate, for one of the `cuts`."""
        contrasts = -self.lift(working, 0)
        contrasts[:, cut] = 1
        return contrasts

    def measure(self, per_unit: bool) -> EffectMeasure:
        return EffectMeasure.ODDS_RATIO if self.link == "logit" else EffectMeasure.PROBIT_DIFFERENCE

    def statistics(self, working: Floats, codes: Column) -> Floats:
        """Return the sufficient statistics of the nearest log-linear model, at these levels."""
        levels = range(1, len(self.variable.labels))
        return np.hstack([working * (codes == level)[:, None] for level in levels])

    def level_derivatives(self, fitted: Floats) -> tuple[Floats, Floats]:
        """Return the derivatives of each level's probability by each predictor, and by each cut."""
        levels = np.eye(fitted.shape[1])
        below = fitted @ np.triu(np.ones_like(levels))[:, :-1]
        above = fitted @ np.tril(np.ones_like(levels))[:, 1:]
        if self.link == "probit":
            density = np.exp(-(ndtri(np.minimum(below, above)) ** 2) / 2)
        else:
            density = below * above if self.link == "logit" else np.ones_like(below)
        cuts = (density.T[:, None] * (levels[:-1] - levels[1:])[:, :, None]).T
        return cuts.sum(axis=2, keepdims=True), cuts

    def _codes(self, problem: Problem) -> Column:
        return problem.rows.columns[self.variable.name]


class Iterated(Response):
    """A response whose likelihood is maximised by Newton's method, a block of rows at a time."""

    @abstractmethod
    def likelihood(
        self, working: Floats, observed: Column, counts: Floats
    ) -> cumulative.Binary | cumulative.Ordinal | multinomial.Multinomial: ...

    def maximise(self, problem: Problem, start: Floats | None = None) -> Maximum:
        start = self._start(problem) if start is None else start
        return Summed(self._blocks(problem), start).maximum()

    def solve(self, problem: Problem, maximum: Maximum | None = None) -> Solution:
        maximum = maximum or self.maximise(problem)
        summed = Summed(self._blocks(problem), maximum.values)
        return summed.solve(maximum, self._expected_information(problem, maximum))

    def supremum(self, problem: Problem) -> float:
        return self.maximise(problem).at.loglik

    def scores(
        self, values: Floats, working: Floats, observed: Column, variance: float | None
    ) -> Floats:
        return self.likelihood(working, observed, np.ones(len(working))).scores(values)

    def observed_information(self, problem: Problem, estimate: Estimate) -> Estimate:
        expansion = Summed(self._blocks(problem), estimate.values).expand(estimate.values)
        assert expansion is not None
        observed = Estimate.of(estimate.values, expansion.information, estimate.null)
        return replace(estimate, covariance=observed.covariance)

    def pseudo_estimate(self, problem: Problem) -> Estimate | None:
        name, rank = self.variable.name, problem.basis.rank
        people = problem.rows.profile(name).counts
        informative = people.sum() - people.max() if self.variable.ordinal else people.min()
        if not has_few_events(informative, rank):
            return None
        rows = with_pseudo_observations(problem.rows, {name: self.dimension(rank)})
        return None if rows is None else self.solve(replace(problem, rows=rows)).estimate

    def _blocks(self, problem: Problem) -> Blockwise[Any]:
        def likelihood(block: Problem) -> Any:
            return self.likelihood(block.working, self._codes(block), block.rows.frequencies)

        if not problem.blocks:
            problem.blocks.append(problem.blockwise(likelihood))
        return problem.blocks[0]

    def _expected_information(self, problem: Problem, maximum: Maximum) -> Floats | None:
        """Return the expected information, if it gives the covariance and is not the observed."""
        return None

    def _start(self, problem: Problem) -> Floats:
        return np.zeros(self.dimension(len(problem.model_matrix.names)))
