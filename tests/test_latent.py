from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings
from notes import codes, note_of
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from slow_mixed import jacobian

import chaingraph as cg
from chaingraph.numerics.underlying import pairwise
from chaingraph.numerics.underlying.rectangles import Rectangles, careful, correlation_matrix, quick

TRUTH = np.array(
    [[1, 0.6, 0.36, 0.18], [0.6, 1, 0.6, 0.3], [0.36, 0.6, 1, 0.5], [0.18, 0.3, 0.5, 1]]
)


def sample(rng, n=400, slope=0.0):
    """A Markov chain a, b, c, y underneath: a and c are binary, and b has three levels."""
    z = rng.normal(size=n)
    u = rng.multivariate_normal(np.zeros(4), TRUTH, n) + slope * z[:, None]
    return pd.DataFrame(
        {
            "a": u[:, 0] > 0.3,
            "b": np.digitize(u[:, 1], [-0.5, 0.6]),
            "c": u[:, 2] > -0.2,
            "y": 5 + 2 * u[:, 3],
            "z": z + 1,
        }
    )


@settings(max_examples=15)
@given(slow.seeds)
def test_rectangles_against_a_one_factor_integral(rng):
    size = rng.integers(2, 5)
    loadings = rng.uniform(-0.97, 0.97, size)
    spreads, matrix = np.sqrt(1 - loadings**2), np.outer(loadings, loadings)
    np.fill_diagonal(matrix, 1)
    low, high = np.sort(rng.choice([1, 3]) * rng.normal(size=(2, size)), axis=0)
    low[0], high[-1] = -np.inf, np.inf

    def integrand(f):
        a, b = (low - loadings * f) / spreads, (high - loadings * f) / spreads
        return (
            stats.norm.pdf(f)
            * np.where(
                a > 0, special.ndtr(-a) - special.ndtr(-b), special.ndtr(b) - special.ndtr(a)
            ).prod()
        )

    exact = integrate.quad(integrand, -12, 12, points=range(-8, 9), epsabs=0, limit=200)[0]
    boxes = Rectangles.sharing(low[None], high[None], matrix)
    assert quick(boxes)[0] == pytest.approx(exact, abs=1e-10)
    assert careful(boxes)[0] == pytest.approx(exact, rel=1e-6, abs=0)


@pytest.mark.parametrize("size", [2, 3, 4, 5])
@pytest.mark.parametrize("rho", [0.0, 0.1, 0.29, 0.6, 0.92, 0.99])
def test_an_orthant_of_equal_correlations_at_each_number_of_nodes(size, rho):
    def integrand(f):
        return stats.norm.pdf(f) * special.ndtr((0.4 - np.sqrt(rho) * f) / np.sqrt(1 - rho)) ** size

    exact = integrate.quad(integrand, -12, 12, points=[0.4], epsabs=1e-14, epsrel=0, limit=200)[0]
    bounds = np.full((1, size), -np.inf), np.full((1, size), 0.4)
    boxes = Rectangles.sharing(*bounds, np.where(np.eye(size), 1, rho))
    assert quick(boxes)[0] == pytest.approx(exact, abs=1e-13)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5])
def test_the_hessian_of_a_rectangle_against_differences_of_its_gradient(size):
    rng = np.random.default_rng(size)
    low, high = (
        np.sort(rng.normal(size=(2, 3, size)), axis=0) + np.array([-0.5, 0.5])[:, None, None]
    )
    low[1, 0], high[2, -1] = -np.inf, np.inf
    entries = np.corrcoef(rng.normal(size=(size, 12))).reshape(size, size)[np.triu_indices(size, 1)]

    def moved(shift):
        matrix = correlation_matrix(entries + shift[2 * size :], size)
        return Rectangles.sharing(low + shift[:size], high + shift[size : 2 * size], matrix)

    shifts = 1e-5 * np.eye(2 * size + len(entries))
    expected = [(moved(s).gradient(quick) - moved(-s).gradient(quick)) / 2e-5 for s in shifts]
    boxes = moved(0 * shifts[0])
    found = boxes.hessian(boxes.gradient(quick), quick)
    assert_allclose(found, np.stack(expected, axis=1), atol=1e-6)


@pytest.mark.parametrize("rho", [-0.9, 0.0, 0.5])
def test_the_slopes_of_a_pairs_score_against_differences(rho):
    bounds = np.sort(np.random.default_rng(0).normal(size=(20, 2, 2)), axis=1) / 2 + [[-1], [1]]
    bounds[:5, 0, 0], bounds[3:8, 1, 1] = -np.inf, np.inf
    margin = pairwise.Margin(*[None] * 6, continuous=False)
    pair = pairwise.Pair((margin, margin), bounds, np.ones(20), np.arange(20))

    def scores(shift):
        return pair._scores(bounds + shift[:4].reshape(2, 2), rho + shift[4])

    expected = np.column_stack([(scores(s) - scores(-s)) / 2e-6 for s in 1e-6 * np.eye(5)])
    by_bounds, by_correlation = pair._changes(rho)
    assert_allclose(np.c_[by_bounds.reshape(20, 4), by_correlation], expected, atol=1e-5)


