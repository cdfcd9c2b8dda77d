"""Intervals and tests that are corrected for small samples. `calibration/` shows that they hold."""

import numpy as np
import pandas as pd
import pytest
from notes import codes
from numpy.testing import assert_allclose
from scipy import stats

import chaingraph as cg
from chaingraph.families.regression import score_simulation
from chaingraph.families.regression.fitted import FittedRegression
from chaingraph.families.regression.score_tests import ScoreTests
from chaingraph.families.workspace import Workspace
from chaingraph.inference.by_regression import rival_regressions

LIMITS = ["lower", "upper"]


def two_groups(events, sizes):
    counts = [count for k, n in zip(events, sizes, strict=True) for count in (n - k, k)]
    return pd.DataFrame({"g": [0, 0, 1, 1], "y": [0, 1, 0, 1], "count": counts})


@pytest.mark.parametrize("method", ["ml", "ls"])
def test_a_risk_difference_spans_the_intervals_of_wald_and_of_agresti_and_caffo(method):
    # From statsmodels' confint_proportions_2indep: the lower by "agresti-caffo", the upper "wald".
    fit = cg.fit("y ~ g", two_groups((1, 50), (10, 90)), link="identity", method=method)
    assert_allclose(fit.effects()[LIMITS], [[0.1536368, 0.6679517]], atol=1e-6)
    assert_allclose(fit.conf_int().loc[["g[T.1]"]], fit.effects()[LIMITS])


def test_risks_of_0_and_1_still_have_an_interval():
    effect = cg.fit("y ~ g", two_groups((0, 12), (8, 12)), link="identity").effects().iloc[0]
    p, n = np.array([1 / 10, 13 / 14]), np.array([10, 14])
    assert effect["estimate"] == pytest.approx(1)
    assert effect["lower"] == pytest.approx(p[1] - p[0] - 1.959964 * np.sqrt(p @ ((1 - p) / n)))


def test_a_correlation_of_measurements_has_fishers_interval(people):
    few = people.head(15)
    expected = stats.pearsonr(few["x"], few["y"]).confidence_interval(0.9)
    assert_allclose(cg.correlation(few, "x", "y", vcov="model").conf_int(0.9), expected, 1e-5)
    fit = cg.fit(cg.LatentNormal("x, y"), few, vcov="model")
    assert_allclose(fit.effects(0.9)[LIMITS], [expected], 1e-5)


def test_a_measurement_in_a_latent_normal_model_has_the_intervals_of_its_regression(people):
    few = people.head(20)
    fit = cg.fit(cg.LatentNormal("y, w"), few, given="x, h")
    assert_allclose(fit.conf_int().loc["y"], cg.fit("y ~ h + x", few).conf_int(), 1e-5)


def test_among_few_people_the_default_is_the_score_shrunk_for_the_coefficients(people):
    few = people.head(30)
    default, score = (cg.test(few, "z", "w", "x, h", method=m) for m in (None, "score"))
    assert default.method == "score"
    assert default.statistic == pytest.approx(score.statistic * 27 / 30)
    assert default.p_value == pytest.approx(stats.chi2.sf(default.statistic, 1), abs=0.1)


@pytest.mark.parametrize("response", ["z", "g", "rating"])
def test_the_simulated_score_has_the_mean_of_chi_squared_and_holds_the_observed_one(
    people, response
):
    rated = people.assign(rating=np.digitize(people["y"], [9, 11, 13]))
    data = cg.read(rated, ordinal=["rating"]).complete([response, "x", "h"])
    smaller, larger = rival_regressions(data, response, "h", ["x"], None)
    tests = ScoreTests(smaller, Workspace(data))
    columns = FittedRegression.of(larger, Workspace(data)).columns
    scores, added = score_simulation._efficient_scores(tests, columns), tests.added(columns)
    total = scores[np.arange(data.n), data.table.columns[response]].sum(axis=0)
    assert total @ total == pytest.approx(added.statistic)
    draws = score_simulation.score_draws(tests, columns)(np.random.default_rng(0))
    assert np.mean([next(draws)[0] for _ in range(4000)]) == pytest.approx(added.df, rel=0.08)


def test_a_small_group_in_a_large_sample_has_a_binomial_tail():
    # 4 of the 6 have the event, against a fifth of 6,000. Only 5 and 6 are further out.
    x = np.random.default_rng(0).normal(size=6006)
    y = np.append(np.arange(6000) % 5 == 0, [True] * 4 + [False] * 2)
    test = cg.test({"y": y, "g": np.arange(6006) >= 6000, "x": x}, "y", "g", "x")
    assert stats.binom.sf(4, 6, 0.2) < test.p_value < 1.3 * stats.binom.sf(3, 6, 0.2)
    assert test.p_value > stats.chi2.sf(test.statistic, 1)


def test_a_zero_among_measurements_is_tested_as_fisher_did(people):
    few = people.head(20)
    zeros = cg.fit(cg.LatentNormal("x, y, w"), few, vcov="model").test_zeros([("x", "w")])
    z = np.arctanh(zeros.estimates["x"]["w"]) * np.sqrt(20 - 1 - 3)
    assert zeros.p_value == pytest.approx(2 * stats.norm.sf(abs(z)), 1e-4)


def test_a_crowded_logit_also_spans_the_interval_of_a_refit_with_people_added(people):
    few, model = people.head(40), "z ~ y + w + h"
    shares = few["z"].value_counts()
    added = [few.assign(z=level, count=2 * own) for level, own in shares.items()]
    refit = cg.fit(model, cg.read(pd.concat([few.assign(count=1600), *added]), count="count"))
    fit = cg.fit(model, few)
    ends = [
        own.params["y"] + sign * 1.959964 * own.se["y"] * scale
        for own, scale, sign in [(refit, 40, -1), (fit, 1, 1)]
    ]
    assert_allclose(fit.conf_int().loc["y"], ends, 1e-5)
    assert "few events" in codes(fit)


def test_the_thresholds_of_an_ordinal_response_alone_have_the_errors_of_logits():
    frame = pd.DataFrame({"y": ["low", "middle", "high"], "count": [20, 50, 30]})
    fit = cg.fit("y ~ 1", cg.read(frame, ordinal={"y": frame["y"].tolist()}))
    assert_allclose(fit.thresholds_se, np.sqrt([1 / 20 + 1 / 80, 1 / 70 + 1 / 30]), 1e-6)
