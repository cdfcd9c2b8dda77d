import numpy as np
import pandas as pd
import pytest
import slow
import slow_mixed
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import chaingraph as cg


@settings(max_examples=10)
@given(slow.seeds)
def test_prediction_is_bayes_rule_over_the_cells(rng):
    frame = slow_mixed.random_people(rng, "AB", "xyz")
    fit = cg.fit(slow_mixed.random_model(rng, "AB", "xyz"), frame)
    rows = frame.head(6).mask(rng.random((6, 5)) < 0.4)
    events, means = fit.predict(rows, "A"), fit.predict(rows, "z")
    assert events.attrs["method"] == means.attrs["method"] == "exact"
    for index, row in rows.iterrows():
        found = []
        for (a, b), count in fit.expected("AB").items():
            mean, sigma = fit.mean(A=a, B=b), fit.covariance(A=a, B=b)
            weights = []
            for seen in (list(row[list(names)].dropna().index) for names in ("xyz", "xy")):
                density = (
                    stats.multivariate_normal.pdf(row[seen], mean[seen], sigma.loc[seen, seen])
                    if seen
                    else 1
                )
                weights.append(count * density * (row["B"] != 1 - b))
            shift = sigma.loc["z", seen] @ np.linalg.solve(
                sigma.loc[seen, seen], row[seen] - mean[seen]
            )
            found.append((a, weights[0], mean["z"] + shift, weights[1] * (row["A"] != 1 - a)))
        found = np.array(found)
        assert events[index] == pytest.approx(np.average(found[:, 0], weights=found[:, 1]))
        assert means[index] == pytest.approx(np.average(found[:, 2], weights=found[:, 3]))


def test_a_discrete_response_to_an_unknown_normal_takes_quadrature(people):
    fit = cg.fit(["[x]", "y ~ x", cg.Regression("z ~ y", link="probit")], people)
    (a, b), (c, d), variance = fit.steps[1].params, fit.steps[2].params, fit.steps[1].variance
    predicted = fit.predict({"x": [8.0, 12.0]}, "z")
    assert_allclose(
        predicted,
        special.ndtr((c + d * (a + b * np.array([8, 12]))) / np.sqrt(1 + d**2 * variance)),
    )
    assert predicted.attrs["method"] == "quadrature"
    assert "average over y use quadrature" in fit.notes[0]
    assert fit.predict({"y": [8.0]}, "z").attrs["method"] == "exact"

    def moment(power):
        return integrate.quad(
            lambda y: (
                y**power * stats.norm.pdf(y, a + b * 9, variance**0.5) * special.ndtr(c + d * y)
            ),
            -5,
            25,
        )[0]

    assert fit.predict({"x": [9.0], "z": ["yes"]}, "y")[0] == pytest.approx(moment(1) / moment(0))


def test_curves_and_transformed_responses(people):
    fit = cg.fit(["[x]", "log(w) ~ x", "y ~ I(x**2)"], people)
    mean, variance = people["x"].mean(), people["x"].var(ddof=0)
    (a, b), (c, d) = fit.steps[1].params, fit.steps[2].params
    expected = [
        mean,
        np.exp(a + b * mean + (b**2 * variance + fit.steps[1].variance) / 2),
        c + d * (mean**2 + variance),
    ]
    assert_allclose(fit.mean(), expected)
    gain = b * variance / (b**2 * variance + fit.steps[1].variance)
    assert fit.predict({"w": [2.0]}, "x")[0] == pytest.approx(
        mean + gain * (np.log(2) - a - b * mean)
    )