def test_the_full_likelihood_and_its_errors_against_the_definition():
    frame = sample(np.random.default_rng(0), 200, 0.4)
    fit = cg.fit(cg.LatentNormal("b y"), frame, given="z", vcov="model")

    def loglik(v):
        rho, first, second, slope, mean, its_slope, spread = v
        e = (frame["y"] - mean - its_slope * frame["z"]).to_numpy() / spread
        cuts = np.array([-np.inf, first, second, np.inf])
        centre = slope * frame["z"].to_numpy() + rho * e
        low, high = (
            special.ndtr((cuts[frame["b"] + k] - centre) / np.sqrt(1 - rho**2)) for k in (0, 1)
        )
        return np.log((high - low) * stats.norm.pdf(e) / spread).sum()

    spread = cg.fit("y ~ z", frame, vcov="model").variance ** 0.5
    values = np.r_[fit.correlation.iloc[0, 1], fit.thresholds["b"], fit.params, spread]
    errors = np.sqrt(np.diag(np.linalg.inv(-jacobian(lambda v: jacobian(loglik, v), values))))
    assert (fit.loglik, fit.n_params) == (pytest.approx(loglik(values)), 7)
    assert_allclose(jacobian(loglik, values), 0, atol=1e-4)
    assert_allclose(
        np.r_[fit.correlation_se.iloc[0, 1], fit.thresholds_se["b"], fit.se], errors[:6], rtol=1e-3
    )


@pytest.mark.parametrize("fixed", ["", "z"])
def test_sandwich_errors_match_the_jackknife(fixed):
    frame, upper = sample(np.random.default_rng(1), 150, 0.4), np.triu_indices(4, 1)

    def estimates(rows, se=False):
        fit = cg.fit(cg.LatentNormal("a b c y", method="pairwise", se=se), rows, given=fixed)
        return fit, np.r_[
            fit.correlation.to_numpy()[upper],
            fit.partial_correlation.to_numpy()[upper],
            fit.thresholds["b"],
        ]

    fit, _ = estimates(frame, se=True)
    left_out = np.array([estimates(frame.drop(index))[1] for index in frame.index])
    errors = np.r_[
        fit.correlation_se.to_numpy()[upper],
        fit.partial_correlation_se.to_numpy()[upper],
        fit.thresholds_se["b"],
    ]
    assert_allclose(errors, np.sqrt(149) * left_out.std(axis=0), rtol=0.12)
    assert (fit.loglik, fit.aic) == (None, None)


def test_a_true_zero_is_rejected_at_the_stated_level_and_not_by_pearsons_formula():
    rng, own, naive = np.random.default_rng(2), [], []
    for _ in range(150):
        fit = cg.fit(cg.LatentNormal("a b c", method="pairwise"), sample(rng, 500))
        own.append(fit.test_zeros([("a", "c")]).p_value)
        naive.append(abs(np.arctanh(fit.partial_correlation.loc["a", "c"])) * np.sqrt(496) > 1.96)
    assert stats.kstest(own, "uniform").pvalue > 0.05
    assert np.mean(naive) > 0.25


@pytest.mark.parametrize("method", ["ml", "pairwise"])
def test_selection_finds_the_underlying_chain(method):
    fit = cg.fit(cg.LatentNormal("a b c y"), sample(np.random.default_rng(3), 1500), method=method)
    chosen = fit.select_zeros()
    assert set(map(frozenset, chosen.graph.edges)) == {
        frozenset("ab"),
        frozenset("bc"),
        frozenset("cy"),
    }
    assert (fit.method, chosen.df) == (method, 3)
    assert ((fit.correlation - TRUTH).abs() <= 3 * fit.correlation_se + 1e-12).all(axis=None)


@pytest.mark.parametrize("method", ["ml", "two-step"])
def test_an_empty_cell_gives_the_boundary_and_says_so(method):
    table = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "count": [0, 30, 25, 10]}
    found = cg.correlation(table, "a", "b", method=method)
    assert (found.estimate, found.se, found.kind) == (-1, None, "tetrachoric")
    assert "correlation on the boundary" in codes(found)
    corrected = cg.correlation(table, "a", "b", method=method, correction=0.5)
    assert -1 < corrected.estimate < -0.9
    assert note_of(corrected, "empty cells filled").figures["correction"] == 0.5
    apart = cg.correlation(
        {"a": [0] * 5 + [1] * 5, "x": np.arange(10) + 0.5}, "a", "x", method=method
    )
    assert (apart.estimate, apart.se) == (1, None)


