"""What an analysis gives to a paper: crude effects, reversals, its edges and its words."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import chaingraph as cg
from chaingraph.analysis.crude import beside_crude, reversals
from chaingraph.cli import main
from chaingraph.families.effects import Effect, EffectKey, EffectMeasure, PerStep
from chaingraph.numerics.tables.table import Location


@pytest.fixture(scope="module")
def confounded():
    """y curves in x, which some people lack, and z drives both."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=800)
    x = z + rng.normal(size=800)
    y = x + 0.3 * x**2 + 2 * z + rng.normal(size=800)
    return pd.DataFrame({"z": z, "x": np.where(rng.random(800) < 0.2, np.nan, x), "y": y})


@pytest.mark.parametrize("order", ["x < y", "z, x < y"])
def test_a_crude_effect_is_that_of_the_two_variables_alone(confounded, order):
    analysis = cg.analyse(confounded, order=order, resamples=0)
    known = smf.ols("y ~ x", confounded).fit()
    edges = analysis.edges.query("response == 'y' and variable == 'x'")
    row = analysis.effects_table("y").to_frame().query("variable == 'x'")
    assert len(edges) > 1  # the adjusted effect is a curve
    assert_allclose([*edges["crude_estimate"], *row["crude_estimate"]], known.params["x"])
    assert row["n"].item() == known.nobs


@pytest.mark.parametrize(("spread", "is_reversed"), [(1, False), (500, True)])
def test_a_reversal_is_judged_and_stated_for_a_round_step(spread, is_reversed):
    key = EffectKey("y", "y", None, "x", PerStep(), (), EffectMeasure.ODDS_RATIO)
    crude, adjusted = (Effect(key, b, 1e-4, b - 2e-4, b + 2e-4, 0.0) for b in (0.001, -0.001))
    places = {"x": Location.of(np.array([-1.0, 1.0]) * spread, np.ones(2))}
    paired = beside_crude([adjusted], [crude], places)
    assert [row.reversed for row in paired] == [is_reversed]
    fit = cg.fit("y ~ x", pd.DataFrame({"x": np.arange(30) / 7, "y": np.sin(np.arange(30))}))
    stated = [note.figures["adjusted"] for note in reversals(paired, [fit], places, str)]
    assert stated == pytest.approx([np.exp(-0.5)] if is_reversed else [])


@pytest.fixture(scope="module")
def items():
    """Three ratings in a row, of which the first and the last are not linked directly."""
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(500, 3)).cumsum(axis=1) / np.sqrt([1, 2, 3])
    scale = np.array(["never", "rarely", "sometimes", "often"])
    return pd.DataFrame(scale[np.digitize(traits, [-0.7, 0, 0.7])], columns=["q1", "q2", "q3"])


@pytest.mark.parametrize("options", [{}, {"criterion": "bic"}, {"lines": "dashed"}])
def test_the_table_of_edges_has_each_edge_once(items, options):
    analysis = cg.analyse(items, resamples=10, **options)
    table = analysis.edges_table()
    rows = table.to_frame()
    pairs = list(map(frozenset, zip(rows["response"], rows["variable"], strict=True)))
    assert sorted(pairs, key=sorted) == sorted(analysis.selection.edges, key=sorted)
    assert rows["strength"].tolist() == sorted(analysis.strengths.values(), reverse=True)
    assert rows["share"].tolist() == list(map(analysis.stability.share, pairs))
    [shown] = table.tables().values()
    estimates = [float(cell.split()[0].replace("∞", "inf")) for cell in shown["Adjusted (95% CI)"]]
    assert_allclose(sorted(estimates), sorted(analysis.edges["estimate"]), atol=0.005)
    json.dumps(table.to_dict(), allow_nan=False)


def test_a_graph_with_no_edge_has_no_table_of_edges():
    frame = pd.DataFrame({"a": ["p", "q"] * 40, "b": ["r", "r", "s", "s"] * 20})
    with pytest.raises(cg.DataError, match="effects_table"):
        cg.analyse(frame, resamples=0).edges_table()


def test_items_on_one_scale_share_one_note(items):
    assert str(cg.read(items)).count("were put in the order") == 1


def test_items_may_share_a_scale_on_the_command_line(items, tmp_path, capsys):
    items.to_csv(path := tmp_path / "items.csv", index=False)
    order = ["often", "sometimes", "rarely", "never"]
    main(["describe", str(path), "--ordinal", f"q1,q3={','.join(order)}", "--json"])
    levels = pd.DataFrame(json.loads(capsys.readouterr().out)["table"]).groupby("variable")["level"]
    assert levels.agg(list).to_dict() == {"q1": order, "q2": order[::-1], "q3": order}


def test_dependences_use_the_labels(items):
    data = cg.read(items, labels={"q1": "Worry", "q2": "Sleep", "q3": "Mood"})
    sections = cg.analyse(data, resamples=0).brief().sections
    [dependences] = (section for section in sections if section.title == "Dependences")
    assert dependences.blocks[0].lines[0].startswith("Worry is associated with Sleep")


def test_the_headline_of_an_ordered_exposure_spans_its_levels(items):
    answer = cg.effect(items, "q1", "q3", order="q1 < q3")
    headline = answer.summary().sections[0].blocks[0].text
    assert f"{answer.to_frame()['exposed_mean'].iloc[-1]:.2f}" in headline


def test_a_table_of_effects_says_when_estimates_were_kept_finite():
    frame = pd.DataFrame({"g": ["a"] * 60 + ["b"] * 20, "y": ["no", "yes"] * 30 + ["no"] * 20})
    [panel] = cg.analyse(frame, order="g < y", resamples=0).effects_table().panels
    assert "steadied" in [note.code for note in panel.remarks]
