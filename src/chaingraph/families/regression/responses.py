"""The kinds of response, each with its likelihood and its way of reading coefficients."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.errors import DataError, ModelError, PerfectFitError, listing
from chaingraph.families.design import derivative, evaluate, levels_of
from chaingraph.families.padding import is_crowded, padded_rows
from chaingraph.families.regression.problem import Problem
from chaingraph.numerics.arrays import Column, Floats, check_size
from chaingraph.numerics.solvers import cumulative, linear, multinomial
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.summed import Solution, Summed
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.regression import Regression


@dataclass(frozen=True)
class Response(ABC):
    variable: Variable
    link: str

    @property
    @abstractmethod
    def kind(self) -> str: ...

    @abstractmethod
    def solve(self, problem: Problem) -> Solution: ...

    @abstractmethod
    def predict(self, estimate: Estimate, working: Floats) -> Floats:
        """A column of probabilities for each level, or one of means."""

    def supremum(self, problem: Problem) -> float:
        """The log likelihood alone, where that is less work."""
        return self.solve(problem).loglik

    def padded(self, problem: Problem) -> Estimate | None:
        """The estimate after a few people are added, where Wald's intervals need widening by it."""
        return None

    def dimension(self, columns: int) -> int:
        return columns

    @property
    def outcomes(self) -> list[str]:
        """What each set of coefficients is about."""
        return [f"{level} vs {self.variable.labels[0]}" for level in self.variable.labels[1:]]

    def lift(self, working: Floats, outcome: int) -> Floats:
        """Contrasts of design columns as contrasts of the estimate."""
        return working

    def measure(self, per_unit: bool) -> str:
        return "odds ratio" if self.link == "logit" else "probit difference"

    def scores(self, working: Floats, codes: Column) -> Floats:
        """The sufficient statistics of the nearest log-linear model, for these rows and levels."""
        levels = range(1, len(self.variable.labels))
        return np.hstack([working * (codes == level)[:, None] for level in levels])

    def _codes(self, problem: Problem) -> Column:
        return problem.rows.columns[self.variable.name]


class Linear(Response):
    @property
    def kind(self) -> str:
        return "linear regression"

    @property
    def outcomes(self) -> list[str]:
        return [""]

    def dimension(self, columns: int) -> int:
        return columns + 1

    def measure(self, per_unit: bool) -> str:
        return "slope" if per_unit else "mean difference"

    def solve(self, problem: Problem) -> Solution:
        (values, variance), n, rank = self.moments(problem), problem.rows.total, problem.basis.rank
        covariance = np.diag(np.arange(len(values)) < rank) * variance / (n - rank)
        estimate = linear.with_covariance(values, covariance, rank)
        return Solution(estimate, _normal_loglik(problem, variance), True)

    def supremum(self, problem: Problem) -> float:
        return _normal_loglik(problem, self.moments(problem)[1])

    def moments(self, problem: Problem) -> tuple[Floats, float]:
        """The coefficients, and the residual variance with divisor n."""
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
                lambda own: own
            )
            values, variance = values + shift / n, variance / n
        if np.sqrt(variance) <= max(1e-13 * size, 1e-9 * response_location(problem)[1]):
            sizes = np.abs(problem.basis.transform @ values * problem.basis.scales)
            used = np.flatnonzero(sizes > 1e-7 * sizes.max())
            terms = dict.fromkeys(
                problem.design.terms[j] for j in used if problem.design.columns[j]
            )
            cause = f"an exact function of {listing(terms)}" if terms else "constant"
            raise PerfectFitError(
                f"{model.response} is {cause}, so its variance is 0 and the likelihood has no "
                f"maximum. Leave {'one of them' if terms else 'it'} out.",
                model.responses.union(
                    *(f.variables for j in used for f, _ in problem.design.columns[j])
                ),
            )
        return values, variance

    def predict(self, estimate: Estimate, working: Floats) -> Floats:
        return estimate.at(working)[:, None]


def _residual_sums(values: Floats, problem: Problem) -> tuple[Floats, float]:
    residuals = evaluate(problem.model.response, problem.rows) - problem.working @ values
    weighted = problem.rows.weights * residuals
    return weighted @ problem.working, float(weighted @ residuals)


def _normal_loglik(problem: Problem, variance: float) -> float:
    model, rows = problem.model, problem.rows
    stretch = 0.0 if model.response.variable else _log_jacobian(model, rows)
    return float(stretch - rows.total * (np.log(2 * np.pi * variance) + 1) / 2)


def response_location(problem: Problem) -> tuple[float, float]:
    """The mean and the spread of a continuous response."""
    response, rows = problem.model.response, problem.rows
    mean = rows.fold(lambda own: own.weights @ evaluate(response, own)) / rows.total
    squares = rows.fold(lambda own: own.weights @ (evaluate(response, own) - mean) ** 2)
    return float(mean), float(np.sqrt(squares / rows.total))


