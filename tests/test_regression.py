import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from notes import codes, note_of
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from slow import seeds

import chaingraph as cg

# Cox and Wermuth, Table 3, as corrected: coefficients, their variances and the log likelihood.
TABLE_3 = [
    ("logit", "ml", [4.524274, -0.566585], [3.388472, 0.049119], -36.293209),
    ("probit", "ml", [2.819103, -0.352506], [1.196646, 0.017249], -36.263987),
    ("identity", "ls", [1.523779, -0.128140], [0.120492, 0.001681], -36.138850),
    ("identity", "ml", [1.614544, -0.138575], [0.105675, 0.001451], -36.110907),
]


@pytest.mark.parametrize(("link", "method", "params", "variances", "loglik"), TABLE_3)
def test_table_3(link, method, params, variances, loglik):
    fit = cg.fit("success ~ stage", cg.example("pain"), link=link, method=method)
    assert_allclose([*fit.params, *fit.se**2, fit.loglik], [*params, *variances, loglik], atol=1e-6)


def test_lack_of_fit_of_the_weck_regression():
    fit = cg.fit("changed_field ~ poorly_integrated + changed_school", cg.example("weck"))
    assert (fit.deviance, fit.df) == (pytest.approx(0.153636, abs=1e-6), 1)


@pytest.mark.parametrize(
    "right",
    ["g*h + x", "x*g", "g:h", "0 + g + h", "g:h - 1", "g/h", "x:g", "(g + h + x)^2 - g:x",
     "h + z:g:h", "log(x) + np.sqrt(w):h + I(x**2/10) + C(g)", "I((x - 1.5)**2) + I(-w)",
     "g*h*z"],
)  # fmt: skip
def test_columns_are_formulaics(people, right):
    matrix = formulaic.model_matrix(right, people)
    fit = cg.fit(f"y ~ {right}", people)
    assert list(fit.params.index) == list(matrix.columns)
    assert_allclose(fit.params, np.linalg.lstsq(matrix, people["y"])[0], atol=1e-8)


def test_a_line_has_t_intervals(people):
    line, fit = stats.linregress(people["x"], people["y"]), cg.fit("y ~ x", people, vcov="model")
    reach = stats.t.ppf(0.95, 298) * line.stderr
    assert_allclose(fit.conf_int(0.9).loc["x"], [line.slope - reach, line.slope + reach])
    assert_allclose(fit.effects(0.9)[["lower", "upper"]], [fit.conf_int(0.9).loc["x"]])
    assert fit.r_squared == pytest.approx(line.rvalue**2)
    assert (fit.residuals(people)["pearson"] ** 2).sum() == pytest.approx(300)


def test_a_transformed_response_counts_the_jacobian(people):
    logged = cg.fit("v ~ x", people.assign(v=np.log(people["w"])))
    assert cg.fit("log(w) ~ x", people).loglik == pytest.approx(
        logged.loglik - np.log(people["w"]).sum()
    )


@pytest.mark.parametrize("model", ["y ~ g*x", "z ~ g*x", "g ~ x + y"])
def test_shifting_and_scaling_change_nothing(people, model):
    moved = people.assign(x=people["x"] + 1e9, w=people["w"] * 1e-6)
    assert cg.fit(model + " + w", moved).loglik == pytest.approx(
        cg.fit(model + " + w", people).loglik, abs=1e-4
    )


@pytest.mark.parametrize(("link", "cdf"), [("logit", special.expit), ("probit", special.ndtr)])
def test_ordinal_fit_against_direct_maximisation(nhefs, link, cdf):
    frame = nhefs.to_frame()
    codes, x = frame["exercise"].cat.codes, np.column_stack([frame["age"], frame["sex"] == "male"])
    fit = cg.fit("exercise ~ age + sex", nhefs, link=link)

    def loglik(values):
        cuts, eta = np.r_[-np.inf, values[:2], np.inf], x @ values[2:]
        return np.log(cdf(cuts[codes + 1] - eta) - cdf(cuts[codes] - eta)).sum()

    estimate, steps = np.r_[fit.thresholds, fit.params], 1e-4 * np.eye(4)
    assert fit.loglik == pytest.approx(loglik(estimate))
    assert (
        -optimize.minimize(lambda v: -loglik(v), estimate, method="Nelder-Mead").fun
        < fit.loglik + 1e-8
    )
    curvature = [
        [
            loglik(estimate + a + b)
            - loglik(estimate + a - b)
            - loglik(estimate - a + b)
            + loglik(estimate - a - b)
            for a in steps
        ]
        for b in steps
    ]
    assert_allclose(
        fit.se, np.sqrt(np.diag(np.linalg.inv(-np.array(curvature) / 4e-8)))[2:], rtol=1e-4
    )
    assert_allclose(np.log(fit.predict(frame).to_numpy()[frame.index, codes]).sum(), fit.loglik)


