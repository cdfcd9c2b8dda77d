"""What every kind of response must say, and what those fitted by Newton's method share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from scipy.special import ndtri

from chaingraph.data.variable import Level, Variable
from chaingraph.families.effects import EffectMeasure, Outcome, Versus
from chaingraph.families.predictions import Residuals, residuals_of
from chaingraph.families.pseudo_observations import has_few_events, with_pseudo_observations
from chaingraph.families.regression.problem import Problem
from chaingraph.notes import Note, inform
from chaingraph.numerics.arrays import Bools, Column, Floats
from chaingraph.numerics.distributions.factors import Curves, Modelled
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.solvers import cumulative, multinomial
from chaingraph.numerics.solvers.indexed import Indexed
from chaingraph.numerics.solvers.limits import Estimate, null_space
from chaingraph.numerics.solvers.newton import MOST_STEPS, Maximum
from chaingraph.numerics.solvers.reparametrised import Reparametrised
from chaingraph.numerics.solvers.summed import Blockwise, Joint, Likelihood, Solution, Summed
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.expressions import Expression
from chaingraph.structure.names import Variables

_MANY_PARAMETERS = 40  # past which separation is looked for by counting, before any fit
_STEPS_TO_SEPARATE = 20  # of Newton's method, within which a finite maximum is reached


class Predicting(Protocol):
    """A fitted regression as a function of its predictors."""

    def probabilities(self, rows: Table) -> Floats: ...

    def indices(self, rows: Table) -> Floats: ...


@dataclass(frozen=True)
class Response(ABC):
    """A distribution for one variable. Its coefficients are in the coordinates of a `Basis`."""

    variable: Variable
    link: str
    dispersion: float | None = None  # of a number, once it is fitted: its variance, if it is normal
    steadied: bool = False  # pseudo-observations keep the estimate finite

    is_normal: ClassVar[bool] = False
    takes_offset: ClassVar[bool] = False

    @property
    @abstractmethod
    def kind(self) -> str: ...

    @abstractmethod
    def solve(self, problem: Problem, maximum: Maximum | None = None) -> Solution:
        """Return the estimate with its model-based covariance, from any maximum that is known."""

    @abstractmethod
    def predict(self, estimate: Estimate, working: Floats, offset: Floats) -> Floats:
        """Return a column of probabilities for each level, or one of means."""

    @abstractmethod
    def inverse_link(self, predictors: Floats, readout: Floats) -> tuple[Floats, Floats]:
        """Return the means and their derivatives, as `links.py` describes."""

    @abstractmethod
    def scores(self, values: Floats, working: Floats, observed: Column, offset: Floats) -> Floats:
        """Return the gradient of each row's log density, with any variance last."""

    def fitted(self, problem: Problem, start: Floats | None = None) -> tuple[Self, Maximum | None]:
        """Return the response with any dispersion, and the maximum if it is found by iteration."""
        return self, None

    def fitted_finite(self, problem: Problem, start: Floats | None) -> tuple[Self, Maximum | None]:
        """Fit as `fitted` does, but with pseudo-observations if no estimate would be finite."""
        return self.fitted(problem, start)

    def check_values(self, rows: Table) -> None:
        """Raise if the response has a value that its distribution does not allow."""
        return

    def carried(self, values: Floats, change: Floats) -> Floats:
        """Return the same fit in other coordinates, where `change` maps the coefficients."""
        return np.asarray(values.reshape(len(self.outcomes), -1) @ change.T).ravel()

    def supremum(self, problem: Problem, start: Floats | None = None) -> float:
        """Return the log likelihood alone, where that is less work."""
        return self.solve(problem).loglik

    def r_squared(self, problem: Problem) -> float | None:
        """Return the share of the response's variance that the regression explains."""
        return None

    def of_all_parameters(self, estimate: Estimate, n: float) -> Estimate:
        """Return the estimate with any dispersion, and the covariance of maximum likelihood."""
        return estimate

    def observed_information(self, problem: Problem, estimate: Estimate) -> Estimate:
        """Return the estimate with its covariance from the observed information, as EM needs."""
        return estimate

    def working_weights(
        self, values: Floats, working: Floats, observed: Column, offset: Floats
    ) -> Floats | None:
        """Return the information of the first linear predictor, if its leverages are to be used."""
        return None

    def first_scores(
        self, values: Floats, working: Floats, observed: Column, offset: Floats
    ) -> Floats:
        """Return each row's score by the first linear predictor, if the response is a number."""
        raise AssertionError(f"{self.kind} has no residuals to scale")

    def factor(
        self, predictors: Variables, curves: Curves, equation: Predicting, response: Expression
    ) -> AnyFactor:
        """Return the distribution of the response, as a factor of a joint one."""
        name, levels = self.variable.name, len(self.variable.labels)
        cells = Table.full([name], {name: levels})
        return Modelled(cells, predictors, equation.probabilities, len(self.outcomes), curves)

    def residuals(
        self, estimate: Estimate, working: Floats, observed: Column, offset: Floats
    ) -> Residuals:
        """Return each row's observed and expected values, and Pearson and deviance residuals."""
        return residuals_of(observed, self.predict(estimate, working, offset), self.dispersion)

    def linear_predictors(self, working: Floats) -> Floats:
        """Return, as contrasts of the estimate, each column's part in each linear predictor."""
        return np.vstack([self.lift(working, outcome) for outcome in range(len(self.outcomes))])

    def indices(self, estimate: Estimate, working: Floats, offset: Floats) -> Floats:
        """Return a column for each set of coefficients. The offset belongs to the first."""
        columns = [estimate.at(self.lift(working, k)) for k in range(len(self.outcomes))]
        return np.column_stack([columns[0] + offset, *columns[1:]])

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
    def outcomes(self) -> Sequence[Outcome]:
        """What each set of coefficients is about."""
        return [Versus(level, self.variable.labels[0]) for level in self.variable.labels[1:]]

    @property
    def outcome_labels(self) -> Sequence[Level]:
        """The label of each set of coefficients, if there are several."""
        return self.variable.labels[1:] if len(self.outcomes) > 1 else ()

    def lift(self, working: Floats, outcome: int) -> Floats:
        """Return contrasts of the model matrix's columns as contrasts of the estimate."""
        return working

    def threshold(self, working: Floats, cut: int) -> Floats:
        """Return θ − xβ as contrasts of the estimate, for one of the `cuts`."""
        contrasts = -self.lift(working, 0)
        contrasts[:, cut] = 1
        return contrasts

    def measure(self, per_unit: bool, outcome: int) -> EffectMeasure:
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
        self, working: Floats, observed: Column, counts: Floats, offset: Floats
    ) -> cumulative.Binary | cumulative.Ordinal | multinomial.ByLevel | Indexed: ...

    def fitted(self, problem: Problem, start: Floats | None = None) -> tuple[Self, Maximum]:
        return self, self._maximum(problem, start)[1]

    def _maximum(
        self, problem: Problem, start: Floats | None, only_finite: bool = False
    ) -> tuple[Summed, Maximum]:
        """Maximise from the problem's own guess if that is usable, and else from `start`."""
        most_steps = _STEPS_TO_SEPARATE if only_finite else MOST_STEPS
        if problem.near is not None:
            summed = Summed(self._blocks(problem), problem.near, only_finite)
            if at := summed.expand(problem.near):
                return summed, summed.maximum_from_start(most_steps, at)
        start = self._start(problem) if start is None else start
        summed = Summed(self._blocks(problem), start, only_finite)
        return summed, summed.maximum(most_steps)

    def fitted_finite(self, problem: Problem, start: Floats | None) -> tuple[Self, Maximum]:
        if not self._is_plainly_separated(problem):
            summed, maximum = self._maximum(problem, start, only_finite=True)
            aliased = len(problem.basis.dependencies) * len(self.outcomes)
            if maximum.converged and summed.null(maximum).shape[1] <= aliased:
                return self._continued(problem, maximum)
        problem.likelihoods.clear()
        return replace(self, steadied=True).fitted(replace(problem, near=None))

    def _is_plainly_separated(self, problem: Problem) -> bool:
        """Say whether some level never occurs in an occupied cell of a term, in a large model.

        Counting shows that much sooner than Newton's method would.
        """
        rows, name, width = problem.rows, self.variable.name, len(problem.model_matrix.names)
        is_large = rows.in_memory and self.dimension(width) > _MANY_PARAMETERS
        if self.cuts or not (is_large and self.variable.is_discrete):
            return False
        terms = ([factor.variable for factor in term] for term in problem.model.terms)
        for names in ([n for n in term if n] for term in terms if term and all(term)):
            if rows.continuous.isdisjoint(names):
                cells = np.count_nonzero(rows.counts(names)) * len(self.variable.labels)
                if np.count_nonzero(rows.counts([name, *names])) < cells:
                    return True
        return False

    def _continued(self, problem: Problem, maximum: Maximum) -> tuple[Self, Maximum]:
        """Go on from the maximum over the coefficients to that over any dispersion too."""
        return self, maximum

    def pseudo_values(self, problem: Problem) -> Sequence[tuple[float, float]]:
        """Return the values of the pseudo-observations, with their people for each parameter."""
        levels = len(self.variable.labels)
        return [(level, 1 / levels if self.cuts else 0.5) for level in range(levels)]

    def steadied_likelihood(
        self, block: Problem, pseudo: Sequence[tuple[float, float]], leverages: Floats
    ) -> Likelihood:
        """Return the likelihood of rows that each gain people in proportion to their leverage."""
        observed, working, offsets = self._codes(block), block.working, block.offsets
        added = (
            self.likelihood(working, np.full_like(observed, value), share * leverages, offsets)
            for value, share in pseudo
        )
        parts: list[Any] = [
            self.likelihood(working, observed, block.rows.frequencies, offsets),
            *added,
        ]
        return Joint(parts)

    def solve(self, problem: Problem, maximum: Maximum | None = None) -> Solution:
        maximum = maximum or self.fitted(problem)[1]
        if self.steadied:
            information = maximum.at.information
            estimate = Estimate.of(maximum.values, information, null_space(information, 1))
            plain = replace(self, steadied=False)
            problem.likelihoods.clear()
            loglik = Summed(plain._blocks(problem), maximum.values).height(maximum.values)
            return Solution(estimate, math.nan if loglik is None else loglik, maximum.converged)
        summed = Summed(self._blocks(problem), maximum.values)
        return summed.solve(maximum, self._expected_information(problem, maximum))

    def supremum(self, problem: Problem, start: Floats | None = None) -> float:
        return self.fitted(problem, start)[1].at.loglik

    def scores(self, values: Floats, working: Floats, observed: Column, offset: Floats) -> Floats:
        return self.likelihood(working, observed, np.ones(len(working)), offset).scores(values)

    def observed_information(self, problem: Problem, estimate: Estimate) -> Estimate:
        expansion = Summed(self._blocks(problem), estimate.values).expand(estimate.values)
        assert expansion is not None
        observed = Estimate.of(estimate.values, expansion.information, estimate.null)
        return replace(estimate, covariance=observed.covariance)

    def pseudo_estimate(self, problem: Problem) -> Estimate | None:
        name, rank = self.variable.name, problem.basis.rank
        people = problem.rows.profile(name).counts
        informative = people.sum() - people.max() if self.variable.ordinal else people.min()
        if self.steadied or not has_few_events(informative, rank):
            return None
        rows = with_pseudo_observations(problem.rows, {name: self.dimension(rank)})
        return None if rows is None else self.solve(replace(problem, rows=rows)).estimate

    def _blocks(self, problem: Problem) -> Blockwise[Any]:
        """Return the likelihood of each block of rows, which the problem keeps for reuse."""
        pseudo, n = self.pseudo_values(problem) if self.steadied else (), problem.rows.total

        def likelihood(block: Problem) -> Any:
            counts = block.rows.frequencies
            if pseudo:
                leverages = counts * np.einsum("ij,ij->i", block.working, block.working) / n
                return self.steadied_likelihood(block, pseudo, leverages)
            return self.likelihood(block.working, self._codes(block), counts, block.offsets)

        if not problem.likelihoods:
            is_read = problem.is_cheap_as_read and not pseudo
            blocks = self._as_read(problem) if is_read else problem.blocks.then(likelihood)
            problem.likelihoods.append(blocks)
        return problem.likelihoods[0]

    def _as_read(self, problem: Problem) -> Blockwise[Any]:
        """Return the same likelihoods, made in each pass from the columns as they were read."""
        matrix = problem.model_matrix
        units = np.eye(len(matrix.names) * len(self.outcomes) + max(self.cuts - 1, 0))
        change = np.array([self.carried(unit, problem.basis.transform) for unit in units]).T

        def likelihood(rows: Table) -> Reparametrised:
            observed, offsets = rows.columns[self.variable.name], matrix.offsets(rows)
            inner = self.likelihood(matrix.plain_matrix(rows), observed, rows.frequencies, offsets)
            return Reparametrised(inner, change)

        return Blockwise(problem.rows, likelihood, is_remade=True)

    def _expected_information(self, problem: Problem, maximum: Maximum) -> Floats | None:
        """Return the expected information, if it gives the covariance and is not the observed."""
        return None

    def _start(self, problem: Problem) -> Floats:
        return np.zeros(self.dimension(len(problem.model_matrix.names)))