class Iterated(Response):
    """A response whose likelihood is climbed by Newton's method, a block of rows at a time."""

    @abstractmethod
    def likelihood(
        self, problem: Problem
    ) -> cumulative.Binary | cumulative.Ordinal | multinomial.Multinomial: ...

    def summed(self, problem: Problem) -> Summed:
        return Summed(problem.blockwise(self.likelihood), self._start(problem))

    def solve(self, problem: Problem) -> Solution:
        return self.summed(problem).solve()

    def supremum(self, problem: Problem) -> float:
        return self.summed(problem).maximum().at.loglik

    def padded(self, problem: Problem) -> Estimate | None:
        name, rank = self.variable.name, problem.basis.rank
        people = problem.rows.profile(name).counts
        informative = people.sum() - people.max() if self.variable.ordinal else people.min()
        if not is_crowded(informative, rank):
            return None
        rows = padded_rows(problem.rows, {name: self.dimension(rank)})
        return None if rows is None else self.solve(replace(problem, rows=rows)).estimate

    def _start(self, problem: Problem) -> Floats:
        return np.zeros(self.dimension(len(problem.design.names)))


class Binary(Iterated):
    @property
    def kind(self) -> str:
        return "logistic regression" if self.link == "logit" else "probit regression"

    def solve(self, problem: Problem) -> Solution:
        """The covariance is from the expected information, which for a logit is the observed."""
        parts = problem.blockwise(self.likelihood)
        summed = Summed(parts, self._start(problem))
        maximum = summed.maximum()
        if self.link == "logit":
            return summed.solve(maximum)
        return summed.solve(
            maximum, parts.fold(lambda own: own.expected_information(maximum.values))
        )

    def predict(self, estimate: Estimate, working: Floats) -> Floats:
        z = estimate.at(working)
        with np.errstate(invalid="ignore"):
            return np.exp(cumulative.LINKS[self.link].log_cdf(np.array([-z, z]).T))

    def likelihood(self, problem: Problem) -> cumulative.Binary:
        link = cumulative.LINKS[self.link]
        return cumulative.Binary(problem.working, self._codes(problem), problem.rows.weights, link)


class Identity(Response):
    @property
    def kind(self) -> str:
        return "linear-in-probability regression"

    def measure(self, per_unit: bool) -> str:
        return "risk difference"

    def solve(self, problem: Problem) -> Solution:
        likelihood, start = self._likelihood(problem), self._start(problem)
        return likelihood.least_squares() if start is None else likelihood.maximum_likelihood(start)

    def padded(self, problem: Problem) -> Estimate:
        return self._likelihood(problem).padded(self._start(problem))

    def _likelihood(self, problem: Problem) -> linear.LinearInProbability:
        codes, counts = self._codes(problem), problem.rows.weights
        return linear.LinearInProbability(problem.working, codes, counts, problem.basis.rank)

    def _start(self, problem: Problem) -> Floats | None:
        """Coefficients that keep every probability inside (0, 1). Least squares needs none."""
        if problem.model.method == "ls":
            return None
        counts, working = problem.rows.weights, problem.working
        start, _ = linear.least_squares(working, np.full(len(counts), 0.5), counts)
        start *= 0.5 / max(0.5, (working @ start).max())
        if (working @ start).min() <= 0:
            raise ModelError(
                f"Without an intercept, {problem.model} cannot keep its probabilities above 0. "
                "Add the intercept."
            )
        return start

    def predict(self, estimate: Estimate, working: Floats) -> Floats:
        p = linear.snapped(estimate.at(working))
        return np.column_stack([1 - p, p])


class Nominal(Iterated):
    @property
    def kind(self) -> str:
        return "multinomial logistic regression"

    def dimension(self, columns: int) -> int:
        return columns * len(self.outcomes)

    def predict(self, estimate: Estimate, working: Floats) -> Floats:
        allowed = np.ones((len(working), len(self.variable.labels)), dtype=bool)
        return multinomial.probabilities(estimate, *self._design(working), allowed)

    def lift(self, working: Floats, outcome: int) -> Floats:
        return self.scores(working, np.full(len(working), outcome + 1))

    def _design(self, working: Floats) -> tuple[Floats, Floats]:
        size, what = self.dimension(working.shape[1]), f"The regression of {self.variable.name}"
        check_size(size * max(len(working), 8 * size), what, "Merge some of its levels.", 2 * 10**8)
        return np.tile(working.T, (len(self.outcomes), 1)).T, self._indicators[:, 1:].repeat(
            working.shape[1], 1
        )

    def likelihood(self, problem: Problem) -> multinomial.Multinomial:
        design = self._design(problem.working)
        counts = self._indicators[self._codes(problem)] * problem.rows.weights[:, None]
        return multinomial.Multinomial(*design, counts, np.ones(counts.shape, dtype=bool))

    @cached_property
    def _indicators(self) -> Floats:
        return np.eye(len(self.variable.labels))