def test_a_multinomial_logit_is_a_conditional_log_linear_model():
    data = cg.example("admissions")
    regression = cg.fit("department ~ gender + admission", data)
    table = cg.fit("[department gender][department admission]", data, given="gender, admission")
    assert_allclose(
        [regression.loglik, regression.deviance, regression.df],
        [table.loglik, table.deviance, table.df],
    )
    assert_allclose(np.sort(regression.effects()["upper"]), np.sort(table.effects()["upper"]))
    assert regression.params["B", "gender[T.male]"] == pytest.approx(
        np.log(table.effects()["estimate"][0])
    )


@given(seeds)
def test_the_identity_link_finds_the_constrained_maximum(rng):
    x = np.column_stack([np.ones(25), rng.normal(size=(25, 2))])
    y = np.r_[0, 1, 2 * x[2:, 1] + rng.logistic(size=23) > 0]
    fit = cg.fit("y ~ a + b", {"y": y, "a": x[:, 1], "b": x[:, 2]}, link="identity")
    direct = optimize.minimize(
        lambda beta: -np.log(np.maximum(np.where(y, x @ beta, 1 - x @ beta), 1e-12)).sum(),
        [0.5, 0, 0],
        constraints=optimize.LinearConstraint(x, 0, 1),
        method="SLSQP",
        tol=1e-12,
    )
    fitted = x @ fit.params
    assert -1e-9 < fitted.min() < fitted.max() < 1 + 1e-9
    assert fit.loglik == pytest.approx(-direct.fun, abs=1e-6)
    assert any("boundary" in code for code in codes(fit)) == (
        min(fitted.min(), 1 - fitted.max()) < 1e-9
    )


def test_least_squares_counts_the_probabilities_outside(people):
    fit = cg.fit("z ~ y", people, link="identity", method="ls")
    outside = (~fit.predict(people).between(0, 1)).sum()
    assert note_of(fit, "probability out of range").figures["people"] == outside
    assert (fit.loglik, fit.bic) == (None, None)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_partial_separation_names_its_term_and_keeps_the_rest(people, link):
    people.loc[people["g"] == "c", "z"] = "yes"
    fit, rest = (
        cg.fit("z ~ g + x", rows, link=link) for rows in (people, people[people["g"] != "c"])
    )
    assert fit.params["g[T.c]"] == np.inf
    assert fit.conf_int().loc["g[T.c]"].isna().all()
    assert note_of(fit, "separation").figures["terms"] == ["g[T.c]"]
    assert not fit.converged
    assert_allclose(
        [fit.loglik, fit.params["x"], fit.se["x"]], [rest.loglik, rest.params["x"], rest.se["x"]]
    )
    assert (fit.predict(people)[people["g"] == "c"] == 1).all()


def test_complete_separation_predicts_nothing_in_the_gap():
    fit = cg.fit("y ~ x", {"x": [1.5, 2, 3, 7, 8, 9], "y": [0, 0, 0, 1, 1, 1]})
    assert fit.loglik == pytest.approx(0, abs=1e-8)
    assert list(fit.params) == [-np.inf, np.inf]
    assert_allclose(fit.predict({"x": [0, 5, 20]}), [0, np.nan, 1])


