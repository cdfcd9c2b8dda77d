"""The kinds of response, each with its likelihood and its way of reading coefficients."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.errors import DataError, ModelError, PerfectFitError, listing
from chaingraph.families.design import Design, check_coefficients, derivative, evaluate, levels_of
from chaingraph.numerics import cumulative, linear, multinomial
from chaingraph.numerics.arrays import Column, Floats, check_size
from chaingraph.numerics.basis import Basis
from chaingraph.numerics.limits import Estimate
from chaingraph.numerics.multinomial import Solution
from chaingraph.numerics.table import Table
from chaingraph.structure.regression import Regression


@dataclass(frozen=True)
class Problem:
    """A regression's rows, with their design in working coordinates."""

    model: Regression
    design: Design
    basis: Basis
    rows: Table
    working: Floats

    @classmethod
    def of(cls, model: Regression, data: Data) -> "Problem":
        names = model.responses | model.predictors
        if not model.response.is_affine or any(
            len(t) > 1 or not t[0].is_affine for t in model.terms if t
        ):
            data.check_has_people(f"The transformations and products in {model} need")
        rows = data.table.margin(names) if names <= data.sizes.keys() else data.table.select(names)
        design = Design.of(model, data.variables)
        if not design.names:
            raise ModelError(f"{model} has no coefficient to estimate. Add the intercept.")
        if not data.variables[name := min(model.responses)].ordinal:
            check_coefficients(model, len(design.names) * (data.sizes.get(name, 0) - 1))
        matrix = design.matrix(rows)
        basis = Basis.of(matrix, rows.weights)
        return cls(model, design, basis, rows, basis.working(matrix))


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
        counts, rank = problem.rows.weights, problem.basis.rank
        values, variance = self.moments(problem)
        n = problem.rows.total
        loglik = -n * (np.log(2 * np.pi * variance) + 1) / 2 + counts @ _log_jacobian(problem)
        covariance = np.diag(np.arange(len(values)) < rank) * variance / (n - rank)
        return Solution(linear.with_covariance(values, covariance, rank), float(loglik), True)

    def moments(self, problem: Problem) -> tuple[Floats, float]:
        """The coefficients, and the residual variance with divisor n."""
        model, counts = problem.model, problem.rows.weights
        response = evaluate(model.response, problem.rows)
        values, residuals = linear.least_squares(problem.working, response, counts)
        variance = float(np.average(residuals**2, weights=counts))
        if problem.rows.total <= problem.basis.rank:
            raise DataError(
                f"{model} has a coefficient for each person, which leaves nothing to estimate the "
                "variance from. Use fewer terms."
            )
        if np.sqrt(variance) <= max(1e-13 * np.abs(response).max(), 1e-9 * response.std()):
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


class Binary(Response):
    @property
    def kind(self) -> str:
        return "logistic regression" if self.link == "logit" else "probit regression"

    def solve(self, problem: Problem) -> Solution:
        return self.likelihood(problem).solve()

    def supremum(self, problem: Problem) -> float:
        return self.likelihood(problem).maximum().at.loglik

    def predict(self, estimate: Estimate, working: Floats) -> Floats:
        z = estimate.at(working)
        with np.errstate(invalid="ignore"):
            return np.exp(cumulative.LINKS[self.link].log_cdf(np.column_stack([-z, z])))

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
        counts, working = problem.rows.weights, problem.working
        likelihood = linear.LinearProbability(
            working, self._codes(problem), counts, problem.basis.rank
        )
        if problem.model.method == "ls":
            return likelihood.least_squares()
        start, _ = linear.least_squares(working, np.full(len(counts), 0.5), counts)
        start *= 0.5 / max(0.5, (working @ start).max())
        if (working @ start).min() <= 0:
            raise ModelError(
                f"Without an intercept, {problem.model} cannot keep its probabilities above 0. "
                "Add the intercept."
            )
        return likelihood.maximum_likelihood(start)

    def predict(self, estimate: Estimate, working: Floats) -> Floats:
        p = linear.snapped(estimate.at(working))
        return np.column_stack([1 - p, p])


class Nominal(Response):
    @property
    def kind(self) -> str:
        return "multinomial logistic regression"

    def dimension(self, columns: int) -> int:
        return columns * len(self.outcomes)

    def solve(self, problem: Problem) -> Solution:
        return self.likelihood(problem).solve()[0]

    def supremum(self, problem: Problem) -> float:
        return self.likelihood(problem).maximum().at.loglik

    def predict(self, estimate: Estimate, working: Floats) -> Floats:
        allowed = np.ones((len(working), len(self.variable.labels)), dtype=bool)
        return multinomial.probabilities(estimate, *self._design(working), allowed)

    def lift(self, working: Floats, outcome: int) -> Floats:
        return self.scores(working, np.full(len(working), outcome + 1))

    def _design(self, working: Floats) -> tuple[Floats, Floats]:
        size, what = self.dimension(working.shape[1]), f"The regression of {self.variable.name}"
        check_size(size * max(len(working), 8 * size), what, "Merge some of its levels.", 2 * 10**8)
        return np.tile(working, len(self.outcomes)), self._indicators[:, 1:].repeat(
            working.shape[1], 1
        )

    def likelihood(self, problem: Problem) -> multinomial.Multinomial:
        design = self._design(problem.working)
        counts = self._indicators[self._codes(problem)] * problem.rows.weights[:, None]
        return multinomial.Multinomial(*design, counts, np.ones(counts.shape, dtype=bool))

    @cached_property
    def _indicators(self) -> Floats:
        return np.eye(len(self.variable.labels))


class Ordinal(Response):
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

    def solve(self, problem: Problem) -> Solution:
        return self.likelihood(problem).solve()

    def supremum(self, problem: Problem) -> float:
        return self.likelihood(problem).maximum().at.loglik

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


def _log_jacobian(problem: Problem) -> Floats:
    """What puts the likelihood of a transformed response on the scale of the response itself."""
    response = problem.model.response
    slopes = derivative(response, problem.rows)
    if not ((slopes > 0).all() or (slopes < 0).all()) or np.abs(slopes).max() > 1e40:
        raise DataError(
            f"{response} does not rise or fall smoothly over all values of "
            f"{listing(response.variables)}, so it has no likelihood on that scale. Use another "
            "transformation, or make it a column."
        )
    return np.log(np.abs(slopes))
