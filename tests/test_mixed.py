from unittest import mock

import numpy as np
import pandas as pd
import pytest
import slow
import slow_mixed
from hypothesis import given, settings
from notes import codes, note_of
from numpy.testing import assert_allclose
from scipy import optimize, stats
from slow_mixed import Direct, jacobian

import chaingraph as cg
from chaingraph.inference import simulation

SHAPES = [("AB", "xy"), ("ABC", "x"), ("A", "xyz"), ("", "wxyz")]


def random_case(rng, conditional):
    discrete, continuous = SHAPES[rng.integers(len(SHAPES))]
    fixed = rng.choice(
        list(discrete + continuous), rng.integers(1, 3) * conditional, replace=False
    ).tolist()
    return slow_mixed.random_model(rng, discrete, continuous, fixed), slow_mixed.random_people(
        rng, discrete, continuous
    )


def canonical_values(fit, direct):
    """The canonical parameters and their errors, as coefficients of the slow method's terms."""
    table = fit.canonical().set_index(["levels", "variables"])
    rows = table.loc[
        [(", ".join(f"{name} = 1" for name in d), ", ".join(c)) for d, c in direct.terms]
    ]
    factor = np.array([1 if len(c) < 2 else -0.5 if c[0] == c[1] else -1 for _, c in direct.terms])
    return factor * rows["estimate"].to_numpy(), np.abs(factor) * rows["se"].to_numpy()


@pytest.mark.parametrize("conditional", [False, True])
@settings(max_examples=8)
@given(rng=slow.seeds)
def test_the_fit_is_the_direct_maximum(conditional, rng):
    model, frame = random_case(rng, conditional)
    fit, direct = cg.fit(model, frame, vcov="model"), Direct(model, frame)
    best = direct.maximum()
    values, errors = canonical_values(fit, direct)
    assert fit.converged
    assert fit.n_params == len(direct.terms)
    assert fit.loglik == pytest.approx(direct.loglik(best), abs=1e-6)
    assert_allclose(values, best, atol=1e-3)
    assert_allclose(errors, np.sqrt(direct.covariance(values).diagonal()), rtol=1e-3)


@settings(max_examples=6)
@given(slow.seeds)
def test_moments_and_their_errors_by_the_delta_method(rng):
    model = slow_mixed.random_model(rng, "AB", "xy")
    frame = slow_mixed.random_people(rng, "AB", "xy")
    fit, direct, one_row = (
        cg.fit(model, frame, vcov="model"),
        Direct(model, frame),
        Direct(model, frame.head(1)),
    )
    joined = model.graph.has_edge("x", "y")

    def last_cell(values):
        mass, means, sigma = (part[:, 0] for part in one_row.moments(values))
        correlation = [sigma[3, 0, 1] / np.sqrt(sigma[3, 0, 0] * sigma[3, 1, 1])] * joined
        return np.r_[
            np.exp(mass[3]) / np.exp(mass).sum(),
            means[3],
            sigma[3][np.triu_indices(2)],
            correlation,
        ]

    values = canonical_values(fit, direct)[0]
    slopes = jacobian(last_cell, values)
    table = fit.moments().query("cell == 'A = 1, B = 1'")
    assert_allclose(table["estimate"], last_cell(values), atol=1e-8)
    assert_allclose(
        table["se"],
        np.sqrt((slopes @ direct.covariance(values) @ slopes.T).diagonal()),
        rtol=1e-3,
        atol=1e-7,
    )
    assert_allclose(fit.mean(A=1, B=1), last_cell(values)[1:3])
    assert_allclose(fit.covariance(A=1, B=1).loc["x"], last_cell(values)[3:5], atol=1e-8)
    assert fit.partial_correlation(A=1, B=1).loc["x", "y"] == pytest.approx(
        last_cell(values)[-1] * joined
    )


@pytest.mark.parametrize("conditional", [False, True])
@settings(max_examples=15)
@given(rng=slow.seeds)
def test_tests_in_a_margin_and_of_fit_are_differences_of_likelihoods(conditional, rng):
    smaller, frame = random_case(rng, conditional)
    pair = " ".join(rng.choice(sorted(smaller.variables), 2, replace=False))
    extra = cg.Model(f"[{pair}]", continuous=smaller.continuous & set(pair))
    larger = cg.Model.from_terms(smaller.terms | extra.terms, smaller.given, smaller.continuous)
    with mock.patch(
        "chaingraph.inference.comparison.simulate", return_value=simulation.Simulated(1.0, 0, False)
    ):
        test = cg.compare(smaller, larger, frame)
    low, high = cg.fit(smaller, frame), cg.fit(larger, frame)
    assert (test.statistic, test.df) == (
        pytest.approx(2 * (high.loglik - low.loglik), abs=1e-7),
        high.n_params - low.n_params,
    )
    assert smaller.is_collapsible(test.margin)
    variance = "homogeneous" if smaller.is_homogeneous else "heterogeneous"
    saturated = cg.fit(".^.", frame, given=smaller.given, variance=variance)
    assert (low.deviance, low.df) == (
        pytest.approx(2 * (saturated.loglik - low.loglik), abs=1e-7),
        saturated.n_params - low.n_params,
    )


