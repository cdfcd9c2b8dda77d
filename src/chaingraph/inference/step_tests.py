"""The likelihood ratio test of one step, as independent parts, each with its null distribution."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np
from scipy.special import fdtrc

from chaingraph.data.dataset import Data
from chaingraph.families.goodness import MOST_TESTED_CELLS, pearson
from chaingraph.families.interaction.dimension import Cumulants, gain
from chaingraph.families.interaction.dimension import measure as measure_piece
from chaingraph.families.interaction.normal import NormalFit
from chaingraph.families.interaction.solvers import fit_bounded, pieces_for
from chaingraph.families.interaction.trees import Margins
from chaingraph.families.regression.fit import measure as measure_regression
from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.responses import Linear, response_of
from chaingraph.fitting.scoring import Part, Scored, differing_parts
from chaingraph.inference.nesting import check_nested, common_margin
from chaingraph.inference.nulls import factors_of, likelihood_ratio, null_draws
from chaingraph.inference.simulation import Draws, Rng
from chaingraph.numerics.distributions import factors
from chaingraph.numerics.distributions.propagation import discrete_only
from chaingraph.numerics.solvers.information import Measure, chi_squared_holds
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece
from chaingraph.structure.regression import Regression


@dataclass(frozen=True)
class StepTest:
    """A statistic whose null distribution is `simulated`, or else is a gamma with these moments."""

    statistic: float
    df: int
    margin: Variables
    method: str
    mean: float = 0.0
    variance: float = 0.0
    simulated: Draws | None = None
    p_value: float | None = None  # of an F test
    pearson: float | None = None

    @classmethod
    def chi_squared(cls, statistic: float, df: int, margin: Variables) -> "StepTest":
        return cls(statistic, df, margin, "chi-squared", df, 2 * df)

    def draws(self, rng: Rng) -> Iterator[tuple[float, float]]:
        if self.simulated:
            yield from self.simulated(rng)
        while True:
            value = rng.gamma(self.mean**2 / self.variance, self.variance / self.mean)
            yield value, value


def step_tests(smaller: Scored, larger: Scored, data: Data) -> list[StepTest]:
    """Test a step on data that are complete."""
    if isinstance(smaller, Model) and isinstance(larger, Model):
        margin = common_margin(smaller, larger, data)
        return _interaction_tests(
            smaller.restrict(margin), larger.restrict(margin), data.complete(margin)
        )
    assert isinstance(smaller, Regression)
    assert isinstance(larger, Regression)
    check_nested(smaller, larger, data)
    given = smaller.predictors | larger.predictors
    smaller, larger = (
        Regression.from_terms(m.response, m.terms, m.link, given=given) for m in (smaller, larger)
    )
    data = data.complete(larger.variables)
    if isinstance(response_of(larger, data), Linear):
        return [_linear_test(smaller, larger, data)]
    # As log-linear models they have an exact test.
    low, high = (m.as_interaction(frozenset(), frozenset(data.ordinal)) for m in (smaller, larger))
    if low and high and not data.continuous:
        return [_discrete_test(low, high, data)]
    return [_discrete_test(smaller, larger, data)]


def _interaction_tests(smaller: Model, larger: Model, data: Data) -> list[StepTest]:
    normals = larger.responses & larger.continuous
    if not normals:
        return [_discrete_test(smaller, larger, data)]
    pieces = [piece for model in (smaller, larger) for piece in pieces_for(model, data)]
    discrete = [p for p in pieces_for(smaller, data) if p.responses - normals]
    null_fit = discrete_only([f for piece in discrete for f in fit_bounded(piece, data).factors])
    fitted = partial(factors.margin, data.table.margin(larger.given), null_fit)
    if any(piece.normals and piece.responses - normals for piece in pieces):
        return [_mixed_test(smaller, larger, data, fitted)]
    # Both models are a discrete one times regressions on it, and the two are tested apart.
    rest = larger.variables - normals
    low, high = (Model.from_terms(m.terms, rest, m.continuous) for m in (smaller, larger))
    tests = [_mixed_test(low, high, data, fitted)]
    if smaller.restrict(rest) != larger.restrict(rest):
        tests.append(
            _discrete_test(smaller.restrict(rest), larger.restrict(rest), data.complete(rest))
        )
    return tests


def f_test(likelihood_ratio: float, n: int, df: int, spare: int) -> tuple[float, float | None]:
    """The F statistic of linear regressions, and its tail."""
    statistic = float(np.expm1(likelihood_ratio / n)) * spare / max(df, 1)
    return statistic, float(fdtrc(df, spare, statistic)) if df else None


def _linear_test(smaller: Regression, larger: Regression, data: Data) -> StepTest:
    statistic = likelihood_ratio(smaller, larger, data)
    low, high = (Problem.of(model, data).basis.rank for model in (smaller, larger))
    df, spare = high - low, data.n - high
    mean, variance, _ = np.subtract(Cumulants.of([(data.n, high)]), Cumulants.of([(data.n, low)]))
    _, p_value = f_test(statistic, data.n, df, spare)
    return StepTest(statistic, df, larger.variables, "F", mean, variance, p_value=p_value)


def suits_chi_squared(smaller: Regression, larger: Regression, data: Data) -> bool:
    """For regressions of a discrete response that are given the same variables."""
    null_fit = discrete_only(factors_of(smaller, data))
    fitted = partial(factors.margin, data.table.margin(larger.given), null_fit)
    df, roughness = _gain(smaller, larger, data, fitted)
    return not df or chi_squared_holds(roughness, df)


def _discrete_test(smaller: Scored, larger: Scored, data: Data) -> StepTest:
    margin, strata = larger.variables, data.table.margin(larger.given)
    null_fit = discrete_only(factors_of(smaller, data))
    fitted = partial(factors.margin, strata, null_fit)
    df, roughness = _gain(smaller, larger, data, fitted)
    test = StepTest.chi_squared(likelihood_ratio(smaller, larger, data), df, margin)
    if len(strata) * prod(data.sizes[name] for name in larger.responses) <= MOST_TESTED_CELLS:
        both = discrete_only(factors_of(larger, data)), null_fit
        statistic = strata.fold(
            lambda rows: pearson(*(factors.margin(rows, own, margin) for own in both))
        )
        test = replace(test, pearson=statistic)
    return (
        test
        if not df or chi_squared_holds(roughness, df)
        else _simulated(test, smaller, larger, data)
    )


def _mixed_test(smaller: Model, larger: Model, data: Data, fitted: Margins) -> StepTest:
    low, high = (
        [fit_bounded(part, data) for part in parts if isinstance(part, Piece)]
        for parts in differing_parts(smaller, larger, data)
    )
    statistic = 2.0 * (sum(fit.loglik for fit in high) - sum(fit.loglik for fit in low))
    df, roughness = _gain(smaller, larger, data, fitted)
    test = StepTest.chi_squared(max(0.0, statistic), df, larger.variables)
    cumulants = Cumulants.between(low, high)
    if all(isinstance(fit, NormalFit) and fit.closed_form for fit in (*low, *high)):
        if cumulants.mean < 1e-3:  # the terms that differ lie wholly in empty cells
            return StepTest.chi_squared(0.0, 0, larger.variables)
        if not chi_squared_holds(0, df, abs(cumulants.mean - df)):
            return replace(
                test, method="scaled chi-squared", mean=cumulants.mean, variance=cumulants.variance
            )
    elif df and not chi_squared_holds(
        roughness, df, abs(cumulants.bias) + _unseen(smaller, larger, data, df)
    ):
        return _simulated(test, smaller, larger, data)
    return test


def _unseen(smaller: Model, larger: Model, data: Data, df: int) -> int:
    """The degrees of freedom that rest on means in cells where nobody is."""
    if not larger.responses <= larger.continuous:
        return 0
    return df - _gain(smaller, larger, data, data.table.margin)[0]


def _simulated(test: StepTest, smaller: Scored, larger: Scored, data: Data) -> StepTest:
    method, draws = null_draws(smaller, larger, data)
    return replace(test, method=method, simulated=draws)


def _gain(smaller: Scored, larger: Scored, data: Data, fitted: Margins) -> tuple[int, float]:
    def measure(part: Part) -> Measure:
        if isinstance(part, Piece):
            return measure_piece(part, data, fitted, larger.given)
        problem, cells = Problem.of(part, data), fitted(part.variables)
        return measure_regression(response_of(part, data), problem, cells)

    low, high = (list(map(measure, parts)) for parts in differing_parts(smaller, larger, data))
    return gain(low, high, data.n)
