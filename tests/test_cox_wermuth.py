"""Each result of Cox and Wermuth (1992), as corrected. See also test_regression.py."""

import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import chaingraph as cg
from chaingraph import theory
from chaingraph.theory import DichotomisedNormal

PAIN, WECK = cg.example("pain"), cg.example("weck")
A, B, C = "changed_field", "poorly_integrated", "changed_school"
RHOS = [0.2, 0.5, 0.8, 0.99, 1]


def close(actual, expected, atol=1e-6):
    assert_allclose(actual, expected, rtol=0, atol=atol)


@pytest.mark.parametrize(
    ("alpha", "ratios"),
    [
        (0, [1] * 5),
        (0.5, [0.99111, 0.93755, 0.79241, 0.57018, 0.55223]),
        (1.5, [0.97485, 0.83486, 0.53335, 0.21423, 0.19357]),
        (2.5, [0.96527, 0.78091, 0.42914, 0.11198, 0.09311]),
    ],
)
def test_table_1(alpha, ratios):
    variances = np.array([DichotomisedNormal(rho, alpha).groups()["variance"] for rho in RHOS])
    close(variances[:, 1] / variances[:, 0], ratios, 1e-5)


@pytest.mark.parametrize(
    ("alpha", "level", "skewness"),
    [
        (0, 1, [0.00181, 0.03534, 0.24471, 0.91732, 0.99527]),
        (0, 0, [-0.00181, -0.03534, -0.24471, -0.91732, -0.99527]),
        (0.5, 1, [0.00136, 0.02752, 0.21466, 1.04778, 1.16886]),
        (0.5, 0, [-0.00224, -0.04163, -0.25234, -0.75181, -0.79940]),
        (1.5, 1, [0.00070, 0.01488, 0.13839, 1.18788, 1.43783]),
        (1.5, 0, [-0.00215, -0.03624, -0.17212, -0.37610, -0.39102]),
        (2.5, 1, [0.00036, 0.00790, 0.08154, 1.18698, 1.61565]),
        (2.5, 0, [-0.00076, -0.01207, -0.05076, -0.09848, -0.10164]),
    ],
)
def test_table_2(alpha, level, skewness):
    close(
        [DichotomisedNormal(rho, alpha).groups()["skewness"][level] for rho in RHOS], skewness, 1e-5
    )


def test_group_means_by_quadrature_and_beside_the_observed():
    normal = DichotomisedNormal(0.6, 0.4, mean=3, sd=2)
    (a, b), group = normal.probit, normal.groups().loc[1]
    total = integrate.quad(
        lambda y: y * stats.norm.pdf(y, 3, 2) * special.ndtr(a + b * y), -20, 25
    )[0]
    close(total / group["share"], group["mean"])
    groups = cg.correlation(PAIN, "success", "stage", method="biserial").groups
    close(groups["mean"], [270 / 31, 209 / 27])
    close(groups["implied mean"], groups["mean"])


def test_2_2_three_classes():
    close(DichotomisedNormal(0.8, [-0.5, 0.5]).groups()["variance"], [0.531827, 0.411577, 0.531827])


def test_2_6_and_2_7_conversions():
    probit, stage = cg.fit("success ~ stage", PAIN, link="probit").params, cg.fit("[stage]", PAIN)
    normal = DichotomisedNormal.from_probit(
        *probit, stage.mean().iloc[0], stage.covariance().iloc[0, 0] ** 0.5
    )
    close([normal.rho, normal.cuts, *normal.probit], [-0.435298, 0.082926, *probit])
    close([theory.LOGIT_PER_PROBIT, theory.PROBIT_PER_LOGIT], [1.647171, 0.607101])
    close(normal.logit, 1.647171 * probit, 1e-5)


def test_2_9_warns_outside_the_central_range():
    note = cg.fit("success ~ stage", PAIN, link="identity").remarks[0]
    assert (note.code, note.figures["people"]) == ("probability far from half", 2)


def test_2_10_the_marginal_logistic_probability():
    close(
        [theory.average_probability(1, 1), theory.average_probability(1, 1, approximate=True)],
        [0.696735, 0.701582],
    )
    means = np.linspace(-15, 15, 121)
    for sd in (0.5, 2, 5):
        close(
            theory.average_probability(means, sd, approximate=True),
            theory.average_probability(means, sd),
            0.012,
        )


