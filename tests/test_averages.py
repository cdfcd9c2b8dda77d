"""Average effects, against predicting for everyone and against resampling."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from test_amounts import patients

import chaingraph as cg
from chaingraph.cli import main

MODELS = {
    "linear": ("cost ~ g*spline(x, 3)", {}),
    "logit": ("ill ~ g*x + years", {}),
    "probit": ("ill ~ g + I(x**2) + x", {"link": "probit"}),
    "nominal": ("kind ~ g + x", {}),
    "ordinal": ("rating ~ g + x", {}),
    "poisson": ("visits ~ g + x + offset(log(years))", {"family": "poisson"}),
    "gamma": ("cost ~ g + x", {"family": "gamma"}),
    "two-part": ("spent ~ g + x", {"family": "two-part"}),
}


def people(n=400, seed=0):
    frame = patients(n, seed)
    rating = np.digitize(frame.cost, [80, 160, 300])
    return frame.assign(
        rating=pd.Categorical(rating, ordered=True), kind=np.array(list("pqrp"))[rating]
    )


def averaged(fit, frame):
    return np.atleast_1d(fit.predict(frame).mean())


@pytest.mark.parametrize("name", MODELS)
def test_average_effects_are_those_of_predicting_for_everyone(name):
    (model, options), frame = MODELS[name], people()
    fit = cg.fit(model, frame, **options)
    effects = fit.average_effects(frame, by_level=True)
    means = {level: averaged(fit, frame.assign(g=level)) for level in "abc"}
    expected = np.r_[means["b"] - means["a"], means["c"] - means["a"]]
    assert_allclose(effects.query("variable == 'g'").estimate, expected, 1e-7)
    low, high = (averaged(fit, frame.assign(x=frame.x + step)) for step in (-1e-4, 1e-4))
    assert_allclose(effects.query("variable == 'x'").estimate, (high - low) / 2e-4, 1e-5)
    ratios = fit.average_effects(frame, "ratio", by_level=True)
    assert_allclose(ratios.query("contrast == 'b vs a'").estimate, means["b"] / means["a"], 1e-7)
    predicted = fit.average_predictions(frame, "g", by_level=True)
    assert_allclose(predicted.estimate, np.concatenate(list(means.values())), 1e-7)


@pytest.mark.parametrize("name", ["logit", "ordinal", "poisson", "two-part"])
def test_their_errors_are_those_of_the_jackknife(name):
    (model, options), frame = MODELS[name], people(1200)

    def effects(rows, **design):
        data = cg.read(rows, **design)
        return cg.fit(model, data, **options).average_effects(data)

    left_out = np.array([effects(frame[frame.town != town]).estimate for town in range(25)])
    assert_allclose(effects(frame, cluster="town").se, np.sqrt(24 * left_out.var(axis=0)), 0.12)


def test_the_error_of_the_fit_is_that_of_statsmodels_and_the_people_add_a_little():
    frame = people().assign(ill=lambda f: 1 * f.ill)
    peer = smf.logit("ill ~ x + years", frame).fit(disp=False).get_margeff()
    effects = cg.fit("ill ~ x + years", frame).average_effects(frame)
    assert_allclose(effects.estimate, peer.margeff, 1e-6)
    assert (effects.se > peer.margeff_se).all()
    assert (effects.se < 1.03 * peer.margeff_se).all()


def test_a_mean_score_is_the_sum_of_its_levels():
    frame = people()
    fit = cg.fit("rating ~ x", frame)
    [row], levels = (
        fit.average_effects(frame).itertuples(),
        fit.average_effects(frame, by_level=True),
    )
    assert row.outcome == "mean score"
    assert row.estimate == pytest.approx(levels.estimate @ np.arange(4))


@pytest.mark.parametrize(
    ("formula", "other", "given"),
    [
        ("ill ~ g + x", "[ill g][ill x]", "g, x"),
        ("kind ~ g*x", "[kind g x]", "g, x"),
        ("cost ~ g + x", "[cost g][cost x]", "g, x"),
        (cg.Regression("rating ~ g + x", link="probit"), cg.LatentNormal("rating, ill"), "g, x"),
    ],
)
def test_every_family_has_the_averages_of_the_regression_that_it_implies(formula, other, given):
    frame = people()
    expected = cg.fit(formula, frame).average_effects(frame)
    pairwise = {} if isinstance(other, str) else {"method": "pairwise"}
    found = cg.fit(other, frame, given=given, **pairwise).average_effects(frame)
    found = found[found.response == expected.response[0]]
    assert found.iloc[:, :5].equals(expected.iloc[:, :5])
    assert_allclose(found.estimate, expected.estimate, 1e-4)
    assert_allclose(found.se, expected.se, 0.1 if pairwise else 1e-4)


def test_a_chain_and_a_loaded_fit_have_them_too(tmp_path):
    frame = people()
    fit = cg.fit(["[g x]", "cost ~ g*x", "ill ~ cost + x"], frame, family={"cost": "gamma"})
    fit.save(tmp_path / "fit.json")
    effects, loaded = (f.average_effects(frame) for f in (fit, cg.load(tmp_path / "fit.json")))
    assert set(effects.response) == {"g", "x", "cost", "ill"}
    assert_allclose(loaded[["estimate", "se"]], effects[["estimate", "se"]], 1e-6)
    measures = fit.average_effects(frame, "odds ratio").groupby("response").measure.first()
    assert (measures["ill"], measures["cost"]) == ("odds ratio", "ratio of means")
    with pytest.raises(cg.ModelError, match="has odds"):
        fit.steps[1].average_effects(frame, "odds ratio")


def test_other_people_with_fewer_levels_may_be_averaged_over():
    frame = people()
    fit, others = cg.fit("ill ~ g*x", frame), frame.query("g != 'a'")[["g", "x"]]
    effect = fit.average_effects(others).query("contrast == 'b vs a'").estimate.item()
    low, high = (averaged(fit, others.assign(g=level)).item() for level in "ab")
    assert effect == pytest.approx(high - low)


def test_an_effect_that_the_data_leave_open_is_not_given():
    frame = people().query("not (g == 'c' and rating == 0)")
    effects = cg.fit("cost ~ g*rating", frame).average_effects(frame).set_index("contrast")
    assert np.isnan(effects.estimate["c vs a"])
    assert np.isfinite(effects.upper["b vs a"])


def test_a_line_held_by_the_boundary_has_the_effects_of_least_squares(tmp_path):
    data = cg.example("nhefs")
    fit = cg.fit("died ~ sex + age", data, link="identity")
    fit.save(tmp_path / "fit.json")

    # The figures are those of statsmodels' OLS, with HC3 errors.
    for effects in fit.effects(), cg.load(tmp_path / "fit.json").effects():
        assert_allclose(effects.estimate, [0.075987, 0.015020], rtol=1e-4)
        assert_allclose(effects.se, [0.017373, 0.000749], rtol=0.005)
    assert fit.params["age"] < 0.012
    table = fit.effects_table(data).to_frame()
    assert_allclose(table["estimate"].dropna(), fit.effects().estimate)
    assert set(fit.average_effects(data).measure) == {"boundary estimate"}
    groups = pd.DataFrame({"g": [0] * 20 + [1] * 20, "y": [0] * 30 + [1] * 10})
    assert cg.fit("y ~ g", groups, link="identity").effects().lower.notna().all()


def test_such_a_line_has_errors_that_allow_for_clusters():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    frame = pd.DataFrame({"x": x, "a": (rng.logistic(2.5 * x) > 0) * 1, "person": range(300)})
    repeated = cg.read(pd.concat([frame] * 10, ignore_index=True), cluster="person")
    centred = x - x.mean()
    residuals = frame["a"] - np.polyval(np.polyfit(x, frame["a"], 1), x)
    sandwich = np.linalg.norm(centred * residuals) / (centred @ centred)

    for data in frame[["x", "a"]], repeated:
        [row] = cg.fit("a ~ x", data, link="identity").effects().itertuples()
        assert row.se == pytest.approx(sandwich, rel=0.03)
        assert row.upper - row.lower > 2 * 1.96 * sandwich


def test_the_plot_and_the_command(tmp_path, capsys):
    frame = people()
    fit = cg.fit("ill ~ g + spline(x, 3)", frame)
    table, ax = fit.average_predictions(frame, "x"), cg.plots.averages(fit, "x", frame)
    assert_allclose(ax.lines[0].get_ydata(), table.estimate)
    assert (table.lower > 0).all()
    assert (table.upper < 1).all()
    frame.to_csv(path := tmp_path / "people.csv", index=False)
    main(["average", str(path), str(fit.model), "--scale", "ratio", "--json"])
    rows = json.loads(capsys.readouterr().out)["averages"]
    assert_allclose([row["estimate"] for row in rows], fit.average_effects(frame, "ratio").estimate)
    main(["average", str(path), "kind ~ g", "--against", "g", "--plot", str(tmp_path / "g.svg")])
    assert "95% interval" in capsys.readouterr().out
    assert (tmp_path / "g.svg").exists()


def test_the_curve_of_an_analysis_is_adjusted_for_variables_without_an_edge():
    rng = np.random.default_rng(3)
    z, noise, error = rng.normal(size=(3, 400))
    frame = pd.DataFrame({"z": z, "x": z + noise, "y": 1.1 * z + noise + error})
    analysis = cg.analyse(frame, order="z < x < y", forbid=["z, y"], resamples=0)
    slope = analysis.average_effects().query("response == 'y' and variable == 'x'")["estimate"]

    x, y = cg.plots.averages(analysis, "x").lines[0].get_data()

    assert (y[-1] - y[0]) / (x[-1] - x[0]) == pytest.approx(slope.item())
    assert analysis.fit.params["y", "x"] != pytest.approx(slope.item(), abs=0.01)
    assert analysis.fit.has_adjusted_effects
