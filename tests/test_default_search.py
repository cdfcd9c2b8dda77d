"""The default search: what it chooses, and its shortcuts against the slow, obvious methods."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import chaingraph as cg
from chaingraph.fitting.chained import with_imputations


def edges(fit):
    return {frozenset(edge) for edge in fit.graph.edges}


def pairs(*texts):
    return {frozenset(text.split()) for text in texts}


def noted(fit, code):
    return [note for note in fit.data_remarks if note.code == code]


def effect_of(analysis, variable, response="y"):
    effects = analysis.average_effects()
    [row] = effects[(effects.response == response) & (effects.variable == variable)].itertuples()
    return row


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_each_response_gets_the_family_that_its_values_call_for(rng):
    x = rng.normal(size=1500)
    mean = np.exp(0.5 * x)
    frame = pd.DataFrame(
        {
            "x": x,
            "height": rng.normal(170 + 3 * x, 8),
            "visits": rng.poisson(3 * mean * rng.gamma(1, 1, 1500)),
            "cost": rng.gamma(2, mean),
            "spent": rng.gamma(2, mean) * (rng.logistic(x) > 0),
            "rating": np.digitize(rng.logistic(x), [-1, 0, 1]),
            "party": rng.gumbel(np.outer(x, [0, 1.5, -1.5, 0.5])).argmax(axis=1),
        }
    )
    fit = cg.select(frame, order=[[name] for name in frame])
    assert [step.kind.removesuffix(" regression") for step in fit.steps[1:]] == [
        "linear",
        "negative binomial",
        "gamma",
        "two-part",
        "ordinal logistic",
        "multinomial logistic",
    ]
    assert edges(fit) == {frozenset(["x", name]) for name in frame.columns[1:]}
    asked = {"visits": "poisson", "rating": "nominal"}
    fit = cg.select(frame, order="x < visits < rating", family=asked)
    assert [step.kind.split()[0] for step in fit.steps[1:]] == ["Poisson", "multinomial"]


def test_curves_and_products_are_found_and_can_be_overruled(rng):
    x, u, v, noise = rng.normal(size=(4, 1000))
    frame = pd.DataFrame({"x": x, "u": u, "v": v, "y": x + np.abs(x) + u + u * v + noise})

    def formula(**options):
        return str(cg.select(frame, given="x, u, v", order="y", **options).model.steps[0])

    assert "spline(x" in formula()
    assert "u:v" in formula()
    assert formula(shape="line", products=False) == "y ~ x + u"


def test_a_confounder_that_acts_through_its_logarithm_draws_no_edge(rng):
    u = rng.normal(size=1500)
    frame = pd.DataFrame({"income": np.exp(u), "a": rng.logistic(u) > 0, "y": rng.normal(u)})
    assert frozenset("ay") not in edges(cg.select(frame, order="income < a < y"))
    assert frozenset("ay") in edges(cg.select(frame, order="income < a < y", shape="line"))


def test_effects_are_those_of_the_regression_on_everything(rng):
    z = rng.normal(size=(300, 4))
    a = rng.normal(z.sum(axis=1))
    frame = pd.DataFrame(z).add_prefix("z").assign(a=a, y=rng.normal(0.5 * a + 0.05 * z.sum(1)))
    analysis = cg.analyse(frame, order="z0, z1, z2, z3 < a < y", resamples=0, shape="line")
    slow = smf.ols("y ~ z0 + z1 + z2 + z3 + a", frame).fit(cov_type="HC2")
    assert not analysis.fit.graph.has_edge("z0", "y")
    for name in ("a", "z0"):
        row = effect_of(analysis, name)
        assert (row.estimate, row.se) == pytest.approx((slow.params[name], slow.bse[name]))
        assert row.edge == (name == "a")
    selected = analysis.fit.effects().query("response == 'y'")
    assert_allclose(selected[["estimate", "se"]], [[slow.params["a"], slow.bse["a"]]])
    absent = analysis.absent.query("response == 'y'").set_index("variable")
    assert_allclose(absent["p_value"], slow.pvalues[absent.index], atol=0.01)
    assert_allclose(absent["largest"].abs(), absent[["lower", "upper"]].abs().max(axis=1))


def test_one_step_from_the_working_fit_is_near_the_full_logistic_regression(rng):
    z = rng.normal(size=(2000, 4))
    frame = pd.DataFrame(z).add_prefix("z").assign(y=1 * (rng.logistic(z[:, 0]) > 0))
    absent = cg.analyse(frame, given="z0, z1, z2, z3", resamples=0).absent.set_index("variable")
    slow = smf.logit("y ~ z0 + z1 + z2 + z3", frame).fit(disp=False)
    assert_allclose(absent["p_value"], slow.pvalues[absent.index], atol=0.02)


def test_stability_in_one_step_agrees_with_searching_each_resample(rng):
    x, u, v, noise = rng.normal(size=(4, 300))
    frame = pd.DataFrame({"x": x, "u": u, "v": v, "y": 0.2 * x + 0.12 * u + noise})
    options = {"given": "x, u, v", "shape": "line", "products": False}
    quick = cg.stability(frame, resamples=400, **options)
    slow = [
        edges(cg.select(frame.iloc[rng.integers(300, size=300)], **options)) for _ in range(150)
    ]
    shares = [np.mean([frozenset([name, "y"]) in found for found in slow]) for name in "xuv"]
    assert any(0.2 < share < 0.8 for share in shares)
    assert_allclose([quick.share(frozenset([name, "y"])) for name in "xuv"], shares, atol=0.1)


def test_imputation_removes_the_bias_of_dropping_and_keeps_everyone(rng):
    z, a = rng.normal(size=(2, 4000))
    y = rng.normal(z + 0.5 * a)
    frame = pd.DataFrame({"z": np.where(rng.logistic(2 * y) > 0.5, np.nan, z), "a": a, "y": y})
    imputed, dropped = (
        cg.analyse(frame, given="z", order="a < y", resamples=0, missing=way)
        for way in (None, "drop")
    )
    assert imputed.fit.steps[-1].n == 4000
    assert effect_of(imputed, "a").lower < 0.5 < effect_of(imputed, "a").upper
    assert effect_of(dropped, "a").upper < 0.47
    whole = cg.analyse(frame.assign(z=z), given="z", order="a < y", resamples=0)
    assert effect_of(imputed, "z").se > 1.1 * effect_of(whole, "z").se
    assert cg.diagnose(imputed.fit, frame).made
    skewed = frame.assign(a=np.exp(a)).head(500)
    assert cg.diagnose(cg.select(skewed), skewed).made


def test_imputation_settles_for_variables_that_are_seldom_seen_together():
    """Random starting values hide their correlation, and each sweep restores only a little."""
    rng = np.random.default_rng(5)
    z, form = rng.normal(size=4000), rng.choice(3, 4000, p=[0.06, 0.47, 0.47])
    frame = pd.DataFrame({"z": z, "x": rng.normal(0.7 * z, 0.71)}).assign(y=rng.normal(size=4000))
    together = frame[form == 0]
    frame = frame.assign(z=frame["z"].mask(form == 1), x=frame["x"].mask(form == 2))

    first = with_imputations(cg.read(frame), ["z", "x", "y"], 0).first_copy().to_frame()

    assert first["z"].corr(first["x"]) == pytest.approx(together["z"].corr(together["x"]), abs=0.08)


def test_a_value_that_cannot_exist_is_not_imputed(rng):
    works, age = rng.random(600) < 0.6, rng.normal(40, 10, 600)
    wage = np.where(works, rng.normal(age), np.nan)
    frame = pd.DataFrame({"age": age, "works": works, "wage": wage, "y": rng.normal(1.0 * works)})
    fit = cg.select(frame, order="age < works < wage < y")
    assert [step.n for step in fit.steps] == [600, 600, works.sum(), 600]
    assert noted(fit, "cannot exist")
    assert not noted(fit, "imputed")
    assert edges(fit) == pairs("age wage", "works y")


def test_draws_from_a_fit_vary_by_the_error_of_its_estimates(rng):
    frame = pd.DataFrame({"x": rng.normal(size=40)}).assign(y=lambda own: rng.normal(own["x"]))
    fit, blank = cg.fit("[x y]", frame), pd.DataFrame({"x": np.zeros(100), "y": np.nan})
    means = fit.impute(blank, draws=300, seed=1)["y"].groupby("draw").mean()
    line = smf.ols("y ~ x", frame).fit()
    assert means.std() == pytest.approx(np.hypot(line.bse["Intercept"], line.scale**0.5 / 10), 0.15)


@pytest.mark.parametrize(
    ("made", "parts"),
    [("x + w", ("x", "w")), ("x > 10", ("x",)), ("log(x)", ("x",)), ("(x - 10)**2", ("x",))],
)
def test_a_function_of_others_is_named_with_its_parts(people, made, parts):
    fit = cg.select(people.assign(made=people.eval(made)))
    [note] = noted(fit, "functions set aside")
    [relation] = note.figures["relations"]
    assert (relation.variables, tuple(relation.figures["of"])) == (("made",), parts)
    assert edges(fit) == edges(cg.select(people))


def test_numbers_that_repeat_or_rise_together_are_not_called_functions(people, rng):
    panel = pd.concat([people[["g", "x", "y"]].head(60)] * 4)
    series = pd.DataFrame({"year": np.arange(150.0), "size": rng.gamma(1, 1, 150).cumsum()})
    for frame in (panel, series):
        assert not noted(cg.select(frame), "functions set aside")


def test_counts_and_the_order_of_columns_change_nothing(rng):
    a = rng.integers(4, size=900)
    b = np.digitize(rng.logistic(0.6 * a), [0, 1, 2])
    frame = pd.DataFrame({"a": a, "b": b, "c": np.digitize(rng.logistic(0.6 * b), [0, 1])})
    counted = frame.value_counts().reset_index()
    by_row, by_cell = (cg.analyse(rows, resamples=0) for rows in (frame, counted))
    assert edges(by_row.fit) == edges(cg.select(frame[["c", "a", "b"]])) == pairs("a b", "b c")
    pd.testing.assert_frame_equal(by_row.average_effects(), by_cell.average_effects(), rtol=1e-4)
    assert_allclose(by_row.absent["p_value"], by_cell.absent["p_value"], rtol=1e-3)


def test_no_independence_is_stated_that_its_own_test_rejects(nhefs):
    analysis = cg.analyse(nhefs, order="sex, race, age < cigarettes < quit", resamples=0)
    rejected = analysis.absent.query("p_value < 0.05")
    rejected = set(map(frozenset, zip(rejected["response"], rejected["variable"], strict=True)))
    stated = {each.a | {name} for each in analysis.independences for name in each.b}
    assert rejected
    assert not rejected & stated
    assert len(analysis.tables()["Undecided"]) == len(rejected)


def test_a_selected_fit_with_new_families_predicts_simulates_and_saves(nhefs, tmp_path):
    fit = cg.select(nhefs, order="sex, age < cigarettes, exercise, weight < gain < died")
    fit.save(tmp_path / "fit.json")
    loaded, frame = cg.load(tmp_path / "fit.json"), nhefs.to_frame().dropna().head(20)
    pd.testing.assert_frame_equal(loaded.effects(), fit.effects())
    assert_allclose(loaded.predict(frame, "died"), fit.predict(frame, "died"))
    drawn = fit.simulate(3000, seed=1)
    assert drawn["cigarettes"].mean() == pytest.approx(20.6, abs=1)
    assert drawn["cigarettes"].min() >= 0


def test_a_finite_estimate_under_separation_is_that_of_adding_a_half_to_each_cell():
    table = pd.DataFrame({"a": [0, 0, 1], "y": [0, 1, 1], "count": [12, 8, 10]})
    [effect] = cg.fit("y ~ a", table, method="finite").effects().itertuples()
    assert effect.estimate == pytest.approx((10.5 / 0.5) / (8.5 / 12.5))


def test_options_of_the_default_search_are_refused_beside_a_search_by_likelihood(people):
    with pytest.raises(cg.ModelError, match="belongs to the default search"):
        cg.select(people, criterion="bic", products=False)
    assert noted(cg.select(cg.read_covariance(people[["x", "y"]].cov(), 300)), "not by regressions")


@pytest.mark.parametrize(
    ("confounder", "lost"),
    [("z**2", "z"), ("z * w", "z"), ("z * w", "x"), ("z**2 * (w > 0)", ""), ("exp(z)", "")],
)
def test_a_confounder_of_any_shape_draws_no_edge_though_values_are_missing(rng, confounder, lost):
    frame = pd.DataFrame(rng.normal(size=(1500, 2)), columns=["z", "w"])
    frame["x"], frame["y"] = rng.normal(frame.eval(confounder), size=(2, 1500))
    frame["w"] = frame["w"] > 0 if ">" in confounder else frame["w"]
    if lost:
        frame[lost] = frame[lost].mask(rng.random(1500) < 0.2)
    row = effect_of(cg.analyse(frame, order="z, w < x < y", resamples=0), "x")
    assert not row.edge
    assert abs(row.estimate) < 2.5 * row.se < 0.1


def test_codes_in_no_order_get_a_mean_each(rng):
    code = rng.integers(1, 31, 1500)
    x, y = rng.normal(rng.normal(size=31)[code], size=(2, 1500))
    fit = cg.select(pd.DataFrame({"code": code, "x": x, "y": y}), order="code < x < y")
    assert edges(fit) == pairs("code x", "code y")


def test_an_effect_that_adds_to_a_skewed_amount_is_not_taken_for_a_ratio(rng):
    z = rng.normal(size=2000)
    x = rng.logistic(z) > 0
    frame = pd.DataFrame({"z": z, "x": x, "y": rng.lognormal(z, 0.5) + 2 * x})
    row = effect_of(cg.analyse(frame, order="z < x < y", resamples=0), "x")
    assert row.lower < 2 < row.upper


def test_codes_whose_order_is_given_up_have_no_scores_anywhere(rng):
    x = rng.normal(size=900)
    code = rng.gumbel(np.outer(x, [0, 1.5, -1.5])).argmax(axis=1)
    fit = cg.select(
        pd.DataFrame({"x": x, "code": code, "y": rng.normal(code)}), order="x < code < y"
    )
    assert str(fit.model.steps[2]) == "y ~ code"
    assert noted(fit, "order given up")[0].variables == ("code",)


def test_a_value_that_stops_at_a_threshold_is_neither_imputed_nor_simulated(rng):
    age = rng.integers(10, 70, 800)
    drinks = np.where(age >= 18, rng.normal(size=800), np.nan)
    frame = pd.DataFrame({"age": age, "drinks": drinks, "y": rng.normal(size=800)})
    fit = cg.select(frame, given="age", order="drinks < y")
    assert noted(fit, "cannot exist")[0].figures["ends"] == [None, 17]
    assert fit.simulate(frame[["age"]], seed=1)["drinks"].isna().equals(frame["drinks"].isna())


def test_a_wild_value_and_a_family_that_does_not_suit_are_named(people):
    wild = people.assign(y=people["y"].mask(people.index == 0, 777))
    assert noted(cg.select(wild), "wild values")[0].variables == ("y",)
    assert not noted(cg.select(people.assign(y=np.exp(people["y"] / 2))), "wild values")
    with pytest.raises(cg.DataError, match="y holds -"):
        cg.select(people.assign(y=people["y"] - 10), family={"y": "gamma"})


def test_an_empty_cell_leaves_every_average_effect_an_estimate():
    analysis = cg.analyse(cg.example("titanic"), order="class, sex, age < survived", resamples=0)
    assert analysis.average_effects().query("response == 'survived'")["se"].notna().all()


def test_a_term_that_is_in_the_model_fails_no_check(rng):
    z = rng.normal(size=600)
    x = rng.logistic(z) > 0
    frame = pd.DataFrame({"z": z, "x": x, "y": rng.normal(x * (1 + 2 * z) + z)})
    assert cg.analyse(frame, order="z < x < y", resamples=0).warnings == []


def test_a_stray_tiny_value_of_a_skewed_predictor_spoils_no_effect():
    rng, n = np.random.default_rng(0), 2000
    x, t = rng.lognormal(size=n), rng.random(n) < 0.5
    clean = pd.DataFrame({"x": x, "t": t, "y": x * rng.lognormal(0.5 * t)})
    strayed = clean.assign(x=np.where(np.arange(n) == 5, 1e-6, x))
    wanted, found = (
        cg.analyse(own, order="x, t < y", resamples=0).average_effects().query("response == 'y'")
        for own in (clean, strayed)
    )
    assert found["edge"].all()
    assert (np.abs(found["estimate"] - wanted["estimate"]) < wanted["se"]).all()
    assert (found["se"] < 1.5 * wanted["se"]).all()


def test_no_finding_moves_a_number_apart_from_its_near_copy():
    rng, n = np.random.default_rng(0), 600
    x = rng.normal(size=n)
    frame = pd.DataFrame({"x": x, "t": rng.random(n) < 1 / (1 + np.exp(-x))})
    pair, options = frozenset("xt"), {"keep": ["x, t"], "resamples": 0}
    assert cg.analyse(frame, order="x < t", **options).typical(pair).effect.value == pytest.approx(
        0.32, abs=0.08
    )
    copied = frame.assign(copy=x + 0.03 * rng.normal(size=n))
    assert cg.analyse(copied, order="x, copy < t", **options).typical(pair) is None


def test_each_regression_of_a_network_has_effects_that_hold_after_the_search(tmp_path):
    rng = np.random.default_rng(0)
    weak = rng.normal(size=(400, 6))
    x = rng.normal(weak.sum(axis=1) / 3)
    y = rng.normal(0.5 * x + 0.08 * weak.sum(axis=1))
    frame = pd.DataFrame(weak).add_prefix("w").assign(x=x, y=y, cost=rng.gamma(1, np.exp(x / 2)))
    fit = cg.select(frame, order=[list(frame)[:7], ["y", "cost"]], shape="line", products=False)
    fit.save(tmp_path / "fit.json")
    full = cg.fit("y ~ .", frame).params["x"]

    for each in fit, cg.load(tmp_path / "fit.json"):
        own = each.steps[-1].regressions["y"]
        assert own.effects().set_index("variable").estimate["x"] == pytest.approx(full)
        assert abs(own.params["x"] - full) > 0.02


def test_knots_do_not_depend_on_the_seed_of_the_imputations():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    frame = pd.DataFrame({"x": x, "y": rng.normal(x**2), "z": rng.normal(x)})
    frame["x"] = frame["x"].mask(rng.random(600) < 0.2)

    def knots(seed):
        [stage] = cg.analyse(frame, order="z, x < y", seed=seed, resamples=0).selection.stages
        return stage.nodewise.bank.ladders["x"][2][0].values

    assert knots(0) == knots(1)
    assert_allclose(knots(0)[1:-1], frame["x"].quantile([0.25, 0.5, 0.75]))


def test_a_curve_has_no_knot_beyond_which_its_response_is_seldom_seen():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 90, 3000)
    wage = rng.normal(10 + 3 * np.sin(age / 8))
    frame = pd.DataFrame({"age": age, "wage": np.where(age < 73, wage, np.nan)})

    effects = cg.analyse(frame, order="age < wage", resamples=0).average_effects()

    [row] = effects.itertuples()
    truth = np.mean(3 / 8 * np.cos(age[age < 73] / 8))
    assert row.lower < truth < row.upper < row.lower + 4.5 * row.se


def test_the_tables_count_everyone_who_is_in_some_step_and_average_a_curve():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 500)
    frame = pd.DataFrame({"z": rng.normal(size=500), "x": x, "y": rng.normal(x**2, 0.5)})
    frame["z"] = frame["z"].mask(rng.random(500) < 0.2)

    table = cg.analyse(frame, order="z < x < y", resamples=0).edges_table()

    counts = {note.code: note.figures for note in table.remarks}
    assert (counts["edges of"]["n"], "not in edges" in counts) == (500, False)
    [mean] = table.rows[0].averaged
    assert mean.low < 2 * x.mean() < mean.high
    assert f"{mean.high:.3f}) †" in str(table)


def test_a_crowded_block_is_still_imputed(monkeypatch):
    monkeypatch.setattr("chaingraph.search.rules._MOST_IN_A_BLOCK", 3)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 4))).add_prefix("x")
    assert not cg.select(frame).has_adjusted_effects
    frame.iloc[:10, 0] = np.nan
    assert cg.select(frame).n == 100
