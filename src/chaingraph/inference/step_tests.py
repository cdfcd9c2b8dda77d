"""The likelihood ratio test of one step, with a way to draw its statistic under the hypothesis."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np
from scipy.special import fdtrc

from chaingraph.data.dataset import Data
from chaingraph.families.goodness import MOST_TESTED_CELLS, chi_squared_tail, pearson
from chaingraph.families.interaction.dimension import measure as measure_piece
from chaingraph.families.regression.fit import measure as measure_regression
from chaingraph.families.regression.responses import Linear, Problem, response_of
from chaingraph.fitting.scoring import parts_of
from chaingraph.inference.nesting import check_nested, common_margin
from chaingraph.inference.nulls import factors_of, likelihood_ratio, null_draws
from chaingraph.inference.simulation import Draws, Rng
from chaingraph.numerics import factors
from chaingraph.numerics.information import chi_squared_holds
from chaingraph.structure.chain import Step
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression


@dataclass(frozen=True)
class StepTest:
    statistic: float
    df: int
    margin: Variables
    method: str
    draws: Draws
    p_value: float | None = None  # unless it must be simulated
    pearson: float | None = None


def step_test(smaller: Step, larger: Step, data: Data) -> StepTest:
    """Test a step on data that are complete."""
    if isinstance(smaller, Model) and isinstance(larger, Model):
        margin = common_margin(smaller, larger, data)
        return _discrete_test(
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
        return _f_test(smaller, larger, data)
    if not data.continuous:
        # As log-linear models they have an exact test.
        low, high = (
            m.as_interaction(frozenset(), frozenset(data.ordinal)) for m in (smaller, larger)
        )
        if low and high:
            return _discrete_test(low, high, data)
    return _discrete_test(smaller, larger, data)


def _f_test(smaller: Regression, larger: Regression, data: Data) -> StepTest:
    statistic = likelihood_ratio(smaller, larger, data)
    low, high = (Problem.of(model, data).basis.rank for model in (smaller, larger))
    df, spare = high - low, data.n - high

    def draws(rng: Rng) -> Iterator[tuple[float, float]]:
        while True:
            value = data.n * float(np.log1p(rng.f(df, spare) * df / spare))
            yield value, value

    p_value = float(fdtrc(df, spare, np.expm1(statistic / data.n) * spare / df)) if df else None
    return StepTest(statistic, df, larger.variables, "F", draws, p_value)


def _discrete_test(smaller: Step, larger: Step, data: Data) -> StepTest:
    margin, strata = larger.variables, data.table.margin(larger.given)
    fitted = partial(factors.margin, strata, factors_of(smaller, data))
    df, roughness, crowding = 0, 0.0, 0
    for sign, model, other in [(1, larger, smaller), (-1, smaller, larger)]:
        shared = set(parts_of(other, data))
        for part in (part for part in parts_of(model, data) if part not in shared):
            if isinstance(part, Regression):
                problem = Problem.of(part, data)
                rank, rough = measure_regression(response_of(part, data), problem, fitted(margin))
                iterated = rank
            else:
                rank, rough, iterated = measure_piece(part, data, fitted)
            df, roughness = df + sign * rank, roughness + sign * rough
            crowding += iterated if sign > 0 else 0
    statistic = likelihood_ratio(smaller, larger, data)
    nested_pearson = None
    if len(strata) * prod(data.sizes[name] for name in larger.responses) <= MOST_TESTED_CELLS:
        nested_pearson = pearson(
            factors.margin(strata, factors_of(larger, data), margin), fitted(margin)
        )
    result = partial(StepTest, statistic, df, margin, pearson=nested_pearson)
    # With p parameters for n people, a logistic model inflates the statistic by about p/n.
    if df and not chi_squared_holds(abs(roughness) + 4 * df * crowding / data.n, df):
        return result(*null_draws(smaller, larger, data))

    def draws(rng: Rng) -> Iterator[tuple[float, float]]:
        while True:
            value = rng.chisquare(df)
            yield value, value

    return result("chi-squared", draws, chi_squared_tail(statistic, df))
