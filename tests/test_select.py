from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import slow
from notes import note_of

import chaingraph as cg


def test_the_generating_chain_is_found(people):
    fit = cg.select(people, order="g, h < x < y < z")
    assert set(fit.graph.edges) == {("g", "y"), ("x", "y"), ("y", "z")}
    assert set(fit.graph) == set("ghxyz")
    assert note_of(fit, "not in the order").variables == ("w",)
    fit = cg.select(people, order="g, h < x < y < z", criterion="bic")
    ends = fit.path.groupby("block", sort=False)["bic"].last()
    assert list(ends) == pytest.approx([step.bic for step in fit.steps])


def test_the_search_reaches_the_best_hierarchical_model():
    data = cg.example("admissions")
    pairs = [f"[{a} {b}]" for a, b in combinations(data.discrete, 2)]
    models = ["".join(chosen) + "[gender][department][admission]" for chosen in slow.subsets(pairs)]
    for criterion in ("aic", "bic"):
        best = min(getattr(cg.fit(model, data), criterion) for model in [*models, ".^."])
        assert getattr(cg.select(data, criterion=criterion), criterion) == pytest.approx(best)


def test_independent_causes_stay_apart_and_a_pure_interaction_is_found():
    rng = np.random.default_rng(0)
    a, b, noise = rng.random((3, 600)) < [[0.5], [0.5], [0.1]]
    fit = cg.select(pd.DataFrame({"a": a, "b": b, "y": a ^ b ^ noise}), order="a, b < y")
    assert fit.model == cg.Chain(["[a][b]", "[a b y]"])


def test_several_discrete_responses_to_a_continuous_variable(people):
    fit = cg.select(people, order=[["x", "y"], ["h", "z"]])
    assert set(fit.graph.edges) == {("x", "y"), ("y", "x"), ("y", "z")}


def test_mixed_blocks_and_no_order(people):
    fit = cg.select(people, order="g, x < y, h < z, w")
    assert set(fit.graph.edges) == {("g", "y"), ("x", "y"), ("y", "z")}
    joint = cg.select(people).graph
    assert all(joint.has_edge(*edge) for edge in ["gy", "xy", "yz"])
    assert joint.degree["w"] == joint.degree["h"] == 0


def test_unequal_variances_can_be_the_only_dependence(people):
    people["w"] = np.random.default_rng(0).normal(size=300) * np.where(people["h"] == "p", 1, 2)
    assert not cg.select(people, order="h < w").graph.edges
    assert cg.select(people, order="h < w", variance="heterogeneous").graph.has_edge("h", "w")


def test_a_total_in_a_joint_block_is_named(people):
    analysis = cg.analyse(
        people[["x", "w"]].assign(total=people["x"] + people["w"]), resamples=0, criterion="bic"
    )
    relation = note_of(analysis.fit, "perfect fit").figures["relation"]
    assert (relation.code, relation.variables) == ("exact functions", ("total", "w", "x"))
    assert analysis.independences == []


def test_a_variable_made_constant_by_missing_values_is_not_called_independent(people):
    analysis = cg.analyse(
        people.assign(w=people["w"].where(people["z"] == "yes")), order="z < w < y", criterion="bic"
    )
    first = analysis.selection.warnings[0]
    assert (first.code, first.variables) == ("constant in a step", ("z",))
    assert first.figures == {"level": "yes", "block": ["w"]}
    assert not any("z" in statement.b for statement in analysis.independences)


def test_variables_tied_by_structural_zeros_are_not_called_independent():
    table = {"sex": list("mff"), "pregnant": ["no", "no", "yes"], "count": [100, 60, 40]}
    data = cg.read(table, structural_zeros=[{"sex": "m", "pregnant": "yes"}])
    analysis = cg.analyse(data, order="sex < pregnant", resamples=0)
    assert analysis.independences == []
    assert "pregnant and sex are tied by structural zeros" in str(analysis)


def test_keep_and_forbid_are_obeyed(people):
    graph = cg.select(people, order="g, h, x < y < z", keep=[("z", "h")], forbid=[("x", "y")]).graph
    assert graph.has_edge("h", "z")
    assert not graph.has_edge("x", "y")


