"""What an analysis gives to a paper: crude effects, reversals, its edges and its words."""

import json
import re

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
from chaingraph.report.document import Section
from chaingraph.report.summaries.cox_wermuth import profile_note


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
    estimates = [
        float(cell.split()[0].replace("∞", "inf"))
        for cell in shown["Adjusted (95% CI)"]
        if cell and not cell.endswith("†")
    ]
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


def test_the_table_of_edges_has_one_crude_figure_for_a_contrast(confounded):
    analysis = cg.analyse(confounded, order="x < y", resamples=0)
    [shown] = analysis.edges_table().tables().values()
    assert len(analysis.edges) == 3
    assert [bool(cell) for cell in shown["Crude"]] == [True, False, False, False]
    are_means = [cell.endswith("†") for cell in shown["Adjusted (95% CI)"] if cell]
    assert are_means == [True, False, False, False]


def test_a_wide_table_is_printed_with_its_words_whole():
    row = ["statusquo", "education_level", "0.52", "< 0.001", "100%", "higher vs lower"]
    row += ["where statusquo = 0.25", "mean difference", "0.12", "0.123 (0.101, 0.145)"]
    table = pd.DataFrame([row], columns=list("abcdefghij"))
    printed = repr(cg.Summary("Edges", Section("", table)))
    assert set(" ".join(row).split()) <= set(printed.split())
    assert max(map(len, printed.splitlines())) <= 100


@pytest.fixture(scope="module")
def areas():
    """Thirty postal areas, whose effect on y through x is opposite to their direct one."""
    rng = np.random.default_rng(0)
    area = np.repeat(np.arange(30), 12)
    level = rng.normal(size=30)[area]
    x = 2 * level + rng.normal(size=360)
    y = 2 * x - 2 * level + rng.normal(size=360)
    codes = 700100 + np.sort(rng.choice(90000, 30, replace=False))
    return pd.DataFrame({"zip": codes[area], "x": x, "y": y, "g": rng.choice(["a", "b"], 360)})


def test_pairs_of_a_factor_that_is_only_conditioned_on_are_not_reversals(areas):
    analysis = cg.analyse(areas, order="zip < x < y", resamples=0)
    edges = analysis.edges.query("response == 'y' and variable == 'zip'")
    assert (edges["estimate"] * edges["crude_estimate"] < 0).sum() > 10
    assert (analysis.reversals, edges["reversed"].any()) == ([], False)


@pytest.mark.parametrize(
    "ask",
    [
        lambda frame: cg.analyse(frame, resamples=0),
        lambda frame: cg.analyse(
            frame.assign(zip=frame["zip"].map("{:06}".format)),
            criterion="bic",
            order="zip < y",
            resamples=0,
        ),
        lambda frame: cg.effect(frame, "zip", "y", order="g, zip < y"),
        lambda frame: cg.compare_groups(frame, "g", order="zip < x < y"),
    ],
    ids=["default", "likelihood", "effect", "groups"],
)
def test_numeric_codes_of_many_units_are_not_passed_on(areas, ask, tmp_path):
    result = ask(areas)
    sent = result.to_html() + json.dumps(result.to_dict())
    if isinstance(result, cg.Analysis):
        result.save(tmp_path / "out.html")
        sent += (tmp_path / "out.html").read_text("utf-8")
    assert [code for code in set(areas["zip"]) if re.search(rf"(?<![\w.]){code}\b", sent)] == []


def test_numbering_the_codes_changes_no_figure(areas):
    frame = areas.assign(x=areas["x"].mask(areas.index % 7 == 0))
    analysis = cg.analyse(frame, order="zip < x < y", resamples=0)
    shared = analysis.for_sharing.edges
    assert "no. 2 vs no. 1" in set(shared["contrast"])
    assert_allclose(shared[["estimate", "se"]], analysis.edges[["estimate", "se"]])


def test_a_profile_that_stored_rows_do_not_allow_is_noted(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.choice(["p", "q"], 200), "y": rng.normal(size=200)})
    frame.to_parquet(tmp_path / "a.parquet")
    sources = {"profile": frame, "no profile": cg.read(tmp_path / "a.parquet", lazy=True)}
    for code, source in sources.items():
        families = cg.compare_families(source, "a, y")
        assert profile_note(families).code == code
        assert families.summary().sections[-1].title == "Profile"
