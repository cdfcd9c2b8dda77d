"""Tests of independence by regressing one variable on the rest, with and without the other."""

import math
from collections.abc import Sequence

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError
from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.remarks import range_remarks
from chaingraph.families.regression.responses import Identity
from chaingraph.inference.conditionals import regression_on
from chaingraph.inference.scores import Columns, ScoreTests
from chaingraph.numerics.tables.table import is_missing
from chaingraph.structure.chain import Chain
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import generated


def rival_regressions(
    data: Data, x: str, y: str, given: Sequence[str], link: str | None
) -> tuple[Regression, Regression]:
    """Saturated in the discrete variables, with parallel slopes in the continuous ones."""

    def regression(names: Sequence[str]) -> Regression:
        cells = tuple(name for name in names if name in data.sizes)
        slopes = [(name,) for name in names if name not in data.sizes]
        terms = dict.fromkeys([(), cells, *slopes])
        return regression_on(x, terms, frozenset([y, *given]), data, link)

    return regression(given), regression([*given, y])


def rival_chains(data: Data, x: str, y: str, given: Sequence[str], link: str | None) -> list[Chain]:
    """The same hypotheses as models of every variable that has holes, which EM needs."""
    continuous, names = frozenset(data.continuous), frozenset([x, y, *given])
    fixed = frozenset(name for name in given if not data.missing(name))

    def model(*generators: Variables) -> Model:
        terms = generated(generators, continuous, _has_large_cells(data, names - {x}))
        return Model.from_terms(terms, fixed, continuous)

    if not continuous:
        return [Chain.from_steps([m]) for m in (model(names - {x}, names - {y}), model(names))]
    fixed |= {y} if not data.missing(y) else set()
    first = [model(names - {x})] if names - {x} - fixed else []
    regressions = rival_regressions(data, x, y, given, link)
    return [
        Chain.from_steps([*first, own], continuous, frozenset(data.ordinal)) for own in regressions
    ]


def _has_large_cells(data: Data, names: Variables) -> bool:
    """Whether each cell has the complete people for a covariance matrix of its own."""
    numeric, table = names - data.sizes.keys(), data.table.select(names)
    seen = table.take(~np.any([is_missing(c) for c in table.columns.values()], axis=0))
    cells = seen.margin(names - numeric)
    return len(cells) == math.prod(data.sizes[n] for n in cells.columns) and bool(
        cells.weights.min() >= 5 * (len(numeric) + 1)
    )


def design_columns(problem: Problem) -> Columns:
    design, basis = problem.design, problem.basis
    return lambda rows: basis.working(design.matrix(rows))


def has_score(tests: ScoreTests) -> bool:
    return not (isinstance(tests.response, Identity) and tests.whole.fitted.min() == 0)


def score_statistic(tests: ScoreTests, columns: Columns) -> float:
    """The score test (3.9) of Cox and Wermuth, with expected information, for any response."""
    if not has_score(tests):
        raise DataError(
            f"Without the term tested, a fitted probability of {tests.model.response} is 0 or 1, "
            "where the identity link has no score test. Use method='lr', or another link."
        )
    return tests.added(columns).statistic


def discrete_df(
    tests: ScoreTests, larger: Problem, columns: Columns, nominal: int
) -> tuple[int, list[str]]:
    """The df among people whom the smaller model does not predict perfectly, and any cautions."""
    response = tests.response
    if isinstance(response, Identity):
        return nominal, list(range_remarks(response, larger, response.solve(larger).estimate))
    df = tests.added(columns).df
    note = (
        f"The given variables predict {tests.model.response} perfectly for some people, who say "
        f"nothing of the dependence. That leaves {df:,} of {nominal:,} df."
    )
    return df, [note] * (df < nominal)