def test_the_pain_data_as_a_conditional_gaussian_model():
    equal, unequal = (
        cg.fit("[success stage]", cg.example("pain"), variance=v) for v in (None, "heterogeneous")
    )
    assert equal.loglik == pytest.approx(-136.8467, abs=1e-4)
    gap = (equal.mean(success="yes") - equal.mean(success="no"))["stage"]
    implied = equal.logistic("success")["estimate"]
    assert list(implied.index) == ["Intercept", "stage"]
    assert implied["stage"] == pytest.approx(gap / equal.covariance(success="no").iloc[0, 0])
    curve = unequal.logistic("success")["estimate"][["I(stage ** 2)", "stage", "Intercept"]]
    assert_allclose(
        stats.logistic.cdf(np.polyval(curve, [6, 9])), unequal.predict({"stage": [6, 9]}, "success")
    )
    assert cg.compare("[success][stage]", equal, cg.example("pain")).statistic == pytest.approx(
        7.6892, abs=1e-4
    )


def test_effects_are_those_of_the_regression_on_all_the_rest(people):
    joint = cg.fit("[g x y]", people).effects().query("response == 'y'")
    line = cg.fit("y ~ g + x", people).effects()
    assert_allclose(joint["estimate"], line["estimate"])
    assert_allclose(joint["upper"] - joint["lower"], line["upper"] - line["lower"], rtol=0.02)
    apart = cg.fit("[g x y]", people, variance="heterogeneous").effects().query("variable == 'x'")
    assert_allclose(
        apart["estimate"], cg.fit("y ~ g*x", people).effects().query("variable == 'x'")["estimate"]
    )


def test_a_common_neighbour_makes_discrete_variables_dependent():
    """Cox and Wermuth, section 3.4(i): additive means, and an odds ratio that they determine."""
    fit = cg.fit("[A x][B x]", slow_mixed.random_people(np.random.default_rng(0), "AB", "x"))
    means = np.array([[fit.mean(A=a, B=b)["x"] for b in (0, 1)] for a in (0, 1)])
    product = (means[1, 0] - means[0, 0]) * (means[0, 1] - means[0, 0])
    assert np.trace(means) == pytest.approx(means[0, 1] + means[1, 0])
    assert np.log(fit.expected("AB")) @ [1, -1, -1, 1] == pytest.approx(
        product / fit.covariance(A=0, B=0).iloc[0, 0]
    )


@pytest.mark.parametrize("variance", ["homogeneous", "heterogeneous"])
@pytest.mark.parametrize(
    ("text", "fixed"),
    [("[g x y][y w]", ""), ("[g x][x y][y w][w h][h g]", ""), ("[z y][y x][z w]", "x w")],
)
def test_shifting_and_scaling_change_no_test(people, text, fixed, variance):
    moved = people.assign(x=people["x"] + 1e9, y=people["y"] * 1e-6)
    before, after = (
        cg.fit(text, frame, given=fixed, variance=variance) for frame in (people, moved)
    )
    assert after.converged
    assert (after.deviance, after.df) == (pytest.approx(before.deviance, abs=1e-4), before.df)
    ratios = [
        fit.effects().query("measure == 'slope' and variable == 'x'").eval("estimate / upper")
        for fit in (before, after)
    ]
    assert_allclose(*ratios, rtol=1e-4)


def test_an_empty_cell_leaves_the_rest_estimable(people):
    rows = people.query("not (g == 'a' and h == 'p')")
    for text in ("[g h y]", "[g h y][y x][x z][z g]"):
        fit = cg.fit(text, rows)
        assert fit.converged
        assert fit.expected("g h")["a", "p"] == 0
        assert fit.mean(g="a", h="p").isna().all()
        assert fit.partial_correlation().loc["y", "y"] == 1
        assert fit.mean(g="b", h="p")["y"] == pytest.approx(
            rows.query("g == 'b' and h == 'p'")["y"].mean()
        )
        assert note_of(fit, "empty margins").figures["cells"][0] == "g = a, h = p"
    assert np.isinf(
        cg.fit("[g h][g y][h y][y z]", rows).effects().query("response == 'h'")["estimate"].rdiv(1)
    ).all()


