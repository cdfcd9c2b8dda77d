"""Intervals and tests that are corrected for small samples. `calibration/` shows that they hold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import chaingraph as cg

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
    assert_allclose(cg.correlation(few, "x", "y").conf_int(0.9), expected, 1e-5)
    assert_allclose(cg.fit(cg.LatentNormal("x, y"), few).effects(0.9)[LIMITS], [expected], 1e-5)


def test_a_measurement_in_a_latent_normal_model_has_the_intervals_of_its_regression(people):
    few = people.head(20)
    fit = cg.fit(cg.LatentNormal("y, w"), few, given="x, h")
    assert_allclose(fit.conf_int().loc["y"], cg.fit("y ~ h + x", few).conf_int(), 1e-5)


def test_among_few_people_the_default_is_the_score_shrunk_for_the_coefficients(people):
    few = people.head(30)
    default, score = (cg.test(few, "z", "w", "x, h", method=m) for m in (None, "score"))
    assert default.method == "score"
    assert default.statistic == pytest.approx(score.statistic * 27 / 30)
    assert default.p_value == pytest.approx(stats.chi2.sf(default.statistic, 1))


def test_the_thresholds_of_an_ordinal_response_alone_have_the_errors_of_logits():
    frame = pd.DataFrame({"y": ["low", "middle", "high"], "count": [20, 50, 30]})
    fit = cg.fit("y ~ 1", cg.read(frame, ordinal={"y": frame["y"].tolist()}))
    assert_allclose(fit.thresholds_se, np.sqrt([1 / 20 + 1 / 80, 1 / 70 + 1 / 30]), 1e-6)
