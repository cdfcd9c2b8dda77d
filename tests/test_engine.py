"""What one protocol under all families gives: shared work, and comparisons across them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import chaingraph as cg
from chaingraph.families.regression import fitted
from chaingraph.families.regression.fitted import FittedRegression
from chaingraph.families.regression.problem import Problem
from chaingraph.families.workspace import Workspace


@pytest.fixture
def rated(people):
    return cg.read(people.assign(r=np.digitize(people.y, [9, 11, 13])), ordinal=["r"])


@pytest.mark.parametrize("response", ["z", "g", "r"])
def test_a_warm_start_is_the_smaller_fit_and_ends_where_a_cold_one_does(rated, response):
    workspace = Workspace(rated).on(rated.variables)
    smaller, larger = (cg.Regression(f"{response} ~ {terms}") for terms in ("x", "h + w + x"))
    first = FittedRegression.of(smaller, workspace)
    problem = Problem.of(larger, workspace.data)
    start = fitted.warm_start(problem, [first])
    assert first.response._blocks(problem).fold(lambda b: b.expand(start)).loglik == pytest.approx(
        first.loglik
    )
    warm, cold = (FittedRegression.of(larger, w) for w in (workspace, Workspace(workspace.data)))
    assert_allclose(warm.maximum.values, cold.maximum.values, atol=1e-6)


def test_a_workspace_shares_fits_only_among_the_same_rows(people):
    root = Workspace(cg.read(people.assign(w=people.w.mask(people.x > 11))))
    model = cg.Regression("y ~ x")
    everyone, again, fewer = (FittedRegression.of(model, root.on(n)) for n in ("xy", "xyg", "xyw"))
    assert everyone is again
    assert fewer.loglik == pytest.approx(cg.fit(model, people[people.x <= 11]).loglik)


def test_an_analysis_fits_no_regression_twice(people, monkeypatch):
    built, build = [], Problem.of.__func__

    def counted(cls, model, data):
        built.append((model.response, model.terms))
        return build(cls, model, data)

    monkeypatch.setattr(Problem, "of", classmethod(counted))
    cg.analyse(people, order="g < x < w < y", resamples=0, criterion="bic")
    assert len(built) == len(set(built)) > 10


def test_a_gaussian_chain_of_formulas_has_the_deviance_of_its_brackets(people):
    formulas = cg.fit(["x ~ 1", "y ~ x", "w ~ y"], people)
    brackets = cg.fit("[x y][y w]", people)
    for figure in ("deviance", "df", "p_value"):
        assert getattr(formulas, figure) == pytest.approx(getattr(brackets, figure))
    with_groups = cg.fit(["y ~ g + x", "w ~ y"], people)
    same = cg.fit("[g x y][y w]", people, given="g, x")
    assert (with_groups.deviance, with_groups.df) == (pytest.approx(same.deviance), same.df)
    assert cg.fit(["x ~ 1", "y ~ log(x)"], people).deviance is None


def test_latent_fits_with_fewer_and_more_covariates_are_compared(rated):
    pair = cg.LatentNormal("r, z")
    smaller, larger = cg.fit(pair, rated, given="w"), cg.fit(pair, rated, given="w, h")
    test = cg.compare(smaller, larger, rated)
    assert (test.statistic, test.df) == (pytest.approx(2 * (larger.loglik - smaller.loglik)), 2)
    assert test.p_value == pytest.approx(test.p_chi2, abs=0.02)
    with pytest.raises(cg.ModelError, match="not nested"):
        cg.compare(larger, smaller, rated)


def test_pairwise_fits_are_compared_by_walds_statistic(rated):
    pair = cg.LatentNormal("r, z", method="pairwise")
    smaller, larger = cg.fit(pair, rated), cg.fit(pair, rated, given="h")
    slopes, test = larger.params, cg.compare(smaller, larger, rated)
    assert test.statistic == pytest.approx(slopes @ np.linalg.solve(larger.cov_params(), slopes))
    assert stats.chi2.sf(test.statistic, 2) < test.p_value < stats.chi2.sf(test.statistic, 2) + 0.03


def test_a_latent_model_lies_between_independence_and_the_saturated_table():
    counts = [[60, 35, 15], [30, 50, 30], [12, 38, 70]]
    table = pd.DataFrame(counts).rename_axis(index="a", columns="b").stack().rename("count")
    data, pair = cg.read(table.reset_index()), cg.LatentNormal("a, b")
    lower, upper = cg.compare("[a][b]", pair, data), cg.compare(pair, "[a b]", data)
    assert (lower.df, upper.df) == (1, 3)
    assert upper.statistic == pytest.approx(cg.fit(pair, data).deviance)
    assert lower.statistic + upper.statistic == pytest.approx(cg.fit("[a][b]", data).deviance)
    with pytest.raises(cg.ModelError, match="not known to lie within"):
        cg.compare("[a b]", pair, data)


def test_a_latent_model_of_measurements_is_compared_as_the_gaussian_one(people):
    test = cg.compare("[x y][y w]", cg.LatentNormal("x, y, w"), people)
    assert test.p_value == pytest.approx(cg.compare("[x y][y w]", "[x y w]", people).p_value)
