"""The null distribution of a score test of a discrete response, where chi-squared fails.

Each person's level is drawn from the smaller fit. The efficient score allows for the parameters
of that fit, so nothing is fitted again.
"""

from collections.abc import Callable, Iterator

import numpy as np

from chaingraph.families.regression.score_tests import Columns, ScoreTests
from chaingraph.numerics.arrays import Floats, check_size, gram
from chaingraph.numerics.basis import whitening

_MOST_DRAWN = 2000  # rows, the most uneven first; the scores of the rest add up to a normal
_DRAWS_AT_ONCE = 250


def score_draws(
    tests: ScoreTests, columns: Columns
) -> Callable[[np.random.Generator], Iterator[tuple[float, float]]]:
    counts, chances = tests.whole.rows.frequencies, tests.whole.fitted
    scores = _efficient_scores(tests, columns)
    unevenness = counts * np.einsum("il,il->i", chances, (scores**2).sum(axis=2) ** 2)
    drawn, rest = np.split(np.argsort(-unevenness, kind="stable"), [_MOST_DRAWN])
    df = scores.shape[2]
    spread = gram(scores[rest].reshape(-1, df), (counts[rest, None] * chances[rest]).ravel())
    people, drawn_scores = counts[drawn].astype(np.int64), scores[drawn].reshape(-1, df)
    shares = chances[drawn] / chances[drawn].sum(axis=1, keepdims=True)

    def draws(rng: np.random.Generator) -> Iterator[tuple[float, float]]:
        while True:
            tables = rng.multinomial(people, shares, (_DRAWS_AT_ONCE, len(drawn)))
            totals = tables.reshape(_DRAWS_AT_ONCE, -1) @ drawn_scores
            totals += rng.multivariate_normal(np.zeros(df), spread, _DRAWS_AT_ONCE)
            yield from ((value, value) for value in (totals**2).sum(axis=1).tolist())

    return draws


def _efficient_scores(tests: ScoreTests, columns: Columns) -> Floats:
    """Return the new parameters' efficient scores by row and level, made uncorrelated."""
    linearised, chances = tests.whole, tests.whole.fitted
    slopes, cuts = tests.response.level_derivatives(chances)
    inverse = (chances > 1e-12) / np.maximum(chances, 1e-12)

    def scores(model_matrix: Floats, derivatives: Floats) -> Floats:
        what = f"Simulating the test of {tests.model.response}"
        check_size(derivatives.size * model_matrix.shape[1], what, "Use method='score'.", 2 * 10**8)
        products = np.einsum("ilk,il,ij->ilkj", derivatives, inverse, model_matrix)
        return np.asarray(products.reshape(chances.size, -1))

    def white(values: Floats, squares: Floats) -> Floats:
        return values @ whitening(gram(values, expected_counts), squares)

    expected_counts = (linearised.rows.frequencies[:, None] * chances).ravel()
    known = scores(linearised.model_matrix, slopes)
    if cuts.shape != slopes.shape:
        known = np.hstack([known, scores(np.ones((len(chances), 1)), cuts)])
    known, new = white(known, expected_counts @ known**2), scores(columns(linearised.rows), slopes)
    efficient = white(new - known @ ((known.T * expected_counts) @ new), expected_counts @ new**2)
    return efficient.reshape(*chances.shape, -1)