class Ordinal(Iterated):
    """The first working column is the intercept, whose place the thresholds take."""

    @property
    def kind(self) -> str:
        return f"ordinal {'logistic' if self.link == 'logit' else 'probit'} regression"

    @property
    def outcomes(self) -> list[str]:
        return ["higher vs lower"]

    @property
    def cuts(self) -> int:
        return len(self.variable.labels) - 1

    def dimension(self, columns: int) -> int:
        return columns - 1 + self.cuts

    def _start(self, problem: Problem) -> Floats:
        people = problem.rows.profile(self.variable.name).counts
        slopes = len(problem.design.names) - 1
        return cumulative.ordinal_start(people, slopes, cumulative.LINKS[self.link])

    def predict(self, estimate: Estimate, working: Floats) -> Floats:
        inner = [estimate.at(self.threshold(working, cut)) for cut in range(self.cuts)]
        ends = np.full(len(working), np.inf)
        bounds = np.column_stack([-ends, *inner, ends])
        return np.exp(
            cumulative.log_between(cumulative.LINKS[self.link], bounds[:, :-1], bounds[:, 1:])
        )

    def lift(self, working: Floats, outcome: int) -> Floats:
        return np.hstack([np.zeros((len(working), self.cuts)), working[:, 1:]])

    def threshold(self, working: Floats, cut: int) -> Floats:
        """θ − xβ as contrasts of the estimate."""
        contrasts = -self.lift(working, 0)
        contrasts[:, cut] = 1
        return contrasts

    def scores(self, working: Floats, codes: Column) -> Floats:
        return np.hstack([super().scores(working[:, :1], codes), working[:, 1:] * codes[:, None]])

    def likelihood(self, problem: Problem) -> cumulative.Ordinal:
        link, slopes = cumulative.LINKS[self.link], problem.working[:, 1:]
        return cumulative.Ordinal(
            slopes, self._codes(problem), problem.rows.weights, link, self.cuts
        )


def response_of(model: Regression, data: Data) -> Response:
    """The kind of regression that the response's type and the link call for."""
    [name] = model.responses
    variable, link = data.variables[name], model.link or "logit"
    levels = levels_of(model.response, data.variables)
    if not levels:
        if model.link not in (None, "identity"):
            raise ModelError(
                f"link={model.link!r} is for a discrete response, but {name} is continuous. "
                "Leave the link out, or declare the response discrete."
            )
        return Linear(variable, "identity")
    if len(levels) == 1:
        raise DataError(
            f"{name} is {levels[0]} in every row used, so there is nothing to explain. Leave it "
            "out."
        )
    if any(name in scope for scope in data.zeros.scopes):
        raise ModelError(
            f"A regression cannot obey the structural zeros of {name}. "
            "Use an interaction model with `given` instead."
        )
    if model.method == "ls" and link != "identity":
        raise ModelError(f"method='ls' for the discrete response {name} needs link='identity'.")
    if len(levels) == 2:
        return Identity(variable, link) if link == "identity" else Binary(variable, link)
    if link == "identity" or (link == "probit" and not variable.ordinal):
        remedy = "declare it continuous" if link == "identity" else "give their order in `ordinal`"
        raise ModelError(
            f"link={link!r} does not apply to {name}, which has {len(levels)} levels. "
            f"Use the logit link, or {remedy}."
        )
    if variable.ordinal and () not in model.terms:
        raise ModelError(
            f"The thresholds of the ordinal {name} are its intercept. Do not remove it."
        )
    return Ordinal(variable, link) if variable.ordinal else Nominal(variable, link)


def _log_jacobian(model: Regression, rows: Table) -> float:
    """What puts the likelihood of a transformed response on the scale of the response itself."""
    response = model.response

    def sums(own: Table) -> tuple[float, int, int, int]:
        slopes = np.nan_to_num(derivative(response, own))
        sizes = np.abs(slopes)
        odd = int(((sizes == 0) | (sizes > 1e40)).sum())
        logs = 0.0 if odd else float(own.weights @ np.log(sizes))
        return logs, odd, int((slopes > 0).sum()), int((slopes < 0).sum())

    total, odd, rising, falling = rows.fold(sums)
    if odd or (rising and falling):
        raise DataError(
            f"{response} does not rise or fall smoothly over all values of "
            f"{listing(response.variables)}, so it has no likelihood on that scale. Use another "
            "transformation, or make it a column."
        )
    return total
