"""Robust errors, intervals and tests, against R and against the obvious way of finding them."""

import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings
from notes import codes
from numpy.testing import assert_allclose
from scipy import stats

import chaingraph as cg
from chaingraph.cli import main
from chaingraph.families import leverages, sandwich


@pytest.fixture(scope="module")
def smokers():
    return cg.example("nhefs").to_frame().dropna(subset="gain").head(80)


def uneven(rng, n=60):
    g, x = rng.choice(list("abc"), n, p=[0.6, 0.25, 0.15]), rng.exponential(size=n)
    g[:6] = list("aabbcc")
    y = x + (1 + 2 * (g == "c")) * rng.exponential(size=n)
    return pd.DataFrame({"g": g, "x": x, "y": y, "z": rng.normal(y), "e": rng.logistic(x) > 1})


def hc2(design, y):
    inverse = np.linalg.inv(design.T @ design)
    hat = design @ inverse @ design.T
    weights = design @ inverse
    return (weights.T * (y - hat @ y) ** 2 / (1 - hat.diagonal())) @ weights


def design_of(frame, *numeric):
    return np.column_stack(
        [np.ones(len(frame)), frame.g == "b", frame.g == "c", frame[list(numeric)]]
    )


def degrees_of_freedom(fit):
    return np.concatenate([wald.df for wald in fit.coefficient_walds()])


def test_errors_and_the_first_step_of_the_df_are_those_of_r(smokers, monkeypatch):
    """From sandwich's vcovHC, and clubSandwich's coef_test with a cluster for each person."""
    lowered = degrees_of_freedom(cg.fit("gain ~ quit + age + sex", smokers))
    monkeypatch.setattr(leverages, "_FEWEST_LOWERED_DF", np.inf)
    monkeypatch.setattr(leverages, "_evenness_of_groups", lambda sums: 1.0)
    fit = cg.fit("gain ~ quit + age + sex", smokers)
    assert_allclose(fit.se.iloc[:3], [4.60190745285, 2.44989209571, 0.08818483515])
    expected = [33.27704489, 19.48067435, 33.40367854, 71.53235270]
    assert_allclose(degrees_of_freedom(fit), expected)
    assert (lowered <= np.add(expected, 1e-6)).all()
    p_values = fit.effects().set_index("variable")["p_value"]
    assert_allclose(p_values[["quit", "age"]], [0.137704061475, 0.006578587614])


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("logit", [1.24277250972, 0.02447236334, 0.61418800751]),
        ("probit", [0.6611649814, 0.0132901834, 0.3372964915]),
    ],
)
def test_a_logit_has_hc2_and_a_probit_the_plain_sandwich_of_r(smokers, link, expected):
    assert_allclose(
        cg.fit("quit ~ age + sex", smokers, link=link, vcov="robust").se, expected, 1e-6
    )
    assert cg.fit("quit ~ age + sex", smokers, link=link).vcov == "model"


@settings(max_examples=10)
@given(slow.seeds)
def test_every_way_to_write_a_line_has_the_obvious_sandwich(rng):
    frame = uneven(rng)
    expected = hc2(design_of(frame, "x"), frame.y.to_numpy())
    assert_allclose(cg.fit("y ~ g + x", frame).cov_params(), expected, atol=1e-12)
    for fit in [
        cg.fit("[g x y]", frame),
        cg.fit("[g x y][x z]", frame),
        cg.fit(["[g]", "[g x]", "[g y][x y]"], frame),
        cg.fit(cg.LatentNormal("y, z"), frame, given="g, x"),
        cg.fit(cg.LatentNormal("y, z", method="pairwise"), frame, given="g, x"),
    ]:
        assert_allclose(fit.cov_params().loc["y", "y"], expected, atol=1e-7)


@pytest.mark.parametrize("vcov", [None, "model", "robust"])
@pytest.mark.parametrize(
    ("formula", "brackets", "conditions"),
    [
        ("y ~ g + x", "[g y][x y]", "g, x"),
        ("y ~ 1", "[y]", ""),
        ("y ~ g*e", "[g e y]", "g, e"),
        ("e ~ g + x", "[e g][e x]", "g, x"),
        ("e ~ g", "[e g]", "g"),
        ("g ~ x + e", "[g x][g e]", "x, e"),
    ],
)
@pytest.mark.parametrize("n", [40, 400])
def test_a_formula_and_its_brackets_have_the_same_coefficients(
    formula, brackets, conditions, vcov, n
):
    frame = uneven(np.random.default_rng(3), n)
    first, second = (
        cg.fit(formula, frame, vcov=vcov),
        cg.fit(brackets, frame, given=conditions, vcov=vcov),
    )
    order = first.params.index
    assert set(second.params.index) == set(order)
    assert_allclose(second.params[order], first.params, 1e-6, 1e-9)
    assert_allclose(second.se[order], first.se, 1e-6)
    assert_allclose(second.conf_int(0.9).loc[order], first.conf_int(0.9), 1e-6, 1e-9)
    assert_allclose(second.cov_params().loc[order, order], first.cov_params(), 1e-5, 1e-9)


