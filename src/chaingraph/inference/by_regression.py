"""Tests of independence by regressing one variable on the rest, with and without the other."""

import math
from collections.abc import Sequence

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError
from chaingraph.families.conditionals import regression_on
from chaingraph.families.regression import Columns, FittedRegression, ScoreTests
from chaingraph.notes import Note, caution
from chaingraph.numerics.tables.table import is_missing
from chaingraph.structure.chain import Chain
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import generated


def rival_regressions(
    data: Data, x: str, y: str, given: Sequence[str], link: str | None
) -> tuple[Regression, Regression]:
    """Return the regressions without and with `y`: saturated in cells, with parallel slopes."""

    def regression(names: Sequence[str]) -> Regression:
        cells = tuple(name for name in names if name in data.sizes)
        slopes = [(name,) for name in names if name not in data.sizes]
        terms = dict.fromkeys([(), cells, *slopes])
        return regression_on(x, terms, frozenset([y, *given]), data, link)

    return regression(given), regression([*given, y])


def rival_chains(data: Data, x: str, y: str, given: Sequence[str], link: str | None) -> list[Chain]:
    """Return the two hypotheses as models of every variable with missing values, as EM needs."""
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
        Chain.from_steps([*first, regression], continuous, frozenset(data.ordinal))
        for regression in regressions
    ]


def _has_large_cells(data: Data, names: Variables) -> bool:
    """Whether each cell has the complete people for a covariance matrix of its own."""
    numeric, table = names - data.sizes.keys(), data.table.select(names)
    complete = table.take(~np.any([is_missing(c) for c in table.columns.values()], axis=0))
    cells = complete.margin(names - numeric)
    return len(cells) == math.prod(data.sizes[n] for n in cells.columns) and bool(
        cells.frequencies.min() >= 5 * (len(numeric) + 1)
    )


def score_statistic(tests: ScoreTests, columns: Columns) -> float:
    """The score test (3.9) of Cox and Wermuth, with expected information, for any response."""
    if not tests.has_score:
        raise DataError(
            f"Without the term tested, a fitted probability of {tests.model.response} is 0 or 1, "
            "where the identity link has no score test. Use method='lr', or another link."
        )
    return tests.added(columns).statistic


def discrete_df(
    tests: ScoreTests, larger: FittedRegression, nominal: int
) -> tuple[int, list[Note]]:
    """Return the df among people whom the smaller model does not predict perfectly, and notes."""
    if larger.response.link == "identity":
        return nominal, larger.response.remarks(larger.problem, larger.solution.estimate)
    df = tests.added(larger.columns).df
    note = caution("perfectly predicted", tests.model.responses, df=df, nominal=nominal)
    return df, [note] if df < nominal else []
