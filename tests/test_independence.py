from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings
from notes import codes
from scipy import special, stats
from slow_mixed import jacobian

import chaingraph as cg
from chaingraph.numerics.exact import enumeration


@given(slow.seeds)
def test_a_table_is_tested_as_its_log_linear_model_is(rng):
    data = slow.as_data(slow.random_table(rng, 4, sparse=rng.random() < 0.5))
    fit, test = cg.fit("[ACD][BCD]", data), cg.test(data, "A", "B", "CD", method="lr")
    assert (test.statistic, test.df) == (pytest.approx(fit.deviance, abs=1e-8), fit.df)
    assert cg.test(data, "A", "B", "CD", method="pearson").statistic == pytest.approx(
        fit.pearson, abs=1e-8
    )


@settings(max_examples=12)
@given(slow.seeds)
def test_exact_tests_count_every_permutation(rng):
    a = np.array([0, 0, 0, 1, 1, 2])
    b = np.r_[0, 1, rng.integers(2, size=4)]
    x = rng.normal(size=6).round(1)
    data = cg.read({"a": a, "b": b, "x": x}, continuous=["x"])

    def g2(codes):
        return stats.chi2_contingency(
            stats.contingency.crosstab(a, codes).count, False, 0
        ).statistic

    def between(values):
        return sum(values[a == level].sum() ** 2 / (a == level).sum() for level in range(3))

    for name, column, function in [("b", b, g2), ("x", x, between)]:
        reached = [
            function(np.array(p)) >= function(column) - 1e-9 for p in set(permutations(column))
        ]
        assert cg.test(data, name, "a", method="exact").p_value == pytest.approx(np.mean(reached))


@pytest.mark.parametrize("shape", [(2, 3, 2), (11, 11, 1)])
def test_draws_agree_with_enumeration(shape, monkeypatch):
    counts = (
        np.random.default_rng(0).poisson(2, shape)
        if shape[0] == 2
        else np.eye(11, dtype=int)[:, :, None]
    )
    if shape[0] > 2:
        counts[:2, :2, 0], counts[7:] = [[2, 0], [0, 1]], 0
    data = slow.as_data(counts)
    exact = cg.test(data, "A", "B", "C", method="exact")
    monkeypatch.setattr(enumeration, "MOST_TABLES", 1)
    drawn = cg.test(data, "A", "B", "C", method="exact")
    assert (codes(exact)[0], codes(drawn)[0]) == ("all tables counted", "tables drawn")
    assert drawn.p_value == pytest.approx(exact.p_value, abs=0.012)


def test_two_continuous_variables_are_permuted(people):
    rows = people.head(40)
    assert cg.test(rows, "x", "w", method="exact").p_value == pytest.approx(
        stats.pearsonr(rows["x"], rows["w"]).pvalue, abs=0.02
    )


def test_the_default_is_exact_only_where_counts_are_small():
    assert cg.test(cg.example("weck"), "changed_field", "changed_school").method == "lr"
    assert cg.test(slow.as_data(np.array([[3, 1], [1, 4]])), "A", "B").method == "exact"
    nothing = cg.test(
        slow.as_data(np.eye(2, dtype=int)[:, :, None] * np.eye(2, dtype=int)), "A", "B", "C"
    )
    assert (nothing.df, nothing.p_value) == (0, None)


def test_the_admissions_by_stratum_and_in_common():
    """As R's mantelhaen.test gives them without a continuity correction."""
    test = cg.test(
        cg.example("admissions"),
        "admission",
        "gender",
        "department",
        method="common",
        by_stratum=True,
    )
    assert (test.statistic, test.df) == (pytest.approx(1.5246, abs=1e-4), 1)
    assert test.odds_ratio == pytest.approx((0.9046968, 0.7719074, 1.0603298), abs=1e-6)
    assert list(test.strata.query("p_value < 0.05")["stratum"]) == ["department = A"]


def test_trend_and_rank_tests_are_the_classical_ones(nhefs, people):
    frame = nhefs.to_frame()
    r = frame["education"].cat.codes.corr(frame["exercise"].cat.codes)
    trend = cg.test(nhefs, "education", "exercise", method="trend")
    assert (trend.statistic, trend.df) == (pytest.approx(1628 * r**2), 1)
    ranks = cg.test(people, "w", "g", method="common", scores="rank")
    assert ranks.statistic == pytest.approx(
        stats.kruskal(*(w for _, w in people.groupby("g")["w"])).statistic
    )


def test_f_and_score_for_a_continuous_response(people):
    test = cg.test(people, "w", "g", vcov="model")
    assert (test.method, test.df, test.df_residual) == ("f", 2, 297)
    assert (test.statistic, test.p_value) == pytest.approx(
        stats.f_oneway(*(w for _, w in people.groupby("g")["w"]))
    )
    assert cg.test(people, "x", "w", method="score").statistic == pytest.approx(
        300 * people["x"].corr(people["w"]) ** 2
    )


@pytest.mark.parametrize("ordinal", [None, {"g": ["a", "b", "c"]}])
def test_the_score_test_for_three_levels_against_its_definition(people, ordinal):
    data, (w, x) = cg.read(people, ordinal=ordinal), (people[name].to_numpy() for name in "wx")
    null = cg.fit("g ~ w", data)

    def probabilities(v):
        if ordinal:
            return np.diff(
                special.expit(v[:2] - (v[2] * w + v[3] * x)[:, None]), prepend=0, append=1
            ).ravel()
        return special.softmax(
            [0 * w, v[0] + v[1] * w + v[4] * x, v[2] + v[3] * w + v[5] * x], axis=0
        ).T.ravel()

    values = np.r_[null.thresholds, null.params, 0] if ordinal else np.r_[null.params, 0, 0]
    p, slopes = probabilities(values), jacobian(probabilities, values, 1e-6)
    score = pd.get_dummies(people["g"]).to_numpy().ravel() / p @ slopes
    expected = score @ np.linalg.solve(slopes.T / p @ slopes, score)
    assert cg.test(data, "g", "x", "w", method="score").statistic == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("gh", {"method": "f"}, "continuous response"),
        ("zx", {"method": "pearson"}, "only discrete"),
        ("gh", {"link": "probit"}, "`link` applies only"),
        ("ghx", {"method": "exact"}, "needs strata"),
        ("gh", {"method": "trend"}, "needs an order"),
        ("gh", {"scores": "rank"}, "to be continuous"),
        ("gh", {"by_stratum": True}, "discrete variable in `given`"),
        ("gg", {}, "two of the three"),
    ],
)
def test_what_does_not_apply_is_refused(people, names, options, message):
    with pytest.raises(cg.ModelError, match=message):
        cg.test(people, names[0], names[1], list(names[2:]), **options)


@pytest.mark.parametrize("method", ["lr", "score"])
def test_strata_with_no_events_add_no_df(method):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.repeat(list("abcd"), 200), "b": rng.integers(0, 2, 800)})
    frame["x"] = rng.normal(size=800)
    frame["a"] = (frame.g == "a") & (rng.random(800) < 0.35 + 0.22 * frame.b) | (frame.g == "b")
    test = cg.test(frame, "a", "b", "g, x", method=method)
    alone = cg.test(frame[frame.g == "a"], "a", "b", "x", method=method)
    assert (test.df, test.p_value) == (1, pytest.approx(alone.p_value, rel=1e-4))
    assert cg.test(frame.assign(a=frame.x > 0), "a", "b", "x").p_value is None