@pytest.mark.parametrize(("xi", "factor"), [(0.4, 8), (0, 16)])
def test_2_11_a_mixture_is_normal_to_third_order(xi, factor):
    assert theory.NormalMixture(0.04, xi).departure / theory.NormalMixture(
        0.02, xi
    ).departure == pytest.approx(factor, rel=0.03)


def test_2_12_groups_are_normal_to_third_order_with_unequal_variances():
    wide, narrow = (theory.LinearResponse(0.3, epsilon).groups() for epsilon in (0.02, 0.01))
    second = integrate.quad(lambda y: y**2 * stats.norm.pdf(y) * (0.3 + 0.02 * y) / 0.3, -9, 9)[0]
    close(wide["variance"], [1 - (0.02 / 0.7) ** 2, second - (0.02 / 0.3) ** 2])
    assert_allclose(wide["departure"] / narrow["departure"], 8, rtol=0.05)


def test_2_3_estimates_of_the_correlation():
    full, biserial, split = (
        cg.correlation(PAIN, "success", "stage", method=m)
        for m in ("ml", "biserial", "median-split")
    )
    close([full.estimate, *full.thresholds["success"]], [-0.435298, 0.082926])
    close(
        [biserial.estimate, split.estimate, *biserial.thresholds["success"], biserial.se],
        [-0.442223, -0.442676, 0.086543, 0.139197],
    )


@pytest.mark.parametrize(
    ("alpha", "efficiency"), [(0, [1, 0.988, 0.821, 0.562]), (1, [1, 0.941, 0.644, 0.373])]
)
def test_2_3_efficiency_of_the_biserial_estimate(alpha, efficiency):
    close(
        [DichotomisedNormal(rho, alpha).biserial_efficiency for rho in (0, 0.5, 0.8, 0.9)],
        efficiency,
        5e-4,
    )


def test_2_3_lack_of_fit_of_the_linear_model():
    found = cg.linear_probability("success ~ stage", PAIN)
    close([found.pearson, found.df], [2.0437, 4], 1e-4)
    close([found.residual_mean_square, found.total_variance], [0.225701, 0.248811])


def test_2_4_one_test_for_all_families():
    for link in ("logit", "probit", "identity"):
        close(cg.test(PAIN, "success", "stage", method="score", link=link).statistic, 7.201271)
    close(cg.test(PAIN, "stage", "success", vcov="model").statistic ** 0.5, 2.817553)
    ratios = [
        cg.test(PAIN, "success", "stage", link=link).statistic for link in ("logit", "probit")
    ]
    close(
        [*ratios, cg.test(PAIN, "stage", "success", method="lr").statistic],
        [7.5426, 7.6010, 7.6892],
        1e-4,
    )
    close(cg.test(PAIN, "success", "stage", method="exact").p_value, 0.009210)


def test_2_4_ranks_are_the_score_test_on_the_transformed_column(people):
    ranked = people.assign(w=people["w"].round(1).rank())
    test = cg.test(people.assign(w=people["w"].round(1)), "z", "w", method="score", scores="rank")
    close(test.statistic, cg.test(ranked, "z", "w", method="score").statistic)


def test_2_5_mixed_responses_given_fixed_variables(people):
    table = cg.compare_families(people, "z y", fixed="x").table["loglik"]
    for name, steps, link in [
        ("probit", ["y ~ x", "z ~ y + x"], "probit"),
        ("z < y, probit", ["z ~ x", "y ~ z + x"], "probit"),
    ]:
        close(table[name], sum(step.loglik for step in cg.fit(steps, people, link=link).steps))
    close(table["probit"], cg.fit(cg.LatentNormal("z y"), people, given="x").loglik)
    close(table["joint"], cg.fit("[z y x]", people, given="x").loglik)


def test_2_6_the_pain_data_cannot_separate_the_families():
    study = cg.compare_families(PAIN, "success, stage")
    close(
        study.table["loglik"][["probit", "joint", "logit", "linear"]],
        [-136.891, -136.847, -136.920, -136.738],
        5e-4,
    )
    assert set(study.table["n_params"]) == {4}
    assert study.indistinguishable == list(study.table.index)
    close(study.profile()[[0, 1]], study.table["loglik"][["joint", "logit"]])
    assert np.ptp(study.profile()) < 0.1