@pytest.mark.parametrize(
    "model",
    [
        "[g y x][y z]",
        ["[g][x]", "[y g x][y z][z x]", "log(w) ~ y"],
        ["[g z]", "[h g]", "y ~ g + z"],
    ],
)
def test_a_large_sample_has_the_fits_moments(people, model):
    fit = cg.fit(model, people)
    sample = fit.simulate(100_000, seed=1)
    pd.testing.assert_frame_equal(fit.simulate(5, seed=2), fit.simulate(5, seed=2))
    assert_allclose(
        sample.groupby(["g", "z"]).size() / 100_000, fit.expected("g z") / 300, atol=0.005
    )
    cell, names = sample.query("g == 'b' and z == 'yes'"), list(fit.mean().index)
    assert_allclose(cell[names].mean(), fit.mean(g="b", z="yes"), atol=0.05)
    assert_allclose(cell[names].cov(), fit.covariance(g="b", z="yes"), atol=0.12)


def test_a_conditional_fit_takes_its_given_variables_from_a_frame(people):
    fit = cg.fit("[z y][y x][y g]", people, given="x g")
    frame = pd.DataFrame({"x": [8.0, 12.0], "g": ["a", "b"]}, index=["u", "v"])
    sample = fit.simulate(frame.loc[["u", "v"] * 20_000], seed=0)
    assert_allclose(sample.groupby(level=0)["y"].mean(), fit.predict(frame, "y"), atol=0.03)
    assert np.isnan(fit.predict({"x": [np.nan], "g": ["a"]}, "z")[0])
    for call in (
        lambda: fit.simulate(10),
        lambda: fit.mean(g="a"),
        lambda: fit.predict(frame[["g"]], "y"),
    ):
        with pytest.raises(cg.ModelError, match=r"conditional on (g and )?x"):
            call()
    with pytest.raises(cg.ModelError, match="x is given"):
        fit.predict(frame, "x")


def test_a_table_predicts_its_fitted_proportions():
    fit = cg.fit(".^2", cg.example("titanic"))
    expected = fit.expected("survived class")["yes"]
    assert_allclose(fit.predict({"survived": ["yes"]}, "class").iloc[0], expected / expected.sum())
    assert not len(fit.simulate(5000, seed=0).query("`class` == 'crew' and age == 'child'"))


def test_residuals_of_each_response_given_the_rest(people):
    residuals = cg.fit(["[g x]", "[z h y][y x]"], people).residuals(people)
    assert list(residuals.index.unique("response")) == list("gxhyz")
    assert_allclose(residuals.loc["x"], cg.fit("x ~ g", people).residuals(people))


def test_rows_to_predict_for_may_be_a_file(people, csv):
    fit = cg.fit("[g x y]", people)
    assert_allclose(
        fit.predict(csv("g,x\na,9\nb,NA\n"), "y"),
        fit.predict({"g": ["a", "b"], "x": [9, None]}, "y"),
    )


def test_sharp_evidence_through_a_curve_refines_the_rule():
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    fit = cg.fit(["[x]", "y ~ I(x**2)"], {"x": x, "y": x**2 + 0.02 * noise})
    (a, b), grid = fit.steps[1].params, np.linspace(-6, 6, 1_000_001)
    weights = stats.norm.pdf(grid, x.mean(), x.std()) * stats.norm.pdf(
        3, a + b * grid**2, fit.steps[1].variance ** 0.5
    )
    assert fit.predict({"y": [3.0]}, "x")[0] == pytest.approx(np.average(grid, weights=weights))


def test_a_logarithm_of_an_unknown_normal_is_averaged_where_it_exists(nhefs):
    fit = cg.fit(["[weight]", "quit ~ log(weight)"], nhefs)
    assert fit.predict({"weight": [70, None]}, "quit")[1] == pytest.approx(428 / 1629, abs=0.002)
    with pytest.raises(cg.DataError, match="too much to average over"):
        cg.fit(["[cigarettes]", "quit ~ log(cigarettes)"], nhefs).expected("quit")


def test_simulation_for_counted_data_draws_every_person():
    data = cg.example("admissions")
    assert (
        len(cg.fit("[admission department]", data, given="department").simulate(data, seed=0))
        == 4526
    )


def test_a_misspelt_column_is_not_taken_for_an_unknown(people):
    with pytest.raises(cg.ModelError, match="Did you mean 'x'"):
        cg.fit("[g x y]", people).predict({"X": [1.0], "g": ["a"]}, "y")