def test_an_empty_cell_in_a_larger_model_is_reported():
    frame = sample(np.random.default_rng(4), 200)
    fit = cg.fit(cg.LatentNormal("a c y"), frame[~(frame["a"] & ~frame["c"])])
    assert (fit.converged, fit.correlation_se, fit.partial_correlation) == (False, None, None)
    assert "singular correlations" in codes(fit)


def test_a_matrix_that_is_not_positive_definite_is_not_patched():
    counts = np.array([1, 20, 20, 3, 20, 3, 3, 1]).reshape(2, 2, 2) * [
        [[1, 1], [1, 0]],
        [[1, 0], [0, 1]],
    ]
    fit = cg.fit(cg.LatentNormal("ABC", method="pairwise"), slow.as_data(counts))
    assert np.linalg.eigvalsh(fit.correlation)[0] < 0
    assert fit.partial_correlation is None
    assert "not positive definite" in codes(fit)
    mended = fit.repaired()
    assert np.linalg.eigvalsh(mended)[0] > 0
    assert mended.attrs["largest change"] == pytest.approx(
        (mended - fit.correlation).abs().max(axis=None)
    )
    with pytest.raises(cg.DataError, match="not positive definite"):
        fit.select_zeros()


def test_one_outlier_against_a_strong_correlation():
    counts = np.array([[900, 40, 0, 1], [40, 900, 40, 0], [0, 40, 900, 40], [0, 0, 40, 900]])
    full, two_step = (
        cg.correlation(slow.as_data(counts), "A", "B", method=m) for m in ("ml", "two-step")
    )
    assert "latent not converged" not in codes(full)
    assert 0.97 < full.estimate < 0.999
    assert full.estimate == pytest.approx(two_step.estimate, abs=0.002)


def test_a_step_of_a_chain_predicts_and_simulates():
    frame = sample(np.random.default_rng(5), 300, 0.4)
    fit = cg.fit(["[z]", cg.LatentNormal("a b"), "y ~ a + b"], frame)
    step, drawn = fit.steps[1], fit.simulate(100_000, seed=0)
    assert fit.loglik == pytest.approx(sum(step.loglik for step in fit.steps))
    assert set(fit.graph.predecessors("a")) == {"z", "b"}
    assert fit.predict({"z": [2.0]}, "a")[0] == pytest.approx(
        special.ndtr(2 * step.params["a", "z"] - step.thresholds["a"][0])
    )
    assert_allclose(
        drawn.groupby(["a", "b"]).size() / 100_000, fit.expected("a b") / 300, atol=0.005
    )


def test_many_items_go_pair_by_pair_and_agree_with_single_pairs():
    rng = np.random.default_rng(6)
    items = pd.DataFrame(
        np.digitize(rng.normal(size=(300, 1)) + rng.normal(size=(300, 14)), [-1, 0, 1])
    ).add_prefix("q")
    fit = cg.fit(cg.LatentNormal(items.columns), items)
    assert fit.method == "pairwise"
    assert "The strongest correlations" in str(fit)
    assert fit.simulate(10, seed=0).shape == (10, 14)
    for x, y in combinations(["q0", "q5", "q13"], 2):
        alone = cg.correlation(items, x, y, method="two-step")
        assert (fit.correlation.loc[x, y], fit.correlation_se.loc[x, y]) == pytest.approx(
            (alone.estimate, alone.se), rel=1e-4
        )


def test_no_order_is_taken_from_the_alphabet(people):
    with pytest.raises(cg.ModelError, match="Give their order"):
        cg.correlation(people, "g", "x")
    assert cg.correlation(people, "x", "y").estimate == pytest.approx(people["x"].corr(people["y"]))


@pytest.mark.parametrize("method", ["ml", "pairwise"])
def test_a_variable_that_its_covariates_determine_has_no_correlations(method):
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    frame = pd.DataFrame({"x": x, "a": x > 0, "b": y > 0})
    with pytest.raises(cg.DataError, match="predict a perfectly"):
        cg.fit(cg.LatentNormal("a, b", method=method), frame, given="x")


def test_a_likelihood_that_is_highest_at_a_singular_matrix_is_followed_to_its_supremum():
    cells = [(0, 0, 0, 957), (0, 1, 0, 257), (0, 1, 1, 895), (1, 0, 0, 891)]
    table = pd.DataFrame(cells, columns=[*"abc", "people"])
    fit = cg.fit(cg.LatentNormal("a, b, c"), cg.read(table, count="people"))
    saturated = table["people"] @ np.log(table["people"] / 3000)
    assert fit.loglik == pytest.approx(saturated, abs=0.01)
    assert fit.correlation_se is None
