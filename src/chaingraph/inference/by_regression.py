"""Tests of independence by regressing one variable on the rest, with and without the other."""

from collections.abc import Sequence

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError
from chaingraph.families.regression.remarks import range_remarks
from chaingraph.families.regression.responses import Identity, Problem, response_of
from chaingraph.inference.scores import ScoreTests
from chaingraph.structure.expressions import Expression
from chaingraph.structure.regression import Regression


def rival_regressions(
    data: Data, x: str, y: str, given: Sequence[str], link: str | None
) -> tuple[Regression, Regression]:
    """Saturated in the discrete variables, with parallel slopes in the continuous ones."""

    def regression(names: Sequence[str]) -> Regression:
        cells = tuple(Expression.of(name) for name in names if name in data.sizes)
        slopes = [(Expression.of(name),) for name in names if name not in data.sizes]
        terms = dict.fromkeys([(), cells, *slopes])
        return Regression.from_terms(Expression.of(x), terms, link, given=frozenset([y, *given]))

    return regression(given), regression([*given, y])


def score_statistic(smaller: Regression, larger: Problem, data: Data) -> float:
    """The score test (3.9) of Cox and Wermuth, with expected information, for any response."""
    tests = ScoreTests(smaller, data)
    if isinstance(tests.response, Identity) and tests.fitted.min() == 0:
        raise DataError(
            f"Without the term tested, a fitted probability of {smaller.response} is 0 or 1, "
            "where the identity link has no score test. Use method='lr', or another link."
        )
    return tests.added(larger.working).statistic


def discrete_df(
    smaller: Regression, larger: Problem, data: Data, nominal: int
) -> tuple[int, list[str]]:
    """The df among people whom the smaller model does not predict perfectly, and any cautions."""
    response = response_of(larger.model, data)
    if isinstance(response, Identity):
        return nominal, list(range_remarks(response, larger, response.solve(larger).estimate))
    df = ScoreTests(smaller, data).added(larger.working).df
    note = (
        f"The given variables predict {smaller.response} perfectly for some people, who say "
        f"nothing of the dependence. That leaves {df:,} of {nominal:,} df."
    )
    return df, [note] * (df < nominal)