def test_2_6_well_separated_groups_do_separate_them():
    a = np.arange(400) % 2
    study = cg.compare_families(
        {"a": a, "y": 4 * a + np.random.default_rng(0).normal(size=400)}, "a y"
    )
    assert study.indistinguishable == ["joint"]
    assert study.profile().is_monotonic_decreasing


@pytest.mark.parametrize("link", ["log", "identity", "probit"])
def test_3_1_each_saturated_form_returns_the_table(link):
    table = cg.BinaryTable.of(WECK, [A, B, C])
    close(
        cg.BinaryTable.from_contrasts([A, B, C], table.contrasts(link), link).probabilities,
        table.probabilities,
        1e-12,
    )
    fit = cg.joint_binary(".^.", WECK, link=link)
    close(fit.predict().iloc[0], table.probabilities.ravel())
    expected = table.xi if link == "identity" else table.contrasts(link)
    close(fit.params, expected[fit.params.index])


def test_3_1_reduced_forms():
    close(cg.joint_binary(".^2", WECK, link="log").loglik, cg.fit(".^2", WECK).loglik)
    signs = np.array(np.meshgrid(*[[-1, 1]] * 3, indexing="ij")).reshape(3, -1)
    counts = 2026 * cg.BinaryTable.of(WECK, [A, B, C]).probabilities.ravel()

    def loglik(xi):
        mu = optimize.brentq(
            lambda mu: special.ndtr(mu + xi @ signs).sum() - 1, -99, 99, xtol=1e-14
        )
        return counts @ special.log_ndtr(mu + xi @ signs)

    close(
        cg.joint_binary(".^1", WECK, link="probit").loglik,
        -optimize.minimize(lambda xi: -loglik(xi), [-0.3] * 3, method="Nelder-Mead", tol=1e-9).fun,
        1e-5,
    )
    close(cg.joint_binary(f"[{A}]", WECK).se, np.sqrt((1 - (2 * 385 / 2026 - 1) ** 2) / 2026))


@pytest.mark.parametrize("link", ["logit", "probit", "identity"])
def test_3_2_recursive_regressions(link):
    fit = cg.fit([f"{C} ~ 1", f"{B} ~ {C}", f"{A} ~ {C}*{B}"], WECK, link=link)
    close(fit.deviance, 0)
    close(
        np.concatenate([step.signed_params()["estimate"] for step in fit.steps]),
        cg.BinaryTable.of(WECK, [C, B, A]).recursive(link),
    )


def test_3_2_the_weck_analysis():
    table = cg.BinaryTable.of(WECK, [C, B, A])
    close(
        table.recursive()[A][["Intercept", B, C, f"{C}:{B}"]],
        [0.243532, 0.043437, 0.028740, -0.003209],
    )
    close(table.recursive()[B], [0.105876, 0.011197])
    fit = cg.fit([f"{C} ~ 1", f"{B} ~ 1", f"{A} ~ {B} + {C}"], WECK, link="identity", method="ls")
    close(
        fit.steps[2].signed_params()["estimate"][["Intercept", B, C]],
        [0.244805, 0.045142, 0.031231],
    )
    close([fit.steps[1].params.iloc[0], fit.steps[0].params.iloc[0]], [0.099210, 0.202369])
    close(fit.steps[2].predict({B: ["no", "yes"], C: ["no", "yes"]}), [0.168432, 0.321177])
    close([fit.deviance, fit.df], [1.7948, 2], 1e-4)


def test_3_2_and_3_7_the_total_effect_is_the_marginal_coefficient(people):
    for data, response, kept, over in [
        (WECK, A, C, B),
        (people, "z", "x", "y"),
        (people, "y", "x", "g"),
    ]:
        full, alone = (
            cg.fit(f"{response} ~ {terms}", data, link="identity", method="ls")
            for terms in (f"{kept} + {over}", kept)
        )
        marginal = cg.marginalise(full, data, over)
        close(marginal.params, alone.params, 1e-10)
        close(marginal.effects["direct"], full.params[alone.params.index])
    through = cg.fit(f"{B} ~ {C}", WECK, link="identity").params.iloc[1]
    full = cg.fit(f"{A} ~ {B} + {C}", WECK, link="identity", method="ls")
    close(cg.marginalise(full, WECK, B).effects["indirect"].iloc[1], full.params.iloc[1] * through)


