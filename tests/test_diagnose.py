"""The checks of a fit, and what `analyse` says of each edge."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import chaingraph as cg
from chaingraph.diagnostics.findings import worst_findings

ADMISSIONS = cg.example("admissions")


def people(seed=0, n=500):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x", "w", "e"])
    return frame.assign(g=rng.choice(["a", "b"], n), u=rng.logistic(size=n))


def checked(model, data, **options):
    return cg.diagnose(cg.fit(model, data, **options), data)


def row(diagnosis, check, about=""):
    [found] = diagnosis.checks.query("check == @check and about == @about").itertuples()
    return found


@pytest.mark.parametrize(
    ("y", "check", "about"),
    [
        ("x + 0.4 * x**2 + e", "curvature", "x"),
        ("x + w + 0.5 * x * w + e", "interaction", "x:w"),
        ("x + e * (1 + (g == 'b'))", "unequal variances", "g"),
        ("exp(0.1 * x + 0.5 * e)", "skewness", ""),
        ("2 * x * (g == 'b') + u > 0", "interaction", "x:g"),
        ("x**2 + u > 1", "curvature", "x"),
    ],
)
def test_each_fault_is_the_first_finding(y, check, about):
    frame = people()
    frame["y"] = frame.eval(y)
    first = checked("y ~ x + w + g", frame).failed[0]
    assert (first.check, first.about) == (check, about)


def test_the_figures_of_a_linear_regression_are_the_textbook_ones():
    frame = people(n=80).eval("y = exp(0.3 * x + 0.8 * e)")
    fit = cg.fit("y ~ x + g", frame, vcov="model")
    found, residuals = cg.diagnose(fit, frame), frame.y - fit.predict(frame)
    curve = cg.compare("y ~ x + g", "y ~ x + g + I(x**2)", frame, vcov="model")
    assert row(found, "curvature", "x").p_value == pytest.approx(curve.p_value)
    assert row(found, "skewness").p_value == pytest.approx(stats.skewtest(residuals).pvalue)
    koenker = 80 * np.corrcoef(residuals**2, frame.x)[0, 1] ** 2
    assert row(found, "unequal variances", "x").statistic == pytest.approx(koenker)
    assert any(
        check.remedy.figures["lower"] < 0 < check.remedy.figures["upper"]
        for check in found.failed
        if check.check == "skewness"
    )
    ordered = np.sort(found.checks["p_value"])
    holm = np.minimum(1, np.maximum.accumulate(ordered * np.arange(len(ordered), 0, -1)))
    assert list(found.checks["p_adjusted"]) == pytest.approx(holm)


def test_the_box_cox_power_is_scipys():
    frame = people().eval("y = (6 + e) ** 2.5")
    power, (lower, upper) = stats.boxcox(frame.y, alpha=0.05)[1:]
    remedy = checked("y ~ 1", frame).failed[0].remedy
    figures = [remedy.figures[name] for name in ("power", "lower", "upper")]
    assert figures == pytest.approx([power, lower, upper], abs=0.006)


def test_proportional_odds_with_one_factor_is_pearsons_test_of_fit():
    table = pd.DataFrame(
        {"g": list("aaabbb"), "y": list("lmhlmh"), "count": [30, 60, 30, 50, 20, 60]}
    )
    data = cg.read(table, ordinal={"y": list("lmh")})
    found = row(checked("y ~ g", data), "proportional odds", "g")
    assert (found.statistic, found.df) == (pytest.approx(cg.fit("y ~ g", data).pearson), 1)


@pytest.mark.parametrize("model", ["y ~ x + w + g", "b ~ x + w + g", "[x y][w y][g y]"])
def test_true_models_seldom_fail(model):
    failures = 0
    for seed in range(40):
        frame = people(seed, 120).eval("y = x + e").eval("b = x + u > 0")
        given = "x, w, g" if "[" in model else ()
        failures += bool(checked(model, frame, given=given).failed)
    assert failures <= 5


def test_the_admissions_misfit_is_laid_at_department_a():
    found = checked("[gender department][department admission]", ADMISSIONS)
    assert found.p_value == pytest.approx(0.00135, abs=1e-5)
    assert found.failed[0].finding.figures["where"] == "department = A"
    assert "department = A" in found.cells["cell"][0]
    json.dumps(found.to_dict(), allow_nan=False)


def test_a_sparse_test_of_fit_is_simulated():
    table = pd.DataFrame({"a": list("ppqq"), "b": list("rsrs"), "count": [4, 1, 1, 4]})
    fit = cg.fit("[a][b]", table)
    assert fit.p_value is None
    exact = stats.fisher_exact([[4, 1], [1, 4]]).pvalue
    assert cg.diagnose(fit, table).p_value == pytest.approx(exact, abs=0.035)


def test_unequal_variances_in_the_model_are_not_held_against_it():
    frame = people().eval("y = x + e * (1 + 2 * (g == 'b'))")
    assert checked("[g x y]", frame).failed
    assert not checked("[g x y]", frame, variance="heterogeneous").failed


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (["[x][g]", "b ~ x + g"], {}),
        ("b ~ x + g", {"link": "probit"}),
        ("b ~ x + g", {"link": "identity", "method": "ls"}),
        (cg.LatentNormal("b, w"), {"given": "x"}),
        ("[b g][b x]", {"given": "x"}),
    ],
)
def test_every_kind_of_fit_is_checked(model, options):
    found = checked(model, people().eval("b = x**2 + u > 1"), **options)
    assert (found.failed[0].check, found.failed[0].about) == ("curvature", "x")


def test_other_data_are_refused():
    with pytest.raises(cg.DataError, match="not the data of the fit"):
        cg.diagnose(cg.fit("x ~ w", people()), people(n=100))


def test_simpsons_paradox_is_pointed_out():
    """The kidney stones of Charig et al. (1986)."""
    cells = pd.MultiIndex.from_product([["small", "large"], ["open", "pcnl"], ["yes", "no"]])
    table = cells.to_frame(index=False, name=["stone", "method", "cured"])
    table["count"] = [81, 6, 234, 36, 192, 71, 55, 25]
    analysis = cg.analyse(table, order="stone < method < cured", keep=["method,cured"], resamples=0)
    [edge] = analysis.edges[analysis.edges["reversed"]].itertuples()
    assert (edge.response, edge.variable) == ("cured", "method")
    assert edge.crude_estimate == pytest.approx(289 / 61 / (273 / 77))
    assert edge.estimate == pytest.approx(0.6996, abs=1e-4)
    assert "Simpson" in str(analysis.summary())


def test_each_absent_edge_has_its_test_and_a_margin_gives_its_own_fit():
    analysis = cg.analyse(ADMISSIONS, order="gender < department < admission", resamples=0)
    [absent] = analysis.absent.itertuples()
    smaller, larger = "admission ~ department", "admission ~ department + gender"
    assert absent.p_value == pytest.approx(cg.compare(smaller, larger, ADMISSIONS).p_value, 0.01)
    assert not analysis.independences  # the checks found the dependence in department A
    assert len(analysis.margins) == 2
    for margin in map(sorted, analysis.margins):
        alone = cg.fit(f"[{' '.join(margin)}]", ADMISSIONS).expected(margin)
        assert list(analysis.fit.expected(margin)) == pytest.approx(list(alone))


def test_what_cannot_be_done_is_named():
    matrix = cg.read_covariance(people()[["x", "w"]].cov(), 500)
    analysis = cg.analyse(matrix)
    assert analysis.stability is analysis.diagnosis is None
    assert {note.figures["part"] for note in analysis.omissions} == {"checks", "stability"}


def test_a_plain_omission_is_not_called_a_curve_or_a_stratum():
    frame = people().eval("y = x + (g == 'b') + e")
    found = checked("[g y][x]", frame)
    assert {check.check for check in found.failed} == {"fit", "omitted"}
    told = [note.figures["finding"] for note in worst_findings(found.failed)]
    assert sum({*note.variables, note.figures.get("other")} == {"x", "y"} for note in told) == 1


def test_data_of_the_same_shape_are_refused():
    table = ADMISSIONS.to_frame()
    fit = cg.fit("[gender department][department admission]", table)
    with pytest.raises(cg.DataError, match="not the data of the fit"):
        cg.diagnose(fit, table.assign(count=table["count"].to_numpy()[::-1]))


def test_noise_is_not_a_paradox():
    rng = np.random.default_rng(2)
    a, t = rng.normal(size=400), rng.integers(2, size=400)
    frame = pd.DataFrame({"a": a, "t": t, "y": a + rng.normal(size=400)})
    analysis = cg.analyse(frame, order="a, t < y", keep=["t,y"], resamples=0)
    [edge] = analysis.edges.query("variable == 't'").itertuples()
    assert edge.estimate * edge.crude_estimate < 0
    assert not analysis.reversals


def test_a_rating_that_enters_as_a_score_has_two_strata():
    rng = np.random.default_rng(4)
    rating, (x, noise) = rng.integers(1, 7, 900), rng.normal(size=(2, 900))
    y = rating + 0.5 * x * np.where(rating > 3, 1, -1) + noise
    data = cg.read(pd.DataFrame({"rating": rating, "x": x, "y": y}), ordinal=["rating"])
    checks = cg.diagnose(cg.fit("y ~ score(rating)", data, given="x"), data).checks
    strata = checks.query("check == 'stratum'").set_index("about")["p_adjusted"]
    assert set(strata.index) == {"x where rating ≤ 3", "x where rating > 3"}
    assert strata.max() < 1e-6