@pytest.mark.parametrize("ordinal", [None, {"g": ["a", "b", "c"]}])
def test_separation_with_three_levels(people, ordinal):
    people.loc[people["h"] == "q", "g"] = "c"
    fit = cg.fit("g ~ h + w", cg.read(people, ordinal=ordinal))
    assert note_of(fit, "separation").figures["terms"] == ["h[T.q]"]
    assert fit.loglik == pytest.approx(
        cg.fit("g ~ w", cg.read(people[people["h"] == "p"], ordinal=ordinal)).loglik
    )
    assert_allclose(fit.predict({"h": ["q"], "w": [2.0]}), [[0, 0, 1]])


def test_a_steep_curve_is_not_separation():
    x = np.r_[np.linspace(-100, 100, 200), 0.2, 0.3]
    fit = cg.fit("y ~ x", {"x": x, "y": np.r_[x[:200] > 0, True, False]})
    assert fit.converged
    assert np.isfinite(fit.se).all()


def test_a_total_beside_its_parts(people):
    people["total"] = people["x"] + people["w"]
    fit = cg.fit("y ~ x + w + total + g", people)
    assert note_of(fit, "dependent columns").figures["terms"] == ["x", "w", "total"]
    assert list(fit.params.index[fit.params.isna()]) == ["x", "w", "total"]
    assert_allclose(fit.predict(people), cg.fit("y ~ x + w + g", people).predict(people))
    with pytest.raises(cg.DataError, match="exact function of x and w"):
        cg.fit("total ~ x + w + g", people)


def test_effects_follow_interactions_and_curves(people):
    fit = cg.fit("y ~ g*x + w + I(w**2)", people)
    effects = fit.effects().set_index(["variable", "contrast", "where"])["estimate"]
    beta = fit.params
    assert effects["x", "per unit", "g = b"] == pytest.approx(beta["x"] + beta["g[T.b]:x"])
    median = np.quantile(people["w"], 0.5, method="inverted_cdf")
    assert effects["w"].iloc[1] == pytest.approx(beta["w"] + 2 * beta["I(w ** 2)"] * median)


def test_every_spelling_of_the_event_gives_the_same_sign(people):
    event = people["z"] == "yes"
    spellings = [people["z"], event, event.astype(int), event.map({True: "Yes", False: "no"})]
    assert len({round(cg.fit("z ~ y", people.assign(z=z)).params["y"], 9) for z in spellings}) == 1


def test_prediction_keeps_the_index_and_refuses_an_unseen_level(people):
    fit = cg.fit("y ~ g + x", people)
    predicted = fit.predict(pd.DataFrame({"g": ["a", None], "x": [1.0, 2.0]}, index=["u", "v"]))
    assert list(predicted.isna().items()) == [("u", False), ("v", True)]
    with pytest.raises(cg.DataError, match="g has no level 'd'"):
        fit.predict({"g": ["d"], "x": [1.0]})


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("y ~ x", {"link": "probit"}, "y is continuous"),
        ("g ~ x", {"link": "probit"}, "give their order"),
        ("z ~ x", {"method": "ls"}, "needs link='identity'"),
        ("z ~ x", {"link": "logistic"}, "Did you mean 'logit'"),
        ("z ~ x", {"variance": "heterogeneous"}, "`variance` applies only"),
        ("[g h]", {"link": "logit"}, "`link` applies only"),
        ("y ~ log(x - 10)", {}, "no finite value where x ="),
        ("y ~ log(g)", {}, "which is discrete"),
        ("y ~ C(x)", {}, "declare it discrete"),
        ("y ~ y + x", {}, "both sides"),
        (cg.Regression("z ~ x", link="logit"), {"link": "probit"}, "contradicts"),
        (cg.Model("[g x]"), {}, "x is continuous"),
    ],
)
def test_what_does_not_apply_is_refused(people, model, options, message):
    with pytest.raises(cg.Error, match=message):
        cg.fit(model, people, **options)


@pytest.mark.parametrize("method", ["ml", "ls"])
def test_a_group_without_events_keeps_the_usual_interval(method):
    table = {"e": [0, 0, 1, 1], "d": [0, 1, 0, 1], "count": [10000, 0, 9900, 100]}
    fit = cg.fit("d ~ e", table, link="identity", method=method)
    assert_allclose(fit.se, [np.nan, np.sqrt(0.01 * 0.99 / 10000)])