@pytest.mark.parametrize("text", ["[g x y]", "[g x y][y h]"])
def test_a_tiny_cell_is_named_and_nothing_is_called_converged(people, text):
    people.loc[:1, "g"] = "rare"
    people.loc[:1, "h"] = "p"
    fit = cg.fit(text, people, variance="heterogeneous")
    assert (fit.converged, fit.loglik, fit.bic, fit.deviance) == (False, np.inf, None, None)
    assert "g = rare" in note_of(fit, "no maximum").figures["reason"]
    assert fit.mean(g="a")["x"] == pytest.approx(people.query("g == 'a'")["x"].mean(), rel=1e-3)
    assert "no maximum" in str(fit)
    with pytest.raises(cg.DataError, match="g = rare"):
        cg.equal_variances(text, people)


def test_too_few_people_for_a_cycle():
    """With three people the four-cycle has a maximum for some data and none for others."""

    def fit(angles):
        plane = np.array([[1, -1, 0] / np.sqrt(2), [1, 1, -2] / np.sqrt(6)])
        columns = {
            name: np.array([np.cos(a), np.sin(a)]) @ plane
            for name, a in zip("wxyz", angles, strict=True)
        }
        return cg.fit("[w x][x y][y z][z w]", cg.read(columns, continuous=list("wxyz")))

    assert fit([0.1, 1.4, 0.7, 2.2]).converged
    assert not fit([0.1, 0.7, 1.4, 2.2]).converged
    assert "no maximum" in codes(fit([0.1, 0.7, 1.4, 2.2]))


@pytest.mark.parametrize("rest", ["", "[x y][y g][g total]"])
def test_dependent_and_constant_columns_are_named(people, rest):
    data = cg.read(people.assign(total=people["x"] + people["w"], same=2.5), continuous=["same"])
    with pytest.raises(cg.DataError, match="total, w and x are exact functions"):
        cg.fit("[x w total]" + rest, data)
    with pytest.raises(cg.DataError, match="same is constant"):
        cg.fit("[same x][same y]" + rest, data)
    assert cg.fit("[x total][total w]", data).converged


def test_separation_in_a_mixed_response(people):
    people["z"] = people["w"] > 3
    fit = cg.fit("[z w][z y][y x]", people, given="w x")
    assert not fit.converged
    assert "piece separated" in codes(fit)
    assert fit.loglik == pytest.approx(cg.fit("y ~ z + x", people).loglik)


def test_a_covariance_matrix_gives_what_its_data_give(people, csv):
    frame, text = people[["x", "w", "y"]].assign(v=people["y"] ** 2), "[x y][y v][v w][w x]"
    data = cg.read_covariance(frame.cov(), 300, means=frame.mean())
    assert_allclose(
        cg.fit(text, data, vcov="model").covariance(),
        cg.fit(text, frame, vcov="model").covariance(),
    )
    assert_allclose(
        cg.fit(text, data, vcov="model").effects()["upper"],
        cg.fit(text, frame, vcov="model").effects()["upper"],
    )
    assert_allclose(
        cg.fit("y ~ x + w", data, vcov="model").conf_int(),
        cg.fit("y ~ x + w", frame, vcov="model").conf_int(),
    )
    lower = frame.corr().where(np.tri(4, dtype=bool))
    correlations = cg.read_covariance(csv(lower.to_csv()), 300)
    assert cg.fit(text, correlations, vcov="model").deviance == pytest.approx(
        cg.fit(text, frame, vcov="model").deviance
    )
    assert cg.select(correlations).model == cg.select(frame, criterion="bic").model
    with pytest.raises(cg.DataError, match="only their covariance"):
        cg.fit("y ~ x*w", data, vcov="model")


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]], "not positive definite"),
        ([[1, 0.2, 0], [0.3, 1, 0], [0, 0, 1]], "entry for a and b"),
        ([[1, 0, 0]], "must be square"),
    ],
)
def test_a_matrix_that_no_data_have(matrix, message):
    with pytest.raises(cg.DataError, match=message):
        cg.read_covariance(matrix, 50, names=["a", "b", "c"])


def test_a_small_gaussian_test_matches_the_exact_t_test(people):
    rows = people.head(12)
    test = cg.compare("[x y][y w]", "[x y w]", rows, vcov="model")
    exact = cg.compare("w ~ y", "w ~ y + x", rows, vcov="model").p_value
    assert test.method == "scaled chi-squared"
    assert test.p_value == pytest.approx(exact, rel=0.01)
    assert cg.compare("[x y][y w]", "[x y w]", people, vcov="model").method == "chi-squared"


def test_equal_covariances_in_cells_of_four_keep_their_level():
    rng, cells = np.random.default_rng(0), {"g": np.arange(24) % 6}
    tests = [
        cg.equal_variances(
            "[g x y]", cells | dict(zip("xy", rng.normal(size=(2, 24)), strict=True)), vcov="model"
        )
        for _ in range(200)
    ]
    assert np.mean([test.p_chi2 < 0.05 for test in tests]) > 0.5
    assert stats.kstest([test.p_value for test in tests], "uniform").pvalue > 0.05