def test_unequal_variances_give_each_group_its_line():
    frame = uneven(np.random.default_rng(0), 90)
    lines = cg.fit("y ~ g*x", frame)
    joint = cg.fit("[g x y]", frame, variance="heterogeneous")
    assert_allclose(joint.params["y"][lines.params.index], lines.params, 1e-6)
    assert_allclose(joint.se["y"][lines.params.index], lines.se, 1e-6)


def test_the_coefficients_of_a_joint_table_are_each_variables_logit():
    data = cg.example("admissions")
    joint = cg.fit("[gender department][department admission]", data)
    for response in ("admission", "gender"):
        logit = cg.fit(f"{response} ~ department", data)
        assert_allclose(joint.params[response], logit.params, 1e-6)
        assert_allclose(joint.cov_params().loc[response, response], logit.cov_params(), 1e-6)
    nominal = cg.fit("department ~ gender + admission", data).params
    assert (
        joint.params["department[B]"].index.sort_values().equals(nominal["B"].index.sort_values())
    )


def test_a_chain_has_the_coefficients_of_its_steps(people):
    fit = cg.fit(["[x]", "y ~ g + x", "z ~ y"], people)
    assert list(fit.params.index.unique(0)) == ["x", "y", "z"]
    assert_allclose(fit.conf_int().loc["z"], fit.steps[2].conf_int())
    assert_allclose(np.sqrt(np.diag(fit.cov_params())), fit.se)
    assert not fit.cov_params().loc["y", "z"].to_numpy().any()


@settings(max_examples=10)
@given(slow.seeds)
def test_two_groups_have_welchs_error_and_the_test_agrees_with_the_interval(rng):
    frame = uneven(rng)
    [effect] = cg.fit("y ~ e", frame).effects().itertuples()
    welch = stats.ttest_ind(frame.y[frame.e], frame.y[~frame.e], equal_var=False)
    assert effect.estimate / effect.se == pytest.approx(welch.statistic)
    assert cg.test(frame, "y", "e").p_value == pytest.approx(effect.p_value)
    assert cg.compare("y ~ 1", "y ~ e", frame).p_value == pytest.approx(effect.p_value)
    assert cg.compare("[y][e]", "[y e]", frame).p_value == pytest.approx(effect.p_value)


def test_several_groups_have_the_statistic_of_brown_and_forsythe():
    frame = uneven(np.random.default_rng(0))
    groups = frame.groupby("g")["y"]
    between = (groups.size() * (groups.mean() - frame.y.mean()) ** 2).sum()
    test = cg.test(frame, "y", "g")
    assert (test.method, test.df) == ("robust f", 2)
    assert test.statistic == pytest.approx(
        between / ((1 - groups.size() / 60) * groups.var()).sum()
    )


def test_counts_blocks_and_units_change_nothing(monkeypatch):
    frame = uneven(np.random.default_rng(0)).round({"x": 0, "y": 0})[["g", "x", "y"]]
    options = {"continuous": ["x", "y"]}
    expected = cg.fit("y ~ g + x", cg.read(frame, **options)).effects()["p_value"]
    counted = cg.read(frame.value_counts().reset_index(), count="count", **options)
    moved = cg.read(frame.assign(x=frame.x * 1e-6 + 1, y=frame.y * 1e5 + 1e9), **options)
    for data in (counted, moved):
        for model in ("y ~ g + x", ["[g][x]", "[g y][x y]"]):
            assert_allclose(cg.fit(model, data).effects()["p_value"], expected, 1e-5)
    many = pd.concat([frame] * 20)
    whole = cg.fit("y ~ g + x", cg.read(many, **options)).conf_int()
    monkeypatch.setattr(sandwich, "_NUMBERS_AT_ONCE", 1)
    assert_allclose(cg.fit("y ~ g + x", cg.read(many, **options)).conf_int(), whole)


