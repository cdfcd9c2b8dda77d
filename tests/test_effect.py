"""The effect of one exposure, the comparison of groups, and the table of nodes."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import chaingraph as cg
from chaingraph.analysis.exposure.doubts import e_values
from chaingraph.cli import main

STRAIGHT = {"shape": "line", "products": False}
ORDER = "z < a < m < y"


def study(n=500, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n)
    a = 1 * (rng.logistic(0.5 * z) > 0)
    m = rng.normal(0.8 * a + 0.4 * z)
    y = rng.normal(0.5 * a + 0.6 * m + 0.3 * a * m + 0.5 * z)
    return pd.DataFrame({"z": z, "a": a, "m": m, "y": y, "g": rng.choice(["p", "q"], n)})


def by_formula(frame):
    """Total, direct and indirect effects, from a model of the mediator (VanderWeele 2015)."""
    z, a, m, y = frame[["z", "a", "m", "y"]].to_numpy().T

    def of_mediator(a):
        return np.column_stack(np.broadcast_arrays(1, a, z, a * z))

    def of_outcome(a, m):
        return np.column_stack([of_mediator(a), m, a * m])

    mediator = np.linalg.lstsq(of_mediator(a), m)[0]
    outcome = np.linalg.lstsq(of_outcome(a, m), y)[0]

    def mean(a, as_if):
        return (of_outcome(a, of_mediator(as_if) @ mediator) @ outcome).mean()

    return mean(1, 1) - mean(0, 0), mean(1, 0) - mean(0, 0), mean(1, 1) - mean(1, 0)


def test_the_paths_are_those_of_the_mediation_formula_with_the_errors_of_its_jackknife():
    frame = study(160)
    found = cg.effect(frame, "a", "y", order=ORDER, **STRAIGHT)
    paths = [found.total, found.direct, found.indirect]
    assert_allclose([path.estimate for path in paths], by_formula(frame))
    without_one = np.array([by_formula(frame.drop(row)) for row in frame.index])
    assert_allclose([path.se for path in paths], without_one.std(axis=0) * 159**0.5, rtol=0.05)
    assert (found.adjusted_for, found.mediators) == (["z"], ["m"])


def test_quitting_adds_what_hernan_and_robins_found(nhefs):
    order = "sex, race, age, education, exercise, cigarettes, weight < quit < gain"
    found = cg.effect(nhefs, "quit", "gain", order=order)
    assert found.total[:1] + found.total[2:4] == pytest.approx((3.4, 2.5, 4.4), abs=0.1)
    assert found.direct is found.indirect is None


def test_a_trial_gives_the_two_risks_on_every_scale():
    trial = pd.DataFrame({"a": [0, 0, 1, 1], "y": [0, 1, 0, 1], "count": [160, 40, 140, 60]})
    wanted = {"difference": 0.1, "ratio": 1.5, "odds ratio": (60 / 140) / (40 / 160)}
    for scale, estimate in wanted.items():
        found = cg.effect(trial, "a", "y", order="a < y", scale=scale)
        assert found.total.estimate == pytest.approx(estimate)
        assert_allclose(found.to_frame()[["reference_mean", "exposed_mean"]], [[0.2, 0.3]])
        assert found.e_value == pytest.approx(1.5 + np.sqrt(0.75))
    assert found.total.se == pytest.approx(np.sqrt((1 / trial["count"]).sum()), rel=0.01)


def test_the_e_values_of_vanderweele_and_ding():
    assert e_values(*np.log([3.9, 1.8, 8.7])) == pytest.approx((7.26, 3.0), abs=0.005)


def test_a_number_has_its_effects_per_unit():
    rng = np.random.default_rng(1)
    a = rng.normal(size=4000)
    m = rng.normal(0.5 * a)
    frame = pd.DataFrame({"a": a, "m": m, "y": rng.normal(0.3 * a + 0.8 * m)})
    found = cg.effect(frame, "a", "y", order="a < m < y")
    for path, formula in ((found.total, "y ~ a"), (found.direct, "y ~ a + m")):
        slow = smf.ols(formula, frame).fit(cov_type="HC2")
        assert path[:2] == pytest.approx((slow.params["a"], slow.bse["a"]), abs=0.001)
    assert found.indirect.estimate == pytest.approx(found.total.estimate - found.direct.estimate)


def test_outcomes_that_are_lost_by_their_mediator_do_not_bias_the_total():
    frame = study(6000)
    lost = np.random.default_rng(1).logistic(2 * frame["m"] - 1) > 0
    whole = cg.effect(frame, "a", "y", order=ORDER).total
    found = cg.effect(frame.assign(y=frame["y"].mask(lost)), "a", "y", order=ORDER)
    assert found.n == 6000
    assert found.total.lower < whole.estimate < found.total.upper
    assert cg.effect(frame[~lost], "a", "y", order=ORDER).total.upper < whole.lower


def test_copies_of_each_person_in_a_cluster_add_no_evidence():
    frame = study(300).assign(person=range(300))
    once, often = (
        cg.effect(
            cg.read(pd.concat([frame] * k), cluster="person"), "a", "y", order=ORDER, **STRAIGHT
        )
        for k in (1, 4)
    )
    assert_allclose(often.to_frame()[["estimate", "se"]], once.to_frame()[["estimate", "se"]])


def test_subgroups_have_their_own_effects_and_a_test():
    frame = study(1200)
    same = cg.effect(frame, "a", "y", order="z, g < a < y", by="g")
    frame["y"] += frame["a"] * (frame["g"] == "q")
    differ = cg.effect(frame, "a", "y", order="z, g < a < y", by="g")
    assert differ.p_interaction < 1e-4 < 0.05 < same.p_interaction
    assert differ.to_frame()["group"].tolist() == [None, "p", "q"]
    assert_allclose(
        differ.to_frame()["estimate"] - same.to_frame()["estimate"], [0.5, 0, 1], atol=0.05
    )


def test_poor_overlap_is_named():
    frame = study()
    steep = frame.assign(a=np.random.default_rng(0).logistic(4 * frame["z"]) > 0)
    codes = [
        [note.code for note in cg.effect(rows, "a", "y", order="z < a < y").remarks]
        for rows in (frame, steep)
    ]
    assert codes == [[], ["poor overlap"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "earlier block"),
        ({"order": "z < y < a"}, "earlier block"),
        ({"order": "z < y"}, "a is not in the order"),
        ({"order": "z < a < g < y", "by": "g"}, "does not come before"),
        ({"order": ORDER, "by": "z"}, "groups"),
        ({"order": ORDER, "scale": "odds ratio"}, "no odds"),
        ({"order": ORDER, "criterion": "bic"}, "no option"),
    ],
)
def test_a_question_that_has_no_answer_is_refused(options, message):
    with pytest.raises(cg.ModelError, match=message):
        cg.effect(study(), "a", "y", **options)


def test_an_analysis_leads_with_its_question(tmp_path):
    analysis = cg.analyse(study(), order=ORDER, exposure="a", outcome="y", resamples=0)
    assert analysis.effect.total == cg.effect(study(), "a", "y", order=ORDER).total
    assert str(analysis).index("The effect of a on y") < str(analysis).index("Dependences")
    analysis.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index('<section id="answer"') < page.index('<section id="findings"')


def test_the_commands_give_json(capsys):
    main(["effect", "example:nhefs", "quit", "died", "--order", "age < quit < died", "--json"])
    assert json.loads(capsys.readouterr().out)["adjusted_for"] == ["age"]
    main(["groups", "example:nhefs", "sex", "--order", "age < weight", "--json"])
    assert json.loads(capsys.readouterr().out)["p_value"] < 0.001


def test_nodes_have_the_share_explained_and_the_sum_of_their_partial_correlations():
    frame = study()[["z", "m", "y"]]
    nodes = cg.analyse(frame, resamples=0, **STRAIGHT).nodes.set_index("variable")
    precision = np.linalg.inv(frame.cov())
    partial = np.abs(precision / np.sqrt(np.outer(*[precision.diagonal()] * 2)))
    assert nodes.loc["y", "explained"] == pytest.approx(smf.ols("y ~ z + m", frame).fit().rsquared)
    assert nodes.loc["y", "strength"] == pytest.approx(partial[2, :2].sum())


def test_groups_are_compared_as_by_the_regression_with_products():
    frame = study(800)
    frame["y"] += 0.4 * frame["m"] * (frame["g"] == "q")
    found = cg.compare_groups(frame, "g", given="z, m", order="y", **STRAIGHT)
    slow, edges = (
        smf.ols("y ~ g*(z + m)", frame).fit(cov_type="HC2"),
        found.edges.set_index("variable"),
    )
    assert_allclose(edges["estimate_p"], slow.params[edges.index])
    assert_allclose(edges["estimate_q"] - edges["estimate_p"], slow.params["g[T.q]:" + edges.index])
    assert edges.loc["z", "p_value"] == pytest.approx(slow.pvalues["g[T.q]:z"], abs=0.01)
    assert edges.loc["m", "p_adjusted"] == pytest.approx(2 * edges.loc["m", "p_value"])
    assert found.p_value < 0.001


def test_groups_that_differ_only_in_their_means_have_the_same_dependences():
    frame = study(800)
    frame[["m", "y"]] += np.outer(frame["g"] == "q", [2, -1])
    assert cg.compare_groups(frame[["z", "m", "y", "g"]], "g").p_value > 0.05


def test_a_later_variable_tells_of_the_outcomes_that_were_lost():
    rng, frame = np.random.default_rng(2), study(5000)[["z", "a"]]
    y = rng.normal(frame["a"] + frame["z"])
    frame = frame.assign(later=rng.normal(y, 0.5))
    frame["y"] = np.where(rng.logistic(1.5 * frame["later"] - 1.5) > 0, np.nan, y)
    found = cg.effect(frame, "a", "y", order="z < a < y < later").total
    dashed = cg.select(frame, order="z < a < y, later", lines="dashed").effects()
    [arrow] = dashed.query("response == 'y' and variable == 'a'").itertuples()
    assert max(found.lower, arrow.lower) < 1 < min(found.upper, arrow.upper)
    assert cg.effect(frame, "a", "y", order="z < a < y").total.upper < 0.95


def test_a_rating_has_its_mean_score_even_without_proportional_odds():
    counts = [100, 250, 300, 250, 100, 200, 100, 100, 200, 400]
    trial = pd.DataFrame({"a": [0] * 5 + [1] * 5, "y": [1, 2, 3, 4, 5] * 2, "count": counts})
    assert cg.effect(trial, "a", "y", order="a < y").total.estimate == pytest.approx(0.5)


def test_a_curved_effect_is_named_and_groups_with_opposite_curves_differ():
    frame = study(800)
    curved = cg.effect(frame.assign(y=frame["y"] + frame["z"] ** 2), "z", "y", order="z < y")
    assert [note.code for note in curved.remarks] == ["curved effect"]
    frame["y"] += (frame["z"] ** 2 - 1) * np.where(frame["g"] == "p", 1, -1)
    assert cg.compare_groups(frame, "g", order="z < y").p_value < 1e-6


def test_imputing_does_not_blur_a_difference_between_groups():
    rng, n = np.random.default_rng(0), 4000
    group, x = rng.integers(2, size=n), rng.normal(size=n)
    y = np.where(group, 0.45, 0.35) * x + rng.normal(0, 0.5, n)
    whole = pd.DataFrame({"group": group, "x": x, "y": y})
    holed = whole.assign(x=np.where(rng.random(n) < 0.5, np.nan, x))
    slopes = [
        cg.compare_groups(own, "group", order="x < y", products=False).edges.loc[
            0, ["estimate_0", "estimate_1"]
        ]
        for own in (holed.dropna(), holed)
    ]
    observed, imputed = (second - first for first, second in slopes)
    assert imputed == pytest.approx(observed, rel=0.25)


def test_an_imputed_confounder_may_decide_who_could_have_the_outcome():
    rng = np.random.default_rng(4)
    group, z = rng.choice(["a", "b", "c"], 400, p=[0.4, 0.4, 0.2]), rng.normal(size=400)
    x = rng.normal(z, 0.2)
    frame = pd.DataFrame({"group": group, "z": z, "x": x, "y": rng.normal(x)})
    frame["y"] = frame["y"].mask(group == "c")
    frame["group"] = frame["group"].mask(rng.random(400) < 0.3)
    frame["x"] = frame["x"].mask(rng.random(400) < 0.1)

    found = cg.effect(frame, "x", "y", order="group, z < x < y")

    assert "exposure determined" in [note.code for note in found.remarks]