def test_equal_variances_about_parallel_lines(people):
    people["y"] += np.where(people["h"] == "p", 0.7, 0) * np.random.default_rng(0).normal(size=300)
    test, q = cg.equal_variances("y ~ h + x", people), (people["h"] == "q").to_numpy()

    def loglik(v):
        return stats.norm.logpdf(
            people["y"], v[0] + v[1] * q + v[2] * people["x"], np.exp(v[3] + v[4] * q)
        ).sum()

    best = -optimize.minimize(lambda v: -loglik(v), [0, 0, 1, 0, 0]).fun
    assert (test.statistic, test.df) == (
        pytest.approx(2 * (best - cg.fit("y ~ h + x", people).loglik), abs=1e-5),
        1,
    )
    small = people.head(14)
    bartlett = stats.bartlett(*(y for _, y in small.groupby("h")["y"])).pvalue
    assert cg.equal_variances("y ~ h", small).p_value == pytest.approx(bartlett, abs=0.15)
    assert (
        cg.parallel_lines("y ~ g + x", people).p_value
        == cg.compare("y ~ g + x", "y ~ g*x", people).p_value
    )


def test_a_model_without_a_closed_form_is_bootstrapped(people):
    with mock.patch.dict(simulation.EFFORT, bootstrap=(40, 10)):
        test = cg.compare("[h y][z y]", "[h z][h y][z y]", people.head(22))
    assert test.method == "bootstrap"
    assert test.p_value == pytest.approx(test.p_chi2, abs=0.3)


def test_counts_give_what_people_give():
    frame = cg.example("pain").to_frame()
    cases = cg.read(frame.loc[frame.index.repeat(frame.pop("count"))], continuous=["stage"])
    fits = [
        cg.fit("[success stage]", data, variance="heterogeneous")
        for data in (cases, cg.example("pain"))
    ]
    pd.testing.assert_frame_equal(fits[0].moments(), fits[1].moments())


def test_a_slope_without_data_adds_no_degree_of_freedom(people):
    people["x"] *= people["g"] != "a"
    same, apart = "[g] / [g x][g y] / [g y][x y]", "[g] / [g x][g y] / [g x y]"
    assert cg.compare(same, apart, people, given="g x").df == 1
    assert "slopes without spread" in codes(cg.fit(apart, people, given="g x"))
    assert cg.equal_variances("[g x y]", people, given="g x").df == 2
    people["total"] = people["x"] + people["w"]
    assert cg.fit("[x y][w y]", people, given="x w total").df == 0
    assert (
        "total, w and x are linearly dependent"
        in cg.fit("[x w total y]", people, given="x w total").notes[0]
    )


def test_cells_on_very_different_scales():
    rng, species = np.random.default_rng(0), np.arange(300) % 3
    frame = pd.DataFrame({"A": species, "B": np.arange(300) // 3 % 2})
    frame["x"] = np.array([0.02, 0.3, 600])[species] * (1 + 0.1 * rng.normal(size=300))
    most = cg.fit("[A B x]", frame, variance="heterogeneous", vcov="model")
    least = cg.fit("[A x][A B]", frame, variance="heterogeneous", vcov="model")
    between = cg.fit("[A B] / [A x][B x] / [A x]", frame, vcov="model")
    assert between.converged
    assert least.loglik - 1e-3 < between.loglik < most.loglik
    means = least.moments().query("parameter == 'mean' and cell.str.endswith('B = 0')")
    assert_allclose(means["se"], frame.groupby("A")["x"].std(ddof=0) / 10, rtol=1e-3)


def test_a_cycle_with_nearly_equal_columns():
    x, a, b, c = np.random.default_rng(1).normal(size=(4, 200))
    frame = pd.DataFrame({"x": x, "y": x + 1e-3 * a}).assign(
        z=lambda f: f["y"] + b, w=lambda f: f["z"] + x + c
    )
    fit = cg.fit("[x y][y z][z w][w x]", frame)
    assert fit.converged
    for pair in (["x", "y"], ["y", "z"], ["z", "w"], ["w", "x"]):
        assert np.linalg.det(fit.covariance().loc[pair, pair]) == pytest.approx(
            np.linalg.det(frame[pair].cov(ddof=0)), rel=1e-5
        )


def test_intervals_in_a_saturated_model_are_those_of_the_regression():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"g": np.arange(15) % 3, "x": rng.normal(size=15), "y": rng.normal(size=15)}
    )
    joint, regression = cg.fit("[g x y]", frame).effects(), cg.fit("y ~ g + x", frame).effects()
    limits = ["estimate", "lower", "upper"]
    assert_allclose(joint.query("response == 'y'")[limits], regression[limits])