def test_the_bound_on_the_df_is_near_the_exact_figure(monkeypatch):
    frame = uneven(np.random.default_rng(0), 2000)
    exact = degrees_of_freedom(cg.fit("y ~ g + x", frame))
    monkeypatch.setattr(leverages, "_MOST_EXACT_WORK", 0)
    bound = degrees_of_freedom(cg.fit("y ~ g + x", frame))
    assert (bound <= exact + 1e-6).all()
    assert_allclose(bound, exact, 0.02)


def test_a_level_of_one_person_borrows_the_common_variance():
    frame = pd.DataFrame({"g": ["a"] * 30 + ["b"], "y": np.random.default_rng(0).normal(size=31)})
    for model in ("y ~ g", "[g y]"):
        robust, textbook = (cg.fit(model, frame, vcov=v).effects()["se"] for v in (None, "model"))
        assert_allclose(robust, textbook)


def test_em_with_only_the_response_missing_has_the_errors_of_the_complete_rows():
    frame = uneven(np.random.default_rng(0), 150)
    frame["y"] = frame.y.mask(np.arange(150) % 4 == 3)
    expected = cg.fit("y ~ g + x", frame)
    fit = cg.fit("[g x y]", frame, missing="em")
    assert fit.em.incomplete
    assert_allclose(fit.conf_int().loc["y"], expected.conf_int(), 1e-4)
    by_em = cg.compare("[g x][x y]", "[g x y]", frame, missing="em")
    assert by_em.p_value == pytest.approx(cg.compare("y ~ x", "y ~ x + g", frame).p_value, rel=1e-3)


def test_steps_that_em_links_are_correlated():
    frame = uneven(np.random.default_rng(0), 150)
    frame["y"] = frame.y.mask(np.arange(150) % 2 == 1)
    for vcov in (None, "model"):
        fit = cg.fit(["y ~ x", "z ~ y"], frame, missing="em", vcov=vcov)
        covariance = fit.cov_params()
        assert_allclose(np.sqrt(np.diag(covariance)), fit.se)
        assert np.linalg.eigvalsh(covariance)[0] > 0
        assert covariance.loc[("y", "x"), ("z", "y")] != 0


@pytest.mark.parametrize("model", ["y ~ g", "[g y]"])
def test_long_tails_are_not_taken_for_unequal_variances(model):
    rng, g = np.random.default_rng(0), np.repeat(["a", "b"], 40)
    frames = [pd.DataFrame({"g": g, "y": rng.lognormal(size=80)}) for _ in range(12)]
    robust, textbook = (
        sum(cg.equal_variances(model, frame, vcov=vcov).p_value < 0.01 for frame in frames)
        for vcov in (None, "model")
    )
    assert robust <= 1 < 4 <= textbook
    wider = pd.DataFrame({"g": g, "y": rng.normal(size=80) * np.repeat([1, 3], 40)})
    assert cg.equal_variances(model, wider).p_value < 0.01


def test_a_covariance_matrix_has_only_model_based_errors(people):
    data = cg.read_covariance(people[["x", "y"]].cov(), 300)
    assert cg.fit("y ~ x", data).vcov == "model"
    with pytest.raises(cg.DataError, match="Robust errors need the data themselves"):
        cg.fit("y ~ x", data, vcov="robust")


def test_the_option_is_checked_and_shown(people, capsys):
    with pytest.raises(cg.ModelError, match="Did you mean 'robust'"):
        cg.fit("y ~ x", people, vcov="robuts")
    with pytest.raises(cg.ModelError, match="textbook test"):
        cg.test(people, "y", "g", method="f", vcov="robust")
    assert cg.test(people, "y", "g", method="f").df_residual == 297
    for flags, shown in ([], "robust"), (["--vcov", "model"], "model-based"):
        main(["fit", "example:nhefs", "gain ~ quit", *flags])
        assert f"Standard errors  {shown}" in capsys.readouterr().out


def test_changing_the_frame_after_the_fit_changes_no_error(people):
    expected = cg.fit("y ~ x", people).se
    values = {name: people[name].to_numpy().copy() for name in "xy"}
    fits = [cg.fit("y ~ x", values), cg.fit("y ~ x", people)]
    values["y"][:50] = people.loc[:50, "y"] = 0
    for fit in fits:
        assert_allclose(fit.se, expected)


def test_balanced_groups_with_unequal_variances_have_welchs_df():
    low, high = np.array([10.1, 9.9, 10.2, 9.8, 10.0]), np.array([12, 25, 14, 30, 14.5])
    test = cg.test({"g": list("aaaaabbbbb"), "y": [*low, *high]}, "y", "g")
    welch = stats.ttest_ind(low, high, equal_var=False)
    assert (test.df_residual, test.p_value) == pytest.approx((welch.df, welch.pvalue))


