"""Counts and amounts, offsets, splines and scores, against statsmodels and slow methods."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from notes import codes
from numpy.testing import assert_allclose
from scipy import stats

import chaingraph as cg
from chaingraph.cli import main

FAMILIES = {"poisson": "visits", "negbin": "visits", "gamma": "cost", "two-part": "spent"}


def patients(n=400, seed=0):
    rng = np.random.default_rng(seed)
    x, g, years = rng.normal(size=n), rng.choice(list("abc"), n), rng.uniform(0.5, 3, n)
    mean = np.exp(0.5 + 0.4 * x + 0.5 * (g == "b"))
    cost = rng.gamma(2, 50 * mean)
    return pd.DataFrame({"x": x, "g": g, "years": years, "cost": cost}).assign(
        visits=rng.poisson(years * mean * rng.gamma(2, 0.5, n)),
        spent=cost * (rng.logistic(0.5 + x) > 0),
        ill=rng.logistic(x + 0.003 * cost - 1) > 0,
        town=np.arange(n) % 25,
    )


def test_a_poisson_regression_with_an_offset_is_that_of_statsmodels():
    frame = patients()
    fit = cg.fit("visits ~ g + x + offset(log(years))", frame, family="poisson", vcov="model")
    peer = smf.glm(
        "visits ~ g + x", frame, family=sm.families.Poisson(), exposure=frame.years
    ).fit()
    assert_allclose(fit.params, peer.params, 1e-6)
    assert_allclose(fit.conf_int(), peer.conf_int(), 1e-5)
    assert fit.loglik == pytest.approx(peer.llf)
    assert_allclose(fit.residuals(frame)["deviance"], peer.resid_deviance, 1e-5)
    assert_allclose(fit.residuals(frame)["pearson"], peer.resid_pearson, 1e-5)
    assert set(fit.effects()["variable"]) == {"g", "x"}


def test_a_negative_binomial_is_that_of_statsmodels():
    frame = patients()
    fit = cg.fit("visits ~ g + x", frame, family="negbin")
    peer = smf.negativebinomial("visits ~ g + x", frame).fit(method="newton", disp=False)
    assert_allclose([*fit.params, fit.dispersion], peer.params, 1e-6)
    assert fit.aic == pytest.approx(peer.aic)


def test_a_count_with_too_little_variance_has_the_poisson_fit():
    frame = patients().assign(visits=np.random.default_rng(0).binomial(12, 0.6, 400))
    fit, poisson = (cg.fit("visits ~ x", frame, family=f) for f in ("negbin", "poisson"))
    assert fit.dispersion == 0
    assert fit.converged
    assert fit.loglik == pytest.approx(poisson.loglik)
    assert "no overdispersion" in codes(fit)


def test_a_two_part_fit_is_a_logit_and_a_gamma_regression():
    frame = patients().assign(some=lambda f: f.spent > 0)
    fit = cg.fit("spent ~ g + x", frame, family="two-part")
    logit = cg.fit("some ~ g + x", frame)
    gamma = cg.fit("spent ~ g + x", frame[frame.some], family="gamma")
    assert_allclose(fit.params["any"], logit.params, 1e-6)
    assert_allclose(fit.params["amount"], gamma.params, 1e-6)
    assert_allclose(fit.se["amount"], gamma.se, 1e-6)
    assert fit.loglik == pytest.approx(logit.loglik + gamma.loglik)
    assert_allclose(fit.predict(frame), logit.predict(frame) * gamma.predict(frame), 1e-6)
    density = stats.gamma(1 / gamma.dispersion, scale=gamma.dispersion * gamma.predict(frame))
    assert gamma.loglik == pytest.approx(density.logpdf(frame.spent)[frame.some].sum())
    assert "odds ratio" in str(fit)
    assert "ratio of means" in str(fit)


def test_an_offset_has_the_coefficient_1_in_linear_and_logistic_regressions():
    frame = patients().assign(net=lambda f: f.cost - 30 * f.years, event=lambda f: 1 * f.ill)
    fit, net = cg.fit("cost ~ x + offset(30*years)", frame), cg.fit("net ~ x", frame)
    assert_allclose(fit.conf_int(), net.conf_int())
    assert_allclose(fit.predict(frame), net.predict(frame) + 30 * frame.years)
    peer = smf.glm("event ~ x", frame, family=sm.families.Binomial(), offset=frame.years).fit()
    assert_allclose(cg.fit("ill ~ x + offset(years)", frame).conf_int(), peer.conf_int(), 1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_is_a_step_that_predicts_as_it_simulates(family, tmp_path):
    name, frame = FAMILIES[family], patients()
    steps = ["[g][x]", f"{name} ~ g + x", f"ill ~ x + log1p({name})"]
    fit = cg.fit(steps, frame, family={name: family})
    fit.save(tmp_path / "fit.json")
    fit, drawn = cg.load(tmp_path / "fit.json"), fit.simulate(60_000, seed=0)
    levels = pd.DataFrame({"g": list("abc")})
    by_level = drawn.assign(ill=drawn.ill.astype(float)).groupby("g", observed=True)
    assert_allclose(fit.predict(levels, name), by_level[name].mean(), 0.03)
    assert_allclose(fit.predict(levels, "ill"), by_level["ill"].mean(), 0.03)
    assert fit.covariance().loc[name, name] == pytest.approx(drawn[name].var(), rel=0.06)
    assert_allclose(fit.predict(frame[["g", "x"]], name), fit.steps[1].predict(frame))
    ill = drawn[drawn.ill.astype(bool)]
    assert fit.predict(pd.DataFrame({"ill": [True]}), name)[0] == pytest.approx(
        ill[name].mean(), rel=0.03
    )
    # Backwards, a known value weighs its causes by its density.
    shares = fit.predict(drawn[["x", name]].head(3000), "g").mean()
    assert_allclose(shares, drawn.g.value_counts(normalize=True, sort=False), atol=0.015)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_test_of_one_coefficient_agrees_with_its_interval(family):
    name, frame = FAMILIES[family], patients()
    models = f"{name} ~ x", f"{name} ~ x + years"
    low, high = (cg.fit(model, frame, family=family) for model in models)
    test = cg.compare(*models, frame, family=family)
    assert test.statistic == pytest.approx(2 * (high.loglik - low.loglik))
    assert test.df == high.n_params - low.n_params
    if test.df == 1:
        p_value = high.effects().query("variable == 'years'").p_value.item()
        assert test.p_value == pytest.approx(p_value, rel=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_counts_of_rows_and_stored_rows_give_the_same_fit(family, tmp_path):
    name, frame = FAMILIES[family], patients(150).assign(people=np.arange(150) % 3 + 1)
    model = f"{name} ~ g + spline(x, 3) + offset(log(years))"
    long = frame.loc[frame.index.repeat(frame.people)]
    long.to_parquet(tmp_path / "long.parquet", index=False)
    expected = cg.fit(model, long, family=family)
    for data in cg.read(frame, count="people"), cg.read(tmp_path / "long.parquet", lazy=True):
        fit = cg.fit(model, data, family=family)
        assert_allclose(fit.conf_int(), expected.conf_int(), 1e-5)
        figures = ["estimate", "se"]
        assert_allclose(
            fit.average_effects(data)[figures], expected.average_effects(long)[figures], 1e-4
        )


@pytest.mark.parametrize("family", ["poisson", "negbin", "two-part"])
def test_a_level_with_only_zeros_has_no_finite_estimate(family, tmp_path):
    name, frame = FAMILIES[family], patients()
    frame.loc[frame.g == "c", name] = 0
    fit = cg.fit(f"{name} ~ g + x", frame, family=family)
    rest = cg.fit(f"{name} ~ g + x", frame[frame.g != "c"], family=family)
    fit.save(tmp_path / "fit.json")
    for each in fit, cg.load(tmp_path / "fit.json"):
        assert each.params.iloc[-2] == -np.inf
        assert not each.converged
        assert each.params.iloc[-1] == pytest.approx(rest.params.iloc[-1], rel=1e-5)
        assert (each.predict(frame[frame.g == "c"]) == 0).all()
        assert "separation" in codes(each)
    ratios = fit.average_effects(frame, "ratio").set_index("contrast").estimate
    assert ratios["c vs a"] == 0
    assert np.isfinite(ratios["b vs a"])


def test_a_count_with_few_values_needs_no_declaring():
    frame = patients().assign(visits=lambda f: f.visits.clip(upper=4))
    data = cg.read(frame)
    assert "visits" in data.discrete
    fit = cg.fit("visits ~ x", data, family="poisson")
    declared = cg.fit("visits ~ x", cg.read(frame, continuous="visits"), family="poisson")
    assert_allclose(fit.params, declared.params)
    assert len(fit.residuals(data)) == 400
    assert len(cg.diagnose(fit, data).checks)


def test_the_checks_find_overdispersion_and_a_curve_but_do_not_confuse_them():
    frame = patients(1500)
    model = "visits ~ g + x + offset(log(years))"
    failed = cg.diagnose(cg.fit(model, frame, family="poisson"), frame).failed
    assert {check.check for check in failed} == {"overdispersion", "zeros"}
    assert not cg.diagnose(cg.fit(model, frame, family="negbin"), frame).failed
    curved = frame.assign(spent=frame.spent * np.exp(0.3 * frame.x**2))
    failed = cg.diagnose(cg.fit("spent ~ g + x", curved, family="two-part"), curved).failed
    assert (failed[0].check, failed[0].about) == ("curvature", "x")


def test_a_spline_spans_the_truncated_powers_at_its_quantiles():
    frame = patients()
    knots = frame.x.quantile([0, 0.25, 0.5, 0.75, 1]).to_numpy()

    def basis(x):
        d = [
            ((x - k).clip(0) ** 3 - (x - knots[-1]).clip(0) ** 3) / (knots[-1] - k)
            for k in knots[:-1]
        ]
        return np.column_stack([x**0, x, *(each - d[-1] for each in d[:-1])])

    fit, grid = cg.fit("cost ~ spline(x, 4)", frame), np.linspace(-6, 6, 25)
    slopes = np.linalg.lstsq(basis(frame.x.to_numpy()), frame.cost)[0]
    assert_allclose(fit.predict(pd.DataFrame({"x": grid})), basis(grid) @ slopes, 1e-7)
    assert cg.compare("cost ~ x", "cost ~ spline(x, 4)", frame).df == 3
    assert str(fit.model) == "cost ~ spline(x, 4)"


def test_tied_knots_are_merged_and_named():
    frame = patients().assign(dose=lambda f: f.x.clip(0.3))
    fit = cg.fit("cost ~ spline(dose, 4)", frame)
    assert fit.n_params == 4
    assert any("only 2 df" in note for note in fit.notes)


def test_a_score_is_the_number_that_it_stands_for():
    frame = patients().assign(rank=lambda f: f.g.map({"a": 1.0, "b": 2.0, "c": 3.0}))
    data = cg.read(frame, ordinal={"g": list("abc")}, continuous="rank")
    scored, plain = (cg.fit(f"ill ~ x*{term}", data) for term in ("score(g)", "rank"))
    assert_allclose(scored.conf_int(), plain.conf_int())
    assert_allclose(scored.effects().estimate, plain.effects().estimate)
    assert cg.compare("ill ~ score(g)", "ill ~ g", data).df == 1


def test_a_level_that_nobody_has_keeps_its_place_among_the_scores():
    frame = patients().assign(rank=lambda f: f.g.map({"a": 1.0, "b": 3.0, "c": 4.0}))
    data = cg.read(frame, ordinal={"g": ["a", "between", "b", "c"]}, continuous="rank")
    assert_allclose(cg.fit("x ~ score(g)", data).params, cg.fit("x ~ rank", data).params)


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("cost ~ x", {"family": "poisson"}, "whole numbers"),
        ("spent ~ x", {"family": "gamma"}, "two-part"),
        ("x ~ g", {"family": "two-part"}, "x holds -"),
        ("g ~ x", {"family": "poisson"}, "not a count"),
        ("log(cost) ~ x", {"family": "gamma"}, "log link"),
        ("visits ~ x", {"family": "possion"}, "poisson"),
        ("[x cost]", {"family": "gamma"}, "only to a regression"),
        (["cost ~ x", "visits ~ cost"], {"family": "gamma"}, "Name its response"),
        ("cost ~ x", {"family": {"x": "gamma"}}, "no regression has"),
        ("g ~ offset(x)", {}, "does not apply"),
        ("cost ~ g:offset(x)", {}, "by itself"),
        ("cost ~ offset(g)", {}, "discrete"),
        ("cost ~ spline(x)", {}, "degrees of freedom"),
        ("cost ~ spline(g, 2)", {}, "score"),
        ("cost ~ I(2*spline(x, 2))", {}, "inside arithmetic"),
        ("cost ~ score(g)", {}, "ordinal"),
        ("score(ill) ~ x", {}, "on the right"),
    ],
)
def test_what_cannot_be_meant_is_refused_by_name(model, options, words):
    with pytest.raises(cg.Error, match=words):
        cg.fit(model, patients(), **options)


def test_the_command_line_takes_a_family(tmp_path, capsys):
    patients().to_csv(path := tmp_path / "patients.csv", index=False)
    main(["fit", str(path), "visits ~ g + x", "--family", "negbin"])
    assert "rate ratio" in capsys.readouterr().out
    main(["fit", str(path), "cost ~ x", "visits ~ cost", "--family", "cost=gamma"])
    assert "gamma regression" in capsys.readouterr().out
