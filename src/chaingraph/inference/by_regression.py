"""Tests of independence by regressing one variable on the rest, with and without the other."""

from collections.abc import Sequence

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError
from chaingraph.families.regression.responses import Identity, Nominal, Problem, Response
from chaingraph.numerics.arrays import Floats, gram, ratio
from chaingraph.numerics.cumulative import LINKS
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


def score_statistic(response: Response, smaller: Problem, larger: Problem) -> float:
    """The score test (3.9) of Cox and Wermuth, with expected information, for any response."""
    estimate, rows = response.solve(smaller).estimate, larger.rows
    fitted = response.predict(estimate, smaller.basis.working(smaller.design.matrix(rows)))
    if isinstance(response, Identity) and fitted.min() == 0:
        raise DataError(
            f"Without the term tested, a fitted probability of {response.variable.name} is 0 or 1, "
            "where the identity link has no score test. Use method='lr', or another link."
        )
    working, codes = larger.working[:, : larger.basis.rank], rows.columns[response.variable.name]
    slopes = _nominal_slopes if isinstance(response, Nominal) else _cumulative_slopes
    stacked = np.vstack(slopes(response, fitted, working))
    weights = ratio(rows.weights, fitted.T).ravel()
    seen = (codes == np.arange(fitted.shape[1])[:, None]).ravel()
    score, information = (weights * seen) @ stacked, gram(stacked, weights)
    return float(score @ np.linalg.pinv(information, 1e-11, hermitian=True) @ score)


def _nominal_slopes(response: Response, fitted: Floats, working: Floats) -> list[Floats]:
    """The derivatives of each level's probability in the parameters."""
    own = [response.scores(working, np.full(len(working), k)) for k in range(fitted.shape[1])]
    mean = sum(fitted[:, [level]] * scores for level, scores in enumerate(own))
    return [fitted[:, [level]] * (scores - mean) for level, scores in enumerate(own)]


def _cumulative_slopes(response: Response, fitted: Floats, working: Floats) -> list[Floats]:
    """The same where P(Y ≤ k) = F(θ_k − xβ), which any binary regression is too."""
    cuts = fitted.shape[1] - 1
    below, above = np.cumsum(fitted, axis=1)[:, :-1], np.cumsum(fitted[:, ::-1], axis=1)[:, -2::-1]
    heights = np.ones_like(below)
    if link := LINKS.get(response.link):
        heights = np.exp(link.log_density(link.quantile(np.minimum(below, above))))
    bounds = [
        heights[:, [cut]] * np.hstack([np.eye(cuts)[[cut] * len(working)], -working[:, 1:]])
        for cut in range(cuts)
    ]
    return [
        high - low
        for low, high in zip([0 * bounds[0], *bounds], [*bounds, 0 * bounds[0]], strict=True)
    ]