def test_the_degrees_of_freedom_that_a_test_shows_give_its_p_value():
    test = cg.test(uneven(np.random.default_rng(0)), "y", "g")
    assert test.df_numerator < test.df == 2
    assert test.p_value == pytest.approx(
        stats.f.sf(test.statistic, test.df_numerator, test.df_residual)
    )
    assert f"on {test.df_numerator:.1f} and {test.df_residual:.1f} df" in str(test)


def test_few_events_get_the_default_test_even_if_a_robust_one_is_asked_for():
    rows = {"x": np.arange(12) + 0.1, "y": ["n"] * 6 + ["y"] * 6}
    test = cg.test(rows, "y", "x", vcov="robust")
    assert test.p_value == cg.test(rows, "y", "x").p_value
    assert "too few for a sandwich" in codes(test)


def test_two_constant_groups_do_not_get_an_interval_of_no_width():
    rows = {"g": list("aaabbbcccc"), "y": [1.5, 1.5, 1.5, 2.5, 2.5, 2.5, 3, 5.5, 4, 9]}
    robust, textbook = (cg.fit("y ~ g", rows, vcov=vcov).se for vcov in ("robust", "model"))
    assert robust["g[T.b]"] == pytest.approx(textbook["g[T.b]"])


def test_a_fit_with_no_maximum_is_still_saved(tmp_path):
    rows = {"g": list("aaabbbc"), "y": [1.2, 2.4, 1.9, 3.3, 2.5, 4.1, 7.7]}
    fit = cg.fit("[g y]", rows, variance="heterogeneous")
    assert fit.to_dict()["moments"] is None
    fit.save(tmp_path / "fit.json")
    assert cg.load(tmp_path / "fit.json").loglik == np.inf


def test_a_joint_binary_fit_has_a_covariance_and_intervals(people):
    fit = cg.joint_binary("[h z]", people)
    assert_allclose(np.sqrt(np.diag(fit.cov_params())), fit.se)
    assert_allclose(fit.conf_int()["upper"], fit.params + 1.959964 * fit.se, 1e-6)


@pytest.mark.parametrize("model", ["y ~ g + x", "[g y]"])
def test_stored_rows_have_the_test_of_variances_that_large_cells_have(model, tmp_path):
    frame = uneven(np.random.default_rng(1), 4000).assign(y=lambda rows: rows.z - rows.y + rows.x)
    frame.to_parquet(tmp_path / "many.parquet")
    frame.head(200).to_parquet(tmp_path / "few.parquet")
    many, few = (cg.read(tmp_path / f"{name}.parquet", lazy=True) for name in ("many", "few"))
    expected = cg.equal_variances(model, frame).p_value
    assert cg.equal_variances(model, many).p_value == pytest.approx(expected, rel=1e-5)
    assert "not permuted" in codes(cg.equal_variances(model, few))


def test_errors_are_never_found_from_a_file_that_has_changed(tmp_path):
    frame, path = uneven(np.random.default_rng(1)), tmp_path / "rows.parquet"
    frame.to_parquet(path)
    fit = cg.fit("y ~ x", cg.read(path, lazy=True))
    frame.assign(y=2 * frame.y).to_parquet(path)
    for ask in (fit.conf_int, lambda: fit.save(tmp_path / "fit.json")):
        with pytest.raises(cg.DataError, match="has changed or gone"):
            ask()


def test_the_bias_of_em_under_unequal_variances_is_found_and_lengthens_the_interval():
    rng, n = np.random.default_rng(0), 6000
    g, x = 1 * (np.arange(n) % 7 == 0), rng.normal(size=n)
    y = 0.8 * x + (1 + 2 * g) * rng.normal(size=n)
    seen = rng.random(n) > 1 / (1 + np.exp(0.8 - y / y.std()))
    frame = pd.DataFrame({"g": g, "x": x, "y": y})
    whole = cg.fit("y ~ x + g", frame).params["g[T.1]"]

    fit = cg.fit(["[g][x]", "y ~ x + g"], frame.assign(x=frame["x"].where(seen)), missing="em")

    row = fit.effects().query("variable == 'g'").iloc[0]
    assert abs(row.estimate - whole) > 1.5 * row.se
    allowed_for = np.sqrt(((row.upper - row.lower) / 3.92) ** 2 - row.se**2)
    assert allowed_for == pytest.approx(abs(row.estimate - whole), rel=0.35)