@pytest.mark.parametrize("link", ["probit", "logit"])
def test_3_3_a_normal_regressor_averaged_out(people, link):
    chain, rows = cg.fit(["y ~ x", "z ~ x + y"], people, link=link), {"x": [7.0, 10, 14]}
    marginal, (line, curve) = cg.marginalise(chain.steps[1], people, "y"), chain.steps
    close(marginal.predict(rows), chain.predict(rows, "z"))
    close(
        marginal.predict(rows, approximate=True),
        chain.predict(rows, "z"),
        1e-6 if marginal.exact else 0.012,
    )
    if link == "probit":
        close(
            marginal.params["x"],
            (curve.params["x"] + line.params["x"] * curve.params["y"])
            / np.sqrt(1 + curve.params["y"] ** 2 * line.variance),
        )


def test_3_3_five_families(people):
    table = cg.compare_families(people, "z x y").table["loglik"]
    close(table["joint"], cg.fit("[z x y]", people).loglik)
    close(table["probit"], cg.fit(cg.LatentNormal("z x y"), people).loglik)
    close(table["y < z < x, logit"], cg.fit(["[y]", "[z x y]"], people).loglik)
    close(
        table[["logit", "linear"]],
        [
            cg.fit(["[x y]", "z ~ x + y"], people, link=link).loglik
            for link in ("logit", "identity")
        ],
    )


@pytest.mark.parametrize("link", ["logit", "probit", "identity"])
def test_3_9_the_score_test_is_chi_squared(link):
    rng, found = np.random.default_rng(0), []
    for _ in range(60):
        y = rng.uniform(-1, 1, 300)
        rows = {"a": rng.random(300) < 0.5 + 0.25 * y, "x": y + rng.normal(size=300), "y": y}
        found.append(cg.test(rows, "a", "x", "y", method="score", link=link).statistic)
    assert stats.kstest(found, stats.chi2(1).cdf).pvalue > 0.05
    null = cg.fit("a ~ y", rows, link=link)
    p, design = null.predict(rows).to_numpy(), np.column_stack([np.ones(300), rows["x"], y])
    w = theory.score_weight(p, link)
    information = (design.T * w**2 * p * (1 - p)) @ design
    close(found[-1], (w * rows["x"] @ (rows["a"] - p)) ** 2 * np.linalg.inv(information)[1, 1])


def test_3_3_the_weights():
    close(
        [theory.score_weight([0.9, 0.8], link) for link in ("probit", "identity", "logit")],
        [[1.221970, 1.096501], [2.777778, 1.5625], [1, 1]],
    )


# The columns are u ⊥ v, u ⊥ w and v ⊥ w: first given the third variable, and then marginally.
STANDINGS = {
    ("z x y", "joint"): "PPPPPS",
    ("z x y", "logit"): "PPSCCP",
    ("z x y", "probit"): "PPSCCP",
    ("z x y", "linear"): "PPSCCP",
    ("z x y", "y < z < x, logit"): "PCPSPS",
    ("z x y", "y < z < x, probit"): "PSPSPS",
    ("z h x", "joint"): "PPPPSS",
    ("z h x", "joint logit"): "PPPCSS",
    ("z h x", "h, x < z, logit"): "PPSCSP",
    ("z h x", "latent normal"): "PSSPPP",
}


@pytest.mark.parametrize(("names", "family"), STANDINGS)
def test_table_5(people, names, family):
    study, (u, v, w) = cg.compare_families(people, names), names.split()
    hypotheses = [(u, v, w), (u, w, v), (v, w, u), (u, v), (u, w), (v, w)]
    found = [study.standing(family, *hypothesis) for hypothesis in hypotheses]
    assert "".join(one.standing[0].upper() for one in found) == STANDINGS[names, family]
    for hypothesis, one in zip(hypotheses, found, strict=True):
        if one.standing == "stronger":
            with pytest.raises(cg.ModelError, match=f"unsuitable .* {one.suitable[0]!r}"):
                study.test(*hypothesis, family=family)
        else:
            assert 0 <= study.test(*hypothesis, family=family).table["p_value"].iloc[0] <= 1


def test_table_5_footnote_the_constraint_keeps_its_level():
    rng, found = np.random.default_rng(1), []
    for _ in range(40):
        y = rng.normal(size=500)
        a = rng.random(500) < special.expit(0.8 * 0.5 / 1.5**2 * y)
        rows = {"a": a, "x": 0.5 * a + 0.8 * y + 1.5 * rng.normal(size=500), "y": y}
        wald = (
            cg.compare_families(rows, "a x y")
            ._families["y < a < x, logit"]
            .rules[frozenset("ay"), True]
            .test()
        )
        found.append((wald.p_value, cg.test(rows, "a", "y", "x").p_value))
    assert stats.kstest(np.array(found)[:, 0], "uniform").pvalue > 0.05
    close(*np.transpose(found), 0.05)


