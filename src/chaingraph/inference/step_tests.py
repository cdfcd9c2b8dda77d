"""The likelihood ratio test of one step, with a way to draw its statistic under the hypothesis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np
from scipy.special import fdtrc

from chaingraph.data.dataset import Data
from chaingraph.families.goodness import MOST_TESTED_CELLS, chi_squared_tail, pearson
from chaingraph.families.interaction.dimension import measure as measure_piece
from chaingraph.families.interaction.fit import pieces_for
from chaingraph.families.interaction.loglinear import fit_piece
from chaingraph.families.regression.fit import Equation
from chaingraph.families.regression.fit import measure as measure_regression
from chaingraph.families.regression.responses import Linear, Problem, response_of
from chaingraph.fitting.scoring import Scorer, parts_of
from chaingraph.inference.nesting import check_nested, common_margin
from chaingraph.numerics import factors
from chaingraph.numerics.information import chi_squared_holds
from chaingraph.numerics.shuffling import shuffled
from chaingraph.numerics.table import Table
from chaingraph.structure.chain import Step
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression

Rng = np.random.Generator
# A statistic under the hypothesis, and a second one drawn from the first one's own fit.
Draw = Callable[[Rng], tuple[float, float]]


@dataclass(frozen=True)
class StepTest:
    statistic: float
    df: int
    margin: Variables
    method: str  # "chi-squared", "F", "exact" or "bootstrap"
    draw: Draw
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
    return _discrete_test(smaller, larger, data)


def _f_test(smaller: Regression, larger: Regression, data: Data) -> StepTest:
    statistic = _statistic(smaller, larger, data)
    low, high = (Problem.of(model, data).basis.rank for model in (smaller, larger))
    df, spare = high - low, data.n - high

    def draw(rng: Rng) -> tuple[float, float]:
        value = data.n * float(np.log1p(rng.f(df, spare) * df / spare))
        return value, value

    p_value = float(fdtrc(df, spare, np.expm1(statistic / data.n) * spare / df)) if df else None
    return StepTest(statistic, df, larger.variables, "F", draw, p_value)


def _discrete_test(smaller: Step, larger: Step, data: Data) -> StepTest:
    margin, strata = larger.variables, data.table.margin(larger.given)
    fitted = partial(factors.margin, strata, _factors(smaller, data))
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
    statistic = _statistic(smaller, larger, data)
    nested_pearson = None
    if len(strata) * prod(data.sizes[name] for name in larger.responses) <= MOST_TESTED_CELLS:
        nested_pearson = pearson(
            factors.margin(strata, _factors(larger, data), margin), fitted(margin)
        )
    result = partial(StepTest, statistic, df, margin, pearson=nested_pearson)
    # With p parameters for n people, a logistic model inflates the statistic by about p/n.
    if not df or chi_squared_holds(abs(roughness) + 4 * df * crowding / data.n, df):
        return result(
            "chi-squared", lambda rng: (rng.chisquare(df),) * 2, chi_squared_tail(statistic, df)
        )
    if (sufficient := _sufficient_margins(smaller, data)) is not None:

        def shuffle(rng: Rng) -> tuple[float, float]:
            value = _statistic(smaller, larger, data.with_rows(shuffled(strata, sufficient, rng)))
            return value, value

        return result("exact", shuffle)
    null_fit = _factors(smaller, data)

    def bootstrap(rng: Rng) -> tuple[float, float]:
        first = data.with_rows(factors.sample(strata, null_fit, rng))
        if _is_constant(smaller, first):
            return 0.0, 0.0
        second = first.with_rows(factors.sample(strata, _factors(smaller, first), rng))
        return _statistic(smaller, larger, first), _statistic(smaller, larger, second)

    return result("bootstrap", bootstrap)


def _statistic(smaller: Step, larger: Step, data: Data) -> float:
    if _is_constant(smaller, data):
        return 0.0
    score, low, high = Scorer(data), parts_of(smaller, data), parts_of(larger, data)
    shared = set(low) & set(high)
    gain = (
        score(p for p in high if p not in shared).loglik
        - score(p for p in low if p not in shared).loglik
    )
    return max(0.0, 2.0 * gain)


def _is_constant(step: Step, data: Data) -> bool:
    return all(data.sizes.get(name) == 1 for name in step.responses)


def _factors(step: Step, data: Data) -> list[factors.Factor]:
    if isinstance(step, Model):
        return [f for piece in pieces_for(step, data) for f in fit_piece(piece, data).factors]
    response, problem = response_of(step, data), Problem.of(step, data)
    equation = Equation(response, problem.design, problem.basis, response.solve(problem).estimate)
    return [equation.factor(step.predictors)]


def _sufficient_margins(step: Step, data: Data) -> Sequence[Table] | None:
    """Margins that can be shuffled, if the step is a product of saturated tables."""
    if isinstance(step, Model):
        pieces = pieces_for(step, data)
        decomposable = all(piece.is_saturated for piece in pieces)
        return [data.table.margin(piece.variables) for piece in pieces] if decomposable else None
    response, problem = response_of(step, data), Problem.of(step, data)
    free = len(data.table.margin(step.predictors)) * (len(response.variable.labels) - 1)
    saturated = response.dimension(problem.basis.rank) == free
    return [data.table.margin(step.responses | step.predictors)] if saturated else None