def test_the_order_of_the_columns_does_not_matter(people):
    fits = [cg.select(frame, order="g, h < x < y < z") for frame in (people, people.iloc[:, ::-1])]
    assert fits[0].model == fits[1].model


@pytest.mark.parametrize(("made", "parts"), [("x + w", ["w", "x"]), ("x > 10", ["x"])])
def test_a_perfect_fit_is_named_and_not_called_independence(people, made, parts):
    analysis = cg.analyse(
        people.assign(made=people.eval(made)), order="x, w, h < made", resamples=0, criterion="bic"
    )
    relation = analysis.selection.warnings[0].figures["relation"]
    assert (relation.code, relation.variables) == ("predicted perfectly", ("made",))
    assert relation.figures["others"] == parts
    assert not any("made" in statement.a for statement in analysis.independences)


def test_the_analysis_warns_when_the_best_model_fits_badly():
    analysis = cg.analyse(
        cg.example("admissions"), order="gender < department < admission", resamples=0
    )
    assert "depends on gender where department = A" in analysis.warnings[0]
    assert "fails its test of fit (p = 0.0014)" in " ".join(analysis.warnings)
    assert not analysis.independences
    assert "same as the log-linear model [admission department][department gender]" in " ".join(
        str(analysis.summary()).split()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": "g < h < g"}, "lists g twice"),
        ({"order": "g < hh"}, "Did you mean 'h'"),
        ({"order": "g < h", "given": "g"}, "both given and in the order"),
        ({"order": "g < h", "keep": [("g", "z")]}, "not in the order"),
        (
            {"order": "g < h", "keep": [("g", "h")], "forbid": [("h", "g")]},
            "both kept and forbidden",
        ),
        ({"order": "g < h", "criterion": "cp"}, "no criterion"),
    ],
)
def test_contradictions_are_refused(people, options, message):
    with pytest.raises(cg.ModelError, match=message):
        cg.select(people, **options)


def test_a_column_cut_from_another_in_its_block_is_named(people):
    analysis = cg.analyse(
        people[["x", "w"]].assign(high=people["x"] > 11), resamples=0, criterion="bic"
    )
    cut = note_of(analysis.fit, "cut from a number")
    assert (cut.variables, cut.figures) == (("high",), {"numeric": "x"})


def collider():
    """Two independent causes of a response."""
    rng = np.random.default_rng(0)
    s, r = rng.random((2, 2000)) < 0.5
    return pd.DataFrame({"S": s, "R": r, "A": 1.5 * s - 1.5 * r + rng.logistic(size=2000) > 0})


def test_the_first_strategy_conditions_on_the_explanatory_variables():
    fit = cg.select(collider(), given="S, R")
    assert fit.model == cg.Model("[SA][RA]", given="SR")
    assert fit.deviance == pytest.approx(cg.fit("[SR][SA][RA]", collider()).deviance)


def test_the_second_strategy_chooses_each_step_alone():
    chain = cg.select(collider(), order="S, R < A").model
    assert chain.steps == (
        cg.select(collider()[["S", "R"]]).model,
        cg.select(collider(), given="SR").model,
    )
    assert chain.as_loglinear() is None


def test_the_third_strategy_stays_collapsible_and_tests_the_rest_in_the_margin():
    analysis = cg.analyse(collider(), order="S, R < A", strategy="collapsible", resamples=0)
    assert all(cg.Model(text).is_collapsible("SR") for text in analysis.fit.path["model"])
    assert analysis.fit.model.as_loglinear() == cg.Model("[SR][SA][RA]")
    [test] = analysis.fit.marginal_tests.itertuples()
    assert (test.x, test.y, test.p_value) == (
        "R",
        "S",
        pytest.approx(cg.test(collider(), "S", "R").p_value),
    )
    assert "Marginal independences" in str(analysis.summary())
    assert not cg.select(
        collider(), order="S, R < A", strategy="collapsible", forbid=["SR"]
    ).graph.has_edge("S", "R")


def test_every_seed_is_0_by_default():
    data = cg.example("weck")
    first, second = (cg.analyse(data, resamples=3, seed=seed).to_dict() for seed in (None, 0))
    assert first == second