def test_3_4_and_3_5_two_binary_variables_and_a_continuous_one(people):
    study = cg.compare_families(people, "z h x")
    tests = study.test("z", "h", "x")
    assert list(
        tests.table["df"][["joint", "joint logit", "h, x < z, logit", "latent normal"]]
    ) == [2, 2, 2, 1]
    of_families = [note.figures["note"] for note in tests.remarks if note.code == "of families"]
    assert "near a stronger hypothesis" in [note.code for note in of_families]
    assert list(
        study.test("z", "x", "h").table["df"][["joint", "joint logit", "h, x < z, logit"]]
    ) == [2, 2, 2]
    close(study.table["loglik"]["joint logit"], cg.fit(["[x]", "[z h x]"], people).loglik)


def test_3_4_median_splits_of_a_bivariate_normal():
    counts = np.array([[40, 10], [10, 40]])
    rho = cg.correlation(slow.as_data(counts), "A", "B").estimate
    close(cg.BinaryTable.of(slow.as_data(counts), "AB").xi["A:B"], 2 / np.pi * np.arcsin(rho))


def test_3_12_averaging_over_x_leaves_the_joint_contrasts(people):
    fit = cg.joint_binary("[h z w]", people, given="w")
    average = fit.predict(people).mean().to_numpy().reshape(2, 2)
    close(cg.BinaryTable(("h", "z"), average).xi, fit.params[["h", "z", "h:z"]], 1e-10)
    cells = 2 * (people["h"] == "q") + (people["z"] == "yes")
    close(np.log(fit.predict(people).to_numpy()[people.index, cells]).sum(), fit.loglik)
    close(
        cg.joint_binary("[z w]", people, given="w").loglik,
        cg.fit("z ~ w", people, link="identity").loglik,
    )
    close(
        cg.joint_binary("[h z w]", people, given="w", link="log").loglik,
        cg.fit("[h z w]", people, given="w").loglik,
    )


def test_3_5_a_chain_that_is_an_interaction_model_has_its_likelihood(people):
    model = cg.Model("[g h][h z][z g][z x][x y][y w][w z]", continuous="x y w")
    close(cg.fit(model.as_chain("g, h < z < x, y, w"), people).loglik, cg.fit(model, people).loglik)


def test_appendix_1_on_the_pain_data():
    found, frame = cg.linear_probability("success ~ stage", PAIN), PAIN.to_frame()
    close(found.table["ls variance"], [0.120492, 0.001681])
    close(found.table["series variance"], [0.1170, 0.0016], 5e-5)
    close(found.least_squares.cov_params().iloc[0, 1], -0.014010)
    close(found.maximum_likelihood.cov_params().iloc[0, 1], -0.012176)
    cases = frame.loc[frame.index.repeat(frame["count"])]
    x, p = np.column_stack([np.ones(58), cases["stage"]]), found.least_squares.predict(cases)
    close(
        found.expected_mean_square,
        np.diag(np.eye(58) - x @ np.linalg.pinv(x)) @ (p * (1 - p)) / 56,
        1e-12,
    )


def three_doses(events, middle):
    counts = [100 - events, events, middle, middle, events, 100 - events]
    table = pd.DataFrame({"x": np.repeat([-1, 0, 1], 2), "y": [0, 1] * 3, "count": counts})
    return cg.linear_probability(
        "y ~ x", cg.read(table, count="count", continuous=["x"])
    ).table.loc["Intercept"]


def test_appendix_1_least_squares_loses_at_most_five_per_cent():
    ratios = [three_doses(20, middle)["variance ratio"] for middle in (20, 80, 100, 125, 400)]
    close(max(ratios), 1.050625)
    errors = [
        abs(row["series variance"] / row["ml variance"] - 1)
        for row in (three_doses(43, 30), three_doses(45, 30))
    ]
    assert errors[0] / errors[1] == pytest.approx((0.07 / 0.05) ** 6, rel=0.1)


@settings(max_examples=20)
@given(slow.seeds)
def test_appendix_2(rng):
    table = cg.BinaryTable(("C", "B", "A"), rng.dirichlet(np.ones(8)).reshape(2, 2, 2))
    xi, gamma = table.xi, table.gamma
    close(cg.BinaryTable.from_xi("CBA", xi).probabilities, table.probabilities, 1e-12)
    close(cg.BinaryTable.from_gamma("CBA", gamma).probabilities, table.probabilities, 1e-12)
    close(xi["C:B"], gamma["B", "C"] + gamma["B", "Intercept"] * xi["C"], 1e-12)
    a = gamma["A"]
    close(
        table.margin("CA").gamma["A", "C"],
        a["C"] + a["B"] * gamma["B", "C"] + a["C:B"] * gamma["B", "Intercept"],
        1e-12,
    )
    close(
        xi["A"], a["Intercept"] + xi["B"] * a["B"] + xi["C"] * a["C"] + xi["C:B"] * a["C:B"], 1e-12
    )
    close(table.conditional(C=1).xi["B"], gamma["B", "Intercept"] + gamma["B", "C"], 1e-12)

    def conditions(table):
        xi, eta = table.xi, table.eta
        first = eta["C:A"] * eta["C:B"] - eta["B:A"] * (1 - xi["C"] ** 2)
        return [
            first,
            eta["C:B:A"] - xi["A"] * eta["C:B"] - xi["B"] * eta["C:A"] + xi["C"] * eta["B:A"],
        ]

    apart = cg.BinaryTable.from_gamma(
        "CBA", {key: value / 2 for key, value in gamma.items() if "B" not in key[1]}
    )
    close(conditions(apart), 0, 1e-12)
    close(apart.conditional(C=-1).eta["B:A"], 0, 1e-12)
    assert np.abs([*conditions(table), table.eta["B:A"]]).min() > 1e-9


@pytest.mark.parametrize(
    ("link", "method", "fitted", "covariance"),
    [
        ("logit", "ml", [0.7549, 0.6360, 0.4979, 0.3601, 0.2420, 0.1534], -0.403174),
        ("probit", "ml", [0.7593, 0.6374, 0.4996, 0.3619, 0.2401, 0.1449], -0.141889),
        ("identity", "ls", [0.7549, 0.6268, 0.4987, 0.3705, 0.2424, 0.1142], -0.014010),
        ("identity", "ml", [0.7831, 0.6445, 0.5059, 0.3674, 0.2288, 0.0902], -0.012176),
    ],
)
def test_table_3_probabilities(link, method, fitted, covariance):
    fit = cg.fit("success ~ stage", PAIN, link=link, method=method)
    close(fit.predict(pd.DataFrame({"stage": range(6, 12)})), fitted, 5e-5)
    close(fit.cov_params().iloc[0, 1], covariance)


def test_a_total_effect_through_an_interaction_is_the_marginal_coefficient():
    fit = cg.fit(f"{A} ~ {B} * {C}", WECK, link="identity")
    marginal = cg.fit(f"{A} ~ {C}", WECK, link="identity")
    close(cg.marginalise(fit, WECK, B).effects["total"], marginal.params)


@pytest.mark.parametrize("over", ["weight", ["age"]])
def test_a_probit_is_not_averaged_over_a_term_that_cannot_be_normal(over):
    data = cg.example("nhefs")
    with pytest.raises(cg.ModelError, match=r"normal term|one of the predictors"):
        cg.marginalise(cg.fit("quit ~ age + I(weight**2)", data, link="probit"), data, over)


def test_with_fixed_variables_only_a_zero_parameter_is_claimed():
    study = cg.compare_families(cg.example("nhefs"), "quit, sex, weight", fixed="age")
    assert study.standing("joint logit", "quit", "sex").standing == "not zero"
    assert study.standing("joint logit", "quit", "sex", "weight, age").standing == "parameter"
    with pytest.raises(cg.ModelError, match="not a zero restriction"):
        study.test("quit", "sex", family="joint logit")


def test_a_fit_on_the_boundary_is_named_wherever_it_is_used():
    data = cg.example("nhefs")
    study = cg.compare_families(data, "quit, sex, weight")
    one = study.test("quit", "sex", "weight", family="quit, weight < sex, linear")
    for result in study, one, cg.test(data, "sex", "quit", "weight", link="identity"):
        assert "boundary" in " ".join(result.notes)
